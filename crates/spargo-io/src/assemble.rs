//! From entries in any order to CSR with sorted rows, in little more memory than the entries take.
//!
//! Entries are kept by bands of rows as they come. Each band is then sorted in the cache, and freed as it goes.

use rayon::prelude::*;
use spargo_core::{Csr, Dtype, Error, HostVec, Index, Result, Scalar, with_type, zeroed};

/// The most bands.
const BANDS: usize = 256;
/// The entries that are placed before their memory is given back.
const BATCH: usize = 1 << 18;

/// An entry, with its row and column from zero.
#[derive(Clone, Copy)]
pub(crate) struct Entry<I, T> {
    pub row: I,
    pub col: I,
    pub value: T,
}

pub(crate) struct Assembler<I, T> {
    shape: (usize, usize),
    /// The rows in a band, as a power of two.
    shift: u32,
    /// What gives the image of each entry that is off the diagonal.
    mirror: Option<fn(T) -> T>,
    bands: Vec<Vec<Entry<I, T>>>,
}

impl<I: Index, T: Scalar> Assembler<I, T> {
    pub fn new(shape: (usize, usize), mirror: Option<fn(T) -> T>) -> Self {
        let shift = shape.0.div_ceil(BANDS).next_power_of_two().ilog2();
        Self { shape, shift, mirror, bands: vec![Vec::new(); shape.0.div_ceil(1 << shift)] }
    }

    /// Takes the next entries, which must lie inside the shape.
    pub fn extend(&mut self, entries: &[Entry<I, T>]) -> Result<()> {
        let mut keep = |entry: Entry<I, T>| {
            let band = &mut self.bands[entry.row.position() >> self.shift];
            if band.len() == band.capacity() {
                grow(band)?;
            }
            band.push(entry);
            Ok(())
        };
        entries.iter().try_for_each(|&Entry { row, col, value }| {
            keep(Entry { row, col, value })?;
            self.mirror
                .filter(|_| row != col)
                .map_or(Ok(()), |mirror| keep(Entry { row: col, col: row, value: mirror(value) }))
        })
    }

    /// The matrix. Repeats stay, in their order.
    pub fn finish(self) -> Result<Csr<HostVec>> {
        let len = self.bands.iter().map(Vec::len).sum();
        with_type!(Dtype::index_for(len).common(I::DTYPE), O in [i32, i64] => self.finish_as::<O>(len))
    }

    fn finish_as<O: Index>(self, len: usize) -> Result<Csr<HostVec>> {
        let (rows, cols) = self.shape;
        let (mut offsets, mut indices, mut values) = (zeroed::<O>(rows + 1)?, zeroed::<I>(len)?, zeroed::<T>(len)?);
        offsets[rows] = O::at(len);
        let (mut first, mut rest) = (0, (&mut indices[..], &mut values[..]));
        let share = |(entries, starts): (Vec<_>, _)| {
            let (indices, values) = (rest.0.split_off_mut(..entries.len())?, rest.1.split_off_mut(..entries.len())?);
            first += entries.len();
            Some((first - entries.len(), entries, starts, indices, values))
        };
        let shares: Vec<_> =
            self.bands.into_iter().zip(offsets[..rows].chunks_mut(1 << self.shift)).filter_map(share).collect();
        shares.into_par_iter().with_max_len(1).for_each(|(first, entries, starts, indices, values)| {
            place(entries, (1 << self.shift) - 1, starts, indices, values);
            sort_rows(starts, indices, values);
            starts.iter_mut().for_each(|start: &mut O| *start = O::at(start.position() + first));
        });
        Ok(Csr::new(rows, cols, offsets, indices, values))
    }
}

#[cold]
fn grow<E>(band: &mut Vec<E>) -> Result<()> {
    band.try_reserve(1).map_err(|_| Error::OutOfMemory { bytes: 2 * size_of_val(&band[..]) as u128 })
}

/// A counting sort of one band. It goes from the back, which leaves each row's cursor at its start.
fn place<O: Index, I: Index, T: Scalar>(
    mut entries: Vec<Entry<I, T>>,
    mask: usize,
    cursors: &mut [O],
    indices: &mut [I],
    values: &mut [T],
) {
    for entry in &entries {
        let count = &mut cursors[entry.row.position() & mask];
        *count = O::at(count.position() + 1);
    }
    cursors.iter_mut().fold(0, |end, cursor| {
        *cursor = O::at(end + cursor.position());
        cursor.position()
    });
    while !entries.is_empty() {
        for entry in entries.drain(entries.len().saturating_sub(BATCH)..).rev() {
            let cursor = &mut cursors[entry.row.position() & mask];
            *cursor = O::at(cursor.position() - 1);
            (indices[cursor.position()], values[cursor.position()]) = (entry.col, entry.value);
        }
        entries.shrink_to_fit();
    }
}

fn sort_rows<O: Index, I: Index, T: Scalar>(starts: &[O], indices: &mut [I], values: &mut [T]) {
    let (mut pairs, len) = (Vec::new(), indices.len());
    for (row, start) in starts.iter().enumerate() {
        let entries = start.position()..starts.get(row + 1).map_or(len, |end| end.position());
        let (indices, values) = (&mut indices[entries.clone()], &mut values[entries]);
        if !indices.is_sorted() {
            pairs.extend(indices.iter().copied().zip(values.iter().copied()));
            pairs.sort_by_key(|pair| pair.0);
            for (index, (column, value)) in pairs.drain(..).enumerate() {
                (indices[index], values[index]) = (column, value);
            }
        }
    }
}
