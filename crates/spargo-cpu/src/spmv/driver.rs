//! Runs a kernel over every tile, and turns its sums into `y`.

use std::{
    cell::Cell,
    sync::{Mutex, PoisonError},
};

use spargo_core::Result;

use super::{Operands, tiles::Tile, values::Scratch};
use crate::{
    Cpu,
    dense::{Output, adjacent},
    lanes::Sum,
};

/// The tiles that make it worth waking one more thread.
pub(super) const TILES_PER_WORKER: usize = 2;

/// What a kernel may use as it likes.
#[derive(Default)]
pub(super) struct Buffers {
    pub ends: Vec<u16>,
    pub values: Scratch,
}

/// Lends this thread's buffers, and room for a tile's sums.
#[inline]
pub(super) fn with_buffers<R>(work: impl FnOnce(&mut Buffers, &mut Scratch) -> R) -> R {
    thread_local!(static KEPT: Cell<Option<Box<(Buffers, Scratch)>>> = const { Cell::new(None) });
    let mut kept = KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let result = work(&mut kept.0, &mut kept.1);
    // This fails only while the thread is ending, when there is no later call to keep them for.
    let _ = KEPT.try_with(|slot| slot.set(Some(kept)));
    result
}

/// A matrix in tiles. Each worker has its own copy.
///
/// # Safety
/// No row may be a whole segment of two tiles.
pub(super) unsafe trait Kernel: Copy + Sync {
    fn count(&self) -> usize;

    fn tile(&mut self, number: usize) -> Tile;

    /// Sets `sums` to the product of each of the tile's segments with `x`.
    fn sums<T: Sum>(&self, cpu: &Cpu, number: usize, tile: &Tile, x: &[T], sums: &mut [T], buffers: &mut Buffers);
}

/// `y = α·A·x + β·y` for the matrix that `kernel` holds.
pub(super) fn drive<T: Sum>(
    cpu: &Cpu,
    kernel: impl Kernel,
    Operands { alpha, x, beta, y }: Operands<'_>,
) -> Result<()> {
    let (x, y) = (adjacent::<T>(x)?, Output::<T>::new(y, alpha, beta)?);
    let is_plain = y.is_plain();
    // The row, the tile and the sum of each part of a row that is cut.
    let parts = Mutex::new(Vec::new());
    cpu.team.share(kernel.count(), kernel.count() / TILES_PER_WORKER, &|numbers| {
        let mut kernel = kernel;
        with_buffers(|buffers, scratch| {
            for number in numbers {
                let tile = kernel.tile(number);
                let whole = tile.whole();
                // SAFETY: the tile's whole rows are in no other tile.
                let in_place = || unsafe { y.rows(tile.row, tile.segments) };
                if let Some(rows) = (is_plain && whole.len() == tile.segments).then(in_place).flatten() {
                    kernel.sums(cpu, number, &tile, &x, rows, buffers);
                    continue;
                }
                let sums = scratch.take::<T>(tile.segments);
                kernel.sums(cpu, number, &tile, &x, sums, buffers);
                for segment in (0..whole.start).chain(whole.end..tile.segments) {
                    parts.lock().unwrap_or_else(PoisonError::into_inner).push((
                        tile.row + segment,
                        number,
                        sums[segment],
                    ));
                }
                // SAFETY: as above.
                unsafe { y.put(tile.row + whole.start, &sums[whole]) };
            }
        });
    });

    let mut parts = parts.into_inner().unwrap_or_else(PoisonError::into_inner);
    parts.sort_unstable_by_key(|&(row, number, _)| (row, number));
    for row in parts.chunk_by(|a, b| a.0 == b.0) {
        // SAFETY: the other threads have finished.
        unsafe { y.put(row[0].0, &[row.iter().fold(T::ZERO, |sum, part| sum.plus(part.2))]) };
    }
    Ok(())
}
