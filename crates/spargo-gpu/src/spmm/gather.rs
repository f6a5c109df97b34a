//! `C = α·A·B + β·C`, row by row.
//!
//! Each lane loads a few terms and hands them round its team, one batch ahead of their use. A row of several pieces leaves
//! their sums in the workspace, and a second launch adds those in order.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage, spmm::Reduction};

use super::{
    Cuts, Operands,
    panels::{Source, SourceArgs, Target, TargetArgs, is_across, nowhere, widest_pack},
    terms::{Line, TermsArgs},
    totals::Totals,
    walk::{Cutting, TURNS, Task, Team, Walk, WalkArgs, column, held_term, of_step, sharer},
};
use crate::{
    Workspace, WorkspaceSize,
    cube::{
        Position,
        memory::{Reuse, await_inputs, load_if},
        number::{self, Real, Sum},
        plane,
    },
    runtime::{Grid, Span, Stream, Tuning, params},
    spmv::{Values, ValuesArgs},
};

/// The pieces whose sums one lane has in flight together.
const JOINED: usize = 4;

define_scalar!(Winner);

params! {
    struct Gather(GatherArgs) {
        walk: Walk(WalkArgs),
        values: Values(ValuesArgs),
        b: Source(SourceArgs),
        c: Target(TargetArgs),
        winners: Box<[Winner]>,
        /// For each member, slot and column. A piece has the slot of its number, or `heads` more if it is a row's first.
        partials: Box<[Sum]>,
        partial_winners: Box<[Position]>,
        heads: usize,
        /// For each member and piece: the row that starts in it, and the number of that row's pieces.
        joins: Box<[Position]>,
    }
    comptime {
        reduction: Reduction,
        has_winners: bool,
        has_joins: bool,
    }
}

/// The terms of a batch that this lane has loaded. One that does not count is zero, and meets no row of `B`.
#[derive(CubeType)]
struct Held {
    starts: Array<usize>,
    factors: Array<Sum>,
    /// One more than the position of each value, or zero.
    places: Array<usize>,
}

#[cube]
impl Held {
    fn new(#[comptime] team: Team) -> Held {
        let len = comptime![team.held()];
        Held { starts: Array::<usize>::new(len), factors: Array::<Sum>::new(len), places: Array::<usize>::new(len) }
    }
}

#[cube]
impl Gather {
    fn fetch(&self, line: &Line, first: usize, to: usize, held: &mut Held, #[comptime] team: Team) {
        #[unroll]
        for own in 0..comptime![team.held()] {
            let number = held_term(first, own, team);
            let term = self.walk.terms.term(line, number, number < to);
            let position = line.member * self.walk.terms.values_step + term.value;
            let value = self.values.get(position, 0usize, number < to, Reuse::Never);
            held.starts[own] = select(term.counts, self.b.start(line.member, term.col), nowhere());
            held.factors[own] = select(term.counts, self.values.oriented(value), number::zero());
            held.places[own] = select(term.counts, term.value + 1, 0usize);
        }
    }

