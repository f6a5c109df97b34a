//! The vector steps of iterative solvers: one pass, and for inner products one small launch that adds up its cubes.

use arrayvec::ArrayVec;
use cubecl::prelude::*;
use spargo_core::{
    Dtype, Number, Result, Storage,
    step::{COUNT, GOAL, STOP, Step},
};

use crate::{
    Span, Stream, Workspace,
    cube::{
        field,
        memory::await_inputs,
        number::{self, Sum},
        unit,
    },
    runtime::{Grid, Plane, Units, params},
};

/// The elements that a unit has in flight.
const DEPTH: usize = 2;

type Positions = Sequence<usize>;
type PositionsArgs<'a> = &'a [usize];
type Numbers = Sequence<Sum>;
type NumbersArgs<'a> = &'a [(Number, Dtype)];

params! {
    struct Stepping(SteppingArgs) {
        vectors: Box<[Sum]>,
        scalars: Box<[Sum]>,
        /// Two for each cube.
        partials: Box<[Sum]>,
        pitch: usize,
        cubes: usize,
        /// The start of each updated vector, and for each term: that of its vector, and its four scalars.
        targets: Positions(PositionsArgs),
        terms: Positions(PositionsArgs),
        factors: Numbers(NumbersArgs),
        /// For each product: its scalar, and the starts of its vectors.
        products: Positions(PositionsArgs),
        watches: bool,
        counts: bool,
    }
    comptime {
        /// The terms of the first update.
        split: usize,
        /// For each vector of a product: the update that sets it.
        fresh: [Option<usize>; 4],
        roots: bool,
    }
}

/// The sum over the cube, in a fixed order. Every unit must call it.
#[cube]
fn cube_total(own: Sum) -> Sum {
    let (units, width) = (Units::value(), Plane::value());
    let mut totals = Shared::<[Sum]>::new_slice(comptime![units / width]);
    let total = number::sum_lanes(own, width);
    if unit() % width == 0 {
        totals[unit() / width] = total;
    }
    sync_cube();
    let mut all = number::zero();
    #[unroll]
    for plane in 0..comptime![units / width] {
        all += totals[plane];
    }
    sync_cube();
    all
}

#[cube]
fn step_vectors(p: &mut Stepping, cube: usize) {
    let (units, terms, updates, products) = (Units::value(), p.factors.len(), p.targets.len(), p.products.len());
    await_inputs();
    let mut coefficients = Array::<Sum>::new(6usize);
    let mut stops = !field::is_zero(p.scalars[STOP]);
    #[unroll]
    for term in 0..terms {
        coefficients[term] = p.factors[term];
        #[unroll]
        for quotient in 0..2usize {
            let stored = p.scalars[p.terms[comptime![5 * term + 2 * quotient + 2]]];
            let below = if comptime![p.roots] { field::root(stored) } else { stored };
            stops |= field::is_zero(below);
            coefficients[term] = number::mul(
                coefficients[term],
                field::over(p.scalars[p.terms[comptime![5 * term + 2 * quotient + 1]]], below),
            );
        }
    }
    let mut sums = Array::<Sum>::new(2usize);
    sums[0usize] = number::zero();
    sums[1usize] = number::zero();
    for first in range_stepped(cube * DEPTH * units + unit(), select(stops, 0usize, p.pitch), p.cubes * DEPTH * units) {
        // All loads come before the stores, which the compiler must take for writes to the same vectors.
        let mut updated = Array::<Sum>::new(comptime![2 * DEPTH]);
        #[unroll]
        for turn in 0..DEPTH {
            let element = min(first + turn * units, p.pitch - 1);
            updated[2 * turn] = number::zero();
            updated[2 * turn + 1] = number::zero();
            #[unroll]
            for term in 0..terms {
                let own = comptime![2 * turn + usize::from(term >= p.split)];
                updated[own] = number::mul_add(
                    coefficients[term],
                    p.vectors[p.terms[comptime![5 * term]] + element],
                    updated[own],
                );
            }
            #[unroll]
            for product in 0..comptime![products / 3] {
                let mut sides = Array::<Sum>::new(2usize);
                #[unroll]
                for side in 0..2usize {
                    let update = comptime![p.fresh[2 * product + side].unwrap_or(2)];
                    if comptime![update < 2] {
                        sides[side] = updated[comptime![2 * turn + update]];
                    } else {
                        sides[side] = p.vectors[p.products[comptime![3 * product + 1 + side]] + element];
                    }
                }
                sums[product] = number::mul_add_if(
                    first + turn * units < p.pitch,
                    number::conjugate_if(sides[0usize], true),
                    sides[1usize],
                    sums[product],
                );
            }
        }
        #[unroll]
        for turn in 0..DEPTH {
            if first + turn * units < p.pitch {
                #[unroll]
                for update in 0..updates {
                    p.vectors[p.targets[update] + first + turn * units] = updated[2 * turn + update];
                }
            }
        }
    }
    #[unroll]
    for product in 0..comptime![products / 3] {
        let total = cube_total(sums[product]);
        if unit() == 0 {
            p.partials[2 * cube + product] = total;
        }
    }
    // Every cube finds a zero denominator for itself, so it does not matter which of them see this.
    if stops && cube == 0 && unit() == 0 {
        p.scalars[STOP] = field::one();
    }
}

