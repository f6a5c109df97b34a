//! SDDMM. A team finds the products of a batch of entries together, across the dense columns.

use cubecl::prelude::*;
use spargo_core::{Op, Result, Storage, Strided, spmm::Factors};

use super::{
    entries,
    panels::{Source, SourceArgs, is_across, nowhere, widest_pack},
    terms::{Kind, Line, TermsArgs},
    walk::{Cutting, Team, Walk, WalkArgs, column, held_term, of_step},
};
use crate::{
    cube::{
        dense::{Output, OutputArgs},
        memory::await_inputs,
        number::{self, Sum},
        plane,
    },
    runtime::{Span, Stream, params},
};

/// The most lanes across the columns. Each holds a sum for every one of them.
const LANES: usize = 8;

/// Rows with fewer entries than this on average are short.
const SHORT: usize = 13;

params! {
 pub(super) struct Products(ProductsArgs) {
        u: Source(SourceArgs),
        /// It is transposed, so that it has a row for each column of the pattern.
        v: Source(SourceArgs),
        values: Output(OutputArgs),
    }
}

impl ProductsArgs<'_> {
    pub fn reach(&self) -> usize {
        self.u.data.len().max(self.v.data.len())
    }
}

#[cube]
impl Products {
    /// The products of the rows of `U` and `V` at these starts, which this lane holds of a batch. With `is_one_row`, the
    /// team has the same single row of `U`. The whole plane must call it.
    pub fn dots(
        &self,
        lefts: &Array<usize>,
        #[comptime] is_one_row: bool,
        rights: &Array<usize>,
        #[comptime] team: Team,
    ) -> Array<Sum> {
        let (depth, lanes, batch) = (comptime![team.depth], comptime![team.lanes], comptime![team.batch]);
        let mut rows = Array::<usize>::new(batch);
        let mut cols = Array::<usize>::new(batch);
        let mut sums = Array::<Sum>::new(batch);
        #[unroll]
        for step in 0..batch {
            rows[step] = if is_one_row { lefts[0usize] } else { of_step::<usize>(lefts, step, team) };
            cols[step] = of_step::<usize>(rights, step, team);
            sums[step] = number::zero();
        }
        for inner in range_stepped(column(0usize, team), self.u.cols, comptime![team.tile()]) {
            let mut left = Array::<Sum>::new(depth);
            #[unroll]
            for step in 0..batch {
                let mut right = Array::<Sum>::new(depth);
                if comptime![step == 0 || !is_one_row] {
                    self.u.load(rows[step], inner, &mut left, 0usize, depth);
                }
                self.v.load(cols[step], inner, &mut right, 0usize, depth);
                #[unroll]
                for index in 0..depth {
                    let counts = comptime![self.u.pack == depth].runtime() || inner + index < self.u.cols;
                    let (a, b) = (self.u.oriented(left[index]), self.v.oriented(right[index]));
                    sums[step] = number::mul_add_if(counts, a, b, sums[step]);
                }
            }
        }
        plane::sync();
        let mut kept = Array::<Sum>::new(comptime![team.held()]);
        #[unroll]
        for own in 0..comptime![team.held()] {
            // At each level a lane keeps half of its sums and trades the others, which leaves it that of its own entry.
            #[unroll]
            for level in 0..comptime![lanes.ilog2() as usize] {
                let half = comptime![lanes >> (level + 1)];
                let is_upper = (plane::lane() & half) != 0;
                #[unroll]
                for index in comptime![own * lanes]..comptime![own * lanes + half] {
                    let traded = select(is_upper, sums[index], sums[index + half]);
                    sums[index] = select(is_upper, sums[index + half], sums[index])
                        + plane_shuffle_xor(traded, comptime![half as u32]);
                }
            }
            kept[own] = sums[own * lanes];
        }
        kept
    }
}

params! {
    struct Sampling(SamplingArgs) {
        walk: Walk(WalkArgs),
        products: Products(ProductsArgs),
    }
}

