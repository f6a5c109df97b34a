//! Sums and elementwise products of two sparse matrices.
//!
//! Each entry searches for its column in the other matrix's row. With a running count of the entries that both have,
//! that gives its place in the result, so the work is even whatever the rows' lengths.

use cubecl::prelude::*;
use spargo_core::{
    Dtype, Number, Pattern, Result, Storage,
    spgemm::{Elementwise, Pair},
};

use crate::{
    Buffer, Span, Stream,
    cube::{
        Position,
        memory::{Reuse, await_inputs},
        number::{self, Sum},
        plane,
        rows::{Index, Offset, Rows},
    },
    primitives::{bracket, each, lower_bound},
    runtime::{Grid, params},
    scan,
    spgemm::{
        DeviceValues,
        factors::{Factors, FactorsArgs, Goal},
    },
};

params! {
    struct Merging(MergingArgs) {
        factors: Factors(FactorsArgs),
        /// For each entry of the right matrix, how many before it the left one has too. At first, whether it has it.
        matches: Box<[Position]>,
        beta: Sum,
        reads_right: bool,
        area: usize,
        /// The cubes that take the left matrix's entries. The others take the right one's.
        left_cubes: usize,
    }
    comptime {
        how: Elementwise,
        depth: usize,
        has_blocks: bool,
    }
}

/// For each of this unit's entries of `own`: the first entry in that row of `other` whose column is no less.
#[derive(CubeType)]
struct Partners {
    ranks: Array<usize>,
    cols: Array<usize>,
    are_found: Array<bool>,
}

#[cube]
fn partners(own: &Rows, other: &Rows, cube: usize, #[comptime] depth: usize) -> Partners {
    let last = own.room - 1;
    let (least, greatest) =
        (min(plane::item(cube, 0usize, depth), last), min(plane::item(cube, comptime![depth - 1], depth), last));
    let rows = bracket::<Offset>(&own.offsets, own.rows + 1, least as i64 + 1, greatest as i64 + 1);
    let mut found = Partners {
        ranks: Array::<usize>::new(depth),
        cols: Array::<usize>::new(depth),
        are_found: Array::<bool>::new(depth),
    };
    #[unroll]
    for turn in 0..depth {
        let entry = min(plane::item(cube, turn, depth), last);
        let (row, col) =
            (lower_bound::<Offset>(&own.offsets, rows.from, rows.to, entry as i64 + 1) - 1, own.column(entry));
        let (start, end) = (other.start(row), other.start(row + 1));
        // Rows that are alike need no search.
        let guess = start + entry - own.start(row);
        let is_right = guess < end && usize::cast_from(other.index_once(guess, 0usize, guess < end)) == col;
        let rank = other.first_from(select(is_right, guess, start), select(is_right, guess, end), col);
        found.ranks[turn] = rank;
        found.cols[turn] = col;
        found.are_found[turn] =
            is_right || rank < end && usize::cast_from(other.index_once(rank, 0usize, rank < end)) == col;
    }
    found
}

#[cube]
fn match_entries(p: &mut Merging, cube: usize) {
    let depth = comptime![p.depth];
    await_inputs();
    let found = partners(&p.factors.b, &p.factors.a, cube, depth);
    #[unroll]
    for turn in 0..depth {
        let entry = plane::item(cube, turn, depth);
        if entry <= p.factors.b.room {
            p.matches[entry] = Position::cast_from(found.are_found[turn] && entry < p.factors.b.room);
        }
    }
}

#[cube]
impl Merging {
    fn put(&mut self, place: usize, col: usize, left: usize, has_left: bool, right: usize, has_right: bool) {
        if comptime![self.factors.goal.has_columns()] {
            self.factors.c.indices[place] = Index::cast_from(col);
        }
        if comptime![self.factors.goal.has_values()] {
            let area = if comptime![self.has_blocks] { self.area } else { 1usize.runtime() };
            for within in 0..area {
                let reads_right = has_right && self.reads_right;
                let one = self.factors.left.get(left * area + within, 0usize, has_left, Reuse::Never);
                let other = self.factors.right.get_if(right * area + within, reads_right);
                let result = if comptime![self.how == Elementwise::Sum] {
                    number::mul_add_if(
                        reads_right,
                        self.beta,
                        other,
                        select(has_left, number::mul(self.factors.into.alpha, one), number::zero()),
                    )
                } else {
                    number::mul(self.factors.into.alpha, number::mul(one, other))
                };
                self.factors.into.put_scaled(place * area + within, result);
            }
        }
    }
}

