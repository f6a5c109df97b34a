//! ILU(0) and IC(0). A lane finds one entry, from the terms that its row and its column share.
//!
//! Rows go level by level, and their entries in order. A lane whose next term is not posted yet lets the rest of its plane
//! go on, so it can wait for any earlier entry, also for one in its own plane.

use cubecl::prelude::*;
use spargo_core::{
    Dtype, Number, Pattern, Result, Storage, Triangle,
    solve::{Factorisation, Pass},
};

use crate::{
    Buffer, Span, Stream, Workspace,
    cube::{
        Position, field,
        number::{self, Real, Sum},
        plane,
        rows::{Offset, Rows, RowsArgs},
        waiting::{self, Turns, TurnsArgs},
    },
    primitives::{Ascending, AscendingArgs, each},
    runtime::{Grid, Plane, params},
    scan,
    triangular::levels::{self, Levels, Slots},
};

params! {
    struct Factoring(FactoringArgs) {
        turns: Turns(TurnsArgs),
        rows: Rows(RowsArgs),
        middles: Box<[Offset]>,
        /// For Cholesky these are the rows again, and their entries need no places.
        columns: Rows(RowsArgs),
        places: Box<[Offset]>,
        /// The rows level by level, and how many entries come before each.
        order: Box<[Position]>,
        starts: Ascending(AscendingArgs),
        a: Box<[Real]>,
        old: Box<[Real]>,
        into: Box<[Real]>,
        boosts: bool,
        tolerance: Sum,
        boost: Sum,
    }
    comptime {
        is_cholesky: bool,
        sweeps: bool,
    }
}

/// A place in a row or a column, and the index there. Past the end that is the order of the matrix.
#[derive(CubeType, CubeTypeMut)]
struct Cursor {
    entry: usize,
    end: usize,
    index: usize,
}

#[cube]
impl Cursor {
    fn go_to(&mut self, lines: &Rows, entry: usize) {
        self.entry = min(entry, lines.room - 1);
        self.index = select(entry < self.end, lines.column(self.entry), lines.cols);
    }

    /// Goes on to the first index that is at least `index`. That is most often the next.
    fn seek(&mut self, lines: &Rows, index: usize) {
        self.go_to(lines, self.entry + 1);
        if self.index < index {
            self.go_to(lines, lines.first_from(self.entry + 1, self.end, index));
        }
    }
}

#[cube]
impl Factoring {
    /// Moves both to the next index that they share, and returns whether there is one.
    fn align(&self, left: &mut Cursor, right: &mut Cursor) -> bool {
        while left.index != right.index && max(left.index, right.index) < self.rows.cols {
            if left.index < right.index {
                left.seek(&self.rows, right.index);
            } else {
                right.seek(&self.columns, left.index);
            }
        }
        max(left.index, right.index) < self.rows.cols
    }

    fn factor(&self, entry: usize) -> Sum {
        if comptime![self.sweeps] { field::get(&self.old, entry) } else { waiting::peek(&self.into, entry) }
    }

    fn pivot(&self, sum: Sum) -> Sum {
        let size = if comptime![self.is_cholesky] { sum } else { field::modulus(sum) };
        let pivot = select(self.boosts && field::real(size) <= field::real(self.tolerance), self.boost, sum);
        if comptime![self.is_cholesky] {
            select(field::real(pivot) > Real::from_int(0), field::root(pivot), number::zero())
        } else {
            pivot
        }
    }

    /// Finds the entries from `first` on in the order of the levels, one for each lane and none from `end` on.
    fn find(&mut self, first: usize, end: usize) {
        let number = min(first + plane::lane(), max(end, 1usize) - 1);
        let slot = min(self.starts.owner(&self.starts.bracket(number, number), number), self.rows.rows - 1);
        let row = usize::cast_from(self.order[slot]);
        let entry = min(self.rows.start(row) + number - self.starts.at(slot), self.rows.room - 1);
        let col = self.rows.column(entry);
        let mut left = Cursor { entry: 0, end: min(entry, usize::cast_from(self.middles[row])), index: 0 };
        let mut right = Cursor { entry: 0, end: self.columns.start(col + 1), index: 0 };
        left.go_to(&self.rows, self.rows.start(row));
        right.go_to(&self.columns, self.columns.start(col));
        let middle = usize::cast_from(self.middles[col]);
        let pivot = min(middle, self.rows.room - 1);
        let needs_pivot = col < row && middle < self.rows.start(col + 1) && self.rows.column(pivot) == col;
        let mut sum = field::get(&self.a, entry);
        let mut has_term = self.align(&mut left, &mut right);
        let mut is_busy = first + plane::lane() < end;
        plane::sync();
        while plane::votes(is_busy) != 0 {
            if is_busy {
                let place =
                    if comptime![self.is_cholesky] { right.entry } else { usize::cast_from(self.places[right.entry]) };
                let (one, other) =
                    (self.factor(select(has_term, left.entry, pivot)), self.factor(select(has_term, place, pivot)));
                let is_posted =
                    comptime![self.sweeps].runtime() || !(waiting::is_blank(one) || waiting::is_blank(other));
                let has_pivot = is_posted && !has_term && needs_pivot;
                if is_posted && has_term {
                    sum -= number::mul(one, number::conjugate_if(other, comptime![self.is_cholesky].runtime()));
                    left.go_to(&self.rows, left.entry + 1);
                    right.go_to(&self.columns, right.entry + 1);
                    has_term = self.align(&mut left, &mut right);
                }
                if has_pivot || !(has_term || needs_pivot) {
                    if col == row {
                        sum = self.pivot(sum);
                    } else if col < row {
                        sum = select(has_pivot && !field::is_zero(one), field::over(sum, one), number::zero());
                    }
                    waiting::post(&mut self.into, entry, sum);
                    is_busy = false;
                }
            }
            self.turns.settle();
        }
    }
}

