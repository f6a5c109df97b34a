//! The matrix behind each of the package's array classes.

use std::{
    mem::ManuallyDrop,
    sync::{Arc, Mutex},
};

use pyo3::prelude::*;
use spargo::{
    Axis, Context, Dtype, Error, Format, MatrixRef, Op, Order, Parts, Result, Select, Sortedness, Storage, Target,
    Triangle, View, elementwise, spgemm,
    spmm::{self, Factors},
    triangular::{Solver, System},
};

use crate::{
    error::{detached, exception},
    host::{self, Host},
    process::{Call, Place, has_lost_gpus, lock},
    sparse::{Arrays, Factor, Named, operands},
    tensor::{Tensor, flat, lend},
};

/// A product of fewer terms takes less time than it may take to get Python's lock back.
const QUICK: usize = 1 << 15;

/// What is made at its first use and kept. No lock is held while it is made.
pub struct Memo<K, V>(Mutex<Vec<(K, Arc<V>)>>);

impl<K: PartialEq, V> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        if let Some((_, known)) = lock(&self.0).iter().find(|known| known.0 == key) {
            return Ok(Arc::clone(known));
        }
        let made = Arc::new(make()?);
        lock(&self.0).push((key, Arc::clone(&made)));
        Ok(made)
    }
}

/// One set of values, which never changes, and all that was derived from it.
pub struct Stored {
    matrix: spargo::Matrix,
    casts: Memo<Dtype, spargo::Matrix>,
    pub solvers: Memo<System, Solver<'static>>,
}

impl Stored {
    fn new(matrix: spargo::Matrix) -> Arc<Self> {
        Arc::new(Self { matrix, casts: Memo(Mutex::default()), solvers: Memo(Mutex::default()) })
    }

    /// Calls `work` with the matrix, or with a copy as `dtype` if that cannot hold its values.
    pub fn fitting<T>(
        &self,
        cx: &mut Context,
        dtype: Dtype,
        work: impl FnOnce(&mut Context, &spargo::Matrix) -> Result<T>,
    ) -> Result<T> {
        if self.matrix.dtype().fits(dtype) {
            return work(cx, &self.matrix);
        }
        let a = self.matrix.view();
        let cast = self.casts.get(dtype, || with_values(cx, a, a.parts().values, dtype))?;
        work(cx, &cast)
    }
}

/// A copy of the pattern of `a`, with a copy of these values as `dtype`.
fn with_values(cx: &Context, a: MatrixRef<'_>, values: View<'_>, dtype: Dtype) -> Result<spargo::Matrix> {
    spargo::Matrix::from_pattern(cx, a.pattern(cx)?, cx.cast(values, dtype)?)
}

/// A matrix or its transpose. Both see new values.
#[pyclass(frozen, module = "spargo._native")]
pub struct Matrix {
    shared: ManuallyDrop<Arc<Mutex<Arc<Stored>>>>,
    pub place: Place,
    pub op: Op,
}

impl Drop for Matrix {
    fn drop(&mut self) {
        if self.place.is_host() || !has_lost_gpus() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.shared) }
        }
    }
}

/// `start`, `stop` and `step`, or a list of indices.
#[derive(FromPyObject)]
enum Choice {
    Slice(i64, Option<i64>, i64),
    List(Tensor),
}

impl Choice {
    fn with<T>(&self, cx: &mut Context, work: impl FnOnce(&mut Context, Select<'_>) -> Result<T>) -> Result<T> {
        match self {
            Self::Slice(start, stop, step) => work(cx, Select::Slice(Some(*start), *stop, *step)),
            Self::List(list) => lend(cx, [&list.region], [], |cx, [list], []| work(cx, Select::List(flat(list)?))),
        }
    }
}

impl Matrix {
    pub fn new(place: Place, matrix: spargo::Matrix) -> Self {
        Self { shared: ManuallyDrop::new(Arc::new(Mutex::new(Stored::new(matrix)))), place, op: Op::None }
    }

