//! Inputs on which other libraries have failed or run out of memory, and bad input.

use anyhow::{Result, ensure};
use spargo::{
    Base, Context, Device, Dtype, HostVec, Layout, Matrix, Number, Op, Parts, elementwise,
    spgemm::{self, Plan},
};

use crate::{
    alone, is_vulkan, list_checks,
    patterns::Rows,
    refused, same,
    spmv::problem::{INDEX_TYPES, csr},
    stored::{from_rows, integers, to_rows},
};

list_checks! {
    All: spgemm_that_failed_elsewhere, spgemm_of_many_terms, spgemm_repeats_its_bits, spgemm_states_what_it_needs, spgemm_refuses_bad_operands;
    Large: spgemm_past_four_billion_terms;
}

fn ones(cx: &Context, rows: &Rows, types: usize) -> Result<Matrix> {
    Ok(Matrix::upload(
        cx,
        csr(rows, INDEX_TYPES[types], Base::Zero, HostVec::from(vec![1f64; rows.entries()]))?.view(),
    )?)
}

fn times(cx: &Context, a: &Matrix, op: Op, b: &Matrix) -> spargo::Result<Matrix> {
    spgemm::product(cx, 1, (Op::None, a.view()), (op, b.view()), None)
}

/// The offsets, the indices and the values.
fn arrays(cx: &Context, a: &Matrix) -> Result<(Vec<i64>, Vec<i64>, Vec<f64>)> {
    let Layout::Csr { offsets, indices } = a.view().parts().structure.layout else { anyhow::bail!("{a:?} is not CSR") };
    Ok((integers(cx, offsets)?, integers(cx, indices)?, cx.to_vec(a.view().parts().values)?))
}

fn spgemm_that_failed_elsewhere(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let (identity, pair) = (from_rows(cx, &[[1.0, 0.0], [0.0, 1.0]])?, from_rows(cx, &[[1.0, 1.0]])?);
    let plus = |a: &Matrix, op, d: Matrix| {
        spgemm::product(cx, 1, (Op::None, a.view()), (op, a.view()), Some((2.into(), d.view())))
    };
    same(
        to_rows(cx, plus(&identity, Op::None, from_rows(cx, &[[0.0, 5.0], [0.0; 2]])?)?.view())?,
        vec![vec![1.0, 10.0], vec![0.0, 1.0]],
        "β·D",
    )?;
    same(
        arrays(cx, &plus(&from_rows(cx, &[[], []])?, Op::Transpose, from_rows(cx, &[[3.0, 0.0], [0.0; 2]])?)?)?,
        (vec![0, 1, 1], vec![0], vec![6.0]),
        "no inner size",
    )?;

    let descending = ones(cx, &Rows::new(2, 5000, |_| (0..5000).rev().collect()), 0)?;
    same(
        arrays(cx, &times(cx, &pair, Op::None, &descending)?)?,
        (vec![0, 5000], (0..5000).collect(), vec![2.0; 5000]),
        "descending rows",
    )?;
    same(
        arrays(cx, &times(cx, &pair, Op::None, &from_rows(cx, &[[0.0, 2.0], [3.0, 0.0]])?)?)?,
        (vec![0, 2], vec![0, 1], vec![3.0, 2.0]),
        "order",
    )?;
    same(
        arrays(cx, &times(cx, &pair, Op::None, &from_rows(cx, &[[1.0], [-1.0]])?)?)?,
        (vec![0, 1], vec![0], vec![0.0]),
        "terms that cancel",
    )?;
    let stored_zero = Matrix::upload(cx, Parts::csr((2, 2), &[0, 1, 2][..], &[0, 1][..], &[0.0, 1.0][..]))?;
    let twice = elementwise::sum(cx, 1, (Op::None, stored_zero.view()), 1, (Op::None, stored_zero.view()))?;
    same(arrays(cx, &twice)?.2, vec![0.0, 2.0], "a stored zero")?;

    let (full, mask) = (from_rows(cx, &[[1.0; 2]; 2])?, from_rows(cx, &[[0.0, 1.0], [0.0; 2]])?);
    let mask = mask.view().pattern(cx)?;
    let masked = spgemm::masked(cx, (Op::None, full.view()), (Op::None, full.view()), mask)?;
    same(arrays(cx, &masked)?, (vec![0, 1, 1], vec![1], vec![2.0]), "a mask")?;

    let one = from_rows(cx, &[[3.0]])?;
    let (pattern, mut c) = ((Op::None, one.view().pattern(cx)?), cx.zeros(Dtype::F64, 1)?);
    let plan = Plan::new(cx, pattern, pattern, None)?;
    for (value, product) in [(2.0, 6.0), (5.0, 15.0)] {
        let values = cx.upload(&[value][..])?;
        plan.run(cx, 1, values.view(), one.view().parts().values, None, c.view_mut())?;
        same(cx.to_vec::<f64>(&c)?, vec![product], "new values")?;
    }
    Ok(())
}

