//! Triangular solves on a GPU, in one launch where the device allows it.
//!
//! The plan holds the rows level by level, and each waits only for the results that it reads. Rows that form long thin
//! chains stay in their own order, so that most results pass from lane to lane.

mod depths;
pub(crate) mod levels;
mod wave;

use spargo_core::{
    Dtype, Number, Pattern, Result, Storage, Triangle,
    formula::Effect,
    solve::{Diagonal, Sides},
};

use self::{
    levels::{Levels, Slots},
    wave::{BATCH, WaveArgs},
};
use crate::{
    Buffer, Span, Stream, Workspace, WorkspaceSize,
    cube::{field::TableArgs, rows::RowsArgs, waiting::TurnsArgs},
    primitives::each,
};

/// Windows are chained if levels have fewer rows than this on average, and no row has more entries.
const THIN: usize = 3;
const SHORT: usize = 16;
/// The most lanes across the right-hand sides.
const ACROSS: usize = 16;
/// The levels from a window's gate to itself.
const LEAD: usize = 4;
/// The results that are posted at a time, unless that is less than one team's width.
const MAIL: usize = 1 << 25;

/// Each doubling of the lanes along a row adds a shuffle to every level. A second batch adds less, unless levels are so
/// few that it has no time to load while the first waits.
fn lanes_along(entries: usize, order: usize, levels: usize) -> usize {
    entries.div_ceil(if levels > 64 { 2 } else { 1 } * BATCH * order).next_power_of_two()
}

/// One triangle of a matrix, in the order of its solution.
pub struct Plan {
    order: usize,
    slots: Slots,
    levels: usize,
    stages: Vec<usize>,
    /// The lanes along a row, unless windows are chained, and the most that may lie across.
    along: Option<usize>,
    across: usize,
    values: Buffer,
    pivots: Option<Buffer>,
}

impl Plan {
    /// Its values are unspecified until [`Plan::update`]. This waits.
    ///
    /// # Safety
    /// The pattern must be valid, square and canonical, in base zero, and have rows.
    pub unsafe fn new(
        stream: &Stream,
        pattern: Pattern<Span<'_>>,
        triangle: Triangle,
        diagonal: Diagonal,
        dtype: Dtype,
    ) -> Result<Self> {
        let (order, plane, mut slots) = (pattern.rows, stream.hardware().plane, Slots::new(stream, pattern, triangle)?);
        let (levels, entries, mut stages) = (Levels::new(stream, &slots)?, slots.sources.len(), Vec::new());
        let is_chained = order < THIN * levels.count && levels.longest <= SHORT;
        let along = (!is_chained).then(|| lanes_along(entries, order, levels.count).min(plane));
        if let Some(along) = along {
            let (sorted, firsts) = slots.by_level(stream, &levels, plane / along, (2 * BATCH * along).max(plane))?;
            (slots, stages) = (sorted, levels::stages(stream, &firsts)?);
            if levels.longest > BATCH * along {
                slots.sort_entries(stream)?;
            }
        }
        // The longest row should take no more batches than there are levels.
        let room = (levels.count * BATCH * plane / levels.longest.max(1)).clamp(2, ACROSS.min(plane));
        let across = if is_chained { 1 } else { 1 << room.ilog2() };
        let pivots = (diagonal == Diagonal::Stored).then(|| stream.allocate(dtype, slots.rows.len())).transpose()?;
        Ok(Self {
            order,
            slots,
            levels: levels.count,
            stages,
            along,
            across,
            values: stream.allocate(dtype, entries)?,
            pivots,
        })
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        let Slots { pattern, rows, sources, pivots } = &self.slots;
        pattern.size()
            + [rows, sources, pivots, &self.values].into_iter().chain(&self.pivots).map(Storage::size).sum::<usize>()
    }

    /// The rows in the longest chain of dependences.
    pub fn levels(&self) -> usize {
        self.levels
    }

