//! Sparse vectors with dense ones.

use spargo::{Op, vector};

use crate::{Cause, Data, Dense, Result, Sparse, Work};

impl Work {
    /// A typed routine's vectors, whose length it is not told. They end with the last entry of `x`. This waits.
    pub fn measured(&self, x: Sparse, y: Data) -> Result<(Sparse, Dense)> {
        y.holding(x.checked()?.nnz)?;
        let indices = self.view(x.indices, x.nnz)?;
        let len = self.greatest(crate::UNKNOWN, x.nnz, |f, entry| f.input(indices).at(entry) - x.descr.base + 1)?;
        Ok((Sparse { rows: len, ..x }, Dense::vector(len, y)?))
    }

    /// `y = α·x + β·y`, where an absent β is one. This waits.
    pub fn axpby(&self, alpha: Data, beta: Option<Data>, (x, y): (Sparse, Dense)) -> Result {
        let (alpha, beta) = (self.number(alpha)?, beta.map_or(Ok(1.into()), |beta| self.number(beta))?);
        Ok(vector::axpby(self, alpha, self.unvalidated(x)?, beta, self.dense_mut(y, 1)?.column())?)
    }

    /// Writes `xᵀ·y`, or `xᴴ·y` if `op` conjugates, where the pointer mode says.
    pub fn dot(&mut self, op: Op, (x, y): (Sparse, Dense), result: Data) -> Result {
        let (x, y) = (self.unvalidated(x)?, self.dense(y, 1)?.column());
        self.put_with(result, |w, result| Ok(vector::dot(w, op.conjugates(), x, y, result)?))
    }

    /// Sets the values of `x` to the elements of `y` at its entries. An index that lies outside `y` gives zero.
    pub fn gather_vector(&self, (x, y): (Sparse, Dense)) -> Result {
        Cause::Type.unless(x.values.dtype == y.values.dtype, "the two vectors differ in type")?;
        let (indices, from, into) =
            (self.view(x.indices, x.nnz)?, self.dense(y, 1)?.data, self.view_mut(x.values, x.nnz)?);
        // Callers use this to apply a permutation, so unlike `vector::gather` it must not wait to validate.
        Ok(self
            .each(x.nnz, |f, entry| f.copy((from, f.input(indices).at(entry) - x.descr.base), (into, entry), None))?)
    }

    /// As [`Work::gather_vector`], and then sets those elements of `y` to zero. This waits.
    pub fn gather_and_clear(&self, (x, y): (Sparse, Dense)) -> Result {
        let (pattern, y) = (self.matrix(x.pattern())?.pattern(self)?, self.dense_mut(y, 1)?.column());
        Ok(vector::gather_and_clear(self, y, pattern, self.view_mut(x.values, x.nnz)?)?)
    }

    /// Sets the elements of `y` at the entries of `x`. This waits.
    pub fn scatter(&self, (x, y): (Sparse, Dense)) -> Result {
        Ok(vector::scatter(self, self.unvalidated(x)?, self.dense_mut(y, 1)?.column())?)
    }

    /// Rotates `x` and `y` by this cosine and sine. This waits.
    pub fn rotate(&self, [c, s]: [Data; 2], (x, y): (Sparse, Dense)) -> Result {
        let (pattern, y) = (self.matrix(x.pattern())?.pattern(self)?, self.dense_mut(y, 1)?.column());
        Ok(vector::rotate(self, pattern, self.view_mut(x.values, x.nnz)?, y, (self.number(c)?, self.number(s)?))?)
    }
}
