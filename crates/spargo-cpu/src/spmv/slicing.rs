//! Laying one tile's segments out in slices.
//!
//! Eight adjacent rows that lie on few diagonals, or share their columns, need no gathers. The other rows are sorted by
//! length, so that little padding is needed, and a row that is much longer than the rest has a slice to itself.

use std::{array, cmp::Reverse, ops::Range};

use super::slices::{ADJACENT, FULL, Head, JOINED, LISTED, NARROW, RUN, SHARED, UNIFORM, WIDE};
use crate::lanes::LANES;

/// A row at least this long has a slice to itself.
const LONG_ROW: usize = 128;

/// One step of a slice.
#[derive(Clone, Copy)]
struct Step {
    /// The column of a [`RUN`] or a [`SHARED`] step.
    column: u32,
    mask: u8,
    /// Each lane's entry in the tile. A masked lane repeats another's, so it can always be read.
    entries: [u16; LANES],
}

impl Step {
    /// At least one lane must have an entry.
    fn new(column: u32, entries: [Option<usize>; LANES]) -> Self {
        let spare = entries.iter().flatten().next().copied().unwrap_or_default();
        let mask = entries.iter().rev().fold(0, |mask, entry| mask << 1 | u8::from(entry.is_some()));
        Self { column, mask, entries: entries.map(|entry| entry.unwrap_or(spare) as u16) }
    }
}

/// A tile's slices, with each value given as its entry.
#[derive(Default)]
pub(super) struct Layout {
    pub codes: Vec<u8>,
    /// Eight for each step.
    pub values: Vec<u16>,
    /// Those of uniform slices.
    pub loose: Vec<u16>,
    /// No slice sets the sums of empty segments.
    pub has_empty: bool,
    /// The entries in slices that need no gathers.
    pub regular: usize,
}

/// A tile to lay out.
pub(super) struct Slicer<'a> {
    /// The matrix's columns, which no step may pass.
    pub cols: usize,
    pub columns: &'a [u32],
    pub ends: &'a [u16],
    /// Whether two entries have the same value, if slices may share values.
    pub agree: Option<&'a dyn Fn(u16, u16) -> bool>,
    /// The most steps that a slice without gathers may take, in eighths of the fewest possible.
    pub allowance: usize,
}

