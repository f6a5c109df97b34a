//! Arithmetic on every value type, in the type that a product accumulates in.

use cubecl::prelude::*;
use spargo_core::{Dtype, Number, Scalar as _, with_type};

use super::memory::{Reuse, load_if};
use crate::runtime::{Binder, Declarer, Element, Param};

define_scalar!(pub(crate) Real);
define_size!(pub(crate) Parts);

/// A number of the accumulating type: one real, or the two parts of a complex number.
pub(crate) type Sum = Vector<Real, Parts>;

/// A scalar argument, with the accumulating type.
impl Param for Sum {
    type Expanded = NativeExpand<Self>;
    type Arg<'a> = (Number, Dtype);
    type Shape = Dtype;

    fn bind(&(number, dtype): &(Number, Dtype), binder: &mut Binder<'_>) -> Dtype {
        let mut words = [0u32; 4];
        with_type!(dtype, T => {
            bytemuck::bytes_of_mut(&mut words)[..dtype.size()].copy_from_slice(bytemuck::bytes_of(&T::from_number(number)))
        });
        words.into_iter().for_each(|word| binder.word(word));
        dtype
    }

    fn declare(&dtype: &Dtype, declarer: &mut Declarer) -> NativeExpand<Sum> {
        Sum::set_type(declarer.scope(), dtype, dtype.size());
        let [a, b, c, d] = std::array::from_fn(|_| declarer.word());
        from_words::expand(declarer.scope(), a, b, c, d, dtype)
    }
}

/// Word `index` of a number of `dtype`, as it lies in memory.
#[cube]
pub fn word(number: Sum, #[comptime] index: usize, #[comptime] dtype: Dtype) -> u32 {
    if comptime![dtype.real().size() == 4] {
        u32::reinterpret(part::<Real, Parts>(number, index))
    } else {
        (u64::reinterpret(part::<Real, Parts>(number, comptime![index / 2])) >> comptime![32 * (index as u64 % 2)])
            as u32
    }
}

/// The number of `dtype` whose words these are. It ignores those past its size.
#[cube]
pub fn from_words(a: u32, b: u32, c: u32, d: u32, #[comptime] dtype: Dtype) -> Sum {
    if comptime![dtype.real().size() == 4] {
        from_parts(Real::reinterpret(a), Real::reinterpret(b))
    } else {
        let first = (u64::cast_from(b) << 32) | u64::cast_from(a);
        let second = (u64::cast_from(d) << 32) | u64::cast_from(c);
        from_parts(Real::reinterpret(first), Real::reinterpret(second))
    }
}

/// A real type drops `im`.
#[cube]
pub fn from_parts(re: Real, im: Real) -> Sum {
    let parts = Parts::value();
    let mut number = Sum::new(re);
    if comptime![parts == 2] {
        number.insert(1usize, im);
    }
    number
}

#[cube]
pub fn zero() -> Sum {
    Sum::new(Real::from_int(0))
}

#[cube]
pub fn part<E: Scalar, N: Size>(number: Vector<E, N>, #[comptime] index: usize) -> E {
    let lanes = N::value();
    if comptime![lanes == 1] { E::cast_from(number) } else { number.extract(index) }
}

/// `sum + a·b`
#[cube]
pub fn mul_add(a: Sum, b: Sum, sum: Sum) -> Sum {
    let parts = Parts::value();
    if comptime![parts == 2] {
        let (a_re, a_im) = (a.extract(0usize), a.extract(1usize));
        let (b_re, b_im) = (b.extract(0usize), b.extract(1usize));
        from_parts(sum.extract(0usize) + a_re * b_re - a_im * b_im, sum.extract(1usize) + a_re * b_im + a_im * b_re)
    } else {
        sum + a * b
    }
}

/// `sum + a·b` if `counts`, and otherwise `sum`, whatever `a` and `b` hold.
#[cube]
pub fn mul_add_if(counts: bool, a: Sum, b: Sum, sum: Sum) -> Sum {
    select(counts, mul_add(a, b, sum), sum)
}

#[cube]
pub fn mul(a: Sum, b: Sum) -> Sum {
    let parts = Parts::value();
    if comptime![parts == 2] { mul_add(a, b, zero()) } else { a * b }
}

#[cube]
pub fn conjugate_if(number: Sum, conjugate: bool) -> Sum {
    let parts = Parts::value();
    if comptime![parts == 2] {
        let im = number.extract(1usize);
        from_parts(number.extract(0usize), select(conjugate, Real::from_int(0) - im, im))
    } else {
        number
    }
}

