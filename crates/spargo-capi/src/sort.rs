//! Sorting in the caller's arrays, permutations and colourings.

use spargo::{Base, Format, Storage};

use crate::{Arrays, Cause, Data, Descr, Info, Result, Sparse, Work, convert::as_stored};

impl Work {
    /// Sorts the entries of `a`, and moves its values likewise unless they are null. This waits.
    pub fn sort(&self, a: Sparse) -> Result {
        if a.nnz == 0 || a.rows.min(a.cols) == 0 {
            return Ok(());
        }
        let (a, has_values) = (as_stored(a), !a.values.address.is_null());
        let matrix = self.matrix(if has_values { a } else { a.pattern() })?;
        if matrix.pattern(self)?.sortedness() <= spargo::Sortedness::Sorted {
            return Ok(());
        }
        self.deliver_whole(&matrix.sort(self)?, a, Arrays { values: has_values, ..Arrays::INDICES }).map(drop)
    }

    /// Sorts triplets by `major` and then by `minor`, each with the size of its axis, and `permutation` with them.
    pub fn sort_triplets(&self, major: (Data, usize), minor: (Data, usize), nnz: usize, permutation: Data) -> Result {
        // The routine is not told the base, so both fit.
        let sizes = [major.1 + usize::from(major.1 > 0), minor.1 + usize::from(minor.1 > 0), nnz];
        self.sort(Descr::default().coo(sizes, [permutation, major.0, minor.0]))
    }

    /// Sorts `a` with its values, and has `info` keep the permutation. This waits.
    pub fn sort_keeping(&self, a: Sparse, info: &Info) -> Result {
        let target = spargo::Target { keeps_repeats: true, ..Format::Csr.into() };
        let (sorted, transfer) = self.matrix(a)?.convert_keeping(self, target)?;
        info.open().get().permutation = Some(transfer.permutation(self)?);
        self.deliver_whole(&sorted, a, Arrays::ENTRIES).map(drop)
    }

    /// Undoes [`Work::sort_keeping`].
    pub fn unsort(&self, a: Sparse, info: &Info) -> Result {
        let mut opened = info.open();
        let Some(places) = opened.get().permutation.as_ref().filter(|places| places.len() == a.nnz) else {
            return Cause::Value.fail("the info is not from a sort of this matrix");
        };
        [a.indices, a.values].into_iter().try_for_each(|array| {
            let (sorted, into) = (self.cast(self.view(array, a.nnz)?, array.dtype)?, self.view_mut(array, a.nnz)?);
            Ok(self.each(a.nnz, |f, entry| f.copy((&sorted, entry), (into, f.input(places).at(entry)), None))?)
        })
    }

    /// Writes the numbers from zero up to `len`.
    pub fn identity(&self, into: Data, len: usize) -> Result {
        let into = self.view_mut(into, len)?;
        Ok(self.each(len, |f, position| f.output(into).store(position, position))?)
    }

    /// Writes the inverse of a permutation.
    pub fn inverse(&self, permutation: Data, into: Data, len: usize, base: Base) -> Result {
        let (permutation, into) = (self.view(permutation, len)?, self.view_mut(into, len)?);
        Ok(self
            .each(len, |f, position| f.output(into).store(f.input(permutation).at(position) - base, position + base))?)
    }

    /// Writes the colour of each row, and unless that is null the rows by colour. Returns the number of colours. This waits.
    pub fn colour(&self, a: Sparse, colours: Data, order: Data) -> Result<usize> {
        let colouring = self.matrix(a.checked()?.pattern())?.colour(self)?;
        self.write_indices(&colouring.colours, 0, colours)?;
        if !order.address.is_null() {
            self.write_indices(&colouring.order, 0, order)?;
        }
        Ok(colouring.count)
    }
}
