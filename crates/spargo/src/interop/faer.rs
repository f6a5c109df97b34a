//! `faer`. Its `transpose` turns a matrix by rows into one by columns at no cost, and so does Spargo's.

use faer::{
    Mat, MatRef,
    sparse::{SparseColMat, SparseColMatRef, SymbolicSparseColMat, SymbolicSparseColMatRef},
};
use spargo_core::{Dtype, Error, HostVec, Index, Order, Parts, Result, Scalar};

use super::{ForeignIndex, Imported, compressed, export_dense, export_lines, lend, lend_dense, signed};
use crate::{Context, MatrixRef};

/// The arrays of a sparse matrix. They are copied if its columns have spare room between them.
pub fn from_faer<I: ForeignIndex + faer::Index, T: Scalar>(a: SparseColMatRef<'_, I, T>) -> Imported<'_> {
    let (pattern, values) = a.parts();
    let (shape, offsets) = ((pattern.nrows(), pattern.ncols()), signed(pattern.col_ptr()));
    if pattern.col_nnz().is_none() {
        let first = offsets.position(0);
        return compressed(shape, true, offsets, signed(&pattern.row_idx()[first..]), values[first..].into());
    }
    let (mut offsets, mut indices, mut kept) = (vec![<I as ForeignIndex>::Signed::at(0)], Vec::new(), Vec::new());
    for entries in (0..shape.1).map(|col| pattern.col_range(col)) {
        indices.extend_from_slice(bytemuck::cast_slice::<I, <I as ForeignIndex>::Signed>(
            &pattern.row_idx()[entries.clone()],
        ));
        kept.extend_from_slice(&values[entries]);
        offsets.push(Index::at(kept.len()));
    }
    Imported::Copied(Parts::<HostVec>::csc(shape, offsets, indices, kept))
}

/// faer would panic at a shape that its index type cannot name.
fn check_shape<I: ForeignIndex>(a: MatrixRef<'_>) -> Result<()> {
    let count = a.shape().0.max(a.shape().1);
    match Dtype::index_for(count).fits(I::Signed::DTYPE) {
        true => Ok(()),
        false => Err(Error::IndexOverflow { what: "rows or columns", count, array: "indices" }),
    }
}

/// A canonical CSC matrix of these types in base zero, over the same arrays.
pub fn as_faer<'a, I: ForeignIndex + faer::Index, T: Scalar>(
    cx: &Context,
    a: MatrixRef<'a>,
) -> Result<SparseColMatRef<'a, I, T>> {
    let ((offsets, indices, values, true), (rows, cols)) = (lend(cx, a)?, a.shape()) else {
        return Err(Error::Argument(
            "faer's sparse matrix is CSC: lend the transposed view, and transpose that".into(),
        ));
    };
    check_shape::<I>(a)?;
    Ok(SparseColMatRef::new(SymbolicSparseColMatRef::new_checked(rows, cols, offsets, None, indices), values))
}

/// Any matrix as a sparse one.
pub fn to_faer<I: ForeignIndex + faer::Index, T: Scalar>(cx: &Context, a: MatrixRef<'_>) -> Result<SparseColMat<I, T>> {
    check_shape::<I>(a)?;
    let ((offsets, indices, values), (rows, cols)) = (export_lines(cx, a, true)?, a.shape());
    Ok(SparseColMat::new(SymbolicSparseColMat::new_checked(rows, cols, offsets, None, indices), values))
}

/// A dense matrix. It is copied if there are gaps between its elements, as in a `Mat` whose columns are padded.
pub fn from_faer_dense<T: Scalar>(a: MatRef<'_, T>) -> Imported<'_> {
    let (shape, strides) = ((a.nrows(), a.ncols()), (a.row_stride(), a.col_stride()));
    match [Order::ColumnMajor, Order::RowMajor].into_iter().find(|order| order.strides(shape.0, shape.1) == strides) {
        // SAFETY: with these strides the view's elements are exactly this run of memory.
        Some(order) if shape.0 * shape.1 > 0 => Imported::Borrowed(Parts::dense(shape, order, unsafe {
            std::slice::from_raw_parts(a.as_ptr(), shape.0 * shape.1)
        })),
        _ => Imported::Copied(Parts::dense(
            shape,
            Order::ColumnMajor,
            a.col_iter().flat_map(|col| col.iter().copied()).collect::<Vec<_>>(),
        )),
    }
}

/// A dense matrix of this type, over the same array.
pub fn as_faer_dense<T: Scalar>(a: MatrixRef<'_>) -> Result<MatRef<'_, T>> {
    let ((values, first, strides), (rows, cols)) = (lend_dense::<T>(a)?, a.shape());
    // SAFETY: the layout's check has put every element inside `values`, which stays borrowed.
    Ok(unsafe { MatRef::from_raw_parts(values.as_ptr().wrapping_add(first), rows, cols, strides.0, strides.1) })
}

/// Any matrix as a dense one.
pub fn to_faer_dense<T: Scalar>(cx: &Context, a: MatrixRef<'_>) -> Result<Mat<T>> {
    let (values, (rows, cols)) = (export_dense(cx, a, Order::ColumnMajor)?, a.shape());
    Ok(Mat::from_fn(rows, cols, |row, col| values[row + col * rows]))
}
