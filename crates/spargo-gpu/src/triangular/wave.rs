//! The kernel that substitutes, and that finds each row's level in the same way.
//!
//! A plane takes a window of slots. A team of lanes takes each, some across the right-hand sides and the others along
//! the entries. Either no slot of a window needs another, or the window is chained: each lane then has a slot, and
//! passes its result to the later lanes without a trip through memory.

use cubecl::prelude::*;
use spargo_core::{Number, Pattern, Result, Storage};

use crate::{
    cube::{
        Position,
        field::{self, Table, TableArgs},
        number::{self, Real, Sum},
        plane,
        rows::{Rows, RowsArgs},
        waiting::{self, Turns, TurnsArgs},
    },
    runtime::{Grid, Plane, Span, Stream, params},
};

/// The results that a lane waits for together.
pub(super) const BATCH: usize = 4;
/// The chained windows of one launch, on a device where nothing polls.
const RUN: usize = 16;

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
    }
    comptime {
        along: usize,
        across: usize,
        is_chained: bool,
        /// A slot's result is then one more than the greatest that it reads.
        finds_levels: bool,
        has_pivots: bool,
        has_b: bool,
    }
}

impl<'a> WaveArgs<'a> {
    /// For the levels, counted from one, of a pattern in chained windows.
    pub fn levels(stream: &Stream, pattern: Pattern<Span<'a>>, mail: Span<'a>) -> Self {
        let unused = Span::sized(mail.dtype(), 0);
        let table = TableArgs { data: unused, first: 0, down: 0, across: 0 };
        Self {
            turns: TurnsArgs::staged(stream, 0..0, 1).0,
            pattern: RowsArgs::new(pattern),
            rows: Span::UNUSED,
            values: unused,
            pivots: unused,
            mail,
            alpha: (Number::Int(1), mail.dtype()),
            scales: false,
            conjugates: false,
            b: table,
            x: table,
            cols: 1,
            tiles: 1,
            along: 1,
            across: 1,
            is_chained: true,
            finds_levels: true,
            has_pivots: false,
            has_b: false,
        }
    }

    /// Queues all windows. Unless they are chained, `stages` has the first slot of each level where nothing polls.
    ///
    /// # Safety
    /// The pattern must be as the module says, the arrays as long as it needs, and `tally` zero. Nothing else may use the
    /// mail or `x`.
    pub unsafe fn launch(self, stream: &Stream, tally: Span<'_>, stages: &[usize]) -> Result<()> {
        let height = stream.hardware().plane / (self.along * self.across);
        let tiles: usize = self.tiles;
        let task = |slot: usize| slot.div_ceil(height) * tiles;
        let (count, reach) = (task(self.pattern.rows), self.mail.len() * self.mail.dtype().parts());
        // SAFETY: as the caller promises.
        let launch = |(turns, grid): (_, Grid)| unsafe {
            let wave = self;
            stream.launch::<Wave>(run_wave::expand, Grid { reach, ..grid }, &WaveArgs { turns, ..wave })
        };
        if stream.hardware().keeps_cubes_moving {
            // SAFETY: as the caller promises.
            unsafe { waiting::blank(stream, self.mail) }?;
            launch(TurnsArgs::polling(stream, tally, count))
        } else if self.is_chained {
            (0..count)
                .step_by(RUN)
                .try_for_each(|first| launch(TurnsArgs::staged(stream, first..count.min(first + RUN), RUN)))
        } else {
            stages.windows(2).try_for_each(|level| launch(TurnsArgs::staged(stream, task(level[0])..task(level[1]), 1)))
        }
    }
}

#[cube]
impl Wave {
    fn join(&self, one: Sum, other: Sum) -> Sum {
        if comptime![self.finds_levels] { Sum::new(max(field::real(one), field::real(other))) } else { one + other }
    }

    fn factor(&self, entry: usize) -> Sum {
        if comptime![self.finds_levels] { number::zero() } else { field::get(&self.values, entry) }
    }

    fn with_term(&self, sum: Sum, factor: Sum, result: Sum) -> Sum {
        if comptime![self.finds_levels] { self.join(sum, result) } else { number::mul_add(factor, result, sum) }
    }

    /// Joins the sums of `lanes` lanes that have the same right-hand side. All lanes must call it.
    fn total(&self, part: Sum, #[comptime] lanes: usize) -> Sum {
        let mut sum = part;
        plane::sync();
        #[unroll]
        for level in 0..comptime![lanes.ilog2()] {
            sum = self.join(sum, plane_shuffle_xor(sum, comptime![(self.across as u32) << level]));
        }
        sum
    }

    /// Returns whether any of the results is still blank.
    fn peek(&self, places: &Array<usize>, results: &mut Array<Sum>) -> bool {
        let mut waits = false;
        #[unroll]
        for own in 0..BATCH {
            results[own] = waiting::peek(&self.mail, places[own]);
            waits |= waiting::is_blank(results[own]);
        }
        waits
    }

