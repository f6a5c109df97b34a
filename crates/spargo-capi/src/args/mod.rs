//! The kinds of parameter. Each knows its C type, checks its argument, and turns it into what a routine's body takes.

mod numbers;
mod objects;
mod pointers;

use std::fmt::Debug;

pub use numbers::*;
pub use objects::*;
pub use pointers::*;
pub use spargo::{Dtype, c32, c64};

use crate::{Call, Cause, Result};

/// A type that the letter in a routine's name can stand for.
pub trait Letter: spargo::Scalar {
    /// Its real part.
    type Part: spargo::Scalar;
    /// As a value.
    const TYPE: Dtype = Self::DTYPE;
}

macro_rules! letters {
    ($($ty:ty: $part:ty),*) => {$(
        impl Letter for $ty {
            type Part = $part;
        }
    )*};
}
letters!(f32: f32, f64: f64, c32: f32, c64: f64, i32: i32);

/// A kind of parameter.
pub trait Arg {
    /// What C passes to the routine for `T`.
    type Raw<T: Letter>;
    /// The same for every `T`, so that the four routines share their code.
    type Untyped: Copy;
    /// What the body gets.
    type Value: Debug;

    /// See [`Signature::parameters`](crate::Signature::parameters).
    fn c_type() -> String;

    /// See [`Arg::Untyped`].
    fn untyped<T: Letter>(raw: Self::Raw<T>) -> Self::Untyped;

    /// Runs before any argument is checked.
    fn notice(_: Self::Untyped, _: &mut Call) {}

    /// # Safety
    /// As for [`Word::take`].
    unsafe fn value(untyped: Self::Untyped, call: &mut Call) -> Result<Self::Value>;
}

/// A kind of parameter that C passes in the same way for every letter. The items are those of [`Arg`].
#[allow(missing_docs)]
pub trait Word {
    type Raw: Copy;
    type Value: Debug;

    fn c_type() -> String;

    fn notice(_: Self::Raw, _: &mut Call) {}

    /// # Safety
    /// The argument must keep the vendor's contract for as long as the value is used.
    unsafe fn take(raw: Self::Raw, call: &mut Call) -> Result<Self::Value>;
}

impl<W: Word> Arg for W {
    type Raw<T: Letter> = W::Raw;
    type Untyped = W::Raw;
    type Value = W::Value;

    fn c_type() -> String {
        <W as Word>::c_type()
    }

    fn untyped<T: Letter>(raw: W::Raw) -> W::Raw {
        raw
    }

    fn notice(raw: W::Raw, call: &mut Call) {
        <W as Word>::notice(raw, call);
    }

    unsafe fn value(raw: W::Raw, call: &mut Call) -> Result<W::Value> {
        // SAFETY: as the caller promises.
        unsafe { W::take(raw, call) }
    }
}

/// A pointer that may be null.
impl<W: Word<Raw = usize>> Word for Option<W> {
    type Raw = usize;
    type Value = Option<W::Value>;

    fn c_type() -> String {
        <W as Word>::c_type()
    }

    unsafe fn take(raw: usize, call: &mut Call) -> Result<Self::Value> {
        // SAFETY: as the caller promises.
        (raw != 0).then(|| unsafe { W::take(raw, call) }).transpose()
    }
}

/// A C enumeration.
pub trait Coded {
    /// What it stands for.
    type Value: Copy + PartialEq + 'static;
    /// Its C type.
    const NAME: &str;
    /// Each number, with what it stands for if that is supported.
    const CODES: &[(i32, Option<Self::Value>)];

    /// What `code` stands for.
    fn decode(code: i32) -> Result<Self::Value> {
        match Self::CODES.iter().find(|(own, _)| *own == code) {
            Some((_, Some(value))) => Ok(*value),
            Some(_) => Cause::Unsupported.fail(format!("is {code}, a {} that is not supported", Self::NAME)),
            None => Cause::Value.fail(format!("is {code}, which is no {}", Self::NAME)),
        }
    }
}

/// Declares kinds of parameter: `Kind(raw: Raw, call) -> Value = "C type" { body }`.
macro_rules! words {
    ($($(#[$doc:meta])* $kind:ident($raw:ident: $ty:ty, $call:pat) -> $value:ty = $c:literal $body:block)*) => {$(
        $(#[$doc])*
        pub struct $kind;

        impl $crate::args::Word for $kind {
            type Raw = $ty;
            type Value = $value;

            fn c_type() -> String {
                $c.into()
            }

            unsafe fn take($raw: $ty, $call: &mut $crate::Call) -> $crate::Result<$value> $body
        }
    )*};
}
use words;

fn non_null(address: usize) -> Result<usize> {
    Cause::Pointer.unless(address != 0, "is null").map(|()| address)
}
