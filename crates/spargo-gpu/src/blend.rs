//! Applies an α and a β that lie in device memory.

use cubecl::prelude::*;
use spargo_core::{Result, Storage, Strided, spmm::Dense};

use crate::{
    cube::{
        dense::{Input, InputArgs, Output, OutputArgs},
        memory::{Reuse, await_inputs},
        number::{self, Parts, Real},
        unit_in_grid,
    },
    runtime::{Grid, Span, Stream, params},
    spmv::{Values, ValuesArgs},
};

params! {
    struct Blending(BlendingArgs) {
        len: usize,
        rows: usize,
        cols: usize,
        first: usize,
        step: usize,
        down: usize,
        across: usize,
        scalars: Values(ValuesArgs),
        sums: Input(InputArgs),
        y: Output(OutputArgs),
    }
}

#[cube]
fn blend_sums(p: &mut Blending, cube: usize) {
    await_inputs();
    let index = unit_in_grid(cube);
    if index < p.len {
        let line = index / p.cols;
        let place = p.first + line / p.rows * p.step + line % p.rows * p.down + index % p.cols * p.across;
        let (alpha, beta) = (p.scalars.at(0usize), p.scalars.at(1usize));
        let parts = Parts::value();
        let reads_old = number::part::<Real, Parts>(beta, 0usize) != Real::from_int(0)
            || number::part::<Real, Parts>(beta, comptime![parts - 1]) != Real::from_int(0);
        let old = number::load(&p.y.data, place, 0usize, true, p.y.dtype, Reuse::Likely);
        p.y.put_scaled(place, number::mul_add_if(reads_old, beta, old, number::mul(alpha, p.sums.get(index))));
    }
}

/// Queues `y = α·sums + β·y` for `members` of `y`. `scalars` holds α and β, and `sums` is row-major with no gaps.
///
/// # Safety
/// Both must have the type that `y` accumulates in, and be long enough. `y` must lie inside its array, which nothing else may use.
pub unsafe fn blend(
    stream: &Stream,
    scalars: Span<'_>,
    sums: Span<'_>,
    y: Dense<Span<'_>>,
    members: usize,
) -> Result<()> {
    let (len, sum) = (members * y.rows * y.cols, y.data.dtype().accumulator());
    let args = BlendingArgs {
        len,
        rows: y.rows,
        cols: y.cols,
        first: y.first,
        step: y.step as usize,
        down: y.strides.0 as usize,
        across: y.strides.1 as usize,
        scalars: ValuesArgs::direct(scalars, false, sum),
        sums: InputArgs::new(Strided::whole(sums)),
        y: OutputArgs::new(Strided::whole(y.data), 1.into(), 0.into()),
    };
    // SAFETY: as the caller promises.
    unsafe {
        stream.launch::<Blending>(blend_sums::expand, Grid::covering(stream.hardware(), len).overlapping(), &args)
    }
}
