//! The formats that products read in place, other than CSR, as two kinds of pattern.

use std::ops::RangeInclusive;

use crate::{
    Base, Block, Layout, Result, Storage, Strided, Structure,
    formula::{Expr, Formula},
};

/// Every diagonal, as column less row.
pub const ALL_DIAGONALS: RangeInclusive<i64> = i64::MIN..=i64::MAX;

/// The same diagonals of the transposed matrix.
pub fn mirrored(diagonals: RangeInclusive<i64>) -> RangeInclusive<i64> {
    let negated = |diagonal: i64| if diagonal == i64::MAX { i64::MIN } else { diagonal.saturating_neg() };
    negated(*diagonals.end())..=negated(*diagonals.start())
}

/// What a slot's index is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    /// There are none: the slot's number is its block column.
    Neither,
    /// It is the slot's block column.
    Column,
    /// It stands for the slot in finding the value, and the slot's number is its column.
    Value,
}

/// The numbers that describe [`Bands`].
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The rows in a band.
    pub height: usize,
    /// The columns that a slot covers.
    pub width: usize,
    /// The base of the indices and the mask.
    pub base: usize,
    /// The base of the offsets.
    pub offset_base: usize,
    /// The slots of each band, where there are no offsets.
    pub span: usize,
    /// The number of slots.
    pub slots: usize,
    /// An index of at least this much, from zero, is padding.
    pub index_limit: usize,
    /// The rows of a band take its slots in turn. Otherwise they share each one.
    pub is_interleaved: bool,
    /// What the indices are for.
    pub lookup: Lookup,
    /// The value of the first slot's first row and column.
    pub first_value: usize,
    /// How far the value moves, in wrapping arithmetic, with the band, the slot, the row in the band and the column in
    /// the slot.
    pub strides: [usize; 4],
}

impl Geometry {
    /// That of CSR with no entries.
    pub fn scalar((rows, cols): (usize, usize), base: Base) -> Self {
        Self {
            rows,
            cols,
            height: 1,
            width: 1,
            base: base as usize,
            offset_base: base as usize,
            span: 0,
            slots: 0,
            index_limit: cols,
            is_interleaved: false,
            lookup: Lookup::Column,
            first_value: 0,
            strides: [0, 1, 0, 0],
        }
    }
}

/// Rows in bands of one height, each of which has a run of slots: blocks, the ELL formats and dense matrices.
#[derive(Clone, Copy, Debug)]
pub struct Bands<S> {
    /// The sizes.
    pub geometry: Geometry,
    /// Where each band's slots start, and where they end.
    pub bounds: Option<(S, S)>,
    /// The index of each slot.
    pub indices: Option<S>,
    /// The only bands that count, none of them twice. The other rows of `y` are left alone.
    pub mask: Option<S>,
}

impl<S> Bands<S> {
    /// The same pattern over other storage.
    #[inline]
    pub fn try_map<T>(self, mut f: impl FnMut(S) -> Result<T>) -> Result<Bands<T>> {
        let bounds = self.bounds.map(|(starts, ends)| Ok((f(starts)?, f(ends)?))).transpose()?;
        let (indices, mask) = (self.indices.map(&mut f).transpose()?, self.mask.map(f).transpose()?);
        Ok(Bands { geometry: self.geometry, bounds, indices, mask })
    }
}

impl<S: Storage> Bands<S> {
    /// The bands that count.
    pub fn count(&self) -> usize {
        self.mask.as_ref().map_or(self.geometry.rows.div_ceil(self.geometry.height), Storage::len)
    }

    /// The terms of all rows together, padding included.
    pub fn terms(&self) -> usize {
        let Geometry { slots, height, width, is_interleaved, .. } = self.geometry;
        slots * width * if is_interleaved { 1 } else { height }
    }
}

/// Entries as a row and a column each. A side that is absent is always the first row or column.
#[derive(Clone, Copy, Debug)]
pub struct Triplets<S> {
    /// The rows and the columns of the matrix.
    pub shape: (usize, usize),
    /// The base of the indices.
    pub base: Base,
    /// The row of each entry.
    pub rows: Option<Strided<S>>,
    /// The column of each entry.
    pub cols: Option<Strided<S>>,
    /// Whether the rows are known to ascend.
    pub is_grouped: bool,
}

