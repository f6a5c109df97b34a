//! Triangular solves against their residuals, and inputs on which other libraries have failed.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Base, Context, Device, Dtype, Format, HostVec, Isa, Matrix, Op, Order, Parts, Strided, Symmetry, Triangle, c64,
    krylov::{Method, Options, Stop},
    reference,
    spmm::Dense,
    triangular::{self, Diagonal, Sides, Solver, System},
};

use super::{FIELDS, KINDS, dominant, element, order, padding, rounding, sides, stored, triplets, wide};
use crate::{
    is_vulkan, list_checks,
    patterns::Rows,
    refused, same,
    spmv::{
        concurrency::slowly_write_five,
        problem::{INDEX_TYPES, csr},
    },
    stored::{FORMATS, Table, from_rows},
};

list_checks! {
    All: triangular_solves_of_any_pattern, triangular_solves_with_every_format, triangular_solves_that_failed_elsewhere,
        triangular_solves_of_long_chains, triangular_solves_take_any_bits, triangular_sweeps_converge, triangular_solves_refuse_bad_operands;
    Cpu: triangular_solves_with_any_threads;
    Cuda: triangular_solves_in_a_graph, triangular_solves_are_only_queued, triangular_solves_with_wide_addresses;
}

fn system(turn: usize) -> System {
    let diagonal = if turn % 5 == 3 { Diagonal::Unit } else { Diagonal::Stored };
    System { triangle: [Triangle::Lower, Triangle::Upper][turn % 2], diagonal, op: Op::ALL[turn / 3 % 4], dtype: None }
}

/// The matrix that `system` makes of `table`.
fn meant(table: &Table, order: usize, System { triangle, diagonal, op, .. }: System) -> Result<Parts<HostVec>> {
    let entries = table
        .iter()
        .filter(|((row, col), _)| triangle.diagonals(0).contains(&(*col as i64 - *row as i64)))
        .map(|(&(row, col), &value)| {
            let value = if row == col && diagonal == Diagonal::Unit { c64::ONE } else { value };
            (op.shape(row, col), if op.conjugates() { value.conj() } else { value })
        });
    triplets(&entries.collect::<Vec<_>>(), order, Dtype::C64)
}

/// Solves for `cols` sides in layouts that take turns, checks them, and returns their array.
fn solved(
    cx: &mut Context,
    rng: &mut Rng,
    (a, table): (&Matrix, &Table),
    dtype: Dtype,
    cols: usize,
    turn: usize,
) -> Result<HostVec> {
    let (order, system, is_in_place) = (a.shape().0, system(turn), turn % 4 == 1);
    let alpha = [c64::new(-2.0, f64::from(u8::from(dtype.is_complex()))), c64::ONE, c64::ONE][turn % 3];
    let (mut b, mut x) = (sides(rng, dtype, (order, cols), turn / 2)?, sides(rng, dtype, (order, cols), turn)?);
    b.conjugates = turn % 7 == 2 && !is_in_place;
    let (b_there, mut x_there) = (cx.upload(b.data.view())?, cx.upload(x.data.view())?);
    let given = if is_in_place {
        Sides::in_place(x.with(x_there.view_mut()))
    } else {
        Sides::new(b.with(b_there.view()), x.with(x_there.view_mut()))
    };
    triangular::solve(cx, system, a.view(), given.scaled(alpha))?;
    let (found, t) = (x.with(cx.download(&x_there)?), meant(table, order, system)?);
    same(padding(&found.data), padding(&x.data), "padding")?;
    let b = if is_in_place { &mut x } else { &mut b };
    for col in 0..cols {
        let side = |row| alpha * if b.conjugates { element(b, row, col).conj() } else { element(b, row, col) };
        for (row, (rest, size)) in
            reference::residuals(t.view(), |row| element(&found, row, col), side).into_iter().enumerate()
        {
            ensure!(
                rest <= rounding(dtype) * size,
                "{system:?} leaves {rest} of {size} in row {row} of side {col} of {cols}"
            );
        }
    }
    Ok(found.data)
}

