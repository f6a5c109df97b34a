//! The arguments that describe sparse matrices and numbers, and products with another library's matrix.

use pyo3::{prelude::*, types::PyComplex};
use spargo::{
    Block, Context, Error, Format, Layout, MatrixRef, Number, Op, Order, Parts, Result, View, ViewMut, c64,
    spmm::{self, Dense},
    spmv,
};

use crate::{
    error::detached,
    process::Place,
    tensor::{Tensor, flat, lend},
};

/// Python's `int` or `complex`.
#[derive(Clone, Copy)]
pub struct Factor(pub Number);

impl FromPyObject<'_, '_> for Factor {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(match object.cast::<PyComplex>() {
            Ok(number) => Number::Float(c64::new(number.real(), number.imag())),
            Err(_) => Number::Int(object.extract()?),
        }))
    }
}

/// A format's name, and the shape of its blocks.
#[derive(FromPyObject)]
pub struct Named(String, (usize, usize));

impl Named {
    pub fn format(&self) -> Result<Format> {
        match &*self.0 {
            "csr" => Ok(Format::Csr),
            "csc" => Ok(Format::Csc),
            "coo" => Ok(Format::Coo),
            "bsr" => Ok(Format::Bsr(Block::new(self.1.0, self.1.1))),
            "dense" => Ok(Format::Dense(Order::RowMajor)),
            other => Err(Error::Argument(format!("`{other}` is not csr, csc, coo or bsr"))),
        }
    }
}

/// A format, a shape, the offsets or the rows, the indices or the columns, and the values.
#[derive(FromPyObject)]
pub struct Arrays(Named, (usize, usize), pub Tensor, pub Tensor, pub Tensor);

impl Arrays {
    pub fn parts<'a>(&self, [first, indices, values]: [Dense<View<'a>>; 3]) -> Result<Parts<View<'a>>> {
        let (offsets, indices) = (flat(first)?, flat(indices)?);
        let layout = match self.0.format()? {
            Format::Csr => Layout::Csr { offsets, indices },
            Format::Csc => Layout::Csc { offsets, indices },
            Format::Bsr(block) => Layout::Bsr { block, offsets, indices },
            _ => Layout::Coo { rows: offsets, cols: indices },
        };
        Ok(Parts::new(self.1, layout, flat(values)?))
    }
}

/// A one-shot product, for one column or for many.
pub fn one_shot(cx: &mut Context, op: Op, a: MatrixRef<'_>, operands: spmm::Operands<'_>) -> Result<()> {
    match operands {
        spmm::Operands { alpha, b: b @ Dense { cols: 1, .. }, beta, c: c @ Dense { cols: 1, .. } } => {
            spmv::one_shot(cx, op, a, spmv::Operands { alpha, x: b.column(), beta, y: c.column() })
        }
        operands => spmm::one_shot(cx, op, a, operands),
    }
}

pub fn operands<'a>(
    x: Dense<View<'a>>,
    y: Dense<ViewMut<'a>>,
    factors: Option<(Factor, Factor)>,
) -> spmm::Operands<'a> {
    let (alpha, beta) = factors.map_or((1.into(), 0.into()), |(alpha, beta)| (alpha.0, beta.0));
    spmm::Operands::new(x, y).scaled(alpha, beta)
}

/// `y = α·A·x + β·y` on borrowed arrays, which are validated if it `checks`.
#[pyfunction]
pub fn multiply_once(
    py: Python<'_>,
    device: &str,
    a: Arrays,
    sides: (Tensor, Tensor),
    factors: (Factor, Factor),
    checks: bool,
    stream: usize,
) -> PyResult<()> {
    let (inputs, outputs) = ([&a.2.region, &a.3.region, &a.4.region, &sides.0.region], [&sides.1.region]);
    detached(py, || {
        Place::open(device)?.enter(stream, |cx| {
            lend(cx, inputs, outputs, |cx, [first, indices, values, x], [y]| {
                let parts = a.parts([first, indices, values])?;
                let a = if checks { MatrixRef::new(cx, parts) } else { MatrixRef::unvalidated(parts) }?;
                one_shot(cx, Op::None, a, operands(x, y, Some(factors)))
            })
        })
    })
}
