//! Descriptions of the caller's sparse matrices and vectors. Typed routines make them from their arguments, so one body serves
//! a typed routine and a generic one.

use std::{cell::Cell, fmt};

use spargo::{
    Base, Block, Format, Layout, MatrixRef, Order, Parts, Structure, Symmetry, Triangle, View, spmm::Batch,
    triangular::Diagonal,
};

use crate::{Address, Cause, Data, Info, Result, Work};

/// A size that a routine does not take. It is the greatest that 32-bit indices allow in either base.
pub const UNKNOWN: usize = i32::MAX as usize - 1;

/// What a matrix stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Kind {
    #[default]
    General,
    Symmetric,
    Hermitian,
    Triangular,
}

/// How to read a sparse matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the types say it")]
pub struct Descr {
    pub base: Base,
    pub kind: Kind,
    pub triangle: Triangle,
    pub diagonal: Diagonal,
    /// What the caller has said. Nothing relies on it.
    pub is_sorted: bool,
}

impl From<Base> for Descr {
    fn from(base: Base) -> Self {
        Self { base, kind: Kind::General, triangle: Triangle::Lower, diagonal: Diagonal::Stored, is_sorted: true }
    }
}

impl Default for Descr {
    fn default() -> Self {
        Base::Zero.into()
    }
}

/// A description that the caller holds, and what has been worked out for it.
#[derive(Default)]
pub struct Described<T> {
    /// Threads may share it while none changes it, as the vendors require.
    description: Cell<T>,
    /// Its plans.
    pub info: Info,
}

impl<T> From<T> for Described<T> {
    fn from(description: T) -> Self {
        Self { description: description.into(), info: Info::default() }
    }
}

impl<T: Copy> Described<T> {
    /// The description.
    pub fn get(&self) -> T {
        self.description.get()
    }

    /// Changes the description.
    pub fn change(&self, change: impl FnOnce(&mut T)) -> Result {
        let mut description = self.get();
        change(&mut description);
        self.description.set(description);
        Ok(())
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Described<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// A sparse matrix or vector. In the formats with compressed blocks, its sizes count blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Sparse {
    pub format: Format,
    pub rows: usize,
    pub cols: usize,
    pub nnz: usize,
    /// The width of ELL, the columns that blocked ELL stores, or the slots of sliced ELL.
    pub extent: usize,
    /// For blocked ELL whose blocks lie together, in ELL's order: how the values of one lie.
    pub block_order: Option<Order>,
    /// The offsets, or the rows of triplets.
    pub major: Data,
    pub indices: Data,
    pub values: Data,
    pub descr: Descr,
    pub batch: Batch,
}

impl fmt::Debug for Sparse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { format, rows, cols, nnz, indices, values, .. } = self;
        write!(f, "{format:?} of {rows} × {cols} with {nnz} entries, {} and {}", indices.dtype, values.dtype)
    }
}

impl Descr {
    /// The matrix with these arrays: its offsets or rows, its indices and its values. They are not checked.
    pub fn with(self, format: Format, [rows, cols, nnz]: [usize; 3], [major, indices, values]: [Data; 3]) -> Sparse {
        Sparse {
            format,
            rows,
            cols,
            nnz,
            extent: 0,
            block_order: None,
            major,
            indices,
            values,
            descr: self,
            batch: Batch::ONE,
        }
    }

    /// CSR. The arrays are in the typed routines' order: values, offsets, indices.
    pub fn csr(self, sizes: [usize; 3], [values, offsets, indices]: [Data; 3]) -> Sparse {
        self.with(Format::Csr, sizes, [offsets, indices, values])
    }

    /// CSC, likewise.
    pub fn csc(self, sizes: [usize; 3], arrays: [Data; 3]) -> Sparse {
        Sparse { format: Format::Csc, ..self.csr(sizes, arrays) }
    }

    /// Triplets: values, rows, columns.
    pub fn coo(self, sizes: [usize; 3], arrays: [Data; 3]) -> Sparse {
        Sparse { format: Format::Coo, ..self.csr(sizes, arrays) }
    }

    /// BSR with blocks of this height and width, which is CSR if they are single elements.
    pub fn gebsr(self, order: Order, [height, width]: [usize; 2], sizes: [usize; 3], arrays: [Data; 3]) -> Sparse {
        let format = if (height, width) == (1, 1) { Format::Csr } else { Format::Bsr(Block { height, width, order }) };
        Sparse { format, ..self.csr(sizes, arrays) }
    }

    /// BSR with square blocks.
    pub fn bsr(self, order: Order, size: usize, sizes: [usize; 3], arrays: [Data; 3]) -> Sparse {
        self.gebsr(order, [size; 2], sizes, arrays)
    }

