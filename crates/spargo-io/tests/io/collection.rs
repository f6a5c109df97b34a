//! Files that other programs wrote. They are not part of the project, and are read from `../shared` if it is there.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use spargo_core::{Storage, c64};
use spargo_io::market::{Contents, read_path};

use crate::dense;

/// Each file of `folder`, with the columns of its line in the index.
fn index(folder: &str) -> Vec<(PathBuf, Vec<String>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(folder);
    let Ok(text) = fs::read_to_string(folder.join("INDEX.tsv")) else {
        // The test runner hides `eprintln!`, but not this.
        io::stderr().write_all(format!("skipped: there is no {}\n", folder.display()).as_bytes()).unwrap();
        return Vec::new();
    };
    let lines = text.lines().skip(1).map(|line| line.split('\t').map(String::from).collect::<Vec<_>>());
    lines.map(|columns| (folder.join(&columns[0]), columns)).collect()
}

fn stored(contents: &Contents) -> usize {
    match contents {
        Contents::Sparse(a) => a.values.len(),
        Contents::Dense(values) => values.len(),
    }
}

#[test]
fn formats_read_to_the_values_in_their_index() {
    for (path, columns) in index("formats") {
        let (header, contents) = read_path(&path).unwrap_or_else(|error| panic!("{}: {error}", columns[0]));
        let (shape, count) = (format!("{}x{}", header.rows, header.cols), stored(&contents).to_string());
        let rows = dense((header, contents));
        if columns[2].is_empty() {
            assert_eq!(header.cols, 1, "{} is a vector", columns[0]);
            continue;
        }
        assert_eq!([shape, count], columns[2..4], "{}", columns[0]);
        let expected: c64 = columns[4].trim_matches(['(', ')']).parse().unwrap();
        let sum: c64 = rows.iter().flatten().sum();
        assert!(sum == expected || (sum - expected).norm() <= 1e-9 * expected.norm(), "{}: {sum}", columns[0]);
        if let Some(packed) = columns[1].strip_prefix("expected expansion of ") {
            assert_eq!(dense(read_path(path.with_file_name(packed)).unwrap()), rows, "{packed}");
        }
    }
}

#[test]
fn matrices_have_the_sizes_in_their_index() {
    for (path, columns) in index("matrices") {
        let (header, contents) = read_path(path.with_file_name(format!("{}.mtx.gz", columns[0]))).unwrap();
        assert_eq!(
            [header.rows, header.cols, stored(&contents)].map(|size| size.to_string()),
            columns[1..4],
            "{}",
            columns[0]
        );
    }
}
