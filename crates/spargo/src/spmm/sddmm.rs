//! A dense product, evaluated only on a sparse pattern.

use spargo_core::{Error, Layout, Result, Storage, Structure, Symmetry, spmm::Batch};
use spargo_cpu::spmm::Sampled;

use super::{
    Factors,
    batch::{member_of, share},
    run::entries_on,
};
use crate::{
    Context, View, ViewMut,
    borrowed::trimmed,
    context::Backend,
    overlap::{check_apart, reach, whole},
    spmv::{Entries, tail},
};

/// Sets `values` to `α·U·V + β·values` at each entry of `pattern`, in its order. It needs no plan and no workspace.
///
/// The pattern is CSR, CSC, triplets or blocks, as a [`PatternRef`](crate::PatternRef) or as a [`Structure`] that is not
/// validated. If that is invalid, the values are meaningless but nothing else is harmed.
pub fn sddmm<'a>(
    cx: &Context,
    pattern: impl Into<Structure<View<'a>>>,
    values: impl Into<ViewMut<'a>>,
    factors: Factors<'_>,
) -> Result<()> {
    sddmm_batch(cx, pattern.into(), Batch::ONE, values.into(), factors)
}

/// One member's pattern with its entries by rows or as triplets, and whether that is its transpose.
fn oriented<'a>(
    all: &Structure<View<'a>>,
    batch: Batch,
    member: usize,
    room: usize,
) -> Result<(Structure<View<'a>>, bool)> {
    let structure = member_of(all, batch, member)?;
    structure.check_layout()?;
    match (structure.layout, structure.compressed(), structure.symmetry) {
        (_, Some((_, block, is_transposed)), Symmetry::General) => {
            let structure = trimmed(structure, room / block.area())?;
            Ok((structure.transposed().filter(|_| is_transposed).unwrap_or(structure), is_transposed))
        }
        (Layout::Coo { .. } | Layout::CooPairs { .. }, _, Symmetry::General) => Ok((structure, false)),
        _ => Err(Error::Argument(format!(
            "SDDMM takes general CSR, CSC, triplets or blocks, not {:?}",
            structure.layout.format()
        ))),
    }
}

/// As [`sddmm`] for each member of a batch, in one launch. `all` has the shape of one member and the arrays of all.
pub fn sddmm_batch(
    cx: &Context,
    all: Structure<View<'_>>,
    batch: Batch,
    mut values: ViewMut<'_>,
    factors: Factors<'_>,
) -> Result<()> {
    if batch.count > 1 && batch.values == 0 && !values.is_empty() {
        return Err(Error::Argument("the members' values are 0 apart, so they overlap".into()));
    }
    let room = share(values.view(), "values", (batch.count, batch.values), 0, None)?.len();
    let (first, is_transposed) = oriented(&all, batch, 0, room)?;
    let len = first.value_count();
    if len > room {
        return Err(Error::Shape(format!("the pattern has {len} entries, but there are {room} values")));
    }
    factors.check(all.shape(), values.dtype(), batch.count)?;
    check_apart(
        "the values",
        whole(values.view()),
        &all,
        &[reach(factors.u, batch.count), reach(factors.v, batch.count)],
    )?;
    let factors = if is_transposed { factors.transposed() } else { factors };
    tracing::debug!(
        "sddmm: {} of {} × {} in {:?}, by {} columns",
        batch.count,
        all.rows,
        all.cols,
        all.layout.format(),
        factors.u.cols
    );
    match &cx.0 {
        Backend::Cpu(cpu) => (0..batch.count).try_for_each(|member| {
            let structure = oriented(&all, batch, member, room)?.0;
            let a = match structure.compressed() {
                Some((pattern, block, _)) => Sampled::Blocks(pattern.try_map(|array| array.0.on_host())?, block),
                None => Sampled::Triplets(
                    structure.triplets(false).expect("it was checked").try_map(|array| array.0.on_host())?,
                ),
            };
            let own = Factors {
                u: factors.u.part(member, 0..factors.u.cols),
                v: factors.v.part(member, 0..factors.v.cols),
                ..factors
            };
            let values = values.reborrow().0.on_host()?.slice(member * batch.values..member * batch.values + len);
            spargo_cpu::spmm::sddmm(cpu, a, values, own.try_map(|array| array.0.on_host())?)
        }),
        Backend::Gpu(stream, _) => {
            let (gpu, entries) =
                (stream.gpu(), first.bands(tail).map(Entries::Bands).or(first.triplets(false).map(Entries::Triplets)));
            let (entries, factors) =
                (entries_on(gpu, entries.expect("it was checked"))?, factors.try_map(|array| array.0.on_gpu(gpu))?);
            // SAFETY: the layout and the factors were checked, and `values` is borrowed mutably and holds every member's.
            unsafe { spargo_gpu::spmm::sddmm(stream, entries, batch, values.0.on_gpu(gpu)?, factors) }
        }
    }
}
