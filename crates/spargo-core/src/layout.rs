//! The arrays of every format.

use crate::{Base, Block, Csr, Dtype, Error, Format, HostSlice, HostVec, Order, Pattern, Result, Storage, Symmetry};

/// The arrays that say where a matrix's values belong.
///
/// Entries may be in any order that the format can express, and may repeat. In the ELL formats an index of −1, or of 0
/// in base one, is padding, whose value is never used. Nor is the part of a block or a slice that lies past the shape.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Layout<S> {
    /// Row `r` has the entries from `offsets[r]` to `offsets[r + 1]`, whose columns are `indices`.
    Csr { offsets: S, indices: S },
    /// As `Csr`, with rows and columns exchanged.
    Csc { offsets: S, indices: S },
    /// The row and the column of each entry.
    Coo { rows: S, cols: S },
    /// The row and then the column of each entry.
    CooPairs { pairs: S },
    /// As `Csr` on a grid of blocks. The values of one block lie together.
    Bsr { block: Block, offsets: S, indices: S },
    /// As `Csc` on a grid of blocks.
    Bsc { block: Block, offsets: S, indices: S },
    /// Entry `k` of row `r` is at `k·rows + r`, for each `k` below `width`.
    Ell { width: usize, indices: S },
    /// Each slice of `height` rows is an `Ell` of its own width, which starts at its offset.
    SlicedEll { height: usize, offsets: S, indices: S },
    /// Each row of square blocks has `width` block columns in `indices`, row after row. The values are a row-major
    /// matrix of `width·size` columns, and of as many rows as the blocks cover.
    BlockedEll { size: usize, width: usize, indices: S },
    /// The sum of an `Ell` and a `Coo`. The values of the first come first.
    Hyb { width: usize, indices: S, rows: S, cols: S },
    /// Element `(r, c)` is value `first + r·strides.0 + c·strides.1`.
    Dense { first: usize, strides: (isize, isize) },
    /// Where each entry lies in a matrix of one column, or else of one row.
    Vector { indices: S },
}

/// What the numbers in one of a layout's arrays are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Positions among the entries.
    Offsets,
    /// Rows or columns.
    Indices,
}

impl<S> Layout<S> {
    /// The same layout over borrowed arrays.
    #[inline]
    pub fn as_ref(&self) -> Layout<&S> {
        match *self {
            Self::Csr { ref offsets, ref indices } => Layout::Csr { offsets, indices },
            Self::Csc { ref offsets, ref indices } => Layout::Csc { offsets, indices },
            Self::Coo { ref rows, ref cols } => Layout::Coo { rows, cols },
            Self::CooPairs { ref pairs } => Layout::CooPairs { pairs },
            Self::Bsr { block, ref offsets, ref indices } => Layout::Bsr { block, offsets, indices },
            Self::Bsc { block, ref offsets, ref indices } => Layout::Bsc { block, offsets, indices },
            Self::Ell { width, ref indices } => Layout::Ell { width, indices },
            Self::SlicedEll { height, ref offsets, ref indices } => Layout::SlicedEll { height, offsets, indices },
            Self::BlockedEll { size, width, ref indices } => Layout::BlockedEll { size, width, indices },
            Self::Hyb { width, ref indices, ref rows, ref cols } => Layout::Hyb { width, indices, rows, cols },
            Self::Dense { first, strides } => Layout::Dense { first, strides },
            Self::Vector { ref indices } => Layout::Vector { indices },
        }
    }