impl<S> Triplets<S> {
    /// The row and the column of `entry` as they are stored, in a formula.
    pub fn stored<'f, W: Storage>(&self, f: &'f Formula<S, W>, entry: Expr<'f>) -> [Expr<'f>; 2]
    where
        S: Storage + Copy,
    {
        [self.rows, self.cols]
            .map(|side| side.map_or(f.number(self.base), |side| f.input(side.data).at(side.locate(entry))))
    }

    /// The number of entries.
    pub fn count(&self) -> usize {
        self.rows.as_ref().or(self.cols.as_ref()).map_or(0, |side| side.len)
    }

    /// Those of the transposed matrix.
    pub fn transposed(self) -> Self {
        let Self { shape, base, rows, cols, .. } = self;
        Self { shape: (shape.1, shape.0), base, is_grouped: cols.is_none(), rows: cols, cols: rows }
    }

    /// The same pattern over other storage.
    #[inline]
    pub fn try_map<T>(self, mut f: impl FnMut(S) -> Result<T>) -> Result<Triplets<T>> {
        let Self { shape, base, rows, cols, is_grouped } = self;
        let mut side = |side: Option<Strided<S>>| side.map(|side| side.try_map(&mut f)).transpose();
        Ok(Triplets { shape, base, rows: side(rows)?, cols: side(cols)?, is_grouped })
    }
}

impl<S: Storage + Copy> Structure<S> {
    /// The stored entries, if the format lists them. Of HYB it is those outside the ELL part.
    pub fn triplets(&self, is_grouped: bool) -> Option<Triplets<S>> {
        let whole = |array| Some(Strided::whole(array));
        let (rows, cols) = match self.layout {
            Layout::Coo { rows, cols } | Layout::Hyb { rows, cols, .. } => (whole(rows), whole(cols)),
            Layout::CooPairs { pairs } => {
                let side = |first| Some(Strided { data: pairs, len: pairs.len() / 2, first, stride: 2 });
                (side(0), side(usize::from(!pairs.is_empty())))
            }
            Layout::Vector { indices } if self.cols == 1 => (whole(indices), None),
            Layout::Vector { indices } => (None, whole(indices)),
            _ => return None,
        };
        Some(Triplets { shape: self.shape(), base: self.base, is_grouped: is_grouped || rows.is_none(), rows, cols })
    }

    /// The stored entries, if the format has them by rows. Of HYB it is the ELL part.
    ///
    /// `tail` gives an array of offsets without its first.
    pub fn bands(&self, tail: impl Fn(S) -> S) -> Option<Bands<S>> {
        let Self { rows, cols, .. } = *self;
        let scalar =
            Geometry { offset_base: self.base as usize + self.skipped, ..Geometry::scalar((rows, cols), self.base) };
        let blocked = |Block { height, width, .. }, strides| Geometry {
            height,
            width,
            index_limit: cols.div_ceil(width),
            strides,
            ..scalar
        };
        let (geometry, offsets, indices) = match self.layout {
            Layout::Csr { offsets, indices } => (scalar, Some(offsets), indices),
            Layout::Bsr { block, offsets, indices } => {
                let (down, across) = block.strides();
                (blocked(block, [0, block.area(), down as usize, across as usize]), Some(offsets), indices)
            }
            Layout::BlockedEll { size, width, indices } => {
                let line = width.wrapping_mul(size);
                let geometry = blocked(Block::new(size, size), [(size - 1).wrapping_mul(line), size, line, 1]);
                (Geometry { span: width, ..geometry }, None, indices)
            }
            Layout::Ell { indices, .. } | Layout::Hyb { indices, .. } => {
                (Geometry { height: rows.max(1), span: indices.len(), is_interleaved: true, ..scalar }, None, indices)
            }
            Layout::SlicedEll { height, offsets, indices } => {
                (Geometry { height, is_interleaved: true, ..scalar }, Some(offsets), indices)
            }
            Layout::Dense { first, strides: (down, across) } => {
                let whole = blocked(Block::new(rows.max(1), cols.max(1)), [0, 0, down as usize, across as usize]);
                let slots = usize::from(rows > 0 && cols > 0);
                let geometry = Geometry { span: slots, slots, lookup: Lookup::Neither, first_value: first, ..whole };
                return Some(Bands { geometry, bounds: None, indices: None, mask: None });
            }
            _ => return None,
        };
        let bounds = offsets.map(|offsets| (offsets, tail(offsets)));
        Some(Bands {
            geometry: Geometry { slots: indices.len(), ..geometry },
            bounds,
            indices: Some(indices),
            mask: None,
        })
    }
}
