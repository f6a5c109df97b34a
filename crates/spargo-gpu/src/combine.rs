//! Casts, scaling, sums of runs and sparse vector updates.

use std::f64::consts::LOG2_E;

use cubecl::prelude::*;
use spargo_core::{Combination, Finish, Number, Result, Storage};

use crate::{
    cube::{
        dense::{Input, InputArgs, Output, OutputArgs},
        field::modulus,
        memory::await_inputs,
        number::{self, Real, Sum},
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
        finish: Finish,
    }
}

/// For a power of zero or less. Vulkan has none in f64, so that is a series, after taking out the powers of two.
#[cube]
fn exponential(power: Sum) -> Sum {
    let bits = Real::size_bits();
    if comptime![bits == 32] {
        Sum::cast_from(f32::cast_from(power).exp())
    } else {
        let power = f64::cast_from(power);
        let clipped = select(power < -1000f64, -1000f64, power);
        let twos = i32::cast_from(clipped * LOG2_E - 0.5f64);
        // The logarithm of two comes in two parts, of which the first has few enough bits to multiply exactly.
        let rest = fma(
            f64::cast_from(twos),
            -1.908_214_929_270_587_7e-10f64,
            fma(f64::cast_from(twos), -0.693_147_180_369_123_8f64, clipped),
        );
        let mut sum = 1f64;
        #[unroll]
        for term in 0..14u32 {
            sum = fma(sum * rest, comptime![1.0 / f64::from(14 - term)], 1f64);
        }
        let half = twos / 2;
        Sum::cast_from(sum * power_of_two(half) * power_of_two(twos - half))
    }
}

#[cube]
fn power_of_two(exponent: i32) -> f64 {
    f64::reinterpret(u64::cast_from(exponent + 1023) << 52)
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
        if comptime![p.finish == Finish::Exponential] {
            sum = exponential(p.weights.at(run) - sum);
        } else if comptime![p.finish == Finish::Quotient] {
            sum = p.weights.at(run) / sum;
        } else if comptime![p.has_weights] {
            sum = number::mul(p.weights.at(run), sum);
        }
        if comptime![p.finish == Finish::Modulus] {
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
        finish: how.finish,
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
