//! The sums of a tile whose entries are in CSR order.

use fearless_simd::{Level, dispatch, prelude::*, u16x8, u32x8, u64x8};

use crate::lanes::{LANES, Sum};

/// A stored column.
pub(super) trait Column: Copy {
    /// Whether kernels can trust it to lie in `x`, because Spargo stored it.
    const IS_TRUSTED: bool;

    fn get(self) -> usize;

    /// Whether each of `columns` plus `shift` is below `len`, which this type must hold.
    fn all_below<S: Simd>(simd: S, columns: &[Self; LANES], shift: usize, len: usize) -> bool;
}

/// The caller's indices are read as unsigned, so that a negative one is past the end.
macro_rules! columns {
    ($($ty:ty: $pack:ident, $is_trusted:literal);*) => {$(
        impl Column for $ty {
            const IS_TRUSTED: bool = $is_trusted;

            #[inline(always)]
            fn get(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn all_below<S: Simd>(simd: S, columns: &[Self; LANES], shift: usize, len: usize) -> bool {
                ($pack::load_array_ref(simd, columns) + shift as Self).simd_lt(len as Self).all_true()
            }
        }
    )*};
}

columns!(u16: u16x8, true; u32: u32x8, false; u64: u64x8, false);

/// `x`, with the stored columns' origin taken into its address.
#[derive(Clone, Copy)]
pub(super) struct Shifted<T> {
    origin: *const T,
    shift: usize,
    len: usize,
}

impl<T: Sum> Shifted<T> {
    /// Stored column `c` names `x[c + shift]`, in wrapping arithmetic.
    #[inline(always)]
    pub fn new(x: &[T], shift: usize) -> Self {
        Self { origin: x.as_ptr().wrapping_add(shift), shift, len: x.len() }
    }

    #[inline(always)]
    fn has<C: Column>(self, column: C) -> bool {
        C::IS_TRUSTED || column.get().wrapping_add(self.shift) < self.len
    }

    /// # Safety
    /// The column must name an element of `x`.
    #[inline(always)]
    pub unsafe fn get(self, column: usize) -> T {
        // SAFETY: as the caller promises.
        unsafe { *self.origin.wrapping_add(column) }
    }

    /// # Safety
    /// Each column must name an element of `x`.
    #[inline(always)]
    pub unsafe fn gather<S: Simd>(self, simd: S, columns: &[impl Column; LANES]) -> T::Pack<S> {
        let mut inputs = [T::ZERO; LANES];
        for (input, column) in inputs.iter_mut().zip(columns) {
            // SAFETY: as the caller promises.
            *input = unsafe { self.get(column.get()) };
        }
        T::pack(simd, &inputs)
    }
}

/// Sets each of `sums` from the entries up to its end. Returns early, with `false`, at a column that is not in `x`.
///
/// # Safety
/// Trusted columns must name elements of `x`, and no end may pass the columns or the values.
pub(super) unsafe fn sum_rows<T: Sum, C: Column>(
    level: Level,
    ends: &[u16],
    columns: &[C],
    values: &[T],
    x: Shifted<T>,
    sums: &mut [T],
) -> bool {
    // SAFETY: as the caller promises.
    dispatch!(level, simd => unsafe { sum_rows_with(simd, ends, columns, values, x, sums) })
}

#[inline(always)]
unsafe fn sum_rows_with<S: Simd, T: Sum, C: Column>(
    simd: S,
    ends: &[u16],
    columns: &[C],
    values: &[T],
    x: Shifted<T>,
    sums: &mut [T],
) -> bool {
    let mut entry = 0;
    for (sum, &end) in sums.iter_mut().zip(ends) {
        let end = usize::from(end);
        let mut total = T::ZERO;
        // SAFETY: every entry read lies before `end`, and each column is trusted or has just been checked.
        unsafe {
            if entry + LANES <= end {
                let mut totals = T::splat(simd, T::ZERO);
                while entry + LANES <= end {
                    let columns = &*columns.as_ptr().add(entry).cast::<[C; LANES]>();
                    if !C::IS_TRUSTED && !C::all_below(simd, columns, x.shift, x.len) {
                        return false;
                    }
                    totals =
                        T::mul_add(T::pack(simd, &*values.as_ptr().add(entry).cast()), x.gather(simd, columns), totals);
                    entry += LANES;
                }
                total = T::total(totals);
            }
            // Unrolled, the rest costs one unforeseen branch and no loop.
            for _ in 1..LANES {
                if entry >= end {
                    break;
                }
                let column = *columns.get_unchecked(entry);
                if !x.has(column) {
                    return false;
                }
                total = total.plus(values.get_unchecked(entry).times(x.get(column.get())));
                entry += 1;
            }
        }
        *sum = total;
    }
    true
}
