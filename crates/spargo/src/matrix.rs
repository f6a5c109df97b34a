//! A CSR matrix that owns its arrays, and so can pack itself.

use std::{
    fmt,
    sync::{Mutex, OnceLock, PoisonError},
};

use spargo_core::{Csr, Dtype, Error, HostSlice, Op, Result, Storage};

use crate::{
    Array, Context, CsrRef,
    spmv::{self, Operands, Packed, PlanOptions},
};

/// The plan of one op.
#[derive(Default)]
struct Slot {
    plan: OnceLock<Packed>,
    /// Held while packing, so that threads do it once. It says whether the last attempt ran out of memory.
    lacked_memory: Mutex<bool>,
}

/// A validated CSR matrix that owns its arrays. It packs itself for each op on first use.
pub struct CsrMatrix {
    parts: Csr<Array>,
    nnz: usize,
    slots: [Slot; 3],
}

impl CsrMatrix {
    /// Takes arrays of the context's device, and validates them there.
    pub fn new(cx: &Context, parts: Csr<Array>) -> Result<Self> {
        let nnz = CsrRef::new(cx, parts.map(Array::view))?.parts().values.len();
        Ok(Self { parts, nnz, slots: Default::default() })
    }

    /// Copies host arrays to the context's device, and validates them there.
    pub fn upload(cx: &Context, parts: Csr<HostSlice<'_>>) -> Result<Self> {
        Self::new(cx, parts.try_map(|array| cx.upload(*array))?)
    }

    /// The rows and the columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.parts.pattern.rows, self.parts.pattern.cols)
    }

    /// The number of entries.
    pub fn nnz(&self) -> usize {
        self.nnz
    }

    /// The type of the values.
    pub fn dtype(&self) -> Dtype {
        self.parts.values.dtype()
    }

    /// Borrows the arrays.
    pub fn as_ref(&self) -> CsrRef<'_> {
        CsrRef::revisited(self.parts.map(Array::view), self.nnz)
    }

    /// Gives the arrays back.
    pub fn into_parts(self) -> Csr<Array> {
        self.parts
    }

    /// A real matrix's adjoint is its transpose.
    #[inline]
    fn slot(&self, op: Op) -> (Op, &Slot) {
        let op = if op == Op::Adjoint && !self.dtype().is_complex() { Op::Transpose } else { op };
        (op, &self.slots[op as usize])
    }

    /// Packs the matrix for `op` now, if it is not packed yet, and returns the plan.
    pub fn prepare(&self, cx: &Context, op: Op) -> Result<&Packed> {
        let (op, slot) = self.slot(op);
        let mut lacked_memory = slot.lacked_memory.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = slot.plan.get() {
            return Ok(plan);
        }
        let packed = Packed::new(cx, op, self.as_ref(), PlanOptions::default());
        *lacked_memory = matches!(packed, Err(Error::OutOfMemory { .. }));
        packed.map(|plan| slot.plan.get_or_init(|| plan))
    }

    /// The plan for `op`, unless now is no time to make one.
    fn plan(&self, cx: &Context, op: Op) -> Result<Option<&Packed>> {
        let unpacked = |reason| {
            tracing::warn!("the matrix is not packed, because {reason}: running one-shot");
            Ok(None)
        };
        if cx.stream().map_or(Ok(false), |stream| stream.is_capturing())? {
            return unpacked("a graph is being captured");
        }
        // Only `prepare` tries again, so that products do not each pay for a failed attempt.
        if *self.slot(op).1.lacked_memory.lock().unwrap_or_else(PoisonError::into_inner) {
            return Ok(None);
        }
        match self.prepare(cx, op) {
            Err(Error::OutOfMemory { .. }) => unpacked("memory is short"),
            plan => plan.map(Some),
        }
    }

    /// `y = α·op(A)·x + β·y`, packed. Unprepared under graph capture, or with no memory to pack, it runs one-shot.
    pub fn spmv(&self, cx: &mut Context, op: Op, operands: Operands<'_>) -> Result<()> {
        if let Some(plan) = self.slot(op).1.plan.get() {
            return plan.run(cx, operands);
        }
        operands.check(op.shape(self.shape().0, self.shape().1), self.dtype())?;
        match self.plan(cx, op)? {
            Some(plan) => plan.run(cx, operands),
            None => spmv::one_shot(cx, op, self.as_ref(), operands),
        }
    }
}

impl fmt::Debug for CsrMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CsrMatrix").field(&self.parts).finish()
    }
}
