//! Arranging entries whose rows are all short.

use cubecl::prelude::*;
use spargo_core::{Arranged, Csr, Disorder, Dtype, Result, Storage};

use crate::{
    cube::{
        Pair,
        bits::{Bits, BitsArgs, Word},
        memory::{Reuse, await_inputs, load_if},
        pair, plane,
        rows::Index,
    },
    primitives::{Ascending, AscendingArgs, gather, scan},
    runtime::{Buffer, Grid, Span, Stream, params},
};

/// The entries that a unit takes in a large launch.
const DEPTH: usize = 4;
/// Counting takes the square of a row's length. Past this mean length, or this greatest one, sorting is quicker.
const MEAN_LIMIT: usize = 192;
const LONGEST: usize = 3072;
/// From this many entries on, a wait to learn that some row is long costs less than the work that it may save.
const WORTH_WAITING: usize = 1 << 21;

// What is found.
const TOO_LONG: usize = 0;
const REPEATS: usize = 1;

define_scalar!(Minor);

params! {
    struct Counting(CountingArgs) {
        rows: Box<[Index]>,
        base: usize,
        len: usize,
        counts: Box<[Atomic<u32>]>,
        /// How many entries of its row each came after.
        tickets: Box<[u16]>,
        findings: Box<[Atomic<u32>]>,
    }
    comptime {
        depth: usize,
    }
}

#[cube]
fn count_rows(p: &mut Counting, cube: usize) {
    let depth = comptime![p.depth];
    await_inputs();
    // One long row is enough, and the atomics on it are slow.
    let len = select(p.findings[TOO_LONG].load() == 0, p.len, 0usize);
    let mut rows = Array::<Index>::new(depth);
    let mut tickets = Array::<u32>::new(depth);
    #[unroll]
    for turn in 0..depth {
        rows[turn] = load_if(
            &p.rows,
            plane::item(cube, turn, depth),
            0usize,
            plane::item(cube, turn, depth) < len,
            Reuse::Likely,
        );
    }
    #[unroll]
    for turn in 0..depth {
        tickets[turn] = 0u32;
        if plane::item(cube, turn, depth) < len {
            tickets[turn] = p.counts[usize::cast_from(rows[turn]) - p.base].fetch_add(1u32);
        }
    }
    #[unroll]
    for turn in 0..depth {
        if plane::item(cube, turn, depth) < len {
            p.tickets[plane::item(cube, turn, depth)] = tickets[turn] as u16;
        }
        if tickets[turn] as usize == LONGEST {
            p.findings[TOO_LONG].fetch_max(1u32);
        }
    }
}

params! {
    struct Dropping(DroppingArgs) {
        rows: Box<[Index]>,
        base: usize,
        len: usize,
        starts: Box<[u32]>,
        tickets: Box<[u16]>,
        cols: Box<[Minor]>,
        /// In place of `cols`: the offsets of the pattern that is being transposed, and their base.
        owners: Ascending(AscendingArgs),
        first: usize,
        /// The column and the position of each entry, by rows.
        keys: Box<[Pair]>,
        findings: Box<[u32]>,
    }
    comptime {
        depth: usize,
        is_listed: bool,
    }
}

#[cube]
fn drop_entries(p: &mut Dropping, cube: usize) {
    let depth = comptime![p.depth];
    await_inputs();
    if p.findings[TOO_LONG] == 0 {
        let mut entries = Array::<usize>::new(depth);
        let mut places = Array::<usize>::new(depth);
        let mut cols = Array::<u32>::new(depth);
        #[unroll]
        for turn in 0..depth {
            let entry = min(plane::item(cube, turn, depth), p.len - 1);
            entries[turn] = entry;
            places[turn] = p.starts[usize::cast_from(p.rows[entry]) - p.base] as usize + p.tickets[entry] as usize;
            if comptime![p.is_listed] {
                cols[turn] = u32::cast_from(p.cols[entry]);
            }
        }
        if comptime![!p.is_listed] {
            let bracket = p.owners.bracket(entries[0] + p.first, entries[depth - 1] + p.first);
            #[unroll]
            for turn in 0..depth {
                cols[turn] = p.owners.owner(&bracket, entries[turn] + p.first) as u32;
            }
        }
        #[unroll]
        for turn in 0..depth {
            if plane::item(cube, turn, depth) < p.len {
                p.keys[places[turn]] = pair(cols[turn], entries[turn] as u32);
            }
        }
    }
}

params! {
    struct Ranking(RankingArgs) {
        offsets: Ascending(AscendingArgs),
        len: usize,
        keys: Box<[Pair]>,
        /// In place of `keys`, where the entries are in their rows to begin with.
        cols: Box<[Minor]>,
        from: Bits(BitsArgs),
        indices: Box<[Minor]>,
        values: Box<[Word]>,
        findings: Box<[Atomic<u32>]>,
    }
    comptime {
        depth: usize,
        has_keys: bool,
        has_values: bool,
    }
}

#[cube]
impl Ranking {
    fn key(&self, place: usize) -> Pair {
        if comptime![self.has_keys] { self.keys[place] } else { pair(u32::cast_from(self.cols[place]), place as u32) }
    }

