//! Plans, which hold the rows of `op(A)` and know which are long.

use spargo_core::{
    Csr, Dtype, Error, Op, Pattern, Result, Storage, Structure,
    spmm::{Batch, Reduction},
    spmv::{PlanInfo, PlanOptions, Strategy},
};

use spargo_gpu::{Buffer, Stream, spmm::Cuts};

use super::{
    Operands,
    batch::share,
    run::{self, How, member},
};
use crate::{
    Array, Context, MatrixRef, PatternRef, View, ViewMut,
    array::Place,
    convert::{Held, Outline, Source, Transfer},
    spmv::Term,
};

/// What a plan knows of its rows. The CPU shares them out as it goes.
struct Study(Place<(), Cuts<Buffer>>);

impl Study {
    fn new(cx: &Context, rows: Pattern<View<'_>>) -> Result<Self> {
        let Some(stream) = cx.stream() else { return Ok(Self(Place::Host(()))) };
        Ok(Self(Place::Gpu(stream.gpu(), Cuts::new(stream, rows.try_map(|array| array.0.on_gpu(stream.gpu()))?)?)))
    }

    /// For a plan that owns `bytes` beside this.
    fn info(&self, bytes: usize) -> PlanInfo {
        let (pieces, own) = self.0.as_ref().either(|()| (0, 0), |cuts| (cuts.pieces(), cuts.bytes()));
        let cut = if pieces > 0 { format!(", and the long ones make {pieces} pieces") } else { String::new() };
        PlanInfo { strategy: Strategy::Tiles, reason: format!("rows stay in order{cut}"), bytes: bytes + own }
    }
}

/// Runs CSR for each member, whose values lie `batch.values` apart in `a`.
fn run_rows(
    cx: &mut Context,
    a: Csr<View<'_>>,
    conjugates: bool,
    (batch, study): (Batch, &Study),
    mut how: How<'_>,
    mut operands: Operands<'_>,
) -> Result<()> {
    let len = a.pattern.indices.len();
    let term = |own| {
        a.values
            .slice(own * batch.values..own * batch.values + len)
            .map(|values| Term::of_rows(Csr { values, ..a }, conjugates))
    };
    if let Some(gpu) = cx.stream().map(Stream::gpu).filter(|_| batch.count > 0) {
        return run::run(cx, &term(0)?, (batch, Some(study.0.as_ref().on_gpu(gpu)?.view())), how, operands);
    }
    (0..batch.count).try_for_each(|own| {
        let how = How { reduction: how.reduction, winners: how.winners.as_mut().map(ViewMut::reborrow) };
        run::run(cx, &term(own)?, (Batch::ONE, None), how, member(&mut operands, own))
    })
}

/// What was learnt from a pattern, which it borrows. Each run reads the caller's values afresh, with any width.
pub struct Analysed<'a> {
    pattern: PatternRef<'a>,
    outline: Outline<'a>,
    study: Study,
}

impl<'a> Analysed<'a> {
    /// Studies `pattern` for products with `op`, and waits for that.
    pub fn new(cx: &Context, op: Op, pattern: PatternRef<'a>) -> Result<Self> {
        let outline = Outline::new(cx, op, pattern, true)?;
        let study = Study::new(cx, outline.rows.map(Held::view))?;
        Ok(Self { pattern, outline, study })
    }

    /// What it chose, and why.
    pub fn info(&self) -> PlanInfo {
        self.study.info(self.outline.bytes())
    }

