//! What a plan knows of a pattern: which rows are long, and where they are cut.

use spargo_core::{Dtype, Pattern, Result, Storage, formula::Effect};

use crate::{Buffer, Span, Stream, primitives::each, scan};

/// The most pieces of one row, whose sums a single plane adds up.
const MOST_PIECES: usize = 256;

/// The pieces of a pattern's long rows.
#[derive(Clone, Copy)]
pub struct Cuts<S> {
    /// For each piece: its row, its first entry, its end, and in a row's first piece their number.
    pub(super) list: Option<S>,
    /// The most entries of a row that is not listed.
    pub(super) limit: usize,
    /// Whether some row has several pieces.
    pub(super) joins: bool,
}

impl Cuts<Span<'_>> {
    /// For a pattern with no long row.
    pub const NONE: Self = Self { list: None, limit: 0, joins: false };

    /// The most entries of a short row.
    pub(super) fn limit_for(rows: usize, entries: usize) -> usize {
        (3 * entries / rows.max(1)).clamp(32, 256)
    }
}

impl Cuts<Buffer> {
    /// Studies a valid pattern, and waits for that.
    pub fn new(stream: &Stream, pattern: Pattern<Span<'_>>) -> Result<Self> {
        let (rows, entries, base) = (pattern.rows, pattern.indices.len(), pattern.offset_base());
        let (limit, position) = (Cuts::limit_for(rows, entries), Dtype::index_for(entries.max(rows)));
        let size = (entries / (stream.hardware().units / stream.hardware().plane)).clamp(256, 2048);
        let (mut firsts, most) = (stream.allocate(position, rows + 1)?, stream.zeroed(Dtype::I32, 1)?);
        // SAFETY: the outputs are new.
        unsafe {
            each(stream, rows + 1, |f, row| {
                let len = f.input(pattern.offsets).run(row).1;
                let count =
                    (row.below(rows) & len.above(limit)).choose(((len + (size - 1)) / size).min(MOST_PIECES), 0);
                f.output(firsts.span()).store(row, count);
                f.output(most.span()).write(Effect::Raise, f.number(0).when(count.above(0)), count);
            })?;
        }
        let [most] = stream.counts(most.span())?;
        if most == 0 {
            return Ok(Self { list: None, limit, joins: false });
        }
        scan(stream, &mut firsts)?;
        let pieces = stream.total(firsts.span())?;
        let list = stream.allocate(position, 4 * pieces)?;
        // SAFETY: the output is new.
        unsafe {
            each(stream, pieces, |f, piece| {
                let row = f.input(firsts.span()).owner(piece);
                let ((first, count), (start, len)) =
                    (f.input(firsts.span()).run(row), f.input(pattern.offsets).run(row));
                let (own, share, list) = (piece - first, (len + count - 1) / count, f.output(list.span()));
                let [from, to] = [own, own + 1].map(|bound| start - base + (bound * share).min(len));
                let fields = [row, from, to, own.choose(0, count)];
                fields.into_iter().enumerate().for_each(|(field, number)| list.store(piece * 4 + field, number));
            })?;
        }
        // Any stream may use the plan.
        stream.synchronize().map(|()| Self { list: Some(list), limit, joins: most > 1 })
    }

    /// Borrows it for a product.
    pub fn view(&self) -> Cuts<Span<'_>> {
        Cuts { list: self.list.as_ref().map(Buffer::span), limit: self.limit, joins: self.joins }
    }

    /// The number of pieces.
    pub fn pieces(&self) -> usize {
        self.list.as_ref().map_or(0, |list| list.len() / 4)
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        self.list.as_ref().map_or(0, Storage::size)
    }
}
