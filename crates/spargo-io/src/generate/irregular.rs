//! Meshes, graphs and designs.

use std::{array, f64::consts::PI};

use rayon::prelude::*;
use spargo_core::{Csr, HostVec};

use super::{
    order,
    rowwise::{self, build, check_room, stream},
};
use crate::{Error, Result};

/// The members of a sorted list of pairs whose first is `key`.
fn partners<K: Ord + Copy>(pairs: &[(K, u32)], key: K) -> impl Iterator<Item = usize> {
    pairs[pairs.partition_point(|pair| pair.0 < key)..]
        .iter()
        .take_while(move |pair| pair.0 == key)
        .map(|pair| pair.1 as usize)
}

/// Points within a fixed distance are neighbours. They are numbered along a Z-order curve, which keeps most neighbours
/// close.
pub(super) fn fem(points: usize) -> Result<Csr<HostVec>> {
    const NEIGHBOURS: f64 = 16.0;
    const UNKNOWNS: usize = 3;
    /// Coordinates are integers, so that no rounding can differ between machines.
    const SIDE: u64 = 1 << 20;
    let unknowns = order(points.checked_mul(UNKNOWNS))?;
    check_room(unknowns * UNKNOWNS * NEIGHBOURS as usize, 12)?;

    let mut places: Vec<[u64; 3]> = (0..points)
        .into_par_iter()
        .map(|point| {
            let mut rng = stream(1, point);
            array::from_fn(|_| rng.u64(..SIDE))
        })
        .collect();
    places.par_sort_by_cached_key(|place| (0..60).fold(0, |code, bit| code | (place[bit % 3] >> (bit / 3) & 1) << bit));

    // A ball of this radius holds the neighbours, on average, away from the cube's faces.
    let cubed = (NEIGHBOURS / (4.0 / 3.0 * PI) / points.max(1) as f64 * (SIDE as f64).powi(3)) as u64;
    let radius =
        (0..21).rev().fold(0u64, |root, bit| root | u64::from((root | 1 << bit).pow(3) <= cubed) << bit).max(1);
    let cell = |place: [u64; 3]| place.map(|along| along / radius + 1);
    let mut cells: Vec<_> = places.iter().zip(0..).map(|(place, point)| (cell(*place), point)).collect();
    cells.par_sort_unstable();
    let neighbours: Vec<Vec<usize>> = places
        .par_iter()
        .map(|place| {
            let [x, y, z] = cell(*place);
            let near =
                (0..27).flat_map(|code| partners(&cells, [x + code % 3 - 1, y + code / 3 % 3 - 1, z + code / 9 - 1]));
            near.filter(|&other| {
                (0..3).map(|axis| place[axis].abs_diff(places[other][axis]).pow(2)).sum::<u64>() <= radius * radius
            })
            .collect()
        })
        .collect();

    build(
        (unknowns, unknowns),
        |row, _, found| {
            found.extend(neighbours[row / UNKNOWNS].iter().flat_map(|point| point * UNKNOWNS..(point + 1) * UNKNOWNS))
        },
        |_, _, rng| rowwise::uniform(rng),
    )
}

pub(super) fn rmat(scale: usize) -> Result<Csr<HostVec>> {
    let vertices = order(u32::try_from(scale).ok().and_then(|scale| 2usize.checked_pow(scale)))?;
    check_room(4 * vertices, 20)?;
    let edge = |edge| {
        let mut rng = stream(2, edge);
        (0..scale).fold((0u32, 0u32), |(row, col), _| {
            let (down, right) = match rng.u32(..100) {
                0..57 => (0, 0),
                57..76 => (0, 1),
                76..95 => (1, 0),
                _ => (1, 1),
            };
            (2 * row + down, 2 * col + right)
        })
    };
    let mut edges: Vec<_> = (0..4 * vertices).into_par_iter().map(edge).collect();
    edges.par_sort_unstable();
    build(
        (vertices, vertices),
        |row, _, found| found.extend(partners(&edges, row as u32)),
        |_, _, rng| rowwise::uniform(rng),
    )
}

pub(super) fn circuit(nodes: usize) -> Result<Csr<HostVec>> {
    /// The nets, such as power and ground, that reach a fifth of all nodes.
    const RAILS: usize = 4;
    const REACH: usize = 200;
    check_room(order(Some(nodes))? * 7, 12)?;
    let rails: [usize; RAILS] = array::from_fn(|rail| (2 * rail + 1) * nodes / (2 * RAILS));
    let is_joined = |rail: usize, node| stream(3 + rail as u64, node).u32(..5) == 0;
    let columns = |node: usize, rng: &mut fastrand::Rng, found: &mut Vec<usize>| {
        found.push(node);
        for _ in 0..rng.u32(2..=6) {
            found.push(rng.u64(node.saturating_sub(REACH) as u64..nodes.min(node + REACH + 1) as u64) as usize);
        }
        for (rail, &hub) in rails.iter().enumerate() {
            found.extend(is_joined(rail, node).then_some(hub));
            if node == hub {
                found.extend((0..nodes).filter(|&other| is_joined(rail, other)));
            }
        }
    };
    build((nodes, nodes), columns, |_, _, rng| rowwise::uniform(rng))
}

pub(super) fn uniform(rows: usize) -> Result<Csr<HostVec>> {
    const LEN: usize = 16;
    check_room(order(Some(rows))? * LEN, 12)?;
    let columns = |_, rng: &mut fastrand::Rng, found: &mut Vec<usize>| {
        while found.len() < LEN.min(rows) {
            let column = rng.u64(..rows as u64) as usize;
            found.extend((!found.contains(&column)).then_some(column));
        }
    };
    build((rows, rows), columns, |_, _, rng| rowwise::uniform(rng))
}

/// A row for each pair of points, and a column for each subset of `size` points that has a one where it holds the pair.
pub(super) fn bibd(points: usize, size: usize) -> Result<Csr<HostVec>> {
    if !(2..=points).contains(&size) || points > 63 {
        return Err(Error::Generator(format!("bibd takes V:K with 2 ≤ K ≤ V ≤ 63, not {points}:{size}")));
    }
    let count = (0..size as u128).fold(1, |count, taken| count * (points as u128 - taken) / (taken + 1));
    let count = order(count.try_into().ok())?;
    check_room(count * size * (size - 1) / 2, 12)?;
    // Each subset is the next larger number with as many bits set.
    let next = |subset: &u64| {
        let carried = subset + (subset & subset.wrapping_neg());
        Some(carried | (subset ^ carried) >> 2 >> subset.trailing_zeros())
    };
    let subsets: Vec<u64> =
        std::iter::successors(Some((1 << size) - 1), |subset| next(subset).filter(|next| next >> points == 0))
            .collect();
    let pairs: Vec<u64> = (0..points).flat_map(|high| (0..high).map(move |low| 1 << high | 1 << low)).collect();
    build(
        (pairs.len(), count),
        |row, _, found| found.extend((0..count).filter(|&col| subsets[col] & pairs[row] == pairs[row])),
        |_, _, _| 1.0f64,
    )
}
