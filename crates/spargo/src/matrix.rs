//! A matrix that owns its arrays, and so can pack itself.

use std::{
    fmt,
    sync::{Mutex, OnceLock, PoisonError},
};

use spargo_core::{Dtype, Error, Format, HostSlice, HostVec, Op, Parts, Result, Role, Sortedness, Storage};

use crate::{
    Array, Context, MatrixRef, PatternRef, ViewMut,
    spmm::{self, Dense},
    spmv::{self, Operands, Packed, PlanOptions},
};

/// The plan of one operation and op.
struct Slot<P> {
    plan: OnceLock<P>,
    /// Held while packing, so that threads do it once. It says whether the last attempt ran out of memory.
    lacked_memory: Mutex<bool>,
}

impl<P> Default for Slot<P> {
    fn default() -> Self {
        Self { plan: OnceLock::new(), lacked_memory: Mutex::new(false) }
    }
}

impl<P> Slot<P> {
    fn prepare(&self, pack: impl FnOnce() -> Result<P>) -> Result<&P> {
        let mut lacked_memory = self.lacked_memory.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        let packed = pack();
        *lacked_memory = matches!(packed, Err(Error::OutOfMemory { .. }));
        packed.map(|plan| self.plan.get_or_init(|| plan))
    }

    /// The plan, unless now is no time to make one.
    fn plan(&self, cx: &Context, pack: impl FnOnce() -> Result<P>) -> Result<Option<&P>> {
        let unpacked = |reason| {
            tracing::warn!("the matrix is not packed, because {reason}: running one-shot");
            Ok(None)
        };
        if let Some(plan) = self.plan.get() {
            return Ok(Some(plan));
        }
        if cx.is_capturing()? {
            return unpacked("a graph is being captured");
        }
        // Only `prepare` tries again, so that products do not each pay for a failed attempt.
        if *self.lacked_memory.lock().unwrap_or_else(PoisonError::into_inner) {
            return Ok(None);
        }
        match self.prepare(pack) {
            Err(Error::OutOfMemory { .. }) => unpacked("memory is short"),
            plan => plan.map(Some),
        }
    }
}

#[derive(Default)]
struct Slots {
    spmv: Slot<Packed>,
    spmm: Slot<spmm::Packed>,
}

/// A validated matrix of any format that owns its arrays. It packs itself for each op on first use.
///
/// [`Matrix::view`] has the operations other than products.
pub struct Matrix {
    parts: Parts<Array>,
    /// The indices that are in use, if that may be fewer than there are.
    used: usize,
    sortedness: Sortedness,
    slots: Box<[Slots; Op::ALL.len()]>,
}

impl Matrix {
    /// Takes arrays of the context's device, and validates them there.
    pub fn new(cx: &Context, parts: impl Into<Parts<Array>>) -> Result<Self> {
        let parts = parts.into();
        let pattern = MatrixRef::new(cx, parts.map(Array::view))?.pattern;
        let mut used = 0;
        pattern
            .structure
            .layout
            .map(|role, array| used = used.max(if role == Role::Indices { array.len() } else { 0 }));
        Ok(Self { used, sortedness: pattern.sortedness, parts, slots: Default::default() })
    }

    /// A copy of a pattern, which is not validated again, with a value for each of its entries.
    pub fn from_pattern(cx: &Context, pattern: PatternRef<'_>, values: Array) -> Result<Self> {
        cx.check_place(values.view())?;
        if values.len() != pattern.nnz() {
            return Err(Error::Shape(format!("the pattern stores {} values, not {}", pattern.nnz(), values.len())));
        }
        let layout = pattern.structure.layout.try_map(|_, array| cx.duplicate(array))?;
        Ok(Self::trusted(Parts { structure: pattern.structure.with(layout), values }, pattern.sortedness))
    }

    /// For arrays that Spargo made.
    pub(crate) fn trusted(parts: Parts<Array>, sortedness: Sortedness) -> Self {
        Self { parts, used: usize::MAX, sortedness, slots: Default::default() }
    }