    /// The same layout over other storage.
    #[inline]
    pub fn try_map<T, E>(self, mut f: impl FnMut(Role, S) -> Result<T, E>) -> Result<Layout<T>, E> {
        use Role::{Indices, Offsets};
        Ok(match self {
            Self::Csr { offsets, indices } => {
                Layout::Csr { offsets: f(Offsets, offsets)?, indices: f(Indices, indices)? }
            }
            Self::Csc { offsets, indices } => {
                Layout::Csc { offsets: f(Offsets, offsets)?, indices: f(Indices, indices)? }
            }
            Self::Coo { rows, cols } => Layout::Coo { rows: f(Indices, rows)?, cols: f(Indices, cols)? },
            Self::CooPairs { pairs } => Layout::CooPairs { pairs: f(Indices, pairs)? },
            Self::Bsr { block, offsets, indices } => {
                Layout::Bsr { block, offsets: f(Offsets, offsets)?, indices: f(Indices, indices)? }
            }
            Self::Bsc { block, offsets, indices } => {
                Layout::Bsc { block, offsets: f(Offsets, offsets)?, indices: f(Indices, indices)? }
            }
            Self::Ell { width, indices } => Layout::Ell { width, indices: f(Indices, indices)? },
            Self::SlicedEll { height, offsets, indices } => {
                Layout::SlicedEll { height, offsets: f(Offsets, offsets)?, indices: f(Indices, indices)? }
            }
            Self::BlockedEll { size, width, indices } => {
                Layout::BlockedEll { size, width, indices: f(Indices, indices)? }
            }
            Self::Hyb { width, indices, rows, cols } => {
                Layout::Hyb { width, indices: f(Indices, indices)?, rows: f(Indices, rows)?, cols: f(Indices, cols)? }
            }
            Self::Dense { first, strides } => Layout::Dense { first, strides },
            Self::Vector { indices } => Layout::Vector { indices: f(Indices, indices)? },
        })
    }

    /// The same layout over other storage.
    #[inline]
    pub fn map<T>(self, mut f: impl FnMut(Role, S) -> T) -> Layout<T> {
        let Ok(layout) = self.try_map(|role, array| Ok::<_, std::convert::Infallible>(f(role, array)));
        layout
    }

    /// The format that it is in.
    pub fn format(&self) -> Format {
        match *self {
            Self::Csr { .. } => Format::Csr,
            Self::Csc { .. } => Format::Csc,
            Self::Coo { .. } => Format::Coo,
            Self::CooPairs { .. } => Format::CooPairs,
            Self::Bsr { block, .. } => Format::Bsr(block),
            Self::Bsc { block, .. } => Format::Bsc(block),
            Self::Ell { .. } => Format::Ell,
            Self::SlicedEll { height, .. } => Format::SlicedEll(height),
            Self::BlockedEll { size, .. } => Format::BlockedEll(size),
            Self::Hyb { width, .. } => Format::Hyb(Some(width)),
            Self::Dense { strides, .. } if strides.0.unsigned_abs() < strides.1.unsigned_abs() => {
                Format::Dense(Order::ColumnMajor)
            }
            Self::Dense { .. } => Format::Dense(Order::RowMajor),
            Self::Vector { .. } => Format::Vector,
        }
    }
}

impl Format {
    /// Checks that a matrix of this shape can have it.
    pub fn check(self, (rows, cols): (usize, usize)) -> Result<()> {
        let sizes = match self {
            Self::Bsr(block) | Self::Bsc(block) => [block.height, block.width],
            Self::SlicedEll(size) | Self::BlockedEll(size) => [size; 2],
            Self::Vector if rows != 1 && cols != 1 => {
                return Err(Error::Shape(format!("a vector has one row or one column, not {rows} × {cols}")));
            }
            _ => [1; 2],
        };
        if sizes.iter().any(|&size| !(1..=i32::MAX as usize).contains(&size)) {
            return Err(Error::Argument(format!("{self:?} needs sizes from 1 to {}", i32::MAX)));
        }
        if i64::try_from(rows.max(cols)).is_err() {
            return Err(Error::Shape(format!("{rows} × {cols} is more than 64-bit indices can name")));
        }
        Ok(())
    }

    /// The number of different indices that a matrix of this shape may have, and what they count.
    pub fn index_range(self, (rows, cols): (usize, usize)) -> (usize, &'static str) {
        match self {
            Self::Csr | Self::Ell | Self::SlicedEll(_) => (cols, "columns"),
            Self::Csc => (rows, "rows"),
            Self::Bsr(Block { width, .. }) | Self::BlockedEll(width) => (cols.div_ceil(width), "block columns"),
            Self::Bsc(Block { height, .. }) => (rows.div_ceil(height), "block rows"),
            Self::Vector => (rows * cols, "elements"),
            _ if rows > cols => (rows, "rows"),
            _ => (cols, "columns"),
        }
    }
}

/// All of a matrix but its values.
#[derive(Clone, Copy, Debug)]
pub struct Structure<S> {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The base of the offsets and the indices.
    pub base: Base,
    /// Whether one triangle stands for both.
    pub symmetry: Symmetry,
    /// What each offset counts beyond the base. It is zero except in a view of some rows of another matrix.
    pub skipped: usize,
    /// The format, and its arrays.
    pub layout: Layout<S>,
}