fn any_pattern(cx: &mut Context, turns: usize) -> Result<()> {
    let (rng, device) = (&mut Rng::with_seed(1), cx.device());
    (0..turns).try_for_each(|turn| {
        let (dtype, order) = (FIELDS[turn % 4], order(&device, turn));
        let table = dominant(rng, turn, order, dtype, false);
        let a = stored(cx, rng, &table, order, (Format::Csr, dtype, turn))?;
        solved(cx, rng, (&a, &table), dtype, [1, 1, 3, 1, 16, 21][turn % 6], turn)
            .map(drop)
            .with_context(|| format!("turn {turn}"))
    })
}

fn triangular_solves_of_any_pattern(device: &Device) -> Result<()> {
    any_pattern(&mut Context::new(device)?, KINDS * if is_vulkan(device) { 3 } else { 12 })
}

fn triangular_solves_with_wide_addresses(device: &Device) -> Result<()> {
    any_pattern(&mut wide(device)?, KINDS)
}

fn triangular_solves_with_every_format(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(2));
    for (turn, format) in FORMATS.into_iter().enumerate() {
        let table = dominant(rng, 3, 23, Dtype::F64, false);
        let a = stored(cx, rng, &table, 23, (format, Dtype::F64, 0))?;
        solved(cx, rng, (&a, &table), Dtype::F64, 1, turn).with_context(|| format!("{format:?}"))?;
    }
    let table = dominant(rng, 3, 23, Dtype::F32, true);
    let mut lower = stored(cx, rng, &table, 23, (Format::Csr, Dtype::F32, 0))?
        .view()
        .triangle(cx, Triangle::Lower, 0)?
        .into_parts();
    lower.structure.symmetry = Symmetry::Symmetric(Triangle::Lower);
    let lower = Matrix::new(cx, lower)?;
    solved(cx, rng, (&lower, &table), Dtype::C64, 1, 1)
        .context("one real triangle for both, with complex sides")
        .map(drop)
}

fn triangular_solves_with_any_threads(_: &Device) -> Result<()> {
    let mut results = Vec::new();
    for (threads, isa) in [1, 2, 5].into_iter().zip(Isa::ALL.into_iter().filter(|isa| isa.is_available()).cycle()) {
        let (cx, rng) = (&mut Context::new(&Device::cpu_with(Some(threads), Some(isa))?)?, &mut Rng::with_seed(3));
        let mut own = Vec::new();
        for (turn, kind, cols) in [(0, 3, 1), (1, 4, 4), (2, 2, 1)] {
            let table = dominant(rng, kind, 50_000, Dtype::F64, false);
            let a = stored(cx, rng, &table, 50_000, (Format::Csr, Dtype::F64, 0))?;
            own.extend_from_slice(solved(cx, rng, (&a, &table), Dtype::F64, cols, turn)?.view().bytes());
        }
        results.push(own);
    }
    ensure!(results.iter().all(|own| *own == results[0]), "the bits depend on the threads");
    Ok(())
}

fn run(cx: &mut Context, solver: &Solver<'_>, b: &[f64], cols: usize) -> Result<Vec<f64>> {
    let mut x = cx.upload(b)?;
    solver.solve(cx, Sides::in_place(Dense::new((b.len() / cols, cols), Order::RowMajor, &mut x)))?;
    Ok(cx.to_vec(&x)?)
}

