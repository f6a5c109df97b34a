//! Builds a matrix from a rule that gives each row's columns.

use fastrand::Rng;
use rayon::prelude::*;
use spargo_core::{Csr, Dtype, HostVec, Scalar, zeroed};

use crate::{
    Result,
    assemble::{accumulate, bands, narrowed},
};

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
    Ok(Csr::new(rows, cols, narrowed(offsets, Dtype::I32), indices, values))
}
