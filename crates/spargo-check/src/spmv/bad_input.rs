//! Input that must be refused with its cause, or survived.

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use spargo::{
    Array, Base, Context, Csr, Device, Dtype, Error, HostVec, Layout, Matrix, MatrixRef, Number, Op, Storage, Strided,
    c64,
    spmv::{self, Operands, Packed, PlanOptions},
};

use super::{
    Mode,
    cases::matrix,
    problem::{INDEX_TYPES, Problem},
};
use crate::{list_checks, patterns::Rows, refused};

list_checks! {
    All: invalid_patterns_name_their_entry, wrong_operands_are_refused, unvalidated_garbage_harms_nothing,
        exhausted_memory_is_an_error;
}

fn invalid_patterns_name_their_entry(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let expect = |cols, offsets: &[i64], indices: &[i64], base, words| {
        INDEX_TYPES.into_iter().try_for_each(|types| {
            let narrow = |array: &[i64], dtype| spargo::HostSlice::from(array).cast(dtype);
            let (rows, values) = (offsets.len() - 1, vec![5.0; indices.len()]);
            let a = Csr::<HostVec>::new(rows, cols, narrow(offsets, types.0)?, narrow(indices, types.1)?, values)
                .in_base(base);
            refused(Matrix::upload(cx, a.view()), words)?;
            let arrays = a.try_map(|array| cx.upload(array.view()))?;
            let unvalidated = MatrixRef::unvalidated(arrays.map(Array::view))?;
            Mode::DEFAULTS[1..].iter().try_for_each(|mode| refused(mode.prepare(cx, Op::None, unvalidated), words))
        })
    };
    expect(2, &[0, 1], &[2], Base::Zero, "indices[0] is 2, but must be one of 2 columns in base 0")?;
    expect(2, &[0, 1], &[-1], Base::Zero, "indices[0] is -1")?;
    expect(0, &[0, 1], &[0], Base::Zero, "indices[0] is 0")?;
    expect(2, &[1, 3], &[2, 0], Base::One, "indices[1] is 0")?;
    expect(1, &[0, 1], &[0], Base::One, "offsets[0] is 0, but must be 1, the declared base")?;
    expect(1, &[1, 2], &[1], Base::Zero, "offsets[0] is 1, but must be 0")?;
    expect(2, &[0, 2, 1, 0], &[0, 1], Base::Zero, "offsets[2] is 1, but must be at least the offset before it, 2")?;
    expect(2, &[0, 3], &[0, 1], Base::Zero, "offsets[1] is 3, but must be at most 2")?;
    let mut long = vec![0; 9000];
    (long[5000], long[8000]) = (7, 9);
    expect(7, &[0, 9000], &long, Base::Zero, "indices[5000] is 7")?;

    let upload = |a: Csr<HostVec>| Matrix::upload(cx, a.view());
    refused(upload(Csr::new(1, 2, vec![0i64, 1], vec![1i64 << 32], vec![1.0])), "indices[0] is 4294967296")?;
    refused(upload(Csr::new(2, 2, vec![0, 1], vec![0], vec![1.0])), "2 rows need 3 offsets, not 2")?;
    refused(upload(Csr::new(1, 2, vec![0, 2], vec![0, 1], vec![1.0])), "2 entries, but there are 1 values")?;
    refused(upload(Csr::new(1, 2, vec![0, 1], vec![0i64], vec![1.0])), "not i32/i64")?;
    refused(upload(Csr::new(1, 1 << 32, vec![0, 1], vec![0], vec![1.0])), "use 64-bit indices")
}

