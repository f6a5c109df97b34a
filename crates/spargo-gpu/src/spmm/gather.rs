//! `C = α·A·B + β·C`, row by row.
//!
//! A group of lanes takes one row and a tile of columns: some lanes go across the columns, and some share the row's
//! terms. Long rows are cut at fixed multiples of the terms' numbers, which needs no analysis. A first launch sums the
//! pieces, those of one cube together, and the row's group adds what it left in order.

use cubecl::prelude::*;
use spargo_core::{Dtype, Result, Storage, spmm::Reduction};

use super::{
    Operands,
    panels::{Source, SourceArgs, Target, TargetArgs, widest_pack},
    terms::{Line, Terms, TermsArgs},
    totals::Totals,
};
use crate::{
    Workspace,
    cube::{
        Position,
        memory::await_inputs,
        number::{Real, Sum},
        plane, unit, unit_in_grid,
    },
    runtime::{Grid, Plane, Span, Stream, Units, params},
    spmv::{Values, ValuesArgs},
};

/// The terms whose loads one lane has in flight together.
const BATCH: usize = 4;

define_scalar!(Winner);

/// How a group's lanes share its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Team {
    /// The columns that each lane takes, the lanes across them, and the lanes that share each column's terms.
    depth: usize,
    lanes: usize,
    sharers: usize,
}

impl Team {
    fn group(self) -> usize {
        self.lanes * self.sharers
    }

    fn tile(self) -> usize {
        self.lanes * self.depth
    }
}

params! {
    struct Gather(GatherArgs) {
        terms: Terms(TermsArgs),
        values: Values(ValuesArgs),
        b: Source(SourceArgs),
        c: Target(TargetArgs),
        winners: Box<[Winner]>,
        members: usize,
        tiles: usize,
        /// The terms in a piece, which is also the most in a row that is not cut, and the pieces and their cubes.
        piece: usize,
        pieces: usize,
        cubes: usize,
        /// For each member, piece and column.
        partials: Box<[Sum]>,
        partial_winners: Box<[Position]>,
    }
    comptime {
        team: Team,
        reduction: Reduction,
        has_winners: bool,
        cuts: bool,
    }
}

#[cube]
impl Gather {
    /// This lane's first column in `tile`.
    fn column(&self, tile: usize) -> usize {
        tile * comptime![self.team.tile()] + unit() % comptime![self.team.lanes] * comptime![self.team.depth]
    }

    fn sharer(&self) -> usize {
        unit() / comptime![self.team.lanes] % comptime![self.team.sharers]
    }

    /// This lane's totals over its share of the line's terms in `from..to`.
    fn walk(&self, line: &Line, from: usize, to: usize, col: usize) -> Totals {
        let (depth, sharers) = (comptime![self.team.depth], comptime![self.team.sharers]);
        let mut totals = Totals::new(self.reduction, depth);
        for first in range_stepped(from + self.sharer(), to, BATCH * sharers) {
            // Each loop only issues loads, so that all are in flight before the lane waits for one.
            let mut rows = Array::<usize>::new(BATCH);
            let mut positions = Array::<usize>::new(BATCH);
            let mut counts = Array::<bool>::new(BATCH);
            let mut factors = Array::<Sum>::new(BATCH);
            #[unroll]
            for step in 0..BATCH {
                let term = self.terms.term(line, min(first + step * sharers, to - 1));
                rows[step] = term.col;
                positions[step] = term.value;
                counts[step] = term.counts && first + step * sharers < to;
                factors[step] = self.values.at(line.member * self.terms.values_step + term.value);
            }
            let mut inputs = Array::<Sum>::new(comptime![BATCH * depth]);
            #[unroll]
            for step in 0..BATCH {
                self.b.load(line.member, rows[step], col, &mut inputs, comptime![step * depth], depth);
            }
            #[unroll]
            for step in 0..BATCH {
                #[unroll]
                for index in 0..depth {
                    let input = self.b.oriented(inputs[step * depth + index]);
                    totals.add(index, counts[step], self.values.oriented(factors[step]), input, positions[step]);
                }
            }
        }
        totals
    }

    fn slot(&self, member: usize, piece: usize, col: usize) -> usize {
        (member * self.pieces + piece) * self.c.cols + min(col, self.c.cols - 1)
    }
}

