//! Products straight from the caller's arrays.

use spargo_core::{
    Base, Op, Order, Result, Storage,
    bands::{ALL_DIAGONALS, Bands, Geometry},
    spmm::{Batch, Dense, Reduction},
};

use spargo_gpu::spmm::Cuts;

use super::{
    Batched, Operands,
    run::{self, How, is_vector, member, set_one, sparse_on},
};
use crate::{
    Context, MatrixRef, Needs, View,
    convert::Source,
    spmv::{self, Entries, Term, needs_wide_sums, terms},
};

/// Whether `op(A)` lies by rows as it is, so that there is nothing to gain from a copy.
pub(crate) fn is_direct(op: Op, a: MatrixRef<'_>) -> Result<bool> {
    Ok(matches!(&terms(op, a)?[..], [term] if !term.op.transposes() && !matches!(term.entries, Entries::Triplets(_))))
}

/// Whether triplets would have to be sorted for each member.
fn goes_one_by_one(terms: &[Term<'_>], batch: Batch) -> bool {
    let is_shared = |term: &Term<'_>| match term.entries {
        Entries::Triplets(triplets) => {
            batch.shares_pattern() && (batch.values == 0 || triplets.is_grouped && triplets.cols.is_some())
        }
        _ => true,
    };
    batch.count > 1 && !terms.iter().all(is_shared)
}

/// Sorting the entries takes less time than adding them to scattered rows, and lets threads share those.
fn on_cpu(cx: &mut Context, op: Op, a: Batched<'_>, mut operands: Operands<'_>) -> Result<()> {
    let group = if a.batch.shares_pattern() && a.batch.values == 0 { a.batch.count.max(1) } else { 1 };
    for first in (0..a.batch.count).step_by(group) {
        let matrix = a.member(first)?;
        let sort =
            || Source { nonzero: None, ..matrix.source(cx)? }.read(cx, op.transposes())?.turned(cx, op.transposes());
        let lines = (!is_direct(op, matrix)?).then(sort).transpose()?;
        let term = match &lines {
            Some(lines) => Term::of_rows(lines.view(), op.conjugates()),
            None => terms(op, matrix)?.remove(0),
        };
        (first..first + group)
            .try_for_each(|own| run::run(cx, &term, (Batch::ONE, None), How::SUM, member(&mut operands, own)))?;
    }
    Ok(())
}

