//! Sparse vectors with dense ones.

use anyhow::Result;
use fastrand::Rng;
use spargo::{
    Array, Base, Context, Device, Dtype, Format, Matrix, Parts, Strided, ViewMut, c64, f16,
    reference::{self, SpmvOperands},
    vector,
};

use crate::{
    list_checks, refused, same,
    spmv::{compare, random_array},
    stored,
};

list_checks! {
    All: sparse_vector_updates, sparse_dot_products;
}

/// Four elements, backwards and two apart, so that element `i` is at `6 − 2i`.
fn spaced(array: &mut Array) -> Strided<ViewMut<'_>> {
    Strided { data: array.view_mut(), len: 4, first: 6, stride: -2 }
}

fn sparse_vector_updates(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let vector =
        |indices: &[i32], values: &[f64]| Matrix::upload(cx, Parts::vector(4, indices, values).in_base(Base::One));
    let (x, repeated) = (vector(&[4, 2], &[1.0, 2.0])?, vector(&[2, 4, 2], &[5.0, 1.0, -3.0])?);
    let after = |work: &mut dyn FnMut(Strided<ViewMut<'_>>) -> spargo::Result<()>| -> Result<Vec<f64>> {
        let mut y = cx.upload(&[40.0, 9.0, 30.0, 9.0, 20.0, 9.0, 10.0][..])?;
        work(spaced(&mut y))?;
        Ok(cx.to_vec(&y)?)
    };
    for x in [x.view(), repeated.view()] {
        same(after(&mut |y| vector::axpby(cx, 3, x, 1, y))?, vec![43.0, 9.0, 30.0, 9.0, 26.0, 9.0, 10.0], "axpyi")?;
        same(after(&mut |y| vector::axpby(cx, 1, x, 0.5, y))?, vec![21.0, 9.0, 15.0, 9.0, 12.0, 9.0, 5.0], "axpby")?;
        same(after(&mut |y| vector::axpby(cx, 1, x, 0, y))?, vec![1.0, 9.0, 0.0, 9.0, 2.0, 9.0, 0.0], "β of zero")?;
        same(after(&mut |y| vector::scatter(cx, x, y))?, vec![1.0, 9.0, 30.0, 9.0, 2.0, 9.0, 10.0], "scatter")?;
    }
    let (pattern, mut values) = (repeated.view().pattern(cx)?, cx.zeros(Dtype::F64, 3)?);
    same(
        after(&mut |y| vector::gather_and_clear(cx, y, pattern, values.view_mut()))?,
        vec![0.0, 9.0, 30.0, 9.0, 0.0, 9.0, 10.0],
        "cleared",
    )?;
    same(cx.to_vec::<f64>(&values)?, vec![20.0, 40.0, 20.0], "gathered")?;

    let (turn, mut y) = ((2.into(), 3.into()), cx.zeros(Dtype::F64, 7)?);
    refused(vector::rotate(cx, pattern, values.view_mut(), spaced(&mut y), turn), "x names an element twice")?;
    let (pattern, mut values) = (x.view().pattern(cx)?, cx.upload(&[1.0, 2.0][..])?);
    same(
        after(&mut |y| vector::rotate(cx, pattern, values.view_mut(), y, turn))?,
        vec![77.0, 9.0, 30.0, 9.0, 34.0, 9.0, 10.0],
        "rotated y",
    )?;
    same(cx.to_vec::<f64>(&values)?, vec![122.0, 64.0], "rotated x")?;

    let (bytes, mut two) = (cx.upload(&[1i8, -2, 3, -4][..])?, cx.zeros(Dtype::I8, 2)?);
    vector::gather(cx, Strided::whole(bytes.view()), pattern, two.view_mut())?;
    same(cx.to_vec::<i8>(&two)?, vec![-4, -2], "bytes")?;
    let (half, mut halves) =
        (Matrix::upload(cx, Parts::vector(2, &[1][..], &[f16::ONE][..]))?, cx.upload(&[f16::NAN; 2][..])?);
    vector::axpby(cx, 2, half.view(), 0, Strided::whole(halves.view_mut()))?;
    same(cx.to_vec::<f16>(&halves)?, vec![f16::ZERO, f16::from_f32(2.0)], "halves")?;
    refused(vector::scatter(cx, x.view(), Strided::whole(y.view_mut())), "x has 4 elements, but y has 7")?;
    refused(vector::axpby(cx, c64::I, x.view(), 1, spaced(&mut y)), "alpha is")?;
    refused(vector::gather(cx, Strided::whole(bytes.view()), pattern, values.view_mut()), "x is f64, but y is i8")
}

fn sparse_dot_products(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(1));
    for (dtype, sum, entries) in [
        (Dtype::F64, Dtype::F64, 0),
        (Dtype::F64, Dtype::F64, 30_000),
        (Dtype::C64, Dtype::C64, 50),
        (Dtype::I8, Dtype::I32, 700),
    ] {
        let (parts, y) =
            (stored::random(rng, Format::Vector, (900, 1), entries, (0, dtype))?, random_array(rng, dtype, 900)?);
        let (x, there) = (Matrix::upload(cx, parts.view())?, cx.upload(y.view())?);
        for op in [spargo::Op::Transpose, spargo::Op::Adjoint] {
            let mut result = cx.zeros(sum, 1)?;
            vector::dot(cx, op.conjugates(), x.view(), Strided::whole(there.view()), result.view_mut())?;
            let result = cx.download(&result)?;
            compare(
                &reference::spmv(op, parts.view(), &SpmvOperands::new(y.view(), result.view())),
                Strided::whole(result.view()),
            )?;
        }
    }
    Ok(())
}
