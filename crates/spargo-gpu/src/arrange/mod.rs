//! Puts entries in CSR order.
//!
//! The entries drop into their rows in any order, and each then finds its place by counting the others. Where rows are
//! too long for that, stable radix sorts do the work.

mod buckets;
mod ranks;

use spargo_core::{Arranged, Csr, Disorder, Dtype, Pattern, Result, Storage, formula::Effect};

use crate::{
    Buffer, Span, Stream,
    primitives::{each, gather, sort},
};

/// Arranges `entries`, with their `values` or else their positions. This waits for the stream, unless they are few and
/// `is_distinct`.
///
/// # Safety
/// The entries must be valid and have a value each. If `is_distinct`, they must have no repeats.
pub unsafe fn arrange(
    stream: &Stream,
    entries: Disorder<Span<'_>>,
    values: Option<Span<'_>>,
    is_distinct: bool,
) -> Result<Arranged<Buffer>> {
    // SAFETY: as the caller promises.
    unsafe {
        buckets::arrange(stream, entries, values, is_distinct)?
            .map_or_else(|| by_radix(stream, entries, values, is_distinct), Ok)
    }
}

/// The pattern of the transpose of a valid one. Its values say where each entry lay.
pub(crate) fn transpose(stream: &Stream, pattern: Pattern<Span<'_>>) -> Result<Csr<Buffer>> {
    // SAFETY: plans are made from valid patterns only.
    Ok(unsafe { arrange(stream, Disorder::Transposed(pattern), None, false) }?.csr)
}

/// The row of each entry of `pattern`.
fn owners(stream: &Stream, pattern: Pattern<Span<'_>>) -> Result<Buffer> {
    let rows = stream.allocate(Dtype::index_for(pattern.rows), pattern.indices.len())?;
    // SAFETY: the output is new.
    unsafe {
        each(stream, rows.len(), |f, entry| {
            f.output(rows.span()).store(entry, f.input(pattern.offsets).owner(entry + pattern.offset_base()))
        })?;
    }
    Ok(rows)
}

unsafe fn by_radix(
    stream: &Stream,
    entries: Disorder<Span<'_>>,
    from: Option<Span<'_>>,
    is_distinct: bool,
) -> Result<Arranged<Buffer>> {
    let (rows, cols, len) = entries.sizes();
    let offsets = stream.allocate(Dtype::index_for(len), rows.saturating_add(1))?;
    let expanded;
    let (majors, minors, base) = match entries {
        Disorder::Triplets(_, rows, cols) => (rows, cols, 0),
        Disorder::Rows(pattern) => {
            expanded = owners(stream, pattern)?;
            (expanded.span(), pattern.indices, 0)
        }
        Disorder::Transposed(pattern) => {
            expanded = owners(stream, pattern)?;
            (pattern.indices, expanded.span(), pattern.base as usize)
        }
    };
    // The columns of a transpose already ascend.
    let by_column = (!matches!(entries, Disorder::Transposed(_)))
        .then(|| sort(stream, minors, cols.saturating_sub(1)))
        .transpose()?;
    let by_column = by_column.map(|(_, order)| order);
    // SAFETY: the order is a permutation of the entries.
    let moved = by_column.as_ref().map(|order| unsafe { gather(stream, majors, Some(order.span())) }).transpose()?;
    let (sorted, order) = sort(stream, moved.as_ref().map_or(majors, Buffer::span), (rows + base).saturating_sub(1))?;
    drop(moved);

    let (indices, has_repeats) = (stream.allocate(minors.dtype(), len)?, stream.zeroed(Dtype::I32, 1)?);
    let values = stream.allocate(from.map_or(order.dtype(), |from| from.dtype()), len)?;
    // SAFETY: the outputs are new.
    unsafe {
        each(stream, rows + 1, |f, row| f.output(offsets.span()).store(row, f.input(sorted.span()).rank(row + base)))?;
        each(stream, len, |f, entry| {
            let source = f.input(order.span()).at(entry);
            let source = by_column.as_ref().map_or(source, |order| f.input(order.span()).at(source));
            f.output(indices.span()).store(entry, f.input(minors).at(source));
            match from {
                Some(from) => f.copy((from, source), (values.span(), entry), None),
                None => f.output(values.span()).store(entry, source),
            }
        })?;
        each(stream, if is_distinct { 0 } else { len.saturating_sub(1) }, |f, entry| {
            let stays = |array| [f.input(array)].map(|array| array.at(entry).equals(array.at(entry + 1)))[0];
            f.output(has_repeats.span()).write(
                Effect::Raise,
                f.number(0).when(stays(sorted.span()) & stays(indices.span())),
                1,
            );
        })?;
    }
    Ok(Arranged {
        csr: Csr::new(rows, cols, offsets, indices, values),
        has_repeats: !is_distinct && stream.counts(has_repeats.span())? == [1],
    })
}
