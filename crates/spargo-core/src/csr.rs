//! Compressed sparse rows.

use crate::{Dtype, Error, HostSlice, HostVec, Result, Storage};

/// What the first row, column and entry are called in the offsets and indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    /// As in C and Python.
    #[default]
    Zero,
    /// As in Fortran and Julia.
    One,
}

/// Where the entries of a CSR matrix lie. Entries of a row may be unsorted and may repeat.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<S> {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The base of `offsets` and `indices`.
    pub base: Base,
    /// Where each row starts, and where the last one ends.
    pub offsets: S,
    /// The column of each entry. Those past the last offset are never read.
    pub indices: S,
}

impl<S> Pattern<S> {
    /// The same pattern over other storage.
    #[inline]
    pub fn map<'a, T>(&'a self, mut f: impl FnMut(&'a S) -> T) -> Pattern<T> {
        self.with(f(&self.offsets), f(&self.indices))
    }

    /// The same pattern over other storage, where the conversion can fail.
    #[inline]
    pub fn try_map<'a, T>(&'a self, mut f: impl FnMut(&'a S) -> Result<T>) -> Result<Pattern<T>> {
        Ok(self.with(f(&self.offsets)?, f(&self.indices)?))
    }

    /// A pattern of this shape and base with other arrays.
    #[inline]
    pub fn with<T>(&self, offsets: T, indices: T) -> Pattern<T> {
        Pattern { rows: self.rows, cols: self.cols, base: self.base, offsets, indices }
    }
}

impl<S: Storage> Pattern<S> {
    /// Checks all that can be checked without reading the arrays.
    pub fn check_layout(&self) -> Result<()> {
        let types = (self.offsets.dtype(), self.indices.dtype());
        if !matches!(types, (Dtype::I32 | Dtype::I64, Dtype::I32) | (Dtype::I64, Dtype::I64)) {
            let (offsets, indices) = types;
            return Err(Error::Type(format!(
                "offsets and indices must be i32/i32, i64/i32 or i64/i64, not {offsets}/{indices}"
            )));
        }
        if self.offsets.len().checked_sub(1) != Some(self.rows) {
            let (rows, found) = (self.rows, self.offsets.len());
            return Err(Error::Shape(format!("{rows} rows need {} offsets, not {found}", rows as u128 + 1)));
        }
        if i64::try_from(self.cols).is_err() {
            return Err(Error::Shape(format!("{} columns are more than 64-bit indices can name", self.cols)));
        }
        let last_column = (self.cols + self.base as usize).saturating_sub(1);
        if !Dtype::index_for(last_column).fits(types.1) {
            return Err(Error::IndexOverflow { what: "the column count", count: self.cols, array: "indices" });
        }
        Ok(())
    }

    /// Bytes in the two arrays.
    pub fn size(&self) -> usize {
        self.offsets.size() + self.indices.size()
    }
}

/// A CSR matrix: a pattern, and a value for each of its entries.
#[derive(Clone, Copy, Debug)]
pub struct Csr<S> {
    /// Where the entries lie.
    pub pattern: Pattern<S>,
    /// The value of each entry. Repeated entries add up.
    pub values: S,
}

impl<S> Csr<S> {
    /// A matrix in base zero. Nothing is checked until a device takes it.
    pub fn new(rows: usize, cols: usize, offsets: impl Into<S>, indices: impl Into<S>, values: impl Into<S>) -> Self {
        let pattern = Pattern { rows, cols, base: Base::Zero, offsets: offsets.into(), indices: indices.into() };
        Self { pattern, values: values.into() }
    }

    /// Declares the base that the arrays are in. It does not convert them.
    pub fn in_base(mut self, base: Base) -> Self {
        self.pattern.base = base;
        self
    }

    /// The same matrix over other storage.
    #[inline]
    pub fn map<'a, T>(&'a self, mut f: impl FnMut(&'a S) -> T) -> Csr<T> {
        Csr { pattern: self.pattern.map(&mut f), values: f(&self.values) }
    }

    /// The same matrix over other storage, where the conversion can fail.
    #[inline]
    pub fn try_map<'a, T>(&'a self, mut f: impl FnMut(&'a S) -> Result<T>) -> Result<Csr<T>> {
        Ok(Csr { pattern: self.pattern.try_map(&mut f)?, values: f(&self.values)? })
    }
}

impl Csr<HostVec> {
    /// Borrows the arrays.
    pub fn view(&self) -> Csr<HostSlice<'_>> {
        self.map(HostVec::view)
    }
}
