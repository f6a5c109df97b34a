//! `op(T)·X = α·B`, where `T` is one triangle of a square matrix of any format.
//!
//! ```
//! use spargo::{Context, Device, Matrix, Order, Parts, Triangle, spmm::Dense, triangular::{self, Sides}};
//!
//! let mut cx = Context::new(&Device::cpu()?)?;
//! // The lower triangle of [[2, 9], [1, 4]]
//! let a = Matrix::upload(&cx, Parts::csr((2, 2), &[0, 2, 4][..], &[0, 1, 0, 1][..], &[2.0, 9.0, 1.0, 4.0][..]))?;
//! let mut x = vec![2.0, 9.0];
//! triangular::solve(&mut cx, Triangle::Lower, a.view(), Sides::in_place(Dense::new((2, 1), Order::RowMajor, &mut x)))?;
//! assert_eq!(x, [1.0, 2.0]);
//! # Ok::<(), spargo::Error>(())
//! ```

pub use spargo_core::solve::Diagonal;
use spargo_core::{Base, Block, Dtype, Error, Format, Op, Pattern, Result, Storage, Strided, Triangle, spmv};

use crate::{
    Context, MatrixRef, Needs, PatternRef, Target, View, ViewMut,
    array::Place,
    context::Backend,
    convert::Held,
    elementwise,
    krylov::{self, Method, Options, Preconditioner, Report},
    overlap,
    pair::Side,
};

/// The dense side of a solve: `Sides::new(b, x)` or `Sides::in_place(x)`, and then maybe `.scaled(alpha)`.
pub type Sides<'a> = spargo_core::solve::Sides<View<'a>, ViewMut<'a>>;

/// Which system a matrix stands for. A [`Triangle`] alone is one, with a stored diagonal and no op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct System {
    /// The triangle of the matrix itself, before the op. The other is ignored.
    pub triangle: Triangle,
    /// What lies on the diagonal.
    pub diagonal: Diagonal,
    /// What is done to the triangle.
    pub op: Op,
    /// The type of the sides, if it is wider than that of the matrix.
    pub dtype: Option<Dtype>,
}

impl From<Triangle> for System {
    fn from(triangle: Triangle) -> Self {
        Self { triangle, diagonal: Diagonal::Stored, op: Op::None, dtype: None }
    }
}

/// The order of a square matrix.
pub(crate) fn order_of(pattern: PatternRef<'_>) -> Result<usize> {
    match pattern.structure.shape() {
        (rows, cols) if rows == cols => Ok(rows),
        (rows, cols) => Err(Error::Shape(format!("the matrix is {rows} × {cols}, but must be square"))),
    }
}

/// Checks that solvers compute in `dtype`. `name` is for the message.
pub(crate) fn check_field(name: &str, dtype: Dtype) -> Result<()> {
    match dtype {
        Dtype::F32 | Dtype::F64 | Dtype::C32 | Dtype::C64 => Ok(()),
        other => Err(Error::Type(format!("{name} must be f32, f64, c32 or c64, not {other}"))),
    }
}

/// What a solve reads. It is empty for a matrix with no rows.
pub(crate) struct Substitution {
    plan: Option<Place<spargo_cpu::triangular::Plan, spargo_gpu::triangular::Plan>>,
    order: usize,
    dtype: Dtype,
}

