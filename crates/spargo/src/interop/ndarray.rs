//! `ndarray`

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder};
use spargo_core::{Error, Layout, Order, Parts, Result, Scalar};

use super::{Imported, export_dense, lend_dense};
use crate::{Context, MatrixRef};

/// The distance from the least position of an element to that of the first.
fn lead(shape: (usize, usize), strides: (isize, isize)) -> usize {
    [(shape.0, strides.0), (shape.1, strides.1)]
        .iter()
        .map(|&(len, stride)| len.saturating_sub(1) * stride.min(0).unsigned_abs())
        .sum()
}

/// A dense matrix. It is borrowed in any order and direction, unless there are gaps, which others may be using.
pub fn from_ndarray<T: Scalar>(a: ArrayView2<'_, T>) -> Imported<'_> {
    let (shape, strides) = (a.dim(), (a.strides()[0], a.strides()[1]));
    match a.to_slice_memory_order() {
        Some(values) => {
            Imported::Borrowed(Parts::new(shape, Layout::Dense { first: lead(shape, strides), strides }, values))
        }
        None => Imported::Copied(Parts::dense(shape, Order::RowMajor, a.iter().copied().collect::<Vec<_>>())),
    }
}

fn refused(error: ndarray::ShapeError) -> Error {
    Error::Shape(format!("ndarray refuses the matrix: {error}"))
}

/// A dense matrix of this type, over the same array.
pub fn as_ndarray<T: Scalar>(a: MatrixRef<'_>) -> Result<ArrayView2<'_, T>> {
    let (values, first, strides) = lend_dense(a)?;
    let shape = a.shape().strides((strides.0.unsigned_abs(), strides.1.unsigned_abs()));
    let values = values.get(first.wrapping_sub(lead(a.shape(), strides))..).unwrap_or_default();
    let mut view = if values.is_empty() {
        ArrayView2::from_shape(a.shape(), values)
    } else {
        ArrayView2::from_shape(shape, values)
    }
    .map_err(refused)?;
    [strides.0, strides.1]
        .into_iter()
        .enumerate()
        .filter(|(_, stride)| *stride < 0)
        .for_each(|(axis, _)| view.invert_axis(Axis(axis)));
    Ok(view)
}

/// Any matrix as a row-major one.
pub fn to_ndarray<T: Scalar>(cx: &Context, a: MatrixRef<'_>) -> Result<Array2<T>> {
    Array2::from_shape_vec(a.shape(), export_dense(cx, a, Order::RowMajor)?).map_err(refused)
}
