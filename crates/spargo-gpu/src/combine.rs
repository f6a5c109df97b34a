//! Casts, scaling, sums of runs and sparse vector updates.

use cubecl::prelude::*;
use spargo_core::{Combination, Number, Result, Storage};

use crate::{
    cube::{
        dense::{Input, InputArgs, Output, OutputArgs},
        memory::await_inputs,
        number::{self, Parts, Real, Sum},
        rows::{Index, Offset},
        unit_in_grid,
    },
    runtime::{Grid, Span, Stream, params},
    spmv::{Operands, Values, ValuesArgs},
};

define_scalar!(Target);

params! {
    struct Combining(CombiningArgs) {
        len: usize,
        runs: Box<[Offset]>,
        from: Box<[Index]>,
        into: Box<[Target]>,
        base: usize,
        weights: Values(ValuesArgs),
        x: Input(InputArgs),
        x_len: usize,
        y: Output(OutputArgs),
        y_len: usize,
        scales: bool,
    }
    comptime {
        has_runs: bool,
        has_from: bool,
        has_into: bool,
        has_weights: bool,
        is_modulus: bool,
    }
}

/// The modulus, by steps that round the same way on every device and cannot overflow early.
#[cube]
fn modulus(number: Sum) -> Sum {
    let parts = Parts::value();
    let re = f64::cast_from(number::part::<Real, Parts>(number, 0usize)).abs();
    let im = if comptime![parts == 2] { f64::cast_from(number.extract(1usize)).abs() } else { 0f64.runtime() };
    let (large, small) = (select(re > im, re, im), select(re > im, im, re));
    let ratio = small / large;
    let result = select(small == 0f64 || small > f64::MAX, large + small, large * fma(ratio, ratio, 1f64).sqrt());
    number::from_parts(Real::cast_from(result), Real::from_int(0))
}

#[cube]
fn combine_values(p: &mut Combining, cube: usize) {
    await_inputs();
    let run = unit_in_grid(cube);
    if run < p.len {
        let start = if comptime![p.has_runs] { usize::cast_from(p.runs[run]) } else { run };
        let end = if comptime![p.has_runs] { usize::cast_from(p.runs[run + 1]) } else { run + 1 };
        let mut sum = number::zero();
        for term in start..end {
            let index = if comptime![p.has_from] { usize::cast_from(p.from[term]) - p.base } else { term };
            let input = p.x.get_if(index, index < p.x_len);
            sum = select(term == start, input, sum + input);
        }
        if comptime![p.has_weights] {
            sum = number::mul(p.weights.at(run), sum);
        }
        if comptime![p.is_modulus] {
            sum = modulus(sum);
        }
        let row = if comptime![p.has_into] { usize::cast_from(p.into[run]) - p.base } else { run };
        if row < p.y_len {
            p.y.put_scaled(row, select(p.scales, number::mul(p.y.alpha, sum), sum));
        }
    }
}

/// Queues what `how` says.
///
/// # Safety
/// Its arrays must be as long as it needs, the operands must lie inside theirs, and nothing else may use `y`.
pub unsafe fn combine(
    stream: &Stream,
    how: Combination<Span<'_>>,
    Operands { alpha, x, beta, y }: Operands<'_>,
) -> Result<()> {
    let [runs, from, into, weights] =
        [how.runs, how.from, how.into, how.weights].map(|array| array.unwrap_or(Span::UNUSED));
    let args = CombiningArgs {
        len: how.len,
        runs,
        from,
        into,
        base: how.base as usize,
        weights: ValuesArgs::direct(weights, false, how.sum),
        x: InputArgs::new(x),
        x_len: x.len,
        y: OutputArgs { alpha: (alpha, how.sum), beta: (beta, how.sum), ..OutputArgs::new(y, alpha, beta) },
        y_len: y.len,
        scales: alpha != Number::Int(1),
        has_runs: how.runs.is_some(),
        has_from: how.from.is_some(),
        has_into: how.into.is_some(),
        has_weights: !weights.is_empty(),
        is_modulus: how.is_modulus,
    };
    // SAFETY: as the caller promises; indices are checked.
    unsafe {
        stream.launch::<Combining>(
            combine_values::expand,
            Grid::covering(stream.hardware(), how.len).overlapping(),
            &args,
        )
    }
}
