//! Seeded products over shapes, formats, layouts, types and batches.

use anyhow::{Context as _, Result};
use fastrand::Rng;
use spargo::{
    Array, Base, Context, Device, Dtype, Format, HostVec, Isa, Matrix, Op, Order, Parts, PatternRef, Symmetry,
    Triangle,
    spmm::{self, Analysed, Batched, Packed},
    spmv::PlanOptions,
};

use super::problem::{Members, Problem};
use crate::{
    is_vulkan, list_checks,
    patterns::Rows,
    same,
    spmv::{
        Mode,
        problem::{INDEX_TYPES, csr},
        random_array,
    },
    stored::{self, FORMATS},
};

list_checks! {
    All: spmm_of_any_shape_and_layout, spmm_with_every_format, spmm_with_every_type, spmm_in_batches, spmm_with_new_values;
    Cpu: spmm_with_any_threads_and_instructions;
    Cuda: spmm_with_wide_addresses;
}

const WIDTHS: [usize; 12] = [8, 3, 32, 1, 17, 2, 100, 4, 128, 0, 24, 70];

fn random_csr(rng: &mut Rng, pattern: &Rows, turn: usize, dtype: Dtype) -> Result<Parts<HostVec>> {
    let base = if rng.bool() { Base::Zero } else { Base::One };
    Ok(csr(pattern, INDEX_TYPES[turn % 3], base, random_array(rng, dtype, pattern.entries())?)?.into())
}

fn any_shapes(cx: &mut Context, turns: usize) -> Result<()> {
    let rng = &mut Rng::with_seed(40);
    for turn in 0..turns {
        let (pattern, dtype) = (Rows::any(rng), [Dtype::F32, Dtype::F32, Dtype::F64, Dtype::C32, Dtype::C64][turn % 5]);
        // The reference is slow, so a large matrix gets few columns.
        let cols =
            WIDTHS[turn % WIDTHS.len()].min(1 + 400_000 / (1 + pattern.entries() + pattern.cols + pattern.rows.len()));
        let (a, op) = (random_csr(rng, &pattern, turn, dtype)?, Op::ALL[rng.usize(..Op::ALL.len())]);
        let order = (turn % 7 < 2).then_some(Order::RowMajor);
        Problem::around(rng, &a, op, (1, cols), [dtype; 2], order)?.check(cx, &a, &Mode::DEFAULTS)?;
    }
    Ok(())
}

fn spmm_of_any_shape_and_layout(device: &Device) -> Result<()> {
    any_shapes(&mut Context::new(device)?, if is_vulkan(device) { 18 } else { 60 })
}

fn spmm_with_wide_addresses(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    cx.force_wide_addresses()?;
    any_shapes(cx, 8)
}

fn spmm_with_every_format(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(41));
    let symmetries = [Symmetry::Symmetric(Triangle::Lower), Symmetry::Hermitian(Triangle::Upper)];
    for (turn, format) in FORMATS.into_iter().enumerate() {
        for (op, symmetry) in [(Op::None, None), (Op::Adjoint, None), (Op::Transpose, Some(symmetries[turn % 2]))] {
            let mut a =
                stored::random(rng, format, (37, if symmetry.is_some() { 37 } else { 23 }), 90, (0, Dtype::C32))?;
            a.structure.symmetry = symmetry.unwrap_or(Symmetry::General);
            let order = is_vulkan(device).then_some(Order::RowMajor);
            Problem::around(rng, &a, op, (1, 6), [Dtype::C32; 2], order)?.check(cx, &a, &Mode::DEFAULTS)?;
        }
    }
    Ok(())
}

fn spmm_with_every_type(device: &Device) -> Result<()> {
    use Dtype::*;
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(42));
    let pattern = Rows::mixed(rng, 300);
    let types = [
        [F16; 3],
        [Bf16; 3],
        [F16, F16, F32],
        [I8, I8, I32],
        [I8, I8, F32],
        [I32; 3],
        [I64; 3],
        [F32, F64, F64],
        [F64, C64, C64],
        [Bf16, F32, C32],
    ];
    for (turn, [a, b, c]) in types.into_iter().enumerate() {
        let a = random_csr(rng, &pattern, turn, a)?;
        for (op, cols, order) in [(Op::None, 12, Some(Order::RowMajor)), (Op::Transpose, 5, None)] {
            Problem::around(rng, &a, op, (1, cols), [b, c], order)?.check(cx, &a, &Mode::DEFAULTS[..2])?;
        }
    }
    Ok(())
}

