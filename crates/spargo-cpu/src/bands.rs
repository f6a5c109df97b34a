//! Walks the terms of blocks, the ELL formats and dense matrices.

use std::ops::{Range, RangeInclusive};

use spargo_core::{
    HostSlice,
    bands::{Bands, Geometry, Lookup},
};

/// The terms of `bands` that lie on `diagonals`.
pub(crate) struct Walker<'a> {
    pub bands: Bands<HostSlice<'a>>,
    pub diagonals: RangeInclusive<i64>,
}

impl Walker<'_> {
    /// The slots of `band`, inside the arrays whatever the offsets hold.
    #[inline(always)]
    pub fn slots(&self, band: usize) -> Range<usize> {
        let Geometry { span, slots, offset_base, .. } = self.bands.geometry;
        let at = |offsets: HostSlice<'_>| offsets.position(band).wrapping_sub(offset_base).min(slots);
        self.bands.bounds.map_or(band * span..(band + 1) * span, |(starts, ends)| at(starts)..at(ends))
    }

    /// The columns of `slot` and its first value, unless it is padding.
    #[inline(always)]
    pub fn link(&self, band: usize, slot: usize) -> Option<(Range<usize>, usize)> {
        let Geometry { base, index_limit, lookup, width, cols, first_value, strides, .. } = self.bands.geometry;
        let index = self.bands.indices.map_or(slot, |indices| indices.position(slot).wrapping_sub(base));
        let (column, place) = if lookup == Lookup::Value { (slot, index) } else { (index, slot) };
        let value = first_value.wrapping_add(band * strides[0]).wrapping_add(place.wrapping_mul(strides[1]));
        (index < index_limit).then(|| (column * width..cols.min((column + 1) * width), value))
    }

    /// Calls `visit` with the row in the band, the column and the position of the value of each term of these rows.
    #[inline(always)]
    pub fn each(&self, band: usize, rows: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        let Geometry { height, is_interleaved, strides: [.., down, across], .. } = self.bands.geometry;
        let slots = self.slots(band);
        let mut visit = |row: usize, col: usize, value: usize| {
            if self.diagonals.contains(&(col as i64 - (band * height + row) as i64)) {
                visit(row, col, value);
            }
        };
        if is_interleaved {
            for first in slots.clone().step_by(height) {
                for row in rows.start..rows.end.min(slots.end - first) {
                    if let Some((cols, value)) = self.link(band, first + row) {
                        visit(row, cols.start, value);
                    }
                }
            }
            return;
        }
        for (cols, first) in slots.filter_map(|slot| self.link(band, slot)) {
            for row in rows.clone() {
                let first = first.wrapping_add(row.wrapping_mul(down));
                cols.clone()
                    .zip(0usize..)
                    .for_each(|(col, j)| visit(row, col, first.wrapping_add(j.wrapping_mul(across))));
            }
        }
    }
}
