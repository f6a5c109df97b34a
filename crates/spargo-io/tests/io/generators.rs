//! The generators make what their summaries say.

use std::collections::HashSet;

use spargo_core::{OnHost, Structure};
use spargo_io::generate::generate;

use crate::{Entry, entries};

/// The shape and the entries, which must be valid, sorted and free of repeats.
fn made(name: &str) -> ((usize, usize), Vec<Entry>) {
    let a = generate(name).unwrap();
    let found = entries(a.view());
    assert_eq!(Structure::from(a.view().pattern).validate(&OnHost), Ok(Some(found.len())), "{name}");
    assert!(found.is_sorted_by(|a, b| (a.0, a.1) < (b.0, b.1)), "{name}");
    ((a.pattern.rows, a.pattern.cols), found)
}

#[test]
fn sizes_follow_from_the_definitions() {
    let sizes = [
        ("gen:stencil5:10", (100, 100), 5 * 100 - 4 * 10),
        ("gen:stencil27:5", (125, 125), 13 * 13 * 13),
        ("gen:laplace7:5", (125, 125), 7 * 125 - 6 * 25),
        ("gen:helmholtz:6", (36, 36), 16 * 16),
        ("gen:uniform:50", (50, 50), 16 * 50),
        ("gen:bibd:7:3", (21, 35), 3 * 35),
        ("gen:stencil5:0", (0, 0), 0),
    ];
    for (name, shape, count) in sizes {
        let (found_shape, found) = made(name);
        assert_eq!((found_shape, found.len()), (shape, count), "{name}");
    }
    assert!(made("gen:laplace7:5").1.iter().all(|&(row, col, value)| value.re == if row == col { 6.0 } else { -1.0 }));
}

#[test]
fn irregular_matrices_have_their_structure() {
    let longest = |found: &[Entry]| found.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap();
    let (shape, mesh) = made("gen:fem:4000");
    let places: HashSet<_> = mesh.iter().map(|&(row, col, _)| (row, col)).collect();
    assert!(shape == (12_000, 12_000) && places.iter().all(|&(row, col)| places.contains(&(col, row / 3 * 3))));
    assert!((13..=17).contains(&(mesh.len() / 9 / 4000)));
    let (_, graph) = made("gen:rmat:12");
    assert!((3 * 4096..=4 * 4096).contains(&graph.len()) && longest(&graph) > 200);
    let (_, circuit) = made("gen:circuit:10000");
    assert!((5..=7).contains(&(circuit.len() / 10_000)) && (1800..2200).contains(&longest(&circuit)));
}

#[test]
fn threads_do_not_change_a_matrix() {
    for name in ["gen:fem:500", "gen:rmat:10", "gen:circuit:3000", "gen:helmholtz:30"] {
        let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| made(name));
        assert!(on(1) == on(5), "{name}");
    }
}

#[test]
fn bad_names_and_sizes_are_refused() {
    let cases = [
        ("gen:torus:3", "not one of the generators"),
        ("gen:rmat:x", "takes whole sizes"),
        ("gen:bibd:5", "as in gen:bibd:22:8"),
        ("gen:bibd:3:9", "2 ≤ K ≤ V"),
        ("gen:rmat:64", "at most 2147483647 rows"),
        ("gen:stencil27:100000", "at most 2147483647 rows"),
    ];
    for (name, words) in cases {
        let found = generate(name).unwrap_err().to_string();
        assert!(found.contains(words), "`{found}` should say `{words}`");
    }
}
