//! From sorted lines in base zero to any format.

use spargo_core::{
    Block, Csr, Disorder, Dtype, Error, Format, Layout, Pattern, Result, Storage,
    formula::{Effect, Expr},
};

use super::{Held, Lines, repeats::merge};
use crate::{Array, Context, View, primitives::Formula};

/// A layout and its values.
pub(super) type Built<'a> = (Layout<Held<'a>>, Held<'a>);

/// The number of slots in a grid of these sizes, if that many of `bytes` each can be had. They may be in two arrays.
fn room(cx: &Context, sizes: &[usize], bytes: usize) -> Result<usize> {
    let slots = sizes.iter().fold(1u128, |slots, &size| slots.saturating_mul(size as u128));
    let bytes = slots.saturating_mul(bytes as u128);
    cx.allocate(Dtype::I8, bytes.try_into().map_err(|_| Error::OutOfMemory { bytes })?).map(|_| slots as usize)
}

fn longest_row(cx: &Context, pattern: Pattern<View<'_>>) -> Result<usize> {
    cx.greatest(pattern.indices.len(), pattern.rows, |f, row| f.input(pattern.offsets).run(row).1)
}

/// `len` zeros, but for each entry's value at the place that `place` gives for its row and its column.
fn scatter<'a>(
    cx: &Context,
    a: Csr<View<'a>>,
    len: usize,
    place: impl for<'f> FnOnce(&'f Formula<'a>, Expr<'f>, Expr<'f>) -> Expr<'f>,
) -> Result<Array> {
    let program = Formula::record(a.values.len(), |f, entry| {
        let place = place(f, f.input(a.pattern.offsets).owner(entry), f.input(a.pattern.indices).at(entry));
        f.copy_to((a.values, entry), (f.result(0), place), None);
    });
    cx.fill(cx.zeros(a.values.dtype(), len)?, program)
}

/// The indices of `slots` slots, each of which holds the entry of the row and the number that `place` gives, or is
/// padding. With them come their values, and room for `spare` more.
fn pad<'a>(
    cx: &Context,
    a: Csr<View<'a>>,
    (slots, spare): (usize, usize),
    place: impl for<'f> FnOnce(&'f Formula<'a>, Expr<'f>) -> (Expr<'f>, Expr<'f>),
) -> Result<(Array, Array)> {
    let (mut indices, mut values) =
        (cx.allocate(a.pattern.indices.dtype(), slots)?, cx.allocate(a.values.dtype(), slots + spare)?);
    let program = Formula::record(slots, |f, slot| {
        let (row, step) = place(f, slot);
        let (start, len) = f.input(a.pattern.offsets).run(row);
        let entry = (start + step).when(step.below(len));
        f.result(0).store(slot, f.input(a.pattern.indices).at(entry).when(step.below(len)));
        f.copy_to((a.values, entry), (f.result(1), slot), None);
    });
    cx.write(vec![indices.view_mut(), values.view_mut()], program).map(|()| (indices, values))
}

fn ell(cx: &Context, a: Csr<View<'_>>, width: usize, spare: usize) -> Result<(Array, Array)> {
    let slots = room(cx, &[a.pattern.rows, width], a.pattern.indices.dtype().size() + a.values.dtype().size())?;
    pad(cx, a, (slots, spare), |_, slot| {
        let (step, row) = slot.div_rem(a.pattern.rows);
        (row, step)
    })
}

