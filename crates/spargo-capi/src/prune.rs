//! Dropping small entries.

use spargo::{Axis, Dtype, Layout, Matrix, MatrixRef, Number, Parts, Storage};

use crate::{Arrays, Cause, Data, Dense, Result, Sparse, Work};

/// Which entries go.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    /// Those whose magnitude is at most this.
    Threshold(Number),
    /// This percentage of them.
    Percent(Number),
}

impl Cut {
    /// The same cut, if its number is in range.
    pub fn checked(self) -> Result<Self> {
        let is_in_range = match self {
            Self::Threshold(threshold) => threshold.complex().re >= 0.0,
            Self::Percent(percent) => (0.0..=100.0).contains(&percent.complex().re),
        };
        Cause::Value.unless(is_in_range, "the threshold or the percentage is out of range").map(|()| self)
    }

    fn apply(self, w: &Work, a: MatrixRef<'_>) -> Result<Matrix> {
        Ok(match self {
            Self::Threshold(threshold) => a.prune(w, threshold.complex().re),
            // The vendors drop the smallest entries even for none at all.
            Self::Percent(percent) => a.prune_percent(w, percent.complex().re.max(1e-30)),
        }?)
    }
}

impl Work {
    /// What is left of CSR, with each entry's old position in place of its column. So its order and its repeats stay.
    fn survivors(&self, a: Sparse, cut: Cut) -> Result<Matrix> {
        let (cut, a, base) = (cut.checked()?, self.counted(a)?, a.descr.base);
        let positions = self.map(Dtype::I32, a.nnz, |_, entry| entry + base)?;
        let blank = (a.rows == 0).then(|| self.repeated((base as i64).into(), Dtype::I32, 1)).transpose()?;
        let offsets = blank.as_ref().map_or_else(|| self.view(a.major, a.rows + 1), |blank| Ok(blank.view()))?;
        let parts = Parts::csr((a.rows, a.nnz), offsets, positions.view(), self.values(a)?).in_base(base);
        cut.apply(self, MatrixRef::new(self, parts)?)
    }

    /// Writes what is left of CSR, and returns its entries. This waits.
    pub fn prune(&self, a: Sparse, cut: Cut, into: Sparse, arrays: Arrays) -> Result<usize> {
        let left = self.survivors(a, cut)?;
        self.deliver_whole(&left, into, Arrays { indices: false, ..arrays })?;
        if let (Layout::Csr { indices: positions, .. }, true) = (left.view().parts().structure.layout, arrays.indices) {
            let old = self.view(a.indices, left.shape().1)?;
            let kept = self.gather(old, positions.len(), |f, entry| f.input(positions).at(entry) - a.descr.base)?;
            self.write_indices(&kept, into.descr.base as i64 - a.descr.base as i64, into.indices)?;
        }
        Ok(left.nnz())
    }

    /// Writes how many entries each row of CSR would keep, and the total. It reads no indices. This waits.
    pub fn count_survivors(&self, a: Sparse, cut: Cut, counts: Data, total: Data) -> Result {
        let left = self.survivors(a, cut)?;
        self.write_indices(&left.view().counts(self, Axis::Rows)?, 0, counts)?;
        self.put(total, left.nnz())
    }

    /// Writes what is left of a dense matrix, and returns its entries. This waits.
    pub fn prune_dense(&self, dense: Dense, cut: Cut, into: Sparse, arrays: Arrays) -> Result<usize> {
        let left = cut.checked()?.apply(self, self.elements(dense)?)?;
        self.deliver_whole(&left, into, arrays)
    }
}
