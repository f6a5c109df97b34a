//! Incomplete factors, whose product must equal the matrix on their pattern.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Base, Block, Context, Device, Dtype, Error, Format, Matrix, Parts, Target,
    factor::{self, Boost, Factorisation, Plan},
    reference,
};

use super::{FIELDS, KINDS, dominant, order, rounding, stored, wide};
use crate::{
    is_vulkan, list_checks, refused, same,
    stored::{from_rows, table, to_rows},
};

list_checks! {
    All: factors_of_any_pattern, factors_of_a_full_matrix, factors_with_every_format, factors_of_a_batch, factors_by_sweeps, factors_name_their_bad_pivot;
    Cuda: factors_with_wide_addresses;
}

const BOTH: [Factorisation; 2] = [Factorisation::Lu, Factorisation::Cholesky];

fn expect(cx: &Context, kind: Factorisation, a: &Matrix, factors: &Matrix) -> Result<()> {
    let mut a = table(&a.download(cx)?);
    a.retain(|(row, col), _| kind == Factorisation::Lu || col <= row);
    let mut csr = factors.view().convert(cx, Target { base: Some(Base::Zero), ..Format::Csr.into() })?;
    if kind == Factorisation::Cholesky {
        csr = csr.view().triangle(cx, spargo::Triangle::Lower, 0)?;
    }
    let found = csr.download(cx)?;
    same(table(&found).into_keys().collect::<Vec<_>>(), a.keys().copied().collect(), "the pattern")?;
    let found = found.into_csr().context("it is CSR")?;
    a.into_iter().try_for_each(|(place, value)| {
        let error = reference::factor_error(kind, found.view(), place, value);
        ensure!(error <= rounding(factors.dtype()), "{kind:?} is off by {error} at {place:?}");
        Ok(())
    })
}

fn factors_of_any_pattern(device: &Device) -> Result<()> {
    any_pattern(&mut Context::new(device)?, KINDS * if is_vulkan(device) { 2 } else { 8 })
}

fn factors_with_wide_addresses(device: &Device) -> Result<()> {
    any_pattern(&mut wide(device)?, KINDS)
}

fn any_pattern(cx: &mut Context, turns: usize) -> Result<()> {
    let (device, rng) = (&cx.device(), &mut Rng::with_seed(1));
    for turn in 0..turns {
        let (kind, dtype, order) =
            (BOTH[turn % 2], FIELDS[turn / 2 % 4], order(device, turn).min(if turn % KINDS == 5 { 70 } else { 2000 }));
        let table = dominant(rng, turn, order, dtype, kind == Factorisation::Cholesky);
        let a =
            stored(cx, rng, &table, order, (Format::Csr, dtype, if is_vulkan(device) { turn / 12 * 5 } else { turn }))?;
        let factors = factor::incomplete(cx, kind, a.view(), None)?;
        same(factors.view().parts().structure.base, a.view().parts().structure.base, "the base")?;
        expect(cx, kind, &a, &factors).with_context(|| format!("turn {turn}"))?;
        let again = factor::incomplete(cx, kind, a.view(), None)?.download(cx)?;
        ensure!(
            again.values.view().bytes() == factors.download(cx)?.values.view().bytes(),
            "another run gave other bits"
        );
    }
    Ok(())
}

/// It has too many terms for a GPU to list them.
fn factors_of_a_full_matrix(device: &Device) -> Result<()> {
    let (cx, rng, order) = (&mut Context::new(device)?, &mut Rng::with_seed(4), 78);
    let value = |row: usize, col: usize| if row == col { 80.0 } else { ((row * col) % 7) as f64 / 7.0 - 0.4 };
    let table = (0..order * order).map(|at| ((at / order, at % order), value(at / order, at % order).into())).collect();
    let a = stored(cx, rng, &table, order, (Format::Csr, Dtype::F64, 0))?;
    BOTH.into_iter().try_for_each(|kind| {
        let factors = factor::incomplete(cx, kind, a.view(), None)?;
        expect(cx, kind, &a, &factors)
    })
}

fn factors_with_every_format(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(2));
    let blocks = Format::Bsr(Block::new(3, 3));
    for (format, kind) in
        [Format::Coo, Format::Csc, blocks, Format::Ell].into_iter().flat_map(|format| BOTH.map(|kind| (format, kind)))
    {
        let table = dominant(rng, 3, 26, Dtype::F64, true);
        let a = stored(cx, rng, &table, 26, (format, Dtype::F64, 0))?;
        let factors = factor::incomplete(cx, kind, a.view(), None)?;
        same(factors.format(), if format == blocks { blocks } else { Format::Csr }, "the format")?;
        expect(cx, kind, &a, &factors).with_context(|| format!("{format:?}"))?;
    }
    Ok(())
}

