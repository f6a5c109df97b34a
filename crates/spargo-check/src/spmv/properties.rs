//! Seeded random products against the reference.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Array, Base, Context, Device,
    Dtype::{self, *},
    HostVec, Isa, Matrix, MatrixRef, Number, Op, Storage,
    spmv::{Packed, PlanOptions, Strategy},
};
use spargo_io::generate::generate;

use super::{
    Mode,
    problem::{INDEX_TYPES, NAN, Problem, csr, random_array},
};
use crate::{is_vulkan, list_checks, patterns::Rows};

list_checks! {
    All: any_shape_stride_and_strategy, real_types, complex_types, half_types, integer_types, generated_matrices,
        updated_values, non_finite_inputs_reach_only_their_rows, every_half_converts_exactly, forced_strategies_are_used;
    Cpu: every_instruction_set;
    Cuda: wide_addresses;
}

fn random_shapes(cx: &mut Context, seeds: std::ops::Range<u64>, types: [Dtype; 3]) -> Result<()> {
    seeds.into_iter().try_for_each(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let (pattern, op) = (Rows::any(rng), Op::ALL[seed as usize % 3]);
        Problem::random(rng, &pattern, op, INDEX_TYPES[0], types)?
            .check(cx, &Mode::all())
            .with_context(|| format!("seed {seed}"))
    })
}

fn any_shape_stride_and_strategy(device: &Device) -> Result<()> {
    random_shapes(&mut Context::new(device)?, 0..if is_vulkan(device) { 21 } else { 60 }, [F64; 3])
}

/// Each set of types on a pattern that has every layout, with the index types taking turns.
fn types(cx: &mut Context, sets: &[[Dtype; 3]]) -> Result<()> {
    let packed = |strategy| Mode::Packed(PlanOptions { strategy: Some(strategy), ..Default::default() });
    for (turn, &types) in sets.iter().enumerate() {
        let rng = &mut Rng::with_seed(turn as u64);
        let pattern = Rows::mixed(rng, 3000);
        for (op, sliced) in [(Op::None, packed(Strategy::Diagonals)), (Op::Adjoint, packed(Strategy::SortedSlices))] {
            let problem = Problem::random(rng, &pattern, op, INDEX_TYPES[(turn + 1) % 3], types)?;
            problem.check(cx, &[Mode::DEFAULTS[0], Mode::DEFAULTS[1], sliced])?;
        }
    }
    Ok(())
}

const REAL: &[[Dtype; 3]] = &[[F64; 3], [F32; 3], [F32, F64, F64], [I32, F32, F64]];
const COMPLEX: &[[Dtype; 3]] = &[[C64; 3], [C32; 3], [F64, C64, C64], [F32, C32, C32], [C32, F64, C64]];
const HALF: &[[Dtype; 3]] = &[[F16; 3], [Bf16; 3], [F16, F16, F32], [Bf16, F32, F32]];
const INTEGER: &[[Dtype; 3]] = &[[I64; 3], [I32; 3], [I8, I8, I32], [I8, I8, F32], [I32, I8, I64]];

fn real_types(device: &Device) -> Result<()> {
    types(&mut Context::new(device)?, REAL)
}

fn complex_types(device: &Device) -> Result<()> {
    types(&mut Context::new(device)?, COMPLEX)
}

fn half_types(device: &Device) -> Result<()> {
    types(&mut Context::new(device)?, HALF)
}

fn integer_types(device: &Device) -> Result<()> {
    types(&mut Context::new(device)?, INTEGER)
}

fn every_instruction_set(_: &Device) -> Result<()> {
    Isa::ALL.into_iter().filter(|isa| isa.is_available()).try_for_each(|isa| {
        let cx = &mut Context::new(&Device::cpu_with(Some(3), Some(isa))?)?;
        let sums = [F32, F64, C32, C64, I32, I64];
        sums.into_iter()
            .zip(10..)
            .try_for_each(|(sum, turn)| random_shapes(cx, 12 * turn..12 * (turn + 1), [sum; 3]))
            .context(isa)
    })
}

fn wide_addresses(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    cx.force_wide_addresses()?;
    random_shapes(cx, 100..124, [F64; 3])?;
    types(cx, &[[C64; 3], [F16; 3]])?;
    generated(cx, "gen:circuit:400000")
}

/// A generator's matrix in each mode, and through a matrix that packs itself, whose copy must stay small.
fn generated(cx: &mut Context, name: &str) -> Result<()> {
    let a = generate(name)?;
    let (dtype, csr_bytes) = (a.values.dtype(), a.pattern.size() + a.values.size());
    let owned = Matrix::upload(cx, a.view())?;
    let mut problem = Problem::plain(a, Op::None, HostVec::zeroed(dtype, 0)?, dtype)?;
    for op in [Op::None, Op::Transpose] {
        let x = random_array(&mut Rng::with_seed(1), dtype, op.shape(owned.shape().0, owned.shape().1).1)?;
        problem = Problem::plain(problem.a, op, x, dtype)?;
        problem.check(cx, &Mode::DEFAULTS[..2]).context(name.to_owned())?;
        let result = problem.result_of(cx, |cx, operands| owned.spmv(cx, op, operands))?;
        problem.judge(&problem.expected(), result).with_context(|| format!("{name}, packed, op {op:?}"))?;
        let info = owned.prepare(cx, op)?.info();
        ensure!(
            5 * info.bytes <= 6 * csr_bytes,
            "{name}, op {op:?}: CSR takes {csr_bytes} bytes, and the plan is {info}"
        );
    }
    Ok(())
}

