//! What all methods share. Each runs in rounds, which start from the true residual.

use spargo_core::{
    Combination, Dtype, Error, Result, Storage, Strided,
    step::{COUNT, FREE, STOP, Step, Term},
};

use super::{Method, Operator, Options, Report, Space, Stop, gmres, recurrences};
use crate::{Context, View, ViewMut, spmv::Operands, triangular::check_field};

/// The vectors of every method, and the first of its own.
const B: usize = 0;
pub(super) const X: usize = 1;
pub(super) const R: usize = 2;
/// Preconditioned vectors.
pub(super) const Z: usize = 3;
pub(super) const OWN: usize = 4;
/// The scalar that holds the squared norm of the residual. A method's own come after it.
pub(super) const NORM: usize = FREE;

/// The iterations that a GPU is given between two looks at its scalars.
const QUEUED: usize = 8;

pub(super) struct Run<'a> {
    pub cx: &'a mut Context,
    pub space: Space,
    a: &'a dyn Operator,
    options: Options<'a>,
    /// What `b` and `x` were multiplied by.
    scale: f64,
    /// The norms of the scaled `b`, and of the residual that is good enough.
    size: f64,
    pub goal: f64,
    pub iterations: usize,
    limit: usize,
}

impl Run<'_> {
    pub fn step(&mut self, step: Step<'_>) -> Result<()> {
        self.space.step(self.cx, step)
    }

    pub fn update(&mut self, into: usize, terms: &[Term]) -> Result<()> {
        self.step(Step { updates: &[(into, terms)], ..Step::default() })
    }

    pub fn products(&mut self, products: &[(usize, usize, usize)]) -> Result<()> {
        self.step(Step { products, ..Step::default() })
    }

    pub fn multiply(&mut self, from: usize, into: usize) -> Result<()> {
        let (x, y) = self.space.pair(from, into)?;
        self.a.apply(self.cx, x, y)
    }

    /// Returns the vector that holds the preconditioned `from`: `Z`, or with no preconditioner, `from`.
    pub fn precondition(&mut self, from: usize) -> Result<usize> {
        let Some(inverse) = self.options.preconditioner else { return Ok(from) };
        let (x, y) = self.space.pair(from, Z)?;
        inverse.apply(self.cx, x, y).map(|()| Z)
    }

    pub fn is_preconditioned(&self) -> bool {
        self.options.preconditioner.is_some()
    }

    /// The iterations to queue before the next look. It is zero at the limit.
    pub fn batch(&self) -> usize {
        (self.limit - self.iterations).min(if self.cx.stream().is_some() && self.options.observer.is_none() {
            QUEUED
        } else {
            1
        })
    }

    /// Whether the caller lets it go on.
    pub fn may_go_on(&self, residual: f64) -> bool {
        self.options.progress.is_none_or(|progress| progress(self.iterations, residual / self.size).is_continue())
    }

    /// Shows `X` to the observer. That overwrites `Z`.
    pub fn show(&mut self) -> Result<()> {
        let Some(observer) = self.options.observer else { return Ok(()) };
        let (x, into) = self.space.pair(X, Z)?;
        self.cx.combine(Combination::plain(x.len(), x.dtype()), Operands::new(x, into).scaled(1.0 / self.scale, 0))?;
        observer(self.cx, self.space.vector(Z)?)
    }

    /// Repeats an iteration that gets its number, counts itself and watches [`NORM`]. Returns why it ended.
    pub fn repeat(&mut self, mut iteration: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<Stop> {
        let first = self.iterations;
        while let batch @ 1.. = self.batch() {
            let done = self.iterations - first;
            (done..done + batch).try_for_each(|number| iteration(self, number))?;
            let scalars = self.space.read(self.cx, 0..NORM + 1)?;
            let (has_stopped, residual) = (scalars[STOP].re != 0.0, scalars[NORM].re.sqrt());
            self.iterations = first + if has_stopped { (scalars[COUNT].re as usize).max(done) } else { done + batch };
            if self.iterations > first + done {
                self.show()?;
            }
            if !self.may_go_on(residual) {
                return Ok(Stop::Interrupted);
            }
            if has_stopped {
                // The device compared squares, in its own precision.
                return Ok(if residual > 1.001 * self.goal { Stop::Breakdown } else { Stop::Converged });
            }
        }
        Ok(Stop::Limit)
    }

    fn norm(&mut self) -> Result<f64> {
        Ok(self.space.read(self.cx, NORM..NORM + 1)?[0].re.sqrt())
    }

    /// Sets `R` and [`NORM`] from `X`, and returns the norm.
    fn residual(&mut self) -> Result<f64> {
        self.space.start(self.cx, self.goal * self.goal)?;
        self.multiply(X, R)?;
        self.step(Step {
            updates: &[(R, &[Term::of(B), Term::of(R).times(-1)])],
            products: &[(NORM, R, R)],
            ..Step::default()
        })?;
        self.norm()
    }

    /// Returns why they ended, and the true residual.
    fn rounds(&mut self) -> Result<(Stop, f64)> {
        let (mut last, mut ending) = (f64::INFINITY, Stop::Limit);
        loop {
            let (residual, is_stationary) = (self.residual()?, self.options.method == Method::Richardson);
            if is_stationary && self.iterations > 0 && !self.may_go_on(residual) {
                ending = Stop::Interrupted;
            }
            let stop = match ending {
                _ if !residual.is_finite() => Some(Stop::NotFinite),
                _ if residual <= self.goal => Some(Stop::Converged),
                Stop::Interrupted | Stop::NotFinite => Some(ending),
                _ if self.iterations == self.limit => Some(Stop::Limit),
                _ if residual < last || is_stationary => None,
                Stop::Breakdown => Some(ending),
                _ => Some(Stop::Stalled),
            };
            if let Some(stop) = stop {
                return Ok((stop, residual));
            }
            last = residual;
            ending = match self.options.method {
                Method::Cg => recurrences::cg(self),
                Method::BiCgStab => recurrences::bicgstab(self),
                Method::Gmres(restart) => gmres::cycle(self, restart, residual),
                Method::Richardson => recurrences::richardson(self),
            }?;
        }
    }

    /// Sets `vector` to `scale·from`.
    fn load(&mut self, vector: usize, from: Strided<View<'_>>, scale: f64) -> Result<()> {
        let into = self.space.vector_mut(vector)?;
        self.cx.combine(
            Combination::plain(from.len, into.dtype()),
            Operands::strided(from, Strided::whole(into)).scaled(scale, 0),
        )
    }

    /// The power of two that brings the largest element of `B` close to one, so that no square overflows or vanishes.
    fn find_scale(&self) -> Result<f64> {
        let b = self.space.vector(B)?;
        let (unit, bias) = if b.dtype().real() == Dtype::F32 { (1i64 << 23, 127) } else { (1 << 52, 1023) };
        let exponent = self.cx.greatest(2 * bias + 1, b.len() * b.dtype().parts(), |f, word| {
            (f.input(b).at(word) & (unit * (2 * bias as i64 + 1))) / unit
        })?;
        Ok(2f64.powi(bias as i32 - exponent.clamp(1, 2 * bias - 1) as i32))
    }
}

