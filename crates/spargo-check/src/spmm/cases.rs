//! Small inputs on which other libraries have failed, and bad input.

use anyhow::{Result, ensure};
use fastrand::Rng;
use spargo::{
    Array, Block, Context, Device, Dtype, Format, HostVec, Matrix, MatrixRef, Number, Op, Order, Parts, Storage, View,
    ViewMut,
    spmm::{self, Batch, Batched, Dense, Factors, Operands},
};

use super::{Product, problem::Problem};
use crate::{
    alone, is_vulkan, list_checks, refused, same,
    spmv::Mode,
    stored::{FORMATS, from_rows},
};

list_checks! {
    All: spmm_applies_beta, spmm_with_odd_layouts, spmm_past_grid_limits, spmm_sums_halves_widely, spmm_repeats_its_bits, spmm_refuses_bad_operands, spmm_survives_invalid_patterns;
    Cuda: spmm_refuses_overlap, spmm_under_capture;
    Large: spmm_past_two_billion_elements;
}

fn by_rows<S>(shape: (usize, usize), data: S) -> Dense<S> {
    Dense::new(shape, Order::RowMajor, data)
}

/// Fails unless every mode leaves `expected` in the array that held `c`.
fn gives(
    cx: &mut Context,
    a: &Matrix,
    b: Dense<&[f64]>,
    (beta, c): (i32, Dense<&[f64]>),
    expected: &[f64],
) -> Result<()> {
    Mode::DEFAULTS.into_iter().try_for_each(|mode| {
        let (input, mut output) = (cx.upload(b.data)?, cx.upload(c.data)?);
        Product::new(cx, mode, Op::None, a.view())?.run(
            cx,
            1,
            Operands::new(b.with(input.view()), c.with(output.view_mut())).scaled(1, beta),
        )?;
        same(&cx.to_vec::<f64>(&output)?[..], expected, (mode, a.format()))
    })
}

fn spmm_applies_beta(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let two = from_rows(cx, &[[2.0]])?;
    for format in FORMATS {
        let a = two.view().convert(cx, format)?;
        gives(cx, &a, by_rows((1, 2), &[1.0, 3.0]), (0, by_rows((1, 2), &[f64::NAN, f64::INFINITY])), &[2.0, 6.0])?;
    }
    for format in [Format::Csr, Format::Csc, Format::Coo] {
        let (empty, thin) = (
            from_rows(cx, &[[0.0; 2]; 2])?.view().convert(cx, format)?,
            from_rows(cx, &[[], []])?.view().convert(cx, format)?,
        );
        gives(cx, &empty, by_rows((2, 1), &[1.0; 2]), (0, by_rows((2, 1), &[f64::NAN; 2])), &[0.0; 2])?;
        gives(cx, &empty, by_rows((2, 2), &[1.0; 4]), (0, by_rows((2, 2), &[f64::NAN; 4])), &[0.0; 4])?;
        gives(cx, &thin, by_rows((0, 2), &[]), (2, by_rows((2, 2), &[3.0, 0.0, 1.0, 2.0])), &[6.0, 0.0, 2.0, 4.0])?;
    }
    Ok(())
}