impl Substitution {
    pub fn solve(&self, cx: &mut Context, sides: Sides<'_>) -> Result<()> {
        let Sides { alpha, b, x } = &sides;
        x.check_output("X", 1)?;
        for (name, side) in [("X", x.with(x.data.view()))].into_iter().chain(b.map(|b| ("B", b))) {
            if (side.rows, side.cols) != (self.order, x.cols) {
                return Err(Error::Shape(format!(
                    "{name} is {} × {}, but must be {} × {}",
                    side.rows, side.cols, self.order, x.cols
                )));
            }
            if side.data.dtype() != self.dtype {
                return Err(Error::Type(format!(
                    "{name} is {}, but the solver is for {}",
                    side.data.dtype(),
                    self.dtype
                )));
            }
            side.check_bounds(name, 1)?;
        }
        spmv::check_types(("X", self.dtype), &[], *alpha, 0.into())?;
        b.iter().try_for_each(|b| {
            overlap::check("X", overlap::reach(x.with(x.data.view()), 1), &[overlap::reach(*b, 1)])
        })?;
        let Some(plan) = self.plan.as_ref().map(Place::as_ref) else { return Ok(()) };
        match &mut cx.0 {
            Backend::Cpu(cpu) => plan.on_host()?.solve(cpu, sides.try_map(|b| b.0.on_host(), |x| x.0.on_host())?),
            Backend::Gpu(stream, workspace) => {
                let sides = sides.try_map(|b| b.0.on_gpu(stream.gpu()), |x| x.0.on_gpu(stream.gpu()))?;
                // SAFETY: the sides were checked above, and `x` is borrowed mutably.
                unsafe { plan.on_gpu(stream.gpu())?.solve(stream, workspace, sides) }
            }
        }
    }
}

/// One analysis of a pattern, which it borrows, and a copy of the triangle's values in the order of their use.
pub struct Solver<'a> {
    side: Side<'a>,
    base: Base,
    pub(crate) substitution: Substitution,
}

impl<'a> Solver<'a> {
    /// Analyses `a` and takes its values. This waits.
    pub fn new(cx: &mut Context, system: impl Into<System>, a: MatrixRef<'a>) -> Result<Self> {
        let (System { triangle, diagonal, op, dtype }, a) = (system.into(), a.validated(cx)?);
        let (order, dtype) = (order_of(a.pattern)?, dtype.unwrap_or(a.dtype().common(Dtype::F32)));
        check_field("the sides", dtype)?;
        let side =
            Side::new(cx, (Op::new(op.transposes(), op.conjugates() && dtype.is_complex()), a.pattern), Block::SCALAR)?;
        let (rows, triangle) =
            (side.rows.map(Held::view), if op.transposes() { triangle.opposite() } else { triangle });
        let plan = match &cx.0 {
            _ if order == 0 => None,
            Backend::Cpu(cpu) => Some(Place::Host(spargo_cpu::triangular::Plan::new(
                cpu,
                rows.try_map(|array| array.0.on_host())?,
                triangle,
                diagonal,
                dtype,
            )?)),
            Backend::Gpu(stream, _) => {
                let rows = rows.try_map(|array| array.0.on_gpu(stream.gpu()))?;
                // SAFETY: a side is valid and canonical, in base zero, and this one is square and has rows.
                Some(Place::Gpu(stream.gpu(), unsafe {
                    spargo_gpu::triangular::Plan::new(stream, rows, triangle, diagonal, dtype)
                }?))
            }
        };
        let mut solver =
            Self { side, base: a.pattern.structure.base, substitution: Substitution { plan, order, dtype } };
        tracing::info!("triangular {triangle:?} of order {order}: {} levels", solver.levels());
        solver.update(cx, a.values).map(|()| solver)
    }

