//! Conversions that move whole blocks or all elements, and so need not list the entries.

use spargo_core::{Csr, Dtype, Format, Layout, Op, Pattern, Result, Sortedness, Storage, Symmetry};

use super::{Held, Lines, build::Built, slots::split};
use crate::{Context, PatternRef, View};

/// `op(A)` in `format`, not yet conjugated, if that is dense from dense or keeps a canonical matrix's blocks.
pub(super) fn convert<'a>(
    cx: &Context,
    a: PatternRef<'a>,
    values: View<'_>,
    op: Op,
    format: Format,
) -> Result<Option<Built<'a>>> {
    let structure = if op.transposes() { a.structure.transposed() } else { Some(a.structure) };
    let Some(structure) = structure.filter(|structure| structure.symmetry == Symmetry::General) else {
        return Ok(None);
    };
    let (rows, cols) = structure.shape();
    match (structure.layout, structure.compressed(), format) {
        (Layout::Dense { first, strides }, _, Format::Dense(order)) => {
            let values = cx.gather(values, rows * cols, |_, place| {
                let (row, col) = split(place, order, (rows, cols));
                row * strides.0 + col * strides.1 + first
            })?;
            Ok(Some((Layout::Dense { first: 0, strides: order.strides(rows, cols) }, values.into())))
        }
        (
            Layout::Bsr { block: old, .. } | Layout::Bsc { block: old, .. },
            Some((pattern, _, by_columns)),
            Format::Bsr(block) | Format::Bsc(block),
        ) if (old.height, old.width, a.sortedness) == (block.height, block.width, Sortedness::Canonical) => {
            let slots = cx.sequence(Dtype::index_for(pattern.indices.len()), pattern.indices.len())?;
            let lines = Lines {
                csr: Csr { pattern: pattern.map(|array| Held::Borrowed(*array)), values: slots.into() },
                by_columns,
                sortedness: a.sortedness,
            };
            let Lines { csr, by_columns, .. } = lines.turned(cx, format == Format::Bsc(block))?.sorted(cx)?;
            let values = cx.gather(values, a.nnz(), |f, place| {
                let (slot, within) = place.div_rem(block.area());
                let ((i, j), (down, across)) = (split(within, block.order, (block.height, block.width)), old.strides());
                let source = f.input(&csr.values).at(slot) * block.area() + i * down + j * across;
                if rows.is_multiple_of(block.height) && cols.is_multiple_of(block.width) {
                    return source;
                }
                let (line, index) = (f.input(&csr.pattern.offsets).owner(slot), f.input(&csr.pattern.indices).at(slot));
                let (row, col) = if by_columns { (index, line) } else { (line, index) };
                source.when((row * block.height + i).below(rows) & (col * block.width + j).below(cols))
            })?;
            let Pattern { offsets, indices, .. } = csr.pattern;
            let layout = if by_columns {
                Layout::Bsc { block, offsets, indices }
            } else {
                Layout::Bsr { block, offsets, indices }
            };
            Ok(Some((layout, values.into())))
        }
        _ => Ok(None),
    }
}
