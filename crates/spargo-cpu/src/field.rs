//! The arithmetic that solvers need beside sums.

use spargo_core::{c32, c64};

use crate::lanes::Sum;

/// A floating-point type.
pub(crate) trait Field: Sum {
    fn minus(self, other: Self) -> Self;
    /// The quotient, which overflows only where it must.
    fn over(self, divisor: Self) -> Self;
    /// The sum of the parts' magnitudes, by which pivots are chosen.
    fn weight(self) -> f64;
}

macro_rules! fields {
    ($($real:ty, $complex:ty;)*) => {$(
        impl Field for $real {
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self - other
            }

            #[inline(always)]
            fn over(self, divisor: Self) -> Self {
                self / divisor
            }

            #[inline(always)]
            fn weight(self) -> f64 {
                self.abs().into()
            }
        }

        impl Field for $complex {
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self - other
            }

            #[inline(always)]
            fn over(self, divisor: Self) -> Self {
                let unit = divisor.unscale(divisor.re.abs().max(divisor.im.abs()));
                (self * unit.conj()).unscale(divisor.re * unit.re + divisor.im * unit.im)
            }

            #[inline(always)]
            fn weight(self) -> f64 {
                self.re.weight() + self.im.weight()
            }
        }
    )*};
}

fields! {
    f32, c32;
    f64, c64;
}

/// Evaluates `$body` with `$T` naming the type of `$dtype`, which must be a field.
macro_rules! with_field {
    ($dtype:expr, $T:ident => $body:expr) => {
        spargo_core::with_type!($dtype, $T in [f64, f32, spargo_core::c64, spargo_core::c32] => $body)
    };
}
pub(crate) use with_field;

/// An array of which several threads write different elements.
#[derive(Clone, Copy)]
pub(crate) struct Shared<T>(*mut T);

// SAFETY: only unsafe code reaches the elements, and it must keep the threads apart.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub fn new(array: &mut [T]) -> Self {
        Self(array.as_mut_ptr())
    }

    #[inline(always)]
    pub fn at(&self, position: usize) -> *mut T {
        self.0.wrapping_add(position)
    }
}
