//! The transposed product from CSR: each entry adds its term to an element of `y`.
//!
//! The bits must not depend on the threads, which leaves two ways to share the work. Where each tile reaches only a
//! small range of `y`, a thread owns a range and visits the tiles that reach it, so terms arrive in the order of the
//! entries. Elsewhere the tiles form a number of parts that follows from the shape, each with sums of its own.

use std::ops::Range;

use fearless_simd::dispatch;
use spargo_core::{HostSlice, Number, Pattern, Result, Storage, zeroed};

use super::{
    Operands,
    driver::{TILES_PER_WORKER, with_buffers},
    rows::Column,
    tiles::{Cutter, Tile, column_range, segment_ends, with_columns},
    values::Values,
};
use crate::{
    Cpu,
    dense::{Output, adjacent},
    lanes::Sum,
};

/// The tiles whose reach decides how the work is shared.
const SAMPLES: usize = 8;
/// Up to this length, more sums cost less than finding each tile's reach.
const SHORT_Y: usize = 1 << 16;
/// The entries for each element of `y` that pay for one more part.
const ENTRIES_PER_PART: usize = 4;
const MAX_PARTS: usize = 32;

/// The columns that a tile reaches: none, if it has an invalid one.
pub(super) fn reach(cpu: &Cpu, pattern: &Pattern<HostSlice<'_>>, tile: &Tile) -> Range<usize> {
    dispatch!(cpu.level, _ => column_range(pattern, tile.entries.clone())).unwrap_or(0..0)
}

/// The parts that have sums of their own. With just one, threads can own ranges if the second result is true.
fn sharing(cpu: &Cpu, pattern: &Pattern<HostSlice<'_>>) -> (usize, bool) {
    let (mut cutter, cols) = (Cutter::new(*pattern), pattern.cols);
    let (tiles, density) = (cutter.count(), cutter.entries() / cols.max(1));
    if tiles < 2 * TILES_PER_WORKER {
        return (1, false);
    }
    let sampled = |sample| reach(cpu, pattern, &cutter.tile(sample * tiles / SAMPLES)).len();
    if (cols > SHORT_Y || density < 2) && (0..SAMPLES).map(sampled).sum::<usize>() < SAMPLES * cols / 4 {
        return (1, true);
    }
    let parts = (density / ENTRIES_PER_PART).max(density.clamp(1, 2)).min(tiles / TILES_PER_WORKER).min(MAX_PARTS);
    (1 << parts.ilog2(), false)
}

/// Adds each segment's entries, times its input, to `sums`, which starts at stored column `origin`.
#[inline(always)]
fn add_terms<T: Sum>(
    ends: &[u16],
    inputs: &[T],
    alpha: Option<T>,
    columns: &[impl Column],
    values: &[T],
    origin: usize,
    sums: &mut [T],
) {
    let (mut entry, values) = (0, &values[..columns.len()]);
    for (&end, &input) in ends.iter().zip(inputs) {
        let (end, input) = (usize::from(end).min(columns.len()), alpha.map_or(input, |alpha| alpha.times(input)));
        let mut add = |entry: usize| {
            // SAFETY: each entry lies before `end`, which is within both arrays.
            let (column, value) = unsafe { (columns.get_unchecked(entry), values.get_unchecked(entry)) };
            if let Some(sum) = sums.get_mut(column.get().wrapping_sub(origin)) {
                *sum = sum.plus(value.times(input));
            }
        };
        while entry + 4 <= end {
            (entry..entry + 4).for_each(&mut add);
            entry += 4;
        }
        for _ in 1..4 {
            if entry >= end {
                break;
            }
            add(entry);
            entry += 1;
        }
    }
}

struct Scatter<'a, T> {
    cpu: &'a Cpu,
    pattern: &'a Pattern<HostSlice<'a>>,
    /// Each tile's reach, if a plan knows it.
    reaches: Option<&'a [Range<usize>]>,
    values: Values<'a>,
    alpha: Option<T>,
    x: &'a [T],
}