/// The first term applies β, and the others add to that.
fn run_all(cx: &mut Context, terms: &[Term<'_>], batch: Batch, mut operands: Operands<'_>) -> Result<()> {
    terms.iter().try_for_each(|term| {
        run::run(cx, term, (batch, None), How::SUM, member(&mut operands, 0))?;
        operands.beta = 1.into();
        Ok(())
    })
}

/// The columns of a narrow `C` that are summed at a time, in wider sums that take no more room than it.
fn slab(cols: usize) -> usize {
    (cols / 2).max(1)
}

fn on_gpu(cx: &mut Context, terms: &[Term<'_>], batch: Batch, mut operands: Operands<'_>) -> Result<()> {
    let Operands { alpha, b, beta, .. } = operands;
    let (c, dtype) = (operands.c.with(()), operands.c.data.dtype());
    if !needs_wide_sums(cx, terms, dtype) {
        return run_all(cx, terms, batch, operands);
    }
    let (sum, width) = (dtype.accumulator(), slab(c.cols));
    cx.with_scratch([(sum, batch.count * c.rows * width), (sum, 1)], |cx, [mut sums, mut one]| {
        set_one(cx, one.reborrow())?;
        let geometry =
            Geometry { span: 1, slots: c.rows, strides: [0; 4], ..Geometry::scalar((c.rows, c.rows), Base::Zero) };
        let entries = Entries::Bands(Bands { geometry, bounds: None, indices: None, mask: None });
        let identity = Term { entries, values: one.view(), op: Op::None, diagonals: ALL_DIAGONALS };
        (0..c.cols).step_by(width).map(|first| first..c.cols.min(first + width)).try_for_each(|cols| {
            let wide = Dense::<()>::new((c.rows, cols.len()), Order::RowMajor, ()).batched((c.rows * width) as isize);
            run_all(
                cx,
                terms,
                batch,
                Operands::new(b.part(0, cols.clone()), wide.with(sums.reborrow())).scaled(alpha, 0),
            )?;
            let rounding =
                Operands::new(wide.with(sums.view()), c.with(operands.c.data.reborrow()).part(0, cols)).scaled(1, beta);
            run::run_wide(cx, &identity, (Batch::sharing(batch.count), Some(Cuts::NONE)), How::SUM, rounding)
        })
    })
}

/// Multiplies straight from the caller's arrays, with no analysis and on a GPU no wait. `a` is a matrix or a batch.
///
/// On the CPU, a matrix whose rows are not those of `op(A)` is validated and sorted first.
pub fn one_shot<'a>(cx: &mut Context, op: Op, a: impl Into<Batched<'a>>, operands: Operands<'_>) -> Result<()> {
    multiply(cx, op, a.into(), operands)
}

fn multiply(cx: &mut Context, op: Op, a: Batched<'_>, mut operands: Operands<'_>) -> Result<()> {
    let ((rows, cols), members) = (a.first.shape(), a.batch.count);
    run::check(cx, op.shape(rows, cols), (&a.all.structure, a.all.values), members, &operands)?;
    tracing::debug!(
        "spmm one-shot: {members} of {op:?} of {rows} × {cols} in {:?}, by {} columns",
        a.first.format(),
        operands.b.cols
    );
    if is_vector(&operands, members, Reduction::Sum) {
        let Operands { alpha, b, beta, c } = operands;
        return spmv::one_shot(cx, op, a.first, spmv::Operands { alpha, x: b.column(), beta, y: c.column() });
    }
    if operands.c.reach(members).is_empty() {
        return Ok(());
    }
    if cx.stream().is_none() {
        return on_cpu(cx, op, a, operands);
    }
    let first = terms(op, a.first)?;
    if !goes_one_by_one(&first, a.batch) {
        return on_gpu(cx, &first, a.batch, operands);
    }
    (0..members).try_for_each(|own| on_gpu(cx, &terms(op, a.member(own)?)?, Batch::ONE, member(&mut operands, own)))
}

/// The workspace that [`one_shot`] needs for these operands. It follows from their sizes and alignment alone.
pub fn one_shot_needs<'a>(
    cx: &Context,
    op: Op,
    a: impl Into<Batched<'a>>,
    b: Dense<View<'_>>,
    c: Dense<View<'_>>,
) -> Result<Needs> {
    let (a, dtype) = (a.into(), c.data.dtype());
    let Some(stream) = cx.stream() else { return Ok(Needs::default()) };
    let (terms, gpu) = (terms(op, a.first)?, stream.gpu());
    let (batch, is_wide) =
        (if goes_one_by_one(&terms, a.batch) { Batch::ONE } else { a.batch }, needs_wide_sums(cx, &terms, dtype));
    let (width, operands) = (if is_wide { slab(c.cols) } else { c.cols }, spargo_core::spmm::Operands::new(b, c));
    let slabs = (0..c.cols).step_by(width.max(1)).map(|first| first..c.cols.min(first + width));
    let mut needs = spmv::one_shot_needs(cx, op, a.first, dtype.accumulator())
        .map(|needs| if width == 1 || c.cols % width.max(1) == 1 { needs } else { Needs::default() })?;
    for (cols, term) in slabs.flat_map(|cols| terms.iter().map(move |term| (cols.clone(), term))) {
        let operands = spargo_core::spmm::Operands { b: b.part(0, cols.clone()), c: c.part(0, cols), ..operands };
        let operands = operands.try_map(|b| b.0.on_gpu(gpu), |c| c.0.on_gpu(gpu))?;
        needs = needs.max(spargo_gpu::spmm::workspace(
            stream,
            &sparse_on(gpu, term, batch, None)?,
            Reduction::Sum,
            &operands,
        ));
    }
    Ok(if is_wide {
        needs.inside(&[(dtype.accumulator(), batch.count * c.rows * width), (dtype.accumulator(), 1)])
    } else {
        needs
    })
}
