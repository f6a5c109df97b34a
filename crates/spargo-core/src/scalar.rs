//! The Rust types behind each [`Dtype`], and a number of any of them.

use std::fmt;

use bytemuck::Pod;
use half::{bf16, f16};

use crate::Dtype;

/// A complex number of two `f32`.
#[allow(non_camel_case_types)]
pub type c32 = num_complex::Complex<f32>;
/// A complex number of two `f64`.
#[allow(non_camel_case_types)]
pub type c64 = num_complex::Complex<f64>;

/// A value of any element type, held exactly.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// From an integer type.
    Int(i64),
    /// From a real or complex floating-point type.
    Float(c64),
}

impl Number {
    /// The nearest complex double.
    #[inline(always)]
    pub fn complex(self) -> c64 {
        match self {
            Self::Int(value) => c64::new(value as f64, 0.0),
            Self::Float(value) => value,
        }
    }

    /// The real part, rounded towards zero.
    #[inline(always)]
    pub fn int(self) -> i64 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value.re as i64,
        }
    }

    /// Whether `dtype` can stand for this number, up to floating-point rounding.
    pub fn suits(self, dtype: Dtype) -> bool {
        if dtype.is_integer() {
            crate::with_type!(dtype, T in [i8, i32, i64] => T::from_number(self).into_number() == self)
        } else {
            dtype.is_complex() || self.complex().im == 0.0
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.complex() == other.complex() && self.int() == other.int()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Float(value) if value.im == 0.0 => value.re.fmt(f),
            Self::Float(value) => value.fmt(f),
        }
    }
}

impl<T: Scalar> From<T> for Number {
    fn from(value: T) -> Self {
        value.into_number()
    }
}

mod sealed {
    pub trait Sealed {}
}

/// An element type. Views trust [`Scalar::DTYPE`] for their layout, so the trait is sealed.
pub trait Scalar: Pod + Send + Sync + PartialEq + fmt::Debug + sealed::Sealed {
    /// This type as a value.
    const DTYPE: Dtype;

    /// This value, exactly.
    fn into_number(self) -> Number;

    /// Converts as `as` does: floats round, integers wrap, and a real type drops the imaginary part.
    fn from_number(number: Number) -> Self;

    /// Converts to another element type, as [`Scalar::from_number`] does.
    #[inline(always)]
    fn cast<T: Scalar>(self) -> T {
        T::from_number(self.into_number())
    }
}

macro_rules! scalars {
    ($($ty:ty: $dtype:ident, |$value:ident| $into:expr, |$number:ident| $from:expr;)*) => {$(
        impl sealed::Sealed for $ty {}

        impl Scalar for $ty {
            const DTYPE: Dtype = Dtype::$dtype;

            #[inline(always)]
            fn into_number(self) -> Number {
                let $value = self;
                $into
            }

            #[inline(always)]
            fn from_number($number: Number) -> Self {
                $from
            }
        }
    )*};
}

scalars! {
    i8: I8, |v| Number::Int(v.into()), |n| n.int() as i8;
    i32: I32, |v| Number::Int(v.into()), |n| n.int() as i32;
    i64: I64, |v| Number::Int(v), |n| n.int();
    f16: F16, |v| v.to_f32_const().into_number(), |n| f16::from_f32_const(n.complex().re as f32);
    bf16: Bf16, |v| v.to_f32().into_number(), |n| bf16::from_f32(n.complex().re as f32);
    f32: F32, |v| f64::from(v).into_number(), |n| n.complex().re as f32;
    f64: F64, |v| Number::Float(c64::new(v, 0.0)), |n| n.complex().re;
    c32: C32, |v| Number::Float(c64::new(v.re.into(), v.im.into())),
        |n| c32::new(n.complex().re as f32, n.complex().im as f32);
    c64: C64, |v| Number::Float(v), |n| n.complex();
}

/// The type of offsets and indices: `i32` or `i64`.
pub trait Index: Scalar + Ord {
    /// As a `usize`. A negative value wraps, and so lies past the end of every array.
    fn position(self) -> usize;

    /// From a position that is known to fit.
    fn at(position: usize) -> Self;
}

macro_rules! indices {
    ($($ty:ty),*) => {$(
        impl Index for $ty {
            #[inline(always)]
            fn position(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn at(position: usize) -> Self {
                position as Self
            }
        }
    )*};
}

indices!(i32, i64);
