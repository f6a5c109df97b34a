//! The terms of each entry of a factorisation, which are those that its row and its column share.
//!
//! Entries are numbered level by level, and in order within a row.

use cubecl::prelude::*;

use crate::{
    cube::{
        Position,
        rows::{Offset, Rows, RowsArgs},
    },
    primitives::{Ascending, AscendingArgs},
    runtime::params,
};

params! {
    pub(super) struct Search(SearchArgs) {
        rows: Rows(RowsArgs),
        middles: Box<[Offset]>,
        /// For Cholesky these are the rows again, and their entries need no places.
        columns: Rows(RowsArgs),
        places: Box<[Offset]>,
        /// The rows level by level, and how many entries come before each.
        order: Box<[Position]>,
        starts: Ascending(AscendingArgs),
    }
    comptime {
        is_cholesky: bool,
    }
}

/// What follows an entry's sum: nothing, its use as a pivot, its division by one, or zero for want of one.
pub(super) const PLAIN: u32 = 0;
pub(super) const PIVOT: u32 = 1;
pub(super) const DIVIDED: u32 = 2;
pub(super) const LOST: u32 = 3;

/// A place in a row or a column, and the index there. Past the end that is the order of the matrix.
#[derive(CubeType, CubeTypeMut)]
struct Cursor {
    entry: usize,
    end: usize,
    index: usize,
}

#[cube]
impl Cursor {
    fn go_to(&mut self, lines: &Rows, entry: usize) {
        self.entry = min(entry, lines.room - 1);
        self.index = select(entry < self.end, lines.column(self.entry), lines.cols);
    }

    /// Goes on to the first index that is at least `index`. That is most often the next.
    fn seek(&mut self, lines: &Rows, index: usize) {
        self.go_to(lines, self.entry + 1);
        if self.index < index {
            self.go_to(lines, lines.first_from(self.entry + 1, self.end, index));
        }
    }
}

/// An entry, and how far the search for its terms has come.
#[derive(CubeType)]
pub(super) struct Entry {
    pub entry: usize,
    pub ending: u32,
    /// The entry that divides it, if any does.
    pub pivot: usize,
    pub has_term: bool,
    left: Cursor,
    right: Cursor,
}

#[cube]
impl Search {
    /// Moves both to the next index that they share, and returns whether there is one.
    fn align(&self, left: &mut Cursor, right: &mut Cursor) -> bool {
        while left.index != right.index && max(left.index, right.index) < self.rows.cols {
            if left.index < right.index {
                left.seek(&self.rows, right.index);
            } else {
                right.seek(&self.columns, left.index);
            }
        }
        max(left.index, right.index) < self.rows.cols
    }

    /// The entry of this number, at its first term. The whole plane must call it, with numbers that ascend.
    pub fn entry(&self, number: usize) -> Entry {
        let slot = min(self.starts.owner(&self.starts.bracket(number, number), number), self.rows.rows - 1);
        let row = usize::cast_from(self.order[slot]);
        let entry = min(self.rows.start(row) + number - self.starts.at(slot), self.rows.room - 1);
        let col = self.rows.column(entry);
        let middle = usize::cast_from(self.middles[col]);
        let pivot = min(middle, self.rows.room - 1);
        let has_pivot = middle < self.rows.start(col + 1) && self.rows.column(pivot) == col;
        let mut own = Entry {
            entry,
            ending: select(col < row, select(has_pivot, DIVIDED, LOST), select(col == row, PIVOT, PLAIN)),
            pivot,
            has_term: false,
            left: Cursor { entry: 0, end: min(entry, usize::cast_from(self.middles[row])), index: 0 },
            right: Cursor { entry: 0, end: self.columns.start(col + 1), index: 0 },
        };
        own.left.go_to(&self.rows, self.rows.start(row));
        own.right.go_to(&self.columns, self.columns.start(col));
        own.has_term = self.align(&mut own.left, &mut own.right);
        own
    }

    /// The two entries whose product is the current term.
    pub fn term(&self, own: &Entry) -> (usize, usize) {
        let right = own.right.entry;
        (own.left.entry, if comptime![self.is_cholesky] { right } else { usize::cast_from(self.places[right]) })
    }

    pub fn advance(&self, own: &mut Entry) {
        own.left.go_to(&self.rows, own.left.entry + 1);
        own.right.go_to(&self.columns, own.right.entry + 1);
        own.has_term = self.align(&mut own.left, &mut own.right);
    }
}