#[cube]
fn sum_pieces(p: &mut Gather, cube: usize) {
    let (units, width) = (Units::value(), Plane::value());
    let (depth, lanes, group) = (comptime![p.team.depth], comptime![p.team.lanes], comptime![p.team.group()]);
    let groups = comptime![units / group];
    let mut rows = Shared::<[usize]>::new_slice(groups);
    let mut sums = Shared::<[Sum]>::new_slice(comptime![groups * lanes * depth]);
    let mut winners =
        Shared::<[usize]>::new_slice(comptime![if p.reduction.is_extreme() { groups * lanes * depth } else { 1 }]);
    await_inputs();
    let (member, col, own) = (cube / p.cubes / p.tiles, p.column(cube / p.cubes % p.tiles), unit() / group);
    let piece = cube % p.cubes * groups + own;
    let (last, leftmost) = (p.pieces - 1, piece - plane::lane() / group);
    let (first, least, greatest) =
        (min(piece, last) * p.piece, min(leftmost, last) * p.piece, min(leftmost + width / group - 1, last) * p.piece);
    let line = p.terms.line(member, p.terms.row_of(member, first, least, greatest));
    let is_long = piece <= last && line.end - line.start > p.piece && first >= line.start && first < line.end;
    let mut totals = p.walk(&line, first, select(is_long, min(line.end, first + p.piece), first), col);
    totals.merge_lanes(lanes, comptime![p.team.sharers]);
    let place = (own * lanes + unit() % lanes) * depth;
    if p.sharer() == 0 {
        #[unroll]
        for index in 0..depth {
            sums[place + index] = totals.sums[index];
            if comptime![p.reduction.is_extreme()] {
                winners[place + index] = totals.winners[index];
            }
        }
    }
    if unit() % group == 0 {
        rows[own] = select(is_long, line.row, p.terms.rows);
    }
    sync_cube();
    if is_long && p.sharer() == 0 && (own == 0 || rows[max(own, 1usize) - 1] != line.row) {
        let mut other = own + 1;
        while other < groups && rows[min(other, groups - 1)] == line.row {
            #[unroll]
            for index in 0..depth {
                let at = place + (other - own) * lanes * depth + index;
                totals.merge(
                    index,
                    sums[at],
                    if comptime![p.reduction.is_extreme()] { winners[at] } else { 0usize.runtime() },
                );
            }
            other += 1;
        }
        #[unroll]
        for index in 0..depth {
            if col + index < p.c.cols {
                let slot = p.slot(member, piece, col + index);
                p.partials[slot] = totals.sums[index];
                if comptime![p.reduction.is_extreme()] {
                    p.partial_winners[slot] = Position::cast_from(totals.winners[index]);
                }
            }
        }
    }
}

#[cube]
fn sum_rows(p: &mut Gather, cube: usize) {
    let units = Units::value();
    let (depth, group, sharers) = (comptime![p.team.depth], comptime![p.team.group()], comptime![p.team.sharers]);
    let groups = comptime![units / group];
    await_inputs();
    let number = unit_in_grid(cube) / group;
    let (row, rest) = (number % p.terms.rows, number / p.terms.rows);
    let (live, member, col) =
        (rest / p.tiles < p.members, min(rest / p.tiles, p.members - 1), p.column(rest % p.tiles));
    let line = p.terms.line(member, row);
    let (is_long, head) =
        (comptime![p.cuts].runtime() && line.end - line.start > p.piece, line.start.div_ceil(p.piece));
    let mut totals = p.walk(&line, line.start, select(is_long, head * p.piece, line.end), col);
    if is_long {
        // The row's first piece has a total, and so has each that starts a cube.
        for turn in range_stepped(head / groups + p.sharer(), line.end.div_ceil(p.piece).div_ceil(groups), sharers) {
            #[unroll]
            for index in 0..depth {
                let slot = p.slot(member, max(turn * groups, head), col + index);
                let winner = if comptime![p.reduction.is_extreme()] {
                    usize::cast_from(p.partial_winners[slot])
                } else {
                    0usize.runtime()
                };
                totals.merge(index, p.partials[slot], winner);
            }
        }
    }
    totals.merge_lanes(comptime![p.team.lanes], sharers);
    let leads = live && p.sharer() == 0;
    #[unroll]
    for index in 0..depth {
        if comptime![p.reduction == Reduction::Mean] {
            totals.sums[index] /= Sum::new(Real::cast_from(max(line.end - line.start, 1usize)));
        }
        if comptime![p.has_winners].runtime() && leads && col + index < p.c.cols {
            p.winners[(member * p.terms.rows + row) * p.c.cols + col + index] =
                Winner::cast_from(totals.winners[index]) - Winner::from_int(1);
        }
    }
    p.c.put(member, row, col, &totals.sums, leads, depth);
}

