//! Conversions into the caller's arrays.

use std::sync::Arc;

use spargo::{
    Axis, Base, Dtype, Format, Layout, Matrix, MatrixRef, Order, Storage, Structure, Target, Triangle, View,
    triangular::Diagonal,
};

use crate::{Cause, Data, Dense, Descr, Info, Kind, Result, Sparse, UNKNOWN, Work};

/// Which of a result's arrays a call writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Arrays {
    pub offsets: bool,
    pub indices: bool,
    pub values: bool,
}

#[allow(missing_docs, reason = "the names say it")]
impl Arrays {
    pub const ALL: Self = Self { offsets: true, indices: true, values: true };
    pub const NONE: Self = Self { offsets: false, indices: false, values: false };
    pub const OFFSETS: Self = Self { offsets: true, ..Self::NONE };
    pub const INDICES: Self = Self { indices: true, ..Self::NONE };
    pub const VALUES: Self = Self { values: true, ..Self::NONE };
    pub const PATTERN: Self = Self { values: false, ..Self::ALL };
    pub const ENTRIES: Self = Self { offsets: false, ..Self::ALL };
}

/// The matrix as it is stored, whatever it stands for.
pub(crate) fn as_stored(a: Sparse) -> Sparse {
    Sparse { descr: Descr { kind: Kind::General, ..a.descr }, ..a }
}

impl Work {
    /// Writes a result's offsets and indices, in the base and the types of `into`, which must have room for them.
    pub(crate) fn deliver_pattern(&self, result: Structure<View<'_>>, into: Sparse, arrays: Arrays) -> Result {
        let (shift, [lines, room, _]) = (into.descr.base as i64 - result.base as i64, into.lengths());
        let mut own = Vec::new();
        result.layout.map(|_, array| own.push(array));
        let (major, indices) =
            if lines > 0 || into.format == Format::Coo { (Some(own[0]), own[1]) } else { (None, own[0]) };
        let has_offsets = into.format != Format::Coo;
        Cause::Size
            .unless(!arrays.indices || indices.len() <= room, "the result has more entries than its descriptor")?;
        if let Some(major) = major.filter(|_| if has_offsets { arrays.offsets } else { arrays.indices }) {
            Cause::Size
                .unless(!has_offsets || major.len() == lines, "the result has another shape than its descriptor")?;
            let fits = Dtype::index_for(indices.len() + into.descr.base as usize).fits(into.major.dtype);
            Cause::TooLarge.unless(fits || !has_offsets, "the result has too many entries for its offsets")?;
            if major.len() > 1 || !into.major.address.is_null() {
                self.write_indices(major, shift, into.major)?;
            }
        }
        if arrays.indices { self.write_indices(indices, shift, into.indices) } else { Ok(()) }
    }

    /// Writes `a` as `into`, and returns the number of its entries, or for ELL its width. Repeats stay apart.
    pub(crate) fn deliver(&self, a: MatrixRef<'_>, into: Sparse, arrays: Arrays) -> Result<usize> {
        let format = match into.format {
            // This is ELL of the caller's width, which may be more than is needed.
            Format::Ell if arrays.indices => Format::Hyb(Some(into.extent)),
            Format::SlicedEll(_) | Format::BlockedEll(_) => {
                return Cause::Unsupported.fail("nothing converts to that format");
            }
            format => format,
        };
        let dtype = arrays.values.then_some(into.values.dtype);
        let result =
            a.convert(self, Target { base: Some(into.descr.base), dtype, keeps_repeats: true, ..format.into() })?;
        self.deliver_whole(&result, into, arrays)
    }

