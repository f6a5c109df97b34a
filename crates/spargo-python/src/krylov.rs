//! Iterative solves, whose operators may be Python's functions.

use std::{
    cell::{Cell, RefCell},
    ops::ControlFlow,
    time::{Duration, Instant},
};

use pyo3::prelude::*;
use spargo::{
    Context, Error, Order, Result, Storage, View, ViewMut,
    krylov::{self, Method, Operator, Options, Stop},
    spmm::Dense,
    spmv::Operands,
    triangular::Sides,
};

use crate::{
    error::exception,
    matrix::Matrix,
    process::Place,
    solve::Triangular,
    tensor::{Tensor, flat, lend},
};

/// How often Python gets to handle Ctrl-C.
const PATIENCE: Duration = Duration::from_millis(50);

/// A function of no arguments, and the array in which it finds its input.
#[derive(FromPyObject)]
pub struct Function(Py<PyAny>, Tensor);

#[derive(FromPyObject)]
pub enum Map {
    Matrix(Py<Matrix>),
    /// Two triangular solves with one matrix.
    Factors(Py<Matrix>, Triangular, Triangular),
    /// It returns the image.
    Function(Function),
}

#[derive(FromPyObject)]
pub struct Settings {
    method: String,
    restart: usize,
    rtol: f64,
    atol: f64,
    most: usize,
    inverse: Option<Map>,
    /// It gets the relative residual.
    progress: Option<Py<PyAny>>,
    observer: Option<Function>,
}

/// The exception that ended a solve.
#[derive(Default)]
struct Raised(RefCell<Option<PyErr>>);

impl Raised {
    fn call<T>(&self, work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
        Python::attach(work).map_err(|error| {
            self.0.borrow_mut().get_or_insert(error);
            Error::Argument("Python raised an exception".into())
        })
    }
}

impl Function {
    fn fill(&self, cx: &mut Context, x: View<'_>) -> Result<()> {
        lend(cx, [], [&self.1.region], |cx, [], [input]| cx.copy(x, flat(input)?))
    }
}

fn column<S: Storage>(data: S) -> Dense<S> {
    Dense::new((data.len(), 1), Order::RowMajor, data)
}

struct Applied<'a>(&'a Map, &'a Raised);

impl Operator for Applied<'_> {
    fn apply(&self, cx: &mut Context, x: View<'_>, mut y: ViewMut<'_>) -> Result<()> {
        match self.0 {
            Map::Matrix(a) => {
                a.get().stored()?.fitting(cx, x.dtype(), |cx, own| own.spmv(cx, a.get().op, Operands::new(x, y)))
            }
            Map::Factors(a, first, second) => {
                first.solve(cx, a.get(), Sides::new(column(x), column(y.reborrow())))?;
                second.solve(cx, a.get(), Sides::in_place(column(y)))
            }
            Map::Function(function) => {
                function.fill(cx, x)?;
                let image: Tensor = self.1.call(|py| function.0.call0(py)?.extract(py))?;
                let copied = lend(cx, [&image.region], [], |cx, [image], []| cx.copy(flat(image)?, y));
                Python::attach(|_| drop(image));
                copied
            }
        }
    }
}

/// Solves from the guess in `x`. Returns whether it converged, whether it broke down, and the iterations.
#[pyfunction]
pub fn iterate(
    py: Python<'_>,
    device: &str,
    a: Map,
    b: Tensor,
    x: Tensor,
    settings: Settings,
    stream: usize,
) -> PyResult<(bool, bool, usize)> {
    py.detach(|| {
        let (raised, looked) = (&Raised::default(), Cell::new(Instant::now()));
        let progress = |_, residual: f64| {
            let mut outcome = settings
                .progress
                .iter()
                .try_for_each(|progress| raised.call(|py| progress.call1(py, (residual,)).map(drop)));
            if outcome.is_ok() && looked.get().elapsed() > PATIENCE {
                outcome = raised.call(|py| py.check_signals());
                looked.set(Instant::now());
            }
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let observer = settings.observer.as_ref().map(|observer| {
            move |cx: &mut Context, x: View<'_>| {
                observer.fill(cx, x).and_then(|()| raised.call(|py| observer.0.call0(py).map(drop)))
            }
        });
        let (a, inverse) = (Applied(&a, raised), settings.inverse.as_ref().map(|inverse| Applied(inverse, raised)));
        let options = Options {
            method: match &*settings.method {
                "cg" => Method::Cg,
                "bicgstab" => Method::BiCgStab,
                _ => Method::Gmres(settings.restart),
            },
            rtol: settings.rtol,
            atol: settings.atol,
            max_iterations: Some(settings.most),
            preconditioner: inverse.as_ref().map(|inverse| inverse as _),
            progress: Some(&progress),
            observer: observer.as_ref().map(|observer| observer as _),
        };
        let solve = |cx: &mut Context| {
            lend(cx, [&b.region], [&x.region], |cx, [b], [x]| krylov::solve(cx, &a, b.column(), x.column(), options))
        };
        let report = Place::open(device).and_then(|place| place.finish(stream, solve));
        let report = raised.0.take().map_or(report.map_err(exception), Err)?;
        Ok((
            report.stop == Stop::Converged,
            matches!(report.stop, Stop::Breakdown | Stop::NotFinite),
            report.iterations,
        ))
    })
}
