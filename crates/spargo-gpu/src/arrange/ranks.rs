//! Finds each entry's place in its row, and writes it there.
//!
//! In a short row an entry counts the lesser ones. In a long row that has no repeats, a cube marks the columns in a
//! bitmap, and an entry counts the bits below its own.

use cubecl::prelude::*;
use spargo_core::Result;

use super::buckets::{LISTED, Minor, REPEATS, TOO_LONG};
use crate::{
    cube::{
        Pair,
        bits::{Bits, BitsArgs, Word},
        memory::await_inputs,
        pair, plane, unit,
    },
    primitives::{Ascending, AscendingArgs, sum_before},
    runtime::{Grid, Stream, Units, params},
};

/// The keys whose loads one unit has in flight together, in a short row and in a long one.
const BATCH: usize = 4;
const LONG_BATCH: usize = 12;
/// The words of the bitmap that each unit counts. An odd number keeps the units out of each other's banks.
const WORDS: usize = 15;

params! {
    pub(super) struct Ranking(RankingArgs) {
        offsets: Ascending(AscendingArgs),
        len: usize,
        /// The column and the position of each entry, by rows.
        keys: Box<[Pair]>,
        /// In place of `keys`, where the entries are in their rows to begin with.
        cols: Box<[Minor]>,
        from: Bits(BitsArgs),
        indices: Box<[Minor]>,
        values: Box<[Word]>,
        findings: Box<[u32]>,
        /// The longest row whose entries count each other.
        short: usize,
        /// The row and the first place of each part of the longer ones and, in the findings again, their number.
        long_rows: Box<[Pair]>,
        counters: Box<[Atomic<u32>]>,
        /// The bitmaps that cover a row, and the cubes that share them all.
        windows: usize,
        cubes: usize,
    }
    comptime {
        depth: usize,
        has_keys: bool,
        has_values: bool,
        is_distinct: bool,
    }
}

#[cube]
impl Ranking {
    fn key(&self, place: usize) -> Pair {
        if comptime![self.has_keys] { self.keys[place] } else { pair(u32::cast_from(self.cols[place]), place as u32) }
    }

    fn put(&mut self, rank: usize, key: Pair) {
        self.indices[rank] = Minor::cast_from(key.extract(0usize));
        if comptime![self.has_values] {
            self.from.copy(key.extract(1usize) as usize, &mut self.values, rank);
        } else {
            self.values[rank] = Word::cast_from(key.extract(1usize));
        }
    }

    fn count_lesser(&mut self, place: usize, start: usize, end: usize) {
        let own = self.key(place);
        let (col, origin) = (own.extract(0usize), own.extract(1usize));
        let mut rank = start;
        let mut equal = 0u32;
        let mut other = start;
        while other + BATCH <= end {
            #[unroll]
            for step in 0..BATCH {
                let theirs = self.key(other + step).extract(0usize);
                rank += usize::cast_from(theirs < col);
                equal += u32::cast_from(theirs == col);
            }
            other += BATCH;
        }
        #[unroll]
        for step in 0..BATCH - 1 {
            let theirs = self.key(min(other + step, end - 1)).extract(0usize);
            rank += usize::cast_from(theirs < col && other + step < end);
            equal += u32::cast_from(theirs == col && other + step < end);
        }
        if comptime![!self.is_distinct].runtime() && equal > 1 {
            for other in start..end {
                let theirs = self.key(other);
                rank += usize::cast_from(theirs.extract(0usize) == col && theirs.extract(1usize) < origin);
            }
            self.findings[REPEATS] = 1u32;
        }
        self.put(rank, own);
    }
}

/// The entries of a long row that one cube writes. Each of those cubes reads the whole row, so they are few.
#[cube]
fn part_len(len: usize) -> usize {
    max(len.div_ceil(32usize), 2048usize)
}

#[cube]
fn rank_short_rows(p: &mut Ranking, cube: usize) {
    let depth = comptime![p.depth];
    await_inputs();
    if plane::votes(p.findings[TOO_LONG] != 0) == 0 {
        let last = plane::item(cube, comptime![depth - 1], depth);
        let bracket = p.offsets.bracket(min(plane::item(cube, 0usize, depth), p.len - 1), min(last, p.len - 1));
        #[unroll]
        for turn in 0..depth {
            let place = plane::item(cube, turn, depth);
            if place < p.len {
                let row = p.offsets.owner(&bracket, place);
                let (start, end) = (p.offsets.at(row), p.offsets.at(row + 1));
                if end - start <= p.short {
                    p.count_lesser(place, start, end);
                } else if (place - start) % part_len(end - start) == 0 {
                    if comptime![p.is_distinct] {
                        p.long_rows[p.counters[LISTED].fetch_add(1u32) as usize] = pair(row as u32, place as u32);
                    } else {
                        p.findings[TOO_LONG] = 1u32;
                    }
                }
            }
        }
    }
}

