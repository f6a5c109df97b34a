//! The products that give each plane an equal run of terms, whatever their rows: SDDMM on triplets or short rows, and the
//! transposed SpMM that adds atomically.
//!
//! Each lane finds one term. A group of lanes then takes its members' terms in turn, across the dense columns.

use cubecl::prelude::*;
use spargo_core::{Number, Result, Strided};

use super::{
    Operands,
    panels::{Source, SourceArgs, is_across},
    sample::{Products, ProductsArgs},
    terms::{Term, Terms, TermsArgs},
    walk::Team,
};
use crate::{
    cube::{
        memory::await_inputs,
        number::{self, Sum},
        plane,
    },
    runtime::{Grid, Plane, Stream, params},
    spmv::{Cells, CellsArgs, Values, ValuesArgs},
};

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
    struct Listing(ListingArgs) {
        terms: Terms(TermsArgs),
        products: Products(ProductsArgs),
        planes: usize,
        members: usize,
    }
    comptime {
        team: Team,
    }
}

#[cube]
fn sample_terms(p: &mut Listing, cube: usize) {
    let team = comptime![p.team];
    await_inputs();
    let (member, term) = find(&p.terms, cube, p.planes, p.members, comptime![team.lanes]);
    let mut lefts = Array::<usize>::new(1usize);
    let mut rights = Array::<usize>::new(1usize);
    lefts[0usize] = p.products.u.start(member, term.row);
    rights[0usize] = p.products.v.start(member, term.col);
    let sums = p.products.dots(&lefts, false, &rights, team);
    if term.counts {
        p.products.values.put(member * p.terms.values_step + term.value, sums[0usize]);
    }
}

fn grid(stream: &Stream, terms: &TermsArgs<'_>, members: usize, reach: usize) -> (Grid, usize) {
    let (hardware, planes) = (stream.hardware(), terms.count.div_ceil(stream.hardware().plane));
    (Grid { reach, ..Grid::covering(hardware, members * planes * hardware.plane).overlapping() }, planes)
}

/// Queues `α·U·V + β·A` on the pattern of `A`, with `lanes` across the columns that take `depth` each.
///
/// # Safety
/// The factors must fit the pattern, the values must hold every member's, and nothing else may use those.
pub(super) unsafe fn sample(
    stream: &Stream,
    (terms, members): (TermsArgs<'_>, usize),
    products: ProductsArgs<'_>,
    (depth, lanes): (usize, usize),
) -> Result<()> {
    let (grid, planes) = grid(stream, &terms, members, products.reach());
    let team = Team { depth, lanes, sharers: 1, batch: lanes };
    // SAFETY: as the caller promises; rows and columns are clamped.
    unsafe {
        stream.launch::<Listing>(sample_terms::expand, grid, &ListingArgs { terms, products, planes, members, team })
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
            p.b.load(p.b.start(member, row), across, &mut input, 0usize, 1usize);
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