/// Solves `A·x = b` from the guess in `x`, whose type sets the arithmetic. This waits.
///
/// A solve that fails is no error: see [`Report::stop`].
pub fn solve(
    cx: &mut Context,
    a: &dyn Operator,
    b: Strided<View<'_>>,
    x: Strided<ViewMut<'_>>,
    mut options: Options<'_>,
) -> Result<Report> {
    let (dtype, order, Options { rtol, atol, .. }) = (x.data.dtype(), b.len, options);
    check_field("x", dtype)?;
    spargo_core::spmv::check_types(("x", dtype), &[("b", b.data.dtype())], 1.into(), 0.into())?;
    b.check_bounds("b")?;
    x.check_output("x")?;
    if x.len != order {
        return Err(Error::Shape(format!("b has {order} elements, but x has {}", x.len)));
    }
    if !(rtol >= 0.0 && atol >= 0.0) {
        return Err(Error::Argument(format!("the tolerances are {rtol} and {atol}, but must be zero or more")));
    }
    let (vectors, scalars) = match &mut options.method {
        Method::Gmres(0) => return Err(Error::Argument("GMRES needs one or more iterations between restarts".into())),
        Method::Gmres(restart) => {
            *restart = order.clamp(1, *restart);
            gmres::needs(*restart)
        }
        Method::Cg => recurrences::CG,
        Method::BiCgStab => recurrences::BICGSTAB,
        Method::Richardson => (0, 0),
    };
    let (space, limit) =
        (Space::new(cx, dtype, order, OWN + vectors, 1 + scalars)?, options.max_iterations.unwrap_or(10 * order));
    let mut run = Run { cx, space, a, options, scale: 1.0, size: 0.0, goal: 0.0, iterations: 0, limit };
    run.load(B, b, 1.0)?;
    let scale = run.find_scale()?;
    run.step(Step { updates: &[(B, &[Term::of(B).times(scale)])], products: &[(NORM, B, B)], ..Step::default() })?;
    (run.scale, run.size) = (scale, run.norm()?);
    run.goal = (rtol * run.size).max(atol * scale);
    // With no right-hand side the solution is zero, whatever the guess.
    if run.size != 0.0 {
        run.load(X, x.with(x.data.view()), scale)?;
    }
    let (stop, residual) = run.rounds()?;
    run.cx.combine(
        Combination::plain(order, dtype),
        Operands::strided(Strided::whole(run.space.vector(X)?), x).scaled(1.0 / scale, 0),
    )?;
    let relative_residual = if residual == 0.0 { 0.0 } else { residual / run.size };
    tracing::info!("{:?} {stop} after {} iterations, at {relative_residual:e}", options.method, run.iterations);
    Ok(Report { stop, iterations: run.iterations, residual: residual / scale, relative_residual })
}
