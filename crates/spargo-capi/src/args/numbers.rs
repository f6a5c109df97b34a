//! Parameters that are passed by value.

use std::ffi::c_int;

use spargo::Number;

use super::{Arg, Letter, words};
use crate::{Call, Cause, Result};

fn size(raw: i64, least: i64, call: &mut Call) -> Result<usize> {
    call.is_empty |= raw == 0;
    if raw < least { Cause::Size.fail(format!("is {raw}, but must be at least {least}")) } else { Ok(raw as usize) }
}

words! {
    /// A size.
    Size(raw: c_int, call) -> usize = "int" { size(raw.into(), 0, call) }
    /// A size that is not zero.
    Dim(raw: c_int, call) -> usize = "int" { size(raw.into(), 1, call) }
    /// A size.
    Size64(raw: i64, call) -> usize = "int64_t" { size(raw, 0, call) }
    /// A size that is not zero.
    Dim64(raw: i64, call) -> usize = "int64_t" { size(raw, 1, call) }
    /// A number of bytes.
    Bytes(raw: usize, call) -> usize = "size_t" { size(raw as i64, 0, call) }
    /// Any number.
    Int(raw: c_int, _) -> c_int = "int" { Ok(raw) }
    /// Any number.
    Int64(raw: i64, _) -> i64 = "int64_t" { Ok(raw) }
    /// Any number.
    Float(raw: f32, _) -> f32 = "float" { Ok(raw) }
    /// Any number.
    Double(raw: f64, _) -> f64 = "double" { Ok(raw) }
}

macro_rules! by_letter {
    ($($(#[$doc:meta])* $kind:ident<$letter:ident>: $raw:ty = $c:literal;)*) => {$(
        $(#[$doc])*
        pub struct $kind;

        impl Arg for $kind {
            type Raw<$letter: Letter> = $raw;
            type Untyped = Number;
            type Value = Number;

            fn c_type() -> String {
                $c.into()
            }

            fn untyped<$letter: Letter>(raw: $raw) -> Number {
                raw.into()
            }

            unsafe fn value(number: Number, _: &mut Call) -> Result<Number> {
                Ok(number)
            }
        }
    )*};
}

by_letter! {
    /// A number of the routine's type.
    Value<T>: T = "$T";
    /// A number of its real type.
    Real<T>: T::Part = "$R";
}
