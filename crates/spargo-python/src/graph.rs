//! The operations from which PyTorch and JAX build theirs. They take plain CSR arrays, keep nothing and validate nothing.

use std::sync::Mutex;

use pyo3::prelude::*;
use spargo::{
    Context, Error, MatrixRef, Op, Parts, Result, View,
    spmm::{self, Dense, Factors, Operands, Reduction},
    triangular::{Sides, Solver},
};

use crate::{
    error::detached,
    process::{Place, lock},
    solve::Triangular,
    sparse::one_shot,
    tensor::{Region, Tensor, flat, lend},
};

/// Each takes the offsets, the indices and two more arrays.
///
/// | name | inputs | outputs |
/// | --- | --- | --- |
/// | `spmm`, `spmm_t` | values, `B` | `A·B` or `Aᵀ·B` |
/// | `sddmm` | `U`, `V` | `U·Vᵀ` at each entry |
/// | `max`, `min` | values, `B` | the extreme terms, and their entries |
/// | `softmax` | values, an empty array with a row for each column | the softmax of each row |
pub const OPERATIONS: [&str; 6] = ["spmm", "spmm_t", "sddmm", "max", "min", "softmax"];

fn csr<'a>([offsets, indices, values]: [Dense<View<'a>>; 3], cols: usize) -> Result<Parts<View<'a>>> {
    Ok(Parts::csr((offsets.rows.saturating_sub(1), cols), flat(offsets)?, flat(indices)?, flat(values)?))
}

fn matrix([offsets, indices, values, _]: [Dense<View<'_>>; 4], cols: usize) -> Result<MatrixRef<'_>> {
    MatrixRef::unvalidated(csr([offsets, indices, values], cols)?)
}

pub fn run(cx: &mut Context, name: &str, inputs: [&Region; 4], outputs: &[Region]) -> Result<()> {
    match (name, outputs) {
        ("spmm" | "spmm_t", [c]) => lend(cx, inputs, [c], |cx, inputs @ [.., b], [c]| {
            let op = Op::new(name == "spmm_t", false);
            one_shot(cx, op, matrix(inputs, if op.transposes() { c.rows } else { b.rows })?, Operands::new(b, c))
        }),
        ("sddmm", [values]) => lend(cx, inputs, [values], |cx, [offsets, indices, u, v], [values]| {
            spmm::sddmm(
                cx,
                csr([offsets, indices, indices], v.rows)?.structure,
                flat(values)?,
                Factors::new(u, v.op(Op::Transpose)),
            )
        }),
        ("max" | "min", [c, winners]) => lend(cx, inputs, [c, winners], |cx, inputs @ [.., b], [c, winners]| {
            let reduction = if name == "max" { Reduction::Max } else { Reduction::Min };
            spmm::reduce(cx, reduction, Op::None, matrix(inputs, b.rows)?, Operands::new(b, c), Some(flat(winners)?))
        }),
        ("softmax", [into]) => lend(cx, inputs, [into], |cx, inputs @ [.., columns], [into]| {
            spmm::softmax(cx, matrix(inputs, columns.rows)?, flat(into)?)
        }),
        _ => Err(Error::Argument(format!("there is no `{name}` with {} outputs", outputs.len()))),
    }
}

#[pyfunction]
pub fn run_graph(
    py: Python<'_>,
    device: &str,
    name: &str,
    inputs: [Tensor; 4],
    outputs: Vec<Tensor>,
    stream: usize,
) -> PyResult<()> {
    let (inputs, regions) =
        (inputs.each_ref().map(|input| &input.region), outputs.iter().map(|output| output.region).collect::<Vec<_>>());
    detached(py, || Place::open(device)?.enter(stream, |cx| run(cx, name, inputs, &regions)))
}

/// A triangular solver for one pattern, which takes the values anew at each solve.
#[pyclass(frozen, module = "spargo._native")]
pub struct Analysis {
    place: Place,
    solver: Mutex<Solver<'static>>,
}

#[pymethods]
impl Analysis {
    #[new]
    fn new(py: Python<'_>, device: &str, a: [Tensor; 3], system: Triangular, stream: usize) -> PyResult<Self> {
        let arrays = a.each_ref().map(|array| &array.region);
        detached(py, || {
            let place = Place::open(device)?;
            let solver = place.finish(stream, |cx| {
                lend(cx, arrays, [], |cx, lent, []| {
                    let a = MatrixRef::new(cx, csr(lent, lent[0].rows.saturating_sub(1))?)?;
                    Solver::new(cx, system.system(a.dtype()), a)?.into_owned(cx)
                })
            })?;
            Ok(Self { place, solver: Mutex::new(solver) })
        })
    }

    /// If it `checks`, it waits, and a bad pivot is an error.
    fn solve(&self, py: Python<'_>, values: Tensor, b: Tensor, x: Tensor, checks: bool, stream: usize) -> PyResult<()> {
        detached(py, || {
            self.place.enter(stream, |cx| {
                lend(cx, [&values.region, &b.region], [&x.region], |cx, [values, b], [x]| {
                    let mut solver = lock(&self.solver);
                    solver.update(cx, flat(values)?)?;
                    solver.solve(cx, Sides::new(b, x))?;
                    if checks { solver.check(cx) } else { Ok(()) }
                })
            })
        })
    }
}