    /// ELL: values, indices.
    pub fn ell(self, [rows, cols, width]: [usize; 3], [values, indices]: [Data; 2]) -> Sparse {
        Sparse {
            extent: width,
            ..self.with(Format::Ell, [rows, cols, rows.saturating_mul(width)], [Data::NONE, indices, values])
        }
    }

    /// A vector: values, indices.
    pub fn vector(self, len: usize, nnz: usize, [values, indices]: [Data; 2]) -> Sparse {
        self.with(Format::Vector, [len, 1, nnz], [Data::NONE, indices, values])
    }
}

impl Sparse {
    /// Its blocks, which are single elements in most formats.
    pub fn block(&self) -> Block {
        if let Format::Bsr(block) | Format::Bsc(block) = self.format { block } else { Block::SCALAR }
    }

    /// The rows in one of its slices or blocks.
    pub fn height(&self) -> usize {
        if let Format::SlicedEll(height) | Format::BlockedEll(height) = self.format {
            height
        } else {
            self.block().height
        }
    }

    /// The rows and the columns, in elements.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows.saturating_mul(self.block().height), self.cols.saturating_mul(self.block().width))
    }

    /// The lengths of one member's three arrays.
    pub(crate) fn lengths(&self) -> [usize; 3] {
        let Self { rows, cols, nnz, extent, .. } = *self;
        let values = nnz.saturating_mul(self.block().area());
        match self.format {
            Format::Csr | Format::Bsr(_) => [rows + 1, nnz, values],
            Format::Csc | Format::Bsc(_) => [cols + 1, nnz, values],
            Format::Coo => [nnz; 3],
            Format::CooPairs => [0, nnz.saturating_mul(2), nnz],
            Format::SlicedEll(height) => [rows.div_ceil(height) + 1, extent, extent],
            Format::Ell => [0, rows.saturating_mul(extent), rows.saturating_mul(extent)],
            Format::BlockedEll(size) => {
                let blocks = rows.div_ceil(size).saturating_mul(extent / size);
                [0, blocks, blocks.saturating_mul(size.saturating_mul(size))]
            }
            _ => [0, nnz, nnz],
        }
    }

    /// The same matrix, if no array that has elements is null. With no entries the offsets may be.
    pub fn checked(self) -> Result<Self> {
        let [major, indices, values] = self.lengths();
        self.major.holding(major.min(indices))?;
        self.indices.holding(indices).and(self.values.holding(values)).map(|_| self)
    }

    /// The same matrix, if it is in a format for which `suits` holds.
    pub fn in_format(self, suits: impl FnOnce(Format) -> bool) -> Result<Self> {
        if suits(self.format) { Ok(self) } else { Cause::Value.fail(format!("the descriptor is of {:?}", self.format)) }
    }

    /// For a routine that takes no values. The indices stand in for them.
    pub fn pattern(self) -> Self {
        let format = match self.format {
            Format::Bsr(_) => Format::Csr,
            Format::Bsc(_) => Format::Csc,
            other => other,
        };
        Self { format, values: self.indices, ..self }
    }

    /// The room for the same matrix in blocks of this height and width, in these arrays: values, offsets, indices.
    pub fn reblocked(self, descr: Descr, order: Order, [height, width]: [usize; 2], arrays: [Data; 3]) -> Self {
        let (rows, cols) = self.shape();
        descr.gebsr(order, [height, width], [rows.div_ceil(height), cols.div_ceil(width), UNKNOWN], arrays)
    }

    /// The same matrix by columns, in these arrays: values, offsets, indices.
    pub fn by_columns(self, [values, major, indices]: [Data; 3]) -> Self {
        let format = if let Format::Bsr(block) = self.format { Format::Bsc(block) } else { Format::Csc };
        Self { format, major, indices, values, ..self }
    }

    /// What a plan was made for: all but the place of the values, and how they are read.
    pub(crate) fn key(self) -> Self {
        Self {
            values: Address::NULL.of(self.values.dtype),
            descr: Descr { kind: self.descr.kind, ..self.descr.base.into() },
            ..self
        }
    }

    /// The structure over these arrays.
    pub(crate) fn structure<S>(&self, major: S, indices: S) -> Structure<S> {
        let (offsets, width) = (major, self.extent);
        let layout = match self.format {
            Format::Csr => Layout::Csr { offsets, indices },
            Format::Csc => Layout::Csc { offsets, indices },
            Format::Coo => Layout::Coo { rows: offsets, cols: indices },
            Format::CooPairs => Layout::CooPairs { pairs: indices },
            Format::Bsr(block) => Layout::Bsr { block, offsets, indices },
            Format::Bsc(block) => Layout::Bsc { block, offsets, indices },
            Format::Ell => Layout::Ell { width, indices },
            Format::SlicedEll(height) => Layout::SlicedEll { height, offsets, indices },
            Format::BlockedEll(size) => Layout::BlockedEll { size, width: width / size, indices },
            _ => Layout::Vector { indices },
        };
        let symmetry = match self.descr.kind {
            Kind::Symmetric => Symmetry::Symmetric(self.descr.triangle),
            Kind::Hermitian => Symmetry::Hermitian(self.descr.triangle),
            Kind::General | Kind::Triangular => Symmetry::General,
        };
        Structure { base: self.descr.base, symmetry, ..Structure::new(self.shape(), layout) }
    }

    /// Member `member` of a batch.
    pub(crate) fn member(self, member: usize) -> Self {
        let Batch { offsets, indices, values, .. } = self.batch;
        let ahead =
            |data: Data, step: usize| Address(data.address.0 + member * step * data.dtype.size()).of(data.dtype);
        Self {
            major: ahead(self.major, if self.format == Format::Coo { indices } else { offsets }),
            indices: ahead(self.indices, indices),
            values: ahead(self.values, values),
            batch: Batch::ONE,
            ..self
        }
    }
}

