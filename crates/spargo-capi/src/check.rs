//! Saying what is wrong with a matrix.

use spargo::{Error, Format, Layout, MatrixRef, Sortedness, Target};

use crate::{Descr, Info, Kind, Result, Sparse, Work, convert::as_stored};

/// The first thing that is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Flaw {
    None,
    Infinity,
    NotANumber,
    Offset,
    Index,
    Repeat,
    Order,
    /// An entry in the triangle that the matrix does not store.
    Triangle,
}

impl Work {
    /// What is wrong with `a`, given what its descriptor says. This waits.
    pub fn inspect(&self, a: Sparse) -> Result<Flaw> {
        match MatrixRef::new(self, self.unvalidated(as_stored(a.checked()?))?.parts()) {
            Err(Error::InvalidEntry { array: "offsets", .. }) => Ok(Flaw::Offset),
            Err(Error::InvalidEntry { .. }) => Ok(Flaw::Index),
            valid => self.inspect_valid(valid?, a.descr),
        }
    }

    /// The same for the matrix that `owner` keeps.
    pub fn inspect_owned(&self, owner: &Info, descr: Descr) -> Result<Flaw> {
        owner.find(|kept| kept.matrix.clone()).map_or(Ok(Flaw::None), |a| self.inspect_valid(a.view(), descr))
    }

    fn inspect_valid(&self, a: MatrixRef<'_>, descr: Descr) -> Result<Flaw> {
        let entries = a.convert(self, Target { keeps_repeats: true, ..Format::Csr.into() })?;
        let is_unsorted = match a.parts().structure.layout {
            Layout::Ell { indices, .. } => {
                let (rows, len) = (a.shape().0, a.nnz().saturating_sub(a.shape().0));
                let falls = self.first(len, |f, slot| {
                    let (own, next) = (f.input(indices).at(slot), f.input(indices).at(slot + rows));
                    next.above(-1) & next.below(own)
                })?;
                falls.is_some()
            }
            Layout::Hyb { .. } => false,
            _ => a.pattern(self)?.sortedness() > Sortedness::Sorted,
        };
        let outside = descr.triangle.opposite();
        let is_outside = || {
            let first = if outside == spargo::Triangle::Lower { -1 } else { 1 };
            a.triangle(self, outside, first).map(|part| part.nnz() > 0)
        };
        Ok(if entries.view().sum_repeats(self)?.nnz() < entries.nnz() {
            Flaw::Repeat
        } else if !a.is_finite(self)? {
            // Only NaN outlasts this threshold.
            if a.prune(self, f64::INFINITY)?.nnz() > 0 { Flaw::NotANumber } else { Flaw::Infinity }
        } else if descr.kind != Kind::General && is_outside()? {
            Flaw::Triangle
        } else if descr.is_sorted && is_unsorted {
            Flaw::Order
        } else {
            Flaw::None
        })
    }
}
