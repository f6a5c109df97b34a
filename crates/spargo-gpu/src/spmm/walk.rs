//! How the lanes of a launch share the terms of a matrix, row by row.
//!
//! A team of lanes takes a short row: some lie across the dense columns, and some share the row's terms. Long rows are cut
//! into pieces, each of which a plane takes. A plan lists those. With no plan they end at fixed multiples of the terms'
//! numbers, and a plane searches for the long rows that start or end between two of them.

use cubecl::prelude::*;
use spargo_core::Storage;

use super::{
    Cuts,
    terms::{Line, Terms, TermsArgs},
};
use crate::{
    cube::{plane, unit, unit_in_grid},
    runtime::{Grid, Span, Stream, Units, params},
};

define_scalar!(pub(super) Cut);

/// The most rows that a team takes in turn.
pub(super) const TURNS: usize = 4;

/// How some lanes share their work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Team {
    /// The columns that each lane takes, the lanes across them, and the lanes that share each column's terms.
    pub depth: usize,
    pub lanes: usize,
    pub sharers: usize,
    /// The terms whose loads one lane has in flight together.
    pub batch: usize,
}

impl Team {
    /// For `rows` rows of `mean` terms, counting each tile and member.
    pub fn new(stream: &Stream, depth: usize, lanes: usize, rows: usize, mean: usize) -> Self {
        let hardware = stream.hardware();
        // Sharers read a row's indices together, and shorten it where the device would otherwise idle.
        let wants_more = |sharers: usize| {
            let idles = rows.saturating_mul(lanes * sharers) < hardware.units / 2;
            idles && mean >= 7 * sharers || lanes * sharers < 8 && mean > 9 * sharers
        };
        let mut sharers = 1;
        while lanes * sharers < hardware.plane && wants_more(sharers) {
            sharers *= 2;
        }
        Self { depth, lanes, sharers, batch: if mean >= 4 * sharers { 8 } else { 4 } }
    }

    pub fn size(self) -> usize {
        self.lanes * self.sharers
    }

    /// The columns that it takes at once.
    pub fn tile(self) -> usize {
        self.lanes * self.depth
    }

    /// The terms of a batch that each lane loads for the others.
    pub fn held(self) -> usize {
        self.batch.div_ceil(self.lanes)
    }

    /// The terms that it takes at once.
    pub fn stride(self) -> usize {
        self.batch * self.sharers
    }
}

/// This lane's first column in `tile`.
#[cube]
pub(super) fn column(tile: usize, #[comptime] team: Team) -> usize {
    tile * comptime![team.tile()] + unit() % comptime![team.lanes] * comptime![team.depth]
}

#[cube]
pub(super) fn sharer(#[comptime] team: Team) -> usize {
    unit() / comptime![team.lanes] % comptime![team.sharers]
}

/// The number of one of the terms that this lane loads, in the batch that starts at `first`.
#[cube]
pub(super) fn held_term(first: usize, #[comptime] own: usize, #[comptime] team: Team) -> usize {
    let step = own * comptime![team.lanes] + unit() % comptime![team.lanes.min(team.batch)];
    first + step * comptime![team.sharers] + sharer(team)
}

/// What was loaded for this lane's term in `step` of a batch. The whole plane must call it.
#[cube]
pub(super) fn of_step<T: CubePrimitive>(held: &Array<T>, #[comptime] step: usize, #[comptime] team: Team) -> T {
    let lanes = comptime![team.lanes];
    let own = held[comptime![step / lanes]];
    if comptime![lanes == 1] {
        own
    } else {
        plane::from_lane::<T>(own, plane::lane() / lanes * lanes + comptime![step % lanes])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cutting {
    Never,
    Listed,
    Searched,
}

params! {
    /// The first cubes take the pieces, and the others the short rows.
    pub(super) struct Walk(WalkArgs) {
        terms: Terms(TermsArgs),
        members: usize,
        /// The most terms in a short row, which in a search are also those of a piece.
        limit: usize,
        cuts: Box<[Vector<Cut, Const<4>>]>,
        pieces: usize,
        piece_tiles: usize,
        piece_cubes: usize,
        tiles: usize,
        /// The teams for one tile of one member, and the rows that each takes in turn.
        teams: usize,
        turns: usize,
    }
    comptime {
        team: Team,
        piece_team: Team,
        cutting: Cutting,
 takes_turns: bool,
}
}

/// What a team takes: a piece, or the first of its rows. One that is not `live` repeats another's, and writes nothing.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Task {
    pub live: bool,
    pub member: usize,
    pub tile: usize,
    pub item: usize,
}

/// Some terms of a long row, or none. If they are its first, `count` is the number of its pieces, and otherwise zero.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Piece {
    pub line: Line,
    pub count: usize,
    pub from: usize,
    pub to: usize,
}

#[cube]
impl Walk {
    fn task(&self, number: usize, items: usize, tiles: usize) -> Task {
        let mut task = Task { live: true, member: 0usize, tile: 0usize, item: number };
        if number >= items {
            let rest = number / items;
            task.live = rest / tiles < self.members;
            task.member = min(rest / tiles, self.members - 1);
            task.tile = rest % tiles;
            task.item = number % items;
        }
        task
    }

    pub fn takes_pieces(&self, cube: usize) -> bool {
        comptime![self.cutting != Cutting::Never].runtime() && cube < self.piece_cubes
    }