impl Described<Sparse> {
    /// The same matrix over other arrays, if it is in a format for which `suits` holds.
    pub fn over(&self, suits: impl FnOnce(Format) -> bool, [major, indices, values]: [Address; 3]) -> Result<Sparse> {
        let old = self.get().in_format(suits)?;
        Ok(Sparse {
            major: major.of(old.major.dtype),
            indices: indices.of(old.indices.dtype),
            values: values.of(old.values.dtype),
            ..old
        })
    }

    /// Makes it stand for `a`, which may have another pattern even if its arrays are the same.
    pub fn replace(&self, a: Sparse) -> Result {
        self.info.forget_pattern();
        self.change(|old| *old = a)
    }

    /// Sets the number of its entries, or the width of ELL.
    pub fn set_count(&self, count: usize) -> Result {
        self.info.forget_pattern();
        self.change(|a| match a.format {
            Format::Ell => (a.extent, a.nnz) = (count, count * a.rows),
            _ => a.nnz = count,
        })
    }

    /// Points it to other values.
    pub fn set_values(&self, values: Address) -> Result {
        self.info.forget_values();
        self.change(|a| a.values.address = values)
    }

    /// Makes it a batch whose offsets, indices and values lie this far apart.
    pub fn set_batch(&self, count: i32, steps: [i64; 3]) -> Result {
        Cause::Value
            .unless(count > 0 && steps.iter().all(|&step| step >= 0), "the count or a stride is out of range")?;
        let [offsets, indices, values] = steps.map(|step| step as usize);
        self.change(|a| a.batch = Batch { count: count as usize, offsets, indices, values })
    }
}

impl Work {
    /// The structure of one member. A matrix with no entries needs no offsets, so it is taken as triplets if it has none.
    pub(crate) fn structure(&self, a: Sparse) -> Result<Structure<View<'static>>> {
        let ([major, indices, _], (rows, cols)) = (a.lengths(), a.shape());
        Cause::Unsupported.unless(a.block_order.is_none(), "only products with dense operands take blocked ELL")?;
        if indices == 0 && major > 0 && a.major.address.is_null() {
            return self.structure(Sparse { format: Format::Coo, rows, cols, major: a.indices, ..a });
        }
        Ok(a.structure(self.view(a.major, major)?, self.view(a.indices, indices)?))
    }

    pub(crate) fn values(&self, a: Sparse) -> Result<View<'static>> {
        self.view(a.values, a.lengths()[2])
    }

    /// One member, of which only the types and the lengths are checked.
    pub(crate) fn unvalidated(&self, a: Sparse) -> Result<MatrixRef<'static>> {
        Ok(MatrixRef::unvalidated(Parts { structure: self.structure(a)?, values: self.values(a)? })?)
    }

    /// One member, validated. This waits.
    pub(crate) fn matrix(&self, a: Sparse) -> Result<MatrixRef<'static>> {
        Ok(MatrixRef::new(self, self.unvalidated(self.counted(a)?)?.parts())?)
    }

    /// The same matrix, with the count of its entries from its offsets if the routine does not take that.
    pub(crate) fn counted(&self, a: Sparse) -> Result<Sparse> {
        let lines = a.lengths()[0];
        match (a.nnz, lines) {
            (UNKNOWN, 1) => Ok(Sparse { nnz: 0, ..a }),
            (UNKNOWN, 2..) => {
                let last = self.element(self.view(a.major, lines)?, lines - 1)?;
                Ok(Sparse { nnz: (last - a.descr.base as i64).max(0) as usize, ..a })
            }
            _ => Ok(a),
        }
    }
}