fn triangular_solves_that_failed_elsewhere(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let two = from_rows(cx, &[[2.0]])?;
    let mut solver = Solver::new(cx, Triangle::Lower, two.view())?;
    same(run(cx, &solver, &[8.0], 1)?, vec![4.0], "one row")?;
    for (value, x) in [(4.0, 2.0), (49.0, 8.0 / 49.0), (0.0, f64::INFINITY), (8.0, 1.0)] {
        let values = cx.upload(&[value][..])?;
        solver.update(cx, &values)?;
        same((run(cx, &solver, &[8.0], 1)?, solver.check(cx).is_ok()), (vec![x], value != 0.0), "new values")?;
    }
    let one_entry = from_rows(cx, &[[0.0, 0.0], [3.0, 0.0]])?;
    let solver = Solver::new(
        cx,
        System { diagonal: Diagonal::Unit, op: Op::Transpose, ..Triangle::Lower.into() },
        one_entry.view(),
    )?;
    same((run(cx, &solver, &[7.0, 2.0], 1)?, solver.check(cx)), (vec![1.0, 2.0], Ok(())), "no stored diagonal")?;

    let missing = from_rows(cx, &[[1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0; 3]])?;
    let stored_zero =
        Matrix::upload(cx, Parts::csr((2, 2), &[1, 2, 3][..], &[1, 2][..], &[1.0, 0.0][..]).in_base(Base::One))?;
    for (a, triangle, row) in
        [(&missing, Triangle::Lower, 1), (&missing, Triangle::Upper, 1), (&stored_zero, Triangle::Lower, 2)]
    {
        let mut x = cx.upload(&vec![5.0; a.shape().0][..])?;
        let error = triangular::solve(
            cx,
            triangle,
            a.view(),
            Sides::in_place(Dense::new((a.shape().0, 1), Order::RowMajor, &mut x)),
        );
        same((error, cx.to_vec::<f64>(&x)?[0]), (Err(spargo::Error::ZeroPivot { row }), 5.0), "a bad pivot")?;
    }
    let none = from_rows::<0>(cx, &[])?;
    let solver = Solver::new(cx, Triangle::Upper, none.view())?;
    same((run(cx, &solver, &[], 2)?, solver.check(cx), solver.levels()), (vec![], Ok(()), 0), "no rows")
}

fn triangular_solves_of_long_chains(device: &Device) -> Result<()> {
    let (cx, (long, full)) =
        (&mut Context::new(device)?, if is_vulkan(device) { (3000, 100) } else { (1_000_000, 4096) });
    let chain = Rows::new(long, long, |row| (row.saturating_sub(1)..=row).collect());
    let values: Vec<f64> = (0..chain.entries()).map(|entry| if entry % 2 == 0 { 1.0 } else { -1.0 }).collect();
    let a = Matrix::upload(cx, csr(&chain, INDEX_TYPES[0], Base::Zero, values.into())?.view())?;
    let solver = Solver::new(cx, Triangle::Lower, a.view())?;
    same(
        (run(cx, &solver, &vec![1.0; long], 1)?, solver.levels()),
        ((1..=long).map(|x| x as f64).collect(), long),
        "a bidiagonal",
    )?;

    let ones = Rows::new(full, full, |row| (0..=row).collect());
    let a = Matrix::upload(cx, csr(&ones, INDEX_TYPES[0], Base::Zero, vec![1f64; ones.entries()].into())?.view())?;
    let solver = Solver::new(cx, Triangle::Lower, a.view())?;
    same(
        run(cx, &solver, &vec![1.0; 8 * full], 8)?,
        (0..8 * full).map(|at| f64::from(u8::from(at < 8))).collect(),
        "a full triangle",
    )
}

/// A NaN whose bits are all ones must not pass for a result that is yet to come, and reaches only the rows that need it.
fn triangular_solves_take_any_bits(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    for step in [1, 50] {
        let rows = Rows::new(200, 200, |row| if row >= step && row < 150 { vec![row - step] } else { Vec::new() });
        let a =
            Matrix::upload(cx, csr(&rows, INDEX_TYPES[0], Base::Zero, vec![0.5f64; rows.entries()].into())?.view())?;
        let (solver, mut b) =
            (Solver::new(cx, System { diagonal: Diagonal::Unit, ..Triangle::Lower.into() }, a.view())?, vec![1.0; 200]);
        b[7] = f64::from_bits(u64::MAX);
        let reached = run(cx, &solver, &b, 1)?.into_iter().enumerate().filter(|(_, x)| x.is_nan()).map(|(row, _)| row);
        same(reached.collect::<Vec<_>>(), (7..150).step_by(step).collect(), "the rows with NaN")?;
    }
    Ok(())
}

