//! `spargo solve`

use std::{num::NonZero, ops::ControlFlow, path::PathBuf};

use anyhow::{Context as _, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use spargo::{
    Context, Device, Dtype, Error, Format, Matrix, Order, Parts, Storage, Target,
    factor::Factorisation,
    krylov::{self, Options, Preconditioner, Report, Stop},
    spmm::Dense,
};
use spargo_io::market;

use crate::input::{self, Input};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// For a Hermitian, positive definite matrix
    Cg,
    Bicgstab,
    Gmres,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Precond {
    None,
    Jacobi,
    Ilu0,
    /// For a Hermitian, positive definite matrix
    Ic0,
}

#[derive(clap::Args)]
pub struct Args {
    /// The square matrix
    a: PathBuf,
    /// A right-hand side in each column [default: a vector of ones]
    b: Option<PathBuf>,
    /// The iterative method
    #[arg(long, default_value = "bicgstab")]
    method: Method,
    /// The preconditioner
    #[arg(long, default_value = "none")]
    precond: Precond,
    /// The norm of the residual that is good enough, as a share of that of the right-hand side
    #[arg(long, default_value = "1e-8", allow_negative_numbers = true)]
    rtol: f64,
    /// The most iterations [default: ten times the order]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// The iterations of GMRES between restarts
    #[arg(long, value_name = "N", default_value = "30")]
    restart: NonZero<usize>,
    /// The file to write, in place of standard output
    #[arg(short, long)]
    output: Option<PathBuf>,
}

/// Its errors count rows from one, as files do.
fn preconditioner(
    cx: &mut Context,
    precond: Precond,
    a: &Matrix,
    dtype: Dtype,
) -> spargo::Result<Option<Preconditioner>> {
    let made = match precond {
        Precond::None => return Ok(None),
        Precond::Jacobi => Preconditioner::jacobi(cx, a.view(), dtype),
        Precond::Ilu0 => Preconditioner::incomplete(cx, Factorisation::Lu, a.view(), None, dtype),
        Precond::Ic0 => Preconditioner::incomplete(cx, Factorisation::Cholesky, a.view(), None, dtype),
    };
    made.map(Some).map_err(|error| match error {
        Error::ZeroPivot { row } => Error::ZeroPivot { row: row + 1 },
        Error::NotPositive { row } => Error::NotPositive { row: row + 1 },
        other => other,
    })
}

pub fn run(args: &Args, device: &Device) -> Result<()> {
    let a = Input::load(&args.a)?;
    let (order, cols) = a.shape;
    ensure!(order == cols, "shape mismatch: A is {order} × {cols}, but must be square");
    let b = match &args.b {
        None => Parts::dense((order, 1), Order::ColumnMajor, input::ones(Dtype::F64, order)?),
        Some(name) => Input::load(name)?.into_parts(),
    };
    let (mut a, (rows, sides)) = (a.into_sparse()?, b.structure.shape());
    ensure!(
        rows == order,
        "shape mismatch: A is {order} × {order}, so B needs {order} rows, but it is {rows} × {sides}"
    );
    if a.values.dtype().is_integer() {
        a.values = a.values.view().cast(Dtype::F64)?;
    }
    let (cx, dtype) =
        (&mut Context::new(device)?, if b.values.dtype().is_complex() { Dtype::C64 } else { a.values.dtype() });
    let [a, b] = [a.into(), b].map(|parts| Matrix::new(cx, parts.try_map(|array| input::place(cx, array))?));
    let (a, b) =
        (a?, b?.view().convert(cx, Target { dtype: Some(dtype), ..Format::Dense(Order::ColumnMajor).into() })?);
    let inverse = preconditioner(cx, args.precond, &a, dtype).context("cannot make the preconditioner")?;
    let (name, method) = match args.method {
        Method::Cg => ("CG", krylov::Method::Cg),
        Method::Bicgstab => ("BiCGStab", krylov::Method::BiCgStab),
        Method::Gmres => ("GMRES", krylov::Method::Gmres(args.restart.get())),
    };

    let (mut x, shape) = (cx.zeros(dtype, b.nnz())?, Dense::<()>::new((order, sides), Order::ColumnMajor, ()));
    for side in 0..sides {
        // The bar fills with the digits that have been gained.
        let bar = ProgressBar::new(100).with_style(ProgressStyle::with_template("{bar:30} {elapsed} {msg}")?);
        let progress = |iterations, residual: f64| {
            bar.set_position((100.0 * residual.ln() / args.rtol.ln()) as u64);
            bar.set_message(format!("iteration {iterations}, residual {residual:.1e}"));
            ControlFlow::Continue(())
        };
        let (preconditioner, column) = (inverse.as_ref().map(|inverse| inverse as _), shape.part(0, side..side + 1));
        let options = Options {
            rtol: args.rtol,
            max_iterations: args.max_iterations,
            preconditioner,
            progress: Some(&progress),
            ..method.into()
        };
        let report = krylov::solve(
            cx,
            &a,
            column.with(b.view().parts().values).column(),
            column.with(x.view_mut()).column(),
            options,
        );
        bar.finish_and_clear();
        let (Report { stop, iterations, relative_residual, .. }, which) =
            (report?, if sides > 1 { format!("column {}: ", side + 1) } else { String::new() });
        let plural = if iterations == 1 { "" } else { "s" };
        let outcome = format!(
            "{which}{name} {stop} after {iterations} iteration{plural}, with a relative residual of {relative_residual:.2e}"
        );
        ensure!(stop == Stop::Converged, outcome);
        eprintln!("{outcome}");
    }
    let x = cx.into_host(x)?;
    input::output(args.output.as_deref(), |out| market::write_dense(out, (order, sides), x.view()))
}
