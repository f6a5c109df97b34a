//! The three ways to run a product, behind one call.

use spargo::{
    Context, MatrixRef, Op, Result, View,
    spmm::{self, Analysed, Batched, Operands, Packed},
    spmv::PlanInfo,
};

use crate::spmv::Mode;

/// A matrix that is ready to multiply in some mode.
#[allow(clippy::large_enum_variant, reason = "few are made, and none is moved often")]
pub enum Product<'a> {
    /// See [`Mode::OneShot`].
    OneShot(Op, MatrixRef<'a>),
    /// See [`Mode::Analysed`].
    Analysed(Analysed<'a>, View<'a>),
    /// See [`Mode::Packed`].
    Packed(Packed),
}

impl<'a> Product<'a> {
    /// Does whatever `mode` does ahead of its runs.
    pub fn new(cx: &Context, mode: Mode, op: Op, a: MatrixRef<'a>) -> Result<Self> {
        Ok(match mode {
            Mode::OneShot => Self::OneShot(op, MatrixRef::unvalidated(a.parts())?),
            Mode::Analysed(_) => Self::Analysed(Analysed::new(cx, op, a.pattern(cx)?)?, a.parts().values),
            Mode::Packed(options) => Self::Packed(Packed::new(cx, op, a, options)?),
        })
    }

    /// Multiplies each of `count` members of the operands.
    #[inline]
    pub fn run(&self, cx: &mut Context, count: usize, operands: Operands<'_>) -> Result<()> {
        match self {
            Self::OneShot(op, a) => spmm::one_shot(cx, *op, Batched::repeating(*a, count), operands),
            Self::Analysed(plan, values) => plan.run_batch(cx, *values, (count, 0), operands),
            Self::Packed(plan) => plan.run_batch(cx, count, operands),
        }
    }

    /// What its plan chose, if it has one.
    pub fn info(&self) -> Option<PlanInfo> {
        match self {
            Self::OneShot(..) => None,
            Self::Analysed(plan, _) => Some(plan.info()),
            Self::Packed(plan) => Some(plan.info()),
        }
    }
}
