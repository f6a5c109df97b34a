//! From entries in any order to CSR with sorted rows.

use std::mem;

use rayon::prelude::*;
use spargo_core::{Csr, Dtype, HostVec, Index, Result, Scalar, zeroed};

/// An entry, with its row and column from zero.
#[derive(Clone, Copy)]
pub(crate) struct Entry<I, T> {
    pub row: I,
    pub col: I,
    pub value: T,
}

/// `offsets` in the narrowest type that holds them and that may go with indices of `indices`.
pub(crate) fn narrowed(offsets: Vec<i64>, indices: Dtype) -> HostVec {
    if indices == Dtype::I64 || offsets.last().is_some_and(|&last| i32::try_from(last).is_err()) {
        return offsets.into();
    }
    offsets.into_iter().map(|offset| offset as i32).collect::<Vec<_>>().into()
}

/// Turns the length of each row, which lies one place on, into offsets.
pub(crate) fn accumulate(offsets: &mut [i64]) {
    let mut sum = 0;
    for offset in offsets {
        sum += *offset;
        *offset = sum;
    }
}

/// Whole rows of a matrix that is being filled.
pub(crate) struct Band<'a, I, T> {
    pub first_row: usize,
    /// Where each row starts in the matrix, and where the last ends.
    pub offsets: &'a [i64],
    pub indices: &'a mut [I],
    pub values: &'a mut [T],
}

impl<I, T> Band<'_, I, T> {
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The columns and values of the band's row `row`.
    pub fn row(&mut self, row: usize) -> (&mut [I], &mut [T]) {
        let range = (self.offsets[row] - self.offsets[0]) as usize..(self.offsets[row + 1] - self.offsets[0]) as usize;
        (&mut self.indices[range.clone()], &mut self.values[range])
    }
}

/// Splits a matrix into about `count` bands of like size.
pub(crate) fn bands<'a, I, T>(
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

/// The matrix that holds `chunks` of entries and, for each one off the diagonal, its `mirror` image. Repeats stay, in
/// their order. Every entry must lie inside the shape.
pub(crate) fn assemble<I: Index, T: Scalar>(
    (rows, cols): (usize, usize),
    chunks: &[Vec<Entry<I, T>>],
    mirror: Option<fn(T) -> T>,
) -> Result<Csr<HostVec>> {
    let image = |entry: &Entry<I, T>| {
        mirror.filter(|_| entry.row != entry.col).map(|mirror| Entry {
            row: entry.col,
            col: entry.row,
            value: mirror(entry.value),
        })
    };
    let mut offsets = zeroed::<i64>(rows.saturating_add(1))?;
    for entry in chunks.iter().flatten() {
        offsets[entry.row.position() + 1] += 1;
        if let Some(image) = image(entry) {
            offsets[image.row.position() + 1] += 1;
        }
    }
    accumulate(&mut offsets);

    let (mut indices, mut values) = (zeroed::<I>(offsets[rows] as usize)?, zeroed::<T>(offsets[rows] as usize)?);
    // Each band reads every entry and keeps its own, so more than a few would only wait for memory.
    bands(&offsets, &mut indices, &mut values, rayon::current_num_threads().min(8)).into_par_iter().try_for_each(
        |mut band| {
            let mut next = zeroed::<usize>(band.rows())?;
            next.iter_mut().zip(band.offsets).for_each(|(next, offset)| *next = (offset - band.offsets[0]) as usize);
            let mut place = |entry: Entry<I, T>| {
                if let Some(next) = next.get_mut(entry.row.position().wrapping_sub(band.first_row)) {
                    (band.indices[*next], band.values[*next]) = (entry.col, entry.value);
                    *next += 1;
                }
            };
            for entry in chunks.iter().flatten() {
                place(*entry);
                image(entry).map(&mut place);
            }
            sort_rows(&mut band);
            Ok(())
        },
    )?;
    Ok(Csr::new(rows, cols, narrowed(offsets, I::DTYPE), indices, values))
}

fn sort_rows<I: Index, T: Scalar>(band: &mut Band<'_, I, T>) {
    let mut pairs = Vec::new();
    for row in 0..band.rows() {
        let (indices, values) = band.row(row);
        if !indices.is_sorted() {
            pairs.extend(indices.iter().copied().zip(values.iter().copied()));
            pairs.sort_by_key(|pair| pair.0);
            for (index, (column, value)) in pairs.drain(..).enumerate() {
                (indices[index], values[index]) = (column, value);
            }
        }
    }
}

/// Evaluates `$body` with `$I` naming the narrowest index type for a matrix of this shape.
macro_rules! with_index {
    ($rows:expr, $cols:expr, $I:ident => $body:expr) => {
        spargo_core::with_type!(spargo_core::Dtype::index_for($rows.max($cols)), $I in [i32, i64] => $body)
    };
}
pub(crate) use with_index;