    /// The same solver, with a copy of whatever it borrows.
    pub fn into_owned(self, cx: &Context) -> Result<Solver<'static>> {
        Ok(Solver { side: self.side.into_owned(cx)?, base: self.base, substitution: self.substitution })
    }

    /// Takes new values, in the order of the matrix's own entries.
    pub fn update<'v>(&mut self, cx: &mut Context, values: impl Into<View<'v>>) -> Result<()> {
        let (values, Substitution { plan, dtype, .. }) = (values.into(), &mut self.substitution);
        spmv::check_types(("X", *dtype), &[("the matrix", values.dtype())], 1.into(), 0.into())?;
        let rows: Pattern<View<'_>> = self.side.rows.map(Held::view);
        self.side.stage(cx, values, *dtype, |cx, values| match (plan.as_mut().map(Place::as_mut), &cx.0) {
            (None, _) => Ok(()),
            (Some(plan), Backend::Cpu(cpu)) => {
                plan.on_host()?.update(cpu, rows.try_map(|array| array.0.on_host())?, values.0.on_host()?)
            }
            (Some(plan), Backend::Gpu(stream, _)) => {
                plan.on_gpu(stream.gpu())?.update(stream, values.0.on_gpu(stream.gpu())?)
            }
        })
    }

    /// Solves. On a GPU that is only queued, so a zero pivot gives infinities or NaN: see [`Solver::check`].
    pub fn solve(&self, cx: &mut Context, sides: Sides<'_>) -> Result<()> {
        self.substitution.solve(cx, sides)
    }

    /// Fails if a pivot of the current values is zero or missing, and names the lowest such row. This waits.
    pub fn check(&self, cx: &Context) -> Result<()> {
        let row = match (self.substitution.plan.as_ref().map(Place::as_ref), cx.stream()) {
            (None, _) => None,
            (Some(plan), None) => plan.on_host()?.zero_pivot()?,
            (Some(plan), Some(stream)) => plan.on_gpu(stream.gpu())?.zero_pivot(stream)?,
        };
        row.map_or(Ok(()), |row| Err(Error::ZeroPivot { row: row + self.base as usize }))
    }

    /// The rows in the longest chain of dependences, which bounds how parallel a solve can be.
    pub fn levels(&self) -> usize {
        self.substitution
            .plan
            .as_ref()
            .map_or(0, |plan| plan.as_ref().either(|plan| plan.levels(), |plan| plan.levels()))
    }

    /// The memory of its copy of the triangle.
    pub fn bytes(&self) -> usize {
        self.substitution.plan.as_ref().map_or(0, |plan| plan.as_ref().either(|plan| plan.bytes(), |plan| plan.bytes()))
    }

    /// The workspace of a solve with this many right-hand sides.
    pub fn needs(&self, sides: usize) -> Needs {
        match &self.substitution.plan {
            Some(Place::Gpu(_, plan)) => plan.needs(sides),
            _ => Needs::default(),
        }
    }
}

/// Analyses, checks the pivots and solves. With a bad pivot it leaves `x` as it was.
pub fn solve(cx: &mut Context, system: impl Into<System>, a: MatrixRef<'_>, sides: Sides<'_>) -> Result<()> {
    let system = system.into();
    let solver = Solver::new(cx, System { dtype: system.dtype.or(Some(sides.x.data.dtype())), ..system }, a)?;
    solver.check(cx)?;
    solver.solve(cx, sides)
}

/// Solves by Jacobi sweeps from the guess in `x`, each of which is one product. The options' method and preconditioner
/// are ignored. As many sweeps as there are [levels](Solver::levels) give the solution, to rounding.
pub fn sweep(
    cx: &mut Context,
    system: impl Into<System>,
    a: MatrixRef<'_>,
    b: Strided<View<'_>>,
    x: Strided<ViewMut<'_>>,
    options: Options<'_>,
) -> Result<Report> {
    let (System { triangle, diagonal, op, .. }, order, dtype) = (system.into(), order_of(a.pattern)?, x.data.dtype());
    check_field("x", dtype)?;
    let target = Target { op, dtype: Some(dtype), ..Format::Csr.into() };
    let t = match diagonal {
        Diagonal::Stored => a.triangle(cx, triangle, 0)?,
        Diagonal::Unit => {
            let strict = a.triangle(cx, triangle, if triangle == Triangle::Lower { -1 } else { 1 })?;
            elementwise::sum(
                cx,
                1,
                (Op::None, strict.view()),
                1,
                (Op::None, krylov::identity(cx, dtype, order)?.view()),
            )?
        }
    };
    let t = t.view().convert(cx, target)?;
    let jacobi = Preconditioner::jacobi(cx, t.view(), dtype)?;
    krylov::solve(cx, &t, b, x, Options { method: Method::Richardson, preconditioner: Some(&jacobi), ..options })
}
