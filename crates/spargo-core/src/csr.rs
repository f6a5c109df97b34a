//! Compressed sparse rows.

use crate::{HostSlice, HostVec, Result, Storage};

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
    /// What each offset counts beyond the base. It is zero except in a view of some rows of another matrix.
    pub skipped: usize,
    /// Where each row starts, and where the last one ends.
    pub offsets: S,
    /// The column of each entry. Those past the last offset are never read.
    pub indices: S,
}

impl<S> Pattern<S> {
    /// A pattern in base zero.
    pub fn new(rows: usize, cols: usize, offsets: S, indices: S) -> Self {
        Self { rows, cols, base: Base::Zero, skipped: 0, offsets, indices }
    }

    /// The offset of the first entry.
    #[inline]
    pub fn offset_base(&self) -> usize {
        self.base as usize + self.skipped
    }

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
        Pattern { rows: self.rows, cols: self.cols, base: self.base, skipped: self.skipped, offsets, indices }
    }
}

impl<S: Storage> Pattern<S> {
    /// Bytes in the two arrays.
    pub fn size(&self) -> usize {
        self.offsets.size() + self.indices.size()
    }
}

impl Pattern<HostSlice<'_>> {
    /// The first entry of `row`.
    #[inline(always)]
    pub fn start(&self, row: usize) -> usize {
        self.offsets.position(row).wrapping_sub(self.offset_base())
    }

    /// The row that holds `entry`, or else the last.
    pub fn row_of(&self, entry: usize) -> usize {
        let (mut row, mut beyond) = (0, self.rows);
        while beyond - row > 1 {
            let middle = row.midpoint(beyond);
            if self.start(middle) <= entry { row = middle } else { beyond = middle }
        }
        row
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
        let pattern = Pattern::new(rows, cols, offsets.into(), indices.into());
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

    /// As [`Csr::map`], taking the arrays.
    pub fn into_map<T>(self, mut f: impl FnMut(S) -> T) -> Csr<T> {
        let Pattern { rows, cols, base, skipped, offsets, indices } = self.pattern;
        Csr {
            pattern: Pattern { rows, cols, base, skipped, offsets: f(offsets), indices: f(indices) },
            values: f(self.values),
        }
    }
}

impl Csr<HostVec> {
    /// Borrows the arrays.
    pub fn view(&self) -> Csr<HostSlice<'_>> {
        self.map(HostVec::view)
    }
}
