//! Dense operands, with any stride and type, as the kernels read and write them.

use std::{borrow::Cow, marker::PhantomData, slice};

use spargo_core::{Dtype, HostSlice, HostSliceMut, Number, Result, Scalar, Storage, Strided, with_type, zeroed};

use crate::lanes::Sum;

/// Keeps the bits where the types agree, which a round trip through a wider type would not do for NaN.
#[inline(always)]
pub(crate) fn convert<A: Scalar, T: Scalar>(value: A) -> T {
    if A::DTYPE == T::DTYPE { bytemuck::cast(value) } else { value.cast() }
}

/// `x` as adjacent elements of `T`, without a copy if it is that already.
#[inline]
pub(crate) fn adjacent<T: Sum>(x: Strided<HostSlice<'_>>) -> Result<Cow<'_, [T]>> {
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
pub(crate) struct Output<'a, T> {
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
        // SAFETY: as the caller promises.
        unsafe { self.put_apart(row, 1, sums) }
    }

    /// As [`Output::put`], for rows that are `step` apart.
    ///
    /// # Safety
    /// No other thread may use these rows.
    pub unsafe fn put_apart(&self, first: usize, step: isize, sums: &[T]) {
        with_type!(self.dtype, Y => for (number, &sum) in sums.iter().enumerate() {
            let row = first.wrapping_add_signed(number as isize * step);
            assert!(row < self.y.len);
            // SAFETY: `new` checked that each row lies inside the array, and the caller has this one to itself.
            let y = unsafe { &mut *self.y.data.cast::<Y>().add(self.y.position(row)) };
            *y = self.combine(sum, || y.cast()).cast();
        });
    }

    /// The first element, if the sums are the result and have its type.
    pub fn direct(&self) -> Option<*mut T> {
        (self.is_plain() && self.dtype == T::DTYPE).then(|| self.y.data.cast::<T>().wrapping_add(self.y.first))
    }

    /// Whether the sums are the result.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.alpha.is_none() && self.beta.is_none()
    }
}