    /// Multiplies with these values, which are in the order of the pattern's entries whatever the op.
    pub fn run<'v>(&self, cx: &mut Context, values: impl Into<View<'v>>, operands: Operands<'_>) -> Result<()> {
        self.run_batch(cx, values, (1, 0), operands)
    }

    /// Multiplies with `count` sets of values that lie `step` apart, or with a step of zero, with one set each time.
    pub fn run_batch<'v>(
        &self,
        cx: &mut Context,
        values: impl Into<View<'v>>,
        (count, step): (usize, usize),
        operands: Operands<'_>,
    ) -> Result<()> {
        self.apply(cx, values.into(), Batch { values: step, ..Batch::sharing(count) }, How::SUM, operands)
    }

    /// As [`reduce`](super::reduce), with these values.
    pub fn reduce(
        &self,
        cx: &mut Context,
        reduction: Reduction,
        values: View<'_>,
        operands: Operands<'_>,
        winners: Option<ViewMut<'_>>,
    ) -> Result<()> {
        let how = How { reduction, winners };
        how.check(cx, self.pattern.nnz(), &operands)?;
        self.apply(cx, values, Batch::ONE, how, operands)
    }

    fn apply(
        &self,
        cx: &mut Context,
        values: View<'_>,
        batch: Batch,
        mut how: How<'_>,
        operands: Operands<'_>,
    ) -> Result<()> {
        let (Outline { rows, op, transfer }, dtype) = (&self.outline, values.dtype());
        share(values, "values", (batch.count, batch.values), 0, Some(self.pattern.nnz()))?;
        run::check(cx, (rows.rows, rows.cols), (&self.pattern.structure, values), batch.count, &operands)?;
        let pattern = rows.map(Held::view);
        let Some(transfer) = transfer else {
            return run_rows(cx, Csr { pattern, values }, op.conjugates(), (batch, &self.study), how, operands);
        };
        let (len, sets) = (transfer.count(), if batch.values == 0 { 1 } else { batch.count });
        let places = how.winners.as_ref().map_or(0, Storage::len);
        cx.with_scratch([(dtype, sets * len), (Dtype::index_for(len), places)], |cx, [mut gathered, mut entries]| {
            cx.each(sets * len, |f, place| {
                let (set, entry) = place.div_rem(len);
                let (source, conjugates) = transfer.source(f, entry);
                f.copy((values, set * batch.values + source), (gathered.reborrow(), place), Some(conjugates));
            })?;
            let batch = Batch { values: if sets > 1 { len } else { 0 }, ..batch };
            let own = How { reduction: how.reduction, winners: how.winners.is_some().then(|| entries.reborrow()) };
            run_rows(
                cx,
                Csr { pattern, values: gathered.view() },
                op.conjugates(),
                (batch, &self.study),
                own,
                operands,
            )?;
            let Some(winners) = how.winners.take() else { return Ok(()) };
            cx.each(places, |f, place| {
                f.output(winners).store(place, transfer.source(f, f.input(entries.view()).at(place)).0)
            })
        })
    }
}

/// A copy of `op(A)` by rows.
pub struct Packed {
    rows: Csr<Array>,
    conjugates: bool,
    study: Study,
    /// The values that an update takes, and what puts them in order unless they are in it.
    updates: Option<(usize, Option<Transfer>)>,
}

impl Packed {
    /// Packs `a` for products with `op`, and waits for that.
    pub fn new(cx: &Context, op: Op, a: MatrixRef<'_>, options: PlanOptions) -> Result<Self> {
        if let Some(strategy) = options.strategy.filter(|strategy| *strategy != Strategy::Tiles) {
            return Err(Error::Argument(format!("{strategy:?} is a layout for SpMV")));
        }
        let source = Source { nonzero: None, ..a.source(cx)? };
        let Csr { pattern, values } = source.read(cx, op.transposes())?.turned(cx, op.transposes())?.csr;
        let rows = Csr {
            pattern: pattern.with((), ()).with(pattern.offsets.into_owned(cx)?, pattern.indices.into_owned(cx)?),
            values: values.into_owned(cx)?,
        };
        let updates = options
            .updatable
            .then(|| Outline::new(cx, op, source.pattern, true))
            .transpose()?
            .map(|outline| (source.pattern.nnz(), outline.transfer));
        let study = Study::new(cx, rows.pattern.map(Array::view))?;
        Ok(Self { rows, conjugates: op.conjugates(), study, updates })
    }

    /// What it chose, and why.
    pub fn info(&self) -> PlanInfo {
        let transfer = self.updates.as_ref().and_then(|(_, transfer)| transfer.as_ref());
        self.study.info(self.rows.pattern.size() + self.rows.values.size() + transfer.map_or(0, Transfer::bytes))
    }

    /// Takes new values, in the order of the original entries. The plan must have been made updatable.
    pub fn update<'v>(&mut self, cx: &Context, values: impl Into<View<'v>>) -> Result<()> {
        let (len, transfer) = self
            .updates
            .as_ref()
            .ok_or_else(|| Error::Argument("the plan cannot take new values: make it updatable".into()))?;
        let values = share(values.into(), "values", (1, 0), 0, Some(*len))?;
        match transfer {
            Some(transfer) => transfer.apply(cx, values, &mut self.rows.values),
            None => cx.copy(values, &mut self.rows.values),
        }
    }

    /// Multiplies.
    pub fn run(&self, cx: &mut Context, operands: Operands<'_>) -> Result<()> {
        self.run_batch(cx, 1, operands)
    }

    /// Multiplies each of `count` members of the operands.
    pub fn run_batch(&self, cx: &mut Context, count: usize, operands: Operands<'_>) -> Result<()> {
        let a = self.rows.map(Array::view);
        run::check(cx, (a.pattern.rows, a.pattern.cols), (&Structure::from(a.pattern), a.values), count, &operands)?;
        run_rows(cx, a, self.conjugates, (Batch::sharing(count), &self.study), How::SUM, operands)
    }
}
