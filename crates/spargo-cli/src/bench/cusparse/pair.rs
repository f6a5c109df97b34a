//! cuSPARSE's products and sums of two sparse matrices.

use std::{ffi::c_int, ptr};

use anyhow::Result;
use spargo::{Array, Context, Dtype, Parts, Pattern, Storage};

use super::{Cusparse, Handle, Scalars, data_type, named};
use crate::bench::{
    pair::Pair,
    peer::{Attempt, call, pointer},
};

/// Each takes less memory and more time than the one before, so the first that succeeds is the best.
const ALGORITHMS: [(&str, c_int); 3] = [("default", DEFAULT), ("ALG2", 4), ("ALG3", 5)];
const DEFAULT: c_int = 0;
/// The share of the terms that the last one takes at a time.
const CHUNK: f32 = 0.2;

impl Cusparse {
    pub(super) fn pairs(&self, cx: &mut Context, pair: &Pair<'_>) -> Vec<Attempt> {
        if pair.is_sum {
            return vec![Attempt::new("csrgeam2", 0, pair.time(cx, |cx| self.sum(cx, pair)).map(|timed| timed.0))];
        }
        let mut attempts = Vec::<Attempt>::new();
        for (name, algorithm) in ALGORITHMS {
            if attempts.iter().all(|attempt| attempt.timing.is_err()) {
                attempts.push(Attempt::new(
                    name,
                    0,
                    pair.time(cx, |cx| self.product(cx, pair, algorithm)).map(|timed| timed.0),
                ));
            }
        }
        attempts
    }

    fn product(&self, cx: &Context, pair: &Pair<'_>, algorithm: c_int) -> Result<Parts<Array>> {
        let (shape, dtype, null) =
            ((pair.a.pattern.rows, pair.b.pattern.cols), pair.a.values.dtype(), ptr::null_mut::<std::ffi::c_void>());
        let (offsets, scalars) = (cx.allocate(Dtype::I32, shape.0 + 1)?, Scalars::new(dtype)?);
        let empty = Pattern::new(shape.0, shape.1, offsets.view(), pair.a.pattern.indices.slice(0..0)?);
        let handles = [
            self.csr(pair.a.pattern, pair.a.values)?,
            self.csr(pair.b.pattern, pair.b.values)?,
            self.csr(empty, pair.a.values.slice(0..0)?)?,
        ];
        let (_owners, [a, b, c], [one, zero]) =
            (handles.map(|matrix| self.owning("cusparseDestroySpMat", matrix)), handles, scalars.pointers());
        let (mut state, [mut first, mut second, mut third], [mut rows, mut cols, mut len]): (Handle, _, _) =
            (null, [0usize; 3], [0i64; 3]);
        // SAFETY: the signatures are the header's, and each buffer is as large as was asked for and outlives its use.
        unsafe {
            call!(self.library, "cusparseSpGEMM_createDescr", &mut state)?;
            let _state = self.owning("cusparseSpGEMM_destroyDescr", state);
            macro_rules! step {
                ($name:literal $(, $last:expr)*) => {
                    call!(self.library, concat!("cusparseSpGEMM_", $name), self.handle, DEFAULT, DEFAULT, one, a, b, zero, c, data_type(dtype), algorithm, state $(, $last)*)?
                };
            }
            step!("workEstimation", &mut first, null);
            let estimates = cx.allocate(Dtype::I8, first)?;
            step!("workEstimation", &mut first, pointer(&estimates)?);
            if algorithm == DEFAULT {
                step!("compute", &mut second, null);
            } else {
                step!("estimateMemory", CHUNK, &mut third, null, null);
                let buffer = cx.allocate(Dtype::I8, third)?;
                step!("estimateMemory", CHUNK, &mut third, pointer(&buffer)?, &mut second);
            }
            let buffer = cx.allocate(Dtype::I8, second)?;
            step!("compute", &mut second, pointer(&buffer)?);
            call!(self.library, "cusparseSpMatGetSize", c, &mut rows, &mut cols, &mut len)?;
            let (indices, values) = (cx.allocate(Dtype::I32, len as usize)?, cx.allocate(dtype, len as usize)?);
            call!(
                self.library,
                "cusparseCsrSetPointers",
                c,
                pointer(&offsets)?,
                pointer(&indices)?,
                pointer(&values)?
            )?;
            step!("copy");
            Ok(Parts::csr(shape, offsets, indices, values))
        }
    }

    fn sum(&self, cx: &Context, Pair { a, b, .. }: &Pair<'_>) -> Result<Parts<Array>> {
        let (shape, dtype, null) =
            ((a.pattern.rows, a.pattern.cols), a.values.dtype(), ptr::null_mut::<std::ffi::c_void>());
        let (offsets, scalars) = (cx.allocate(Dtype::I32, shape.0 + 1)?, Scalars::new(dtype)?);
        let [m, n, left, right] = [shape.0, shape.1, a.values.len(), b.values.len()].map(|count| count as c_int);
        let (a, b) = (a.try_map(|array| pointer(*array))?, b.try_map(|array| pointer(*array))?);
        let ([one, _], general, starts, mut bytes, mut len) =
            (scalars.pointers(), self.general, pointer(&offsets)?, 0usize, 0 as c_int);
        // SAFETY: the signatures are the header's, and each array is as large as was asked for.
        unsafe {
            macro_rules! step {
                ($name:literal, $values:expr, $indices:expr, $last:expr) => {
                    call!(
                        self.library,
                        &named(dtype, $name),
                        self.handle,
                        m,
                        n,
                        one,
                        general,
                        left,
                        a.values,
                        a.pattern.offsets,
                        a.pattern.indices,
                        one,
                        general,
                        right,
                        b.values,
                        b.pattern.offsets,
                        b.pattern.indices,
                        general,
                        $values,
                        starts,
                        $indices,
                        $last
                    )?
                };
            }
            step!("csrgeam2_bufferSizeExt", null, null, &mut bytes);
            let buffer = cx.allocate(Dtype::I8, bytes)?;
            call!(
                self.library,
                "cusparseXcsrgeam2Nnz",
                self.handle,
                m,
                n,
                general,
                left,
                a.pattern.offsets,
                a.pattern.indices,
                general,
                right,
                b.pattern.offsets,
                b.pattern.indices,
                general,
                starts,
                &mut len,
                pointer(&buffer)?
            )?;
            let (indices, values) = (cx.allocate(Dtype::I32, len as usize)?, cx.allocate(dtype, len as usize)?);
            step!("csrgeam2", pointer(&values)?, pointer(&indices)?, pointer(&buffer)?);
            Ok(Parts::csr(shape, offsets, indices, values))
        }
    }
}
