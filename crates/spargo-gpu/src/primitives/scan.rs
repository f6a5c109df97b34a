//! Exclusive prefix sums, in at most two launches.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use crate::{
    cube::{
        Position,
        memory::{Reuse, await_inputs, load_if},
        plane, unit,
    },
    runtime::{Buffer, Grid, Plane, Span, Stream, Units, params},
};

/// The elements that each unit takes in a round.
const DEPTH: usize = 8;
/// The most cubes, each of which adds up the totals of those before it.
const MAX_CUBES: usize = 1024;
/// Up to this many rounds in one cube take less time than another launch.
const LONE_ROUNDS: usize = 3;

params! {
    struct Scan(ScanArgs) {
        counts: Box<[Position]>,
        len: usize,
        /// The elements that each cube takes.
        share: usize,
        totals: Box<[Position]>,
    }
}

/// The sum of `value` over the units before this one, and over all. Every unit must call it.
#[cube]
pub fn sum_before<N: Numeric>(value: N) -> (N, N) {
    let (units, width) = (Units::value(), Plane::value());
    let planes = comptime![units / width];
    let mut totals = Shared::<[N]>::new_slice(planes);
    let running = plane::running_sum::<N>(value);
    if plane::lane() == width - 1 {
        totals[plane::in_cube()] = running;
    }
    sync_cube();
    let mut before = running - value;
    let mut all = N::from_int(0);
    #[unroll]
    for other in 0..planes {
        before += select(other < plane::in_cube(), totals[other], N::from_int(0));
        all += totals[other];
    }
    sync_cube();
    (before, all)
}

/// The sum of `array[from..to]`. Every unit must call it.
#[cube]
fn total(array: &[Position], from: usize, to: usize) -> Position {
    let mut sum = Position::from_int(0);
    for index in range_stepped(from + unit(), to, Units::value()) {
        sum += array[index];
    }
    let (_, all) = sum_before::<Position>(sum);
    all
}

#[cube]
fn total_shares(p: &mut Scan, cube: usize) {
    await_inputs();
    let sum = total(&p.counts, cube * p.share, min((cube + 1) * p.share, p.len));
    if unit() == 0 {
        p.totals[cube] = sum;
    }
}

#[cube]
fn scan_shares(p: &mut Scan, cube: usize) {
    await_inputs();
    let mut carry = total(&p.totals, 0usize, cube);
    for start in range_stepped(cube * p.share, min((cube + 1) * p.share, p.len), Units::value() * DEPTH) {
        let first = start + unit() * DEPTH;
        let mut counts = Array::<Position>::new(DEPTH);
        let mut own = Position::from_int(0);
        #[unroll]
        for step in 0..DEPTH {
            counts[step] = load_if(&p.counts, first, step, first + step < p.len, Reuse::Likely);
            own += counts[step];
        }
        let (before, all) = sum_before::<Position>(own);
        let mut sum = carry + before;
        carry += all;
        #[unroll]
        for step in 0..DEPTH {
            if first + step < p.len {
                p.counts[first + step] = sum;
            }
            sum += counts[step];
        }
    }
}

/// The cubes of a scan of `len` counts, and the share of each.
fn split(stream: &Stream, len: usize) -> (Grid, usize) {
    let round = Grid::cubes(stream.hardware(), 1).units * DEPTH;
    let share = if len <= LONE_ROUNDS * round { len.max(1) } else { len.div_ceil(MAX_CUBES).next_multiple_of(round) };
    (Grid::cubes(stream.hardware(), len.div_ceil(share)).overlapping(), share)
}

/// The length of the scratch array that a scan of `len` counts needs, of their type.
pub(crate) fn totals_len(stream: &Stream, len: usize) -> usize {
    Some(split(stream, len).0.cubes).filter(|&cubes| cubes > 1).unwrap_or(0)
}

/// As [`scan`], with its scratch.
///
/// # Safety
/// `totals` must be as [`totals_len`] says, and nothing else may use either array.
pub(crate) unsafe fn scan_in(stream: &Stream, counts: Span<'_>, totals: Span<'_>) -> Result<()> {
    let (grid, share) = split(stream, counts.len());
    let args = ScanArgs { counts, len: counts.len(), share, totals };
    // SAFETY: as the caller promises; a lone cube reads no totals.
    unsafe {
        if grid.cubes > 1 {
            stream.launch::<Scan>(total_shares::expand, grid, &args)?;
        }
        stream.launch::<Scan>(scan_shares::expand, grid, &args)
    }
}

/// Replaces each count by the sum of those before it.
pub fn scan(stream: &Stream, counts: &mut Buffer) -> Result<()> {
    let len = totals_len(stream, counts.len());
    let totals = (len > 0).then(|| stream.allocate(counts.dtype(), len)).transpose()?;
    // SAFETY: `counts` is borrowed mutably, and `totals` is new.
    unsafe { scan_in(stream, counts.span(), Span::or_unused(totals.as_ref()).retyped(counts.dtype())) }
}