    /// The sum over every `step`-th of these entries, all of which name slots of earlier windows.
    fn gather(&self, from: usize, to: usize, #[comptime] step: usize, col: usize) -> Sum {
        let mut sum = number::zero();
        for first in range_stepped(from, to, comptime![BATCH * step]) {
            let mut places = Array::<usize>::new(BATCH);
            let mut factors = Array::<Sum>::new(BATCH);
            let mut results = Array::<Sum>::new(BATCH);
            #[unroll]
            for own in 0..BATCH {
                let entry = min(first + own * step, max(to, 1usize) - 1);
                places[own] = self.pattern.column(entry) * self.cols + col;
                factors[own] = self.factor(entry);
            }
            let mut waits = self.peek(&places, &mut results);
            if comptime![self.turns.polls] {
                while waits {
                    waits = self.peek(&places, &mut results);
                }
            }
            #[unroll]
            for own in 0..BATCH {
                sum = select(first + own * step < to, self.with_term(sum, factors[own], results[own]), sum);
            }
        }
        sum
    }

    /// As `gather` for each team's entries. The whole plane takes those that far outnumber the others'.
    fn gather_window(&self, start: usize, end: usize, col: usize) -> Sum {
        let width = Plane::value();
        let (along, across) = (comptime![self.along], comptime![self.across]);
        let team = comptime![along * across];
        let mut is_long = false;
        if comptime![width / team >= 8] {
            is_long = end - start > comptime![4 * BATCH * along] + 4 * (plane::total((end - start) / width));
        }
        let mut sum = self
            .total(self.gather(start + plane::lane() % team / across, select(is_long, start, end), along, col), along);
        if comptime![width / team >= 8] {
            let mut leaders = plane::votes(is_long && plane::lane() % team == 0);
            while leaders != 0 {
                let leader = leaders.trailing_zeros() as usize;
                let (from, to) = (plane::from_lane::<usize>(start, leader), plane::from_lane::<usize>(end, leader));
                let part = self.gather(from + plane::lane() / across, to, comptime![width / across], col);
                sum = select(plane::lane() / team == leader / team, self.total(part, comptime![width / across]), sum);
                leaders &= leaders - 1;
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

    fn result(&self, side: Sum, sum: Sum, pivot: Sum, inverse: Sum) -> Sum {
        if comptime![self.finds_levels] {
            sum + field::one()
        } else if comptime![self.has_pivots] {
            field::over_inverted(side - sum, pivot, inverse)
        } else {
            side - sum
        }
    }

    fn solve_window(&mut self, task: usize) {
        let width = Plane::value();
        let team = comptime![self.along * self.across];
        let first = task / self.tiles * comptime![width / team];
        let (number, wanted) = (
            first + plane::lane() / team,
            task % self.tiles * comptime![self.across] + plane::lane() % comptime![self.across],
        );
        let (slot, col) = (min(number, self.pattern.rows - 1), min(wanted, self.cols - 1));
        let (start, end) = (self.pattern.start(number), self.pattern.start(number + 1));
        let mut writes = number == slot && wanted == col && plane::lane() % team < comptime![self.across];
        let mut row = 0usize;
        let mut side = number::zero();
        let mut pivot = field::one();
        let mut inverse = field::one();
        if comptime![!self.finds_levels] {
            let stored = self.rows[slot];
            writes &= stored >= Position::from_int(0);
            row = usize::cast_from(max(stored, Position::from_int(0)));
            if writes {
                side = self.side(row, col);
            }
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
        let mut sum = self.gather_window(start, entry, col);
        if comptime![self.is_chained] {
            let last = max(end, 1usize) - 1;
            let mut turn = first;
            let mut needed = self.pattern.column(min(entry, last));
            let mut factor = self.factor(min(entry, last));
            while plane::votes(entry < end) != 0 {
                let own = self.result(side, sum, pivot, inverse);
                plane::sync();
                let passed = plane::from_lane::<Sum>(own, turn - first);
                let is_due = entry < end && needed == turn;
                sum = select(is_due, self.with_term(sum, factor, passed), sum);
                entry += usize::cast_from(is_due);
                needed = self.pattern.column(min(entry, last));
                factor = self.factor(min(entry, last));
                turn += 1;
            }
        }
        let result = self.result(side, sum, pivot, inverse);
        if writes {
            waiting::post(&mut self.mail, slot * self.cols + col, result);
            if comptime![!self.finds_levels] {
                self.x.set(row, col, result);
            }
        }
        self.turns.settle();
    }
}

#[cube]
fn run_wave(p: &mut Wave, cube: usize) {
    let (first, end) = p.turns.take(cube);
    for task in first..end {
        p.solve_window(task);
    }
}
