//! Iterative solves against their residuals, and the ways in which they fail.

use std::ops::ControlFlow;

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Context, Device, Dtype, Format, Strided, View, ViewMut,
    factor::Factorisation,
    krylov::{self, Method, Operator, Options, Preconditioner, Report, Stop},
    reference,
};

use super::{FIELDS, dominant, element, order, padding, sides, stored, wide};
use crate::{is_vulkan, list_checks, refused, same, stored::from_rows};

list_checks! {
    All: krylov_methods_converge, krylov_methods_say_why_they_stop;
    Cpu: krylov_methods_with_any_threads;
    Cuda: krylov_methods_with_wide_addresses;
}

const METHODS: [Method; 3] = [Method::Cg, Method::BiCgStab, Method::Gmres(5)];

/// Returns the bits of the solution.
fn converge(cx: &mut Context, order: usize, turn: usize) -> Result<Vec<u8>> {
    let (rng, method, dtype) = (&mut Rng::with_seed(1), METHODS[turn % 3], FIELDS[(turn + turn / 12) % 4]);
    let dtype = if is_vulkan(&cx.device()) && turn > 3 { Dtype::F64 } else { dtype };
    let table = dominant(rng, 2, order, dtype, method == Method::Cg || turn % 4 == 3);
    let a = stored(cx, rng, &table, order, (Format::Csr, dtype, 0))?;
    let inverse = match turn % 4 {
        0 => None,
        1 => Some(Preconditioner::jacobi(cx, a.view(), dtype)?),
        kind => Some(Preconditioner::incomplete(
            cx,
            [Factorisation::Lu, Factorisation::Cholesky][kind - 2],
            a.view(),
            None,
            dtype,
        )?),
    };
    let (b, guess) = (sides(rng, dtype, (order, 1), turn)?, sides(rng, dtype, (order, 1), turn / 3)?);
    let (b_there, mut x, rtol) = (
        cx.upload(b.data.view())?,
        cx.upload(guess.data.view())?,
        if dtype.real() == Dtype::F32 { 1e-5 } else { 1e-12 },
    );
    let options = Options { rtol, preconditioner: inverse.as_ref().map(|inverse| inverse as _), ..method.into() };
    let report = krylov::solve(cx, &a, b.with(b_there.view()).column(), guess.with(x.view_mut()).column(), options)?;
    let x = guess.with(cx.download(&x)?);
    let rests = reference::residuals(a.download(cx)?.view(), |row| element(&x, row, 0), |row| element(&b, row, 0));
    let (rest, size) = (
        rests.iter().map(|rest| rest.0.powi(2)).sum::<f64>().sqrt(),
        (0..order).map(|row| element(&b, row, 0).norm_sqr()).sum::<f64>().sqrt(),
    );
    let is_true = (report.residual - rest).abs() < 0.05 * rtol * size && report.relative_residual <= rtol;
    let most = if turn % 4 < 2 { 50 } else { 14 };
    ensure!(
        report.stop == Stop::Converged && is_true && report.iterations < most,
        "{method:?} in {dtype} leaves {rest} of {size}: {report:?}"
    );
    same(padding(&x.data), padding(&guess.data), "padding")?;
    Ok(x.data.view().bytes().to_vec())
}

fn krylov_methods_converge(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    (0..if is_vulkan(device) { 12 } else { 48 })
        .try_for_each(|turn| converge(cx, order(device, 2), turn).map(drop).with_context(|| format!("turn {turn}")))
}

fn krylov_methods_with_wide_addresses(device: &Device) -> Result<()> {
    converge(&mut wide(device)?, 500, 0).map(drop)
}

fn krylov_methods_with_any_threads(_: &Device) -> Result<()> {
    let bits = |threads| converge(&mut Context::new(&Device::cpu_with(Some(threads), None)?)?, 40_000, 4);
    ensure!(bits(1)? == bits(3)?, "the bits depend on the threads");
    Ok(())
}

fn run(cx: &mut Context, a: &dyn Operator, b: &[f64], options: Options<'_>) -> spargo::Result<(Report, Vec<f64>)> {
    let (b_there, mut x) = (cx.upload(b)?, cx.zeros(Dtype::F64, b.len())?);
    let report = krylov::solve(cx, a, Strided::whole(b_there.view()), Strided::whole(x.view_mut()), options)?;
    Ok((report, cx.to_vec(&x)?))
}

fn krylov_methods_say_why_they_stop(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let (a, zero) = (from_rows(cx, &[[2.0, 1.0], [1.0, 2.0]])?, from_rows(cx, &[[0.0; 2]; 2])?);
    let hard = from_rows(cx, &[[3.0, 1.0, 0.0], [1.0, 7.0, 1.0], [0.0, 1.0, 0.3]])?;
    let identity = |cx: &mut Context, x: View<'_>, y: ViewMut<'_>| cx.copy(x, y);
    for method in METHODS {
        let options = Options { rtol: 1e-13, ..method.into() };
        let mut ending = |a: &dyn Operator, b: &[f64], options| {
            run(cx, a, b, options).map(|(report, _)| (report.stop, report.iterations))
        };
        same(ending(&a, &[0.0; 2], options)?, (Stop::Converged, 0), (method, "no right-hand side"))?;
        same(ending(&identity, &[], options)?, (Stop::Converged, 0), (method, "no rows"))?;
        same(ending(&identity, &[1.0, 2.0], options)?, (Stop::Converged, 1), (method, "a function"))?;
        same(ending(&zero, &[1.0; 2], options)?.0, Stop::Breakdown, (method, "a matrix of zeros"))?;
        same(ending(&a, &[1.0, f64::NAN], options)?, (Stop::NotFinite, 0), (method, "NaN"))?;
        same(ending(&hard, &[1.0; 3], Options { max_iterations: Some(1), ..options })?, (Stop::Limit, 1), method)?;
        let early = Options { max_iterations: Some(2), progress: Some(&|_, _| ControlFlow::Break(())), ..options };
        same(ending(&hard, &[1.0; 3], early)?.0, Stop::Interrupted, method)?;
        for size in [1.0, 1e-300, 1e300] {
            let (report, x) = run(cx, &a, &[3.0 * size; 2], options)?;
            ensure!(
                report.stop == Stop::Converged && x.iter().all(|x| (x / size - 1.0).abs() < 1e-14),
                "{method:?} gives {x:?}: {report:?}"
            );
        }
    }
    // No restart is long enough for a cyclic shift.
    let shift = from_rows(cx, &[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]])?;
    same(run(cx, &shift, &[1.0, 0.0, 0.0], Method::Gmres(2).into())?.0.stop, Stop::Stalled, "GMRES(2)")?;
    refused(Preconditioner::jacobi(cx, shift.view(), Dtype::F64), "the pivot of row 0")?;
    refused(run(cx, &a, &[1.0; 3], Method::Cg.into()), "shape mismatch")?;
    refused(run(cx, &a, &[1.0; 2], Method::Gmres(0).into()), "one or more iterations")?;
    refused(run(cx, &a, &[1.0; 2], Options { rtol: f64::NAN, ..Method::Cg.into() }), "must be zero or more")
}