impl<S> Structure<S> {
    /// A general matrix in base zero.
    pub fn new((rows, cols): (usize, usize), layout: Layout<S>) -> Self {
        Self { rows, cols, base: Base::Zero, symmetry: Symmetry::General, skipped: 0, layout }
    }

    /// The rows and the columns.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.cols)
    }

    /// The same structure with another layout.
    #[inline]
    pub fn with<T>(&self, layout: Layout<T>) -> Structure<T> {
        let Self { rows, cols, base, symmetry, skipped, .. } = *self;
        Structure { rows, cols, base, symmetry, skipped, layout }
    }
}

impl<S: Copy> Structure<S> {
    /// The transposed matrix over the same arrays and values. The ELL formats and pairs have none.
    pub fn transposed(&self) -> Option<Self> {
        let layout = match self.layout {
            Layout::Csr { offsets, indices } => Layout::Csc { offsets, indices },
            Layout::Csc { offsets, indices } => Layout::Csr { offsets, indices },
            Layout::Coo { rows, cols } => Layout::Coo { rows: cols, cols: rows },
            Layout::Bsr { block, offsets, indices } => Layout::Bsc { block: block.transposed(), offsets, indices },
            Layout::Bsc { block, offsets, indices } => Layout::Bsr { block: block.transposed(), offsets, indices },
            Layout::Dense { first, strides } => Layout::Dense { first, strides: (strides.1, strides.0) },
            Layout::Vector { .. } => self.layout,
            _ => return None,
        };
        Some(Self { rows: self.cols, cols: self.rows, symmetry: self.symmetry.transposed(), ..self.with(layout) })
    }

    /// For the four compressed formats: the pattern of blocks as CSR, their shape, and whether both are transposed.
    #[inline]
    pub fn compressed(&self) -> Option<(Pattern<S>, Block, bool)> {
        let Self { rows, cols, base, skipped, .. } = *self;
        let pattern = |rows, cols, offsets, indices| Pattern { rows, cols, base, skipped, offsets, indices };
        Some(match self.layout {
            Layout::Csr { offsets, indices } => (pattern(rows, cols, offsets, indices), Block::SCALAR, false),
            Layout::Csc { offsets, indices } => (pattern(cols, rows, offsets, indices), Block::SCALAR, true),
            Layout::Bsr { block, offsets, indices } => {
                (pattern(rows.div_ceil(block.height), cols.div_ceil(block.width), offsets, indices), block, false)
            }
            Layout::Bsc { block, offsets, indices } => (
                pattern(cols.div_ceil(block.width), rows.div_ceil(block.height), offsets, indices),
                block.transposed(),
                true,
            ),
            _ => return None,
        })
    }
}

impl<S: Storage + Copy> Structure<S> {
    /// The types of the offsets and of the indices. What the layout lacks is as narrow as it may be.
    #[inline]
    pub fn index_types(&self) -> (Dtype, Dtype) {
        let (mut offsets, mut indices) = (None, Dtype::I32);
        self.layout.map(|role, array| match role {
            Role::Offsets => offsets = Some(array.dtype()),
            Role::Indices => indices = array.dtype(),
        });
        (offsets.unwrap_or(indices), indices)
    }

    /// The number of values that the arrays have room for. The layout must have passed its check.
    #[inline]
    pub fn value_count(&self) -> usize {
        match self.layout {
            Layout::Csr { indices, .. }
            | Layout::Csc { indices, .. }
            | Layout::Coo { rows: indices, .. }
            | Layout::Ell { indices, .. }
            | Layout::SlicedEll { indices, .. }
            | Layout::Vector { indices } => indices.len(),
            Layout::CooPairs { pairs } => pairs.len() / 2,
            Layout::Bsr { block, indices, .. } | Layout::Bsc { block, indices, .. } => {
                indices.len().saturating_mul(block.area())
            }
            Layout::BlockedEll { size, indices, .. } => indices.len().saturating_mul(size * size),
            Layout::Hyb { indices, rows, .. } => indices.len() + rows.len(),
            Layout::Dense { first, strides } => self.dense_reach(first, strides).end.try_into().unwrap_or(usize::MAX),
        }
    }