fn triangular_solves_in_a_graph(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let (a, b, mut x) = (from_rows(cx, &[[2.0]])?, cx.upload(&[8.0][..])?, cx.zeros(Dtype::F64, 1)?);
    let solver = Solver::new(cx, Triangle::Lower, a.view())?;
    let graph = cx.capture(|cx| {
        solver
            .solve(cx, Sides::new(Dense::new((1, 1), Order::RowMajor, &b), Dense::new((1, 1), Order::RowMajor, &mut x)))
    })?;
    // SAFETY: the arrays outlive the replays, which end inside `time`.
    unsafe { graph.time(3) }?;
    drop(graph);
    same((cx.to_vec::<f64>(&x)?, run(cx, &solver, &[8.0], 1)?), (vec![4.0], vec![4.0]), "in a graph, and after it")
}

fn triangular_solves_are_only_queued(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let a = from_rows(cx, &[[2.0]])?;
    let solver = Solver::new(cx, Triangle::Lower, a.view())?;
    run(cx, &solver, &[8.0], 1)?;
    // A capture fails at any wait, and this one leaves the queued work as it is.
    let mut x = slowly_write_five(cx)?;
    let mut solve = |cx: &mut Context| solver.solve(cx, Sides::in_place(Dense::new((1, 1), Order::RowMajor, &mut x)));
    cx.capture(&mut solve)?;
    solve(cx)?;
    same(cx.to_vec::<f64>(&x)?, vec![2.5], "after the queued work")
}

fn triangular_sweeps_converge(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(4));
    for turn in [0, 3] {
        let table = dominant(rng, 2, 60, Dtype::F64, false);
        let (a, b, mut x) = (
            stored(cx, rng, &table, 60, (Format::Csr, Dtype::F64, 0))?,
            cx.upload(&[1.0; 60][..])?,
            cx.zeros(Dtype::F64, 60)?,
        );
        let options = Options { rtol: 1e-13, ..Method::Richardson.into() };
        let report = triangular::sweep(
            cx,
            system(turn),
            a.view(),
            Strided::whole(b.view()),
            Strided::whole(x.view_mut()),
            options,
        )?;
        let (solver, x) = (Solver::new(cx, system(turn), a.view())?, cx.to_vec::<f64>(&x)?);
        ensure!(report.stop == Stop::Converged && report.iterations <= solver.levels(), "{report:?}");
        ensure!(
            run(cx, &solver, &[1.0; 60], 1)?.iter().zip(x).all(|(exact, x)| (exact - x).abs() < 1e-11),
            "the sweeps found another solution"
        );
    }
    Ok(())
}

fn triangular_solves_refuse_bad_operands(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let (wide, a) = (from_rows(cx, &[[1.0, 2.0]])?, from_rows(cx, &[[1.0, 0.0], [1.0, 1.0]])?);
    refused(Solver::new(cx, Triangle::Lower, wide.view()), "1 × 2, but must be square")?;
    refused(Solver::new(cx, System { dtype: Some(Dtype::F32), ..Triangle::Lower.into() }, a.view()), "f64")?;
    refused(
        Solver::new(cx, System { dtype: Some(Dtype::I32), ..Triangle::Lower.into() }, a.view()),
        "must be f32, f64",
    )?;
    let (mut solver, mut x, mut narrow) =
        (Solver::new(cx, Triangle::Lower, a.view())?, cx.zeros(Dtype::F64, 3)?, cx.zeros(Dtype::F32, 2)?);
    let of = |rows, cols| Dense::<()>::new((rows, cols), Order::RowMajor, ());
    refused(solver.solve(cx, Sides::in_place(of(3, 1).with(x.view_mut()))), "X is 3 × 1, but must be 2 × 1")?;
    refused(solver.solve(cx, Sides::in_place(of(2, 2).with(x.view_mut()))), "its array has 3")?;
    refused(solver.solve(cx, Sides::in_place(of(2, 1).with(narrow.view_mut()))), "the solver is for f64")?;
    refused(solver.solve(cx, Sides::in_place(of(2, 1).with(x.view_mut())).scaled(c64::I)), "alpha")?;
    refused(solver.update(cx, &narrow), "3 entries, but there are 2 values")
}
