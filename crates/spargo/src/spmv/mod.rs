//! `y = α·op(A)·x + β·y`, in three modes.
//!
//! | mode | what it keeps | when to use it |
//! | --- | --- | --- |
//! | [`one_shot`] | nothing | the pattern changes at every call |
//! | [`Analysed`] | what it learnt from the pattern | the caller owns the values, and changes them |
//! | [`Packed`] | a lossless copy in the fastest layout | one matrix serves many products |
//!
//! The type of `y` sets the arithmetic (f32 for a half type). The matrix and `x` may have any type that it holds
//! exactly. Each mode gives the same bits at every run, except on a GPU for one-shot products that read the
//! stored entries transposed: those with a transposed CSR, a plain CSC, or one triangle.

mod analysed;
mod one_shot;
mod packed;
mod partial;

pub use analysed::Analysed;
pub(crate) use one_shot::{Entries, Term, needs_wide_sums, tail, terms};
pub use one_shot::{one_shot, one_shot_needs};
pub use packed::Packed;
pub use partial::{dense_by_sparse, masked};
use spargo_core::Result;
pub use spargo_core::spmv::{PlanInfo, PlanOptions, Strategy};
use spargo_gpu::Gpu;

use crate::{View, ViewMut};

/// The dense side of a product: `Operands::new(x, y).scaled(alpha, beta)`.
pub type Operands<'a> = spargo_core::spmv::Operands<View<'a>, ViewMut<'a>>;

#[inline]
pub(crate) fn on_host(operands: Operands<'_>) -> Result<spargo_cpu::spmv::Operands<'_>> {
    operands.try_map(|x| x.0.on_host(), |y| y.0.on_host())
}

#[inline]
pub(crate) fn on_gpu<'a>(operands: Operands<'a>, gpu: &Gpu) -> Result<spargo_gpu::spmv::Operands<'a>> {
    operands.try_map(|x| x.0.on_gpu(gpu), |y| y.0.on_gpu(gpu))
}
