//! The greatest or least terms of a run of rows.

use fearless_simd::{Level, dispatch};
use spargo_core::spmm::Reduction;

use super::{
    panel::{Panel, Target},
    rows::Rows,
};
use crate::lanes::Sum;

/// The columns that are taken at a time.
const RUN: usize = 64;

/// Writes each element's extreme term to `c`, whose column `first` is the panel's first, and its position to `winners`.
///
/// # Safety
/// No other thread may use these rows of either.
pub(super) unsafe fn reduce_rows<C: Copy + Into<u64>, T: Sum>(
    level: Level,
    rows: &Rows<'_, C, T>,
    panel: &Panel<'_, T>,
    reduction: Reduction,
    (c, winners): (&Target<'_, T>, Option<&Target<'_, i64>>),
    first: usize,
) {
    let is_max = reduction == Reduction::Max;
    dispatch!(level, _ => for (row, entries) in rows.iter() {
        for col in (0..panel.cols).step_by(RUN) {
            let (len, mut best, mut won) = (RUN.min(panel.cols - col), [T::ZERO; RUN], [-1i64; RUN]);
            for entry in entries.clone() {
                let start = (rows.columns[entry].into() as usize).wrapping_sub(rows.base).wrapping_mul(panel.stride).wrapping_add(panel.first + col);
                let inputs = panel.data.get(start..).and_then(|rest| rest.get(..len)).unwrap_or_default();
                let (value, position, is_first) = (rows.values[entry], rows.position(entry) as i64, entry == entries.start);
                for ((best, won), input) in best.iter_mut().zip(&mut won).zip(inputs) {
                    let term = value.times(*input);
                    let stays = if is_max { term.at_most(*best) } else { best.at_most(term) };
                    let wins = is_first | !stays & best.at_most(*best);
                    (*best, *won) = (if wins { term } else { *best }, if wins { position } else { *won });
                }
            }
            // SAFETY: as the caller promises.
            unsafe {
                c.put(row, first + col, &best[..len]);
                winners.into_iter().for_each(|winners| winners.put(row, first + col, &won[..len]));
            }
        }
    });
}
