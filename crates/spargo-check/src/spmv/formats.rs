//! Products with every format, with one triangle, and with part of a matrix.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Array, Base, Block, Context, Device,
    Dtype::{self, *},
    Format, HostVec, Layout, Matrix, MatrixRef, Number, Op, Order, Parts, Storage, Strided, Symmetry, Triangle, c64,
    spmv::{self, Operands, Packed, PlanOptions},
};

use super::{Mode, problem::Problem, random_array};
use crate::{
    is_vulkan, list_checks, refused, same,
    stored::{self, FORMATS, integers, whole_numbers},
};

list_checks! {
    All: products_with_every_format, products_with_one_triangle, long_and_wide_blocks, products_that_failed_elsewhere, masked_block_products,
        dense_times_sparse_vector, unvalidated_formats_harm_nothing;
    Cuda: every_format_is_captured, formats_with_wide_addresses;
}

/// Each mode, and one-shot again with what validation learns of the order.
fn check(cx: &mut Context, problem: &Problem, modes: &[Mode]) -> Result<()> {
    problem.check(cx, modes)?;
    let a = Matrix::new(cx, problem.upload(cx)?)?;
    let result = problem.result_of(cx, |cx, operands| spmv::one_shot(cx, problem.op, a.view(), operands))?;
    problem
        .judge(&problem.expected(), result)
        .with_context(|| format!("validated {:?}, op {:?}", problem.a, problem.op))
}

fn formats(cx: &mut Context, shapes: &[(usize, usize)], types: &[[Dtype; 3]]) -> Result<()> {
    let (rng, mut turn) = (&mut Rng::with_seed(1), 0);
    for &shape in shapes {
        for format in FORMATS.into_iter().chain(Format::Vector.check(shape).is_ok().then_some(Format::Vector)) {
            for transposes in [false, true] {
                let (own, indices) = (types[turn % types.len()], if types.len() > 1 { turn } else { 0 });
                let a = stored::random(rng, format, shape, 12, (indices, own[0]))?;
                let op = Op::new(transposes, rng.bool());
                check(cx, &Problem::around(rng, a, op, own)?, &Mode::DEFAULTS[..if types.len() > 1 { 2 } else { 3 }])?;
                turn += 1;
            }
        }
    }
    Ok(())
}

fn products_with_every_format(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let shapes = [(71, 53), (0, 3), (9, 1), (3, 0), (1, 9), (700, 1100)];
    formats(cx, &shapes[..if is_vulkan(device) { 3 } else { shapes.len() }], &[[F64; 3]])?;
    let types = [[C64; 3], [F16; 3], [F32, C32, C32], [I8, I8, I32], [C32; 3]];
    formats(cx, &shapes[..1], &types[..if is_vulkan(device) { 2 } else { types.len() }])?;
    if is_vulkan(device) {
        return Ok(());
    }
    // Enough rows for threads, and for the triplets to be compressed.
    let rng = &mut Rng::with_seed(2);
    FORMATS[2..12].iter().chain([&Format::Coo; 3]).try_for_each(|&format| {
        let a = stored::random(rng, format, (30_001, 9001), 12, (0, F64))?;
        check(cx, &Problem::around(rng, a, Op::None, [F64; 3])?, &[])
    })
}

fn formats_with_wide_addresses(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    cx.force_wide_addresses()?;
    formats(cx, &[(71, 53)], &[[F64; 3]])
}

fn products_with_one_triangle(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(3));
    let symmetries = [Triangle::Lower, Triangle::Upper]
        .map(|triangle| [Symmetry::Hermitian(triangle), Symmetry::Symmetric(triangle)]);
    for turn in 0..if is_vulkan(device) { 1 } else { 4 } * FORMATS.len() {
        let (format, symmetry) =
            (FORMATS[turn % FORMATS.len()], symmetries.as_flattened()[(turn + turn / FORMATS.len()) % 4]);
        let (a, op) =
            (stored::random(rng, format, (23, 23), 12, (0, C64))?.with_symmetry(symmetry), Op::ALL[rng.usize(..4)]);
        let mut problem = Problem::around(rng, a, op, [C64; 3])?;
        check(cx, &problem, &Mode::DEFAULTS)?;

        let a = Matrix::new(cx, problem.upload(cx)?)?;
        let mut plan = Packed::new(cx, op, a.view(), PlanOptions { updatable: true, strategy: None })?;
        problem.a.values = whole_numbers(rng, C64, a.nnz())?;
        plan.update(cx, &cx.upload(problem.a.values.view())?)?;
        problem
            .judge(&problem.expected(), problem.result_of(cx, |cx, operands| plan.run(cx, operands))?)
            .with_context(|| format!("updated {format:?}"))?;
    }
    Ok(())
}