/// Large enough to reach the paths that a device takes when it is full.
fn generated_matrices(device: &Device) -> Result<()> {
    let names = if device.is_cuda() {
        [
            "stencil5:700",
            "stencil27:48",
            "laplace7:90",
            "helmholtz:500",
            "fem:20000",
            "rmat:19",
            "circuit:800000",
            "uniform:300000",
            "bibd:20:8",
        ]
    } else {
        [
            "stencil5:150",
            "stencil27:16",
            "laplace7:34",
            "helmholtz:70",
            "fem:900",
            "rmat:14",
            "circuit:70000",
            "uniform:6000",
            "bibd:15:6",
        ]
    };
    let cx = &mut Context::new(device)?;
    names.into_iter().try_for_each(|name| generated(cx, name))
}

fn updated_values(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let rng = &mut Rng::with_seed(7);
    let pattern = Rows::mixed(rng, 70_000);
    for strategy in Strategy::ALL.map(Some).into_iter().chain([None]) {
        for op in [Op::None, Op::Adjoint] {
            let mut problem = Problem::random(rng, &pattern, op, INDEX_TYPES[0], [C64; 3])?;
            // The first values are all equal, which a plan that could not be updated would compress.
            problem.a.values = HostVec::zeroed(C64, pattern.entries())?;
            let mut plan = {
                let a = problem.upload(cx)?;
                Packed::new(cx, op, MatrixRef::new(cx, a.map(Array::view))?, PlanOptions { updatable: true, strategy })?
            };
            for _ in 0..2 {
                problem.a.values = random_array(rng, C64, pattern.entries())?;
                plan.update(cx, &cx.upload(problem.a.values.view())?)?;
                let result = problem.result_of(cx, |cx, operands| plan.run(cx, operands))?;
                problem.judge(&problem.expected(), result).with_context(|| format!("{strategy:?}, op {op:?}"))?;
            }
        }
    }
    Ok(())
}

fn non_finite_inputs_reach_only_their_rows(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let infinity = Number::from(f64::INFINITY);
    for seed in 200..if is_vulkan(device) { 205 } else { 212 } {
        let rng = &mut Rng::with_seed(seed);
        let pattern = Rows::any(rng);
        let mut x = random_array(rng, F64, pattern.cols)?;
        let mut values = random_array(rng, F64, pattern.entries())?;
        if seed % 4 == 0 {
            (0..values.len()).for_each(|entry| values.view_mut().set(entry, infinity));
        } else {
            (0..x.len()).step_by(7).for_each(|col| x.view_mut().set(col, if col % 2 == 0 { NAN } else { infinity }));
        }
        let problem = Problem::plain(csr(&pattern, INDEX_TYPES[0], Base::Zero, values)?, Op::None, x, F64)?;
        problem.check(cx, &Mode::all()).with_context(|| format!("seed {seed}"))?;
    }
    Ok(())
}

/// Times three, most halves land between two others, so this covers widening, rounding, ties and overflow.
fn every_half_converts_exactly(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let bits = || (0..=u16::MAX).filter(|bits| !is_vulkan(device) || bits & 0x7f80 != 0 || bits % 128 == 0);
    // Vulkan may flush f32's subnormals, which are also bf16's.
    let all = [
        HostVec::from((0..=u16::MAX).map(spargo::f16::from_bits).collect::<Vec<_>>()),
        bits().map(spargo::bf16::from_bits).collect::<Vec<_>>().into(),
    ];
    for x in all {
        let (dtype, len) = (x.dtype(), x.len());
        for factor in [3.0, 0.375] {
            let values = HostVec::collect(dtype, (0..len).map(|_| factor.into()))?;
            let a = csr(&Rows::new(len, len, |row| vec![row]), INDEX_TYPES[1], Base::Zero, values)?;
            let problem = Problem::plain(a, Op::None, x.view().cast(dtype)?, dtype)?;
            let result = problem.result(cx, Mode::OneShot)?;
            for ((sum, found), input) in problem.expected().iter().zip(result.view().iter()).zip(x.view().iter()) {
                let expected = sum.value(dtype);
                let is_flushed =
                    dtype == Bf16 && expected.complex().re.abs() <= f32::MIN_POSITIVE.into() && found == 0.into();
                let agrees = found == expected || found.complex().is_nan() && expected.complex().is_nan() || is_flushed;
                ensure!(agrees, "{factor} × {input} in {dtype} is {expected}, not {found}");
            }
        }
    }
    Ok(())
}

fn forced_strategies_are_used(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let a = Matrix::upload(cx, generate("gen:stencil5:64")?.view())?;
    for strategy in Strategy::ALL {
        let plan = Packed::new(cx, Op::None, a.view(), PlanOptions { strategy: Some(strategy), ..Default::default() })?;
        ensure!(plan.info().strategy == strategy, "asked for {strategy:?}, and the plan is {}", plan.info());
    }
    Ok(())
}