/// The sizes of one product. They follow from those of its arguments alone.
pub(super) struct Sizes {
    team: Team,
    piece: usize,
    pieces: usize,
    pub scratch: [(Dtype, usize); 2],
}

impl Sizes {
    /// With `longest`, no row is known to have more terms.
    pub fn new(
        stream: &Stream,
        terms: &TermsArgs<'_>,
        values: Dtype,
        members: usize,
        longest: Option<usize>,
        reduction: Reduction,
        operands: &Operands<'_>,
    ) -> Self {
        let (hardware, Operands { b, c, .. }) = (stream.hardware(), operands);
        let (mean, sum) = (terms.count / terms.rows.max(1), c.data.dtype().accumulator());
        // Where a column's elements are adjacent, adjacent rows' lanes read them together.
        let is_down = b.strides.0.unsigned_abs() < b.strides.1.unsigned_abs();
        let depth = if is_down { b.cols.next_power_of_two().min(4) } else { widest_pack(b) };
        let lanes = if is_down { 1 } else { b.cols.div_ceil(depth).next_power_of_two().min(hardware.plane) };
        let units = terms.rows.saturating_mul(members).saturating_mul(b.cols.div_ceil(depth).next_multiple_of(lanes));
        // Sharers read a row's indices together, and shorten it where the device would otherwise idle.
        let wants_more = |sharers: usize| {
            mean > sharers * BATCH && (units.saturating_mul(sharers) < hardware.units || lanes * sharers < 8)
        };
        let sharers = (0..)
            .map(|bits| 1 << bits)
            .find(|&sharers| lanes * sharers == hardware.plane || !wants_more(sharers))
            .unwrap_or(1);
        // The partial sums must take less room than the values that they come from.
        let per_piece = c.cols.saturating_mul(sum.size() + if reduction.is_extreme() { size_of::<i64>() } else { 0 });
        let least = (per_piece / (values.size() + size_of::<i32>())).saturating_mul(if terms.values_step == 0 {
            members
        } else {
            1
        });
        let piece = (2 * mean)
            .clamp(4 * BATCH * sharers, 32 * BATCH * sharers)
            .max(least)
            .min(terms.count.max(1))
            .next_multiple_of(BATCH * sharers);
        let pieces = if longest.unwrap_or(terms.count) > piece { terms.count.div_ceil(piece) } else { 0 };
        let slots = members * pieces * c.cols;
        let scratch =
            [(sum, slots), (stream.position_type(terms.count), if reduction.is_extreme() { slots } else { 0 })];
        Self { team: Team { depth, lanes, sharers }, piece, pieces, scratch }
    }
}

/// Queues the product.
///
/// # Safety
/// The operands must fit the matrix and have elements, `sizes` must be theirs, and nothing else may use the outputs.
pub(super) unsafe fn launch(
    stream: &Stream,
    workspace: &mut Workspace,
    (terms, values, members): (TermsArgs<'_>, ValuesArgs<'_>, usize),
    Sizes { team, piece, pieces, scratch }: Sizes,
    (reduction, winners): (Reduction, Option<Span<'_>>),
    Operands { alpha, b, beta, c }: Operands<'_>,
) -> Result<()> {
    let (_, [partials, partial_winners]) = workspace.carve(stream, 0, scratch)?;
    let (hardware, tiles) = (stream.hardware(), c.cols.div_ceil(team.tile()));
    let cubes = Grid::covering(hardware, pieces * team.group()).cubes;
    let args = GatherArgs {
        terms,
        values,
        b: SourceArgs::new(b, team.depth, widest_pack(&b)),
        c: TargetArgs::new(c, team.depth, alpha, beta),
        winners: winners.unwrap_or(Span::UNUSED),
        members,
        tiles,
        piece,
        pieces,
        cubes,
        partials,
        partial_winners,
        team,
        reduction,
        has_winners: winners.is_some(),
        cuts: pieces > 0,
    };
    // Positions count elements, and a kernel that loads packs is told of fewer.
    let reach = b.data.len().max(c.data.len());
    // SAFETY: as the caller promises; terms and columns are clamped, and the workspace has a slot for each piece.
    unsafe {
        stream.launch::<Gather>(
            sum_pieces::expand,
            Grid { reach, ..Grid::cubes(hardware, members * tiles * cubes).overlapping() },
            &args,
        )?;
        stream.launch::<Gather>(
            sum_rows::expand,
            Grid { reach, ..Grid::covering(hardware, members * tiles * terms.rows * team.group()).overlapping() },
            &args,
        )
    }
}