/// Element `index + ahead` of an array of `dtype`, widened, if `live`. Otherwise zero.
#[cube]
pub fn load<E: Scalar, N: Size>(
    array: &[Vector<E, N>],
    index: usize,
    #[comptime] ahead: usize,
    live: bool,
    #[comptime] dtype: Dtype,
    #[comptime] reuse: Reuse,
) -> Sum {
    let lanes = N::value();
    if comptime![dtype.parts() > lanes] {
        let re = load_if(array, 2 * index, comptime![2 * ahead], live, Reuse::Likely);
        let im = load_if(array, 2 * index, comptime![2 * ahead + 1], live, reuse);
        from_parts(Real::cast_from(re), Real::cast_from(im))
    } else {
        let element = load_if(array, index, ahead, live, reuse);
        let im = if comptime![lanes == 2] { Real::cast_from(element.extract(1usize)) } else { Real::from_int(0) };
        from_parts(widen::<E>(part::<E, N>(element, 0usize), dtype), im)
    }
}

/// Rounds `number` to `dtype` and stores it as element `index`.
#[cube]
pub fn store<E: Scalar, N: Size>(array: &mut [Vector<E, N>], index: usize, number: Sum, #[comptime] dtype: Dtype) {
    let lanes = N::value();
    let re = part::<Real, Parts>(number, 0usize);
    if comptime![dtype.parts() > lanes] {
        array[2 * index] = Vector::cast_from(re);
        array[2 * index + 1] = Vector::cast_from(number.extract(1usize));
    } else if comptime![lanes == 1] {
        array[index] = Vector::cast_from(narrow::<E>(re, dtype));
    } else {
        array[index] = Vector::cast_from(number);
    }
}

/// Element `index` of a pack of `dtype`, widened.
#[cube]
pub fn unpack<E: Scalar, N: Size>(pack: Vector<E, N>, #[comptime] index: usize, #[comptime] dtype: Dtype) -> Sum {
    let im = if comptime![dtype.is_complex()] {
        Real::cast_from(pack.extract(comptime![2 * index + 1]))
    } else {
        Real::from_int(0)
    };
    from_parts(widen::<E>(pack.extract(comptime![index * dtype.parts()]), dtype), im)
}

/// Rounds `number` to `dtype`, as element `index` of a pack.
#[cube]
pub fn insert<E: Scalar, N: Size>(
    pack: &mut Vector<E, N>,
    #[comptime] index: usize,
    number: Sum,
    #[comptime] dtype: Dtype,
) {
    #[unroll]
    for own in 0..comptime![dtype.parts()] {
        pack.insert(comptime![index * dtype.parts() + own], narrow::<E>(part::<Real, Parts>(number, own), dtype));
    }
}

#[cube]
fn narrow<E: Scalar>(real: Real, #[comptime] dtype: Dtype) -> E {
    if comptime![dtype == Dtype::F16] {
        E::cast_from(round_to_f16(f32::cast_from(real)))
    } else if comptime![dtype == Dtype::Bf16] {
        E::cast_from(round_to_bf16(f32::cast_from(real)))
    } else {
        E::cast_from(real)
    }
}

#[cube]
fn widen<E: Scalar>(stored: E, #[comptime] dtype: Dtype) -> Real {
    if comptime![dtype == Dtype::F16] {
        let bits = u32::cast_from(stored);
        let magnitude = bits & 0x7fff;
        let rebias = select(magnitude >= 0x7c00, 0x7000_0000u32, 0x3800_0000u32);
        let subnormal = u32::reinterpret(f32::cast_from(magnitude) * comptime![2f32.powi(-24)]);
        let unsigned = select(magnitude < 0x400, subnormal, (magnitude << 13) + rebias);
        Real::cast_from(f32::reinterpret(unsigned | ((bits & 0x8000) << 16)))
    } else if comptime![dtype == Dtype::Bf16] {
        Real::cast_from(f32::reinterpret(u32::cast_from(stored) << 16))
    } else {
        Real::cast_from(stored)
    }
}

/// Drops the low `dropped` bits, rounding to the nearest and ties to even.
#[cube]
fn round_off(bits: u32, dropped: u32) -> u32 {
    (bits + (1u32 << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped
}

#[cube]
fn round_to_bf16(value: f32) -> u32 {
    let bits = u32::reinterpret(value);
    select((bits & 0x7fff_ffff) > 0x7f80_0000, 0x7fc0u32, round_off(bits, 16u32))
}

#[cube]
fn round_to_f16(value: f32) -> u32 {
    let bits = u32::reinterpret(value);
    let magnitude = bits & 0x7fff_ffff;
    let exponent = magnitude >> 23;
    let mut half = 0x7e00u32;
    if exponent < 113 {
        half = round_off((magnitude & 0x7f_ffff) | 0x80_0000, min(126 - exponent, 25u32));
    } else if magnitude <= 0x7f80_0000 {
        half = min(round_off(magnitude - 0x3800_0000, 13u32), 0x7c00u32);
    }
    half | ((bits >> 16) & 0x8000)
}

/// The sum over each group of `lanes` adjacent lanes, a power of two, in a fixed order.
#[cube]
pub fn sum_lanes(value: Sum, #[comptime] lanes: usize) -> Sum {
    let mut sum = value;
    #[unroll]
    for level in 0..comptime![lanes.ilog2()] {
        sum += plane_shuffle_xor(sum, comptime![1u32 << level]);
    }
    sum
}
