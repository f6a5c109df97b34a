//! Pruning, scaling, counting, triangles and the like, from every format.

use anyhow::{Context as _, Result};
use fastrand::Rng;
use spargo::{
    Axis, Base, Block, Context, Device, Dtype, Format, Matrix, MatrixRef, Order, Parts, Symmetry, Target, Triangle, c64,
};

use crate::{
    list_checks, refused, same,
    stored::{self, FORMATS, Table, expect, from_rows, integers, table, to_rows, whole_numbers},
};

list_checks! {
    All: edits_match_their_definitions, pruning_at_the_edges, the_last_block_is_padded;
}

fn edits(cx: &Context, rng: &mut Rng, a: MatrixRef<'_>, all: &Table) -> Result<()> {
    let (rows, cols) = a.shape();
    let check = |found: spargo::Result<Matrix>, rule: &dyn Fn(usize, usize, c64) -> Option<c64>| {
        expect(
            cx,
            &found?,
            a.shape(),
            &all.iter().filter_map(|(&(row, col), &value)| Some(((row, col), rule(row, col, value)?))).collect(),
        )
    };
    check(a.prune(cx, 1.5), &|_, _, value| (value.norm() > 1.5).then_some(value)).context("prune")?;
    let diagonal = rng.i64(-3..3);
    check(a.triangle(cx, Triangle::Lower, diagonal), &|row, col, value| {
        (col as i64 - row as i64 <= diagonal).then_some(value)
    })
    .context("lower")?;
    check(a.triangle(cx, Triangle::Upper, diagonal), &|row, col, value| {
        (col as i64 - row as i64 >= diagonal).then_some(value)
    })
    .context("upper")?;
    let places =
        (0..rows).filter_map(|row| Some((row, row.checked_add_signed(diagonal as isize).filter(|&col| col < cols)?)));
    let found = cx.download(&a.diagonal(cx, diagonal)?)?;
    same(
        found.view().iter().map(|value| value.complex()).collect::<Vec<_>>(),
        places.map(|place| all.get(&place).copied().unwrap_or_default()).collect(),
        "diagonal",
    )?;
    same(a.is_finite(cx)?, true, "finite")?;
    check(a.scale(cx, -2).and_then(|scaled| scaled.view().convert(cx, Format::Csr)), &|_, _, value| Some(-2.0 * value))
        .context("scale")?;

    for (axis, count) in [(Axis::Rows, rows), (Axis::Columns, cols)] {
        let line = |row, col| if axis == Axis::Rows { row } else { col };
        let counts = (0..count).map(|own| all.keys().filter(|&&(row, col)| line(row, col) == own).count() as i64);
        same(integers(cx, &a.counts(cx, axis)?)?, counts.collect(), axis)?;
        let factors = whole_numbers(rng, a.dtype(), count)?;
        let scaled = a.scale_by(cx, axis, cx.upload(factors.view())?.view());
        check(scaled, &|row, col, value| Some(value * factors.view().get(line(row, col)).complex()))
            .context("scale by")?;
    }

    let chosen = [4, 0, 4, 7];
    let mut expected: Table = all
        .iter()
        .filter(|(place, _)| !chosen.contains(&(place.0 as i32)))
        .map(|(&place, &value)| (place, value))
        .collect();
    expected.extend(chosen.map(|row| ((row as usize, row as usize), c64::ONE)));
    expect(cx, &a.with_identity_rows(cx, cx.upload(&chosen[..])?.view())?, a.shape(), &expected)
        .context("identity rows")?;
    expect(
        cx,
        &a.transpose(cx)?.view().transpose(cx)?.view().prune(cx, 0.0)?,
        a.shape(),
        &all.clone().into_iter().filter(|entry| entry.1 != c64::ZERO).collect(),
    )
}

