//! MKL's products and sums of two sparse matrices.

use std::{ffi::c_int, ptr, slice};

use anyhow::Result;
use spargo::{Context, Parts, Scalar, View};

use super::{Handle, Mkl, NON_TRANSPOSE, named};
use crate::bench::{
    clock::{self, Timing},
    pair::Pair,
    peer::call,
};

impl Mkl {
    pub(super) fn time_pair<T: Scalar>(&self, cx: &mut Context, pair: &Pair<'_>) -> Result<Timing> {
        let ((a, _a), (b, _b), add) = (self.matrix(pair.a)?, self.matrix(pair.b)?, named(T::DTYPE, "add")?);
        let make = || {
            let mut c: Handle = ptr::null_mut();
            // SAFETY: the signatures are the header's, and the operands' arrays outlive their handles.
            unsafe {
                if pair.is_sum {
                    call!(self.library, &add, NON_TRANSPOSE, a, 1.cast::<T>(), b, &mut c)
                } else {
                    call!(self.library, "mkl_sparse_spmm", NON_TRANSPOSE, a, b, &mut c)
                }?;
                let owner = self.owning(c);
                call!(self.library, "mkl_sparse_order", c).map(|()| (c, owner))
            }
        };
        let (c, owner) = make()?;
        let ([mut base, mut rows, mut cols], [mut starts, mut ends, mut indices], mut values) =
            ([0 as c_int; 3], [ptr::null::<c_int>(); 3], ptr::null::<T>());
        // SAFETY: the signature is the header's, and the arrays that it gives live as long as the handle.
        unsafe {
            call!(
                self.library,
                &named(T::DTYPE, "export_csr")?,
                c,
                &mut base,
                &mut rows,
                &mut cols,
                &mut starts,
                &mut ends,
                &mut indices,
                &mut values
            )?;
            let offsets = [&[*starts][..], slice::from_raw_parts(ends, rows as usize)].concat();
            let len = offsets[rows as usize] as usize;
            pair.verify(
                cx,
                Parts::<View<'_>>::csr(
                    (rows as usize, cols as usize),
                    &offsets,
                    slice::from_raw_parts(indices, len),
                    slice::from_raw_parts(values, len),
                ),
            )?;
        }
        drop(owner);
        clock::wall(cx, |_| make().map(drop))
    }
}
