//! Iterative solves and colouring, each timed whole. The peers have none to time beside them.

use anyhow::Result;
use spargo::{
    Context, Csr, HostSlice, Matrix, Storage, Strided,
    krylov::{self, Method, Options, Stop},
};

use super::{
    clock,
    report::{Details, Record},
};
use crate::input;

pub const WHOLE: [(&str, Option<Method>); 4] = [
    ("cg", Some(Method::Cg)),
    ("bicgstab", Some(Method::BiCgStab)),
    ("gmres", Some(Method::Gmres(30))),
    ("colour", None),
];

const RTOL: f64 = 1e-8;
const MAX_ITERATIONS: usize = 2000;

/// A solve is from zero, for ones, and includes packing the matrix. There is no record if it does not converge.
pub fn measure(
    cx: &mut Context,
    method: Option<Method>,
    host: Csr<HostSlice<'_>>,
    blank: &Record,
) -> Result<Option<Record>> {
    let (mut a, order, dtype) = (Matrix::upload(cx, host)?, host.pattern.rows, host.values.dtype());
    let b = cx.upload(input::ones(dtype, order)?.view())?;
    let mut run = |cx: &mut Context| -> Result<(Stop, usize, f64)> {
        let Some(method) = method else { return Ok((Stop::Converged, a.view().colour(cx)?.count, 0.0)) };
        // This drops the plan.
        a.values_mut();
        let options = Options {
            rtol: RTOL.max(if dtype.real().size() == 4 { 1e-4 } else { 0.0 }),
            max_iterations: Some(MAX_ITERATIONS),
            ..method.into()
        };
        let mut x = cx.zeros(dtype, order)?;
        let report = krylov::solve(cx, &a, Strided::whole(b.view()), Strided::whole(x.view_mut()), options)?;
        Ok((report.stop, report.iterations, report.relative_residual))
    };
    let (stop, count, error) = run(cx)?;
    if stop != Stop::Converged {
        eprintln!("{} of {} is left out: it {stop}", blank.op, blank.matrix);
        return Ok(None);
    }
    let (time_us, details) = (
        clock::wall(cx, |cx| run(cx).map(drop))?.time_us,
        Details { nnz: host.values.len(), count: Some(count), ..blank.details.clone() },
    );
    Ok(Some(Record { mode: "one-shot".into(), time_us, error, peer: None, details, ..blank.clone() }))
}