#[cube]
fn rank_long_rows(p: &mut Ranking, cube: usize) {
    let units = Units::value();
    let words = comptime![WORDS * units];
    let bitmap = Shared::<[Atomic<u32>]>::new_slice(words);
    let mut before = Shared::<[u32]>::new_slice(words);
    await_inputs();
    for item in range_stepped(cube, p.findings[LISTED] as usize * p.windows, p.cubes) {
        let (part, least) = (p.long_rows[item / p.windows], (item % p.windows * 32 * words) as u32);
        // Lavapipe loads the offsets of the first item even if there is none.
        let (row, from) = (min(part.extract(0usize) as usize, p.offsets.len - 2), part.extract(1usize) as usize);
        let (start, end) = (p.offsets.at(row), p.offsets.at(row + 1));
        #[unroll]
        for word in 0..WORDS {
            bitmap[word * units + unit()].store(0u32);
        }
        sync_cube();
        let mut cols = Array::<u32>::new(LONG_BATCH);
        let mut lesser = 0u32;
        for first in range_stepped(start + unit(), end, LONG_BATCH * units) {
            #[unroll]
            for step in 0..LONG_BATCH {
                cols[step] = p.key(min(first + step * units, end - 1)).extract(0usize);
            }
            #[unroll]
            for step in 0..LONG_BATCH {
                let (col, live) = (cols[step], first + step * units < end);
                lesser += u32::cast_from(live && col < least);
                if live && ((col - least) / 32) < words as u32 {
                    bitmap[(col - least) as usize / 32].fetch_or(1u32 << (col % 32));
                }
            }
        }
        let (_, all_lesser) = sum_before::<u32>(lesser);
        let mut own = 0u32;
        #[unroll]
        for word in 0..WORDS {
            own += bitmap[unit() * WORDS + word].load().count_ones();
        }
        let (earlier, _) = sum_before::<u32>(own);
        let mut rank = all_lesser + earlier;
        #[unroll]
        for word in 0..WORDS {
            before[unit() * WORDS + word] = rank;
            rank += bitmap[unit() * WORDS + word].load().count_ones();
        }
        sync_cube();
        let to = min(from + part_len(end - start), end);
        for first in range_stepped(from + unit(), to, units) {
            let key = p.key(first);
            let col = key.extract(0usize);
            let word = ((col - least) / 32) as usize;
            if word < words {
                let below = bitmap[word].load() & ((1u32 << (col % 32)) - 1);
                p.put(start + (before[word] + below.count_ones()) as usize, key);
            }
        }
        sync_cube();
    }
}

/// The longest row without repeats, of a matrix of `cols` columns, for which counting takes less time than bitmaps.
pub(super) fn short_limit(cols: usize) -> usize {
    (cols / 1024).max(96)
}

/// Queues the ranking of a matrix of `cols` columns. It sets what `args` leaves open about the launches.
///
/// # Safety
/// The offsets must be valid, there must be room to list each long row, and nothing else may use the outputs.
pub(super) unsafe fn launch(stream: &Stream, cols: usize, args: RankingArgs<'_>) -> Result<()> {
    let (grid, depth) = Grid::deep(stream.hardware(), args.len);
    let windows = cols.div_ceil(32 * WORDS * grid.units);
    let may_be_long = args.is_distinct && cols > args.short;
    let cubes =
        if may_be_long { (args.len / args.short * windows).min(stream.hardware().units / grid.units) } else { 0 };
    // SAFETY: as the caller promises; the ranks within a row are a permutation of its places.
    unsafe {
        stream.launch::<Ranking>(rank_short_rows::expand, grid, &RankingArgs { depth, ..args })?;
        stream.launch::<Ranking>(
            rank_long_rows::expand,
            Grid { cubes, ..grid },
            &RankingArgs { windows, cubes, ..args },
        )
    }
}
