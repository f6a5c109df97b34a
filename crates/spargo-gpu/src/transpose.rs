//! The pattern of a transposed matrix.

use cubecl::prelude::*;
use spargo_core::{Base, Dtype, Pattern, Result, Storage};

use crate::{
    cube::{
        Position,
        rows::{Index, Rows, RowsArgs},
        unit_in_grid,
    },
    primitives::{Sorted, gather, sort},
    runtime::{Buffer, Grid, Span, Stream, params},
};

params! {
    struct Expand(ExpandArgs) {
        pattern: Rows(RowsArgs),
        rows: Box<[Position]>,
    }
}

#[cube]
fn expand_rows(p: &mut Expand, cube: usize) {
    let entry = unit_in_grid(cube);
    if entry < p.pattern.room {
        p.rows[entry] = Position::cast_from(p.pattern.row_of(entry));
    }
}

params! {
    struct Compress(CompressArgs) {
        sorted: Box<[Index]>,
        len: usize,
        base: usize,
        offsets: Box<[Position]>,
        groups: usize,
    }
}

/// Searching for each offset balances the work however many groups are empty.
#[cube]
fn compress_sorted(p: &mut Compress, cube: usize) {
    let group = unit_in_grid(cube);
    if group <= p.groups {
        let mut low = 0usize;
        let mut high = p.len;
        while low < high {
            let middle = (low + high) / 2;
            if usize::cast_from(p.sorted[middle]) < group + p.base {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        p.offsets[group] = Position::cast_from(low);
    }
}

/// The pattern of `Aᵀ`, and where each of its entries lies in `A`. Repeats stay, in their order.
pub(crate) struct Transposed {
    pub pattern: Pattern<Buffer>,
    pub order: Buffer,
}

/// `pattern` must be valid, with no indices past its last offset.
pub(crate) fn transpose(stream: &Stream, pattern: Pattern<Span<'_>>) -> Result<Transposed> {
    let (hardware, len, base) = (stream.hardware(), pattern.indices.len(), pattern.base as usize);
    let offsets = stream.allocate(Dtype::index_for(len), pattern.cols + 1)?;
    let Sorted { keys, origins: order } = sort(stream, pattern.indices, (pattern.cols + base).saturating_sub(1))?;
    let args = CompressArgs { sorted: keys.span(), len, base, offsets: offsets.span(), groups: pattern.cols };
    // SAFETY: the search stays below `len`, and there is an offset for each group and one more.
    unsafe { stream.launch::<Compress>(compress_sorted::expand, Grid::covering(hardware, offsets.len()), &args) }?;
    drop(keys);

    let rows = stream.allocate(Dtype::index_for(pattern.rows), len)?;
    let args = ExpandArgs { pattern: RowsArgs::new(pattern), rows: rows.span() };
    // SAFETY: `rows` has an element for each entry, and `order` is a permutation of them.
    let indices = unsafe {
        stream.launch::<Expand>(expand_rows::expand, Grid::covering(hardware, len), &args)?;
        gather(stream, rows.span(), Some(order.span()))?
    };
    Ok(Transposed {
        pattern: Pattern { rows: pattern.cols, cols: pattern.rows, base: Base::Zero, offsets, indices },
        order,
    })
}
