//! Matrices of `faer`, `sprs` and `ndarray`, each behind the feature of its name.
//!
//! `from_*` gives host arrays for [`MatrixRef::new`] or [`Matrix::upload`](crate::Matrix::upload), borrowed where the
//! layouts agree. `as_*` borrows a matrix on the CPU that is already in the other library's form. `to_*` converts any
//! matrix on any device.

#![allow(dead_code, reason = "each feature uses only some of the helpers")]

#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "sprs")]
mod sprs;

use bytemuck::Pod;
use spargo_core::{
    Base, Error, Format, HostSlice, HostVec, Index, Layout, Order, Parts, Pattern, Result, Scalar, Sortedness, Symmetry,
};

#[cfg(feature = "faer")]
pub use self::faer::*;
#[cfg(feature = "ndarray")]
pub use self::ndarray::*;
#[cfg(feature = "sprs")]
pub use self::sprs::*;
use crate::{Context, MatrixRef, Target, View};

/// Another library's index type, which is read as the signed one of its size. Validation refuses what does not fit.
pub trait ForeignIndex: Pod {
    /// The signed type.
    type Signed: Index;
}

macro_rules! foreign_indices {
    ($($(#[$condition:meta])* $ty:ty: $signed:ty),*) => {$(
        $(#[$condition])*
        impl ForeignIndex for $ty {
            type Signed = $signed;
        }
    )*};
}
foreign_indices!(i32: i32, u32: i32, i64: i64, u64: i64, #[cfg(target_pointer_width = "64")] usize: i64, #[cfg(target_pointer_width = "32")] usize: i32);

fn signed<I: ForeignIndex>(array: &[I]) -> HostSlice<'_> {
    bytemuck::cast_slice::<I, I::Signed>(array).into()
}

/// Another library's matrix as host arrays.
#[derive(Debug)]
pub enum Imported<'a> {
    /// Its own arrays.
    Borrowed(Parts<HostSlice<'a>>),
    /// A copy, because there were gaps in them.
    Copied(Parts<HostVec>),
}

impl Imported<'_> {
    /// The arrays, to upload.
    pub fn parts(&self) -> Parts<HostSlice<'_>> {
        match self {
            Self::Borrowed(parts) => *parts,
            Self::Copied(parts) => parts.view(),
        }
    }

    /// The validated matrix. The context must be on the CPU.
    pub fn view(&self, cx: &Context) -> Result<MatrixRef<'_>> {
        MatrixRef::new(cx, self.parts().map(|array| View::from(*array)))
    }
}

/// Compressed lines, whose indices and values start at the first offset.
fn compressed<'a>(
    shape: (usize, usize),
    by_columns: bool,
    offsets: HostSlice<'a>,
    indices: HostSlice<'a>,
    values: HostSlice<'a>,
) -> Imported<'a> {
    let mut parts = if by_columns {
        Parts::csc(shape, offsets, indices, values)
    } else {
        Parts::csr(shape, offsets, indices, values)
    };
    parts.structure.skipped = offsets.position(0);
    Imported::Borrowed(parts)
}

/// The offsets, the indices and the values of a canonical CSR or CSC matrix in base zero, and whether it is CSC.
type Lent<'a, P, I, T> = (&'a [P], &'a [I], &'a [T], bool);

fn lend<'a, P: ForeignIndex, I: ForeignIndex, T: Scalar>(cx: &Context, a: MatrixRef<'a>) -> Result<Lent<'a, P, I, T>> {
    let (a, needs) =
        (a.validated(cx)?, "only a general, canonical CSR or CSC matrix in base zero can be lent: convert it");
    let (structure, is_plain) = (a.pattern.structure, matches!(a.format(), Format::Csr | Format::Csc));
    match (structure.compressed(), structure.symmetry, a.pattern.sortedness) {
        (
            Some((Pattern { base: Base::Zero, skipped: 0, offsets, indices, .. }, _, by_columns)),
            Symmetry::General,
            Sortedness::Canonical,
        ) if is_plain => Ok((
            bytemuck::cast_slice(offsets.0.on_host()?.typed::<P::Signed>()?),
            bytemuck::cast_slice(indices.0.on_host()?.typed::<I::Signed>()?),
            a.values.0.on_host()?.typed()?,
            by_columns,
        )),
        _ => Err(Error::Argument(needs.into())),
    }
}

/// `a` on the host, in base zero and in this format and these types.
fn export<P: ForeignIndex, I: ForeignIndex, T: Scalar>(
    cx: &Context,
    a: MatrixRef<'_>,
    format: Format,
) -> Result<Parts<HostVec>> {
    let index_types = Some((P::Signed::DTYPE, I::Signed::DTYPE));
    let converted =
        a.convert(cx, Target { base: Some(Base::Zero), index_types, dtype: Some(T::DTYPE), ..format.into() })?;
    if cx.stream().is_some() {
        converted.download(cx)
    } else {
        converted.into_parts().try_map(|array| array.0.on_host())
    }
}

/// The offsets, the indices and the values of `a` as CSR or CSC.
fn export_lines<P: ForeignIndex, I: ForeignIndex, T: Scalar>(
    cx: &Context,
    a: MatrixRef<'_>,
    by_columns: bool,
) -> Result<(Vec<P>, Vec<I>, Vec<T>)> {
    let Parts { structure, values } = export::<P, I, T>(cx, a, if by_columns { Format::Csc } else { Format::Csr })?;
    let (Layout::Csr { offsets, indices } | Layout::Csc { offsets, indices }) = structure.layout else {
        unreachable!("it was asked for")
    };
    let (offsets, indices) = (offsets.into_vec::<P::Signed>()?, indices.into_vec::<I::Signed>()?);
    Ok((bytemuck::cast_vec(offsets), bytemuck::cast_vec(indices), values.into_vec()?))
}

/// The elements of `a`, in this order.
fn export_dense<T: Scalar>(cx: &Context, a: MatrixRef<'_>, order: Order) -> Result<Vec<T>> {
    export::<i64, i64, T>(cx, a, Format::Dense(order))?.values.into_vec()
}

/// The values of a general dense matrix on the CPU, the position of its first element, and its strides.
fn lend_dense<'a, T: Scalar>(a: MatrixRef<'a>) -> Result<(&'a [T], usize, (isize, isize))> {
    match (a.pattern.structure.layout, a.pattern.structure.symmetry) {
        (Layout::Dense { first, strides }, Symmetry::General) => Ok((a.values.0.on_host()?.typed()?, first, strides)),
        _ => Err(Error::Argument("only a general dense matrix can be lent as one: convert it".into())),
    }
}
