//! Arithmetic on each accumulating type, one number or eight at a time.

use fearless_simd::{f32x8, f64x8, i32x8, i64x8, prelude::*};
use spargo_core::{Scalar, c32, c64};

/// The lanes in a pack. Narrower instruction sets split one, so that every layout suits them all.
pub(crate) const LANES: usize = 8;

/// A type in which products are summed. Integers wrap.
pub(crate) trait Sum: Scalar {
    const ZERO: Self;
    type Pack<S: Simd>: Copy;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// False if either is NaN. Complex numbers have no order.
    #[inline(always)]
    fn at_most(self, _other: Self) -> bool {
        false
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        self
    }

    fn splat<S: Simd>(simd: S, number: Self) -> Self::Pack<S>;
    fn pack<S: Simd>(simd: S, numbers: &[Self; LANES]) -> Self::Pack<S>;
    fn unpack<S: Simd>(pack: Self::Pack<S>) -> [Self; LANES];
    fn add<S: Simd>(a: Self::Pack<S>, b: Self::Pack<S>) -> Self::Pack<S>;
    /// The sums of adjacent lanes of `a`, and then those of `b`.
    fn add_pairs<S: Simd>(a: Self::Pack<S>, b: Self::Pack<S>) -> Self::Pack<S>;
    /// `sums + a·b`
    fn mul_add<S: Simd>(a: Self::Pack<S>, b: Self::Pack<S>, sums: Self::Pack<S>) -> Self::Pack<S>;
    /// `on` in the lanes whose bit is set, and `off` in the others.
    fn select<S: Simd>(simd: S, mask: u8, on: Self::Pack<S>, off: Self::Pack<S>) -> Self::Pack<S>;

    /// The sum of the lanes, in a fixed order.
    #[inline(always)]
    fn total<S: Simd>(pack: Self::Pack<S>) -> Self {
        let [a, b, c, d, e, f, g, h] = Self::unpack(pack);
        (a.plus(e).plus(c.plus(g))).plus(b.plus(f).plus(d.plus(h)))
    }
}

macro_rules! reals {
    ($($ty:ty: $pack:ident, $plus:expr, $times:expr, $mul_add:expr;)*) => {$(
        impl Sum for $ty {
            const ZERO: Self = 0 as $ty;
            type Pack<S: Simd> = $pack<S>;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn at_most(self, other: Self) -> bool {
                self <= other
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, number: Self) -> $pack<S> {
                $pack::splat(simd, number)
            }

            #[inline(always)]
            fn pack<S: Simd>(simd: S, numbers: &[Self; LANES]) -> $pack<S> {
                $pack::load_array_ref(simd, numbers)
            }

            #[inline(always)]
            fn unpack<S: Simd>(pack: $pack<S>) -> [Self; LANES] {
                pack.into()
            }

            #[inline(always)]
            fn add<S: Simd>(a: $pack<S>, b: $pack<S>) -> $pack<S> {
                a + b
            }

            #[inline(always)]
            fn add_pairs<S: Simd>(a: $pack<S>, b: $pack<S>) -> $pack<S> {
                let (even, odd) = a.deinterleave(b);
                even + odd
            }

            #[inline(always)]
            fn mul_add<S: Simd>(a: $pack<S>, b: $pack<S>, sums: $pack<S>) -> $pack<S> {
                $mul_add(a, b, sums)
            }

            #[inline(always)]
            fn select<S: Simd>(simd: S, mask: u8, on: $pack<S>, off: $pack<S>) -> $pack<S> {
                <$pack<S> as SimdBase<S>>::Mask::from_bitmask(simd, mask.into()).select(on, off)
            }
        }
    )*};
}

#[inline(always)]
fn multiply_then_add<S: Simd, P: SimdBase<S>>(a: P, b: P, sums: P) -> P {
    a * b + sums
}

reals! {
    f32: f32x8, std::ops::Add::add, std::ops::Mul::mul, SimdFloat::mul_add;
    f64: f64x8, std::ops::Add::add, std::ops::Mul::mul, SimdFloat::mul_add;
    i32: i32x8, i32::wrapping_add, i32::wrapping_mul, multiply_then_add;
    i64: i64x8, i64::wrapping_add, i64::wrapping_mul, multiply_then_add;
}

/// A complex pack is a pack of real parts and one of imaginary parts.
macro_rules! complexes {
    ($($ty:ty: $real:ty),*) => {$(
        impl Sum for $ty {
            const ZERO: Self = Self::new(0.0, 0.0);
            type Pack<S: Simd> = (<$real as Sum>::Pack<S>, <$real as Sum>::Pack<S>);

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            #[inline(always)]
            fn conjugate(self) -> Self {
                self.conj()
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, number: Self) -> Self::Pack<S> {
                (<$real>::splat(simd, number.re), <$real>::splat(simd, number.im))
            }

            #[inline(always)]
            fn pack<S: Simd>(simd: S, numbers: &[Self; LANES]) -> Self::Pack<S> {
                let [front, back]: &[[$real; LANES]; 2] = bytemuck::cast_ref(numbers);
                <$real>::pack(simd, front).deinterleave(<$real>::pack(simd, back))
            }

            #[inline(always)]
            fn unpack<S: Simd>((re, im): Self::Pack<S>) -> [Self; LANES] {
                let (front, back) = re.interleave(im);
                bytemuck::cast([<$real>::unpack(front), <$real>::unpack(back)])
            }

            #[inline(always)]
            fn add<S: Simd>(a: Self::Pack<S>, b: Self::Pack<S>) -> Self::Pack<S> {
                (a.0 + b.0, a.1 + b.1)
            }

            #[inline(always)]
            fn add_pairs<S: Simd>(a: Self::Pack<S>, b: Self::Pack<S>) -> Self::Pack<S> {
                (<$real>::add_pairs(a.0, b.0), <$real>::add_pairs(a.1, b.1))
            }

            #[inline(always)]
            fn mul_add<S: Simd>(a: Self::Pack<S>, b: Self::Pack<S>, sums: Self::Pack<S>) -> Self::Pack<S> {
                // Forming the product first keeps the chain through `sums` to one addition.
                (sums.0 + a.0.mul_sub(b.0, a.1 * b.1), sums.1 + a.0.mul_add(b.1, a.1 * b.0))
            }

            #[inline(always)]
            fn select<S: Simd>(simd: S, mask: u8, on: Self::Pack<S>, off: Self::Pack<S>) -> Self::Pack<S> {
                (<$real>::select(simd, mask, on.0, off.0), <$real>::select(simd, mask, on.1, off.1))
            }
        }
    )*};
}

complexes!(c32: f32, c64: f64);

/// Evaluates `$body` with `$T` naming the type in which an output of `$dtype` is summed.
macro_rules! with_sum {
    ($dtype:expr, $T:ident => $body:expr) => {
        spargo_core::with_type!($dtype.accumulator(), $T in [f64, f32, spargo_core::c64, spargo_core::c32, i32, i64] => $body)
    };
}
pub(crate) use with_sum;