#[cube]
fn merge_entries(p: &mut Merging, cube: usize) {
    let (depth, is_sum) = (comptime![p.depth], comptime![p.how == Elementwise::Sum]);
    await_inputs();
    if cube < p.left_cubes {
        let found = partners(&p.factors.a, &p.factors.b, cube, depth);
        #[unroll]
        for turn in 0..depth {
            let (entry, rank) = (plane::item(cube, turn, depth), found.ranks[turn]);
            let earlier = usize::cast_from(p.matches[rank]);
            if entry < p.factors.a.room && (found.are_found[turn] || is_sum.runtime()) {
                p.put(
                    if is_sum { entry + rank - earlier } else { earlier },
                    found.cols[turn],
                    entry,
                    true,
                    rank,
                    found.are_found[turn],
                );
            }
        }
    } else {
        let found = partners(&p.factors.b, &p.factors.a, cube - p.left_cubes, depth);
        #[unroll]
        for turn in 0..depth {
            let (entry, rank) = (plane::item(cube - p.left_cubes, turn, depth), found.ranks[turn]);
            let earlier = usize::cast_from(p.matches[min(entry, p.factors.b.room)]);
            if entry < p.factors.b.room && !found.are_found[turn] {
                p.put(entry + rank - earlier, found.cols[turn], 0usize, false, entry, true);
            }
        }
    }
}

/// Which entries two patterns share. Its calls must all get the pair that it was made for.
pub struct Matches {
    how: Elementwise,
    running: Buffer,
    shared: usize,
}

impl Matches {
    /// Finds them, and waits for that.
    ///
    /// # Safety
    /// The pair must be as its type says, and of one shape.
    pub unsafe fn new(stream: &Stream, how: Elementwise, pair: Pair<Span<'_>>) -> Result<Self> {
        let len = pair.b.indices.len();
        if len == 0 {
            return Ok(Self { how, running: stream.zeroed(Dtype::I32, 1)?, shared: 0 });
        }
        let (mut running, (grid, depth)) =
            (stream.allocate(stream.position_type(len), len + 1)?, Grid::deep(stream.hardware(), len + 1));
        let args = MergingArgs {
            depth,
            ..arguments(Elementwise::Sum, FactorsArgs::new(pair, Goal::Counts, None, None), running.span())
        };
        // SAFETY: as the caller promises, and the output is new.
        unsafe { stream.launch::<Merging>(match_entries::expand, grid, &args) }?;
        scan(stream, &mut running)?;
        let shared = stream.total(running.span())?;
        Ok(Self { how, running, shared })
    }

    /// The entries of the result.
    pub fn entries(&self, Pair { a, b }: Pair<Span<'_>>) -> usize {
        if self.how == Elementwise::Sum { a.indices.len() + b.indices.len() - self.shared } else { self.shared }
    }

    /// The result's offsets, of the pair's type, which must hold them.
    pub fn offsets(&self, stream: &Stream, Pair { a, b }: Pair<Span<'_>>) -> Result<Buffer> {
        let offsets = stream.allocate(a.offsets.dtype(), a.rows + 1)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, a.rows + 1, |f, row| {
                let right = f.input(b.offsets).at(row);
                let earlier = f.input(self.running.span()).at(right);
                f.output(offsets.span()).store(
                    row,
                    if self.how == Elementwise::Sum { f.input(a.offsets).at(row) + right - earlier } else { earlier },
                );
            })?;
        }
        Ok(offsets)
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        self.running.size()
    }

    /// Queues the writing of the columns of `c` if it is given, and of the values if they are.
    ///
    /// # Safety
    /// All arrays must be as long as their patterns need, and nothing else may use the outputs.
    pub unsafe fn fill(
        &self,
        stream: &Stream,
        pair: Pair<Span<'_>>,
        c: Option<Pattern<Span<'_>>>,
        values: Option<DeviceValues<'_>>,
    ) -> Result<()> {
        let goal = if c.is_none() {
            Goal::Values
        } else if values.is_none() {
            Goal::Columns
        } else {
            Goal::Both
        };
        let (left, right) = (pair.a.indices.len(), pair.b.indices.len());
        let (grid, depth) = Grid::deep(stream.hardware(), left + right);
        let has_right_only = self.how == Elementwise::Sum && self.shared < right;
        let [left_cubes, right_cubes] =
            [left, if has_right_only { right } else { 0 }].map(|len| len.div_ceil(grid.units * depth));
        let mut args = MergingArgs {
            depth,
            left_cubes,
            ..arguments(self.how, FactorsArgs::new(pair, goal, c, values), self.running.span())
        };
        if let Some(DeviceValues { beta, blocks, .. }) = values {
            (args.beta.0, args.reads_right) = (beta, beta != Number::Int(0) || self.how == Elementwise::Product);
            (args.area, args.has_blocks) = (blocks.a.area(), !blocks.are_scalar());
        }
        // SAFETY: as the caller promises.
        unsafe {
            stream.launch::<Merging>(
                merge_entries::expand,
                Grid { cubes: if self.entries(pair) == 0 { 0 } else { left_cubes + right_cubes }, ..grid },
                &args,
            )
        }
    }
}

fn arguments<'a>(how: Elementwise, factors: FactorsArgs<'a>, matches: Span<'a>) -> MergingArgs<'a> {
    MergingArgs {
        factors,
        matches,
        beta: factors.into.beta,
        reads_right: false,
        area: 1,
        left_cubes: 0,
        how,
        depth: 1,
        has_blocks: false,
    }
}
