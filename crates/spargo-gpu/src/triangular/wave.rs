//! The kernel that substitutes.
//!
//! A plane takes a window of slots. A team of lanes takes each, some across the right-hand sides and the others along
//! the entries. Either no slot of a window needs another, or the window is chained: each lane then has a slot, and
//! passes its result to the later lanes without a trip through memory.

use cubecl::prelude::*;
use spargo_core::{Result, Storage};

use crate::{
    cube::{
        Position,
        field::{self, Table, TableArgs},
        memory::{Reuse, load_if, prefetch},
        number::{self, Parts, Real, Sum},
        plane,
        rows::{Rows, RowsArgs},
        waiting::{self, Turns, TurnsArgs},
    },
    runtime::{Grid, Plane, Span, Stream, Units, params},
};

/// The results that a lane waits for together.
pub(super) const BATCH: usize = 4;

params! {
    pub(super) struct Wave(WaveArgs) {
        turns: Turns(TurnsArgs),
        /// The entries of each slot, as the earlier slots that they name.
        pattern: Rows(RowsArgs),
        /// The row of each slot, or −1.
        rows: Box<[Position]>,
        values: Box<[Real]>,
        pivots: Box<[Real]>,
        mail: Box<[Real]>,
        alpha: Sum,
        scales: bool,
        conjugates: bool,
        b: Table(TableArgs),
        x: Table(TableArgs),
        cols: usize,
        /// The tasks of one window.
        tiles: usize,
        /// The slots from a window's gate to itself.
        lead: usize,
    }
    comptime {
        along: usize,
        across: usize,
        is_chained: bool,
        has_pivots: bool,
        has_b: bool,
    }
}

impl WaveArgs<'_> {
    /// Queues all windows. Unless they are chained, `stages` has the first slot of each stage where nothing polls.
    ///
    /// # Safety
    /// The pattern must be as the module says, the arrays as long as it needs, and `tally` zero. Nothing else may use the
    /// mail or `x`.
    pub unsafe fn launch(self, stream: &Stream, tally: Span<'_>, stages: &[usize]) -> Result<()> {
        let height = stream.hardware().plane / (self.along * self.across);
        let tiles: usize = self.tiles;
        let task = |slot: usize| slot.div_ceil(height) * tiles;
        let reach = self.mail.len() * self.mail.dtype().parts();
        // SAFETY: as the caller promises.
        let launch = |(turns, grid): (_, Grid)| unsafe {
            let wave = self;
            stream.launch::<Wave>(run_wave::expand, Grid { reach, ..grid }, &WaveArgs { turns, ..wave })
        };
        if stream.hardware().keeps_cubes_moving {
            // SAFETY: as the caller promises.
            unsafe { waiting::blank(stream, self.mail) }?;
        } else if !self.is_chained {
            let stage = |slots: &[usize]| launch(TurnsArgs::staged(stream, task(slots[0])..task(slots[1]), 1));
            return stages.windows(2).try_for_each(stage);
        }
        TurnsArgs::in_order(stream, tally, task(self.pattern.rows)).try_for_each(launch)
    }
}

#[cube]
impl Wave {
    /// The unit of this cube that posts a result for the window from `first` on, or else a number past its units.
    fn poster(&self, slot: usize, col: usize, first: usize) -> usize {
        let team = comptime![self.along * self.across];
        let origin = first - plane::in_cube() * (Plane::value() / team);
        let is_near = comptime![self.turns.polls].runtime() && self.tiles == 1 && slot >= origin;
        select(is_near, (slot - origin) * team + col, Units::value())
    }

    /// Asks for the results that are still blank, and returns whether any stays so.
    fn peek(&self, places: &Array<usize>, posters: &Array<usize>, near: &[Real], results: &mut Array<Sum>) -> bool {
        let mut waits = false;
        #[unroll]
        for own in 0..BATCH {
            results[own] = waiting::poll(&self.mail, places[own], near, posters[own], results[own]);
        }
        #[unroll]
        for own in 0..BATCH {
            waits |= waiting::is_blank(results[own]);
        }
        waits
    }

    /// The sum over every `step`-th of `len` entries, back from the one before `end`. All name slots before the window
    /// that starts at `first`.
    ///
    /// The latest results are named last, so all lanes, which must call it, take their last `batches` together.
    fn gather(
        &self,
        end: usize,
        len: usize,
        step: usize,
        batches: usize,
        col: usize,
        first: usize,
        near: &[Real],
    ) -> Sum {
        let mut sum = number::zero();
        let mut is_open = first < self.lead;
        for batch in 0..batches {
            let left = (batches - batch) * BATCH;
            let mut places = Array::<usize>::new(BATCH);
            let mut posters = Array::<usize>::new(BATCH);
            let mut factors = Array::<Sum>::new(BATCH);
            let mut results = Array::<Sum>::new(BATCH);
            #[unroll]
            for own in 0..BATCH {
                let back = (left - own - 1) * step;
                let (entry, live) = (end - 1 - back, back < len);
                let slot = self.pattern.clamped(load_if(&self.pattern.indices, entry, 0usize, live, Reuse::Likely));
                places[own] = slot * self.cols + col;
                posters[own] = self.poster(slot, col, first);
                factors[own] = field::get_if(&self.values, entry, live);
                results[own] = select(live, waiting::blank_number(), number::zero());
            }
            let ahead = (left - BATCH - 1 - plane::lane() % BATCH) * step;
            prefetch(&self.pattern.indices, end - 1 - ahead, left > BATCH && ahead < len);
            prefetch(&self.values, (end - 1 - ahead) * Parts::value(), left > BATCH && ahead < len);
            let mut waits = self.peek(&places, &posters, near, &mut results);
            if comptime![self.turns.polls] {
                while waits {
                    if !is_open {
                        is_open = waiting::pause(&self.mail, (first - self.lead) * self.cols + col, near);
                    }
                    waits = self.peek(&places, &posters, near, &mut results);
                }
            }
            #[unroll]
            for own in 0..BATCH {
                sum = number::mul_add(factors[own], results[own], sum);
            }
        }
        sum
    }

