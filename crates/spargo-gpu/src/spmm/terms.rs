//! A sparse matrix of any format as numbered terms, row after row, for each member of a batch.

use std::ops::RangeInclusive;

use cubecl::prelude::*;
use spargo_core::{
    Storage,
    bands::{ALL_DIAGONALS, Bands, Geometry, Triplets},
    spmm::Batch,
};

use crate::{
    cube::{
        memory::{Reuse, load_if},
        plane,
        rows::{Index, Offset},
    },
    runtime::{Plane, Span, params},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Csr,
    Blocks,
    Interleaved,
    /// `offsets` holds each term's row. Only [`Terms::place`] reads this kind.
    Listed,
}

params! {
    /// Whatever the arrays hold, no term leads outside them.
    pub(super) struct Terms(TermsArgs) {
        offsets: Box<[Offset]>,
        indices: Box<[Index]>,
        rows: usize,
        cols: usize,
        count: usize,
        bands: usize,
        height: usize,
        width: usize,
        base: usize,
        offset_base: usize,
        span: usize,
        slots: usize,
        index_limit: usize,
        first_value: usize,
        band_stride: usize,
        slot_stride: usize,
        row_stride: usize,
        col_stride: usize,
        /// How far the column plus `rows` may be past the row, at the least and at the most.
        lowest: usize,
        highest: usize,
        offsets_step: usize,
        indices_step: usize,
        values_step: usize,
        /// How far into its arrays the batch reaches, which decides the width of the addresses.
        extent: usize,
    }
    comptime {
        kind: Kind,
        has_offsets: bool,
        has_indices: bool,
        filters: bool,
    }
}

/// One member's row, whose terms have the numbers from `start` to `end`.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Line {
    pub member: usize,
    pub row: usize,
    pub start: usize,
    pub end: usize,
    slot: usize,
    value: usize,
}

#[cube]
impl Line {
    pub fn unless(&self, flag: bool, other: &Line) -> Line {
        Line {
            member: self.member,
            row: select(flag, other.row, self.row),
            start: select(flag, other.start, self.start),
            end: select(flag, other.end, self.end),
            slot: select(flag, other.slot, self.slot),
            value: select(flag, other.value, self.value),
        }
    }

    /// Becomes another line of its member.
    pub fn set(&mut self, other: &Line) {
        self.row = other.row;
        self.start = other.start;
        self.end = other.end;
        self.slot = other.slot;
        self.value = other.value;
    }
}

/// A term's place in the matrix, which is clamped to it, and the position of its value within its member.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Term {
    pub row: usize,
    pub col: usize,
    pub value: usize,
    /// Whether it is an entry rather than padding.
    pub counts: bool,
}

#[cube]
impl Terms {
    fn first_slot(&self, member: usize, band: usize) -> usize {
        let band = min(band, self.bands);
        if comptime![self.has_offsets] {
            min(usize::cast_from(self.offsets[member * self.offsets_step + band]) - self.offset_base, self.slots)
        } else {
            band * self.span
        }
    }

    /// A row past the last has no terms.
    pub fn line(&self, member: usize, row: usize) -> Line {
        let band = if comptime![self.kind == Kind::Csr] { row } else { row / self.height };
        let slot = self.first_slot(member, band);
        let slots = select(row < self.rows, max(self.first_slot(member, band + 1), slot) - slot, 0usize);
        let mut line = Line { member, row, start: slot, end: slot + slots, slot, value: 0usize };
        if comptime![self.kind != Kind::Csr] {
            let within = row - band * self.height;
            let mut len = slots * self.width;
            if comptime![self.kind == Kind::Interleaved] {
                len = slots / self.height;
                line.slot += within;
            } else {
                line.start *= self.height * self.width;
            }
            line.start += within * len;
            line.end = line.start + len;
            line.value = self.first_value + band * self.band_stride + within * self.row_stride;
        }
        line
    }

    /// The term of this number, which must be one of the line's if it is `live`. Otherwise it does not count.
    pub fn term(&self, line: &Line, number: usize, live: bool) -> Term {
        let mut slot = number;
        let mut within = 0usize;
        let mut value = number;
        if comptime![self.kind != Kind::Csr] {
            let link = (number - line.start) / self.width;
            slot = line.slot + if comptime![self.kind == Kind::Interleaved] { link * self.height } else { link };
            within = number - line.start - link * self.width;
            value = line.value + slot * self.slot_stride + within * self.col_stride;
        }
        let index = if comptime![self.has_indices] {
            usize::cast_from(load_if(&self.indices, line.member * self.indices_step + slot, 0usize, live, Reuse::Never))
                - self.base
        } else {
            slot
        };
        let col = if comptime![self.kind == Kind::Csr] { index } else { index * self.width + within };
        let mut counts = live;
        if comptime![self.kind != Kind::Csr] {
            counts &= index < self.index_limit && col < self.cols;
        }
        if comptime![self.filters] {
            counts &= col + self.rows >= line.row + self.lowest && col + self.rows <= line.row + self.highest;
        }
        Term { row: line.row, col: min(col, self.cols - 1), value, counts }
    }

