//! Builds a matrix from a rule that gives each row's columns.

use std::mem;

use fastrand::Rng;
use rayon::prelude::*;
use spargo_core::{Csr, HostVec, Scalar, zeroed};

use crate::Result;

/// A stream of numbers that depends on its two labels alone.
pub(super) fn stream(purpose: u64, index: usize) -> Rng {
    let mut mixer = Rng::with_seed(purpose << 48 ^ index as u64);
    Rng::with_seed(mixer.u64(..))
}

pub(super) fn uniform(rng: &mut Rng) -> f64 {
    2.0 * rng.f64() - 1.0
}

/// Refuses at once a matrix of about `entries` entries that would not fit, before any time is spent on it.
pub(super) fn check_room(entries: usize, bytes_each: usize) -> Result<()> {
    Ok(zeroed::<u8>(entries.saturating_mul(bytes_each)).map(drop)?)
}

/// `columns` lists a row's columns in any order and with any repeats, and `value` gives the entry at a row and column.
pub(super) fn build<T: Scalar>(
    (rows, cols): (usize, usize),
    columns: impl Fn(usize, &mut Rng, &mut Vec<usize>) + Sync,
    value: impl Fn(usize, usize, &mut Rng) -> T + Sync,
) -> Result<Csr<HostVec>> {
    let list = |row, found: &mut Vec<usize>| {
        let mut rng = stream(0, row);
        found.clear();
        columns(row, &mut rng, found);
        found.sort_unstable();
        found.dedup();
        rng
    };
    let mut offsets = zeroed::<i64>(rows + 1)?;
    offsets[1..].par_iter_mut().enumerate().for_each_init(Vec::new, |found, (row, len)| {
        list(row, found);
        *len = found.len() as i64;
    });
    accumulate(&mut offsets);

    let (mut indices, mut values) = (zeroed::<i32>(offsets[rows] as usize)?, zeroed::<T>(offsets[rows] as usize)?);
    bands(&offsets, &mut indices, &mut values, 256).into_par_iter().for_each_init(Vec::new, |found, mut band| {
        for own in 0..band.rows() {
            let row = band.first_row + own;
            let (mut rng, (indices, values)) = (list(row, found), band.row(own));
            for (entry, &col) in found.iter().enumerate() {
                (indices[entry], values[entry]) = (col as i32, value(row, col, &mut rng));
            }
        }
    });
    Ok(Csr::new(rows, cols, narrowed(offsets), indices, values))
}

/// `offsets` in the narrowest type that holds them .
fn narrowed(offsets: Vec<i64>) -> HostVec {
    if offsets.last().is_some_and(|&last| i32::try_from(last).is_err()) {
        return offsets.into();
    }
    offsets.into_iter().map(|offset| offset as i32).collect::<Vec<_>>().into()
}

/// Turns the length of each row, which lies one place on, into offsets.
fn accumulate(offsets: &mut [i64]) {
    let mut sum = 0;
    for offset in offsets {
        sum += *offset;
        *offset = sum;
    }
}

/// Whole rows of a matrix that is being filled.
struct Band<'a, I, T> {
    first_row: usize,
    /// Where each row starts in the matrix, and where the last ends.
    offsets: &'a [i64],
    indices: &'a mut [I],
    values: &'a mut [T],
}

impl<I, T> Band<'_, I, T> {
    fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The columns and values of the band's row `row`.
    fn row(&mut self, row: usize) -> (&mut [I], &mut [T]) {
        let range = (self.offsets[row] - self.offsets[0]) as usize..(self.offsets[row + 1] - self.offsets[0]) as usize;
        (&mut self.indices[range.clone()], &mut self.values[range])
    }
}

/// Splits a matrix into about `count` bands of like size.
fn bands<'a, I, T>(
    offsets: &'a [i64],
    mut indices: &'a mut [I],
    mut values: &'a mut [T],
    count: usize,
) -> Vec<Band<'a, I, T>> {
    let (share, rows) = (indices.len().div_ceil(count) as i64, offsets.len() - 1);
    let (mut bands, mut first_row) = (Vec::new(), 0);
    while first_row < rows {
        let end = offsets.partition_point(|&offset| offset <= offsets[first_row] + share).clamp(first_row + 1, rows);
        let len = (offsets[end] - offsets[first_row]) as usize;
        let (own_indices, own_values);
        (own_indices, indices) = mem::take(&mut indices).split_at_mut(len);
        (own_values, values) = mem::take(&mut values).split_at_mut(len);
        bands.push(Band { first_row, offsets: &offsets[first_row..=end], indices: own_indices, values: own_values });
        first_row = end;
    }
    bands
}