    /// As `gather` for each team's entries. The whole plane takes those of a long row that has the window to itself.
    fn gather_window(&self, start: usize, end: usize, col: usize, first: usize, near: &[Real]) -> Sum {
        let (width, along, across) = (Plane::value(), comptime![self.along], comptime![self.across]);
        let (from, to) = (plane::from_lane::<usize>(start, 0usize), plane::from_lane::<usize>(end, 0usize));
        let is_alone = comptime![!self.is_chained].runtime()
            && plane::votes(select(plane::lane() < along * across, end - start <= BATCH * along, start < end)) == 0;
        let step = select(is_alone, width / across, along);
        let (last, len) = (select(is_alone, to, end), select(is_alone, to - from, end - start));
        let batches =
            self.pattern.room - plane::least_in_group::<usize>(self.pattern.room - len.div_ceil(BATCH * step), width);
        let place = plane::lane() / across % step;
        let mut sum = self.gather(last - place, max(len, place) - place, step, batches, col, first, near);
        plane::sync();
        #[unroll]
        for level in 0..comptime![along.ilog2()] {
            sum += plane_shuffle_xor(sum, comptime![(across as u32) << level]);
        }
        if is_alone {
            #[unroll]
            for level in comptime![(along * across).ilog2()]..comptime![width.ilog2()] {
                sum += plane_shuffle_xor(sum, comptime![1u32 << level]);
            }
        }
        sum
    }

    fn side(&self, row: usize, col: usize) -> Sum {
        let side = if comptime![self.has_b] {
            number::conjugate_if(self.b.get(row, col), self.conjugates)
        } else {
            self.x.get(row, col)
        };
        select(self.scales, number::mul(self.alpha, side), side)
    }

    /// Unless it `is_careful`, a quotient that is not finite may be wrong.
    fn divided(&self, rest: Sum, pivot: Sum, inverse: Sum, #[comptime] is_careful: bool) -> Sum {
        if comptime![!self.has_pivots] {
            rest
        } else if is_careful {
            field::over_inverted(rest, pivot, inverse)
        } else {
            field::corrected(rest, pivot, inverse)
        }
    }

    /// Takes the terms `from..end`, which name lanes of this window, from `rest`, and divides that. All lanes must call it.
    fn chain(
        &self,
        first: usize,
        from: usize,
        end: usize,
        rest: Sum,
        pivot: Sum,
        inverse: Sum,
        #[comptime] is_careful: bool,
    ) -> Sum {
        let last = max(end, 1usize) - 1;
        let mut entry = from;
        let mut left = rest;
        let mut needed = self.pattern.column(min(entry, last));
        let mut factor = field::get(&self.values, min(entry, last));
        for turn in 0..Plane::value() - 1 {
            let is_due = entry < end && needed == first + turn;
            let due = number::zero() - factor;
            entry += usize::cast_from(is_due);
            needed = self.pattern.column(min(entry, last));
            factor = field::get(&self.values, min(entry, last));
            let own = self.divided(left, pivot, inverse, is_careful);
            plane::sync();
            left = number::mul_add_if(is_due, due, plane::from_lane::<Sum>(own, turn), left);
        }
        self.divided(left, pivot, inverse, is_careful)
    }

    fn solve_window(&mut self, task: usize, near: &mut [Real]) {
        let width = Plane::value();
        let team = comptime![self.along * self.across];
        let first = task / self.tiles * comptime![width / team];
        let (number, wanted) = (
            first + plane::lane() / team,
            task % self.tiles * comptime![self.across] + plane::lane() % comptime![self.across],
        );
        let (slot, col) = (min(number, self.pattern.rows - 1), min(wanted, self.cols - 1));
        let (start, end) = (self.pattern.start(number), self.pattern.start(number + 1));
        // Padding posts too, because it may be a gate.
        let posts = number == slot && wanted == col && plane::lane() % team < comptime![self.across];
        let stored = self.rows[slot];
        let (writes, row) =
            (posts && stored >= Position::from_int(0), usize::cast_from(max(stored, Position::from_int(0))));
        let mut side = number::zero();
        let mut pivot = field::one();
        let mut inverse = field::one();
        if writes {
            side = self.side(row, col);
        }
        if comptime![self.has_pivots] {
            pivot = select(writes, field::get(&self.pivots, slot), pivot);
            inverse = field::over(inverse, pivot);
        }
        let mut entry = end;
        if comptime![self.is_chained] {
            entry = self.pattern.first_from(start, end, first);
        }
        plane::sync();
        let sum = self.gather_window(start, entry, col, first, &*near);
        let mut result = side - sum;
        if comptime![self.is_chained] {
            result = self.chain(first, entry, end, result, pivot, inverse, false);
            if plane::votes(!field::is_finite(result)) != 0 {
                result = self.chain(first, entry, end, side - sum, pivot, inverse, true);
            }
        } else {
            result = self.divided(result, pivot, inverse, true);
        }
        if posts {
            waiting::post(&mut self.mail, slot * self.cols + col, near, result);
        }
        if writes {
            self.x.set(row, col, result);
        }
        self.turns.settle();
    }
}

#[cube]
fn run_wave(p: &mut Wave, cube: usize) {
    let mut near = waiting::nearby();
    let (first, end) = p.turns.take(cube);
    for task in first..end {
        p.solve_window(task, &mut near);
    }
}