    fn put(&mut self, place: usize, start: usize, end: usize) {
        let own = self.key(place);
        let (col, origin) = (own.extract(0usize), own.extract(1usize));
        let mut rank = start;
        let mut equal = 0u32;
        for other in start..end {
            let other = self.key(other).extract(0usize);
            rank += usize::cast_from(other < col);
            equal += u32::cast_from(other == col);
        }
        if equal > 1 {
            for other in start..end {
                let other = self.key(other);
                rank += usize::cast_from(other.extract(0usize) == col && other.extract(1usize) < origin);
            }
            if self.findings[REPEATS].load() == 0 {
                self.findings[REPEATS].fetch_max(1u32);
            }
        }
        self.indices[rank] = Minor::cast_from(col);
        if comptime![self.has_values] {
            self.from.copy(origin as usize, &mut self.values, rank);
        } else {
            self.values[rank] = Word::cast_from(origin);
        }
    }
}

#[cube]
fn rank_entries(p: &mut Ranking, cube: usize) {
    let depth = comptime![p.depth];
    await_inputs();
    if plane::votes(p.findings[TOO_LONG].load() != 0) == 0 {
        let last = plane::item(cube, comptime![depth - 1], depth);
        let bracket = p.offsets.bracket(min(plane::item(cube, 0usize, depth), p.len - 1), min(last, p.len - 1));
        #[unroll]
        for turn in 0..depth {
            let place = plane::item(cube, turn, depth);
            if place < p.len {
                let row = p.offsets.owner(&bracket, place);
                let (start, end) = (p.offsets.at(row), p.offsets.at(row + 1));
                if end - start <= LONGEST {
                    p.put(place, start, end);
                } else if place == start {
                    p.findings[TOO_LONG].fetch_max(1u32);
                }
            }
        }
    }
}

/// As [`super::arrange`], unless some row is too long.
pub(super) unsafe fn arrange(
    stream: &Stream,
    entries: Disorder<Span<'_>>,
    from: Option<Span<'_>>,
) -> Result<Option<Arranged<Buffer>>> {
    let (rows, cols, len) = entries.sizes();
    if len / MEAN_LIMIT > rows || i32::try_from(len.max(cols)).is_err() {
        return Ok(None);
    }
    let depth = if len > stream.hardware().units { DEPTH } else { 1 };
    let (grid, findings) =
        (Grid::covering(stream.hardware(), len.div_ceil(depth)).overlapping(), stream.zeroed(Dtype::I32, 2)?);
    let (majors, minors, owners) = match entries {
        Disorder::Rows(pattern) => (None, pattern.indices, Some(pattern)),
        Disorder::Transposed(pattern) => (Some(pattern.indices), Span::UNUSED, Some(pattern)),
        Disorder::Triplets(_, rows, cols) => (Some(rows), cols, None),
    };
    let (base, first, owners) =
        owners.map_or((0, 0, Span::UNUSED), |pattern| (pattern.base as usize, pattern.offset_base(), pattern.offsets));
    // SAFETY: the entries are valid and the outputs are new. Unless a row is too long, which stops the later kernels,
    // the tickets and then the ranks give each entry its own place in its row.
    unsafe {
        let (offsets, keys) = if let Some(majors) = majors {
            let (mut counts, tickets) =
                (stream.zeroed(Dtype::I32, rows.saturating_add(1))?, stream.allocate(Dtype::F16, len)?);
            let (tickets, findings) = (tickets.span(), findings.span());
            let args = CountingArgs { rows: majors, base, len, counts: counts.span(), tickets, findings, depth };
            stream.launch::<Counting>(count_rows::expand, grid, &args)?;
            if len >= WORTH_WAITING && stream.counts(findings)? == [1] {
                return Ok(None);
            }
            scan(stream, &mut counts)?;
            let (keys, owners, is_listed) =
                (stream.allocate(Dtype::I64, len)?, AscendingArgs::new(owners), owners.is_empty());
            let args = DroppingArgs {
                rows: majors,
                base,
                len,
                starts: counts.span(),
                tickets,
                cols: minors,
                owners,
                first,
                keys: keys.span(),
                findings,
                depth,
                is_listed,
            };
            stream.launch::<Dropping>(drop_entries::expand, grid, &args)?;
            (counts, Some(keys))
        } else {
            (gather(stream, owners, None)?, None)
        };
        let (indices, values) = (
            stream.allocate(minors.dtype(), len)?,
            stream.allocate(from.map_or(Dtype::I32, |from| from.dtype()), len)?,
        );
        let args = RankingArgs {
            offsets: AscendingArgs::new(offsets.span()),
            len,
            keys: Span::or_unused(keys.as_ref()),
            cols: minors,
            from: BitsArgs::new(from.unwrap_or(Span::UNUSED), None),
            indices: indices.span(),
            values: values.span().bits(),
            findings: findings.span(),
            depth,
            has_keys: keys.is_some(),
            has_values: from.is_some(),
        };
        stream.launch::<Ranking>(rank_entries::expand, grid, &args)?;
        drop(keys);
        let found: [usize; 2] = stream.counts(findings.span())?;
        Ok((found[TOO_LONG] == 0).then(|| Arranged {
            csr: Csr::new(rows, cols, offsets, indices, values),
            has_repeats: found[REPEATS] == 1,
        }))
    }
}