fn hyb(cx: &Context, a: Csr<View<'_>>, width: Option<usize>) -> Result<Built<'static>> {
    let width = width.unwrap_or(a.values.len().div_ceil(a.pattern.rows.max(1)));
    let rest = cx.filter(a.values.len(), |f, entry| {
        let offsets = f.input(a.pattern.offsets);
        !(entry - offsets.at(offsets.owner(entry))).below(width.min(i64::MAX as usize))
    })?;
    let (indices, mut values) = ell(cx, a, width, rest.len())?;
    let (mut rows, mut cols) =
        (cx.allocate(Dtype::index_for(a.pattern.rows), rest.len())?, cx.allocate(indices.dtype(), rest.len())?);
    cx.each(rest.len(), |f, number| {
        let entry = f.input(&rest).at(number);
        f.output(&mut rows).store(number, f.input(a.pattern.offsets).owner(entry));
        f.output(&mut cols).store(number, f.input(a.pattern.indices).at(entry));
        f.copy((a.values, entry), (&mut values, number + indices.len()), None);
    })?;
    Ok((Layout::Hyb { width, indices: indices.into(), rows: rows.into(), cols: cols.into() }, values.into()))
}

fn sliced_ell(cx: &Context, a: Csr<View<'_>>, height: usize) -> Result<Built<'static>> {
    let mut widths = cx.zeros(Dtype::index_for(a.values.len()), a.pattern.rows.div_ceil(height))?;
    cx.each(a.pattern.rows, |f, row| {
        f.output(&mut widths).write(Effect::Raise, row / height, f.input(a.pattern.offsets).run(row).1)
    })?;
    let (offsets, slots) = cx.offsets(widths.len(), |f, slice| f.input(&widths).at(slice) * height)?;
    room(cx, &[slots], a.pattern.indices.dtype().size() + a.values.dtype().size())?;
    let (indices, values) = pad(cx, a, (slots, 0), |f, slot| {
        let offsets = f.input(&offsets);
        let slice = offsets.owner(slot);
        let (step, row) = (slot - offsets.at(slice)).div_rem(height);
        (slice * height + row, step)
    })?;
    Ok((Layout::SlicedEll { height, offsets: offsets.into(), indices: indices.into() }, values.into()))
}

/// The pattern of the blocks that hold an entry.
fn block_pattern(
    cx: &Context,
    pattern: Pattern<View<'_>>,
    Block { height, width, .. }: Block,
) -> Result<Pattern<Array>> {
    let (rows, cols) = (pattern.rows.div_ceil(height), pattern.cols.div_ceil(width));
    let offsets = cx.gather(pattern.offsets, rows + 1, |_, row| (row * height).min(pattern.rows))?;
    let indices =
        cx.map(pattern.indices.dtype(), pattern.indices.len(), |f, entry| f.input(pattern.indices).at(entry) / width)?;
    // Only the order is wanted, so the indices stand in for values.
    let sorted =
        cx.arrange(Disorder::Rows(Pattern::new(rows, cols, offsets.view(), indices.view())), indices.view(), false)?;
    Ok(merge(cx, sorted.csr.pattern.map(Array::view))?.0)
}

/// The number of the block that holds an element, that of its row's first block, and its row and column in the block.
fn locate<'f, 'a>(
    f: &'f Formula<'a>,
    blocks: &'a Pattern<Array>,
    block: Block,
    row: Expr<'f>,
    col: Expr<'f>,
) -> [Expr<'f>; 4] {
    let ((band, i), (column, j)) = (row.div_rem(block.height), col.div_rem(block.width));
    let (start, len) = f.input(&blocks.offsets).run(band);
    [f.input(&blocks.indices).search(start, start + len, column), start, i, j]
}

fn bsr(cx: &Context, a: Csr<View<'_>>, block: Block) -> Result<(Pattern<Array>, Array)> {
    let blocks = block_pattern(cx, a.pattern, block)?;
    let len = room(cx, &[blocks.indices.len(), block.area()], a.values.dtype().size())?;
    let values = scatter(cx, a, len, |f, row, col| {
        let ([slot, _, i, j], (down, across)) = (locate(f, &blocks, block, row, col), block.strides());
        slot * block.area() + i * down + j * across
    })?;
    Ok((blocks, values))
}

fn blocked_ell(cx: &Context, a: Csr<View<'_>>, size: usize) -> Result<Built<'static>> {
    let block = Block::new(size, size);
    let blocks = block_pattern(cx, a.pattern, block)?;
    let width = longest_row(cx, blocks.map(Array::view))?;
    let len = room(cx, &[blocks.rows, width, block.area()], a.values.dtype().size())?;
    let indices = cx.map(blocks.indices.dtype(), blocks.rows * width, |f, slot| {
        let (band, step) = slot.div_rem(width);
        let (start, len) = f.input(&blocks.offsets).run(band);
        f.input(&blocks.indices).at(start + step).when(step.below(len))
    })?;
    let values = scatter(cx, a, len, |f, row, col| {
        let [slot, start, _, j] = locate(f, &blocks, block, row, col);
        (row * width + slot - start) * size + j
    })?;
    Ok((Layout::BlockedEll { size, width, indices: indices.into() }, values.into()))
}

/// Whether `format` is built from columns rather than rows, if that matters.
pub(super) fn direction(format: Format, (_, cols): (usize, usize)) -> Option<bool> {
    match format {
        Format::Dense(_) => None,
        Format::Vector => Some(cols == 1),
        _ => Some(matches!(format, Format::Csc | Format::Bsc(_))),
    }
}

/// The lines must go in the format's [`direction`]. Blocks and dense matrices need them free of repeats.
pub(super) fn build<'a>(cx: &Context, lines: Lines<'a>, format: Format) -> Result<Built<'a>> {
    let (a, Pattern { rows, cols, .. }) = (lines.view(), lines.view().pattern);
    Ok(match format {
        Format::Csr | Format::Csc | Format::Vector => {
            let Csr { pattern: Pattern { offsets, indices, .. }, values } = lines.csr;
            match format {
                Format::Csr => (Layout::Csr { offsets, indices }, values),
                Format::Csc => (Layout::Csc { offsets, indices }, values),
                _ => (Layout::Vector { indices }, values),
            }
        }
        Format::Coo => {
            let rows =
                cx.map(Dtype::index_for(rows), a.values.len(), |f, entry| f.input(a.pattern.offsets).owner(entry))?;
            (Layout::Coo { rows: rows.into(), cols: lines.csr.pattern.indices }, lines.csr.values)
        }
        Format::CooPairs => {
            let mut pairs = cx.allocate(Dtype::index_for(rows.max(cols)), 2 * a.values.len())?;
            cx.each(a.values.len(), |f, entry| {
                let pairs = f.output(&mut pairs);
                pairs.store(entry * 2, f.input(a.pattern.offsets).owner(entry));
                pairs.store(entry * 2 + 1, f.input(a.pattern.indices).at(entry));
            })?;
            (Layout::CooPairs { pairs: pairs.into() }, lines.csr.values)
        }
        Format::Bsr(block) => {
            let (Pattern { offsets, indices, .. }, values) = bsr(cx, a, block)?;
            (Layout::Bsr { block, offsets: offsets.into(), indices: indices.into() }, values.into())
        }
        Format::Bsc(block) => {
            let (Pattern { offsets, indices, .. }, values) = bsr(cx, a, block.transposed())?;
            (Layout::Bsc { block, offsets: offsets.into(), indices: indices.into() }, values.into())
        }
        Format::Ell => {
            let width = longest_row(cx, a.pattern)?;
            let (indices, values) = ell(cx, a, width, 0)?;
            (Layout::Ell { width, indices: indices.into() }, values.into())
        }
        Format::SlicedEll(height) => sliced_ell(cx, a, height)?,
        Format::BlockedEll(size) => blocked_ell(cx, a, size)?,
        Format::Hyb(width) => hyb(cx, a, width)?,
        Format::Dense(order) => {
            let strides = if lines.by_columns { order.strides(cols, rows) } else { order.strides(rows, cols) };
            let (major, minor) = if lines.by_columns { (strides.1, strides.0) } else { strides };
            let values = scatter(cx, a, room(cx, &[rows, cols], a.values.dtype().size())?, |_, line, index| {
                line * major + index * minor
            })?;
            (Layout::Dense { first: 0, strides }, values.into())
        }
    })
}
