//! A matrix in runs of rows of like work, each as plain CSR.

use std::ops::Range;

use spargo_core::{
    Dtype, HostSlice, Index, Storage,
    bands::{ALL_DIAGONALS, Geometry},
    with_type,
};

use crate::{bands::Walker, dense::convert, lanes::Sum};

/// The multiplications in one run, and the most entries, which keeps a staged run in the cache.
const WORK: usize = 1 << 17;
const ENTRIES: usize = 1 << 12;
/// The work of a row, in entries.
const ROW_WORK: usize = 2;

/// Cuts the rows into runs. Whatever the offsets hold, the runs have each row once.
pub(super) struct Cutter<'a> {
    walker: &'a Walker<'a>,
    pitch: usize,
    pub count: usize,
}

impl<'a> Cutter<'a> {
    pub fn new(walker: &'a Walker<'a>, cols: usize) -> Self {
        let pitch = (WORK / cols.max(1)).clamp(1, ENTRIES);
        Self { walker, pitch, count: (walker.bands.terms() + ROW_WORK * walker.bands.geometry.rows).div_ceil(pitch) }
    }

    fn work_before(&self, row: usize) -> usize {
        let Geometry { height, width, is_interleaved, .. } = self.walker.bands.geometry;
        let (slots, within) =
            if height == 1 { (self.walker.slots(row), 0) } else { (self.walker.slots(row / height), row % height) };
        let terms = (slots.start * height + within * slots.len()) * width;
        ROW_WORK * row + if is_interleaved { terms / height } else { terms }
    }

    /// Every search starts from the same bounds, which keeps the cuts in order even if the offsets are not.
    fn cut(&self, number: usize) -> usize {
        let (mut low, mut high) = (0, self.walker.bands.geometry.rows);
        while low < high && number < self.count {
            let middle = low.midpoint(high);
            if self.work_before(middle) < number * self.pitch { low = middle + 1 } else { high = middle }
        }
        high
    }

    pub fn rows(&self, number: usize) -> Range<usize> {
        self.cut(number)..self.cut(number + 1)
    }
}

/// A run of rows.
pub(super) struct Rows<'a, C, T> {
    pub first_row: usize,
    /// Where each row ends among the entries. They ascend, and the last is the length of `columns` and `values`.
    pub ends: &'a [usize],
    /// They are not trusted.
    pub columns: &'a [C],
    pub base: usize,
    pub values: &'a [T],
    /// Where the entries' values lie in the matrix: as listed, or else in order from this position on.
    pub positions: (&'a [usize], usize),
}

impl<C, T> Rows<'_, C, T> {
    /// Each row and its entries.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        (self.first_row..).zip(self.ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end)))
    }

    /// Whether a sample of the entries mostly have no near column in the row before, so that caches will not foresee them.
    pub fn is_scattered(&self) -> bool
    where
        C: Copy + Into<u64>,
    {
        const SAMPLES: usize = 8;
        let is_foreseen = |sample: usize| {
            let entry = self.columns.len() * sample / SAMPLES + self.columns.len() / (2 * SAMPLES);
            let before = &self.columns[entry
                .saturating_sub(2 * self.columns.len() / self.ends.len().max(1) + 2)
                .max(entry.saturating_sub(128))..entry];
            before.iter().any(|&column| column.into().abs_diff(self.columns[entry].into()) <= 2)
        };
        !self.columns.is_empty() && (0..SAMPLES).filter(|&sample| is_foreseen(sample)).count() < SAMPLES * 3 / 4
    }

    pub fn position(&self, entry: usize) -> usize {
        self.positions.0.get(entry).copied().unwrap_or(self.positions.1 + entry)
    }
}

/// Rows with either width of column.
pub(super) enum AnyRows<'a, T> {
    Narrow(Rows<'a, u32, T>),
    Wide(Rows<'a, u64, T>),
}

/// Evaluates `$body` with `$rows` as the rows of either width.
macro_rules! with_rows {
    ($any:expr, $rows:ident => $body:expr) => {
        match $any {
            $crate::spmm::rows::AnyRows::Narrow($rows) => $body,
            $crate::spmm::rows::AnyRows::Wide($rows) => $body,
        }
    };
}
pub(super) use with_rows;

/// What a run needs that is not in the caller's arrays.
pub(super) struct Staging<T> {
    ends: Vec<usize>,
    columns: Vec<u64>,
    positions: Vec<usize>,
    values: Vec<T>,
}

impl<T> Default for Staging<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), columns: Vec::new(), positions: Vec::new(), values: Vec::new() }
    }
}

impl<T: Sum> Staging<T> {
    fn stage_values(
        values: &mut Vec<T>,
        from: HostSlice<'_>,
        conjugates: bool,
        positions: impl Iterator<Item = usize>,
    ) {
        values.clear();
        with_type!(from.dtype(), A => {
            let from: &[A] = bytemuck::cast_slice(from.bytes());
            values.extend(positions.map(|position| convert::<A, T>(from[position])));
        });
        if conjugates {
            values.iter_mut().for_each(|value| *value = value.conjugate());
        }
    }

    pub fn rows<'a>(
        &'a mut self,
        walker: &Walker<'a>,
        from: HostSlice<'a>,
        conjugates: bool,
        rows: Range<usize>,
    ) -> AnyRows<'a, T> {
        let (Geometry { height, width, base, offset_base, slots, is_interleaved, .. }, first_row) =
            (walker.bands.geometry, rows.start);
        let Self { ends, columns, positions, values } = self;
        ends.clear();
        positions.clear();
        let is_csr = height * width == 1
            && !is_interleaved
            && walker.diagonals == ALL_DIAGONALS
            && walker.bands.bounds.is_some();
        let Some(indices) = walker.bands.indices.filter(|_| is_csr && !rows.is_empty()) else {
            columns.clear();
            for row in rows {
                walker.each(row / height, row % height..row % height + 1, |_, col, position| {
                    columns.push(col as u64);
                    positions.push(position);
                });
                ends.push(columns.len());
            }
            Self::stage_values(values, from, conjugates, positions.iter().copied());
            return AnyRows::Wide(Rows { first_row, ends, columns, base: 0, values, positions: (positions, 0) });
        };
        let first = walker.slots(first_row).start;
        let offsets = walker.bands.bounds.expect("CSR has offsets").1.slice(rows);
        with_type!(offsets.dtype(), O in [i32, i64] => ends.extend(bytemuck::cast_slice::<u8, O>(offsets.bytes()).iter().map(|offset| offset.position().wrapping_sub(offset_base + first))));
        if ends
            .windows(2)
            .fold(ends[ends.len() - 1] > slots - first, |is_invalid, pair| is_invalid | (pair[0] > pair[1]))
        {
            ends.fill(0);
        }
        let entries = first..first + ends[ends.len() - 1];
        let values = if from.dtype() == T::DTYPE && !(conjugates && T::DTYPE.is_complex()) {
            bytemuck::cast_slice(from.slice(entries.clone()).bytes())
        } else {
            Self::stage_values(values, from, conjugates, entries.clone());
            &values[..]
        };
        let (bytes, positions) = (indices.slice(entries).bytes(), (&[][..], first));
        match indices.dtype() {
            Dtype::I32 => {
                AnyRows::Narrow(Rows { first_row, ends, columns: bytemuck::cast_slice(bytes), base, values, positions })
            }
            _ => AnyRows::Wide(Rows { first_row, ends, columns: bytemuck::cast_slice(bytes), base, values, positions }),
        }
    }
}
