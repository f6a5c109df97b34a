//! cuSPARSE's products.

use std::{ffi::c_int, ptr};

use anyhow::{Result, bail};
use spargo::{Context, Dtype, Layout, MatrixRef, Storage};

use super::{
    BASE_ZERO, BY_ROWS, Cusparse, Handle, ROW_MAJOR, Scalars, data_type, index_type, named, sliced_ell::SlicedEll,
};
use crate::bench::{
    case::Case,
    clock::Timing,
    peer::{Attempt, call, check, pointer},
};

const DEFAULT: c_int = 0;
const CSR_ALG1: c_int = 2;
const CSR_ALG2: c_int = 3;
const SELL_ALG1: c_int = 5;
/// The heights of slice that are tried.
const SLICE_HEIGHTS: [usize; 2] = [32, 128];

impl Cusparse {
    pub(super) fn products(&self, cx: &mut Context, case: &mut Case<'_>) -> Vec<Attempt> {
        if let Some(blocks) = case.blocks.take() {
            let attempts = [("bsrmv", false), ("SpMV", true)]
                .map(|(name, is_generic)| Attempt::new(name, 0, self.time_blocks(cx, case, blocks.view(), is_generic)));
            return attempts.to_vec();
        }
        let csr = [("default", 0, DEFAULT), ("CSR_ALG1", 1, CSR_ALG1), ("CSR_ALG2", 1, CSR_ALG2)];
        let mut attempts =
            csr.map(|(name, mode, algorithm)| Attempt::new(name, mode, self.time_csr(cx, case, algorithm))).to_vec();
        attempts.extend(
            SLICE_HEIGHTS.map(|height| Attempt::new(format!("SELL-{height}"), 2, self.time_sliced(cx, case, height))),
        );
        attempts
    }

    fn time_blocks(&self, cx: &mut Context, case: &mut Case<'_>, a: MatrixRef<'_>, is_generic: bool) -> Result<Timing> {
        let Layout::Bsr { block, offsets, indices } = a.parts().structure.layout else { bail!("not BSR") };
        let (size, dtype, mut matrix) = (block.height, a.dtype(), ptr::null_mut());
        let [rows, cols, blocks, size] =
            [a.shape().0 / size, a.shape().1 / size, indices.len(), size].map(|count| count as c_int);
        let (types, offsets, indices, values) =
            (index_type(&indices), pointer(offsets)?, pointer(indices)?, pointer(a.parts().values)?);
        let scalars = Scalars::new(dtype)?;
        let ([one, zero], name) = (scalars.pointers(), named(dtype, "bsrmv"));
        let (x, y) = (pointer(&case.vectors.x)?, pointer(&case.vectors.y)?);
        // SAFETY: the signatures are the header's, and the arrays outlive the descriptor and the calls.
        unsafe {
            if is_generic {
                let [rows, cols, blocks, size] = [rows, cols, blocks, size].map(i64::from);
                call!(
                    self.library,
                    "cusparseCreateBsr",
                    &mut matrix,
                    rows,
                    cols,
                    blocks,
                    size,
                    size,
                    offsets,
                    indices,
                    values,
                    types,
                    types,
                    BASE_ZERO,
                    data_type(dtype),
                    ROW_MAJOR
                )?;
                return self.time(cx, case, matrix, DEFAULT);
            }
            let multiply = || {
                call!(
                    self.library,
                    &name,
                    self.handle,
                    BY_ROWS,
                    DEFAULT,
                    rows,
                    cols,
                    blocks,
                    one,
                    self.general,
                    values,
                    offsets,
                    indices,
                    size,
                    x,
                    zero,
                    y
                )
            };
            Ok(case.vectors.time(cx, |_, _, _| multiply())?.0)
        }
    }

    fn time_csr(&self, cx: &mut Context, case: &mut Case<'_>, algorithm: c_int) -> Result<Timing> {
        let a = case.a.map(spargo::Array::view);
        let matrix = self.csr(a.pattern, a.values)?;
        self.time(cx, case, matrix, algorithm)
    }

    fn time_sliced(&self, cx: &mut Context, case: &mut Case<'_>, height: usize) -> Result<Timing> {
        let sliced = SlicedEll::new(case.host, height)?;
        let (offsets, indices) = (cx.upload(&sliced.offsets[..])?, cx.upload(&sliced.indices[..])?);
        let (mut matrix, pattern, values) = (ptr::null_mut(), &case.a.pattern, cx.upload(sliced.values.view())?);
        // SAFETY: the signature is the header's, and the arrays outlive the descriptor.
        unsafe {
            call!(self.library, "cusparseCreateSlicedEll", &mut matrix => *mut Handle, pattern.rows as i64 => i64,
                pattern.cols as i64 => i64, case.a.values.len() as i64 => i64, values.len() as i64 => i64,
                height as i64 => i64, pointer(&offsets)? => Handle, pointer(&indices)? => Handle,
                pointer(&values)? => Handle, index_type(&offsets) => c_int, index_type(&indices) => c_int,
                BASE_ZERO => c_int, data_type(values.dtype()) => c_int)
        }?;
        self.time(cx, case, matrix, SELL_ALG1)
    }

    /// Times the product with `matrix`, and destroys it. All but the default algorithm are preprocessed.
    fn time(&self, cx: &mut Context, case: &mut Case<'_>, matrix: Handle, algorithm: c_int) -> Result<Timing> {
        type Step = unsafe extern "C" fn(
            Handle,
            c_int,
            *const u8,
            Handle,
            Handle,
            *const u8,
            Handle,
            c_int,
            c_int,
            Handle,
        ) -> c_int;
        let _matrix = self.owning("cusparseDestroySpMat", matrix);
        let ((x, _x), (y, _y)) = (self.vector(case.vectors.x.view())?, self.vector(case.vectors.y.view())?);
        let (dtype, op) = (case.a.values.dtype(), case.op as c_int);
        let scalars = Scalars::new(dtype)?;
        let [one, zero] = scalars.pointers();
        let step = |name: &'static str| -> Result<_> {
            // SAFETY: the three steps differ only in what their last pointer points to.
            let function = *unsafe { self.library.get::<Step>(name) }?;
            Ok(move |last| {
                // SAFETY: the descriptors and scalars are live, and each caller passes what its step needs last.
                check(name, unsafe {
                    function(self.handle, op, one, matrix, x, zero, y, data_type(dtype), algorithm, last)
                })
            })
        };
        let mut bytes = 0usize;
        step("cusparseSpMV_bufferSize")?(ptr::from_mut(&mut bytes).cast())?;
        let buffer = cx.zeros(Dtype::I8, bytes)?;
        let (workspace, multiply) = (pointer(&buffer)?, step("cusparseSpMV")?);
        if algorithm != DEFAULT {
            // Versions before 12.3 have no such step, and some formats do not take it.
            if let Err(error) = step("cusparseSpMV_preprocess").and_then(|preprocess| preprocess(workspace)) {
                tracing::info!("not preprocessed: {error}");
            }
        }
        Ok(case.vectors.time(cx, |_, _, _| multiply(workspace))?.0)
    }
}