    /// The team's totals over the line's terms in `from..to`, whose first batch is held. Then that of `next` is, if it
    /// `has_next`.
    fn sum(
        &self,
        line: &Line,
        from: usize,
        to: usize,
        next: &Line,
        next_end: usize,
        #[comptime] has_next: bool,
        held: &mut Held,
        col: usize,
        #[comptime] team: Team,
    ) -> Totals {
        let depth = comptime![team.depth];
        let mut totals = Totals::new(self.reduction, depth);
        let mut first = from;
        let mut goes_on = true;
        while goes_on {
            let mut inputs = Array::<Sum>::new(comptime![team.batch * depth]);
            #[unroll]
            for step in 0..comptime![team.batch] {
                let start = of_step::<usize>(&held.starts, step, team);
                self.b.load(start, col, &mut inputs, comptime![step * depth], depth);
            }
            let mut current = Held::new(team);
            #[unroll]
            for own in 0..comptime![team.held()] {
                current.factors[own] = held.factors[own];
                current.places[own] = held.places[own];
            }
            first += comptime![team.stride()];
            goes_on = plane::votes(first < to) != 0;
            if has_next {
                let (start, end) = (select(goes_on, first, next.start), select(goes_on, to, next_end));
                self.fetch(&line.unless(!goes_on, next), start, end, held, team);
            } else {
                self.fetch(line, first, to, held, team);
            }
            #[unroll]
            for step in 0..comptime![team.batch] {
                let factor = of_step::<Sum>(&current.factors, step, team);
                let mut place = 0usize;
                if comptime![self.reduction.is_extreme()] {
                    place = of_step::<usize>(&current.places, step, team);
                }
                #[unroll]
                for index in 0..depth {
                    totals.merge_term(index, factor, self.b.oriented(inputs[step * depth + index]), place);
                }
            }
        }
        totals.merge_lanes(comptime![team.lanes], comptime![team.sharers]);
        totals
    }

    /// Writes a row's totals, if this lane `leads`.
    fn finish(&mut self, line: &Line, col: usize, totals: &mut Totals, leads: bool) {
        let (depth, row) = (comptime![self.walk.team.depth], min(line.row, self.walk.terms.rows - 1));
        #[unroll]
        for index in 0..depth {
            if comptime![self.reduction == Reduction::Mean] {
                totals.sums[index] /= Sum::new(Real::cast_from(max(line.end - line.start, 1usize)));
            }
            if comptime![self.has_winners].runtime() && leads && col + index < self.c.cols {
                self.winners[(line.member * self.walk.terms.rows + row) * self.c.cols + col + index] =
                    Winner::cast_from(totals.winners[index]) - Winner::from_int(1);
            }
        }
        self.c.put(line.member, row, col, &totals.sums, leads, depth);
        plane::sync();
    }

    /// Where the sum of a column lies, for a piece that may be the first of its row.
    fn slot(&self, member: usize, piece: usize, is_head: bool, col: usize) -> usize {
        let slot = min(piece, self.walk.pieces - 1) + select(is_head, self.heads, 0usize);
        (member * (self.walk.pieces + self.heads) + slot) * self.c.cols + min(col, self.c.cols - 1)
    }

    fn sum_piece(&mut self, task: &Task) {
        let team = comptime![self.walk.piece_team];
        let (col, leads, join) =
            (column(task.tile, team), task.live && sharer(team) == 0, 2 * (task.member * self.walk.pieces + task.item));
        let records = comptime![self.has_joins].runtime() && leads && col == 0;
        if records {
            self.joins[join + 1] = Position::from_int(0);
        }
        plane::sync();
        let (first, last) = self.walk.rows_of(task);
        for row in range_stepped(first, last + 1, max(last - first, 1usize)) {
            let piece = self.walk.piece(task, row);
            if plane::votes(piece.from < piece.to) != 0 {
                let mut held = Held::new(team);
                self.fetch(&piece.line, piece.from, piece.to, &mut held, team);
                let mut totals =
                    self.sum(&piece.line, piece.from, piece.to, &piece.line, 0usize, false, &mut held, col, team);
                if piece.count == 1 {
                    self.finish(&piece.line, col, &mut totals, leads);
                } else if comptime![self.has_joins].runtime() && leads {
                    #[unroll]
                    for index in 0..comptime![team.depth] {
                        if col + index < self.c.cols {
                            let slot = self.slot(task.member, task.item, piece.count > 0, col + index);
                            self.partials[slot] = totals.sums[index];
                            if comptime![self.reduction.is_extreme()] {
                                self.partial_winners[slot] = Position::cast_from(totals.winners[index]);
                            }
                        }
                    }
                    if records && piece.count > 0 {
                        self.joins[join] = Position::cast_from(row);
                        self.joins[join + 1] = Position::cast_from(piece.count);
                    }
                }
                plane::sync();
            }
        }
    }

