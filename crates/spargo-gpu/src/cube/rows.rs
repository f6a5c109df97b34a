//! A CSR pattern as kernels read it.

use cubecl::prelude::*;
use spargo_core::{Pattern, Storage};

use super::{
    memory::{Reuse, load_if},
    plane,
};
use crate::{
    primitives::lower_bound,
    runtime::{Span, params},
};

define_scalar!(pub(crate) Offset);
define_scalar!(pub(crate) Index);

params! {
    /// Offsets and columns are clamped as they are read, so no pattern leads a kernel out of bounds.
    pub(crate) struct Rows(RowsArgs) {
        offsets: Box<[Offset]>,
        indices: Box<[Index]>,
        base: usize,
        offset_base: usize,
        rows: usize,
        cols: usize,
        /// At least the number of entries.
        room: usize,
    }
}

impl<'a> RowsArgs<'a> {
    pub fn new(pattern: Pattern<Span<'a>>) -> Self {
        let (Pattern { rows, cols, base, offsets, indices, .. }, offset_base) = (pattern, pattern.offset_base());
        Self {
            offsets,
            indices,
            base: base as usize,
            offset_base,
            rows,
            cols,
            room: if cols == 0 { 0 } else { indices.len() },
        }
    }
}

#[cube]
impl Rows {
    /// The first entry of `row`. Rows past the last are empty.
    pub fn start(&self, row: usize) -> usize {
        min(usize::cast_from(self.offsets[min(row, self.rows)]) - self.offset_base, self.room)
    }

    pub fn column(&self, entry: usize) -> usize {
        self.clamped(self.indices[entry])
    }

    /// The index of `entry + ahead` as it is stored if `live`, for a kernel that reads it once.
    pub fn index_once(&self, entry: usize, #[comptime] ahead: usize, live: bool) -> Index {
        load_if(&self.indices, entry, ahead, live, Reuse::Never)
    }

    /// The column that a stored index names.
    pub fn clamped(&self, index: Index) -> usize {
        min(usize::cast_from(index) - self.base, self.cols - 1)
    }

    /// The first of the sorted entries `from..to` whose column is at least `col`, or else `to`.
    pub fn first_from(&self, from: usize, to: usize, col: usize) -> usize {
        lower_bound::<Index>(&self.indices, from, to, (col + self.base) as i64)
    }

    /// The row that holds `entry`.
    pub fn row_of(&self, entry: usize) -> usize {
        let mut low = 0usize;
        let mut high = self.rows;
        while high - low > 1 {
            let middle = (low + high) / 2;
            if self.start(middle) <= entry {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }

    /// The last row that starts within `work`, where each row and each entry counts as one.
    ///
    /// Each group of `lanes` adjacent lanes searches together, and the whole plane must call it.
    pub fn row_at_work(&self, work: usize, #[comptime] lanes: usize) -> usize {
        let member = plane::lane() % lanes;
        let mut row = 0usize;
        // The answer lies in `row..=row + span`. The spans do not depend on the data, so all groups stay in step.
        let mut span = self.rows;
        while span > 0 {
            let step = span / (lanes + 1) + 1;
            let probe = row + (member + 1) * step;
            let within = self.start(probe) + probe <= work;
            row += plane::count_in_group(within && probe <= self.rows, lanes) * step;
            span = step - 1;
        }
        row
    }
}