    /// The rows that hold two terms. Each half of the plane searches for one together, in few steps.
    pub fn rows_of(&self, member: usize, least: usize, greatest: usize) -> (usize, usize) {
        let width = Plane::value();
        let lanes = comptime![width / 2];
        let key = select(plane::lane() < lanes, least, greatest);
        let mut found = 0usize;
        let mut span = self.rows - 1;
        while span > 0 {
            let step = span / (lanes + 1) + 1;
            let probe = found + (plane::lane() % lanes + 1) * step;
            found += plane::count_in_group(
                probe < self.rows && self.line(member, min(probe, self.rows - 1)).start <= key,
                lanes,
            ) * step;
            span = step - 1;
        }
        (plane::from_lane::<usize>(found, 0usize), plane::from_lane::<usize>(found, lanes))
    }

    /// The row that holds a term. The whole plane must call it, with numbers from `least` to `greatest`.
    fn row_of(&self, member: usize, number: usize, least: usize, greatest: usize) -> usize {
        let (first, last) = self.rows_of(member, least, greatest);
        let mut low = first;
        let mut high = last;
        while low < high {
            let middle = (low + high).div_ceil(2usize);
            let is_within = self.line(member, middle).start <= number;
            low = select(is_within, middle, low);
            high = select(is_within, high, middle - 1);
        }
        low
    }

    /// The term of this number, which lies among the plane's from `least` on. The whole plane must call it.
    pub fn place(&self, member: usize, number: usize, least: usize) -> Term {
        let own = min(number, self.count - 1);
        let mut term = Term { row: 0usize, col: 0usize, value: own, counts: false };
        if comptime![self.kind == Kind::Listed] {
            let position = member * self.indices_step + own * self.slot_stride;
            let (row, col) = (
                usize::cast_from(self.offsets[position]) - self.base,
                usize::cast_from(self.indices[position]) - self.base,
            );
            term.row = min(row, self.rows - 1);
            term.col = min(col, self.cols - 1);
            term.counts = number < self.count;
        } else {
            let line = self
                .line(member, self.row_of(member, own, min(least, own), min(least + Plane::value(), self.count) - 1));
            if number >= line.start && number < line.end {
                let found = self.term(&line, number, true);
                term.row = found.row;
                term.col = found.col;
                term.value = found.value;
                term.counts = found.counts;
            }
        }
        term
    }
}

impl<'a> TermsArgs<'a> {
    /// `a` is the first member, and the others' arrays must follow its own.
    pub fn new(a: Bands<Span<'a>>, diagonals: &RangeInclusive<i64>, batch: Batch) -> Self {
        let Geometry {
            rows,
            cols,
            height,
            width,
            base,
            offset_base,
            span,
            slots,
            index_limit,
            first_value,
            is_interleaved,
            ..
        } = a.geometry;
        let [band_stride, slot_stride, row_stride, col_stride] = a.geometry.strides;
        let shifted = |diagonal: &i64| diagonal.saturating_add(rows as i64).clamp(0, (rows + cols) as i64) as usize;
        let kind = if is_interleaved {
            Kind::Interleaved
        } else if height * width == 1 && a.bounds.is_some() {
            Kind::Csr
        } else {
            Kind::Blocks
        };
        let (count, slots) = if cols == 0 || rows == 0 { (0, 0) } else { (a.terms(), slots) };
        Self {
            offsets: a.bounds.map_or(Span::UNUSED, |bounds| bounds.0),
            indices: a.indices.unwrap_or(Span::UNUSED),
            rows,
            cols,
            count,
            bands: a.count(),
            height,
            width,
            base,
            offset_base,
            span: span.min(slots),
            slots,
            index_limit,
            first_value,
            band_stride,
            slot_stride,
            row_stride,
            col_stride,
            lowest: shifted(diagonals.start()),
            highest: shifted(diagonals.end()),
            offsets_step: batch.offsets,
            indices_step: batch.indices,
            values_step: batch.values,
            extent: batch.count.saturating_mul(batch.offsets.max(batch.indices).max(batch.values)),
            kind,
            has_offsets: a.bounds.is_some(),
            has_indices: a.indices.is_some(),
            filters: *diagonals != ALL_DIAGONALS,
        }
    }

    /// For triplets that have both sides.
    pub fn listed(a: Triplets<Span<'a>>, batch: Batch) -> Self {
        let [offsets, indices] =
            [a.rows, a.cols].map(|side| side.map_or(Span::UNUSED, |side| side.data.slice(side.first..side.data.len())));
        let geometry = Geometry::scalar(a.shape, a.base);
        let none = Self::new(Bands { geometry, bounds: None, indices: None, mask: None }, &ALL_DIAGONALS, batch);
        let count = if a.shape.0 == 0 || a.shape.1 == 0 { 0 } else { a.count() };
        Self {
            offsets,
            indices,
            count,
            slot_stride: a.rows.map_or(1, |rows| rows.stride as usize),
            kind: Kind::Listed,
            ..none
        }
    }
}