fn factors_of_a_batch(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    for format in [Format::Csr, Format::Csc] {
        let twice = from_rows(cx, &[[1.0, 2.0]])?.view().convert(cx, format)?.view().block_diagonal(cx, 2)?;
        same(
            (twice.format(), to_rows(cx, twice.view())?),
            (format, vec![vec![1.0, 2.0, 0.0, 0.0], vec![0.0, 0.0, 1.0, 2.0]]),
            "two copies",
        )?;
    }
    let one = from_rows(cx, &[[1.0; 2]; 2])?;
    same(one.view().block_diagonal(cx, 0)?.shape(), (0, 0), "no copies")?;
    refused(one.view().block_diagonal(cx, usize::MAX), "too many")?;
    let (batch, values) =
        (one.view().block_diagonal(cx, 2)?, cx.upload(&[2.0, 1.0, 4.0, 5.0, 1.0, 3.0, 2.0, 7.0][..])?);
    let (plan, mut into) = (Plan::new(cx, Factorisation::Lu, batch.view().pattern(cx)?)?, cx.zeros(Dtype::F64, 8)?);
    plan.run(cx, values.view(), None, into.view_mut())?;
    same(cx.to_vec::<f64>(&into)?, vec![2.0, 1.0, 2.0, 3.0, 1.0, 3.0, 2.0, 1.0], "the factors")
}

fn factors_by_sweeps(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(3));
    for (kind, dtype) in BOTH.into_iter().zip([Dtype::F64, Dtype::C64]) {
        let order = order(device, 2);
        let table = dominant(rng, 2, order, dtype, true);
        let a = stored(cx, rng, &table, order, (Format::Csr, dtype, 0))?;
        let plan = Plan::new(cx, kind, a.view().pattern(cx)?)?;
        let (values, mut into) = (a.view().parts().values, cx.zeros(dtype, plan.pattern().nnz())?);
        same(plan.iterate(cx, values, None, (0.0, 3), into.view_mut())?.len(), 3, "the most sweeps")?;
        let changes = plan.iterate(cx, values, None, (0.0, 200), into.view_mut())?;
        ensure!(changes[0] == 1.0 && changes[4] < 0.01 && changes.last() == Some(&0.0), "the changes are {changes:?}");
        expect(cx, kind, &a, &plan.pattern().with_values(&into)?.convert(cx, Format::Csr)?)?;
    }
    Ok(())
}

fn factors_name_their_bad_pivot(device: &Device) -> Result<()> {
    let (cx, [lu, cholesky]) = (&mut Context::new(device)?, BOTH);
    let mut values = |kind, a: &Matrix, boost| {
        factor::incomplete(cx, kind, a.view(), boost)
            .and_then(|factors| cx.to_vec::<f64>(factors.view().parts().values))
    };
    let other = &Context::new(device)?;
    let (singular, indefinite) =
        (from_rows(other, &[[1.0, 2.0], [2.0, 4.0]])?, from_rows(other, &[[1.0, 2.0], [2.0, 1.0]])?);
    let missing = from_rows(other, &[[1.0, 0.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]])?;
    let stored_zero =
        Matrix::upload(other, Parts::csr((2, 2), &[1, 2, 3][..], &[1, 2][..], &[1.0, 0.0][..]).in_base(Base::One))?;
    let (blank, empty) =
        (from_rows(other, &[[f64::from_bits(u64::MAX), 1.0], [1.0, 1.0]])?, from_rows(other, &[[0.0]])?);
    let none = from_rows::<0>(other, &[])?;
    other.synchronize()?;
    let boost = Some(Boost { tolerance: 1e-9, value: 4.into() });
    for (a, boost, row) in
        [(&singular, None, 1), (&missing, None, 1), (&missing, boost, 1), (&stored_zero, None, 2), (&empty, None, 0)]
    {
        same(
            (values(lu, a, boost), values(cholesky, a, boost)),
            (Err(Error::ZeroPivot { row }), Err(Error::NotPositive { row })),
            a,
        )?;
    }
    same(values(cholesky, &indefinite, None), Err(Error::NotPositive { row: 1 }), "an indefinite matrix")?;
    same(values(lu, &indefinite, boost), Ok(vec![1.0, 2.0, 2.0, -3.0]), "a negative pivot")?;
    same(values(lu, &singular, boost), Ok(vec![1.0, 2.0, 2.0, 4.0]), "a boost")?;
    same(values(cholesky, &indefinite, boost), Ok(vec![1.0, 2.0, 2.0]), "a boost before the root")?;
    same(
        values(lu, &blank, None)?.iter().map(|value| value.is_nan()).collect::<Vec<_>>(),
        vec![true, false, true, true],
        "a NaN",
    )?;
    same(values(cholesky, &blank, None), Err(Error::NotPositive { row: 0 }), "a NaN")?;
    same(values(lu, &none, None), Ok(Vec::new()), "no rows")?;
    refused(values(lu, &singular, Some(Boost { tolerance: 0.0, value: spargo::c64::I.into() })), "cannot be replaced")?;
    refused(values(lu, &from_rows(other, &[[1.0, 2.0]])?, None), "must be square")
}