fn spmm_with_odd_layouts(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let block = from_rows(cx, &[[1.0, 2.0], [3.0, 4.0]])?.view().convert(cx, Format::Bsr(Block::new(2, 2)))?;
    let padded = Dense::padded((1, 2), Order::ColumnMajor, 3, &[1.0, f64::NAN, f64::NAN, 1.0][..])?;
    gives(cx, &block, padded.op(Op::Transpose), (0, by_rows((2, 1), &[9.0; 2])), &[3.0, 7.0])?;
    let identity = from_rows(cx, &[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])?;
    let shifted = Dense { first: 1, ..by_rows((3, 2), &[9.0; 8][..]) };
    gives(cx, &identity, by_rows((3, 2), &[1.0; 6]), (0, shifted), &[9.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 9.0])?;
    let repeats = Matrix::upload(cx, Parts::coo((1, 1), &[0, 0][..], &[0, 0][..], &[1.0, 2.0][..]))?;
    gives(cx, &repeats, by_rows((1, 2), &[1.0; 2]), (0, by_rows((1, 2), &[9.0; 2])), &[3.0; 2])?;

    // [[1, 10], [100, 1000]] times the block.
    let (b, mut c) = (cx.upload(&[1.0, 10.0, 100.0, 1000.0][..])?, cx.zeros(Dtype::F64, 4)?);
    let (op, operands) = Operands::new(by_rows((2, 2), b.view()), by_rows((2, 2), c.view_mut())).on_the_left(Op::None);
    block.spmm(cx, op, operands)?;
    same(cx.to_vec::<f64>(&c)?, vec![31.0, 42.0, 3100.0, 4200.0], "dense times sparse")?;

    // The second member's arrays start at an odd element.
    let (diagonal, values): (Vec<i32>, Vec<f64>) =
        (0..2002).map(|entry| (entry % 1001, f64::from(1 + entry / 1001))).unzip();
    let both = Parts::<spargo::HostSlice<'_>>::coo((1001, 1001), &diagonal[..], &diagonal[..], &values[..])
        .try_map(|array| cx.upload(array))?;
    let (b, mut c) = (cx.upload(&[1.0; 1001][..])?, cx.zeros(Dtype::F64, 2002)?);
    let batch = Batched::new(both.map(Array::view), Batch { count: 2, offsets: 0, indices: 1001, values: 1001 })?;
    spmm::one_shot(
        cx,
        Op::None,
        batch,
        Operands::new(by_rows((1001, 1), b.view()), by_rows((1001, 1), c.view_mut()).batched(1001)),
    )?;
    same(cx.to_vec::<f64>(&c)?, values, "two members back to back")
}

/// `A` times ones, with `members` members, into an array of the same type.
fn times_ones(cx: &mut Context, a: &Matrix, members: usize, cols: usize) -> Result<Array> {
    let ((rows, inner), dtype) = (a.shape(), a.dtype());
    let b = cx.upload(HostVec::collect(dtype, (0..inner * cols).map(|_| Number::Int(1)))?.view())?;
    let mut c = cx.zeros(dtype, members * rows * cols)?;
    let operands = Operands::new(
        by_rows((inner, cols), b.view()),
        by_rows((rows, cols), c.view_mut()).batched((rows * cols) as isize),
    );
    spmm::one_shot(cx, Op::None, Batched::repeating(a.view(), members), operands)?;
    Ok(c)
}

fn spmm_past_grid_limits(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let steps: Vec<i32> = (0..=1 << 24).collect();
    let cases = [
        (Matrix::upload(cx, Parts::csr((1, 1), &[0, 1][..], &[0][..], &[2f32][..]))?, 1_048_561),
        (
            Matrix::upload(
                cx,
                Parts::csr((1 << 24, 1 << 24), &steps[..], &steps[..1 << 24], &vec![2f32; 1 << 24][..]),
            )?,
            1,
        ),
        (
            Matrix::upload(cx, Parts::dense((2, 2), Order::RowMajor, &[1f32; 4][..]))?
                .view()
                .convert(cx, Format::Bsr(Block::new(2, 2)))?,
            1 << 22,
        ),
    ];
    for (a, cols) in cases {
        let c = times_ones(cx, &a, 1, cols)?;
        same(cx.to_vec::<f32>(&c)?.iter().position(|&element| element != 2.0), None, (a.shape(), cols))?;
    }
    Ok(())
}

