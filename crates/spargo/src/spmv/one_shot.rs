//! Products straight from the caller's arrays, in any format.

use std::ops::RangeInclusive;

use arrayvec::ArrayVec;
use spargo_core::{
    Combination, Csr, Dtype, Layout, Number, Op, Pattern, Result, Sortedness, Storage, Strided, Symmetry, Triangle,
    bands::{ALL_DIAGONALS, Bands, Triplets, mirrored},
};

use super::{Operands, on_gpu, on_host};
use crate::{Context, MatrixRef, Needs, View, context::Backend};

/// Entries as a kernel reads them.
#[derive(Clone, Copy)]
pub(crate) enum Entries<'a> {
    Rows(Pattern<View<'a>>),
    Bands(Bands<View<'a>>),
    Triplets(Triplets<View<'a>>),
}

/// One kernel's share of a product.
#[derive(Clone)]
pub(crate) struct Term<'a> {
    pub entries: Entries<'a>,
    pub values: View<'a>,
    pub op: Op,
    pub diagonals: RangeInclusive<i64>,
}

impl<'a> Term<'a> {
    /// All of a CSR matrix, which may be conjugated.
    pub fn of_rows(Csr { pattern, values }: Csr<View<'a>>, conjugates: bool) -> Self {
        Self { entries: Entries::Rows(pattern), values, op: Op::new(false, conjugates), diagonals: ALL_DIAGONALS }
    }

    /// The operands must have passed their checks, and a mask must be valid.
    #[inline]
    pub fn run(&self, cx: &mut Context, operands: Operands<'_>) -> Result<()> {
        let (op, diagonals) = (self.op, self.diagonals.clone());
        match &mut cx.0 {
            Backend::Cpu(cpu) => {
                use spargo_cpu::spmv::{bands, one_shot, triplets};
                let (values, operands) = (self.values.0.on_host()?, on_host(operands)?);
                match self.entries {
                    Entries::Rows(a) => {
                        one_shot(cpu, op, Csr { pattern: a.try_map(|array| array.0.on_host())?, values }, operands)
                    }
                    // SAFETY: a mask was checked for repeats.
                    Entries::Bands(a) => unsafe {
                        bands(cpu, op, a.try_map(|array| array.0.on_host())?, values, diagonals, operands)
                    },
                    Entries::Triplets(a) => {
                        triplets(cpu, op, a.try_map(|array| array.0.on_host())?, values, diagonals, operands)
                    }
                }
            }
            // SAFETY: the layout and the operands were checked, `y` is borrowed mutably, and `run_all` widens it.
            Backend::Gpu(stream, workspace) => unsafe {
                use spargo_gpu::spmv::{bands, one_shot, triplets};
                let gpu = stream.gpu();
                let (values, operands) = (self.values.0.on_gpu(gpu)?, on_gpu(operands, gpu)?);
                match self.entries {
                    Entries::Rows(a) => one_shot(
                        stream,
                        workspace,
                        op,
                        Csr { pattern: a.try_map(|array| array.0.on_gpu(gpu))?, values },
                        operands,
                    ),
                    Entries::Bands(a) => {
                        bands(stream, op, a.try_map(|array| array.0.on_gpu(gpu))?, values, diagonals, operands)
                    }
                    Entries::Triplets(a) => triplets(
                        stream,
                        workspace,
                        op,
                        a.try_map(|array| array.0.on_gpu(gpu))?,
                        values,
                        diagonals,
                        operands,
                    ),
                }
            },
        }
    }
}

pub(crate) fn tail(offsets: View<'_>) -> View<'_> {
    offsets.slice(1..offsets.len()).unwrap_or(offsets)
}

/// The terms whose sum is `op(A)`: a triangle has two, and so has HYB.
#[inline]
pub(crate) fn terms(op: Op, a: MatrixRef<'_>) -> Result<ArrayVec<Term<'_>, 4>> {
    let (given, mut terms) = (a.pattern.structure, ArrayVec::new());
    let image = |triangle: Triangle| (op.then(Op::new(true, given.symmetry.conjugates())), triangle.strict());
    let whole = given.symmetry.triangle().map_or(ALL_DIAGONALS, |triangle| triangle.diagonals(0));
    for (op, diagonals) in [(op, whole)].into_iter().chain(given.symmetry.triangle().map(image)) {
        let turns = matches!(given.layout, Layout::Csc { .. } | Layout::Bsc { .. })
            || matches!(given.layout, Layout::Dense { .. }) && op.transposes();
        let (structure, op, diagonals) = match turns.then(|| given.transposed()).flatten() {
            Some(transposed) => (transposed, op.then(Op::Transpose), mirrored(diagonals)),
            None => (given, op, diagonals),
        };
        let mut push = |entries, values| terms.push(Term { entries, values, op, diagonals: diagonals.clone() });
        if let Some((pattern, ..)) =
            structure.compressed().filter(|(_, block, _)| block.area() == 1 && structure.symmetry == Symmetry::General)
        {
            push(Entries::Rows(pattern), a.values);
            continue;
        }
        let bands = structure.bands(tail);
        bands.into_iter().for_each(|bands| push(Entries::Bands(bands), a.values));
        let enough =
            if let Layout::Vector { .. } = structure.layout { Sortedness::Sorted } else { Sortedness::Grouped };
        let triplets = structure.triplets(a.pattern.sortedness <= enough);
        if let Some(triplets) = triplets.filter(|triplets| triplets.count() > 0 || bands.is_none()) {
            push(Entries::Triplets(triplets), a.values.slice(a.nnz() - triplets.count()..a.nnz())?);
        }
    }
    Ok(terms)
}

/// Whether a `y` that is narrower than its sums would be rounded on the way, or added to atomically.
#[inline]
pub(crate) fn needs_wide_sums(cx: &Context, terms: &[Term<'_>], y: Dtype) -> bool {
    y != y.accumulator() && (terms.len() > 1 || cx.stream().is_some() && terms[0].op.transposes())
}

/// The first term applies β, and the others add to that.
#[inline]
fn run_all(cx: &mut Context, terms: &[Term<'_>], Operands { alpha, x, mut beta, mut y }: Operands<'_>) -> Result<()> {
    let whole = y.with(());
    terms.iter().try_for_each(|term| {
        let beta = std::mem::replace(&mut beta, Number::Int(1));
        term.run(cx, Operands { alpha, x, beta, y: whole.with(y.data.reborrow()) })
    })
}

/// Multiplies straight from the caller's arrays, with no analysis and no wait.
pub fn one_shot(cx: &mut Context, op: Op, a: MatrixRef<'_>, operands: Operands<'_>) -> Result<()> {
    let ((rows, cols), y) = (a.shape(), operands.y.data.dtype());
    operands.check(op.shape(rows, cols), a.dtype())?;
    tracing::debug!("spmv one-shot: {op:?} of {rows} × {cols} in {:?}, {:?}", a.format(), a.values);
    let terms = terms(op, a)?;
    if !needs_wide_sums(cx, &terms, y) {
        return run_all(cx, &terms, operands);
    }
    cx.check_place(operands.y.data.view())?;
    let Operands { alpha, x, beta, y: mut output } = operands;
    cx.with_scratch([(y.accumulator(), output.len)], |cx, [mut sums]| {
        run_all(cx, &terms, Operands::strided(x, Strided::whole(sums.reborrow())).scaled(alpha, 0))?;
        let (how, whole) = (Combination::plain(output.len, y.accumulator()), output.with(()));
        cx.combine(
            how,
            Operands::strided(Strided::whole(sums.view()), whole.with(output.data.reborrow())).scaled(1, beta),
        )
    })
}

/// The workspace that [`one_shot`] needs for an output of type `y`. It follows from sizes alone.
pub fn one_shot_needs(cx: &Context, op: Op, a: MatrixRef<'_>, y: Dtype) -> Result<Needs> {
    use spargo_gpu::spmv::{one_shot_workspace, triplets_workspace};
    let Some(stream) = cx.stream() else { return Ok(Needs::default()) };
    let (terms, gpu) = (terms(op, a)?, stream.gpu());
    let needs = terms.iter().try_fold(Needs::default(), |needs, &Term { entries, op, .. }| {
        Ok(needs.max(match entries {
            Entries::Rows(pattern) => one_shot_workspace(stream, op, pattern.try_map(|array| array.0.on_gpu(gpu))?, y),
            Entries::Bands(_) => Needs::default(),
            Entries::Triplets(triplets) => {
                triplets_workspace(stream, op, triplets.try_map(|array| array.0.on_gpu(gpu))?, a.dtype(), y)
            }
        }))
    })?;
    let rows = op.shape(a.shape().0, a.shape().1).0;
    Ok(if needs_wide_sums(cx, &terms, y) { needs.inside(&[(y.accumulator(), rows)]) } else { needs })
}