    /// From the least position of an element to past the greatest.
    fn dense_reach(&self, first: usize, strides: (isize, isize)) -> std::ops::Range<i128> {
        if self.rows == 0 || self.cols == 0 {
            return 0..0;
        }
        let spans =
            [(self.rows, strides.0), (self.cols, strides.1)].map(|(len, stride)| (len as i128 - 1) * stride as i128);
        let end = |side: fn(i128, i128) -> i128| (side(spans[0], 0) + side(spans[1], 0)).saturating_add(first as i128);
        end(i128::min)..end(i128::max).saturating_add(1)
    }

    /// Checks all that can be checked without reading the arrays.
    pub fn check_layout(&self) -> Result<()> {
        let (format, (rows, cols), (offsets, indices)) = (self.layout.format(), self.shape(), self.index_types());
        format.check(self.shape())?;
        if self.symmetry != Symmetry::General && rows != cols {
            return Err(Error::Shape(format!("one triangle cannot stand for a matrix of {rows} × {cols}")));
        }
        check_index_types(offsets, indices)?;
        self.layout.try_map(|role, array| match role == Role::Offsets || array.dtype() == indices {
            true => Ok(()),
            false => Err(Error::Type(format!("the indices are both {} and {indices}", array.dtype()))),
        })?;
        let need = |count: usize, what: &str, needed: u128, array: S, name: &str| match array.len() as u128 == needed {
            true => Ok(()),
            false => Err(Error::Shape(format!("{count} {what} need {needed} {name}, not {}", array.len()))),
        };
        let bounded = |count: usize, what, offsets| need(count, what, count as u128 + 1, offsets, "offsets");
        let padded =
            |count: usize, what, width, indices| need(count, what, count as u128 * width as u128, indices, "indices");
        let paired = |rows: S, cols| need(rows.len(), "row indices", rows.len() as u128, cols, "column indices");
        match self.layout {
            Layout::Csr { offsets, .. } => bounded(rows, "rows", offsets),
            Layout::Csc { offsets, .. } => bounded(cols, "columns", offsets),
            Layout::Bsr { block, offsets, .. } => bounded(rows.div_ceil(block.height), "block rows", offsets),
            Layout::Bsc { block, offsets, .. } => bounded(cols.div_ceil(block.width), "block columns", offsets),
            Layout::SlicedEll { height, offsets, .. } => bounded(rows.div_ceil(height), "slices", offsets),
            Layout::Coo { rows, cols } => paired(rows, cols),
            Layout::CooPairs { pairs } => {
                need(pairs.len().div_ceil(2), "pairs", pairs.len().next_multiple_of(2) as u128, pairs, "indices")
            }
            Layout::Ell { width, indices } => padded(rows, "rows", width, indices),
            Layout::BlockedEll { size, width, indices } => padded(rows.div_ceil(size), "block rows", width, indices),
            Layout::Hyb { width, indices, rows, cols } => {
                padded(self.rows, "rows", width, indices).and_then(|()| paired(rows, cols))
            }
            Layout::Dense { first, strides }
                if self.dense_reach(first, strides).start < 0 || rows.checked_mul(cols).is_none() =>
            {
                Err(Error::Shape(format!(
                    "{rows} × {cols} elements from {first} by {strides:?} do not lie in an array"
                )))
            }
            Layout::Dense { .. } => return Ok(()),
            Layout::Vector { .. } => Ok(()),
        }?;
        let (count, what) = format.index_range(self.shape());
        match Dtype::index_for((count + self.base as usize).saturating_sub(1)).fits(indices) {
            true => Ok(()),
            false => Err(Error::IndexOverflow { what, count, array: "indices" }),
        }
    }
}

/// Checks that offsets and indices of these types go together.
pub fn check_index_types(offsets: Dtype, indices: Dtype) -> Result<()> {
    match (offsets, indices) {
        (Dtype::I32 | Dtype::I64, Dtype::I32) | (Dtype::I64, Dtype::I64) => Ok(()),
        _ => Err(Error::Type(format!(
            "offsets and indices must be i32/i32, i64/i32 or i64/i64, not {offsets}/{indices}"
        ))),
    }
}