fn spmm_past_two_billion_elements(device: &Device) -> Result<()> {
    let (_turn, cx) = (alone(), &mut Context::new(device)?);
    let a = Matrix::upload(cx, Parts::coo((32769, 1), &[32768][..], &[0][..], &[1f32][..]))?
        .view()
        .convert(cx, Format::Csr)?;
    let c = times_ones(cx, &a, 1, 1 << 16)?;
    for row in [0, 16384, 32767, 32768] {
        let found = cx.to_vec::<f32>(c.view().slice(row << 16..(row + 1) << 16)?)?;
        ensure!(found.iter().all(|&element| element == f32::from(row == 32768)), "row {row} is wrong");
    }
    same(cx.compact(&c)?.len(), 1 << 16, "elements that are not zero")
}

fn spmm_sums_halves_widely(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    for (dtype, len, format) in
        [(Dtype::F16, 4096, Format::Csr), (Dtype::Bf16, 512, Format::Csr), (Dtype::F16, 4096, Format::Csc)]
    {
        let ones = HostVec::collect(dtype, (0..len).map(|_| Number::Int(1)))?;
        let a = Matrix::upload(cx, Parts::dense((1, len), Order::RowMajor, ones.view()))?.view().convert(cx, format)?;
        for cols in [1, 3] {
            let c = times_ones(cx, &a, 2, cols)?;
            same(cx.download(&c)?.view().iter().collect(), vec![Number::Int(len as i64); 2 * cols], (dtype, format))?;
        }
    }
    Ok(())
}

fn spmm_repeats_its_bits(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(46));
    let full: Vec<f32> =
        (0..64 * 64).map(|at| if at % 2 == 0 { 1.0 } else { -1.0 } / (at / 64 + at % 64 + 1) as f32).collect();
    let long: Vec<f32> = (1..=100_000).map(|col| 1.0 / col as f32).collect();
    // Only a plan promises this of CSC, whose one-shot product is a transposed one.
    for (values, rows, format, cols, modes) in [(full, 64, Format::Csc, 1024, 1..3), (long, 1, Format::Coo, 4, 0..3)] {
        let a = Matrix::upload(cx, Parts::dense((rows, values.len() / rows), Order::RowMajor, &values[..]))?
            .view()
            .convert(cx, format)?;
        let problem =
            Problem::around(rng, &a.download(cx)?, Op::None, (1, cols), [Dtype::F32; 2], Some(Order::RowMajor))?;
        for &mode in &Mode::DEFAULTS[modes] {
            let product = Product::new(cx, mode, Op::None, a.view())?;
            let mut result = || problem.result_of(cx, |cx, operands| product.run(cx, 1, operands));
            let first = result()?;
            for _ in 0..if is_vulkan(device) { 3 } else { 200 } {
                ensure!(result()?.view().bytes() == first.view().bytes(), "{format:?} gave other bits in {mode:?}");
            }
        }
    }
    Ok(())
}

fn spmm_refuses_bad_operands(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let a = from_rows(cx, &[[1.0, 2.0, 0.0], [0.0, 0.0, 3.0]])?;
    let (input, mut output) = (cx.zeros(Dtype::F64, 6)?, cx.upload(&[7.0; 4][..])?);
    let (b, c) = (by_rows((3, 2), input.view()), by_rows((2, 2), ()));
    refused(Dense::<()>::padded((3, 2), Order::ColumnMajor, 2, ()), "the leading dimension is 2")?;
    let cases = [
        (b.op(Op::Transpose), c, "does not take a B of 2 × 3"),
        (b, Dense { cols: 1, ..c }, "to a C of 2 × 1"),
        (Dense { first: 1, ..b }, c, "but its array has 6"),
        (b, Dense { strides: (-2, 1), ..c }, "but its array has 4"),
        (b, Dense { strides: (1, 1), ..c }, "its elements overlap"),
        (Dense { strides: (isize::MAX, isize::MIN), ..b }, c, "but its array has 6"),
    ];
    for mode in Mode::DEFAULTS {
        let product = Product::new(cx, mode, Op::None, a.view())?;
        for (b, c, words) in cases {
            refused(product.run(cx, 1, Operands::new(b, c.with(output.view_mut()))), words)?;
        }
        refused(product.run(cx, 2, Operands::new(b, c.with(output.view_mut()))), "its elements overlap")?;
        refused(product.run(cx, 1, Operands::new(b, c.with(cx.zeros(Dtype::F32, 4)?.view_mut()))), "f32")?;
    }
    refused(Batched::new(a.view().parts(), Batch { values: 3, ..Batch::sharing(2) }), "do not fit in 3")?;
    let pattern = a.view().pattern(cx)?;
    refused(spmm::sddmm(cx, pattern, &mut output, Factors::new(b, b)), "do not give 2 × 3")?;
    refused(
        spmm::sddmm(cx, pattern, &mut cx.zeros(Dtype::I32, 3)?, Factors::new(c.with(b.data), b.op(Op::Transpose))),
        "i32",
    )?;
    same(cx.to_vec::<f64>(&output)?, vec![7.0; 4], "the output")
}

