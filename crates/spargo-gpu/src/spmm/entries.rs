//! The products that give each plane an equal run of terms, whatever their rows: SDDMM, and the transposed SpMM that
//! adds atomically.
//!
//! Each lane finds one term. A group of lanes then takes its members' terms in turn, across the dense columns.

use cubecl::prelude::*;
use spargo_core::{
    Number, Op, Result, Storage, Strided,
    spmm::{Dense, Factors},
};

use super::{
    Operands,
    panels::{Source, SourceArgs, widest_pack},
    terms::{Term, Terms, TermsArgs},
};
use crate::{
    cube::{
        dense::{Output, OutputArgs},
        memory::await_inputs,
        number::{self, Sum},
        plane,
    },
    runtime::{Grid, Plane, Span, Stream, params},
    spmv::{Cells, CellsArgs, Values, ValuesArgs},
};

/// The most lanes across the columns in SDDMM. Each holds a sum for every one of them.
const SAMPLING_LANES: usize = 8;

/// This plane's member, and this lane's term. Terms that groups take in the same turn are adjacent, and so mostly
/// share their row.
#[cube]
fn find(terms: &Terms, cube: usize, planes: usize, members: usize, #[comptime] lanes: usize) -> (usize, Term) {
    let width = Plane::value();
    let number = plane::in_grid(cube);
    let (member, least) = (min(number / planes, members - 1), number % planes * width);
    let mut term = terms.place(member, least + plane::lane() % lanes * (width / lanes) + plane::lane() / lanes, least);
    term.counts &= number / planes < members;
    (member, term)
}

/// The `value` of the lane whose term this lane's group takes in `turn`.
#[cube]
fn of_turn<T: CubePrimitive>(value: T, turn: usize, #[comptime] lanes: usize) -> T {
    plane::from_lane::<T>(value, plane::lane() / lanes * lanes + turn)
}

params! {
    struct Sampling(SamplingArgs) {
        terms: Terms(TermsArgs),
        u: Source(SourceArgs),
        /// It is transposed, so that it has a row for each column of the pattern.
        v: Source(SourceArgs),
        values: Output(OutputArgs),
        planes: usize,
        members: usize,
    }
    comptime {
        depth: usize,
        lanes: usize,
    }
}

#[cube]
fn sddmm(p: &mut Sampling, cube: usize) {
    let (depth, lanes) = (comptime![p.depth], comptime![p.lanes]);
    await_inputs();
    let (member, term) = find(&p.terms, cube, p.planes, p.members, lanes);
    let mut rows = Array::<usize>::new(lanes);
    let mut cols = Array::<usize>::new(lanes);
    let mut sums = Array::<Sum>::new(lanes);
    #[unroll]
    for turn in 0..lanes {
        rows[turn] = of_turn::<usize>(term.row, turn, lanes);
        cols[turn] = of_turn::<usize>(term.col, turn, lanes);
        sums[turn] = number::zero();
    }
    for inner in range_stepped(plane::lane() % lanes * depth, p.u.cols, lanes * depth) {
        #[unroll]
        for turn in 0..lanes {
            let mut left = Array::<Sum>::new(depth);
            let mut right = Array::<Sum>::new(depth);
            p.u.load(member, rows[turn], inner, &mut left, 0usize, depth);
            p.v.load(member, cols[turn], inner, &mut right, 0usize, depth);
            #[unroll]
            for index in 0..depth {
                let counts = comptime![p.u.pack == depth].runtime() || inner + index < p.u.cols;
                sums[turn] =
                    number::mul_add_if(counts, p.u.oriented(left[index]), p.v.oriented(right[index]), sums[turn]);
            }
        }
    }
    // At each level a lane keeps half of its sums and trades the others, which leaves it that of its own term.
    #[unroll]
    for level in 0..comptime![lanes.ilog2() as usize] {
        let half = comptime![lanes >> (level + 1)];
        let is_upper = (plane::lane() & half) != 0;
        #[unroll]
        for index in 0..half {
            let traded = plane_shuffle_xor(select(is_upper, sums[index], sums[index + half]), comptime![half as u32]);
            sums[index] = select(is_upper, sums[index + half], sums[index]) + traded;
        }
    }
    if term.counts {
        p.values.put(member * p.terms.values_step + term.value, sums[0]);
    }
}