    /// Copies host arrays to the context's device, and validates them there.
    pub fn upload<'a>(cx: &Context, parts: impl Into<Parts<HostSlice<'a>>>) -> Result<Self> {
        Self::new(cx, parts.into().try_map(|array| cx.upload(array))?)
    }

    /// Waits for the context's work, and copies the arrays to the host.
    pub fn download(&self, cx: &Context) -> Result<Parts<HostVec>> {
        self.view().parts().try_map(|array| cx.download(array))
    }

    /// The rows and the columns.
    pub fn shape(&self) -> (usize, usize) {
        self.parts.structure.shape()
    }

    /// The number of values that it stores, padding included.
    pub fn nnz(&self) -> usize {
        self.view().nnz()
    }

    /// The type of the values.
    pub fn dtype(&self) -> Dtype {
        self.parts.values.dtype()
    }

    /// The format that it is in.
    pub fn format(&self) -> Format {
        self.parts.structure.layout.format()
    }

    /// Borrows the arrays.
    pub fn view(&self) -> MatrixRef<'_> {
        MatrixRef::revisited(self.parts.map(Array::view), self.used, self.sortedness)
    }

    /// The values, to change. It drops its plans, and packs again at the next product.
    pub fn values_mut(&mut self) -> ViewMut<'_> {
        *self.slots = Default::default();
        self.parts.values.view_mut()
    }

    /// Gives the arrays back.
    pub fn into_parts(self) -> Parts<Array> {
        self.parts
    }

    /// A real matrix is its own conjugate.
    #[inline]
    fn slot(&self, op: Op) -> (Op, &Slots) {
        let op = Op::new(op.transposes(), op.conjugates() && self.dtype().is_complex());
        (op, &self.slots[op as usize])
    }

    /// Packs the matrix for SpMV with `op` now, if it is not packed yet, and returns the plan.
    pub fn prepare(&self, cx: &Context, op: Op) -> Result<&Packed> {
        let (op, slots) = self.slot(op);
        slots.spmv.prepare(|| Packed::new(cx, op, self.view(), PlanOptions::default()))
    }

    /// As [`Matrix::prepare`], for SpMM. A matrix that lies by the rows of `op(A)` needs no plan.
    pub fn prepare_spmm(&self, cx: &Context, op: Op) -> Result<Option<&spmm::Packed>> {
        let ((op, slots), is_direct) = (self.slot(op), spmm::is_direct(op, self.view())?);
        (!is_direct)
            .then(|| slots.spmm.prepare(|| spmm::Packed::new(cx, op, self.view(), PlanOptions::default())))
            .transpose()
    }

    /// `C = α·op(A)·B + β·C`, packed as for [`Matrix::spmv`].
    pub fn spmm(&self, cx: &mut Context, op: Op, operands: spmm::Operands<'_>) -> Result<()> {
        let ((op, slots), a) = (self.slot(op), self.view());
        operands.check(op.shape(self.shape().0, self.shape().1), self.dtype(), 1)?;
        if let spmm::Operands { alpha, b: b @ Dense { cols: 1, conjugates: false, .. }, beta, .. } = operands {
            return self.spmv(cx, op, Operands { alpha, x: b.column(), beta, y: operands.c.column() });
        }
        let plan = (!spmm::is_direct(op, a)?)
            .then(|| slots.spmm.plan(cx, || spmm::Packed::new(cx, op, a, PlanOptions::default())));
        match plan.transpose()?.flatten() {
            Some(plan) => plan.run(cx, operands),
            None => spmm::one_shot(cx, op, a, operands),
        }
    }

    /// `y = α·op(A)·x + β·y`, packed. Unprepared under graph capture, or with no memory to pack, it runs one-shot.
    pub fn spmv(&self, cx: &mut Context, op: Op, operands: Operands<'_>) -> Result<()> {
        let (op, Slots { spmv: slot, .. }) = self.slot(op);
        if let Some(plan) = slot.plan.get() {
            return plan.run(cx, operands);
        }
        operands.check(op.shape(self.shape().0, self.shape().1), self.dtype())?;
        match slot.plan(cx, || Packed::new(cx, op, self.view(), PlanOptions::default()))? {
            Some(plan) => plan.run(cx, operands),
            None => spmv::one_shot(cx, op, self.view(), operands),
        }
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Matrix").field(&self.parts).finish()
    }
}