#[cube]
fn finish_products(p: &mut Stepping, _cube: usize) {
    let products = p.products.len();
    await_inputs();
    let mut totals = Array::<Sum>::new(2usize);
    #[unroll]
    for product in 0..comptime![products / 3] {
        let mut sum = number::zero();
        for cube in range_stepped(unit(), p.cubes, Units::value()) {
            sum += p.partials[2 * cube + product];
        }
        totals[product] = cube_total(sum);
    }
    if unit() == 0 {
        if field::is_zero(p.scalars[STOP]) {
            #[unroll]
            for product in 0..comptime![products / 3] {
                p.scalars[p.products[comptime![3 * product]]] = totals[product];
            }
            if p.counts {
                p.scalars[COUNT] += field::one();
            }
            let watched = field::real(totals[0usize]);
            if p.watches && !(watched > field::real(p.scalars[GOAL]) && field::is_finite(field::from_real(watched))) {
                p.scalars[STOP] = field::one();
            }
        }
    }
}

/// Queues `step` on vectors that lie `pitch` apart.
///
/// # Safety
/// Both arrays must have one floating-point type and be aligned to it, and nothing else may use them.
pub unsafe fn step(
    stream: &Stream,
    workspace: &mut Workspace,
    step: Step<'_>,
    vectors: Span<'_>,
    pitch: usize,
    scalars: Span<'_>,
) -> Result<()> {
    assert!(step.fits(vectors.len() / pitch, scalars.len()));
    let (hardware, dtype) = (stream.hardware(), vectors.dtype());
    let grid = Grid::covering(hardware, pitch.div_ceil(DEPTH).min(hardware.units)).overlapping();
    let targets: ArrayVec<_, 2> = step.updates.iter().map(|update| update.0 * pitch).collect();
    let factors: ArrayVec<_, 6> = step.terms().map(|term| (term.factor, dtype)).collect();
    let terms: ArrayVec<_, 30> = step
        .terms()
        .flat_map(|term| {
            let [(a, b), (c, d)] = term.quotients;
            [term.vector * pitch, a, b, c, d]
        })
        .collect();
    let products: ArrayVec<_, 6> =
        step.products.iter().flat_map(|&(into, left, right)| [into, left * pitch, right * pitch]).collect();
    let fresh = |side: usize| {
        products.get(side / 2 * 3 + 1 + side % 2).and_then(|start| targets.iter().position(|target| target == start))
    };
    let args = SteppingArgs {
        vectors,
        scalars,
        partials: workspace.carve(stream, 0, [(dtype, 2 * grid.cubes)])?.1[0],
        pitch,
        cubes: grid.cubes,
        targets: &targets,
        terms: &terms,
        factors: &factors,
        products: &products,
        watches: step.watches,
        counts: step.counts,
        split: step.updates.first().map_or(0, |update| update.1.len()),
        fresh: std::array::from_fn(fresh),
        roots: step.roots,
    };
    // SAFETY: as the caller promises, and the step fits the arrays.
    unsafe {
        stream.launch::<Stepping>(step_vectors::expand, grid, &args)?;
        stream.launch::<Stepping>(
            finish_products::expand,
            Grid { cubes: usize::from(!products.is_empty()), ..grid },
            &args,
        )
    }
}