fn grid(stream: &Stream, terms: &TermsArgs<'_>, members: usize, reach: usize) -> (Grid, usize) {
    let (hardware, planes) = (stream.hardware(), terms.count.div_ceil(stream.hardware().plane));
    (Grid { reach, ..Grid::covering(hardware, members * planes * hardware.plane).overlapping() }, planes)
}

fn is_across(matrix: &Dense<Span<'_>>) -> bool {
    matrix.strides.1.unsigned_abs() <= matrix.strides.0.unsigned_abs()
}

/// Queues `α·U·V + β·A` on the pattern of `A`.
///
/// # Safety
/// The factors must fit the pattern, `values` must hold every member's, and nothing else may use those.
pub(super) unsafe fn sample(
    stream: &Stream,
    terms: TermsArgs<'_>,
    members: usize,
    values: Span<'_>,
    Factors { alpha, u, v, beta }: Factors<Span<'_>>,
) -> Result<()> {
    let v = v.op(Op::Transpose);
    let pack = widest_pack(&u).min(widest_pack(&v));
    let (depth, lanes) =
        if is_across(&v) { (pack, u.cols.div_ceil(pack).next_power_of_two().min(SAMPLING_LANES)) } else { (4, 1) };
    let (grid, planes) = grid(stream, &terms, members, u.data.len().max(v.data.len()));
    let (u, v, values) = (
        SourceArgs::new(u, depth, pack),
        SourceArgs::new(v, depth, pack),
        OutputArgs::new(Strided::whole(values), alpha, beta),
    );
    // SAFETY: as the caller promises; rows and columns are clamped.
    unsafe {
        stream.launch::<Sampling>(
            sddmm::expand,
            grid,
            &SamplingArgs { terms, u, v, values, planes, members, depth, lanes },
        )
    }
}

params! {
    struct Scattering(ScatteringArgs) {
        terms: Terms(TermsArgs),
        values: Values(ValuesArgs),
        b: Source(SourceArgs),
        /// All of the array that holds `C`, and where its elements lie there.
        cells: Cells(CellsArgs),
        first: usize,
        row_stride: usize,
        col_stride: usize,
        step: usize,
        planes: usize,
        members: usize,
    }
    comptime {
        lanes: usize,
    }
}

#[cube]
fn scatter_terms(p: &mut Scattering, cube: usize) {
    let lanes = comptime![p.lanes];
    await_inputs();
    let (member, term) = find(&p.terms, cube, p.planes, p.members, lanes);
    let value = p.values.at(member * p.terms.values_step + select(term.counts, term.value, p.terms.first_value));
    let factor = number::mul(p.cells.alpha, p.values.oriented(value));
    for turn in 0..lanes {
        let (row, col) = (of_turn::<usize>(term.row, turn, lanes), of_turn::<usize>(term.col, turn, lanes));
        let (factor, cols) =
            (of_turn::<Sum>(factor, turn, lanes), of_turn::<usize>(select(term.counts, p.b.cols, 0usize), turn, lanes));
        for across in range_stepped(plane::lane() % lanes, cols, lanes) {
            let mut input = Array::<Sum>::new(1usize);
            p.b.load(member, row, across, &mut input, 0usize, 1usize);
            p.cells.add(
                p.first + member * p.step + col * p.row_stride + across * p.col_stride,
                number::mul(factor, p.b.oriented(input[0])),
            );
        }
    }
}

/// Queues `C += α·Aᵀ·B`.
///
/// # Safety
/// The operands must fit the matrix, `C` must be of an accumulating type, and nothing else may use it.
pub(super) unsafe fn scatter(
    stream: &Stream,
    (terms, values, members): (TermsArgs<'_>, ValuesArgs<'_>, usize),
    Operands { alpha, b, beta, c }: Operands<'_>,
) -> Result<()> {
    debug_assert_eq!(beta, Number::Int(1));
    let lanes = if is_across(&c) { c.cols.next_power_of_two().min(stream.hardware().plane) } else { 1 };
    let (grid, planes) = grid(stream, &terms, members, 0);
    let SourceArgs { first, row_stride, col_stride, step, .. } = SourceArgs::new(c, 1, 1);
    let (b, cells) = (SourceArgs::new(b, 1, 1), CellsArgs::new(stream, Strided::whole(c.data), alpha));
    let args = ScatteringArgs { terms, values, b, cells, first, row_stride, col_stride, step, planes, members, lanes };
    // SAFETY: as the caller promises; rows and columns are clamped.
    unsafe { stream.launch::<Scattering>(scatter_terms::expand, grid, &args) }
}
