//! A plan that owns a copy of the matrix.

use spargo_core::{Dtype, Error, Op, Result, Storage};

use super::{Operands, PlanInfo, PlanOptions, on_gpu, on_host};
use crate::{
    Array, Context, MatrixRef, Needs, View,
    array::Place,
    borrowed::leading_values,
    context::Backend,
    convert::{Source, Transfer},
};

/// A lossless copy of `op(A)` in the layout that runs fastest.
pub struct Packed {
    /// The op of the lines that were packed.
    op: Op,
    /// That of `op(A)`.
    shape: (usize, usize),
    nnz: usize,
    dtype: Dtype,
    is_updatable: bool,
    /// For updates, where the values are not in the order of the lines that were packed.
    transfer: Option<Transfer>,
    plan: Place<spargo_cpu::spmv::PackedMatrix, spargo_gpu::spmv::PackedMatrix>,
}

impl Packed {
    /// Packs `a` for products with `op`, and waits for that.
    pub fn new(cx: &Context, given: Op, matrix: MatrixRef<'_>, options: PlanOptions) -> Result<Self> {
        // Every element of a dense matrix is an entry, as in the other modes.
        let source = Source { nonzero: None, ..matrix.source(cx)? };
        let lines = source.read(cx, given.transposes())?;
        let (a, op) = (lines.view(), given.then(Op::new(lines.by_columns, false)));
        let positions = || Source { values: None, ..source }.read(cx, given.transposes())?.csr.values.into_owned(cx);
        let transfer = (options.updatable && !source.keeps_order()).then(positions).transpose()?;
        let transfer = transfer.map(|sources| Transfer::of_lines(sources, &source.pattern.structure));
        let plan = match &cx.0 {
            Backend::Cpu(cpu) => Place::Host(spargo_cpu::spmv::PackedMatrix::new(
                cpu,
                a.try_map(|array| array.0.on_host())?,
                op,
                options,
            )?),
            Backend::Gpu(stream, _) => {
                let a = a.try_map(|array| array.0.on_gpu(stream.gpu()))?;
                // SAFETY: the matrix was validated and trimmed above.
                Place::Gpu(stream.gpu(), unsafe {
                    spargo_gpu::spmv::PackedMatrix::new(stream, a, op.transposes(), options)
                }?)
            }
        };
        let (shape, nnz, dtype) = (op.shape(a.pattern.rows, a.pattern.cols), source.pattern.nnz(), a.values.dtype());
        let packed = Self { op, shape, nnz, dtype, is_updatable: options.updatable, transfer, plan };
        tracing::info!("spmv packed {given:?} of {} × {}: {}", matrix.shape().0, matrix.shape().1, packed.info());
        Ok(packed)
    }

    /// What it chose, and why.
    pub fn info(&self) -> &PlanInfo {
        self.plan.as_ref().either(|plan| plan.info(), |plan| plan.info())
    }

    /// The workspace that a run needs for an output of type `y`.
    pub fn needs(&self, y: Dtype) -> Needs {
        self.plan.as_ref().either(|_| Needs::default(), |plan| plan.workspace(y))
    }

    /// Takes new values, in the order of the original entries. The plan must have been made updatable.
    pub fn update<'v>(&mut self, cx: &Context, values: impl Into<View<'v>>) -> Result<()> {
        let values = leading_values(values.into(), self.nnz)?;
        if !self.is_updatable {
            return Err(Error::Argument("the plan may have compressed its values: make it updatable".into()));
        }
        if values.dtype() != self.dtype {
            return Err(Error::Type(format!("the plan holds {}, not {}", self.dtype, values.dtype())));
        }
        let mut gathered =
            self.transfer.as_ref().map(|transfer| cx.allocate(self.dtype, transfer.count())).transpose()?;
        self.transfer.iter().zip(&mut gathered).try_for_each(|(transfer, into)| transfer.apply(cx, values, into))?;
        let values = gathered.as_ref().map_or(values, Array::view);
        match &cx.0 {
            Backend::Cpu(cpu) => {
                let values = values.0.on_host()?;
                self.plan.as_mut().on_host().map(|plan| plan.update(cpu, values))
            }
            // SAFETY: the plan is updatable, and the values have its type and count.
            Backend::Gpu(stream, _) => unsafe {
                self.plan.as_mut().on_gpu(stream.gpu())?.update(stream, values.0.on_gpu(stream.gpu())?)
            },
        }
    }

    /// Multiplies.
    pub fn run(&self, cx: &mut Context, operands: Operands<'_>) -> Result<()> {
        operands.check(self.shape, self.dtype)?;
        tracing::debug!("spmv packed: {} × {}, {:?}", self.shape.0, self.shape.1, self.info().strategy);
        match &mut cx.0 {
            Backend::Cpu(cpu) => self.plan.as_ref().on_host()?.run(cpu, on_host(operands)?),
            Backend::Gpu(stream, workspace) => {
                let (plan, operands) = (self.plan.as_ref().on_gpu(stream.gpu())?, on_gpu(operands, stream.gpu())?);
                // SAFETY: the operands were checked, and `y` is borrowed mutably.
                unsafe { plan.run(stream, workspace, self.op.conjugates(), operands) }
            }
        }
    }
}
