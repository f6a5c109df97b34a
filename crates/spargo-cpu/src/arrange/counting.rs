//! A stable counting sort by row. Each thread counts a run of the entries, and then places them.

use std::ops::Range;

use spargo_core::{Csr, Dtype, HostSlice, HostVec, Index, Pattern, Result, Storage, with_type};

use super::with_size;
use crate::{Cpu, allocate, arena::prefetch};

/// The entries that pay for one more thread.
const ENTRIES_PER_PART: usize = 1 << 14;
/// How many entries ahead a scattered place is asked for.
const AHEAD: usize = 24;

/// Where the entries' columns are.
#[derive(Clone, Copy)]
pub(super) enum Columns<'a> {
    /// In an array, of the rows' type.
    Listed(HostSlice<'a>),
    /// They are the rows of this pattern.
    Owners(Pattern<HostSlice<'a>>),
}

/// The arrays that all threads fill.
struct Places {
    indices: *mut u8,
    values: *mut u8,
}

// SAFETY: threads write through the pointers only at places that the counts give to no other.
unsafe impl Sync for Places {}

struct Placing<'a, I> {
    rows: &'a [I],
    base: usize,
    columns: Columns<'a>,
    values: &'a [u8],
    places: Places,
}

impl<I: Index> Placing<'_, I> {
    /// Whether these entries' places lie too far apart for the cache.
    fn is_scattered(&self, entries: &Range<usize>) -> bool {
        const SAMPLE: usize = 1 << 12;
        let Some(sample) = self.rows.get(entries.start.midpoint(entries.end)..).and_then(|rows| rows.get(..SAMPLE))
        else {
            return false;
        };
        let mut seen = [false; SAMPLE];
        sample.iter().for_each(|row| seen[row.position() / 4 % SAMPLE] = true);
        seen.into_iter().filter(|&seen| seen).count() > SAMPLE / 4
    }

    /// # Safety
    /// `cursors` must give these entries places that lie in the arrays, and that no other thread has.
    unsafe fn place<O: Index, const N: usize, const PREFETCHES: bool>(&self, entries: Range<usize>, cursors: &mut [O]) {
        let (indices, values) = (self.places.indices.cast::<I>(), self.places.values.cast::<[u8; N]>());
        let (rows, base, from) = (self.rows, self.base, &self.values.as_chunks::<N>().0[..self.rows.len()]);
        let mut put = |entry: usize, column: I| {
            if PREFETCHES && let Some(row) = rows.get(entry + AHEAD) {
                let place = cursors[row.position() - base].position();
                prefetch(indices.wrapping_add(place).cast());
                prefetch(values.wrapping_add(place).cast());
            }
            let cursor = &mut cursors[rows[entry].position() - base];
            let place = cursor.position();
            *cursor = O::at(place + 1);
            // SAFETY: as the caller promises.
            unsafe { (*indices.add(place), *values.add(place)) = (column, from[entry]) };
        };
        match self.columns {
            Columns::Listed(columns) => {
                let columns = &bytemuck::cast_slice::<u8, I>(columns.bytes())[entries.clone()];
                entries.zip(columns).for_each(|(entry, &column)| put(entry, column));
            }
            Columns::Owners(pattern) => {
                let (mut entry, mut owner) = (entries.start, pattern.row_of(entries.start));
                while entry < entries.end {
                    let end = entries.end.min(pattern.start(owner + 1));
                    (entry..end).for_each(|entry| put(entry, I::at(owner)));
                    (entry, owner) = (end, owner + 1);
                }
            }
        }
    }
}

/// CSR from the row of each entry, in the order of the entries within each row.
pub(super) fn group(
    cpu: &Cpu,
    shape: (usize, usize),
    rows: HostSlice<'_>,
    columns: Columns<'_>,
    values: HostSlice<'_>,
) -> Result<Csr<HostVec>> {
    with_type!(rows.dtype(), I in [i32, i64] => with_type!(Dtype::index_for(rows.len()), O in [i32, i64] => {
        group_as::<I, O>(cpu, shape, rows.typed()?, columns, values)
    }))
}

fn group_as<I: Index, O: Index>(
    cpu: &Cpu,
    (count, cols): (usize, usize),
    rows: &[I],
    columns: Columns<'_>,
    from: HostSlice<'_>,
) -> Result<Csr<HostVec>> {
    let (len, base) = (rows.len(), if let Columns::Owners(pattern) = columns { pattern.base as usize } else { 0 });
    // Each part has a cursor for every row, and together they must not outweigh the entries.
    let parts = cpu.threads().min(len / ENTRIES_PER_PART).min(1 + len / count.max(1)).max(1);
    let entries = |part: usize| part * len / parts..(part + 1) * len / parts;
    // The last part's cursors are the offsets, one place on, so that placing its entries moves each to where it belongs.
    let (mut offsets, mut spare) =
        (allocate(O::DTYPE, count.saturating_add(1))?, allocate(O::DTYPE, (parts - 1) * count)?);
    let mut cursors: Vec<&mut [O]> = spare.view_mut().typed()?.chunks_mut(count.max(1)).collect();
    cursors.push(&mut offsets.view_mut().typed()?[1..]);
    cpu.team.each(cursors.iter_mut().enumerate().collect(), |(part, counts)| {
        for row in &rows[entries(part)] {
            let count = &mut counts[row.position() - base];
            *count = O::at(count.position() + 1);
        }
    });
    let mut placed = 0;
    for row in 0..count {
        for cursors in &mut cursors {
            placed += std::mem::replace(&mut cursors[row], O::at(placed)).position();
        }
    }

    let (mut indices, mut values) = (allocate(I::DTYPE, len)?, allocate(from.dtype(), len)?);
    let [to_indices, to_values] = [&mut indices, &mut values].map(|array| array.view_mut().into_bytes().as_mut_ptr());
    let placing = Placing {
        rows,
        base,
        columns,
        values: from.bytes(),
        places: Places { indices: to_indices, values: to_values },
    };
    cpu.team.each(cursors.into_iter().enumerate().collect(), |(part, cursors)| {
        // SAFETY: the cursors are the sums of the counts of these very rows, so each entry has a place of its own.
        with_size!(from.dtype(), N => unsafe {
            match placing.is_scattered(&entries(part)) {
                true => placing.place::<O, N, true>(entries(part), cursors),
                false => placing.place::<O, N, false>(entries(part), cursors),
            }
        });
    });
    Ok(Csr::new(count, cols, offsets, indices, values))
}
