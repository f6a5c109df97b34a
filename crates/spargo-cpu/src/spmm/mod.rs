//! Products with dense matrices on the CPU.
//!
//! Threads take whole rows, so the bits do not depend on them. A row's sums stay in registers, a run of columns at a
//! time, while its entries go by.

mod extremes;
mod panel;
mod rows;
mod sddmm;
mod sums;

use std::ops::RangeInclusive;

pub use sddmm::{Sampled, sddmm};
use spargo_core::{
    HostSlice, HostSliceMut, Order, Result, Storage,
    bands::Bands,
    spmm::{self, Reduction},
};

use self::{
    panel::{Panel, Target},
    rows::{Cutter, Staging, with_rows},
};
use crate::{
    Cpu,
    bands::Walker,
    lanes::{Sum, with_sum},
};

/// The dense operands of a product, in host memory.
pub type Operands<'a> = spmm::Operands<HostSlice<'a>, HostSliceMut<'a>>;

/// A sparse matrix, as a product reads it.
pub struct Sparse<'a> {
    /// Where its entries lie. If that is invalid, `C` is meaningless but nothing else is harmed.
    pub bands: Bands<HostSlice<'a>>,
    /// The diagonals that count.
    pub diagonals: RangeInclusive<i64>,
    /// Its values.
    pub values: HostSlice<'a>,
    /// Whether they are conjugated.
    pub conjugates: bool,
}

/// `C = α·A·B + β·C` for the first member of `B` and `C`, with `reduction` in place of the sum.
///
/// For an extreme, `winners` gets the position among the values of each element's term, or −1, row by row.
pub fn multiply(
    cpu: &Cpu,
    a: Sparse<'_>,
    reduction: Reduction,
    winners: Option<HostSliceMut<'_>>,
    operands: Operands<'_>,
) -> Result<()> {
    with_sum!(operands.c.data.dtype(), T => multiply_in::<T>(cpu, a, reduction, winners, operands))
}

fn multiply_in<T: Sum>(
    cpu: &Cpu,
    a: Sparse<'_>,
    reduction: Reduction,
    winners: Option<HostSliceMut<'_>>,
    operands: Operands<'_>,
) -> Result<()> {
    let (Operands { alpha, b, beta, c }, walker) = (operands, Walker { bands: a.bands, diagonals: a.diagonals });
    let (rows, cols) = (c.rows, c.cols);
    assert_eq!((rows, cols), (a.bands.geometry.rows, b.cols));
    let room =
        rows * cols * c.data.dtype().size() + a.values.size() + a.bands.indices.map_or(0, |indices| indices.size());
    let (width, c) = (Panel::<T>::width(&b, room), Target::<T>::new(c, alpha, beta)?);
    let winners = winners.map(|winners| spmm::Dense::new((rows, cols), Order::RowMajor, winners));
    let winners = winners.map(|winners| Target::<i64>::new(winners, 1.into(), 0.into())).transpose()?;
    let mut copy = Vec::new();
    for first in (0..cols).step_by(width.max(1)) {
        let panel = Panel::new(cpu, b.part(0, first..cols.min(first + width)), &mut copy)?;
        let cutter = Cutter::new(&walker, panel.cols);
        cpu.team.share(cutter.count, cutter.count / 2, &|tasks| {
            let mut staging = Staging::<T>::default();
            for rows in tasks.map(|task| cutter.rows(task)) {
                // SAFETY: each task is drawn once, and no two have a row in common.
                with_rows!(staging.rows(&walker, a.values, a.conjugates, rows), rows => unsafe {
                    match reduction {
                        Reduction::Sum | Reduction::Mean => sums::sum_rows(cpu.level, &rows, &panel, reduction, &c, first),
                        _ => extremes::reduce_rows(cpu.level, &rows, &panel, reduction, (&c, winners.as_ref()), first),
                    }
                });
            }
        });
    }
    Ok(())
}
