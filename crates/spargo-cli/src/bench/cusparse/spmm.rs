//! cuSPARSE's SpMM and SDDMM.

use std::{ffi::c_int, ptr};

use anyhow::Result;
use spargo::{Array, Context, Dtype, Order, Storage, View, spmm::Dense};

use super::{Cusparse, Handle, ROW_MAJOR, Scalars, data_type};
use crate::bench::{
    clock::Timing,
    peer::{Attempt, Cleanup, call, check, pointer},
    wide::Wide,
};

/// A name, whether it is preprocessed, and its number.
type Algorithm = (&'static str, bool, c_int);

const SPMM: [Algorithm; 4] =
    [("default", false, 0), ("CSR_ALG1", true, 4), ("CSR_ALG2", true, 6), ("CSR_ALG3", true, 12)];
const SDDMM: [Algorithm; 2] = [("default", false, 0), ("preprocessed", true, 0)];

impl Cusparse {
    pub(super) fn wide_products(&self, cx: &mut Context, case: &mut Wide<'_>) -> Vec<Attempt> {
        let algorithms = if case.op.is_some() { &SPMM[..] } else { &SDDMM };
        algorithms
            .iter()
            .map(|&algorithm| Attempt::new(algorithm.0, algorithm.1.into(), self.time_wide(cx, case, algorithm)))
            .collect()
    }

    pub(super) fn dense(
        &self,
        matrix: Dense<View<'_>>,
        order: Order,
    ) -> Result<(Handle, Cleanup<impl FnMut() + use<'_>>)> {
        let (mut handle, leading) = (ptr::null_mut(), matrix.strides.0.max(matrix.strides.1) as i64);
        let order = ROW_MAJOR - c_int::from(order == Order::ColumnMajor);
        // SAFETY: the signature is the header's, and `handle` is a live output.
        unsafe {
            call!(
                self.library,
                "cusparseCreateDnMat",
                &mut handle,
                matrix.rows as i64,
                matrix.cols as i64,
                leading,
                pointer(matrix.data)?,
                data_type(matrix.data.dtype()),
                order
            )
        }?;
        Ok((handle, self.owning("cusparseDestroyDnMat", handle)))
    }

    fn time_wide(
        &self,
        cx: &mut Context,
        case: &mut Wide<'_>,
        (_, preprocesses, algorithm): Algorithm,
    ) -> Result<Timing> {
        let (a, sum) =
            (self.csr(case.a.pattern.map(Array::view), case.a.values.view())?, case.a.values.dtype().accumulator());
        let (_a, (b, _b), (c, _c)) = (
            self.owning("cusparseDestroySpMat", a),
            self.dense(case.b.with(case.b.data.view()), case.order)?,
            self.dense(case.c.with(case.c.data.view()), case.order)?,
        );
        // The two routines differ only in which of their matrices is the sparse one.
        let (routine, ops, [left, right, result]) = match case.op {
            Some(op) => ("cusparseSpMM", [op as c_int, 0], [a, b, c]),
            None => ("cusparseSDDMM", [0, 1], [b, c, a]),
        };
        let scalars = Scalars::new(sum)?;
        let [one, zero] = scalars.pointers();
        let step = |suffix: &str| -> Result<_> {
            let name = format!("{routine}{suffix}");
            // SAFETY: the three steps differ only in what their last pointer points to.
            let function = *unsafe {
                self.library.get::<unsafe extern "C" fn(_, _, _, _, _, _, _, _, _, _, Handle) -> c_int>(name.as_str())
            }?;
            Ok(move |last| {
                // SAFETY: the descriptors and scalars are live, and each caller passes what its step needs last.
                check(&name, unsafe {
                    function(
                        self.handle,
                        ops[0],
                        ops[1],
                        one,
                        left,
                        right,
                        zero,
                        result,
                        data_type(sum),
                        algorithm,
                        last,
                    )
                })
            })
        };
        let mut bytes = 0usize;
        step("_bufferSize")?(ptr::from_mut(&mut bytes).cast())?;
        let buffer = cx.zeros(Dtype::I8, bytes)?;
        let (workspace, multiply) = (pointer(&buffer)?, step("")?);
        if preprocesses && let Err(error) = step("_preprocess")?(workspace) {
            tracing::info!("not preprocessed: {error}");
        }
        // It does not promise that SDDMM with β = 0 ignores the old values.
        Ok(case.time(cx, case.op.is_some(), |_, _| multiply(workspace))?.0)
    }
}
