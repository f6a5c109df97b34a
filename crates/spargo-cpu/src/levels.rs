//! The order in which the rows of a triangle are taken, each after those that it names.
//!
//! The rows are cut into windows, and each window is sorted by level and length. Neighbours then seldom wait for each
//! other, and their loops end alike. Threads take windows in turn, each trailing the one before by a few levels.

use std::{
    hint,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use spargo_core::{HostVec, Index, Result, Triangle, zeroed};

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
pub(crate) struct Stretch {
    pub slots: Range<usize>,
    pub first_entry: usize,
    /// The level of its last row. It needs the lower ones of all earlier windows.
    pub level: usize,
    /// Its window has no level below this one left.
    pub next: usize,
}

/// Adjacent rows.
pub(crate) struct Window {
    pub rows: Range<usize>,
    pub slots: Range<usize>,
    pub entries: Range<usize>,
    pub stretches: Vec<Stretch>,
}

pub(crate) struct Order {
    /// For each slot: its row, and then its number of entries.
    pub rows: HostVec,
    pub triangle: Triangle,
    /// The entries beside the diagonal.
    pub entries: usize,
    pub windows: Vec<Window>,
    pub levels: usize,
    /// The work, and the time that it would take with no lack of threads.
    work: usize,
    span: usize,
}

/// A level below which a window and all before it are done, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Progress(AtomicUsize);

impl Progress {
    /// Returns the level that it saw. The thread that it waits for is at work, because windows are taken in order.
    fn wait_for(&self, level: usize) -> usize {
        let mut spins = 0u64;
        loop {
            match self.0.load(Ordering::Acquire) {
                seen if seen >= level => return seen,
                _ if spins < 1000 => hint::spin_loop(),
                _ => thread::yield_now(),
            }
            spins += 1;
        }
    }
}

/// What a thread is to do next. No other has the same rows.
pub(crate) enum Turn<'a> {
    Begin(&'a Window),
    /// All rows that these name are done.
    Work(&'a Stretch),
    End(&'a Window),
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
            let (row, columns) = (row_at(turn), a.columns(row_at(turn)));
            let columns = match triangle {
                Triangle::Lower => &columns[..columns.partition_point(|col| col.position() < row)],
                Triangle::Upper => &columns[columns.partition_point(|col| col.position() <= row)..],
            };
            let level = columns.iter().map(|col| keys[col.position()][0].position() + 1).max().unwrap_or(0);
            (keys[row_at(turn)], total) = ([I::at(level), I::at(columns.len())], total + columns.len());
            if ROW * (turn - last.0) + total - last.1 >= WINDOW || turn + 1 == count {
                let rows = row.min(row_at(last.0))..row.max(row_at(last.0)) + 1;
                windows.push(Window { rows, slots: last.0..turn + 1, entries: last.1..total, stretches: Vec::new() });
                last = (turn + 1, total);
            }
        }
        let mut rows = zeroed::<I>(2 * count)?;
        let mut slots = rows.as_chunks_mut::<2>().0;
        let tasks = windows.iter_mut().map(|window| (take(&mut slots, window.slots.len()), window));
        cpu.team.each(tasks.collect(), |(slots, window)| {
            let mut sorted: Vec<_> = window.slots.clone().map(|turn| (keys[row_at(turn)], I::at(turn))).collect();
            sorted.sort_unstable();
            let (mut start, mut entry) = ((window.slots.start, window.entries.start), window.entries.start);
            for (own, &([level, len], turn)) in sorted.iter().enumerate() {
                let (row, end) = (row_at(turn.position()), window.slots.start + own + 1);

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
            triangle,
            entries: total,
            span: span(&windows),
            windows,
            levels,
            work: ROW * count + total,
        })
    }

    pub fn slots<I: Index>(&self) -> Result<&[[I; 2]]> {
        Ok(self.rows.view().typed::<I>()?.as_chunks().0)
    }

    /// The threads that are worth using, where an entry takes about as long as `cost` of a solve.
    pub fn workers(&self, cost: usize) -> usize {
        // A thread pays if it has work for a third of the time.
        (3 * self.work / (self.span + WAKING / cost)).div_ceil(3).max(1)
    }

    /// Goes through all rows. Each thread passes `work` a state of its own, and one that has none takes no part.
    pub fn run<S>(
        &self,
        cpu: &Cpu,
        workers: usize,
        start: impl Fn() -> Result<S> + Sync,
        work: impl Fn(&mut S, Turn<'_>) + Sync,
    ) -> Result<()> {
        let (workers, ticket) = (workers.min(cpu.threads()), AtomicUsize::new(0));
        let progress: Vec<Progress> =
            self.windows.iter().filter(|_| workers > 1).map(|_| Progress::default()).collect();
        cpu.team.each_with(vec![(); workers], workers, start, |state, ()| {
            loop {
                let number = ticket.fetch_add(1, Ordering::Relaxed);
                let Some(window) = self.windows.get(number) else { break };
                let wait_for =
                    |level| progress.get(number.wrapping_sub(1)).map_or(usize::MAX, |before| before.wait_for(level));
                let publish = |level| progress.get(number).map_or((), |own| own.0.store(level, Ordering::Release));
                work(state, Turn::Begin(window));
                for stretch in &window.stretches {
                    let seen = wait_for(stretch.level);
                    work(state, Turn::Work(stretch));
                    publish(stretch.next.min(seen));
                }
                work(state, Turn::End(window));
                publish(wait_for(usize::MAX));
            }
        })
    }
}