fn wrong_operands_are_refused(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let a = Matrix::upload(cx, matrix(3, &[&[(0, 1.0)], &[(2, 1.0)]])?.view())?;
    let (x, complex) = (cx.zeros(Dtype::F64, 3)?, cx.zeros(Dtype::C64, 3)?);
    let (mut y, mut narrow) = (cx.upload(&[7.0, 7.0][..])?, cx.zeros(Dtype::F32, 2)?);
    for mode in Mode::DEFAULTS {
        let product = mode.prepare(cx, Op::None, a.view())?;
        refused(
            product.run(cx, Operands::new(x.view().slice(0..2)?, &mut y)),
            "x needs 3 elements and y 2, but x has 2",
        )?;
        refused(product.run(cx, Operands::new(&x, &mut narrow)), "A is f64, which a product into f32 cannot hold")?;
        refused(product.run(cx, Operands::new(&complex, &mut y)), "x is c64")?;
        refused(product.run(cx, Operands::new(&x, &mut y).scaled(c64::I, 0)), "alpha is 0+1i")?;
        for (first, stride) in [(1, 1), (0, -1), (0, isize::MAX), (usize::MAX, 1)] {
            let outside = Strided { data: x.view(), len: 3, first, stride };
            refused(product.run(cx, Operands::strided(outside, Strided::whole(y.view_mut()))), "its array has 3")?;
        }
        let overlapping = Strided { data: y.view_mut(), len: 2, first: 0, stride: 0 };
        refused(product.run(cx, Operands::strided(Strided::whole(x.view()), overlapping)), "y has stride 0")?;
        if device.threads().is_none() {
            refused(product.run(cx, Operands::new(&[0.0; 3][..], &mut y)), "an operand is on cpu")?;
        }
    }
    refused(a.spmv(cx, Op::Transpose, Operands::new(&x, &mut y)), "op(A) is 3 × 2")?;
    refused(Packed::new(cx, Op::None, a.view(), PlanOptions::default())?.update(cx, &x), "make it updatable")?;
    ensure!(cx.to_vec::<f64>(&y)? == [7.0, 7.0], "a refused call changed y");
    Ok(())
}

/// Under a memory checker this also shows that no kernel leaves its arrays.
fn unvalidated_garbage_harms_nothing(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let rng = &mut Rng::with_seed(11);
    let pattern = Rows::mixed(rng, 40_000);
    for round in 0..12 {
        let op = Op::ALL[round % 2];
        let mut problem = Problem::random(rng, &pattern, op, INDEX_TYPES[0], [Dtype::F64; 3])?;
        let Layout::Csr { offsets, indices } = &mut problem.a.structure.layout else { bail!("not CSR") };
        let array = if round % 3 == 0 { indices } else { offsets };
        for _ in 0..[3, 300][round / 6] {
            let garbage = [rng.i32(..), rng.i32(..0), rng.i32(0..50_000), i32::MAX][rng.usize(..4)];
            let position = rng.usize(..array.len());
            array.view_mut().set(position, Number::from(garbage));
        }
        let (a, y) = (problem.upload(cx)?, &problem.y);
        let a = MatrixRef::unvalidated(a.map(Array::view))?;
        let result = problem.result_of(cx, |cx, operands| spmv::one_shot(cx, op, a, operands))?;
        ensure!(problem.keeps_surroundings(result), "round {round} wrote outside y, {y:?}");
        // The workspace that it used must still serve.
        Problem::random(rng, &pattern, Op::None, INDEX_TYPES[0], [Dtype::F64; 3])?.check(cx, &Mode::DEFAULTS[..2])?;
    }
    Ok(())
}

fn exhausted_memory_is_an_error(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    for len in [1 << 50, usize::MAX] {
        let result = cx.zeros(Dtype::C64, len);
        ensure!(
            matches!(result, Err(Error::OutOfMemory { .. } | Error::Unsupported(_))),
            "{len} elements give {result:?}"
        );
    }
    // The transpose of this matrix would need more offsets than any memory holds.
    let wide = Matrix::upload(cx, Csr::<HostVec>::new(1, 1 << 50, vec![0i64, 1], vec![5i64], vec![1.0]).view())?;
    let result = wide.prepare(cx, Op::Transpose).map(drop);
    ensure!(matches!(result, Err(Error::OutOfMemory { .. } | Error::Unsupported(_))), "packing gives {result:?}");
    ensure!(cx.to_vec::<f64>(&cx.zeros(Dtype::F64, 1)?)? == [0.0], "the context no longer works");
    Ok(())
}
