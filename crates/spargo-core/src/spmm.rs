//! The arguments of products with dense matrices: `C = α·op(A)·B + β·C`, and `α·U·V + β·A` on the pattern of `A`.

use std::ops::Range;

use crate::{Dtype, Error, Number, Order, Result, Storage, Strided, spmv};

/// A dense matrix with any strides, or a batch of them.
#[derive(Clone, Copy, Debug)]
pub struct Dense<S> {
    /// The array.
    pub data: S,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// Where the first element lies in the array.
    pub first: usize,
    /// The distance from one row to the next, and from one column to the next. They may be negative, and zero in an
    /// input.
    pub strides: (isize, isize),
    /// The distance from one member of a batch to the next. With zero, all members share this matrix.
    pub step: isize,
    /// Whether an input stands for its conjugate.
    pub conjugates: bool,
}

impl<S> Dense<S> {
    /// A matrix with no gaps between its elements.
    pub fn new((rows, cols): (usize, usize), order: Order, data: impl Into<S>) -> Self {
        Self { data: data.into(), rows, cols, first: 0, strides: order.strides(rows, cols), step: 0, conjugates: false }
    }

    /// A matrix whose rows, or in column-major order whose columns, start `leading` elements apart.
    pub fn padded((rows, cols): (usize, usize), order: Order, leading: usize, data: impl Into<S>) -> Result<Self> {
        let line = if order == Order::RowMajor { cols } else { rows };
        if leading < line || isize::try_from(leading).is_err() {
            return Err(Error::Shape(format!(
                "the leading dimension is {leading}, but a {order:?} matrix of {rows} × {cols} needs {line} or more"
            )));
        }
        Ok(Self { strides: order.strides(leading, leading), ..Self::new((rows, cols), order, data) })
    }

    /// The same matrix as the first of a batch whose members lie `step` elements apart.
    pub fn batched(self, step: isize) -> Self {
        Self { step, ..self }
    }

    /// `op` of this matrix, over the same array.
    pub fn op(self, op: spmv::Op) -> Self {
        let ((rows, cols), (down, across)) = (op.shape(self.rows, self.cols), self.strides);
        Self {
            rows,
            cols,
            strides: if op.transposes() { (across, down) } else { (down, across) },
            conjugates: self.conjugates != op.conjugates(),
            ..self
        }
    }

    /// Where an element lies in the array.
    #[inline(always)]
    pub fn position(&self, member: usize, row: usize, col: usize) -> usize {
        let along = |count: usize, stride: isize| count.wrapping_mul(stride as usize);
        self.first
            .wrapping_add(along(member, self.step))
            .wrapping_add(along(row, self.strides.0))
            .wrapping_add(along(col, self.strides.1))
    }

    /// These columns of one member and those that follow it.
    pub fn part(self, member: usize, cols: Range<usize>) -> Self {
        Self { first: self.position(member, 0, cols.start), cols: cols.len(), ..self }
    }

    /// The first column, which must exist.
    pub fn column(self) -> Strided<S> {
        Strided {
            len: self.rows,
            first: if self.rows == 0 { 0 } else { self.first },
            stride: self.strides.0,
            data: self.data,
        }
    }

    /// The same elements of another array.
    #[inline]
    pub fn with<T>(&self, data: T) -> Dense<T> {
        let Self { rows, cols, first, strides, step, conjugates, .. } = *self;
        Dense { data, rows, cols, first, strides, step, conjugates }
    }

    /// The same matrix over other storage.
    #[inline]
    pub fn try_map<T>(self, f: impl FnOnce(S) -> Result<T>) -> Result<Dense<T>> {
        let shape = self.with(());
        Ok(shape.with(f(self.data)?))
    }

    fn sides(&self, members: usize) -> [(usize, isize); 3] {
        [(self.rows, self.strides.0), (self.cols, self.strides.1), (members, self.step)]
    }

