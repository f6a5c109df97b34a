//! Arranging entries by dropping them into their rows, in any order.

use cubecl::prelude::*;
use spargo_core::{Arranged, Csr, Disorder, Dtype, Result, Storage};

use super::ranks::{self, RankingArgs};
use crate::{
    cube::{
        Pair,
        bits::BitsArgs,
        memory::{Reuse, await_inputs, load_if},
        pair, plane,
        rows::Index,
        unit,
    },
    primitives::{Ascending, AscendingArgs, gather, scan_in, totals_len},
    runtime::{Buffer, Grid, Span, Stream, Units, params},
    workspace::Temporaries,
};

/// Counting takes the square of a row's length. Past this mean length, or this greatest one, sorting is quicker.
const MEAN_LIMIT: usize = 192;
const LONGEST: usize = 3072;

/// From this many entries on, a wait to learn that some row is long costs less than the work that it may save.
const WORTH_WAITING: usize = 3 << 20;

// What is found: two flags, which any number of units may set at once, and the number of long rows.
pub(super) const TOO_LONG: usize = 0;
pub(super) const REPEATS: usize = 1;
pub(super) const LISTED: usize = 2;
const FINDINGS: usize = 3;

define_scalar!(pub(super) Minor);

params! {
    struct Counting(CountingArgs) {
        rows: Box<[Index]>,
        base: usize,
        len: usize,
        counts: Box<[Atomic<u32>]>,
        /// How many entries of its row each came after.
        tickets: Box<[u32]>,
        longest: usize,
        findings: Box<[u32]>,
    }
    comptime {
        depth: usize,
    }
}

/// A cube first counts in shared memory, in a table where the first row to claim a slot keeps it. That spares most of
/// the atomics on device memory, above all those on a row that many entries share.
#[cube]
fn count_rows(p: &mut Counting, cube: usize) {
    let (depth, units) = (comptime![p.depth], Units::value());
    let slots = comptime![2 * depth * units];
    let owners = Shared::<[Atomic<u32>]>::new_slice(slots);
    let tallies = Shared::<[Atomic<u32>]>::new_slice(slots);
    let mut firsts = Shared::<[u32]>::new_slice(slots);
    #[unroll]
    for turn in 0..comptime![2 * depth] {
        owners[turn * units + unit()].store(0u32);
        tallies[turn * units + unit()].store(0u32);
    }
    await_inputs();
    // One long row is enough.
    let len = select(p.findings[TOO_LONG] == 0, p.len, 0usize);
    let mut rows = Array::<usize>::new(depth);
    let mut tickets = Array::<u32>::new(depth);
    let mut has_slot = Array::<bool>::new(depth);
    #[unroll]
    for turn in 0..depth {
        let entry = plane::item(cube, turn, depth);
        rows[turn] = usize::cast_from(load_if(&p.rows, entry, 0usize, entry < len, Reuse::Likely)) - p.base;
    }
    sync_cube();
    #[unroll]
    for turn in 0..depth {
        tickets[turn] = 0u32;
        has_slot[turn] = false;
        if plane::item(cube, turn, depth) < len {
            let claim = rows[turn] as u32 + 1;
            let owner = owners[rows[turn] % slots].compare_exchange_weak(0u32, claim);
            has_slot[turn] = owner == 0 || owner == claim;
            if has_slot[turn] {
                tickets[turn] = tallies[rows[turn] % slots].fetch_add(1u32);
            }
        }
    }
    sync_cube();
    let mut earlier = Array::<u32>::new(depth);
    #[unroll]
    for turn in 0..depth {
        earlier[turn] = 0u32;
        if plane::item(cube, turn, depth) < len && tickets[turn] == 0 {
            earlier[turn] =
                p.counts[rows[turn]].fetch_add(select(has_slot[turn], tallies[rows[turn] % slots].load(), 1u32));
        }
    }
    #[unroll]
    for turn in 0..depth {
        if has_slot[turn] && tickets[turn] == 0 {
            firsts[rows[turn] % slots] = earlier[turn];
        }
    }
    sync_cube();
    #[unroll]
    for turn in 0..depth {
        if plane::item(cube, turn, depth) < len {
            let ticket = tickets[turn] + select(has_slot[turn], firsts[rows[turn] % slots], earlier[turn]);
            p.tickets[plane::item(cube, turn, depth)] = ticket;
            if ticket as usize == p.longest {
                p.findings[TOO_LONG] = 1u32;
            }
        }
    }
}

