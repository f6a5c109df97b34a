//! One term of a product on its device, and the checks that every mode shares.

use spargo_core::{
    HostVec, Number, Result, Storage, Structure,
    bands::Bands,
    spmm::{Batch, Reduction},
};
use spargo_gpu::{Gpu, Span, spmm::Cuts};

use super::Operands;
use crate::{
    Context, View, ViewMut,
    context::Backend,
    overlap::{check_apart, reach, whole},
    spmv::{self, Entries, Term, tail},
};

/// A reduction, and where its winners go.
pub(super) struct How<'a> {
    pub reduction: Reduction,
    pub winners: Option<ViewMut<'a>>,
}

impl How<'_> {
    pub const SUM: Self = Self { reduction: Reduction::Sum, winners: None };
}

/// Checks all of a product's operands. `values` holds those of every member.
pub(super) fn check(
    cx: &Context,
    shape: (usize, usize),
    (pattern, values): (&Structure<View<'_>>, View<'_>),
    members: usize,
    operands: &Operands<'_>,
) -> Result<()> {
    operands.check(shape, values.dtype(), members)?;
    let (b, c) = (operands.b, operands.c.with(operands.c.data.view()));
    [values, b.data, c.data].into_iter().try_for_each(|array| cx.check_place(array))?;
    check_apart("C", reach(c, members), pattern, &[whole(values), reach(b, members)])
}

/// One member of the operands.
pub(super) fn member<'a>(operands: &'a mut Operands<'_>, member: usize) -> Operands<'a> {
    let Operands { alpha, b, beta, .. } = *operands;
    let c = operands.c.with(());
    Operands {
        alpha,
        b: b.part(member, 0..b.cols),
        beta,
        c: c.with(operands.c.data.reborrow()).part(member, 0..c.cols),
    }
}

fn bands(entries: Entries<'_>) -> Option<Bands<View<'_>>> {
    match entries {
        Entries::Rows(pattern) => Structure::from(pattern).bands(tail),
        Entries::Bands(bands) => Some(bands),
        Entries::Triplets(_) => None,
    }
}

pub(super) fn entries_on<'a>(gpu: &Gpu, entries: Entries<'a>) -> Result<spargo_gpu::spmm::Entries<'a>> {
    let there = |array: View<'a>| array.0.on_gpu(gpu);
    match entries {
        Entries::Triplets(triplets) => triplets.try_map(there).map(spargo_gpu::spmm::Entries::Triplets),
        rows => bands(rows).expect("all else has bands").try_map(there).map(spargo_gpu::spmm::Entries::Bands),
    }
}

pub(super) fn sparse_on<'a>(
    gpu: &Gpu,
    term: &Term<'a>,
    batch: Batch,
    cuts: Option<Cuts<Span<'a>>>,
) -> Result<spargo_gpu::spmm::Sparse<'a>> {
    let (entries, values) = (entries_on(gpu, term.entries)?, term.values.0.on_gpu(gpu)?);
    Ok(spargo_gpu::spmm::Sparse { entries, diagonals: term.diagonals.clone(), values, op: term.op, batch, cuts })
}

/// Whether SpMV does this product.
pub(super) fn is_vector<C>(
    operands: &spargo_core::spmm::Operands<View<'_>, C>,
    members: usize,
    reduction: Reduction,
) -> bool {
    (operands.b.cols, members, reduction) == (1, 1, Reduction::Sum) && !operands.b.conjugates
}

/// Runs a term whose operands have passed their checks. On the CPU it must be one member, by rows and not transposed.
pub(super) fn run(
    cx: &mut Context,
    term: &Term<'_>,
    sizes: (Batch, Option<Cuts<Span<'_>>>),
    how: How<'_>,
    operands: Operands<'_>,
) -> Result<()> {
    if !is_vector(&operands, sizes.0.count, how.reduction) {
        return run_wide(cx, term, sizes, how, operands);
    }
    let Operands { alpha, b, beta, c } = operands;
    term.run(cx, spmv::Operands { alpha, x: b.column(), beta, y: c.column() })
}

/// As [`run`], but never by SpMV.
pub(super) fn run_wide(
    cx: &mut Context,
    term: &Term<'_>,
    (batch, cuts): (Batch, Option<Cuts<Span<'_>>>),
    How { reduction, winners }: How<'_>,
    operands: Operands<'_>,
) -> Result<()> {
    match &mut cx.0 {
        Backend::Cpu(cpu) => {
            let bands =
                bands(term.entries).expect("the callers convert triplets").try_map(|array| array.0.on_host())?;
            let a = spargo_cpu::spmm::Sparse {
                bands,
                diagonals: term.diagonals.clone(),
                values: term.values.0.on_host()?,
                conjugates: term.op.conjugates(),
            };
            let (winners, operands) = (
                winners.map(|array| array.0.on_host()).transpose()?,
                operands.try_map(|b| b.0.on_host(), |c| c.0.on_host())?,
            );
            spargo_cpu::spmm::multiply(cpu, a, reduction, winners, operands)
        }
        Backend::Gpu(stream, workspace) => {
            let gpu = stream.gpu();
            let (winners, operands) = (
                winners.map(|array| array.0.on_gpu(gpu)).transpose()?,
                operands.try_map(|b| b.0.on_gpu(gpu), |c| c.0.on_gpu(gpu))?,
            );
            // SAFETY: the layout and the operands were checked, the outputs are borrowed mutably, and `C` was widened.
            unsafe {
                spargo_gpu::spmm::multiply(
                    stream,
                    workspace,
                    sparse_on(gpu, term, batch, cuts)?,
                    (reduction, winners),
                    operands,
                )
            }
        }
    }
}

/// Sets the one element of `array` to one.
pub(super) fn set_one(cx: &Context, array: ViewMut<'_>) -> Result<()> {
    let one = HostVec::collect(array.dtype().real(), [Number::Int(1)].into_iter())?;
    let bits = one.view().bytes().iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
    cx.each(array.dtype().parts(), |f, word| f.output(array).store(word, word.choose(0, bits)))
}