fn edits_match_their_definitions(device: &Device) -> Result<()> {
    let (cx, rng) = (&Context::new(device)?, &mut Rng::with_seed(1));
    for (turn, format) in FORMATS.into_iter().enumerate() {
        let (shape, symmetry) =
            if turn % 5 == 4 { ((9, 9), Symmetry::Symmetric(Triangle::Upper)) } else { ((9, 13), Symmetry::General) };
        let parts = stored::random(rng, format, shape, 9, (0, if turn < 2 { Dtype::C64 } else { Dtype::F64 }))?
            .with_symmetry(symmetry);
        edits(cx, rng, Matrix::upload(cx, parts.view())?.view(), &table(&parts))
            .with_context(|| format!("{parts:?}"))?;
    }
    let a = from_rows(cx, &[[1.0, 2.0]])?;
    refused(a.view().with_identity_rows(cx, cx.upload(&[1][..])?.view()), "rows[0] is 1")?;
    refused(a.view().scale_by(cx, Axis::Columns, cx.zeros(Dtype::F64, 1)?.view()), "2 columns need as many factors")?;
    refused(a.view().scale(cx, c64::I), "is not a value of f64")?;
    same(integers(cx, &a.view().diagonal(cx, i64::MIN)?)?, vec![], "a far diagonal")
}

fn pruning_at_the_edges(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    same(from_rows(cx, &[[1.0, 1e-9]])?.view().prune(cx, 1e-6)?.nnz(), 1, "a small entry")?;
    let odd = from_rows(cx, &[[f64::NAN, f64::INFINITY, -1.0, 1.0 + f64::EPSILON]])?;
    same([odd.view().prune(cx, 1.0)?.nnz(), odd.view().prune_percent(cx, 100.0)?.nnz()], [3, 1], "NaN stays")?;
    same(odd.view().is_finite(cx)?, false, "finite")?;
    let huge = [c64::new(3e300, -4e300), c64::new(3e-300, 4e-300)];
    let complex = Matrix::upload(cx, Parts::vector(2, &[0, 1][..], &huge[..]))?;
    for (threshold, kept) in [(5.1e300, 0), (4.9e300, 1), (5.1e-300, 1), (4.9e-300, 2)] {
        same(complex.view().prune(cx, threshold)?.nnz(), kept, threshold)?;
    }

    let row = [5.0, -1.0, 0.0, 3.0, -3.0, 0.0, 2.0];
    let (sparse, dense) =
        (from_rows(cx, &[row])?, Matrix::upload(cx, Parts::dense((1, 7), Order::RowMajor, &row[..]))?);
    for (a, percent, least) in [
        (&sparse, 0.0, 1.0),
        (&sparse, 20.0, 2.0),
        (&sparse, 21.0, 3.0),
        (&sparse, 60.0, 5.0),
        (&dense, 25.0, 1.0),
        (&dense, 40.0, 2.0),
    ] {
        let expected = row.map(|value: f64| if value.abs() >= least { value } else { 0.0 });
        same(
            to_rows(cx, a.view().prune_percent(cx, percent)?.view())?,
            vec![expected.to_vec()],
            (a.format(), percent),
        )?;
    }
    refused(sparse.view().prune(cx, f64::NAN), "must be zero or more")?;
    refused(sparse.view().prune_percent(cx, 101.0), "from 0 to 100")
}

fn the_last_block_is_padded(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let blocks = |a: Matrix, size| {
        a.view().convert(cx, Target { base: Some(Base::One), ..Format::Bsr(Block::new(size, size)).into() })
    };
    let mut a = blocks(from_rows(cx, &[[2.0]])?, 3)?;
    a.pad_diagonal(cx, 7)?;
    same(integers(cx, a.view().parts().values)?, vec![2, 0, 0, 0, 7, 0, 0, 0, 7], "the block")?;
    refused(blocks(from_rows(cx, &[[1.0, 0.0, 1.0], [0.0; 3], [1.0, 0.0, 0.0]])?, 2)?.pad_diagonal(cx, 1), "not stored")
}