/// The results are meaningless, but what lies around them must stay.
fn spmm_survives_invalid_patterns(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(47));
    for _ in 0..10 {
        let mut wild = |len| cx.upload(&(0..len).map(|_| rng.i32(..) >> rng.u32(..32)).collect::<Vec<_>>()[..]);
        let (offsets, indices, values) = (wild(41)?, wild(900)?, cx.zeros(Dtype::F32, 900)?);
        let a = MatrixRef::unvalidated(Parts::<View<'_>>::csr((40, 40), &offsets, &indices, &values))?;
        let (b, mut c) = (cx.zeros(Dtype::F32, 320)?, cx.upload(&[7f32; 1000][..])?);
        let b = by_rows((40, 8), b.view());
        spmm::one_shot(cx, Op::None, a, Operands::new(b, by_rows((40, 8), c.view_mut())))?;
        spmm::sddmm(cx, a.parts().structure, c.view_mut().split_at(900)?.0, Factors::new(b, b.op(Op::Transpose)))?;
        same(&cx.to_vec::<f32>(&c)?[900..], &[7.0; 100], "what follows the output")?;
    }
    Ok(())
}

fn spmm_refuses_overlap(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let (a, array) = (from_rows(cx, &[[2.0]])?, cx.upload(&[1.0, 2.0, 3.0, 4.0][..])?);
    for (first, overlaps) in [(1, true), (2, false)] {
        // SAFETY: the array outlives the view, and the product is refused unless it writes only what nothing else uses.
        let c = unsafe { ViewMut::from_address(device, array.view().address().unwrap_or(0), Dtype::F64, 4) }?;
        let result = spmm::one_shot(
            cx,
            Op::None,
            a.view(),
            Operands::new(by_rows((1, 2), array.view()), Dense { first, ..by_rows((1, 2), c) }),
        );
        if overlaps { refused(result, "C overlaps an input")? } else { result? }
    }
    same(cx.to_vec::<f64>(&array)?, vec![1.0, 2.0, 2.0, 4.0], "operands back to back")
}

fn spmm_under_capture(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let a = from_rows(cx, &[[2.0; 600]])?.view().convert(cx, Format::Coo)?;
    for mode in Mode::DEFAULTS {
        let (product, mut b, mut c) =
            (Product::new(cx, mode, Op::None, a.view())?, cx.zeros(Dtype::F64, 1200)?, cx.zeros(Dtype::F64, 2)?);
        let graph = cx.capture(|cx| {
            product.run(cx, 1, Operands::new(by_rows((600, 2), b.view()), by_rows((1, 2), c.view_mut())))
        })?;
        cx.copy(&cx.upload(&[5.0; 1200][..])?, &mut b)?;
        // SAFETY: all that the graph uses is still alive.
        unsafe { graph.replay() }?;
        same(cx.to_vec::<f64>(&c)?, vec![6000.0; 2], mode)?;
    }
    Ok(())
}