impl<T: Sum> Scatter<'_, T> {
    /// Adds the terms of these tiles to `sums`, which holds the columns from `first` on. Other columns are skipped.
    fn add(&self, tiles: impl Iterator<Item = usize>, first: usize, sums: &mut [T]) {
        let (mut cutter, origin) = (Cutter::new(*self.pattern), first + self.pattern.base as usize);
        with_buffers(|buffers, _| {
            for tile in tiles.map(|number| cutter.tile(number)) {
                let (values, ends) =
                    (self.values.get::<T>(tile.entries.clone(), &mut buffers.values), &mut buffers.ends);
                with_columns!(self.pattern, tile.entries.clone(), columns => dispatch!(self.cpu.level, _ => {
                    segment_ends(self.pattern, &tile, ends);
                    add_terms(ends, &self.x[tile.row..], self.alpha, columns, values, origin, sums);
                }));
            }
        });
    }

    fn by_owners(&self, tiles: usize, y: &mut [T], prepare: &(dyn Fn(&mut [T]) + Sync)) -> Result<()> {
        let find = |number| Ok(reach(self.cpu, self.pattern, &Cutter::new(*self.pattern).tile(number)));
        let found = if self.reaches.is_some() { Vec::new() } else { self.cpu.team.map((0..tiles).collect(), find)? };
        let reaches = self.reaches.unwrap_or(&found);
        let share = y.len().div_ceil(self.cpu.threads().min(tiles / TILES_PER_WORKER));
        self.cpu.team.each(y.chunks_mut(share).enumerate().collect(), |(owner, y)| {
            let own = owner * share..owner * share + y.len();
            prepare(y);
            self.add(
                (0..tiles).filter(|&tile| reaches[tile].start < own.end && own.start < reaches[tile].end),
                own.start,
                y,
            );
        });
        Ok(())
    }

    /// The first part adds into `y` itself. The others follow in rounds, as many at once as there are threads.
    fn by_parts(&self, tiles: usize, parts: usize, y: &mut [T], prepare: &(dyn Fn(&mut [T]) + Sync)) -> Result<()> {
        let (team, len, round) = (&self.cpu.team, y.len(), self.cpu.threads().min(parts));
        let mut spare = zeroed::<T>(len * round.min(parts - 1))?;
        for first in (0..parts).step_by(round) {
            let own = usize::from(first == 0);
            let spare = &mut spare[..len * (round.min(parts - first) - own)];
            let sums = (first == 0).then_some(&mut *y).into_iter().chain(spare.chunks_mut(len));
            team.each((first..).zip(sums).collect(), |(part, sums)| {
                if part == 0 {
                    prepare(sums)
                } else {
                    sums.fill(T::ZERO)
                }
                self.add(part * tiles / parts..(part + 1) * tiles / parts, 0, sums);
            });
            team.each(y.chunks_mut(SHORT_Y / 4).enumerate().collect(), |(chunk, y)| {
                for sums in spare.chunks(len) {
                    y.iter_mut().zip(&sums[chunk * (SHORT_Y / 4)..]).for_each(|(y, sum)| *y = y.plus(*sum));
                }
            });
        }
        Ok(())
    }

    /// Adds every term to `y`, which `prepare` first sets, range by range.
    fn run(&self, y: &mut [T], prepare: &(dyn Fn(&mut [T]) + Sync)) -> Result<()> {
        let tiles = Cutter::new(*self.pattern).count();
        match sharing(self.cpu, self.pattern) {
            (1, true) if self.cpu.threads() > 1 => self.by_owners(tiles, y, prepare),
            (1, _) => {
                prepare(y);
                self.add(0..tiles, 0, y);
                Ok(())
            }
            (parts, _) => self.by_parts(tiles, parts, y, prepare),
        }
    }
}

/// `y = α·Aᵀ·x + β·y`
pub(super) fn scatter<T: Sum>(
    cpu: &Cpu,
    pattern: &Pattern<HostSlice<'_>>,
    reaches: Option<&[Range<usize>]>,
    values: Values<'_>,
    operands: Operands<'_>,
) -> Result<()> {
    accumulate::<T>(operands, &|alpha, x, y, prepare| {
        Scatter { cpu, pattern, reaches, values, alpha, x }.run(y, prepare)
    })
}

/// Adds terms, given α unless it is one, `x`, the sums, and what sets each range of the sums beforehand.
pub(super) type Adder<'a, T> = &'a dyn Fn(Option<T>, &[T], &mut [T], &(dyn Fn(&mut [T]) + Sync)) -> Result<()>;

/// Has `add` work on `y` itself where it can, and otherwise on sums that then go to `y`.
pub(super) fn accumulate<T: Sum>(Operands { alpha, x, beta, y }: Operands<'_>, add: Adder<'_, T>) -> Result<()> {
    let (len, x, y) = (y.len, adjacent::<T>(x)?, Output::<T>::new(y, Number::Int(1), beta)?);
    let alpha = (alpha != Number::Int(1)).then(|| T::from_number(alpha));
    // SAFETY: `y` is borrowed mutably, and is used in one of these two ways only.
    match unsafe { y.rows(0, len) } {
        Some(y) if beta == Number::Int(0) => add(alpha, &x, y, &|y| y.fill(T::ZERO)),
        Some(y) if beta == Number::Int(1) => add(alpha, &x, y, &|_| ()),
        Some(y) => add(alpha, &x, y, &|y| y.iter_mut().for_each(|old| *old = T::from_number(beta).times(*old))),
        None => {
            let mut sums = zeroed::<T>(len)?;
            // SAFETY: as above.
            add(alpha, &x, &mut sums, &|_| ()).map(|()| unsafe { y.put(0, &sums) })
        }
    }
}
