//! Each format's validator names what is wrong, and finds how orderly the entries are.

use anyhow::Result;
use spargo::{Base, Block, Context, Device, HostVec, Layout, Matrix, Parts, Sortedness, Symmetry, Triangle};

use crate::{list_checks, refused, same};

list_checks! {
    All: every_format_is_validated, sortedness_is_found;
}

/// A 3 × 4 matrix with plenty of values.
fn upload(cx: &Context, layout: Layout<&[i32]>, base: Base) -> spargo::Result<Matrix> {
    let layout = layout.map(|_, array| HostVec::from(array.to_vec()));
    Matrix::upload(cx, Parts::new((3, 4), layout, vec![1.0; 16]).in_base(base).view())
}

fn every_format_is_validated(device: &Device) -> Result<()> {
    let (cx, block) = (&Context::new(device)?, Block::new(2, 3));
    let cases: [(Layout<&[i32]>, &str); 18] = [
        (
            Layout::Csc { offsets: &[0, 0, 0, 0, 1], indices: &[3] },
            "indices[0] is 3, but must be one of 3 rows in base 0",
        ),
        (Layout::Csc { offsets: &[0, 0, 0, 0], indices: &[] }, "4 columns need 5 offsets, not 4"),
        (Layout::Coo { rows: &[0, 3], cols: &[0, 0] }, "rows[1] is 3, but must be one of 3 rows"),
        (Layout::Coo { rows: &[0, 2], cols: &[-1, 0] }, "cols[0] is -1"),
        (Layout::Coo { rows: &[0, 2], cols: &[0] }, "2 row indices need 2 column indices, not 1"),
        (Layout::CooPairs { pairs: &[0, 3, 2, 4] }, "pairs[3] is 4, but must be one of 4 columns"),
        (Layout::CooPairs { pairs: &[0, 3, 2] }, "2 pairs need 4 indices, not 3"),
        (Layout::Bsr { block, offsets: &[0, 1, 1], indices: &[2] }, "must be one of 2 block columns"),
        (Layout::Bsr { block, offsets: &[0, 2, 3], indices: &[0, 1, 0] }, "18 entries, but there are 16 values"),
        (Layout::Bsr { block: Block::new(0, 1), offsets: &[0], indices: &[] }, "needs sizes from 1"),
        (Layout::Bsc { block, offsets: &[0, 1, 0], indices: &[0] }, "offsets[2] is 0, but must be at least"),
        (
            Layout::Ell { width: 1, indices: &[-1, -2, 0] },
            "indices[1] is -2, but must be one of 4 columns in base 0, or -1",
        ),
        (Layout::Ell { width: 2, indices: &[0; 3] }, "3 rows need 6 indices, not 3"),
        (
            Layout::SlicedEll { height: 2, offsets: &[0, 2, 5], indices: &[0; 5] },
            "offsets[2] is 5, but must be at least the offset before it, 2, and past it by a multiple of 2",
        ),
        (
            Layout::BlockedEll { size: 2, width: 1, indices: &[1, 2] },
            "indices[1] is 2, but must be one of 2 block columns",
        ),
        (Layout::Hyb { width: 1, indices: &[0; 3], rows: &[3], cols: &[0] }, "rows[0] is 3"),
        (Layout::Dense { first: 1, strides: (-1, 3) }, "do not lie in an array"),
        (Layout::Vector { indices: &[0] }, "a vector has one row or one column"),
    ];
    cases.into_iter().try_for_each(|(layout, words)| refused(upload(cx, layout, Base::Zero), words))?;
    refused(
        upload(cx, Layout::Dense { first: 5, strides: (4, 1) }, Base::Zero),
        "17 entries, but there are 16 values",
    )?;
    refused(
        upload(cx, Layout::Coo { rows: &[1, 0], cols: &[1, 1] }, Base::One),
        "rows[1] is 0, but must be one of 3 rows in base 1",
    )?;
    refused(
        Matrix::upload(cx, Parts::vector(3, &[3][..], &[1.0][..])),
        "indices[0] is 3, but must be one of 3 elements",
    )?;
    refused(Matrix::upload(cx, Parts::coo((2, 2), &[0][..], &[0i64][..], &[1.0][..])), "both i32 and i64")?;
    let oblong = Parts::coo((1, 2), &[0][..], &[0][..], &[1.0][..]).with_symmetry(Symmetry::Symmetric(Triangle::Lower));
    refused(Matrix::upload(cx, oblong), "one triangle cannot stand for a matrix of 1 × 2")
}

fn sortedness_is_found(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let cases: [(Layout<&[i32]>, Sortedness); 7] = [
        (Layout::Csr { offsets: &[0, 2, 2, 4], indices: &[1, 3, 3, 0, 0] }, Sortedness::Grouped),
        (Layout::Csr { offsets: &[0, 2, 2, 3], indices: &[1, 3, 3, 0, 0] }, Sortedness::Canonical),
        (Layout::Csr { offsets: &[0, 1, 3, 5], indices: &[3, 0, 0, 0, 1] }, Sortedness::Sorted),
        (Layout::Coo { rows: &[0, 0, 2], cols: &[1, 3, 0] }, Sortedness::Canonical),
        (Layout::Coo { rows: &[0, 0, 2], cols: &[1, 1, 0] }, Sortedness::Sorted),
        (Layout::CooPairs { pairs: &[0, 1, 0, 0] }, Sortedness::Grouped),
        (Layout::CooPairs { pairs: &[1, 0, 0, 1] }, Sortedness::Unordered),
    ];
    cases.into_iter().try_for_each(|(layout, expected)| {
        same(upload(cx, layout, Base::Zero)?.view().pattern(cx)?.sortedness(), expected, layout)
    })
}
