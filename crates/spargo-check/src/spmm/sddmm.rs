//! SDDMM against the reference.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Context, Device, Dtype, Format, HostVec, Number, Order, Parts, Storage, reference,
    spmm::{self, Dense, Factors},
};

use super::problem::{Members, random_dense, random_scalars};
use crate::{
    is_vulkan, list_checks, same,
    stored::{FORMATS, from_rows},
};

list_checks! {
    All: sddmm_with_every_format, sddmm_with_every_type, sddmm_with_odd_operands;
    Cuda: sddmm_with_wide_addresses;
}

fn check(
    cx: &Context,
    rng: &mut Rng,
    Members { each, all, batch }: Members,
    dtype: Dtype,
    inner: usize,
    is_plain: bool,
) -> Result<()> {
    let ((rows, cols), output) = (all.structure.shape(), all.values.dtype());
    let mut factor = |rows, cols, order| -> Result<_> {
        Ok(Dense {
            conjugates: rng.u32(..4) == 0,
            ..random_dense(rng, dtype, (batch.count, rows, cols), is_plain.then_some(order))?
        })
    };
    let (u, v) = (factor(rows, inner, Order::RowMajor)?, factor(inner, cols, Order::ColumnMajor)?);
    let [alpha, beta] = random_scalars(rng, output);
    let host = reference::Factors::new(u.with(u.data.view()), v.with(v.data.view())).scaled(alpha, beta);
    let (factors, mut a) = (host.try_map(|array| cx.upload(array))?, all.view().try_map(|array| cx.upload(array))?);
    let views = Factors::new(u.with(factors.u.data.view()), v.with(factors.v.data.view())).scaled(alpha, beta);
    spmm::sddmm_batch(
        cx,
        a.structure.with(a.structure.layout.as_ref().map(|_, array| array.view())),
        batch,
        a.values.view_mut(),
        views,
    )?;

    let mut found = cx.download(&a.values)?;
    for (member, a) in each.iter().enumerate() {
        let positions = HostVec::collect(
            Dtype::I64,
            (0..a.values.len()).map(|position| Number::Int((member * batch.values + position) as i64)),
        )?;
        for (row, col, position) in reference::entries(Parts { values: positions.view(), ..a.view() }) {
            let position = position.int() as usize;
            let (old, new) = (all.values.view().get(position), found.view().get(position));
            let sum = reference::sddmm((row, col, old), &host, member);
            ensure!(sum.admits(new, output), "value {position} is {new}, not {}, with {host:?}", sum.value(output));
            found.view_mut().set(position, old);
        }
    }
    ensure!(found.view().bytes() == all.values.view().bytes(), "padding changed");
    Ok(())
}

fn every_format(cx: &Context) -> Result<()> {
    let rng = &mut Rng::with_seed(50);
    for turn in 0..if is_vulkan(&cx.device()) { 12 } else { 72 } {
        let (format, inner, count) = (FORMATS[turn % 8], [32, 3, 8, 0, 1, 100, 17][turn % 7], [1, 3, 2][turn % 3]);
        let members = Members::random(rng, format, (29, 22), Dtype::F32, count, turn % 3 == 2)?;
        check(cx, rng, members, Dtype::F32, inner, turn % 5 < 3).with_context(|| format!("{count} of {format:?}"))?;
    }
    Ok(())
}

fn sddmm_with_every_format(device: &Device) -> Result<()> {
    every_format(&Context::new(device)?)
}

fn sddmm_with_wide_addresses(device: &Device) -> Result<()> {
    let mut cx = Context::new(device)?;
    cx.force_wide_addresses()?;
    every_format(&cx)
}

fn sddmm_with_every_type(device: &Device) -> Result<()> {
    use Dtype::*;
    let (cx, rng) = (&Context::new(device)?, &mut Rng::with_seed(51));
    for (factors, values) in
        [(F64, F64), (C32, C32), (C64, C64), (F16, F16), (Bf16, F32), (I8, I32), (I64, I64), (F32, C64)]
    {
        let members = Members::random(rng, Format::Csr, (29, 22), values, 1, true)?;
        check(cx, rng, members, factors, 20, true).with_context(|| format!("{factors} to {values}"))?;
    }
    Ok(())
}

/// Every second column of one factor, and with β = 0 old values of NaN.
fn sddmm_with_odd_operands(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let (mask, mut values) = (from_rows(cx, &[[1.0, 0.0], [0.0, 1.0]])?, cx.upload(&[f64::NAN; 2][..])?);
    let (u, v) = (cx.upload(&[1.0, 9.0, 2.0, 9.0, 3.0, 9.0, 4.0, 9.0][..])?, cx.upload(&[1.0, 0.0, 0.0, 1.0][..])?);
    let u = Dense { strides: (4, 2), ..Dense::new((2, 2), Order::RowMajor, &u) };
    spmm::sddmm(cx, mask.view().pattern(cx)?, &mut values, Factors::new(u, Dense::new((2, 2), Order::RowMajor, &v)))?;
    same(cx.to_vec::<f64>(&values)?, vec![1.0, 4.0], "the diagonal")
}
