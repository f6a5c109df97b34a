//! `y = α·op(A)·x + β·y`, in three modes.
//!
//! | mode | what it keeps | when to use it |
//! | --- | --- | --- |
//! | [`one_shot`] | nothing | the pattern changes at every call |
//! | [`Analysed`] | what it learnt from the pattern | the caller owns the values, and changes them |
//! | [`Packed`] | a lossless copy in the fastest layout | one matrix serves many products |
//!
//! The type of `y` sets the arithmetic (f32 for a half type). The matrix and `x` may have any type that it holds
//! exactly. Each mode gives the same bits at every run, except for one-shot transposed products on a GPU.

mod analysed;
mod packed;

pub use analysed::Analysed;
pub use packed::Packed;
pub use spargo_core::spmv::{PlanInfo, PlanOptions, Strategy};
use spargo_core::{Dtype, Op, Result, Storage};
use spargo_gpu::Gpu;

use crate::{Context, CsrRef, Needs, View, ViewMut, context::Backend};

/// The dense side of a product: `Operands::new(x, y).scaled(alpha, beta)`.
pub type Operands<'a> = spargo_core::spmv::Operands<View<'a>, ViewMut<'a>>;

#[inline]
fn on_host(operands: Operands<'_>) -> Result<spargo_cpu::spmv::Operands<'_>> {
    operands.try_map(|x| x.0.on_host(), |y| y.0.on_host())
}

#[inline]
fn on_gpu<'a>(operands: Operands<'a>, gpu: &Gpu) -> Result<spargo_gpu::spmv::Operands<'a>> {
    operands.try_map(|x| x.0.on_gpu(gpu), |y| y.0.on_gpu(gpu))
}

/// Multiplies straight from the caller's arrays, with no analysis and no wait.
pub fn one_shot(cx: &mut Context, op: Op, a: CsrRef<'_>, operands: Operands<'_>) -> Result<()> {
    let a = a.parts();
    operands.check(op.shape(a.pattern.rows, a.pattern.cols), a.values.dtype())?;
    tracing::debug!("spmv one-shot: {op:?} of {} × {}, {:?}", a.pattern.rows, a.pattern.cols, a.values);
    match &mut cx.0 {
        Backend::Cpu(cpu) => {
            spargo_cpu::spmv::one_shot(cpu, op, a.try_map(|array| array.0.on_host())?, on_host(operands)?)
        }
        Backend::Gpu(stream, workspace) => {
            let (a, operands) = (a.try_map(|array| array.0.on_gpu(stream.gpu()))?, on_gpu(operands, stream.gpu())?);
            // SAFETY: a `CsrRef` has a checked layout, the operands were checked, and `y` is borrowed mutably.
            unsafe { spargo_gpu::spmv::one_shot(stream, workspace, op, a, operands) }
        }
    }
}

/// The workspace that [`one_shot`] needs for an output of type `y`. It follows from sizes alone.
pub fn one_shot_needs(cx: &Context, op: Op, a: CsrRef<'_>, y: Dtype) -> Result<Needs> {
    let Some(stream) = cx.stream() else { return Ok(Needs::default()) };
    let pattern = a.parts().pattern.try_map(|array| array.0.on_gpu(stream.gpu()))?;
    Ok(spargo_gpu::spmv::one_shot_workspace(stream, op, pattern, y))
}
