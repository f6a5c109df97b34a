//! A product straight from triplets, which first become CSR in the workspace.

use std::ops::RangeInclusive;

use spargo_core::{
    Csr, Dtype, Op, Pattern, Result, Storage, Strided, Structure,
    bands::{ALL_DIAGONALS, Triplets, mirrored},
};

use super::{Operands, bands, one_shot, one_shot_workspace};
use crate::{
    Span, Stream, Workspace, WorkspaceSize,
    primitives::{each, sort_in, sort_layout},
};

/// Triplets that need sorting are sorted by the rows of `op(A)`, so that the product has no atomics.
fn orient(op: Op, a: Triplets<Span<'_>>) -> (Op, Triplets<Span<'_>>) {
    if op.transposes() && (!a.is_grouped || a.cols.is_none()) {
        (op.then(Op::Transpose), a.transposed())
    } else {
        (op, a)
    }
}

/// The offsets; the rows, the columns and the values, where they have to be copied; and what the sort needs.
fn layout(stream: &Stream, a: &Triplets<Span<'_>>, values: Dtype) -> [(Dtype, usize); 10] {
    let (len, index) = (a.count(), a.rows.or(a.cols).map_or(Dtype::I32, |side| side.data.dtype()));
    let copied = |side: Option<Strided<Span<'_>>>| if side.is_some_and(|side| side.stride == 1) { 0 } else { len };
    let sorted = if a.is_grouped { 0 } else { len };
    let [b, c, d, e, f, g] = sort_layout(stream, index, sorted);
    let offsets = (Dtype::index_for(len + 1), a.shape.0 + 1);
    [
        offsets,
        (index, a.rows.map_or(0, |_| copied(a.rows))),
        (index, copied(a.cols).max(sorted)),
        (values, sorted),
        b,
        c,
        d,
        e,
        f,
        g,
    ]
}

/// What [`as_rows`] returns, with arrays that have only their sizes, and what it takes of the workspace.
pub(crate) fn staging(
    stream: &Stream,
    op: Op,
    a: Triplets<Span<'_>>,
    values: Dtype,
) -> (Op, Pattern<Span<'static>>, [(Dtype, usize); 10]) {
    let (op, a) = orient(op, a);
    let arrays = layout(stream, &a, values);
    (
        op,
        Pattern::new(a.shape.0, a.shape.1, Span::sized(arrays[0].0, arrays[0].1), Span::sized(arrays[2].0, a.count())),
        arrays,
    )
}

/// The workspace that [`triplets`] needs. No array is read.
pub fn triplets_workspace(stream: &Stream, op: Op, a: Triplets<Span<'_>>, values: Dtype, y: Dtype) -> WorkspaceSize {
    let (op, pattern, arrays) = staging(stream, op, a, values);
    one_shot_workspace(stream, op, pattern, y).inside(&arrays)
}

/// Queues the CSR of triplets in `workspace`, and returns it with the rest of that. The op is the CSR's that gives
/// `op(A)`, and it has the given values unless it is sorted anew.
///
/// # Safety
/// The layout must have passed its check.
pub(crate) unsafe fn as_rows<'a>(
    stream: &Stream,
    workspace: &'a mut Workspace,
    op: Op,
    a: Triplets<Span<'a>>,
    values: Span<'a>,
) -> Result<(Op, Csr<Span<'a>>, &'a mut Workspace)> {
    let (op, a) = orient(op, a);
    let (len, base) = (a.count(), a.base as usize);
    let (arrays, workspace) = workspace.carve_outer(stream, layout(stream, &a, values.dtype()))?;
    let [offsets, copied_rows, copied_cols, copied_values, sorting @ ..] = arrays;
    // SAFETY: as the caller promises; all that is written is in the workspace, which is borrowed mutably.
    unsafe {
        each(stream, copied_rows.len(), |f, entry| f.output(copied_rows).store(entry, a.stored(f, entry)[0]))?;
        let mut rows = a.rows.map(|rows| if rows.stride == 1 { rows.data } else { copied_rows });
        if let Some(keys) = rows.filter(|_| !a.is_grouped) {
            sort_in(stream, keys, (a.shape.0 + base).saturating_sub(1), sorting)?;
            rows = Some(sorting[0]);
        }
        each(stream, offsets.len(), |f, row| {
            f.output(offsets).store(row, rows.map_or(row * len, |rows| f.input(rows).rank(row + base)) + base);
        })?;
        each(stream, copied_cols.len(), |f, entry| {
            let source = if a.is_grouped { entry } else { f.input(sorting[1]).at(entry) };
            f.output(copied_cols).store(entry, a.stored(f, source)[1]);
            if !a.is_grouped {
                f.copy((values, source), (copied_values, entry), None);
            }
        })?;
        let indices = a.cols.filter(|_| copied_cols.is_empty()).map_or(copied_cols, |cols| cols.data.slice(0..len));
        let pattern = Pattern { base: a.base, ..Pattern::new(a.shape.0, a.shape.1, offsets, indices) };
        let values = if a.is_grouped { values } else { copied_values };
        Ok((op, Csr { pattern, values }, workspace))
    }
}

/// Queues `y = α·op(A)·x + β·y`, with the entries on these diagonals of `A`. Invalid indices harm nothing but `y`.
///
/// # Safety
/// As for [`one_shot`].
pub unsafe fn triplets(
    stream: &Stream,
    workspace: &mut Workspace,
    given: Op,
    a: Triplets<Span<'_>>,
    values: Span<'_>,
    diagonals: RangeInclusive<i64>,
    operands: Operands<'_>,
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        let (op, rows, workspace) = as_rows(stream, workspace, given, a, values)?;
        let diagonals = if op == given { diagonals } else { mirrored(diagonals) };
        match Structure::from(rows.pattern).bands(|offsets| offsets.slice(1..offsets.len())) {
            Some(pattern) if diagonals != ALL_DIAGONALS => bands(stream, op, pattern, rows.values, diagonals, operands),
            _ => one_shot(stream, workspace, op, rows, operands),
        }
    }
}
