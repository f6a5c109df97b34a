//! A plan over a borrowed pattern.

use spargo_core::{Dtype, Error, Op, Result, Storage};

use super::{Operands, PlanInfo, PlanOptions, on_gpu, on_host};
use crate::{Context, Needs, PatternRef, View, array::Place, context::Backend};

/// What was learnt from a pattern, which it borrows. Each run reads the caller's values afresh.
pub struct Analysed<'a> {
    op: Op,
    pattern: PatternRef<'a>,
    plan: Place<spargo_cpu::spmv::Analysis, spargo_gpu::spmv::Analysis>,
}

impl<'a> Analysed<'a> {
    /// Studies `pattern` for products with `op`, and waits for that.
    pub fn new(cx: &Context, op: Op, pattern: PatternRef<'a>, options: PlanOptions) -> Result<Self> {
        if let Some(strategy) = options.strategy.filter(|strategy| strategy.is_sliced()) {
            return Err(Error::Argument(format!("{strategy:?} moves the values, so it needs a packed plan")));
        }
        let parts = pattern.parts();
        let plan = match &cx.0 {
            Backend::Cpu(cpu) => {
                let parts = parts.try_map(|array| array.0.on_host())?;
                Place::Host(spargo_cpu::spmv::Analysis::new(cpu, parts, op.transposes(), options)?)
            }
            Backend::Gpu(stream, _) => {
                let parts = parts.try_map(|array| array.0.on_gpu(stream.gpu()))?;
                // SAFETY: a `PatternRef` is valid, and has no indices past its last offset.
                Place::Gpu(stream.gpu(), unsafe {
                    spargo_gpu::spmv::Analysis::new(stream, parts, op.transposes(), options)
                }?)
            }
        };
        let analysed = Self { op, pattern, plan };
        tracing::info!("spmv analysed {op:?} of {} × {}: {}", parts.rows, parts.cols, analysed.info());
        Ok(analysed)
    }

    /// What it chose, and why.
    pub fn info(&self) -> &PlanInfo {
        self.plan.as_ref().either(|plan| plan.info(), |plan| plan.info())
    }

    /// The workspace that a run needs for an output of type `y`.
    pub fn needs(&self, y: Dtype) -> Needs {
        self.plan.as_ref().either(|_| Needs::default(), |plan| plan.workspace(y))
    }

    /// Multiplies with these values, which are in the order of the pattern's entries whatever the op.
    pub fn run<'v>(&self, cx: &mut Context, values: impl Into<View<'v>>, operands: Operands<'_>) -> Result<()> {
        let values: View<'v> = values.into();
        let (op, a) = (self.op, self.pattern.with_values(values)?.parts());
        operands.check(op.shape(a.pattern.rows, a.pattern.cols), a.values.dtype())?;
        tracing::debug!("spmv analysed: {op:?} of {} × {}, {:?}", a.pattern.rows, a.pattern.cols, self.info().strategy);
        match &mut cx.0 {
            Backend::Cpu(cpu) => {
                self.plan.as_ref().on_host()?.run(cpu, op, a.try_map(|array| array.0.on_host())?, on_host(operands)?)
            }
            Backend::Gpu(stream, workspace) => {
                let gpu = stream.gpu();
                let (plan, a) = (self.plan.as_ref().on_gpu(gpu)?, a.try_map(|array| array.0.on_gpu(gpu))?);
                // SAFETY: the pattern is still borrowed, the operands were checked, and `y` is borrowed mutably.
                unsafe { plan.run(stream, workspace, op, a, on_gpu(operands, gpu)?) }
            }
        }
    }
}
