//! The preconditioners that Spargo builds from a matrix.

use spargo_core::{Dtype, Error, Op, Order, Parts, Result, Sortedness, Storage, Triangle, spmm::Dense};

use super::Operator;
use crate::{
    Array, Context, Matrix, MatrixRef, View, ViewMut,
    edit::one,
    factor::{self, Boost, Factorisation},
    triangular::{self, Diagonal, Sides, Solver, Substitution, System, order_of},
};

fn ones(cx: &Context, dtype: Dtype, len: usize) -> Result<Array> {
    cx.gather(one(cx, dtype, 1.into())?.view(), len, |f, _| f.number(0))
}

fn diagonal_matrix(cx: &Context, values: Array) -> Result<Matrix> {
    let (order, index) = (values.len(), Dtype::index_for(values.len()));
    let parts = Parts::csr((order, order), cx.sequence(index, order + 1)?, cx.sequence(index, order)?, values);
    Ok(Matrix::trusted(parts, Sortedness::Canonical))
}

pub(crate) fn identity(cx: &Context, dtype: Dtype, order: usize) -> Result<Matrix> {
    diagonal_matrix(cx, ones(cx, dtype, order)?)
}

fn column<S: Storage>(data: S) -> Dense<S> {
    Dense::new((data.len(), 1), Order::RowMajor, data)
}

enum Kind {
    Inverse(Box<Matrix>),
    Factors(Box<[Substitution; 2]>),
}

/// An approximate inverse of a matrix, of which it keeps no borrow. A bad pivot is an error when it is made.
pub struct Preconditioner(Kind);

impl Preconditioner {
    /// The inverse of the diagonal, for vectors of `dtype`. This waits.
    pub fn jacobi(cx: &mut Context, a: MatrixRef<'_>, dtype: Dtype) -> Result<Self> {
        let (mut inverse, base) = (ones(cx, dtype, order_of(a.pattern)?)?, a.pattern.structure.base as usize);
        let diagonal = diagonal_matrix(cx, a.diagonal(cx, 0)?)?;
        match triangular::solve(cx, Triangle::Lower, diagonal.view(), Sides::in_place(column(inverse.view_mut()))) {
            Err(Error::ZeroPivot { row }) => Err(Error::ZeroPivot { row: row + base }),
            solved => {
                solved.and_then(|()| diagonal_matrix(cx, inverse)).map(|inverse| Self(Kind::Inverse(Box::new(inverse))))
            }
        }
    }

    /// The inverse of the incomplete factors, for vectors of `dtype`. This waits.
    pub fn incomplete(
        cx: &mut Context,
        kind: Factorisation,
        a: MatrixRef<'_>,
        boost: Option<Boost>,
        dtype: Dtype,
    ) -> Result<Self> {
        let (factors, lower) =
            (factor::incomplete(cx, kind, a, boost)?, System { dtype: Some(dtype), ..Triangle::Lower.into() });
        let systems = match kind {
            Factorisation::Lu => {
                [System { diagonal: Diagonal::Unit, ..lower }, System { triangle: Triangle::Upper, ..lower }]
            }
            Factorisation::Cholesky => [lower, System { op: Op::Adjoint, ..lower }],
        };
        let [first, second] =
            systems.map(|system| Solver::new(cx, system, factors.view()).map(|solver| solver.substitution));
        Ok(Self(Kind::Factors(Box::new([first?, second?]))))
    }
}

impl Operator for Preconditioner {
    fn apply(&self, cx: &mut Context, x: View<'_>, mut y: ViewMut<'_>) -> Result<()> {
        match &self.0 {
            Kind::Inverse(inverse) => inverse.apply(cx, x, y),
            Kind::Factors(factors) => {
                factors[0].solve(cx, Sides::new(column(x), column(y.reborrow())))?;
                factors[1].solve(cx, Sides::in_place(column(y)))
            }
        }
    }
}