#[cube]
impl Sampling {
    /// Loads this lane's entries of a batch: the starts of their rows of `V`, and the positions of their values.
    fn fetch(
        &self,
        line: &Line,
        first: usize,
        to: usize,
        starts: &mut Array<usize>,
        places: &mut Array<usize>,
        #[comptime] team: Team,
    ) {
        #[unroll]
        for own in 0..comptime![team.held()] {
            let number = held_term(first, own, team);
            let term = self.walk.terms.term(line, number, number < to);
            starts[own] = select(term.counts, self.products.v.start(line.member, term.col), nowhere());
            places[own] = line.member * self.walk.terms.values_step + term.value;
        }
    }

    /// Finds the line's entries in `from..to`. The whole plane must call it.
    fn sample(&mut self, line: &Line, from: usize, to: usize, #[comptime] team: Team) {
        let held = comptime![team.held()];
        let mut left = Array::<usize>::new(1usize);
        left[0usize] = select(from < to, self.products.u.start(line.member, line.row), nowhere());
        let mut starts = Array::<usize>::new(held);
        let mut places = Array::<usize>::new(held);
        let mut first = from;
        self.fetch(line, first, to, &mut starts, &mut places, team);
        while plane::votes(first < to) != 0 {
            let mut next_starts = Array::<usize>::new(held);
            let mut next_places = Array::<usize>::new(held);
            first += comptime![team.stride()];
            self.fetch(line, first, to, &mut next_starts, &mut next_places, team);
            let sums = self.products.dots(&left, true, &starts, team);
            #[unroll]
            for own in 0..held {
                if starts[own] != nowhere() {
                    self.products.values.put(places[own], sums[own]);
                }
                starts[own] = next_starts[own];
                places[own] = next_places[own];
            }
            plane::sync();
        }
    }
}

#[cube]
fn sample_rows(p: &mut Sampling, cube: usize) {
    await_inputs();
    if !p.walk.takes_pieces(cube) {
        let task = p.walk.row_task(cube);
        let line = p.walk.terms.line(task.member, task.item);
        p.sample(&line, line.start, select(task.live, p.walk.short_end(&line), 0usize), p.walk.team);
    } else if comptime![p.walk.cutting != Cutting::Never] {
        let task = p.walk.piece_task(cube);
        let (first, last) = p.walk.rows_of(&task);
        for row in range_stepped(first, last + 1, max(last - first, 1usize)) {
            let piece = p.walk.piece(&task, row);
            p.sample(&piece.line, piece.from, select(task.live, piece.to, 0usize), p.walk.piece_team);
        }
    }
}

/// Queues `α·U·V + β·A` on the pattern of `A`.
///
/// # Safety
/// The factors must fit the pattern, `values` must hold every member's, and nothing else may use those.
pub(super) unsafe fn launch(
    stream: &Stream,
    (terms, members): (TermsArgs<'_>, usize),
    values: Span<'_>,
    Factors { alpha, u, v, beta }: Factors<Span<'_>>,
) -> Result<()> {
    let v = v.op(Op::Transpose);
    let pack = widest_pack(&u).min(widest_pack(&v));
    let (depth, lanes) =
        if is_across(&v) { (pack, u.cols.div_ceil(pack).next_power_of_two().min(LANES)) } else { (4, 1) };
    let products = ProductsArgs {
        u: SourceArgs::new(u, depth, pack),
        v: SourceArgs::new(v, depth, pack),
        values: OutputArgs::new(Strided::whole(values), alpha, beta),
    };
    // A search for each entry's row takes less time than teams that idle on short rows, until there are very many.
    let are_few = terms.count < SHORT * terms.rows && terms.count * members < 4 * stream.hardware().units;
    if terms.kind == Kind::Listed || terms.count == 0 || are_few {
        // SAFETY: as the caller promises.
        return unsafe { entries::sample(stream, (terms, members), products, (depth, lanes)) };
    }
    let team = Team::new(stream, depth, lanes, terms.rows.saturating_mul(members), terms.count / terms.rows);
    // One tile stands for all columns, because a team goes through them.
    let walk =
        WalkArgs::new(stream, (terms, members), (Team { batch: team.batch.max(lanes), ..team }, 1), None, (0, 1));
    // SAFETY: as the caller promises; rows and columns are clamped.
    unsafe {
        stream.launch::<Sampling>(
            sample_rows::expand,
            walk.grid(stream, products.reach()),
            &SamplingArgs { walk, products },
        )
    }
}
