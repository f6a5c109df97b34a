//! The dependences of a triangle: its entries in the order of substitution, and its rows level by level.

use spargo_core::{
    Disorder, Dtype, Pattern, Result, Storage, Triangle,
    formula::{Effect, Expr},
};

use super::depths;
use crate::{Buffer, Span, Stream, arrange, primitives::each, scan, sort};

/// A strict triangle by slots, whose entries name earlier slots.
pub(crate) struct Slots {
    pub pattern: Pattern<Buffer>,
    /// The row of each slot, or −1.
    pub rows: Buffer,
    /// Where the value of each entry lies in the matrix, and that of each slot's pivot, or else −1.
    pub sources: Buffer,
    pub pivots: Buffer,
}

impl Slots {
    /// A slot for each row, from the first of a lower triangle and from the last of an upper one. This waits.
    pub fn new(stream: &Stream, a: Pattern<Span<'_>>, triangle: Triangle) -> Result<Self> {
        let (count, is_lower) = (a.rows, triangle == Triangle::Lower);
        let (index, offset) = (Dtype::index_for(count), Dtype::index_for(a.indices.len().max(count)));
        fn turned(is_lower: bool, count: usize, number: Expr<'_>) -> Expr<'_> {
            if is_lower { number } else { number * -1 + (count - 1) }
        }
        let (mut offsets, rows, pivots) =
            (stream.allocate(offset, count + 1)?, stream.allocate(index, count)?, stream.allocate(offset, count)?);
        // SAFETY: the outputs are new.
        unsafe {
            each(stream, count + 1, |f, slot| {
                let (row, columns) = (turned(is_lower, count, slot), f.input(a.indices));
                let (start, len) = f.input(a.offsets).run(row);
                let middle = columns.search(start, start + len, row);
                let has_pivot = middle.below(start + len) & columns.at(middle).equals(row);
                let len = if is_lower { middle - start } else { start + len - middle - has_pivot };
                f.output(offsets.span()).store(slot, slot.below(count).choose(len, 0));
                f.output(rows.span()).store(slot, row);
                f.output(pivots.span()).store(slot, middle.when(has_pivot));
            })?;
        }
        scan(stream, &mut offsets)?;
        let len = stream.total(offsets.span())?;
        let (indices, sources) = (stream.allocate(index, len)?, stream.allocate(offset, len)?);
        // SAFETY: the outputs are new.
        unsafe {
            each(stream, len, |f, entry| {
                let (own, offsets) = (f.input(offsets.span()), f.input(a.offsets));
                let slot = own.owner(entry);
                let (row, along) = (turned(is_lower, count, slot), entry - own.at(slot));
                let source = if is_lower { offsets.at(row) + along } else { offsets.at(row + 1) - 1 - along };
                f.output(sources.span()).store(entry, source);
                f.output(indices.span()).store(entry, turned(is_lower, count, f.input(a.indices).at(source)));
            })?;
        }
        Ok(Self { pattern: Pattern::new(count, count, offsets, indices), rows, sources, pivots })
    }

    /// The same level by level in windows of `height` slots, and the first slot of each stage. This waits.
    ///
    /// Each level makes two stages. In the second, each row of more than `long` entries has a window to itself.
    pub fn by_level(&self, stream: &Stream, levels: &Levels, height: usize, long: usize) -> Result<(Self, Buffer)> {
        let (old, stages) = (self.pattern.map(Buffer::span), 2 * levels.count);
        let keys = stream.allocate(Dtype::index_for(stages), old.rows)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, old.rows, |f, slot| {
                let is_long = f.input(old.offsets).run(slot).1.above(long);
                f.output(keys.span()).store(slot, f.input(levels.levels.span()).at(slot) * 2 - 1 + is_long);
            })?;
        }
        let (order, starts) = grouped(stream, keys.span(), stages)?;
        let index = Dtype::index_for(old.rows + (levels.count + old.indices.len() / long) * height);
        let mut firsts = stream.allocate(index, stages + 1)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, stages + 1, |f, stage| {
                let len = f.input(starts.span()).run(stage).1;
                let windows = stage.div_rem(2).1.choose(len, (len + (height - 1)) / height);
                f.output(firsts.span()).store(stage, stage.below(stages).choose(windows * height, 0));
            })?;
        }
        scan(stream, &mut firsts)?;
        let (count, offset) = (stream.total(firsts.span())?, old.offsets.dtype());
        let [origins, rows, renamed] = [count, count, old.rows].map(|len| stream.allocate(index, len));
        let (origins, rows, renamed) = (origins?, rows?, renamed?);
        let (mut offsets, pivots) = (stream.allocate(offset, count + 1)?, stream.allocate(offset, count)?);
        let (indices, sources) =
            (stream.allocate(index, old.indices.len())?, stream.allocate(offset, old.indices.len())?);
        // SAFETY: the outputs are new.
        unsafe {
            each(stream, count + 1, |f, slot| {
                let firsts = f.input(firsts.span());
                let stage = firsts.owner(slot);
                let (start, len) = f.input(starts.span()).run(stage);
                let (along, rest) = (slot - firsts.at(stage)).div_rem(stage.div_rem(2).1.choose(height, 1));
                let (origin, is_used) = (f.input(order.span()).at(start + along), along.below(len) & rest.equals(0));
                f.output(origins.span()).store(slot, origin);
                f.output(renamed.span()).store(origin.when(is_used), slot);
                f.output(rows.span()).store(slot, f.input(self.rows.span()).at(origin).when(is_used));
                f.output(pivots.span()).store(slot, f.input(self.pivots.span()).at(origin));
                f.output(offsets.span()).store(slot, is_used.choose(f.input(old.offsets).run(origin).1, 0));
            })?;
            scan(stream, &mut offsets)?;
            each(stream, indices.len(), |f, entry| {
                let offsets = f.input(offsets.span());
                let slot = offsets.owner(entry);
                let from = f.input(old.offsets).at(f.input(origins.span()).at(slot)) + entry - offsets.at(slot);
                f.output(sources.span()).store(entry, f.input(self.sources.span()).at(from));
                f.output(indices.span()).store(entry, f.input(renamed.span()).at(f.input(old.indices).at(from)));
            })?;
        }
        Ok((Self { pattern: Pattern::new(count, count, offsets, indices), rows, sources, pivots }, firsts))
    }

    /// Puts each slot's entries in the order of the slots that they name, so that it waits only at its end.
    pub fn sort_entries(&mut self, stream: &Stream) -> Result<()> {
        let entries = Disorder::Rows(self.pattern.map(Buffer::span));
        // SAFETY: slots are valid, and have a source for each entry and no repeats.
        let sorted = unsafe { arrange(stream, entries, Some(self.sources.span()), true) }?.csr;
        (self.pattern, self.sources) = (sorted.pattern, sorted.values);
        Ok(())
    }
}

