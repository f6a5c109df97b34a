//! A stable counting sort by row. Each thread counts a run of the entries, and then places them.

use std::{mem, ops::Range};

use spargo_core::{Csr, Dtype, HostSlice, HostVec, Index, Pattern, Result, Storage, with_type};

use super::with_size;
use crate::{
    Cpu,
    arena::{Unwritten, prefetch},
};

/// The entries that pay for one more thread.
const ENTRIES_PER_PART: usize = 1 << 14;
/// Up to this many entries, every place is in the cache.
const CACHED: usize = 1 << 16;
/// The entries or the rows that are taken at a time.
const BLOCK: usize = 1024;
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

    /// Finding a block's places before writing to them keeps the cursors' loads from waiting on those writes.
    ///
    /// # Safety
    /// `cursors` must give these entries places that lie in the arrays, and that no other thread has.
    #[inline(never)]
    unsafe fn place<O: Index, const N: usize, const PREFETCHES: bool>(&self, entries: Range<usize>, cursors: &mut [O]) {
        let (indices, values) = (self.places.indices.cast::<I>(), self.places.values.cast::<[u8; N]>());
        let (mut places, mut marks) = ([O::at(0); BLOCK], [I::at(0); BLOCK]);
        let mut owner = if let Columns::Owners(pattern) = self.columns { pattern.row_of(entries.start) } else { 0 };
        for block in entries.clone().step_by(BLOCK).map(|first| first..entries.end.min(first + BLOCK)) {
            for (place, row) in places.iter_mut().zip(&self.rows[block.clone()]) {
                // SAFETY: counting has shown that every row has a cursor.
                let cursor = unsafe { cursors.get_unchecked_mut(row.position() - self.base) };
                *place = mem::replace(cursor, O::at(cursor.position() + 1));
            }
            let columns = match self.columns {
                Columns::Listed(columns) => &bytemuck::cast_slice::<u8, I>(columns.bytes())[block.clone()],
                Columns::Owners(pattern) => owners(pattern, &mut owner, block.start, &mut marks[..block.len()]),
            };
            let from = &self.values.as_chunks::<N>().0[block];
            // SAFETY: as the caller promises.
            unsafe {
                scatter::<_, _, PREFETCHES>(&places, columns, indices);
                scatter::<_, _, PREFETCHES>(&places, from, values);
            }
        }
    }
}

/// The row of `pattern` for each entry from `first` on. `owner` is that of the entry before, and then of the last.
#[inline(always)]
fn owners<'a, I: Index>(
    pattern: Pattern<HostSlice<'_>>,
    owner: &mut usize,
    first: usize,
    rows: &'a mut [I],
) -> &'a [I] {
    // Writing a fixed number past each row's start spares short rows a branch that cannot be foreseen.
    const RUN: usize = 8;
    let mut start = 0;
    loop {
        let end = (pattern.start(*owner + 1) - first).min(rows.len());
        match rows[start..].first_chunk_mut() {
            Some(run) if end - start <= RUN => *run = [I::at(*owner); RUN],
            _ => rows[start..end].fill(I::at(*owner)),
        }
        if end == rows.len() {
            return rows;
        }
        (start, *owner) = (end, *owner + 1);
    }
}

/// # Safety
/// The place of each element must lie in `into`.
#[inline(always)]
unsafe fn scatter<O: Index, E: Copy, const PREFETCHES: bool>(places: &[O], elements: &[E], into: *mut E) {
    for (entry, (place, element)) in places.iter().zip(elements).enumerate() {
        if PREFETCHES && let Some(place) = places.get(entry + AHEAD) {
            prefetch(into.wrapping_add(place.position()).cast());
        }
        // SAFETY: as the caller promises.
        unsafe { into.add(place.position()).write(*element) };
    }
}

/// Turns each part's counts into where its entries of each row start.
fn accumulate<O: Index>(parts: &mut [&mut [O]], rows: usize) {
    let add = |a: O, b: O| O::at(a.position() + b.position());
    let mut placed = O::at(0);
    for first in (0..rows).step_by(BLOCK) {
        let totals = &mut [O::at(0); BLOCK][..BLOCK.min(rows - first)];
        parts.iter().for_each(|part| {
            totals.iter_mut().zip(&part[first..]).for_each(|(total, &count)| *total = add(*total, count))
        });
        totals.iter_mut().for_each(|total| (*total, placed) = (placed, add(placed, *total)));
        for part in &mut *parts {
            totals
                .iter_mut()
                .zip(&mut part[first..])
                .for_each(|(start, count)| (*count, *start) = (*start, add(*start, *count)));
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
        (HostVec::zeroed(O::DTYPE, count.saturating_add(1))?, HostVec::zeroed(O::DTYPE, (parts - 1) * count)?);
    let mut cursors: Vec<&mut [O]> = spare.view_mut().typed()?.chunks_mut(count.max(1)).collect();
    cursors.push(&mut offsets.view_mut().typed()?[1..]);
    cpu.team.each(cursors.iter_mut().enumerate().collect(), |(part, counts)| {
        let counts = &mut **counts;
        for row in &rows[entries(part)] {
            let count = &mut counts[row.position() - base];
            *count = O::at(count.position() + 1);
        }
    });
    accumulate(&mut cursors, count);

    let (mut indices, mut values) = (Unwritten::new(I::DTYPE, len)?, Unwritten::new(from.dtype(), len)?);
    let placing = Placing {
        rows,
        base,
        columns,
        values: from.bytes(),
        places: Places { indices: indices.start(), values: values.start() },
    };
    // SAFETY: the cursors are the sums of the counts of these very rows, so each entry has a place of its own, and
    // between them they fill both arrays.
    unsafe {
        cpu.team.each(cursors.into_iter().enumerate().collect(), |(part, cursors)| {
            with_size!(from.dtype(), N => match len > CACHED && placing.is_scattered(&entries(part)) {
                true => placing.place::<O, N, true>(entries(part), cursors),
                false => placing.place::<O, N, false>(entries(part), cursors),
            });
        });
        Ok(Csr::new(count, cols, offsets, indices.written(), values.written()))
    }
}