    fn sum_short_rows(&mut self, task: &Task) {
        let team = comptime![self.walk.team];
        let (col, step) = (column(task.tile, team), self.walk.row_step());
        let mut line = self.walk.terms.line(task.member, task.item);
        let mut held = Held::new(team);
        let leads = task.live && sharer(team) == 0;
        if comptime![self.walk.takes_turns] {
            let mut next = self.walk.terms.line(task.member, task.item + step);
            self.fetch(&line, line.start, self.walk.short_end(&line), &mut held, team);
            for turn in 0..self.walk.turns {
                let later = self.walk.terms.line(task.member, next.row + step);
                let next_end = select(turn + 1 < self.walk.turns, self.walk.short_end(&next), 0usize);
                let mut totals = self.sum(
                    &line,
                    line.start,
                    self.walk.short_end(&line),
                    &next,
                    next_end,
                    true,
                    &mut held,
                    col,
                    team,
                );
                self.finish(&line, col, &mut totals, leads && self.walk.is_short(&line));
                line.set(&next);
                next.set(&later);
            }
        } else {
            let end = self.walk.short_end(&line);
            self.fetch(&line, line.start, end, &mut held, team);
            let mut totals = self.sum(&line, line.start, end, &line, 0usize, false, &mut held, col, team);
            self.finish(&line, col, &mut totals, leads && self.walk.is_short(&line));
        }
    }
}

#[cube]
fn sum_rows(p: &mut Gather, cube: usize) {
    await_inputs();
    if !p.walk.takes_pieces(cube) {
        p.sum_short_rows(&p.walk.row_task(cube));
    } else if comptime![p.walk.cutting != Cutting::Never] {
        p.sum_piece(&p.walk.piece_task(cube));
    }
}

#[cube]
fn join_pieces(p: &mut Gather, cube: usize) {
    let (team, depth) = (comptime![p.walk.piece_team], comptime![p.walk.team.depth]);
    let task = p.walk.piece_task(cube);
    let (col, join) = (column(task.tile, team), 2 * (task.member * p.walk.pieces + task.item));
    await_inputs();
    let count = usize::cast_from(p.joins[join + 1]);
    if count > 0 {
        let mut totals = Totals::new(p.reduction, depth);
        for first in range_stepped(sharer(team), count, comptime![JOINED * team.sharers]) {
            #[unroll]
            for step in 0..JOINED {
                let own = first + step * comptime![team.sharers];
                #[unroll]
                for index in 0..depth {
                    let slot = p.slot(task.member, task.item + own, own == 0, col + index);
                    let mut winner = 0usize;
                    if comptime![p.reduction.is_extreme()] {
                        winner = select(own < count, usize::cast_from(p.partial_winners[slot]), 0usize);
                    }
                    totals.merge(index, load_if(&p.partials, slot, 0usize, own < count, Reuse::Likely), winner);
                }
            }
        }
        plane::sync();
        totals.merge_lanes(comptime![team.lanes], comptime![team.sharers]);
        let row = min(usize::cast_from(p.joins[join]), p.walk.terms.rows - 1);
        p.finish(&p.walk.terms.line(task.member, row), col, &mut totals, task.live && sharer(team) == 0);
    }
}

/// How one product is shared out. That follows from the sizes of its arguments alone.
pub(super) struct Shares<'a> {
    walk: WalkArgs<'a>,
    heads: usize,
    scratch: [(Dtype, usize); 3],
}