    /// From the least position of an element of `members` members to past the greatest.
    pub fn reach(&self, members: usize) -> Range<i128> {
        if self.sides(members).iter().any(|(len, _)| *len == 0) {
            return 0..0;
        }
        let spans = self.sides(members).map(|(len, stride)| (len as i128 - 1) * stride as i128);
        let end = |side: fn(i128, i128) -> i128| {
            spans.iter().fold(self.first as i128, |end, &span| end.saturating_add(side(span, 0)))
        };
        end(i128::min)..end(i128::max).saturating_add(1)
    }
}

impl<S: Storage> Dense<S> {
    /// Checks that every element lies inside the array. `name` is for the message.
    pub fn check_bounds(&self, name: &str, members: usize) -> Result<()> {
        let (Self { rows, cols, first, strides, step, .. }, reach, room) = (self, self.reach(members), self.data.len());
        if reach.start >= 0
            && reach.end <= room as i128
            && rows.checked_mul(*cols).and_then(|len| len.checked_mul(members)).is_some()
        {
            return Ok(());
        }
        let batch = if members > 1 { format!(", {members} times and {step} apart") } else { String::new() };
        Err(Error::Shape(format!(
            "{name} takes {rows} × {cols} elements from {first} by {strides:?}{batch}, but its array has {room}"
        )))
    }

    /// As [`Dense::check_bounds`], and that each stride passes all that the lesser ones span.
    pub fn check_output(&self, name: &str, members: usize) -> Result<()> {
        self.check_bounds(name, members)?;
        let mut sides = self.sides(members).map(|(len, stride)| (stride.unsigned_abs(), len));
        sides.sort_unstable();
        let nested = sides
            .iter()
            .filter(|(_, len)| *len > 1)
            .try_fold(0, |span, &(stride, len)| (stride > span).then(|| span + stride * (len - 1)));
        if self.conjugates {
            return Err(Error::Argument(format!("{name} is an output, so it cannot be conjugated")));
        }
        if !self.reach(members).is_empty() && nested.is_none() {
            return Err(Error::Argument(format!("the strides of {name} are too small, so its elements overlap")));
        }
        Ok(())
    }
}

/// Matrices of one format and shape whose arrays lie at fixed distances. With a distance of zero they share that array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The number of members.
    pub count: usize,
    /// From one member's offsets to the next one's. Each member's start at the base.
    pub offsets: usize,
    /// The same for each array of indices.
    pub indices: usize,
    /// The same for the values.
    pub values: usize,
}

impl Batch {
    /// No batch.
    pub const ONE: Self = Self::sharing(1);

    /// One sparse matrix for all of `count` members.
    pub const fn sharing(count: usize) -> Self {
        Self { count, offsets: 0, indices: 0, values: 0 }
    }

    /// Whether all members have one pattern.
    pub fn shares_pattern(&self) -> bool {
        self.count <= 1 || self.offsets == 0 && self.indices == 0
    }
}

/// The dense side of `C = α·op(A)·B + β·C`. With β = 0 the old `C` is never read.
#[derive(Clone, Copy, Debug)]
pub struct Operands<B, C> {
    /// Scales the product.
    pub alpha: Number,
    /// The input.
    pub b: Dense<B>,
    /// Scales the old `C`.
    pub beta: Number,
    /// The output. Its [accumulator](Dtype::accumulator) is the type of all arithmetic.
    pub c: Dense<C>,
}

impl<B, C> Operands<B, C> {
    /// The operands of `C = op(A)·B`.
    pub fn new(b: Dense<B>, c: Dense<C>) -> Self {
        Self { alpha: Number::Int(1), b, beta: Number::Int(0), c }
    }

    /// Sets α and β.
    pub fn scaled(self, alpha: impl Into<Number>, beta: impl Into<Number>) -> Self {
        Self { alpha: alpha.into(), beta: beta.into(), ..self }
    }

    /// The op and the operands that give `C = α·B·op(A) + β·C`, with the sparse matrix on the right.
    pub fn on_the_left(self, op: spmv::Op) -> (spmv::Op, Self) {
        let transpose = spmv::Op::Transpose;
        (op.then(transpose), Self { b: self.b.op(transpose), c: self.c.op(transpose), ..self })
    }

