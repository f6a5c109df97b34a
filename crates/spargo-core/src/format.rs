//! The names of the formats, and what else describes how a matrix is stored.

use std::ops::RangeInclusive;

/// Which elements of a block or a dense matrix are adjacent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// Those of a row, as in C.
    #[default]
    RowMajor,
    /// Those of a column, as in Fortran.
    ColumnMajor,
}

impl Order {
    /// The distance from one row to the next, and from one column to the next, in an array of this shape.
    pub fn strides(self, rows: usize, cols: usize) -> (isize, isize) {
        if self == Self::RowMajor { (cols as isize, 1) } else { (1, rows as isize) }
    }
}

/// The shape of every block of a matrix. It need not divide the matrix's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// Its rows.
    pub height: usize,
    /// Its columns.
    pub width: usize,
    /// How its values lie.
    pub order: Order,
}

impl Block {
    /// A single element.
    pub const SCALAR: Self = Self::new(1, 1);

    /// A row-major block.
    pub const fn new(height: usize, width: usize) -> Self {
        Self { height, width, order: Order::RowMajor }
    }

    /// The values in one.
    pub fn area(self) -> usize {
        self.height.saturating_mul(self.width)
    }

    /// As [`Order::strides`].
    pub fn strides(self) -> (isize, isize) {
        self.order.strides(self.height, self.width)
    }

    /// The same values as a block of the transposed matrix.
    pub fn transposed(self) -> Self {
        let order = if self.order == Order::RowMajor { Order::ColumnMajor } else { Order::RowMajor };
        Self { height: self.width, width: self.height, order }
    }
}

/// A way to store a matrix. [`Layout`](crate::Layout) describes the arrays of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Compressed rows.
    Csr,
    /// Compressed columns.
    Csc,
    /// Triplets, with an array of rows and one of columns.
    Coo,
    /// Triplets, with each row beside its column.
    CooPairs,
    /// Compressed rows of blocks: BSR, or GEBSR where they are not square.
    Bsr(Block),
    /// Compressed columns of blocks.
    Bsc(Block),
    /// Rows padded to one length.
    Ell,
    /// Slices of this many rows, each padded to its own length.
    SlicedEll(usize),
    /// Rows of square blocks of this size, padded to one length.
    BlockedEll(usize),
    /// ELL of this width, or else of the mean row length, and triplets for the rest.
    Hyb(Option<usize>),
    /// Every element.
    Dense(Order),
    /// The entries of one row or one column.
    Vector,
}

/// One side of the diagonal, with the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// Where the column is at most the row.
    Lower,
    /// Where the column is at least the row.
    Upper,
}

impl Triangle {
    /// The other one.
    pub fn opposite(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }

    /// The diagonals from `last` outwards, each as column less row.
    pub fn diagonals(self, last: i64) -> RangeInclusive<i64> {
        if self == Self::Lower { i64::MIN..=last } else { last..=i64::MAX }
    }

    /// Its diagonals other than the main one.
    pub fn strict(self) -> RangeInclusive<i64> {
        self.diagonals(if self == Self::Lower { -1 } else { 1 })
    }
}

/// Whether one triangle stands for both. If so, entries that are stored in the other are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Symmetry {
    /// Every entry is stored.
    #[default]
    General,
    /// The other triangle is the transpose of this one.
    Symmetric(Triangle),
    /// The other triangle is the adjoint of this one.
    Hermitian(Triangle),
}

impl Symmetry {
    /// The triangle that is read, unless all of the matrix is.
    pub fn triangle(self) -> Option<Triangle> {
        match self {
            Self::General => None,
            Self::Symmetric(triangle) | Self::Hermitian(triangle) => Some(triangle),
        }
    }

    /// Whether the mirror image is conjugated.
    pub fn conjugates(self) -> bool {
        matches!(self, Self::Hermitian(_))
    }

    /// That of the transposed matrix.
    pub fn transposed(self) -> Self {
        match self {
            Self::General => Self::General,
            Self::Symmetric(triangle) => Self::Symmetric(triangle.opposite()),
            Self::Hermitian(triangle) => Self::Hermitian(triangle.opposite()),
        }
    }
}

/// How orderly the stored entries are, from most to least. For formats by columns, read columns for rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sortedness {
    /// Sorted by row and then by column, with no repeats. Every new matrix is.
    Canonical,
    /// Sorted, with repeats.
    Sorted,
    /// The rows are in order, but their columns are not known to be.
    Grouped,
    /// Nothing is known.
    Unordered,
}