/// A task is a plane's worth of entries, or where levels take turns, a row.
#[cube]
fn find_factors(p: &mut Factoring, cube: usize) {
    let width = Plane::value();
    let (task, end) = p.turns.take(cube);
    if task < end {
        if comptime![p.turns.polls || p.sweeps] {
            p.find(task * width, p.rows.room);
        } else {
            let end = p.starts.at(task + 1);
            for first in range_stepped(p.starts.at(task), end, width) {
                p.find(first, end);
            }
        }
    }
}

/// A square, canonical pattern in base zero, as a factorisation reads it. All offsets and entries' numbers have one type.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    /// For Cholesky they have nothing above the diagonal.
    pub rows: Pattern<Span<'a>>,
    /// For each row: its first entry that is not left of the diagonal.
    pub middles: Span<'a>,
    /// For LU: the transpose, and the number of each of its entries among the rows'.
    pub columns: Option<(Pattern<Span<'a>>, Span<'a>)>,
}

/// The order in which the entries of one pattern are found.
pub struct Schedule {
    order: Buffer,
    starts: Buffer,
    stages: Vec<usize>,
}

impl Schedule {
    /// This waits.
    ///
    /// # Safety
    /// The pattern must be as [`Lines`] says, and have entries.
    pub unsafe fn new(stream: &Stream, rows: Pattern<Span<'_>>) -> Result<Self> {
        let (order, firsts) = Levels::new(stream, &Slots::new(stream, rows, Triangle::Lower)?)?.sorted(stream)?;
        let mut starts = stream.allocate(Dtype::index_for(rows.indices.len()), rows.rows + 1)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, rows.rows + 1, |f, slot| {
                let len = f.input(rows.offsets).run(f.input(order.span()).at(slot)).1;
                f.output(starts.span()).store(slot, slot.below(rows.rows).choose(len, 0));
            })?;
        }
        scan(stream, &mut starts)?;
        Ok(Self { order, starts, stages: levels::stages(stream, &firsts)? })
    }

    /// Queues `pass`.
    ///
    /// # Safety
    /// The lines must be those that it was made for, with a value of one type for each entry in each array. Nothing else
    /// may use the output.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        workspace: &mut Workspace,
        kind: Factorisation,
        Lines { rows, middles, columns }: Lines<'_>,
        Pass { a, old, boost, into }: Pass<Span<'_>, Span<'_>>,
    ) -> Result<()> {
        let (dtype, tasks) = (a.dtype(), rows.indices.len().div_ceil(stream.hardware().plane));
        let (columns, places) = columns.unwrap_or((rows, middles));
        let (tolerance, value) = boost.map_or((0.0, Number::Int(0)), |boost| (boost.tolerance, boost.value));
        let launch = |(turns, grid): (_, Grid)| {
            let args = FactoringArgs {
                turns,
                rows: RowsArgs::new(rows),
                middles,
                columns: RowsArgs::new(columns),
                places,
                order: self.order.span(),
                starts: AscendingArgs::new(self.starts.span()),
                a,
                old: old.unwrap_or(a),
                into,
                boosts: boost.is_some(),
                tolerance: (tolerance.into(), dtype),
                boost: (value, dtype),
                is_cholesky: kind == Factorisation::Cholesky,
                sweeps: old.is_some(),
            };
            // SAFETY: as the caller promises; an entry waits only for earlier ones of its row, and for lower levels.
            unsafe { stream.launch::<Factoring>(find_factors::expand, grid, &args) }
        };
        if old.is_some() {
            return launch(TurnsArgs::staged(stream, 0..tasks, 1));
        }
        // SAFETY: as the caller promises.
        unsafe { waiting::blank(stream, into) }?;
        if stream.hardware().keeps_cubes_moving {
            return launch(TurnsArgs::polling(stream, workspace.carve(stream, 1, [])?.0, tasks));
        }
        self.stages.windows(2).try_for_each(|level| launch(TurnsArgs::staged(stream, level[0]..level[1], 1)))
    }
}