/// Squares a circulant with `len` adjacent ones a row, or multiplies it by its transpose.
fn circulant(cx: &Context, order: usize, len: usize, op: Op) -> Result<()> {
    let a = ones(cx, &Rows::new(order, order, |row| (row..row + len).map(|col| col % order).collect()), 0)?;
    let ((offsets, indices, values), width) = (arrays(cx, &times(cx, &a, op, &a)?)?, order.min(2 * len - 1));
    same(offsets, (0..=order).map(|row| (row * width) as i64).collect(), "offsets")?;
    let expected = |entry: usize| {
        let along =
            (indices[entry] as usize + order - entry / width + if op == Op::None { 0 } else { len - 1 }) % order;
        if len == order { order as f64 } else { (along + 1).min((2 * len - 1).saturating_sub(along)) as f64 }
    };
    same((0..values.len()).find(|&entry| values[entry] != expected(entry)), None, (order, len))
}

fn spgemm_of_many_terms(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    circulant(cx, 1 << 17, 1, Op::None)?;
    let (order, len, full) = if is_vulkan(device) { (300, 40, 70) } else { (10_000, 100, 1291) };
    circulant(cx, order, len, Op::Transpose)?;
    circulant(cx, full, full, Op::None)
}

fn spgemm_past_four_billion_terms(device: &Device) -> Result<()> {
    let (_turn, cx) = (alone(), &Context::new(device)?);
    circulant(cx, 1626, 1626, Op::None)?;
    circulant(cx, 8192, 1024, Op::None)
}

fn spgemm_repeats_its_bits(device: &Device) -> Result<()> {
    let (cx, order) = (&Context::new(device)?, if is_vulkan(device) { 64 } else { 512 });
    let values: Vec<f64> = (0..order * order).map(|at| 1.0 / (at / order + at % order + 1) as f64).collect();
    let a = Matrix::upload(cx, csr(&Rows::full(order, order), INDEX_TYPES[0], Base::Zero, values.into())?.view())?;
    let first = arrays(cx, &times(cx, &a, Op::None, &a)?)?;
    for _ in 0..if device.is_cuda() { 50 } else { 2 } {
        ensure!(arrays(cx, &times(cx, &a, Op::None, &a)?)? == first, "another run gave other bits");
    }
    Ok(())
}

fn spgemm_states_what_it_needs(device: &Device) -> Result<()> {
    // A software driver would take minutes to count that many.
    let (cx, len) = (&Context::new(device)?, if is_vulkan(device) { 300 } else { 46341 });
    let [narrow, wide] = [0, 1].map(|types| ones(cx, &Rows::full(len, 1), types));
    let (narrow, wide) = (narrow?, wide?);
    let pattern = wide.view().pattern(cx)?;
    same(spgemm::count(cx, (Op::None, pattern), (Op::Transpose, pattern))?, len * len, "the count")?;
    if !is_vulkan(device) {
        refused(times(cx, &narrow, Op::Transpose, &narrow), "2147488281 entries are too many for 32-bit offsets")?;
        let long = ones(cx, &Rows::full(400_000, 1), 2)?;
        refused(times(cx, &long, Op::Transpose, &long), "the result has 160000000000 entries")?;
    }
    Ok(())
}

fn spgemm_refuses_bad_operands(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let a = from_rows(cx, &[[1.0, 2.0, 0.0], [0.0, 0.0, 3.0]])?;
    let (plain, turned, pattern) = ((Op::None, a.view()), (Op::Transpose, a.view()), a.view().pattern(cx)?);
    refused(spgemm::product(cx, 1, plain, plain, None), "op(A) is 2 × 3, but op(B) is 2 × 3")?;
    refused(spgemm::product(cx, 1, plain, turned, Some((1.into(), a.view()))), "2 × 2, but the other is 2 × 3")?;
    refused(spgemm::product(cx, spargo::c64::I, plain, turned, None), "alpha")?;
    refused(spgemm::masked(cx, plain, turned, pattern), "but the mask is 2 × 3")?;
    refused(elementwise::sum(cx, 1, plain, 1, turned), "2 × 3, but the other is 3 × 2")?;
    let (plan, values) = (Plan::new(cx, (Op::None, pattern), (Op::Transpose, pattern), None)?, a.view().parts().values);
    let (mut into, mut short, mut narrow) =
        (cx.upload(&[7.0; 2][..])?, cx.zeros(Dtype::F64, 1)?, cx.zeros(Dtype::F32, 2)?);
    refused(plan.run(cx, 1, values, short.view(), None, into.view_mut()), "3 entries, but there are 1 values")?;
    refused(plan.run(cx, 1, values, values, Some((Number::Int(1), values)), into.view_mut()), "the values of D")?;
    refused(plan.run(cx, 1, values, values, None, short.view_mut()), "2 values, but there is room for 1")?;
    refused(plan.run(cx, 1, values, values, None, narrow.view_mut()), "f32")?;
    same(cx.to_vec::<f64>(&into)?, vec![7.0; 2], "the output")
}
