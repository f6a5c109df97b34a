//! Direct solves and factorisations.

use pyo3::prelude::*;
use spargo::{
    Context, Dtype, MatrixRef, Op, Result, Storage, Triangle,
    banded::{self, Pivoting},
    factor::{self, Boost, Factorisation},
    triangular::{Diagonal, Sides, Solver, System},
};

use crate::{
    error::detached,
    matrix::Matrix,
    process::Place,
    sparse::Factor,
    tensor::{Tensor, lend},
};

/// Whether it is the lower triangle, has ones on its diagonal, and is taken as its adjoint.
#[derive(Clone, Copy, FromPyObject)]
pub struct Triangular(bool, bool, bool);

impl Triangular {
    pub fn system(self, dtype: Dtype) -> System {
        System {
            triangle: if self.0 { Triangle::Lower } else { Triangle::Upper },
            diagonal: if self.1 { Diagonal::Unit } else { Diagonal::Stored },
            op: Op::new(self.2, self.2),
            dtype: Some(dtype),
        }
    }

    pub fn solve(self, cx: &mut Context, a: &Matrix, sides: Sides<'_>) -> Result<()> {
        let (stored, dtype) = (a.stored()?, sides.x.data.dtype());
        let own = self.system(dtype);
        let system = if a.op.transposes() {
            System { triangle: own.triangle.opposite(), op: own.op.then(a.op), ..own }
        } else {
            own
        };
        let solver = stored.solvers.get(system, || {
            stored.fitting(cx, dtype, |cx, a| {
                let solver = Solver::new(cx, system, a.view())?.into_owned(cx)?;
                solver.check(cx).and_then(|()| cx.synchronize()).map(|()| solver)
            })
        })?;
        solver.solve(cx, sides)
    }
}

pub fn factorise(
    cx: &mut Context,
    a: MatrixRef<'_>,
    cholesky: bool,
    boost: Option<(f64, Factor)>,
) -> Result<spargo::Matrix> {
    let kind = if cholesky { Factorisation::Cholesky } else { Factorisation::Lu };
    factor::incomplete(cx, kind, a, boost.map(|(tolerance, value)| Boost { tolerance, value: value.0 }))
}

/// Replaces each column of `x` by its solution, for three or five diagonals.
#[pyfunction]
pub fn solve_banded(
    py: Python<'_>,
    device: &str,
    diagonals: Vec<Tensor>,
    pivots: bool,
    x: Tensor,
    stream: usize,
) -> PyResult<()> {
    let pivoting = if pivots { Pivoting::Partial } else { Pivoting::None };
    let inputs: [_; 5] = std::array::from_fn(|own| &diagonals[own % diagonals.len()].region);
    detached(py, || {
        Place::open(device)?.enter(stream, |cx| {
            lend(cx, inputs, [&x.region], |cx, lent, [x]| {
                banded::solve(cx, &lent[..diagonals.len().min(5)], pivoting, x)
            })
        })
    })
}
