//! Reading, writing and generating matrices.

mod collection;
mod generators;
mod reading;
mod writing;

use spargo_core::{Csr, HostSlice, c64, reference};
use spargo_io::market::{Contents, Header};

/// A row, a column and a value.
type Entry = (usize, usize, c64);

/// In storage order.
fn entries(a: Csr<HostSlice<'_>>) -> Vec<Entry> {
    reference::entries(a).into_iter().map(|(row, col, value)| (row, col, value.complex())).collect()
}

/// A file's matrix, row by row, with repeats added up.
fn dense((header, contents): (Header, Contents)) -> Vec<Vec<c64>> {
    let mut rows = vec![vec![c64::ZERO; header.cols]; header.rows];
    match contents {
        Contents::Sparse(a) => entries(a.view()).into_iter().for_each(|(row, col, value)| rows[row][col] += value),
        Contents::Dense(values) => {
            values
                .view()
                .iter()
                .enumerate()
                .for_each(|(at, value)| rows[at % header.rows][at / header.rows] = value.complex());
        }
    }
    rows
}

fn real<const N: usize>(rows: &[[f64; N]]) -> Vec<Vec<c64>> {
    rows.iter().map(|row| row.map(c64::from).to_vec()).collect()
}
