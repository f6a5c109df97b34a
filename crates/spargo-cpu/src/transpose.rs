//! The pattern of a transposed matrix.

use spargo_core::{Base, Dtype, HostSlice, HostVec, Index, Pattern, Result, Storage, with_type, zeroed};

/// The pattern of `Aᵀ`, and where each of its entries lies in `A`. Repeats stay, in their order.
pub(crate) struct Transposed {
    pub pattern: Pattern<HostVec>,
    pub order: HostVec,
}

/// `pattern` must be valid, with no indices past its last offset.
pub(crate) fn transpose(pattern: Pattern<HostSlice<'_>>) -> Result<Transposed> {
    with_type!(Dtype::index_for(pattern.indices.len().max(pattern.rows)), P in [i32, i64] => {
        with_type!(pattern.indices.dtype(), I in [i32, i64] => counting_sort::<I, P>(pattern))
    })
}

fn counting_sort<I: Index, P: Index>(pattern: Pattern<HostSlice<'_>>) -> Result<Transposed> {
    let (columns, base) = (pattern.indices.typed::<I>()?, pattern.base as usize);
    // The counts start two places on, so that placing the entries moves each offset to where it belongs.
    let mut offsets = zeroed::<P>(pattern.cols + 2)?;
    for column in columns {
        let count = &mut offsets[column.position() - base + 2];
        *count = P::at(count.position() + 1);
    }
    for column in 2..offsets.len() {
        offsets[column] = P::at(offsets[column].position() + offsets[column - 1].position());
    }

    let (mut indices, mut order) = (zeroed::<P>(columns.len())?, zeroed::<P>(columns.len())?);
    let start = |row| pattern.offsets.get(row).int() as usize - base;
    for row in 0..pattern.rows {
        for (entry, column) in columns.iter().enumerate().take(start(row + 1)).skip(start(row)) {
            let place = &mut offsets[column.position() - base + 1];
            (indices[place.position()], order[place.position()]) = (P::at(row), P::at(entry));
            *place = P::at(place.position() + 1);
        }
    }
    offsets.pop();
    let (rows, cols) = (pattern.cols, pattern.rows);
    let pattern = Pattern { rows, cols, base: Base::Zero, offsets: offsets.into(), indices: indices.into() };
    Ok(Transposed { pattern, order: order.into() })
}