/// Rows for a few lanes, a plane and a cube, and blocks of the sizes that have their own code.
fn long_and_wide_blocks(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(4));
    for block in [Block::new(2, 2), Block { order: Order::ColumnMajor, ..Block::new(4, 4) }, Block::new(5, 19)] {
        let mut offsets = vec![0];
        (0..900).for_each(|row| {
            offsets.push(
                offsets[row]
                    + if row % 400 == 1 {
                        1500
                    } else if row % 97 < 2 {
                        70
                    } else {
                        2
                    },
            )
        });
        let (len, shape) = (offsets[900] as usize, (900 * block.height - 1, 100 * block.width - 1));
        let indices: Vec<i32> = (0..len).map(|_| rng.i32(0..100)).collect();
        for op in [Op::None, Op::Transpose] {
            let layout = Layout::Bsr { block, offsets: offsets.clone().into(), indices: indices.clone().into() };
            let a = Parts::new(shape, layout, random_array(rng, F64, len * block.area())?);
            Problem::around(rng, a, op, [F64; 3])?.check(cx, &[Mode::OneShot])?;
        }
    }
    for (shape, order) in
        [((3, 9000), Order::RowMajor), ((3, 9000), Order::ColumnMajor), ((9000, 3), Order::ColumnMajor)]
    {
        let a = Parts::dense(shape, order, random_array(rng, F64, 27_000)?);
        Problem::around(rng, a, Op::None, [F64; 3])?.check(cx, &[Mode::OneShot])?;
    }
    Ok(())
}

fn products_that_failed_elsewhere(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let mut expect = |a: Parts<HostVec>, op, x: &[c64], expected: &[c64]| {
        let problem = Problem::plain(a, op, x.to_vec().into(), C64)?;
        Mode::DEFAULTS
            .into_iter()
            .try_for_each(|mode| same(&problem.result(cx, mode)?.into_vec::<c64>()?[..], expected, (mode, &problem.a)))
    };
    let (zero, one, i) = (c64::ZERO, c64::ONE, c64::I);
    expect(
        Parts::coo((2, 2), vec![0, 1, 0], vec![0, 0, 1], vec![one, 2.0 * one, 4.0 * one]),
        Op::None,
        &[one; 2],
        &[5.0 * one, 2.0 * one],
    )?;
    expect(Parts::coo((1, 1), vec![0, 0], vec![0, 0], vec![one, 2.0 * one]), Op::None, &[one], &[3.0 * one])?;
    expect(
        Parts::csc((2, 2), vec![0, 0, 1], vec![0], vec![one + 2.0 * i]),
        Op::Adjoint,
        &[one, zero],
        &[zero, one - 2.0 * i],
    )?;
    expect(Parts::csc((1, 1), vec![0, 1], vec![0], vec![i]), Op::Adjoint, &[one], &[-i])?;
    let half =
        Parts::csr((3, 3), vec![0, 1, 3, 5], vec![0, 0, 1, 1, 2], [2.0, -1.0, 2.0, -1.0, 2.0].map(c64::from).to_vec());
    expect(half.with_symmetry(Symmetry::Symmetric(Triangle::Lower)), Op::None, &[one; 3], &[one, zero, one])?;

    // Triplets in any order are summed without atomics.
    let len = if is_vulkan(device) { 5000 } else { 100_000 };
    let (cols, values): (Vec<i32>, Vec<f64>) = (0..len).map(|col| (col, 1.0 / f64::from(col + 1))).unzip();
    let row = Problem::plain(
        Parts::coo((1, cols.len()), vec![0; cols.len()], cols, values),
        Op::None,
        vec![1.0; len as usize].into(),
        F64,
    )?;
    let results = (0..if is_vulkan(device) { 2 } else { 200 })
        .map(|_| Ok(row.result(cx, Mode::OneShot)?.into_vec::<f64>()?))
        .collect::<Result<Vec<_>>>()?;
    ensure!(results.iter().all(|result| *result == results[0]), "a row of triplets changes between runs");
    Ok(())
}

