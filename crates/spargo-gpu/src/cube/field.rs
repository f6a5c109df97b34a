//! What solvers need beside sums: quotients, magnitudes, and arrays of the type that they compute in.

use cubecl::prelude::*;
use spargo_core::spmm::Dense;

use super::{
    memory::{Reuse, load_if},
    number::{self, Parts, Real, Sum},
};
use crate::runtime::{Span, params};

#[cube]
pub fn real(number: Sum) -> Real {
    number::part::<Real, Parts>(number, 0usize)
}

#[cube]
pub fn from_real(re: Real) -> Sum {
    number::from_parts(re, Real::from_int(0))
}

#[cube]
pub fn one() -> Sum {
    from_real(Real::from_int(1))
}

#[cube]
fn magnitude(part: Real) -> Real {
    max(part, Real::from_int(0) - part)
}

/// The sum of the parts' magnitudes, by which pivots are chosen.
#[cube]
pub fn weight(number: Sum) -> Real {
    let parts = Parts::value();
    if comptime![parts == 2] {
        magnitude(real(number)) + magnitude(number.extract(1usize))
    } else {
        magnitude(real(number))
    }
}

#[cube]
pub fn is_zero(number: Sum) -> bool {
    weight(number) == Real::from_int(0)
}

#[cube]
pub fn is_finite(number: Sum) -> bool {
    let (bits, parts) = (Real::size_bits(), Parts::value());
    let size = if comptime![parts == 2] { weight(number) } else { real(number) };
    if comptime![bits == 32] { f32::cast_from(size).abs() <= f32::MAX } else { f64::cast_from(size).abs() <= f64::MAX }
}

/// The modulus, by steps that round the same way on every device and cannot overflow early.
#[cube]
pub fn modulus(number: Sum) -> Sum {
    let parts = Parts::value();
    let re = f64::cast_from(real(number)).abs();
    let im = if comptime![parts == 2] { f64::cast_from(number.extract(1usize)).abs() } else { 0f64.runtime() };
    let (large, small) = (select(re > im, re, im), select(re > im, im, re));
    let ratio = small / large;
    from_real(Real::cast_from(select(
        small == 0f64 || small > f64::MAX,
        large + small,
        large * fma(ratio, ratio, 1f64).sqrt(),
    )))
}

/// The root of the real part.
#[cube]
pub fn root(number: Sum) -> Sum {
    from_real(Real::cast_from(f64::cast_from(real(number)).sqrt()))
}

/// The quotient, which overflows only where it must.
#[cube]
pub fn over(number: Sum, divisor: Sum) -> Sum {
    let parts = Parts::value();
    if comptime![parts == 2] {
        let (re, im) = (real(divisor), divisor.extract(1usize));
        let unit = divisor / Sum::new(max(magnitude(re), magnitude(im)));
        number::mul(number, number::conjugate_if(unit, true)) / Sum::new(re * real(unit) + im * unit.extract(1usize))
    } else {
        number / divisor
    }
}

/// The quotient if that is finite, from the divisor's inverse. One correction makes up for the rounding of the inverse.
#[cube]
pub fn corrected(number: Sum, divisor: Sum, inverse: Sum) -> Sum {
    let rough = number::mul(number, inverse);
    number::mul_add(number - number::mul(rough, divisor), inverse, rough)
}

/// As [`over`] and several times as quick, given the divisor's inverse.
#[cube]
pub fn over_inverted(number: Sum, divisor: Sum, inverse: Sum) -> Sum {
    let mut quotient = corrected(number, divisor, inverse);
    if !is_finite(quotient) {
        quotient = over(number, divisor);
    }
    quotient
}

/// Element `index` of an array that is bound by its parts.
#[cube]
pub fn get(array: &[Real], index: usize) -> Sum {
    let parts = Parts::value();
    number::from_parts(array[index * parts], array[index * parts + comptime![parts - 1]])
}

/// As [`get`] if `live`, and otherwise zero.
#[cube]
pub fn get_if(array: &[Real], index: usize, live: bool) -> Sum {
    let parts = Parts::value();
    let re = load_if(array, index * parts, 0usize, live, Reuse::Likely);
    if comptime![parts == 2] {
        number::from_parts(re, load_if(array, 2 * index, 1usize, live, Reuse::Likely))
    } else {
        Sum::new(re)
    }
}

#[cube]
pub fn set(array: &mut [Real], index: usize, number: Sum) {
    let parts = Parts::value();
    #[unroll]
    for own in 0..parts {
        array[index * parts + own] = number::part::<Real, Parts>(number, own);
    }
}

params! {
    /// A dense matrix with any strides.
    pub(crate) struct Table(TableArgs) {
        data: Box<[Real]>,
        first: usize,
        down: usize,
        across: usize,
    }
}

impl<'a> TableArgs<'a> {
    pub fn new(Dense { data, first, strides, .. }: Dense<Span<'a>>) -> Self {
        Self { data, first, down: strides.0 as usize, across: strides.1 as usize }
    }
}

#[cube]
impl Table {
    pub fn get(&self, row: usize, col: usize) -> Sum {
        get(&self.data, self.first + row * self.down + col * self.across)
    }

    pub fn set(&mut self, row: usize, col: usize, number: Sum) {
        set(&mut self.data, self.first + row * self.down + col * self.across, number);
    }
}