impl<'a> Shares<'a> {
    pub fn new(
        stream: &Stream,
        (terms, values, members): (TermsArgs<'a>, Dtype, usize),
        cuts: Option<Cuts<Span<'a>>>,
        reduction: Reduction,
        Operands { b, c, .. }: &Operands<'_>,
    ) -> Self {
        let (sum, position) = (c.data.dtype().accumulator(), stream.position_type(terms.count.max(terms.rows)));
        // Where a column's elements are adjacent, adjacent rows' lanes read them together.
        let is_down = !is_across(b);
        let depth = if is_down { b.cols.next_power_of_two().min(4) } else { widest_pack(b) };
        let lanes = if is_down { 1 } else { b.cols.div_ceil(depth).next_power_of_two().min(stream.hardware().plane) };
        let rows = terms.rows.saturating_mul(members).saturating_mul(b.cols.div_ceil(lanes * depth));
        let team = Team::new(stream, depth, lanes, rows, terms.count / terms.rows.max(1));

        // The sums of the pieces must take less room than the result and the matrix.
        let per_slot =
            (c.cols * members).saturating_mul(sum.size() + usize::from(reduction.is_extreme()) * position.size());
        let sets = if terms.values_step == 0 { 1 } else { members };
        let room = terms.count * (sets * values.size() + size_of::<i32>());
        let slots = (room + terms.rows * c.cols * members * c.data.dtype().size()) / (per_slot + 8 * members).max(1);
        let cuts = cuts.filter(|cuts| !cuts.joins || cuts.list.is_none_or(|list| list.len() / 4 <= slots));
        let walk = WalkArgs::new(
            stream,
            (terms, members),
            (team, c.cols),
            cuts,
            (terms.count.div_ceil((slots / 2).max(1)), TURNS),
        );
        let pieces = if cuts.is_none_or(|cuts| cuts.joins) { walk.pieces } else { 0 };
        let heads = if cuts.is_none() { pieces } else { 0 };
        let sums = members * (pieces + heads) * c.cols;
        let winners = if reduction.is_extreme() { sums } else { 0 };
        Self { walk, heads, scratch: [(sum, sums), (position, winners), (position, 2 * members * pieces)] }
    }

    pub fn needs(&self) -> WorkspaceSize {
        WorkspaceSize::new(0, &self.scratch)
    }

    /// Queues the product.
    ///
    /// # Safety
    /// The arguments must be those that it was made for, fit the matrix and have elements. Nothing else may use the outputs.
    pub unsafe fn launch(
        self,
        stream: &Stream,
        workspace: &mut Workspace,
        values: ValuesArgs<'_>,
        (reduction, winners): (Reduction, Option<Span<'_>>),
        Operands { alpha, b, beta, c }: Operands<'_>,
    ) -> Result<()> {
        let Self { walk, heads, scratch } = self;
        let (_, [partials, partial_winners, joins]) = workspace.carve(stream, 0, scratch)?;
        let args = GatherArgs {
            walk,
            values,
            b: SourceArgs::new(b, walk.team.depth, widest_pack(&b)),
            c: TargetArgs::new(c, walk.team.depth, alpha, beta),
            winners: winners.unwrap_or(Span::UNUSED),
            partials,
            partial_winners,
            heads,
            joins,
            reduction,
            has_winners: winners.is_some(),
            has_joins: !joins.is_empty(),
        };
        // Positions count elements, and a kernel that loads packs is told of fewer.
        let grid = walk.grid(stream, b.data.len().max(c.data.len()));
        let streams = values.data.size() + b.data.size() + c.data.size() > stream.hardware().cache;
        // With fewer registers than this leaves, the compiler keeps only some of a batch's loads in flight.
        let resident = if walk.team.batch > 4 { 1024 } else { 1280 };
        // SAFETY: as the caller promises; terms and columns are clamped, and the workspace has a slot for each piece.
        unsafe {
            stream.launch::<Gather>(
                sum_rows::expand,
                Grid { tuning: Tuning { streams, resident, ..grid.tuning }, ..grid },
                &args,
            )?;
            let cubes = if args.has_joins { walk.piece_cubes } else { 0 };
            stream.launch::<Gather>(join_pieces::expand, Grid { cubes, ..grid }, &args)
        }
    }
}