    pub fn stored(&self) -> Result<Arc<Stored>> {
        Call::begin().map(|_call| Arc::clone(&lock(&self.shared)))
    }

    pub fn view<'a>(&self, stored: &'a Stored) -> MatrixRef<'a> {
        let a = stored.matrix.view();
        a.transposed().filter(|_| self.op.transposes()).unwrap_or(a)
    }

    fn describe<T>(&self, what: impl FnOnce(MatrixRef<'_>) -> T) -> PyResult<T> {
        self.stored().map(|stored| what(self.view(&stored))).map_err(exception)
    }

    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        stream: usize,
        work: impl FnOnce(&mut Context, MatrixRef<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        detached(py, || self.place.finish(stream, |cx| work(cx, self.view(&*self.stored()?))))
    }

    pub fn derive(
        &self,
        py: Python<'_>,
        stream: usize,
        make: impl FnOnce(&mut Context, MatrixRef<'_>) -> Result<spargo::Matrix> + Send,
    ) -> PyResult<Self> {
        self.run(py, stream, make).map(|made| Self::new(self.place.clone(), made))
    }
}

#[pymethods]
impl Matrix {
    /// Copies the arrays, which are on the host or on that device, and validates them.
    #[staticmethod]
    fn from_arrays(py: Python<'_>, device: &str, a: Arrays, stream: usize) -> PyResult<Self> {
        detached(py, || {
            let place = Place::open(device)?;
            let copy = place.finish(stream, |cx| {
                lend(cx, [&a.2.region, &a.3.region, &a.4.region], [], |cx, arrays, []| {
                    spargo::Matrix::new(cx, a.parts(arrays)?.try_map(|array| cx.cast(array, array.dtype()))?)
                })
            })?;
            Ok(Self::new(place, copy))
        })
    }

    #[staticmethod]
    fn from_dense(py: Python<'_>, device: &str, format: Named, dense: Tensor, stream: usize) -> PyResult<Self> {
        detached(py, || {
            let place = Place::open(device)?;
            let sparse = place.finish(stream, |cx| {
                lend(cx, [&dense.region], [], |cx, [dense], []| {
                    let layout = spargo::Layout::Dense { first: dense.first, strides: dense.strides };
                    MatrixRef::new(cx, Parts::new((dense.rows, dense.cols), layout, dense.data))?
                        .convert(cx, format.format()?)
                })
            })?;
            Ok(Self::new(place, sparse))
        })
    }

    #[getter]
    fn shape(&self) -> PyResult<(usize, usize)> {
        self.describe(|a| a.shape())
    }

    #[getter]
    fn nnz(&self) -> PyResult<usize> {
        self.describe(|a| a.nnz())
    }

    #[getter]
    fn dtype(&self) -> PyResult<&'static str> {
        self.describe(|a| host::name(a.dtype()))
    }

    /// Its name, and the shape of its blocks.
    #[getter]
    fn format(&self) -> PyResult<(&'static str, (usize, usize))> {
        self.describe(|a| match a.format() {
            Format::Csr => ("csr", (1, 1)),
            Format::Csc => ("csc", (1, 1)),
            Format::Bsr(block) => ("bsr", (block.height, block.width)),
            Format::Bsc(block) => ("bsc", (block.height, block.width)),
            _ => ("coo", (1, 1)),
        })
    }

    #[getter]
    fn device(&self) -> String {
        self.place.name()
    }

    /// Whether the entries are sorted, and whether they also have no repeats.
    fn sortedness(&self, py: Python<'_>) -> PyResult<(bool, bool)> {
        let sortedness = self.run(py, 0, |cx, a| match a.pattern(cx)?.sortedness() {
            Sortedness::Canonical => Ok(Sortedness::Canonical),
            // It may be more orderly than it knows.
            _ => Ok(MatrixRef::new(cx, a.parts())?.pattern(cx)?.sortedness()),
        })?;
        Ok((sortedness <= Sortedness::Sorted, sortedness == Sortedness::Canonical))
    }

    /// The offsets or the rows, the indices or the columns, or the values, by that number.
    fn array(&self, py: Python<'_>, number: usize) -> PyResult<Host> {
        detached(py, || {
            self.place.enter(0, |cx| {
                let (stored, mut arrays) = (self.stored()?, Vec::new());
                let parts = self.view(&stored).parts();
                parts.structure.layout.map(|_, array| arrays.push(array));
                Host::view(cx, arrays.get(number).copied().unwrap_or(parts.values), stored.clone())
            })
        })
    }

    fn transposed(&self) -> Self {
        Self { shared: self.shared.clone(), place: self.place.clone(), op: self.op.then(Op::Transpose) }
    }

    /// A copy on a device, as `dtype`, with its entries as they are stored.
    fn copy(&self, py: Python<'_>, device: &str, dtype: &str) -> PyResult<Self> {
        let place = detached(py, || Place::open(device))?;
        let mut copy = self.run(py, 0, |cx, a| with_values(cx, a, a.parts().values, host::dtype(dtype)?))?;
        if place.name() != self.place.name() {
            copy = detached(py, || {
                let parts = self.place.enter(0, |cx| copy.download(cx))?;
                place.finish(0, |cx| spargo::Matrix::upload(cx, parts.view()))
            })?;
        }
        Ok(Self::new(place, copy))
    }

    /// The same pattern with other values, from the host.
    fn with_values(&self, py: Python<'_>, values: Tensor) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| {
            lend(cx, [&values.region], [], |cx, [values], []| with_values(cx, a, flat(values)?, values.data.dtype()))
        })
    }

    fn set_values(&self, py: Python<'_>, values: Tensor, stream: usize) -> PyResult<()> {
        let region = &values.region;
        detached(py, || {
            self.place.finish(stream, |cx| {
                lend(cx, [region], [], |cx, [values], []| {
                    let new = with_values(cx, self.stored()?.matrix.view(), flat(values)?, region.dtype)?;
                    *lock(&self.shared) = Stored::new(new);
                    Ok(())
                })
            })
        })
    }

    fn convert(&self, py: Python<'_>, format: Named, conjugates: bool, keeps_repeats: bool) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| {
            a.convert(cx, Target { op: Op::new(false, conjugates), keeps_repeats, ..format.format()?.into() })
        })
    }

    /// The elements, row by row or column by column.
    fn to_dense(&self, py: Python<'_>, by_columns: bool) -> PyResult<Host> {
        let order = if by_columns { Order::ColumnMajor } else { Order::RowMajor };
        self.run(py, 0, |cx, a| Host::of(cx, a.convert(cx, Format::Dense(order))?.into_parts().values))
    }

    /// `y = α·A·x + β·y`, with `A` conjugated if asked.
    #[pyo3(signature = (x, y, factors=None, conjugates=false, stream=0))]
    fn multiply(
        &self,
        py: Python<'_>,
        x: Tensor,
        y: Tensor,
        factors: Option<(Factor, Factor)>,
        conjugates: bool,
        stream: usize,
    ) -> PyResult<()> {
        let (stored, x, y, op) =
            (self.stored().map_err(exception)?, &x.region, &y.region, self.op.then(Op::new(false, conjugates)));
        let work = || {
            self.place.enter(stream, |cx| {
                stored.fitting(cx, y.dtype.accumulator(), |cx, a| {
                    lend(cx, [x], [y], |cx, [x], [y]| a.spmm(cx, op, operands(x, y, factors)))
                })
            })
        };
        let terms = (stored.matrix.nnz() + y.layout.rows).saturating_mul(y.layout.cols);
        if self.place.is_host() && terms < QUICK { work().map_err(exception) } else { detached(py, work) }
    }

    fn select(&self, py: Python<'_>, rows: Choice, cols: Choice) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| rows.with(cx, |cx, rows| cols.with(cx, |cx, cols| a.select(cx, rows, cols))))
    }

    fn elements(&self, py: Python<'_>, rows: Tensor, cols: Tensor) -> PyResult<Host> {
        self.run(py, 0, |cx, a| {
            lend(cx, [&rows.region, &cols.region], [], |cx, [rows, cols], []| {
                Host::of(cx, a.elements(cx, flat(rows)?, flat(cols)?)?)
            })
        })
    }

    fn diagonal(&self, py: Python<'_>, diagonal: i64) -> PyResult<Host> {
        self.run(py, 0, |cx, a| Host::of(cx, a.diagonal(cx, diagonal)?))
    }

    fn triangle(&self, py: Python<'_>, lower: bool, last: i64) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| a.triangle(cx, if lower { Triangle::Lower } else { Triangle::Upper }, last))
    }

    fn prune(&self, py: Python<'_>) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| a.prune(cx, 0.0))
    }

    fn scale(&self, py: Python<'_>, factor: Factor) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| a.scale(cx, factor.0))
    }

    fn scale_by(&self, py: Python<'_>, by_rows: bool, factors: Tensor, stream: usize) -> PyResult<Self> {
        let axis = if by_rows { Axis::Rows } else { Axis::Columns };
        self.derive(py, stream, |cx, a| {
            lend(cx, [&factors.region], [], |cx, [factors], []| a.scale_by(cx, axis, flat(factors)?))
        })
    }

    /// `+`, `-`, `*` or `@` with another matrix. A result that needs 64-bit offsets gets them.
    fn combine(&self, py: Python<'_>, operator: char, other: &Self) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| {
            let (stored, left) = (other.stored()?, (Op::None, a));
            let combine = |b: MatrixRef<'_>| match operator {
                '@' => spgemm::product(cx, 1, left, (Op::None, b), None),
                '*' => elementwise::product(cx, left, (Op::None, b)),
                _ => elementwise::sum(cx, 1, left, if operator == '-' { -1 } else { 1 }, (Op::None, b)),
            };
            let b = other.view(&stored);
            match combine(b) {
                Err(Error::IndexOverflow { .. }) => {
                    let index_types = Some((Dtype::I64, b.parts().structure.index_types().1));
                    combine(b.convert(cx, Target { index_types, ..Format::Csr.into() })?.view())
                }
                result => result,
            }
        })
    }

    /// The same pattern with the elements of `U·V`, which have one type.
    fn sample(&self, py: Python<'_>, u: Tensor, v: Tensor, stream: usize) -> PyResult<Self> {
        self.derive(py, stream, |cx, a| {
            lend(cx, [&u.region, &v.region], [], |cx, [u, v], []| {
                let mut values = cx.zeros(u.data.dtype(), a.nnz())?;
                spmm::sddmm(cx, a.pattern(cx)?, &mut values, Factors::new(u, v))?;
                spargo::Matrix::from_pattern(cx, a.pattern(cx)?, values)
            })
        })
    }

    /// ILU(0) or IC(0), with the tolerance and the value of a boost.
    fn factorise(&self, py: Python<'_>, cholesky: bool, boost: Option<(f64, Factor)>) -> PyResult<Self> {
        self.derive(py, 0, |cx, a| crate::solve::factorise(cx, a, cholesky, boost))
    }

    /// Replaces each column of `x` by its solution. The analysis is kept.
    fn substitute(&self, py: Python<'_>, system: crate::solve::Triangular, x: Tensor, stream: usize) -> PyResult<()> {
        detached(py, || {
            self.place.enter(stream, |cx| {
                lend(cx, [], [&x.region], |cx, [], [x]| system.solve(cx, self, spargo::triangular::Sides::in_place(x)))
            })
        })
    }
}