fn masked_block_products(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    // Three block rows, of which the last is cut short, each with the blocks [[1], [2]] and [[10], [20]].
    let layout =
        Layout::Bsr { block: Block::new(2, 1), offsets: vec![1, 3, 5, 7].into(), indices: [1, 2].repeat(3).into() };
    let a = Matrix::upload(
        cx,
        Parts::<HostVec>::new((5, 2), layout, [1.0, 2.0, 10.0, 20.0].repeat(3)).in_base(Base::One).view(),
    )?;
    let mask = |rows: &[i32]| Matrix::upload(cx, Parts::vector(3, rows, rows).in_base(Base::One));
    let (ends, x, mask, twice) =
        (cx.upload(&[2, 5, 7][..])?, cx.upload(&[1.0; 2][..])?, mask(&[3, 1])?, mask(&[1, 1])?);
    for (ends, expected) in [(None, [122, 144, 100, 100, 122]), (Some(ends.view()), [102, 104, 100, 100, 122])] {
        let (pattern, mut y) = (mask.view().pattern(cx)?, cx.upload(&[100.0; 5][..])?);
        spmv::masked(cx, a.view(), pattern, ends, Operands::new(&x, &mut y).scaled(2, 1))?;
        same(integers(cx, &y)?, expected.to_vec(), ends)?;
    }
    let (pattern, mut y) = (twice.view().pattern(cx)?, cx.zeros(F64, 5)?);
    refused(spmv::masked(cx, a.view(), pattern, None, Operands::new(&x, &mut y)), "the mask names an element twice")
}

fn dense_times_sparse_vector(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(5));
    for (order, op, entries) in [
        (Order::RowMajor, Op::None, 9),
        (Order::ColumnMajor, Op::None, 300),
        (Order::RowMajor, Op::Adjoint, 9),
        (Order::RowMajor, Op::None, 0),
    ] {
        let (a, len) = (stored::random(rng, Format::Dense(order), (37, 21), 0, (0, C64))?, op.shape(37, 21).1);
        let x = stored::random(rng, Format::Vector, (len, 1), entries, (0, C64))?;
        let mut dense = vec![c64::ZERO; len];
        stored::table(&x).into_iter().for_each(|((row, _), value)| dense[row] = value);
        let problem =
            Problem { x: Strided::whole(dense.into()), alpha: 2.into(), ..Problem::around(rng, a, op, [C64; 3])? };
        let (a, x) = (Matrix::new(cx, problem.upload(cx)?)?, Matrix::upload(cx, x.view())?);
        let run = |cx: &mut Context, Operands { alpha, beta, y, .. }: Operands<'_>| {
            spmv::dense_by_sparse(cx, op, a.view(), x.view(), (alpha, beta), y)
        };
        problem
            .judge(&problem.expected(), problem.result_of(cx, run)?)
            .with_context(|| format!("{order:?}, op {op:?}"))?;
    }
    Ok(())
}

/// Under a memory checker this also shows that no kernel leaves its arrays.
fn unvalidated_formats_harm_nothing(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(6));
    for (format, op) in FORMATS[1..12].iter().flat_map(|&format| [(format, Op::None), (format, Op::Transpose)]) {
        let mut a = stored::random(rng, format, (71, 53), 12, (0, F64))?;
        a.structure.layout = a.structure.layout.map(|_, mut array| {
            for _ in 0..5 {
                let (position, garbage) =
                    (rng.usize(..array.len()), [rng.i32(..), i32::MIN, rng.i32(0..500), i32::MAX][rng.usize(..4)]);
                array.view_mut().set(position, Number::from(garbage));
            }
            array
        });
        let problem = Problem::around(rng, a, op, [F64; 3])?;
        let arrays = problem.upload(cx)?;
        let a = MatrixRef::unvalidated(arrays.map(Array::view))?;
        let result = problem.result_of(cx, |cx, operands| spmv::one_shot(cx, op, a, operands))?;
        ensure!(problem.keeps_surroundings(result), "{format:?} wrote outside y");
        refused(a.convert(cx, Format::Csr), "but must be")?;
    }
    Ok(())
}

fn every_format_is_captured(device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(7);
    for (turn, format) in FORMATS.into_iter().enumerate() {
        let (a, op) = (stored::random(rng, format, (71, 71), 12, (0, F64))?, Op::ALL[turn % 2]);
        let a = if turn % 3 == 0 { a.with_symmetry(Symmetry::Symmetric(Triangle::Lower)) } else { a };
        let problem = Problem { beta: 0.into(), ..Problem::around(rng, a, op, [F64; 3])? };
        for mode in Mode::DEFAULTS {
            let cx = &mut Context::new(device)?;
            let (a, x, mut y) =
                (problem.upload(cx)?, cx.upload(problem.x.data.view())?, cx.upload(problem.y.data.view())?);
            let product = mode.prepare(cx, op, MatrixRef::new(cx, a.map(Array::view))?)?;
            let graph = cx.capture(|cx| {
                product.run(
                    cx,
                    Operands::strided(problem.x.with(x.view()), problem.y.with(y.view_mut())).scaled(problem.alpha, 0),
                )
            })?;
            // SAFETY: the arrays, the plan and the context are all still alive.
            unsafe { graph.replay() }?;
            problem.judge(&problem.expected(), cx.download(&y)?).with_context(|| format!("{format:?}, {mode:?}"))?;
        }
    }
    Ok(())
}