impl Slicer<'_> {
    fn entries(&self, segment: usize) -> Range<usize> {
        segment.checked_sub(1).map_or(0, |before| self.ends[before].into())..self.ends[segment].into()
    }

    fn step_limit(&self, entries: usize) -> usize {
        entries * self.allowance / (8 * LANES)
    }

    /// Steps in which lane `l` reads the step's column plus `slope·l`, if few enough cover the eight segments.
    fn aligned(&self, first: usize, slope: usize, limit: usize, steps: &mut Vec<Step>) -> bool {
        let mut rows: [Range<usize>; LANES] = array::from_fn(|lane| self.entries(first + lane));
        steps.clear();
        loop {
            let key = |lane: usize| {
                rows[lane].clone().next().map(|entry| i64::from(self.columns[entry]) - (slope * lane) as i64)
            };
            let keys: [Option<i64>; LANES] = array::from_fn(key);
            let Some(&column) = keys.iter().flatten().min() else { return true };
            if steps.len() >= limit || column < 0 || column as usize + slope * (LANES - 1) >= self.cols {
                return false;
            }
            let entries = array::from_fn(|lane| if keys[lane] == Some(column) { rows[lane].next() } else { None });
            steps.push(Step::new(column as u32, entries));
        }
    }

    /// Steps that each take a run of adjacent columns of one row, if few enough cover it.
    fn runs(&self, mut row: Range<usize>, steps: &mut Vec<Step>) -> bool {
        let limit = self.step_limit(row.len());
        steps.clear();
        while !row.is_empty() {
            if steps.len() >= limit || self.cols < LANES {
                return false;
            }
            let column = self.columns[row.start].min((self.cols - LANES) as u32);
            let entries = array::from_fn(|lane| {
                if !row.is_empty() && self.columns[row.start] == column + lane as u32 { row.next() } else { None }
            });
            steps.push(Step::new(column, entries));
        }
        true
    }

    /// Appends a slice. With no `reads` it gathers.
    fn emit(&self, layout: &mut Layout, steps: &[Step], reads: Option<u8>, writes: u8, targets: &[u16]) {
        let columns = || steps.iter().flat_map(|step| step.entries).map(|entry| self.columns[usize::from(entry)]);
        let (reads, origin) = reads.map(|reads| (reads, 0)).unwrap_or_else(|| {
            let (least, greatest) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
            if greatest - least <= u16::MAX.into() { (NARROW, least) } else { (WIDE, 0) }
        });
        let is_masked = steps.iter().any(|step| step.mask != u8::MAX);
        let is_uniform = self.agree.is_some_and(|agree| {
            steps.iter().all(|step| step.entries[1..].iter().all(|&entry| agree(entry, step.entries[0])))
        });
        let used = steps.iter().map(|step| step.mask.count_ones() as usize).sum::<usize>();
        let stores = if is_uniform { UNIFORM } else { FULL };
        let (count, target) = (steps.len() as u16, targets[0]);
        let head = Head { origin, steps: count, target, reads, writes, is_masked: is_masked.into(), stores };

        let codes = &mut layout.codes;
        codes.extend(bytemuck::bytes_of(&head));
        if writes == LISTED {
            codes.extend((0..LANES).flat_map(|lane| targets.get(lane).unwrap_or(&u16::MAX).to_ne_bytes()));
        }
        match reads {
            NARROW => columns().for_each(|column| codes.extend(((column - origin) as u16).to_ne_bytes())),
            WIDE => columns().for_each(|column| codes.extend(column.to_ne_bytes())),
            _ => {
                codes.extend(steps.iter().flat_map(|step| step.column.to_ne_bytes()));
                layout.regular += used;
            }
        }
        if is_masked {
            codes.extend(steps.iter().map(|step| step.mask));
            codes.resize(codes.len().next_multiple_of(4), 0);
        }
        for step in steps {
            if is_uniform { layout.loose.push(step.entries[0]) } else { layout.values.extend(step.entries) }
        }
    }

    /// Emits the eight segments from `first` as one slice without gathers, if that pays.
    fn try_adjacent(&self, layout: &mut Layout, first: usize, steps: &mut [Vec<Step>; 2]) -> bool {
        let mut limit = self.step_limit(self.entries(first + LANES - 1).end - self.entries(first).start);
        let [diagonal, shared] = steps;
        let is_diagonal = limit > 0 && self.aligned(first, 1, limit, diagonal);
        if is_diagonal {
            limit = diagonal.len() - 1;
        }
        if limit > 0 && self.aligned(first, 0, limit, shared) {
            self.emit(layout, shared, Some(SHARED), ADJACENT, &[first as u16]);
            return true;
        }
        if is_diagonal {
            self.emit(layout, diagonal, Some(RUN), ADJACENT, &[first as u16]);
        }
        is_diagonal
    }

    fn emit_alone(&self, layout: &mut Layout, segment: u16, steps: &mut Vec<Step>) {
        let row = self.entries(segment.into());
        let reads = self.runs(row.clone(), steps).then_some(RUN);
        if reads.is_none() {
            let step =
                |first| Step::new(0, array::from_fn(|lane| Some(first + lane).filter(|entry| row.contains(entry))));
            steps.clear();
            steps.extend(row.clone().step_by(LANES).map(step));
        }
        self.emit(layout, steps, reads, JOINED, &[segment]);
    }

    pub fn lay_out(&self) -> Layout {
        let (mut layout, mut steps, mut rest) = (Layout::default(), [Vec::new(), Vec::new()], Vec::new());
        for first in (0..self.ends.len()).step_by(LANES) {
            let group = first..self.ends.len().min(first + LANES);
            if group.len() < LANES || !self.try_adjacent(&mut layout, first, &mut steps) {
                layout.has_empty |= group.clone().any(|segment| self.entries(segment).is_empty());
                rest.extend(group.filter(|&segment| !self.entries(segment).is_empty()).map(|segment| segment as u16));
            }
        }

        let len = |segment: &u16| self.entries((*segment).into()).len();
        rest.sort_by_key(|segment| Reverse(len(segment)));
        let (mut rest, [steps, _]) = (&rest[..], &mut steps);
        while let Some(longest) = rest.first().map(len) {
            let group = &rest[..rest.len().min(LANES)];
            let padding = longest * LANES - group.iter().map(len).sum::<usize>();
            if longest >= LONG_ROW || padding > longest + 2 * LANES {
                self.emit_alone(&mut layout, rest[0], steps);
                rest = &rest[1..];
                continue;
            }
            let mut rows: [_; LANES] =
                array::from_fn(|lane| group.get(lane).map_or(0..0, |&segment| self.entries(segment.into())));
            steps.clear();
            steps.extend((0..longest).map(|_| Step::new(0, rows.each_mut().map(Iterator::next))));
            self.emit(&mut layout, steps, None, LISTED, group);
            rest = &rest[group.len()..];
        }
        layout
    }
}
