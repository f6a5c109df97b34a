//! Putting entries in CSR order: what transposing, sorting and assembling have in common.

use crate::{Csr, Pattern, Result, Storage};

/// Valid entries that are to be sorted by row and then by column. Repeats stay, in their order.
#[derive(Clone, Copy, Debug)]
pub enum Disorder<S> {
    /// Those of this pattern, whose rows are not sorted. It must be in base zero, with nothing skipped.
    Rows(Pattern<S>),
    /// Those of the transpose of this pattern.
    Transposed(Pattern<S>),
    /// A row and a column for each, from zero, in a matrix of this shape.
    Triplets((usize, usize), S, S),
}

impl<S> Disorder<S> {
    /// The same entries over other storage.
    pub fn try_map<'a, T>(&'a self, f: impl Fn(&'a S) -> Result<T>) -> Result<Disorder<T>> {
        Ok(match self {
            Self::Rows(pattern) => Disorder::Rows(pattern.try_map(f)?),
            Self::Transposed(pattern) => Disorder::Transposed(pattern.try_map(f)?),
            Self::Triplets(shape, rows, cols) => Disorder::Triplets(*shape, f(rows)?, f(cols)?),
        })
    }
}

impl<S: Storage> Disorder<S> {
    /// The rows, the columns and the entries of the result.
    pub fn sizes(&self) -> (usize, usize, usize) {
        match self {
            Self::Rows(pattern) => (pattern.rows, pattern.cols, pattern.indices.len()),
            Self::Transposed(pattern) => (pattern.cols, pattern.rows, pattern.indices.len()),
            Self::Triplets((rows, cols), indices, _) => (*rows, *cols, indices.len()),
        }
    }
}

/// Entries in order, in base zero.
pub struct Arranged<S> {
    /// Its values are those that were given, or else the position that each entry had.
    pub csr: Csr<S>,
    /// Whether some entries have the same row and column.
    pub has_repeats: bool,
}

impl<S> Arranged<S> {
    /// The same over other storage.
    pub fn map<T>(self, f: impl FnMut(S) -> T) -> Arranged<T> {
        Arranged { csr: self.csr.into_map(f), has_repeats: self.has_repeats }
    }
}
