//! Sparse times sparse on the CPU.
//!
//! Threads take whole rows, and each element's terms are added in the order of the left matrix's entries, so the bits do
//! not depend on the threads. A row's columns come out of a bitmap in order, and its sums out of a dense row.

mod columns;
mod likeness;
mod masks;
mod sums;

use std::ops::Range;

use fearless_simd::dispatch;
use spargo_core::{
    HostSlice, HostSliceMut, Index, Pattern, Result, Storage,
    spgemm::{Pair, Values},
    zeroed,
};

use self::{columns::Columns, likeness::Likeness, masks::Masks, sums::Sums};
use crate::{
    Cpu,
    csr::{self, Rows, span, take, with_index_types},
    lanes::{Sum, with_sum},
};

/// About the multiplications in one run of rows, and the runs that make it worth waking a thread.
const WORK: usize = 1 << 15;
const RUNS_PER_WORKER: usize = 2;
/// The scratch memory that is allowed beside the size of the inputs and the result.
const ALLOWANCE: usize = 32 << 20;
/// With this many columns for each entry, clearing a dense row takes longer than it saves.
const SPARSEST: usize = 64;

/// The values of a product, in host memory.
pub type HostValues<'a> = Values<HostSlice<'a>, HostSliceMut<'a>>;

/// What [`count`] learnt for [`fill`].
pub struct Counted(Vec<Likeness>, Masks);

fn runs(Pair { a, b }: &Pair<HostSlice<'_>>) -> Vec<Range<usize>> {
    csr::runs(a, (WORK / (b.indices.len() / b.rows.max(1) + 4)).max(1))
}

/// The threads to use, and the columns of their dense rows: none, if those would take too long or more than `room`.
fn staff(Pair { a, b }: &Pair<HostSlice<'_>>, runs: usize, column_bits: usize, room: usize) -> (usize, usize) {
    let affordable = (room + a.size() + b.size() + ALLOWANCE) / (b.cols.saturating_mul(column_bits) / 8 + 1);
    let is_dense =
        affordable > 0 && b.cols / SPARSEST <= a.indices.len() + b.indices.len() && u32::try_from(b.cols).is_ok();
    let workers = runs / RUNS_PER_WORKER;
    if is_dense { (workers.min(affordable), b.cols) } else { (workers, 0) }
}

/// Sets the first elements of `counts` to the entries in each row of the product.
pub fn count(cpu: &Cpu, pair: Pair<HostSlice<'_>>, mut counts: &mut [i64]) -> Result<Counted> {
    with_index_types!(pair.a, O, I => {
        let (a, b, runs) = (Rows::<O, I>::new(pair.a)?, Rows::<O, I>::new(pair.b)?, runs(&pair));
        let ((workers, cols), follows) = (staff(&pair, runs.len(), Columns::<I>::BITS, 0), likeness::followers(cpu, pair.b, b)?);
        let (mut likenesses, masks) = (zeroed(pair.a.rows)?, Masks::new(cpu, pair, b)?);
        let mut rest = &mut likenesses[..];
        let tasks = runs.into_iter().map(|rows| (take(&mut counts, rows.len()), take(&mut rest, rows.len()), rows)).collect();
        cpu.team.each_with(tasks, workers, || Columns::new(cols, &masks), |columns, (counts, likenesses, rows)| dispatch!(cpu.level, _ => {
            for (own, row) in rows.enumerate() {
                likenesses[own] = if own == 0 { Likeness::NONE } else { Likeness::of(a.columns(row - 1), a.columns(row), &follows) };
                counts[own] = if likenesses[own] == Likeness::NONE { columns.count(a, b, row) as i64 } else { counts[own - 1] };
            }
        }))?;
        Ok(Counted(likenesses, masks))
    })
}

/// The columns of the result.
enum Target<'a> {
    /// They are to be written.
    New(&'a Counted, HostSliceMut<'a>),
    /// They are given. If they are exact, they are all that have a term.
    Known { indices: HostSlice<'a>, is_exact: bool },
}

