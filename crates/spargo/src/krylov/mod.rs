//! CG, BiCGStab and restarted GMRES, on any device and for any linear operator.
//!
//! ```
//! use spargo::{Context, Device, Matrix, Parts, Strided, krylov::{self, Method, Options, Stop}};
//!
//! let mut cx = Context::new(&Device::cpu()?)?;
//! let a = Matrix::upload(&cx, Parts::csr((2, 2), &[0, 2, 4][..], &[0, 1, 0, 1][..], &[2.0, 1.0, 1.0, 2.0][..]))?;
//! let (b, mut x) = (vec![3.0, 3.0], vec![0.0; 2]);
//! let options = Options { rtol: 1e-12, ..Method::Cg.into() };
//! let report = krylov::solve(&mut cx, &a, Strided::whole((&b).into()), Strided::whole((&mut x).into()), options)?;
//! assert_eq!((report.stop, x), (Stop::Converged, vec![1.0, 1.0]));
//! # Ok::<(), spargo::Error>(())
//! ```

mod gmres;
mod precondition;
mod recurrences;
mod run;
mod space;

use std::{fmt, ops::ControlFlow};

pub use precondition::Preconditioner;
pub(crate) use precondition::identity;
pub use run::solve;
pub(crate) use space::Space;
use spargo_core::{Op, Result};

use crate::{Context, Matrix, View, ViewMut, spmv::Operands};

/// A linear map between vectors of one length. A [`Matrix`], a [`Preconditioner`] and a function are each one.
pub trait Operator {
    /// Sets `y` to the image of `x`. On a GPU it need only queue that on the context's stream.
    fn apply(&self, cx: &mut Context, x: View<'_>, y: ViewMut<'_>) -> Result<()>;
}

impl Operator for Matrix {
    fn apply(&self, cx: &mut Context, x: View<'_>, y: ViewMut<'_>) -> Result<()> {
        self.spmv(cx, Op::None, Operands::new(x, y))
    }
}

impl<F: Fn(&mut Context, View<'_>, ViewMut<'_>) -> Result<()>> Operator for F {
    fn apply(&self, cx: &mut Context, x: View<'_>, y: ViewMut<'_>) -> Result<()> {
        self(cx, x, y)
    }
}

/// An iterative method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Conjugate gradients, for an operator and a preconditioner that are Hermitian and positive definite.
    Cg,
    /// BiCGStab, which applies the operator twice in an iteration.
    BiCgStab,
    /// GMRES, restarted after this many iterations. It keeps as many vectors.
    Gmres(usize),
    /// Adds the preconditioned residual to `x`. With Jacobi's preconditioner that is Jacobi's method.
    Richardson,
}

/// See [`Options::observer`]. An error ends the solve.
pub type Observer<'a> = dyn Fn(&mut Context, View<'_>) -> Result<()> + 'a;

/// How to solve. A [`Method`] alone gives the defaults.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The method.
    pub method: Method,
    /// It has converged when `‖b − A·x‖` is at most `rtol·‖b‖`. The default is 10⁻⁵.
    pub rtol: f64,
    /// Or when that is at most this. The default is zero.
    pub atol: f64,
    /// The most iterations. The default is ten times the order.
    pub max_iterations: Option<usize>,
    /// An approximate inverse. It does not change which residual is measured.
    pub preconditioner: Option<&'a dyn Operator>,
    /// Gets the iterations so far and an estimate of the relative residual, and may end the solve. On a GPU it is called
    /// only every few iterations.
    pub progress: Option<&'a dyn Fn(usize, f64) -> ControlFlow<()>>,
    /// Gets `x` after each iteration, or in GMRES after each restart. A GPU then waits at each.
    pub observer: Option<&'a Observer<'a>>,
}

impl From<Method> for Options<'_> {
    fn from(method: Method) -> Self {
        Self {
            method,
            rtol: 1e-5,
            atol: 0.0,
            max_iterations: None,
            preconditioner: None,
            progress: None,
            observer: None,
        }
    }
}

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The true residual is within the tolerance.
    Converged,
    /// It reached the most iterations.
    Limit,
    /// The method met a quotient by zero, and starting again did not help.
    Breakdown,
    /// The true residual no longer falls, as when the tolerance is too small for the precision.
    Stalled,
    /// An infinity or a NaN turned up.
    NotFinite,
    /// [`Options::progress`] ended it.
    Interrupted,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::Limit => "did not converge",
            Self::Breakdown => "broke down",
            Self::Stalled => "stalled",
            Self::NotFinite => "met an infinity or a NaN",
            Self::Interrupted => "was interrupted",
        })
    }
}

/// How a solve ended. Unless it converged, `x` is not a solution.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Report {
    /// Why it ended.
    pub stop: Stop,
    /// The iterations that it took.
    pub iterations: usize,
    /// `‖b − A·x‖`, computed from the `x` that is returned.
    pub residual: f64,
    /// That over `‖b‖`, or zero if `b` is.
    pub relative_residual: f64,
}
