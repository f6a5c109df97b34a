//! Cutting a CSR pattern into tiles of equal work.

use std::ops::Range;

use spargo_core::{HostSlice, Index, Pattern, Storage, with_type};

/// The work from one cut to the next. An entry counts as one.
const PITCH: usize = 1 << 14;
/// The work of a row, apart from its entries.
const ROW_WORK: usize = 4;
/// The longest row that is never cut.
const LONG: usize = PITCH;
/// The most entries in a tile. Places in one fit 16 bits.
const CAPACITY: usize = PITCH + LONG;

/// A run of entries, and the rows or parts of rows that it holds, which are its segments.
#[derive(Clone, Debug)]
pub(super) struct Tile {
    pub row: usize,
    pub segments: usize,
    pub entries: Range<usize>,
    /// The first segment ends a row that began in an earlier tile.
    pub has_head: bool,
    /// The last segment's row goes on in the next tile.
    pub has_tail: bool,
}

impl Tile {
    /// The segments that are whole rows.
    pub fn whole(&self) -> Range<usize> {
        usize::from(self.has_head)..self.segments - usize::from(self.has_tail)
    }
}

#[derive(Clone, Copy)]
struct Cut {
    row: usize,
    entry: usize,
    is_inside: bool,
}

/// Finds the tiles of a pattern. Offsets are clamped, so every tile lies inside the arrays whatever they hold.
#[derive(Clone, Copy)]
pub(super) struct Cutter<'a> {
    pattern: Pattern<HostSlice<'a>>,
    entries: usize,
    /// The last cut found, which usually starts the next tile.
    known: (usize, Cut),
}

impl<'a> Cutter<'a> {
    #[inline]
    pub fn new(pattern: Pattern<HostSlice<'a>>) -> Self {
        let room = if pattern.cols == 0 { 0 } else { pattern.indices.len() };
        let mut cutter = Self { pattern, entries: room, known: (0, Cut { row: 0, entry: 0, is_inside: false }) };
        cutter.entries = cutter.start(pattern.rows);
        cutter
    }

    pub fn entries(&self) -> usize {
        self.entries
    }

    #[inline]
    pub fn count(&self) -> usize {
        (self.entries + ROW_WORK * self.pattern.rows).div_ceil(PITCH)
    }

    #[inline]
    fn start(&self, row: usize) -> usize {
        self.pattern.start(row).min(self.entries)
    }

    fn cut(&mut self, number: usize) -> Cut {
        let (rows, work, (known, before)) = (self.pattern.rows, number * PITCH, self.known);
        if number == known {
            return before;
        }
        if number >= self.count() {
            return Cut { row: rows, entry: self.entries, is_inside: false };
        }
        // Every search starts from the same bounds, which keeps the cuts in order even if the offsets are not.
        let (mut row, mut beyond) = (0, rows);
        while beyond - row > 1 {
            let middle = row.midpoint(beyond);
            if self.start(middle) + ROW_WORK * middle <= work { row = middle } else { beyond = middle }
        }
        let (start, end) = (self.start(row), self.start(row + 1));
        let entry = if end > start + LONG { work.saturating_sub(ROW_WORK * row).min(end) } else { start };
        self.known = (number, Cut { row, entry, is_inside: entry > start });
        self.known.1
    }

    pub fn tile(&mut self, number: usize) -> Tile {
        let (from, to) = (self.cut(number), self.cut(number + 1));
        let ending = to.row.saturating_sub(from.row).min(PITCH);
        Tile {
            row: from.row,
            segments: ending + usize::from(to.is_inside),
            entries: from.entry..to.entry.clamp(from.entry, from.entry + CAPACITY),
            has_head: from.is_inside && ending > 0,
            has_tail: to.is_inside,
        }
    }

    pub fn tiles(mut self) -> Vec<Tile> {
        (0..self.count()).map(|number| self.tile(number)).collect()
    }
}

/// Evaluates `$body` with `$columns` as the stored columns of `$entries`.
macro_rules! with_columns {
    ($pattern:expr, $entries:expr, $columns:ident => $body:expr) => {{
        let bytes = $pattern.indices.slice($entries).bytes();
        if $pattern.indices.dtype() == spargo_core::Dtype::I32 {
            let $columns: &[u32] = bytemuck::cast_slice(bytes);
            $body
        } else {
            let $columns: &[u64] = bytemuck::cast_slice(bytes);
            $body
        }
    }};
}
pub(super) use with_columns;

/// Sets `ends` to where in the tile each segment ends.
#[inline(always)]
pub(super) fn segment_ends(pattern: &Pattern<HostSlice<'_>>, tile: &Tile, ends: &mut Vec<u16>) {
    let (first, len) = (tile.entries.start + pattern.offset_base(), tile.entries.len());
    ends.resize(tile.segments, 0);
    with_type!(pattern.offsets.dtype(), O in [i32, i64] => {
        let offsets = &bytemuck::cast_slice::<u8, O>(pattern.offsets.bytes())[tile.row + 1..][..tile.segments];
        for (end, offset) in ends.iter_mut().zip(offsets) {
            *end = offset.position().wrapping_sub(first).min(len) as u16;
        }
    });
}

/// The columns from the least to the greatest of `indices`, unless one of them is outside the pattern.
#[inline(always)]
pub(super) fn column_range(pattern: &Pattern<HostSlice<'_>>, entries: Range<usize>) -> Option<Range<usize>> {
    if entries.is_empty() {
        return Some(0..0);
    }
    let (least, greatest) = with_type!(pattern.indices.dtype(), I in [i32, i64] => {
        let indices = &bytemuck::cast_slice::<u8, I>(pattern.indices.bytes())[entries];
        let (mut least, mut greatest) = (I::MAX, I::MIN);
        for &index in indices {
            (least, greatest) = (least.min(index), greatest.max(index));
        }
        (least.position(), greatest.position())
    });
    let (least, greatest) = (least.wrapping_sub(pattern.base as usize), greatest.wrapping_sub(pattern.base as usize));
    (least < pattern.cols && greatest < pattern.cols).then(|| least..greatest + 1)
}
