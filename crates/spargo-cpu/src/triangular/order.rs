//! The order in which rows are solved, and how many threads it keeps busy.

use std::ops::Range;

use spargo_core::{HostVec, Index, Result, Triangle, zeroed};

use super::{copy_row, split};
use crate::{
    Cpu,
    csr::{Rows, take},
};

/// About the work of a window and of a stretch, where a row counts as much as this many entries.
const WINDOW: usize = 1 << 15;
const STRETCH: usize = 1 << 11;
const ROW: usize = 3;
/// The work that it takes a thread to see another's progress, and to wake.
const HANDOVER: usize = 1 << 9;
const WAKING: usize = 1 << 15;

/// Slots that are solved with no look at other threads.
pub(super) struct Stretch {
    pub slots: Range<usize>,
    pub first_entry: usize,
    /// The level of its last row. It needs the lower ones of all earlier windows.
    pub level: usize,
    /// Its window has no level below this one left.
    pub next: usize,
}

/// Adjacent rows.
pub(super) struct Window {
    pub slots: Range<usize>,
    pub entries: Range<usize>,
    pub stretches: Vec<Stretch>,
}

pub(super) struct Order {
    /// For each slot: its row, and then its number of entries.
    pub rows: HostVec,
    pub indices: HostVec,
    pub windows: Vec<Window>,
    pub levels: usize,
    /// The work, and the time that it would take with no lack of threads.
    work: usize,
    span: usize,
}

/// See [`Order::span`].
fn span(windows: &[Window]) -> usize {
    // For the window before: each level that it has passed, and when.
    let mut passed = vec![(usize::MAX, 0)];
    for Window { stretches, entries, .. } in windows {
        let ends = stretches.iter().skip(1).map(|next| next.first_entry).chain([entries.end]);
        let when = |level| passed[passed.partition_point(|&(next, _)| next < level)];
        let mut now = 0;
        let mut own: Vec<_> = stretches
            .iter()
            .zip(ends)
            .map(|(stretch, end)| {
                let (seen, ready) = when(stretch.level);
                now = now.max(ready + HANDOVER) + ROW * stretch.slots.len() + end - stretch.first_entry;
                (stretch.next.min(seen), now)
            })
            .collect();
        own.push((usize::MAX, now.max(when(usize::MAX).1)));
        passed = own;
    }
    passed[passed.len() - 1].1
}

impl Order {
    pub fn new<O: Index, I: Index>(cpu: &Cpu, a: Rows<'_, O, I>, triangle: Triangle) -> Result<Self> {
        let count = a.offsets.len() - 1;
        let row_at = |turn| if triangle == Triangle::Lower { turn } else { count - 1 - turn };
        // For each row: its level, and its number of entries.
        let (mut keys, mut windows, mut last, mut total) = (zeroed::<[I; 2]>(count)?, Vec::new(), (0, 0), 0);
        for turn in 0..count {
            let columns = &a.indices[split(a, triangle, row_at(turn)).0];
            let level = columns.iter().map(|col| keys[col.position()][0].position() + 1).max().unwrap_or(0);
            (keys[row_at(turn)], total) = ([I::at(level), I::at(columns.len())], total + columns.len());
            if ROW * (turn - last.0) + total - last.1 >= WINDOW || turn + 1 == count {
                windows.push(Window { slots: last.0..turn + 1, entries: last.1..total, stretches: Vec::new() });
                last = (turn + 1, total);
            }
        }
        let (mut rows, mut indices) = (zeroed::<I>(2 * count)?, zeroed::<I>(total)?);
        let (mut slots, mut rest) = (rows.as_chunks_mut::<2>().0, &mut indices[..]);
        let tasks = windows
            .iter_mut()
            .map(|window| (take(&mut slots, window.slots.len()), take(&mut rest, window.entries.len()), window));
        cpu.team.each(tasks.collect(), |(slots, mut indices, window)| {
            let mut sorted: Vec<_> = window.slots.clone().map(|turn| (keys[row_at(turn)], I::at(turn))).collect();
            sorted.sort_unstable();
            let (mut start, mut entry) = ((window.slots.start, window.entries.start), window.entries.start);
            for (own, &([level, len], turn)) in sorted.iter().enumerate() {
                let (row, end) = (row_at(turn.position()), window.slots.start + own + 1);
                copy_row(triangle, &a.indices[split(a, triangle, row).0], take(&mut indices, len.position()));
                (slots[own], entry) = ([I::at(row), len], entry + len.position());
                if ROW * (end - start.0) + entry - start.1 >= STRETCH || end == window.slots.end {
                    let next = sorted.get(own + 1).map_or(usize::MAX, |([level, _], _)| level.position());
                    window.stretches.push(Stretch {
                        slots: start.0..end,
                        first_entry: start.1,
                        level: level.position(),
                        next,
                    });
                    start = (end, entry);
                }
            }
        });
        let levels = keys.iter().map(|[level, _]| level.position() + 1).max().unwrap_or(0);
        Ok(Self {
            rows: rows.into(),
            indices: indices.into(),
            span: span(&windows),
            windows,
            levels,
            work: ROW * count + total,
        })
    }

    pub fn slots<I: Index>(&self) -> Result<&[[I; 2]]> {
        Ok(self.rows.view().typed::<I>()?.as_chunks().0)
    }

    /// The threads that are worth using for this many right-hand sides at once.
    pub fn workers(&self, width: usize) -> usize {
        // A thread pays if it has work for a third of the time.
        (3 * self.work / (self.span + WAKING / width)).saturating_add(2) / 3
    }
}