    /// As [`Work::deliver`], for a matrix that is in the format already.
    pub(crate) fn deliver_whole(&self, result: &Matrix, into: Sparse, arrays: Arrays) -> Result<usize> {
        let parts = result.view().parts();
        let count = match parts.structure.layout {
            Layout::Hyb { rows, .. } if !rows.is_empty() => return Cause::Size.fail("a row is longer than the width"),
            Layout::Hyb { width, .. } | Layout::Ell { width, .. } => width,
            _ => result.nnz() / into.block().area(),
        };
        self.deliver_pattern(parts.structure, into, arrays)?;
        if arrays.values {
            Cause::Size.unless(result.nnz() <= into.lengths()[2], "the result has more entries than its descriptor")?;
            self.write_array(parts.values, into.values)?;
        }
        Ok(count)
    }

    /// As [`Work::deliver`], from the caller's matrix. If no values are wanted, `a` need have none. This waits.
    pub fn convert(&self, a: Sparse, into: Sparse, arrays: Arrays) -> Result<usize> {
        let a = self.counted(as_stored(a))?;
        if arrays.values {
            return self.deliver(self.matrix(a)?, into, arrays);
        }
        let pattern = spargo::PatternRef::new(self, self.structure(a)?)?;
        let blanks = self.zeros(Dtype::I8, pattern.nnz())?;
        self.deliver(pattern.with_values(&blanks)?, into, arrays)
    }

    /// The first step of a typed conversion, which writes the offsets and the count of entries. This waits.
    pub fn count_into(&self, a: Sparse, into: Sparse, count: Data) -> Result {
        self.put(count, self.convert(a, into, Arrays::OFFSETS)?)
    }

    /// The last step, which writes all. This waits.
    pub fn convert_all(&self, a: Sparse, into: Sparse) -> Result {
        self.convert(a, into, Arrays::ALL).map(drop)
    }

    /// Writes `a` by columns, to these values, offsets and indices. This waits.
    pub fn transpose(&self, a: Sparse, arrays: [Data; 3], moves_values: bool) -> Result {
        let a = if moves_values { a } else { a.pattern() };
        let (a, into) = (a.checked()?, a.by_columns(arrays));
        self.deliver(self.matrix(a)?, into, Arrays { values: moves_values, ..Arrays::ALL }).map(drop)
    }

    /// Writes the elements of `dense` that are not zero. This waits.
    pub fn write_nonzero(&self, dense: Dense, into: Sparse) -> Result {
        Cause::Size.unless((dense.rows, dense.cols) == into.shape(), "the two matrices differ in shape")?;
        self.deliver(self.elements(dense)?, into, Arrays::ALL).map(drop)
    }

    /// The number of elements that are not zero. This waits.
    pub fn count_nonzero(&self, dense: Dense) -> Result<usize> {
        let values = self.dense(dense, 1)?.data;
        let line = if dense.order == Order::RowMajor { dense.cols } else { dense.rows };
        let kept = self.filter(dense.rows * dense.cols, |f, element| {
            let (major, minor) = element.div_rem(line);
            f.is_nonzero(values, major * dense.leading + minor)
        })?;
        Ok(kept.len())
    }

    /// Writes that number for each row, or with the other order for each column, and the total. This waits.
    pub fn count_lines(&self, by: Order, dense: Dense, counts: Data, total: Data) -> Result {
        if dense.rows > 0 && dense.cols > 0 {
            let axis = if by == Order::RowMajor { Axis::Rows } else { Axis::Columns };
            self.write_indices(&self.elements(dense)?.counts(self, axis)?, 0, counts)?;
        }
        self.put(total, self.count_nonzero(dense)?)
    }

    /// Writes every element of `a`. This waits.
    pub fn write_dense(&self, a: Sparse, into: Dense) -> Result {
        if into.rows.min(into.cols) == 0 && a.shape() == (into.rows, into.cols) {
            return Ok(());
        }
        Cause::Type.unless(a.values.dtype == into.values.dtype, "the two matrices differ in type")?;
        Ok(self.matrix(as_stored(a))?.write_dense(self, self.dense_mut(into, 1)?)?)
    }