    /// Queues the taking of values of its own type, on the pattern that it was made for.
    pub fn update(&mut self, stream: &Stream, values: Span<'_>) -> Result<()> {
        let pivots = self.pivots.as_ref().map(|pivots| (&self.slots.pivots, pivots));
        // SAFETY: the plan is borrowed mutably.
        [(&self.slots.sources, &self.values)].into_iter().chain(pivots).try_for_each(|(sources, into)| unsafe {
            each(stream, into.len(), |f, own| {
                f.copy((values, f.input(sources.span()).at(own)), (into.span(), own), None)
            })
        })
    }

    /// The lowest row whose pivot is zero or missing. This waits.
    pub fn zero_pivot(&self, stream: &Stream) -> Result<Option<usize>> {
        let Some(pivots) = &self.pivots else { return Ok(None) };
        let from_end = stream.zeroed(Dtype::index_for(self.order), 1)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, pivots.len(), |f, slot| {
                let row = f.input(self.slots.rows.span()).at(slot);
                let is_zero = row.above(-1) & !f.is_nonzero(pivots.span(), slot);
                f.output(from_end.span()).write(Effect::Raise, f.number(0).when(is_zero), f.number(self.order) - row);
            })?;
        }
        stream.counts(from_end.span()).map(|[from_end]| (from_end > 0).then(|| self.order - from_end))
    }

    /// The right-hand sides that are solved at a time.
    fn panel(&self, cols: usize) -> usize {
        cols.min((MAIL / self.slots.rows.len()).max(1).next_multiple_of(self.across))
    }

    /// The workspace for this many right-hand sides.
    pub fn needs(&self, cols: usize) -> WorkspaceSize {
        WorkspaceSize::new(1, &[(self.values.dtype(), self.panel(cols) * self.slots.rows.len())])
    }

    /// Queues a solve.
    ///
    /// # Safety
    /// The sides must have its type and order, and lie inside their arrays. Nothing else may use `x`.
    pub unsafe fn solve(
        &self,
        stream: &Stream,
        workspace: &mut Workspace,
        Sides { alpha, b, x }: Sides<Span<'_>, Span<'_>>,
    ) -> Result<()> {
        let (dtype, count, panel) = (self.values.dtype(), self.slots.rows.len(), self.panel(x.cols));
        let (tally, [mail]) = workspace.carve(stream, 1, [(dtype, panel * count)])?;
        (0..x.cols).step_by(panel.max(1)).try_for_each(|first| {
            let cols = first..x.cols.min(first + panel);
            let across = cols.len().next_power_of_two().min(self.across);
            let (x, lead) = (TableArgs::new(x.part(0, cols.clone())), LEAD * count.div_ceil(self.levels));
            let along = self.along.unwrap_or(1).min(stream.hardware().plane / across);
            let wave = WaveArgs {
                turns: TurnsArgs::staged(stream, 0..0, 1).0,
                pattern: RowsArgs::new(self.slots.pattern.map(Buffer::span)),
                rows: self.slots.rows.span(),
                values: self.values.span(),
                pivots: self.pivots.as_ref().map_or(Span::sized(dtype, 0), Buffer::span),
                mail: mail.slice(0..cols.len() * count),
                lead: lead.max(LEAD * stream.hardware().plane / (along * across)),
                alpha: (alpha, dtype),
                scales: alpha != Number::Int(1),
                conjugates: b.is_some_and(|b| b.conjugates),
                b: b.map_or(TableArgs { data: Span::sized(dtype, 0), ..x }, |b| {
                    TableArgs::new(b.part(0, cols.clone()))
                }),
                x,
                cols: cols.len(),
                tiles: cols.len().div_ceil(across),
                along,
                across,
                is_chained: self.along.is_none(),
                has_pivots: self.pivots.is_some(),
                has_b: b.is_some(),
            };
            // SAFETY: as the caller promises; a window's height divides the one that the levels were padded to.
            unsafe { wave.launch(stream, tally, &self.stages) }
        })
    }
}
