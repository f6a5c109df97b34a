//! `sprs`

use spargo_core::{Error, Format, Result, Scalar};
use sprs::{CsMatBase, CsMatI, CsMatViewI, SpIndex};

use super::{ForeignIndex, Imported, compressed, export_lines, lend, signed};
use crate::{Context, MatrixRef};

/// The arrays of a CSR or CSC matrix, also of one that is a slice of another.
pub fn from_sprs<'a, T: Scalar, I: ForeignIndex + SpIndex, P: ForeignIndex + SpIndex>(
    a: CsMatViewI<'a, T, I, P>,
) -> Imported<'a> {
    let (shape, by_columns, (offsets, indices, values)) = (a.shape(), a.is_csc(), a.into_raw_storage());
    compressed(shape, by_columns, signed(offsets), signed(indices), values.into())
}

fn refused((.., error): (impl Sized, impl Sized, impl Sized, sprs::errors::StructureError)) -> Error {
    Error::Argument(format!("sprs refuses the matrix: {error}"))
}

/// A canonical CSR or CSC matrix of these types in base zero, over the same arrays.
pub fn as_sprs<'a, T: Scalar, I: ForeignIndex + SpIndex, P: ForeignIndex + SpIndex>(
    cx: &Context,
    a: MatrixRef<'a>,
) -> Result<CsMatViewI<'a, T, I, P>> {
    let (offsets, indices, values, by_columns) = lend(cx, a)?;
    if by_columns {
        CsMatBase::try_new_csc(a.shape(), offsets, indices, values)
    } else {
        CsMatBase::try_new(a.shape(), offsets, indices, values)
    }
    .map_err(refused)
}

/// Any matrix as CSR, or as CSC if it is that already.
pub fn to_sprs<T: Scalar, I: ForeignIndex + SpIndex, P: ForeignIndex + SpIndex>(
    cx: &Context,
    a: MatrixRef<'_>,
) -> Result<CsMatI<T, I, P>> {
    let by_columns = a.format() == Format::Csc;
    let (offsets, indices, values) = export_lines(cx, a, by_columns)?;
    if by_columns {
        CsMatBase::try_new_csc(a.shape(), offsets, indices, values)
    } else {
        CsMatBase::try_new(a.shape(), offsets, indices, values)
    }
    .map_err(refused)
}