params! {
    struct Dropping(DroppingArgs) {
        rows: Box<[Index]>,
        base: usize,
        len: usize,
        starts: Box<[u32]>,
        tickets: Box<[u32]>,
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

/// As [`super::arrange`], unless some row is too long.
pub(super) unsafe fn arrange(
    stream: &Stream,
    entries: Disorder<Span<'_>>,
    from: Option<Span<'_>>,
    is_distinct: bool,
) -> Result<Option<Arranged<Buffer>>> {
    let (rows, cols, len) = entries.sizes();
    if len / MEAN_LIMIT > rows || i32::try_from(len.max(cols).max(rows)).is_err() {
        return Ok(None);
    }
    let (majors, minors, owners) = match entries {
        Disorder::Rows(pattern) => (None, pattern.indices, Some(pattern)),
        Disorder::Transposed(pattern) => (Some(pattern.indices), Span::UNUSED, Some(pattern)),
        Disorder::Triplets(_, rows, cols) => (Some(rows), cols, None),
    };
    let (base, first, owners) =
        owners.map_or((0, 0, Span::UNUSED), |pattern| (pattern.base as usize, pattern.offset_base(), pattern.offsets));
    let ((grid, depth), waits) = (Grid::deep(stream.hardware(), len), len >= WORTH_WAITING);
    let (short, longest) = match is_distinct {
        true => (ranks::short_limit(cols).min(LONGEST), if waits { LONGEST } else { len }),
        false => (LONGEST, LONGEST),
    };
    // The findings follow the counts, so that one call clears both.
    let (count, moved) = majors.map_or((0, 0), |_| (rows.saturating_add(1), len));
    let zeros = stream.zeroed(Dtype::I32, count.saturating_add(FINDINGS))?;
    let (counts, findings) = (zeros.span().slice(0..count), zeros.span().slice(count..zeros.len()));
    let arrays = Temporaries::new(
        stream,
        [
            (Dtype::I64, moved),
            (Dtype::I32, moved),
            (Dtype::I64, 2 * len / short),
            (Dtype::I32, totals_len(stream, count)),
        ],
    )?;
    let [keys, tickets, long_rows, totals] = arrays.arrays();
    // SAFETY: the entries are valid and the outputs are new. Unless a row is too long, which stops the later kernels,
    // the tickets give each entry its own place in its row.
    unsafe {
        if let Some(rows) = majors {
            stream.launch::<Counting>(
                count_rows::expand,
                grid,
                &CountingArgs { rows, base, len, counts, tickets, longest, findings, depth },
            )?;
            if waits && stream.counts(findings)? == [1] {
                return Ok(None);
            }
            scan_in(stream, counts, totals)?;
            let (owners, is_listed) = (AscendingArgs::new(owners), owners.is_empty());
            let args = DroppingArgs {
                rows,
                base,
                len,
                starts: counts,
                tickets,
                cols: minors,
                owners,
                first,
                keys,
                findings,
                depth,
                is_listed,
            };
            stream.launch::<Dropping>(drop_entries::expand, grid, &args)?;
        }
        let (indices, values) = (
            stream.allocate(minors.dtype(), len)?,
            stream.allocate(from.map_or(Dtype::I32, |from| from.dtype()), len)?,
        );
        let args = RankingArgs {
            offsets: AscendingArgs::new(majors.map_or(owners, |_| counts)),
            len,
            keys,
            cols: minors,
            from: BitsArgs::new(from.unwrap_or(Span::UNUSED), None),
            indices: indices.span(),
            values: values.span().bits(),
            findings,
            short,
            long_rows,
            counters: findings,
            windows: 0,
            cubes: 0,
            depth: 1,
            has_keys: majors.is_some(),
            has_values: from.is_some(),
            is_distinct,
        };
        ranks::launch(stream, cols, args)?;
        let found: [usize; FINDINGS] = if is_distinct { [0; FINDINGS] } else { stream.counts(findings)? };
        let offsets = if majors.is_some() { zeros.truncated(count) } else { gather(stream, owners, None)? };
        Ok((found[TOO_LONG] == 0).then(|| Arranged {
            csr: Csr::new(rows, cols, offsets, indices, values),
            has_repeats: found[REPEATS] == 1,
        }))
    }
}
