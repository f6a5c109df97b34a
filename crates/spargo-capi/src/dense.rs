//! Descriptions of the caller's dense matrices and vectors.

use std::fmt;

use spargo::{Layout, MatrixRef, Op, Order, Parts, View, ViewMut, spmm};

use crate::{Address, Cause, Data, Described, Result, Work};

/// A dense matrix, or a vector as one column.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Dense {
    pub rows: usize,
    pub cols: usize,
    pub leading: usize,
    pub order: Order,
    pub values: Data,
    /// The members of a batch, and the distance between them.
    pub batch: (usize, usize),
}

impl fmt::Debug for Dense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {} × {}, {}", self.order, self.rows, self.cols, self.values.dtype)
    }
}

impl Dense {
    /// Checks the leading dimension, and for null.
    pub fn new(shape: (usize, usize), order: Order, leading: usize, values: Data) -> Result<Self> {
        let dense = Self::unchecked(shape, order, leading, values)?;
        values.holding(shape.0.min(shape.1)).map(|_| dense)
    }

    /// The same for values that may be given later.
    pub fn unchecked((rows, cols): (usize, usize), order: Order, leading: usize, values: Data) -> Result<Self> {
        spmm::Dense::<()>::padded((rows, cols), order, leading, ())?;
        Ok(Self { rows, cols, leading, order, values, batch: (1, 0) })
    }

    /// A typed routine's matrix, whose `op` has this shape.
    pub fn by_columns(op: Op, (rows, cols): (usize, usize), leading: usize, values: Data) -> Result<Self> {
        Self::new(op.shape(rows, cols), Order::ColumnMajor, leading, values)
    }

    /// A vector.
    pub fn vector(len: usize, values: Data) -> Result<Self> {
        Self::new((len, 1), Order::ColumnMajor, len, values)
    }

    /// Its geometry, and the elements that `members` reach.
    fn geometry(&self, members: usize) -> Result<(spmm::Dense<()>, usize)> {
        Cause::Value.unless(self.batch.0 == 1 || self.batch.0 == members, "the batch counts differ")?;
        let step = if self.batch.0 > 1 { self.batch.1 as isize } else { 0 };
        let geometry = spmm::Dense::padded((self.rows, self.cols), self.order, self.leading, ())?.batched(step);
        Ok((geometry, geometry.reach(members).end.try_into().unwrap_or(usize::MAX)))
    }
}

impl Described<Dense> {
    /// Points it to other values.
    pub fn set_values(&self, values: Address) -> Result {
        self.change(|dense| dense.values.address = values)
    }

    /// Makes it a batch whose members lie `step` apart.
    pub fn set_batch(&self, count: i32, step: i64) -> Result {
        Cause::Value.unless(count > 0 && step >= 0, "the count or the stride is out of range")?;
        self.change(|dense| dense.batch = (count as usize, step as usize))
    }
}

impl Work {
    pub(crate) fn dense(&self, dense: Dense, members: usize) -> Result<spmm::Dense<View<'static>>> {
        let (geometry, len) = dense.geometry(members)?;
        Ok(geometry.with(self.view(dense.values, len)?))
    }

    pub(crate) fn dense_mut(&self, dense: Dense, members: usize) -> Result<spmm::Dense<ViewMut<'static>>> {
        let (geometry, len) = dense.geometry(members)?;
        Ok(geometry.with(self.view_mut(dense.values, len)?))
    }

    /// A dense matrix as one of any format.
    pub(crate) fn elements(&self, dense: Dense) -> Result<MatrixRef<'static>> {
        let spmm::Dense { data, rows, cols, first, strides, .. } = self.dense(dense, 1)?;
        Ok(MatrixRef::new(self, Parts::new((rows, cols), Layout::Dense { first, strides }, data))?)
    }
}
