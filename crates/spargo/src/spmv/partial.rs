//! Products that take only part of a matrix.

use spargo_core::{
    Error, Layout, Op, Result, Storage, Strided, Symmetry,
    bands::{ALL_DIAGONALS, Bands, Geometry, Lookup},
};

use super::{
    Operands,
    one_shot::{Entries, Term, tail},
};
use crate::{Context, MatrixRef, Number, PatternRef, View, ViewMut, vector::check_distinct};

/// `y = α·A·x + β·y` in the block rows that `mask` names, for BSR or CSR. The other rows of `y` are left alone.
///
/// The mask is the pattern of a vector, in the matrix's base, with an element for each block row and no repeats. With
/// `ends`, each block row stops at its offset there, in place of where the next one starts.
pub fn masked(
    cx: &mut Context,
    a: MatrixRef<'_>,
    mask: PatternRef<'_>,
    ends: Option<View<'_>>,
    operands: Operands<'_>,
) -> Result<()> {
    let structure = a.pattern.structure;
    let (Layout::Bsr { offsets, .. } | Layout::Csr { offsets, .. }, Symmetry::General, Some(bands)) =
        (structure.layout, structure.symmetry, structure.bands(tail))
    else {
        return Err(Error::Argument(format!("a masked product takes general BSR or CSR, not {:?}", a.format())));
    };
    let (count, ends) = (bands.count(), ends.unwrap_or(tail(offsets)));
    let Layout::Vector { indices } = mask.structure.layout else {
        return Err(Error::Argument("the mask is not a vector".into()));
    };
    if (mask.structure.rows * mask.structure.cols, mask.structure.base) != (count, structure.base) {
        return Err(Error::Shape(format!("the mask must have {count} elements, in base {}", structure.base as usize)));
    }
    if (ends.len(), ends.dtype()) != (count, offsets.dtype()) {
        return Err(Error::Shape(format!("{count} block rows need as many ends of {}, not {ends:?}", offsets.dtype())));
    }
    operands.check(a.shape(), a.dtype())?;
    check_distinct(cx, "the mask", mask)?;
    let entries = Entries::Bands(Bands { bounds: Some((offsets, ends)), mask: Some(indices), ..bands });
    Term { entries, values: a.values, op: Op::None, diagonals: ALL_DIAGONALS }.run(cx, operands)
}

/// `y = α·op(A)·x + β·y` for a dense `A` and a sparse vector `x`. Only the columns of `op(A)` that `x` names are read.
pub fn dense_by_sparse(
    cx: &mut Context,
    op: Op,
    a: MatrixRef<'_>,
    x: MatrixRef<'_>,
    (alpha, beta): (Number, Number),
    y: Strided<ViewMut<'_>>,
) -> Result<()> {
    let structure = a.transposed().filter(|_| op.transposes()).unwrap_or(a).pattern.structure;
    let (Layout::Dense { .. }, Symmetry::General, Some(dense), Layout::Vector { indices }) =
        (structure.layout, structure.symmetry, structure.bands(tail), x.pattern.structure.layout)
    else {
        return Err(Error::Argument(format!(
            "this product takes a general dense matrix and a vector, not {:?} and {:?}",
            a.format(),
            x.format()
        )));
    };
    let ((rows, cols), len) = (structure.shape(), x.shape().0 * x.shape().1);
    if len != cols {
        return Err(Error::Shape(format!("op(A) is {rows} × {cols}, but x has {len} elements")));
    }
    let operands = Operands::strided(Strided::whole(x.values), y).scaled(alpha, beta);
    operands.check((rows, x.nnz()), a.dtype())?;
    let ([.., down, across], slots, base) = (dense.geometry.strides, x.nnz(), x.pattern.structure.base as usize);
    let geometry = Geometry {
        cols: slots,
        width: 1,
        base,
        span: slots,
        slots,
        index_limit: cols,
        lookup: Lookup::Value,
        strides: [0, across, down, 0],
        ..dense.geometry
    };
    let entries = Entries::Bands(Bands { geometry, indices: Some(indices), ..dense });
    Term { entries, values: a.values, op: Op::new(false, op.conjugates()), diagonals: ALL_DIAGONALS }.run(cx, operands)
}