/// Writes the columns of the product whose rows were counted into `offsets`, and its values if there are any.
pub fn fill(
    cpu: &Cpu,
    pair: Pair<HostSlice<'_>>,
    counted: &Counted,
    (offsets, indices): (HostSlice<'_>, HostSliceMut<'_>),
    values: Option<HostValues<'_>>,
) -> Result<()> {
    run(cpu, pair, offsets, Target::New(counted, indices), values)
}

/// Writes the values of the product on the pattern `c`. If that `is_exact`, it has a place for every term.
pub fn refill(
    cpu: &Cpu,
    pair: Pair<HostSlice<'_>>,
    c: Pattern<HostSlice<'_>>,
    is_exact: bool,
    values: HostValues<'_>,
) -> Result<()> {
    run(cpu, pair, c.offsets, Target::Known { indices: c.indices, is_exact }, Some(values))
}

fn run(
    cpu: &Cpu,
    pair: Pair<HostSlice<'_>>,
    offsets: HostSlice<'_>,
    target: Target<'_>,
    values: Option<HostValues<'_>>,
) -> Result<()> {
    let dtype = values.as_ref().map_or(spargo_core::Dtype::F64, |values| values.c.dtype());
    with_index_types!(pair.a, O, I => with_sum!(dtype, T => run_in::<O, I, T>(cpu, pair, offsets.typed()?, target, values)))
}

fn run_in<O: Index, I: Index, T: Sum>(
    cpu: &Cpu,
    pair: Pair<HostSlice<'_>>,
    offsets: &[O],
    target: Target<'_>,
    values: Option<HostValues<'_>>,
) -> Result<()> {
    let (a, b, runs) = (Rows::<O, I>::new(pair.a)?, Rows::<O, I>::new(pair.b)?, runs(&pair));
    let (counted, mut new, known, is_exact): (_, &mut [I], &[I], _) = match target {
        Target::New(counted, indices) => (Some(counted), indices.typed()?, &[], true),
        Target::Known { indices, is_exact } => (None, &mut [], indices.typed()?, is_exact),
    };
    let (mut into, area, room) = (
        &mut [][..],
        values.as_ref().map_or(0, |values| values.blocks.product().area()),
        values.as_ref().map_or(0, |values| values.a.size() + values.b.size() + values.c.size()),
    );
    let terms =
        values.map(|values| values.try_map(HostSlice::typed::<T>, |c| c.typed().map(|c| into = c))).transpose()?;
    let is_summed_densely = terms.is_some_and(|terms| terms.blocks.are_scalar());
    let (workers, cols) =
        staff(&pair, runs.len(), Columns::<I>::BITS + if is_summed_densely { 8 * size_of::<T>() } else { 0 }, room);
    let start = || {
        Ok((
            counted.map(|counted| Columns::new(cols, &counted.1)).transpose()?,
            Sums::new(if is_summed_densely { cols } else { 0 }, is_exact)?,
        ))
    };
    let task = |rows: Range<usize>| {
        let len = span(offsets, rows.clone()).len();
        (rows, take(&mut new, len), take(&mut into, len * area))
    };
    cpu.team.each_with(runs.into_iter().map(task).collect(), workers, start, |(columns, sums), (rows, new, into)| {
        let first = offsets[rows.start].position();
        dispatch!(cpu.level, _ => for row in rows {
            let entries = span(offsets, row..row + 1);
            let own = entries.start - first..entries.end - first;
            match counted.map(|counted| counted.0[row]).zip(columns.as_mut()) { Some((Likeness::NONE, columns)) => columns.list(a, b, row, &mut new[own.clone()]), Some((likeness, _)) => likeness.repeat(&mut new[own.start - own.len()..own.end]),
                None => {}
            }
            if let Some(terms) = terms.as_ref().filter(|_| !own.is_empty()) {
                let found = if counted.is_some() { &new[own.clone()] } else { &known[entries] };
                sums.row(a, b, terms, row, found, &mut into[own.start * area..own.end * area]);
            }
        });
    })
}