/// The arrays of a matrix in any format. Nothing is checked until a device takes them.
#[derive(Clone, Copy, Debug)]
pub struct Parts<S> {
    /// Where the values belong.
    pub structure: Structure<S>,
    /// The values. Repeated entries add up.
    pub values: S,
}

impl<S> Parts<S> {
    /// A general matrix in base zero.
    pub fn new(shape: (usize, usize), layout: Layout<S>, values: impl Into<S>) -> Self {
        Self { structure: Structure::new(shape, layout), values: values.into() }
    }

    /// See [`Layout::Csr`].
    pub fn csr(shape: (usize, usize), offsets: impl Into<S>, indices: impl Into<S>, values: impl Into<S>) -> Self {
        Self::new(shape, Layout::Csr { offsets: offsets.into(), indices: indices.into() }, values)
    }

    /// See [`Layout::Csc`].
    pub fn csc(shape: (usize, usize), offsets: impl Into<S>, indices: impl Into<S>, values: impl Into<S>) -> Self {
        Self::new(shape, Layout::Csc { offsets: offsets.into(), indices: indices.into() }, values)
    }

    /// See [`Layout::Coo`].
    pub fn coo(shape: (usize, usize), rows: impl Into<S>, cols: impl Into<S>, values: impl Into<S>) -> Self {
        Self::new(shape, Layout::Coo { rows: rows.into(), cols: cols.into() }, values)
    }

    /// A dense matrix with no gaps between its elements.
    pub fn dense((rows, cols): (usize, usize), order: Order, values: impl Into<S>) -> Self {
        Self::new((rows, cols), Layout::Dense { first: 0, strides: order.strides(rows, cols) }, values)
    }

    /// A sparse column of `len` elements.
    pub fn vector(len: usize, indices: impl Into<S>, values: impl Into<S>) -> Self {
        Self::new((len, 1), Layout::Vector { indices: indices.into() }, values)
    }

    /// Declares the base that the arrays are in. It does not convert them.
    pub fn in_base(mut self, base: Base) -> Self {
        self.structure.base = base;
        self
    }

    /// Declares that one triangle stands for both.
    pub fn with_symmetry(mut self, symmetry: Symmetry) -> Self {
        self.structure.symmetry = symmetry;
        self
    }

    /// The same matrix over borrowed arrays.
    #[inline]
    pub fn as_ref(&self) -> Parts<&S> {
        Parts { structure: self.structure.with(self.structure.layout.as_ref()), values: &self.values }
    }

    /// The same matrix over other storage.
    #[inline]
    pub fn map<'a, T>(&'a self, mut f: impl FnMut(&'a S) -> T) -> Parts<T> {
        let layout = self.structure.layout.as_ref().map(|_, array| f(array));
        Parts { structure: self.structure.with(layout), values: f(&self.values) }
    }

    /// The same matrix over other storage, where the conversion can fail.
    #[inline]
    pub fn try_map<T>(self, mut f: impl FnMut(S) -> Result<T>) -> Result<Parts<T>> {
        let Structure { rows, cols, base, symmetry, skipped, layout } = self.structure;
        let layout = layout.try_map(|_, array| f(array))?;
        Ok(Parts { structure: Structure { rows, cols, base, symmetry, skipped, layout }, values: f(self.values)? })
    }

    /// The arrays as plain CSR, if that is what they are.
    pub fn into_csr(self) -> Option<Csr<S>> {
        match self.structure {
            Structure {
                rows,
                cols,
                base,
                symmetry: Symmetry::General,
                skipped,
                layout: Layout::Csr { offsets, indices },
            } => Some(Csr { pattern: Pattern { rows, cols, base, skipped, offsets, indices }, values: self.values }),
            _ => None,
        }
    }
}

impl Parts<HostVec> {
    /// Borrows the arrays.
    pub fn view(&self) -> Parts<HostSlice<'_>> {
        self.map(HostVec::view)
    }
}

impl<S> From<Pattern<S>> for Structure<S> {
    #[inline]
    fn from(Pattern { rows, cols, base, skipped, offsets, indices }: Pattern<S>) -> Self {
        Self { base, skipped, ..Self::new((rows, cols), Layout::Csr { offsets, indices }) }
    }
}

impl<S> From<Csr<S>> for Parts<S> {
    #[inline]
    fn from(Csr { pattern, values }: Csr<S>) -> Self {
        Self { structure: pattern.into(), values }
    }
}