fn spmm_in_batches(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(43));
    for (turn, format) in [Format::Csr, Format::Csc, Format::Coo, Format::CooPairs, FORMATS[5], Format::BlockedEll(2)]
        .into_iter()
        .enumerate()
    {
        for (shares_pattern, op) in [(true, Op::None), (false, Op::None), (turn % 2 == 0, Op::Transpose)] {
            let Members { each, all, batch } = Members::random(rng, format, (19, 30), Dtype::F32, 3, shares_pattern)?;
            let order = is_vulkan(device).then_some(Order::RowMajor);
            let (problem, arrays) = (
                Problem::around(rng, &each[0], op, (3, 8), [Dtype::F32; 2], order)?,
                all.view().try_map(|array| cx.upload(array))?,
            );
            let mut check = |run: &dyn Fn(&mut Context, spmm::Operands<'_>) -> spargo::Result<()>| {
                problem
                    .result_of(cx, run)
                    .and_then(|result| problem.judge(&each, result))
                    .with_context(|| format!("{format:?}, {batch:?}, {problem:?}"))
            };
            let all = arrays.map(Array::view);
            check(&|cx, operands| spmm::one_shot(cx, op, Batched::new(all, batch)?, operands))?;
            if shares_pattern {
                check(&|cx, operands| {
                    spmm::one_shot(
                        cx,
                        op,
                        Batched::with_values(PatternRef::new(cx, all.structure)?, all.values, 3, batch.values)?,
                        operands,
                    )
                })?;
                check(&|cx, operands| {
                    Analysed::new(cx, op, PatternRef::new(cx, all.structure)?)?.run_batch(
                        cx,
                        all.values,
                        (3, batch.values),
                        operands,
                    )
                })?;
                problem.check(cx, &each[0], &Mode::DEFAULTS)?;
            }
        }
    }
    Ok(())
}

/// An updated plan, and a matrix that has packed itself, both follow their values.
fn spmm_with_new_values(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(44));
    for (format, op) in
        [(Format::Csr, Op::None), (Format::Csr, Op::Adjoint), (Format::Coo, Op::None), (FORMATS[6], Op::None)]
    {
        let mut a = [stored::random(rng, format, (21, 17), 30, (0, Dtype::C32))?];
        let (problem, mut owned) = (
            Problem::around(rng, &a[0], op, (1, 6), [Dtype::C32; 2], Some(Order::RowMajor))?,
            Matrix::upload(cx, a[0].view())?,
        );
        let mut plan = Packed::new(cx, op, owned.view(), PlanOptions { updatable: true, ..Default::default() })?;
        for _ in 0..2 {
            problem.judge(&a, problem.result_of(cx, |cx, operands| plan.run(cx, operands))?)?;
            problem.judge(&a, problem.result_of(cx, |cx, operands| owned.spmm(cx, op, operands))?)?;
            stored::fill(rng, &mut a[0], Dtype::C32)?;
            let values = cx.upload(a[0].values.view())?;
            plan.update(cx, &values)?;
            cx.copy(&values, owned.values_mut())?;
        }
    }
    Ok(())
}

fn spmm_with_any_threads_and_instructions(_: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(45);
    let pattern = Rows::mixed(rng, 3000);
    let a = [random_csr(rng, &pattern, 0, Dtype::F32)?];
    for (op, order) in [(Op::None, Order::RowMajor), (Op::Transpose, Order::ColumnMajor)] {
        let problem = Problem::around(rng, &a[0], op, (1, 75), [Dtype::F32; 2], Some(order))?;
        for isa in Isa::ALL.into_iter().filter(|isa| isa.is_available()) {
            let result = |threads| {
                problem.result(&mut Context::new(&Device::cpu_with(Some(threads), Some(isa))?)?, &a[0], Mode::OneShot)
            };
            same(result(8)?.view().bytes(), result(1)?.view().bytes(), isa)?;
            problem.judge(&a, result(3)?)?;
        }
    }
    Ok(())
}