    pub fn piece_task(&self, cube: usize) -> Task {
        // The shuffle shows the compiler that the plane stays together.
        self.task(plane::from_lane::<usize>(plane::in_grid(cube), 0usize), self.pieces, self.piece_tiles)
    }

    /// The rows from one of a team's to its next. Adjacent teams take adjacent rows, which tend to share their columns.
    pub fn row_step(&self) -> usize {
        Units::value() / comptime![self.team.size()]
    }

    pub fn row_task(&self, cube: usize) -> Task {
        let mut task =
            self.task(unit_in_grid(cube - self.piece_cubes) / comptime![self.team.size()], self.teams, self.tiles);
        if comptime![self.takes_turns] {
            task.item += task.item / self.row_step() * self.row_step() * (self.turns - 1);
        }
        task
    }

    /// Whether the team writes this row, which is otherwise long or past the last.
    pub fn is_short(&self, line: &Line) -> bool {
        line.row < self.terms.rows && line.end - line.start <= self.limit
    }

    /// The end of the terms that the row's team takes.
    pub fn short_end(&self, line: &Line) -> usize {
        select(line.end - line.start <= self.limit, line.end, line.start)
    }

    /// The first and the last row that a task's piece meets. The whole plane must call it.
    pub fn rows_of(&self, task: &Task) -> (usize, usize) {
        if comptime![self.cutting == Cutting::Searched] {
            let from = task.item * self.limit;
            let (low, high) = self.terms.rows_of(task.member, from, min(from + self.limit, self.terms.count) - 1);
            (low, max(low, high))
        } else {
            let row = usize::cast_from(self.cuts[task.item].extract(0usize));
            (row, row)
        }
    }

    /// What the task takes of one of those two rows.
    pub fn piece(&self, task: &Task, row: usize) -> Piece {
        let mut piece = Piece { line: self.terms.line(task.member, row), count: 0usize, from: 0usize, to: 0usize };
        if comptime![self.cutting == Cutting::Searched] {
            let (start, end) = (piece.line.start, piece.line.end);
            let (from, to) = (max(start, task.item * self.limit), min(end, (task.item + 1) * self.limit));
            if end - start > self.limit && from < to {
                piece.count = select(from == start, end.div_ceil(self.limit) - task.item, 0usize);
                piece.from = from;
                piece.to = to;
            }
        } else {
            let cut = self.cuts[task.item];
            piece.from = usize::cast_from(cut.extract(1usize));
            piece.to = usize::cast_from(cut.extract(2usize));
            piece.count = usize::cast_from(cut.extract(3usize));
        }
        piece
    }
}

impl<'a> WalkArgs<'a> {
    /// For teams that take `cols` columns tile by tile. With no `cuts`, a piece has at least `least` terms.
    pub fn new(
        stream: &Stream,
        (terms, members): (TermsArgs<'a>, usize),
        (team, cols): (Team, usize),
        cuts: Option<Cuts<Span<'a>>>,
        (least, most_turns): (usize, usize),
    ) -> Self {
        let hardware = stream.hardware();
        let lanes = team.lanes.min(8).min(hardware.plane / 2);
        let piece_team = Team { lanes, sharers: hardware.plane / lanes, batch: team.batch.max(lanes), ..team };
        let [tiles, piece_tiles] = [team, piece_team].map(|team| cols.div_ceil(team.tile()));
        // Searching takes a small share of the time if the device holds its planes only a few times over.
        let spread = terms.count.saturating_mul(members * piece_tiles) / (4 * hardware.units / hardware.plane);
        let searched = spread.clamp(Cuts::limit_for(terms.rows, terms.count), 4096).max(least).next_multiple_of(32);
        let (cutting, limit, pieces) = match cuts {
            Some(Cuts { list: Some(list), limit, .. }) => (Cutting::Listed, limit, list.len() / 4),
            None if terms.count > searched => (Cutting::Searched, searched, terms.count.div_ceil(searched)),
            _ => (Cutting::Never, terms.count, 0),
        };
        let step = Grid::cubes(hardware, 1).units / team.size();
        let waves = terms.rows.saturating_mul(members * tiles).saturating_mul(team.size()) / hardware.units;
        // With no plan, short rows may be long enough for a few in turn to hold up the launch.
        let most_turns = most_turns.min(if cutting == Cutting::Searched { 2 } else { TURNS });
        let turns = waves.min(terms.rows / (4 * step)).clamp(1, most_turns);
        Self {
            terms,
            members,
            limit,
            cuts: cuts.and_then(|cuts| cuts.list).unwrap_or(Span::UNUSED),
            pieces,
            piece_tiles,
            piece_cubes: Grid::covering(hardware, members * piece_tiles * pieces * hardware.plane).cubes,
            tiles,
            teams: if turns == 1 { terms.rows } else { terms.rows.div_ceil(step * turns) * step },
            turns,
            team,
            piece_team,
            cutting,
            takes_turns: turns > 1,
        }
    }

    /// The launch, whose dense operands have up to `reach` elements.
    pub fn grid(&self, stream: &Stream, reach: usize) -> Grid {
        let rows = Grid::covering(stream.hardware(), self.members * self.tiles * self.teams * self.team.size());
        Grid { cubes: self.piece_cubes + rows.cubes, reach, ..rows.overlapping() }
    }
}