    /// Writes the offsets of `count` rows, given the row of each entry in ascending order.
    pub fn compress_rows(&self, (rows, nnz): (Data, usize), (offsets, count): (Data, usize), base: Base) -> Result {
        if count == 0 && offsets.address.is_null() {
            return Ok(());
        }
        let (rows, offsets) = (self.view(rows, nnz)?, self.view_mut(offsets, count + 1)?);
        Ok(self.each(count + 1, |f, row| f.output(offsets).store(row, f.input(rows).rank(row + base) + base))?)
    }

    /// Writes the row of each entry, given the offsets of `count` rows.
    pub fn expand_rows(&self, (offsets, count): (Data, usize), (rows, nnz): (Data, usize), base: Base) -> Result {
        if count.min(nnz) == 0 {
            return Ok(());
        }
        let (offsets, rows) = (self.view(offsets, count + 1)?, self.view_mut(rows, nnz)?);
        Ok(self.each(nnz, |f, entry| {
            let row = f.input(offsets).owner(entry + base);
            f.output(rows).store(entry.when(row.below(count)), row + base);
        })?)
    }

    /// The entries in the longest of `count` rows. This waits.
    pub fn longest_row(&self, offsets: Data, count: usize) -> Result<usize> {
        let offsets = self.view(offsets, if count == 0 { 0 } else { count + 1 })?;
        Ok(self.greatest(UNKNOWN, count, |f, row| f.input(offsets).run(row).1)?)
    }

    /// Has `owner` keep `a` as HYB, of this width or else of the mean row length. This waits.
    pub fn keep_as_hybrid(&self, a: Sparse, width: Option<usize>, owner: &Info) -> Result {
        let matrix = self.matrix(a)?.convert(self, Target { keeps_repeats: true, ..Format::Hyb(width).into() })?;
        owner.open().get().matrix = Some(Arc::new(matrix));
        Ok(())
    }

    /// Writes the matrix that `owner` keeps as CSR, whose arrays are its values, offsets and indices. This waits.
    pub fn write_owned(&self, owner: &Info, descr: Descr, arrays: [Data; 3]) -> Result {
        let Some(a) = owner.find(|kept| kept.matrix.clone()) else { return Ok(()) };
        self.deliver(a.view(), descr.csr([a.shape().0, a.shape().1, UNKNOWN], arrays), Arrays::ALL).map(drop)
    }

    /// Writes the triangle that `into` names, without the diagonal if that is unit, and returns its entries. This waits.
    pub fn extract(&self, a: Sparse, into: Sparse, arrays: Arrays) -> Result<usize> {
        let (Descr { triangle, diagonal, .. }, inwards) =
            (into.descr, if into.descr.triangle == Triangle::Lower { -1 } else { 1 });
        let part = self.matrix(as_stored(a))?.triangle(
            self,
            triangle,
            if diagonal == Diagonal::Unit { inwards } else { 0 },
        )?;
        self.deliver(part.view(), into, arrays)
    }

    /// Sets the diagonal of the last block to `value` where it lies past `order`, if that block is stored.
    pub fn pad_diagonal(&self, a: Sparse, order: usize, value: spargo::Number) -> Result {
        let (size, area) = (a.block().height, a.block().area());
        if a.nnz == 0 || a.rows == 0 || order.is_multiple_of(size) {
            return Ok(());
        }
        let (offsets, indices) = (self.view(a.major, a.rows + 1)?, self.view(a.indices, a.nnz)?);
        let (values, value) = (self.view_mut(a.values, a.lengths()[2])?, self.repeated(value, a.values.dtype, 1)?);
        Ok(self.each(size - order % size, |f, step| {
            let (last, (start, len)) = (f.number(a.rows - 1), f.input(offsets).run(f.number(a.rows - 1)));
            let block = start + len - a.descr.base - 1;
            let is_there = len.above(0) & f.input(indices).at(block).equals(last + a.descr.base);
            f.copy(
                (&value, f.number(0)),
                (values, (block * area + (step + order % size) * (size + 1)).when(is_there)),
                None,
            );
        })?)
    }
}
