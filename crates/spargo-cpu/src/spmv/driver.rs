//! Runs a kernel over every tile, and turns its sums into `y`.

use std::{
    borrow::Cow,
    cell::Cell,
    marker::PhantomData,
    slice,
    sync::{Mutex, PoisonError},
};

use spargo_core::{Dtype, HostSlice, HostSliceMut, Number, Result, Scalar, Storage, Strided, with_type, zeroed};

use super::{
    Operands,
    tiles::Tile,
    values::{Scratch, convert},
};
use crate::{Cpu, lanes::Sum};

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

/// `x` as adjacent elements of `T`, without a copy if it is that already.
#[inline]
pub(super) fn adjacent<T: Sum>(x: Strided<HostSlice<'_>>) -> Result<Cow<'_, [T]>> {
    if x.is_contiguous() && x.data.dtype() == T::DTYPE {
        return Ok(Cow::Borrowed(&x.data.typed()?[x.first..][..x.len]));
    }
    let mut copy = zeroed::<T>(x.len)?;
    with_type!(x.data.dtype(), X => {
        let data = x.data.typed::<X>()?;
        copy.iter_mut().enumerate().for_each(|(index, to)| *to = convert(data[x.position(index)]));
    });
    Ok(Cow::Owned(copy))
}

/// `y`, of which several threads write different rows.
pub(super) struct Output<'a, T> {
    y: Strided<*mut u8>,
    dtype: Dtype,
    alpha: Option<T>,
    beta: Option<T>,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: the methods that write are unsafe, and need each row to be left to one thread.
unsafe impl<T: Sync> Sync for Output<'_, T> {}

impl<'a, T: Sum> Output<'a, T> {
    #[inline]
    pub fn new(y: Strided<HostSliceMut<'a>>, alpha: Number, beta: Number) -> Result<Self> {
        y.check_bounds("y")?;
        assert!(y.stride != 0 || y.len <= 1, "y overlaps itself");
        let unless = |neutral, number| (number != Number::Int(neutral)).then(|| T::from_number(number));
        let (dtype, alpha, beta) = (y.data.dtype(), unless(1, alpha), unless(0, beta));
        let y = y.try_map(|data| Ok(data.into_bytes().as_mut_ptr()))?;
        Ok(Self { y, dtype, alpha, beta, borrow: PhantomData })
    }

    /// Those rows of `y` themselves, if they are adjacent elements of `T`.
    ///
    /// # Safety
    /// No other use of these rows may overlap the result's.
    #[inline]
    pub unsafe fn rows(&self, row: usize, len: usize) -> Option<&'a mut [T]> {
        assert!(row + len <= self.y.len);
        // SAFETY: the rows lie inside the array, which holds `T`, and the caller has them to itself.
        let rows = || unsafe { slice::from_raw_parts_mut(self.y.data.cast::<T>().add(self.y.first + row), len) };
        (self.y.is_contiguous() && self.dtype == T::DTYPE).then(rows)
    }

    #[inline(always)]
    fn combine(&self, sum: T, old: impl FnOnce() -> T) -> T {
        let scaled = self.alpha.map_or(sum, |alpha| alpha.times(sum));
        self.beta.map_or(scaled, |beta| scaled.plus(beta.times(old())))
    }

    /// Sets the rows from `row` on to `α·sums + β·old`.
    ///
    /// # Safety
    /// No other thread may use these rows.
    pub unsafe fn put(&self, row: usize, sums: &[T]) {
        // SAFETY: as the caller promises.
        if let Some(rows) = unsafe { self.rows(row, sums.len()) } {
            return rows.iter_mut().zip(sums).for_each(|(y, &sum)| *y = self.combine(sum, || *y));
        }
        with_type!(self.dtype, Y => for (row, &sum) in (row..).zip(sums) {
            // SAFETY: `rows` checked the row, `new` that each lies inside the array, and the caller has it to itself.
            let y = unsafe { &mut *self.y.data.cast::<Y>().add(self.y.position(row)) };
            *y = self.combine(sum, || y.cast()).cast();
        });
    }
}

/// `y = α·A·x + β·y` for the matrix that `kernel` holds.
pub(super) fn drive<T: Sum>(
    cpu: &Cpu,
    kernel: impl Kernel,
    Operands { alpha, x, beta, y }: Operands<'_>,
) -> Result<()> {
    let (x, y) = (adjacent::<T>(x)?, Output::<T>::new(y, alpha, beta)?);
    let is_plain = y.alpha.is_none() && y.beta.is_none();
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