/// For each slot: the slots in the longest chain that ends in it.
pub(crate) struct Levels {
    levels: Buffer,
    pub count: usize,
    /// The most entries of a slot.
    pub longest: usize,
}

impl Levels {
    /// This waits.
    pub fn new(stream: &Stream, slots: &Slots) -> Result<Self> {
        let pattern = slots.pattern.map(Buffer::span);
        let index = Dtype::index_for(pattern.rows);
        let (levels, tally, greatest) =
            (stream.zeroed(index, pattern.rows)?, stream.zeroed(Dtype::I32, 1)?, stream.zeroed(index, 2)?);
        // SAFETY: slots name only earlier ones, in order, and the outputs are new.
        unsafe {
            depths::launch(stream, pattern, tally.span(), levels.span())?;
            each(stream, pattern.rows, |f, slot| {
                let greatest = f.output(greatest.span());
                greatest.write(Effect::Raise, f.number(0), f.input(levels.span()).at(slot));
                greatest.write(Effect::Raise, f.number(1), f.input(pattern.offsets).run(slot).1);
            })?;
        }
        let [count, longest] = stream.counts(greatest.span())?;
        Ok(Self { levels, count, longest })
    }

    /// The slots in the order of their levels, and where each level starts among them.
    pub fn sorted(&self, stream: &Stream) -> Result<(Buffer, Buffer)> {
        grouped(stream, self.levels.span(), self.count)
    }
}

/// The positions of `keys`, which lie from one to `count`, in their order, and where each key starts among them.
fn grouped(stream: &Stream, keys: Span<'_>, count: usize) -> Result<(Buffer, Buffer)> {
    let ((sorted, order), starts) =
        (sort(stream, keys, count)?, stream.allocate(Dtype::index_for(keys.len()), count + 1)?);
    // SAFETY: the output is new.
    unsafe {
        each(stream, count + 1, |f, key| f.output(starts.span()).store(key, f.input(sorted.span()).rank(key + 1)))
    }?;
    Ok((order, starts))
}

/// The bounds of the levels on the host, for a device that needs a launch for each.
pub(crate) fn stages(stream: &Stream, starts: &Buffer) -> Result<Vec<usize>> {
    if stream.hardware().keeps_cubes_moving {
        return Ok(Vec::new());
    }
    Ok(stream.download(starts.span())?.view().iter().map(|start| start.int() as usize).collect())
}