    /// The same operands over other storage.
    #[inline]
    pub fn try_map<X, Y>(
        self,
        input: impl FnOnce(B) -> Result<X>,
        output: impl FnOnce(C) -> Result<Y>,
    ) -> Result<Operands<X, Y>> {
        Ok(Operands { alpha: self.alpha, b: self.b.try_map(input)?, beta: self.beta, c: self.c.try_map(output)? })
    }
}

impl<B: Storage, C: Storage> Operands<B, C> {
    /// Checks the operands against `members` of an `op(A)` of this shape and value type.
    pub fn check(&self, (rows, inner): (usize, usize), values: Dtype, members: usize) -> Result<()> {
        let Self { b, c, .. } = self;
        if (b.rows, c.rows, c.cols) != (inner, rows, b.cols) {
            return Err(Error::Shape(format!(
                "op(A) is {rows} × {inner}, which does not take a B of {} × {} to a C of {} × {}",
                b.rows, b.cols, c.rows, c.cols
            )));
        }
        b.check_bounds("B", members)?;
        c.check_output("C", members)?;
        spmv::check_types(("C", c.data.dtype()), &[("A", values), ("B", b.data.dtype())], self.alpha, self.beta)
    }
}

/// The dense side of `α·U·V + β·A` on the pattern of `A`. With β = 0 the old values are never read.
#[derive(Clone, Copy, Debug)]
pub struct Factors<S> {
    /// Scales the product.
    pub alpha: Number,
    /// It has a row for each row of the pattern.
    pub u: Dense<S>,
    /// It has a column for each column of the pattern, and the type of `u`.
    pub v: Dense<S>,
    /// Scales the old values.
    pub beta: Number,
}

impl<S> Factors<S> {
    /// Those of `U·V`.
    pub fn new(u: Dense<S>, v: Dense<S>) -> Self {
        Self { alpha: Number::Int(1), u, v, beta: Number::Int(0) }
    }

    /// Sets α and β.
    pub fn scaled(self, alpha: impl Into<Number>, beta: impl Into<Number>) -> Self {
        Self { alpha: alpha.into(), beta: beta.into(), ..self }
    }

    /// Those of the transposed product.
    pub fn transposed(self) -> Self {
        Self { u: self.v.op(spmv::Op::Transpose), v: self.u.op(spmv::Op::Transpose), ..self }
    }

    /// The same factors over other storage.
    pub fn try_map<T>(self, f: impl Fn(S) -> Result<T>) -> Result<Factors<T>> {
        Ok(Factors { alpha: self.alpha, u: self.u.try_map(&f)?, v: self.v.try_map(&f)?, beta: self.beta })
    }
}

impl<S: Storage> Factors<S> {
    /// Checks the factors against `members` of a pattern of this shape, with values of this type.
    pub fn check(&self, (rows, cols): (usize, usize), values: Dtype, members: usize) -> Result<()> {
        let Self { u, v, .. } = self;
        if (u.rows, u.cols, v.cols) != (rows, v.rows, cols) {
            return Err(Error::Shape(format!(
                "a U of {} × {} and a V of {} × {} do not give {rows} × {cols}",
                u.rows, u.cols, v.rows, v.cols
            )));
        }
        if u.data.dtype() != v.data.dtype() {
            return Err(Error::Type(format!("U is {}, but V is {}", u.data.dtype(), v.data.dtype())));
        }
        u.check_bounds("U", members)?;
        v.check_bounds("V", members)?;
        spmv::check_types(("the values", values), &[("U", u.data.dtype())], self.alpha, self.beta)
    }
}

/// What becomes of the terms `A[i, k]·B[k, j]` of one element. Each stored entry gives one, also if it is a repeat, and
/// with none the result is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// Their sum.
    #[default]
    Sum,
    /// Their mean, in floating point.
    Mean,
    /// The greatest, in a real type. NaN wins. Of equal terms the same one wins on every device: in CSR, the first.
    Max,
    /// The least, likewise.
    Min,
}

impl Reduction {
    /// Whether one term wins.
    pub fn is_extreme(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }
}
