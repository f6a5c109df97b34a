//! A plan over a borrowed pattern.

use spargo_core::{Csr, Dtype, Error, Layout, Op, Result, Storage, Structure, Symmetry, bands::Geometry};

use super::{Operands, PlanInfo, PlanOptions, Strategy, on_gpu, on_host, one_shot, one_shot::tail};
use crate::{
    Context, Needs, PatternRef, View,
    array::Place,
    borrowed::leading_values,
    context::Backend,
    convert::{Held, Outline},
};

/// What was learnt from a pattern, which it borrows. Each run reads the caller's values afresh.
///
/// Values are read in place, except for one triangle, HYB, unordered triplets, and blocks or ELL that are transposed or
/// have very long rows. Those are first gathered into the workspace.
pub struct Analysed<'a> {
    op: Op,
    pattern: PatternRef<'a>,
    /// Absent where a one-shot product has nothing to gain.
    lines: Option<AnalysedLines<'a>>,
    info: PlanInfo,
}

struct AnalysedLines<'a> {
    outline: Outline<'a>,
    plan: Place<spargo_cpu::spmv::Analysis, spargo_gpu::spmv::Analysis>,
}

/// Whether the format has the rows of `op(A)` side by side or in blocks, and none is long enough to hold up the rest.
fn suits_one_shot(cx: &Context, op: Op, pattern: PatternRef<'_>) -> Result<bool> {
    let structure = if op.transposes() { pattern.structure.transposed() } else { Some(pattern.structure) };
    let is_banded = |structure: &Structure<View<'_>>| {
        structure.symmetry == Symmetry::General && !matches!(structure.layout, Layout::Csr { .. } | Layout::Hyb { .. })
    };
    let Some(bands) = structure.filter(is_banded).and_then(|structure| structure.bands(tail)) else { return Ok(false) };
    let (Geometry { slots, span, rows, .. }, terms) = (bands.geometry, bands.terms());
    let longest = bands
        .bounds
        .map_or(Ok(span), |(offsets, _)| cx.greatest(slots, bands.count(), |f, band| f.input(offsets).run(band).1))?;
    let per_row = longest * (terms / slots.max(1)) / bands.geometry.height.min(rows).max(1);
    Ok(per_row <= (terms / 2048).max(2048))
}

impl<'a> AnalysedLines<'a> {
    fn new(cx: &Context, given: Op, pattern: PatternRef<'a>, options: PlanOptions) -> Result<Self> {
        let outline = Outline::new(cx, given, pattern, false)?;
        let Outline { rows, op, .. } = &outline;
        let plan = match &cx.0 {
            Backend::Cpu(cpu) => Place::Host(spargo_cpu::spmv::Analysis::new(
                cpu,
                rows.try_map(|array| array.view().0.on_host())?,
                op.transposes(),
                options,
            )?),
            Backend::Gpu(stream, _) => {
                let rows = rows.try_map(|array| array.view().0.on_gpu(stream.gpu()))?;
                // SAFETY: the lines of a `PatternRef` are valid, and have no indices past their last offset.
                Place::Gpu(stream.gpu(), unsafe {
                    spargo_gpu::spmv::Analysis::new(stream, rows, op.transposes(), options)
                }?)
            }
        };
        Ok(Self { outline, plan })
    }

    fn info(&self) -> PlanInfo {
        let info = self.plan.as_ref().either(|plan| plan.info(), |plan| plan.info()).clone();
        PlanInfo { bytes: info.bytes + self.outline.bytes(), ..info }
    }

    fn run(&self, cx: &mut Context, values: View<'_>, operands: Operands<'_>) -> Result<()> {
        let a = Csr { pattern: self.outline.rows.map(Held::view), values };
        match &mut cx.0 {
            Backend::Cpu(cpu) => self.plan.as_ref().on_host()?.run(
                cpu,
                self.outline.op,
                a.try_map(|array| array.0.on_host())?,
                on_host(operands)?,
            ),
            Backend::Gpu(stream, workspace) => {
                let gpu = stream.gpu();
                let (plan, a) = (self.plan.as_ref().on_gpu(gpu)?, a.try_map(|array| array.0.on_gpu(gpu))?);
                // SAFETY: the pattern is still held, the operands were checked, and `y` is borrowed mutably.
                unsafe { plan.run(stream, workspace, self.outline.op, a, on_gpu(operands, gpu)?) }
            }
        }
    }
}

impl<'a> Analysed<'a> {
    /// Studies `pattern` for products with `op`, and waits for that.
    pub fn new(cx: &Context, op: Op, pattern: PatternRef<'a>, options: PlanOptions) -> Result<Self> {
        if let Some(strategy) = options.strategy.filter(|strategy| strategy.is_sliced()) {
            return Err(Error::Argument(format!("{strategy:?} moves the values, so it needs a packed plan")));
        }
        let is_in_place = options.strategy.is_none() && suits_one_shot(cx, op, pattern)?;
        let lines = (!is_in_place).then(|| AnalysedLines::new(cx, op, pattern, options)).transpose()?;
        let in_place = || PlanInfo {
            strategy: Strategy::Slices,
            reason: "the format's own rows are of like length, and are read in place".into(),
            bytes: 0,
        };
        let info = lines.as_ref().map_or_else(in_place, AnalysedLines::info);
        tracing::info!("spmv analysed {op:?} of {} × {}: {info}", pattern.structure.rows, pattern.structure.cols);
        Ok(Self { op, pattern, lines, info })
    }

    /// What it chose, and why.
    pub fn info(&self) -> &PlanInfo {
        &self.info
    }

    /// The workspace that a run needs for values and an output of these types.
    pub fn needs(&self, values: Dtype, y: Dtype) -> Needs {
        let Some(AnalysedLines { plan: Place::Gpu(_, plan), outline: Outline { transfer, .. } }) = &self.lines else {
            return Needs::default();
        };
        transfer.as_ref().map_or(plan.workspace(y), |transfer| plan.workspace(y).inside(&[(values, transfer.count())]))
    }

    /// Multiplies with these values, which are in the order of the pattern's entries whatever the op.
    pub fn run<'v>(&self, cx: &mut Context, values: impl Into<View<'v>>, operands: Operands<'_>) -> Result<()> {
        let (values, (rows, cols)) =
            (leading_values(values.into(), self.pattern.nnz())?, self.pattern.structure.shape());
        let Some(lines) = &self.lines else {
            return one_shot(cx, self.op, self.pattern.with_values(values)?, operands);
        };
        operands.check(self.op.shape(rows, cols), values.dtype())?;
        tracing::debug!("spmv analysed: {:?} of {rows} × {cols}, {:?}", self.op, self.info.strategy);
        let Some(transfer) = &lines.outline.transfer else { return lines.run(cx, values, operands) };
        cx.with_scratch([(values.dtype(), transfer.count())], |cx, [mut gathered]| {
            transfer.apply(cx, values, gathered.reborrow())?;
            lines.run(cx, gathered.view(), operands)
        })
    }
}
