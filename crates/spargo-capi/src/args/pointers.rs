//! Parameters that point to arrays, scalars and results.

use std::{
    ffi::{CStr, CString, c_int},
    fmt,
    marker::PhantomData,
    ptr,
};

use spargo::Dtype;

use super::{Coded, Word, non_null, words};
use crate::{Address, Call, Cause, Data, Result, WORKSPACE_BYTES};

// An array may be null if it is empty, so that is checked where its length is known.
words! {
    /// An array of the routine's type.
    In(raw: usize, call) -> Data = "const $T*" { Ok(Address(raw).of(call.dtype)) }
    /// The same, to write.
    Out(raw: usize, call) -> Data = "$T*" { Ok(Address(raw).of(call.dtype)) }
    /// An array of offsets or indices.
    Ints(raw: usize, _) -> Data = "const int*" { Ok(Address(raw).of(Dtype::I32)) }
    /// The same, to write.
    IntsOut(raw: usize, _) -> Data = "int*" { Ok(Address(raw).of(Dtype::I32)) }
    /// An array whose type comes apart.
    Any(raw: usize, _) -> Address = "const void*" { Ok(Address(raw)) }
    /// The same, to write.
    AnyOut(raw: usize, _) -> Address = "void*" { Ok(Address(raw)) }
    /// A number of the routine's type, which lies where the handle's pointer mode says.
    Scalar(raw: usize, call) -> Data = "const $T*" { Ok(Address(non_null(raw)?).of(call.dtype)) }
    /// The same, to write.
    ScalarOut(raw: usize, call) -> Data = "$T*" { Ok(Address(non_null(raw)?).of(call.dtype)) }
    /// A number of the routine's real type.
    RealIn(raw: usize, call) -> Data = "const $R*" { Ok(Address(non_null(raw)?).of(call.dtype.real())) }
    /// Such numbers, to write.
    RealsOut(raw: usize, call) -> Data = "$R*" { Ok(Address(non_null(raw)?).of(call.dtype.real())) }
    /// A double.
    DoubleIn(raw: usize, _) -> Data = "const double*" { Ok(Address(non_null(raw)?).of(Dtype::F64)) }
    /// A number whose type comes apart.
    AnyScalar(raw: usize, _) -> Address = "const void*" { non_null(raw).map(Address) }
    /// The same, to write.
    AnyScalarOut(raw: usize, _) -> Address = "void*" { non_null(raw).map(Address) }
    /// A count or a position to write, which lies where the pointer mode says.
    Count(raw: usize, _) -> Data = "int*" { Ok(Address(non_null(raw)?).of(Dtype::I32)) }
    /// The same.
    Count64(raw: usize, _) -> Data = "int64_t*" { Ok(Address(non_null(raw)?).of(Dtype::I64)) }
    /// Text in host memory.
    Text(raw: usize, _) -> String = "const char*" {
        // SAFETY: the caller passed a C string.
        Ok(unsafe { CStr::from_ptr(ptr::with_exposed_provenance(non_null(raw)?)) }.to_string_lossy().into_owned())
    }
    /// Room for some there.
    TextOut(raw: usize, _) -> Data = "char*" { Ok(Address(non_null(raw)?).of(Dtype::I8)) }
    /// A workspace that the vendor insists on, unless a size before it is zero.
    Buffer(raw: usize, call) -> Address = "void*" { if call.is_empty { Ok(raw) } else { non_null(raw) }.map(Address) }
}

/// What a routine can write to host memory.
pub trait Output {
    /// What the body has.
    type Value;
    /// What C gets.
    type Raw;

    /// Its C type.
    fn c_type() -> String;

    /// The one from the other.
    fn encode(value: Self::Value) -> Result<Self::Raw>;
}

impl<E: Coded> Output for E {
    type Value = E::Value;
    type Raw = c_int;

    fn c_type() -> String {
        E::NAME.into()
    }

    fn encode(value: E::Value) -> Result<c_int> {
        let code = E::CODES.iter().find(|(_, own)| *own == Some(value));
        code.map_or_else(|| Cause::Unsupported.fail(format!("no {} names it", E::NAME)), |(code, _)| Ok(*code))
    }
}

macro_rules! outputs {
    ($($kind:ty: $value:ty => $raw:ty = $c:literal, $encode:expr;)*) => {$(
        impl Output for $kind {
            type Value = $value;
            type Raw = $raw;

            fn c_type() -> String {
                $c.into()
            }

            fn encode(value: $value) -> Result<$raw> {
                Ok($encode(value))
            }
        }
    )*};
}

outputs! {
    super::Size: usize => c_int = "int", |size| size as c_int;
    super::Size64: usize => i64 = "int64_t", |size| size as i64;
    super::Bytes: usize => usize = "size_t", |size| size;
    super::Double: f64 => f64 = "double", |number| number;
    AnyOut: Address => usize = "void*", |address: Address| address.0;
}

/// Where a routine writes a result, in host memory.
pub struct Put<O>(usize, PhantomData<O>);

impl<O: Output> Word for Put<O> {
    type Raw = usize;
    type Value = Self;

    fn c_type() -> String {
        O::c_type() + "*"
    }

    unsafe fn take(raw: usize, _: &mut Call) -> Result<Self> {
        Ok(Self(non_null(raw)?, PhantomData))
    }
}

impl<O> fmt::Debug for Put<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Address(self.0).fmt(f)
    }
}

impl<O: Output> Put<O> {
    /// For an attribute whose place comes with its size.
    pub fn sized(address: Address, bytes: usize) -> Result<Self> {
        Cause::Size.unless(bytes == size_of::<O::Raw>(), "the size is not that of the attribute")?;
        Ok(Self(non_null(address.0)?, PhantomData))
    }

    /// Writes the result.
    pub fn set(&self, value: impl Into<O::Value>) -> Result {
        let raw = O::encode(value.into())?;
        // SAFETY: the caller gave this address for that purpose.
        unsafe { ptr::with_exposed_provenance_mut::<O::Raw>(self.0).write_unaligned(raw) };
        Ok(())
    }

    /// What the caller has left there.
    pub fn get(&self) -> O::Raw {
        // SAFETY: the caller gave this address for a value of this type, which is plain data.
        unsafe { ptr::with_exposed_provenance::<O::Raw>(self.0).read_unaligned() }
    }
}

impl<O: Output<Value = usize>> Put<O> {
    /// Answers a query for the size of a workspace, unless the check of its operands has failed.
    pub fn workspace<T>(&self, checked: Result<T>) -> Result {
        checked.and_then(|_| self.set(WORKSPACE_BYTES))
    }
}

/// The enumerator at `address`, which comes with its size.
pub fn attribute<E: Coded>(address: Address, bytes: usize) -> Result<E::Value> {
    E::decode(Put::<E>::sized(address, bytes)?.get()).map_err(|fault| fault.of("the attribute"))
}

/// Where the caller may ask for an object that describes a failure.
pub struct Report<O>(PhantomData<O>);

impl<O: super::Object<Target = CString>> Word for Report<O> {
    type Raw = usize;
    type Value = ();

    fn c_type() -> String {
        format!("{}*", O::NAMES[0])
    }

    fn notice(raw: usize, call: &mut Call) {
        call.report = (raw != 0).then(|| ptr::with_exposed_provenance_mut(raw));
    }

    unsafe fn take(_: usize, _: &mut Call) -> Result {
        Ok(())
    }
}

/// Writes several results: `put!(place = value, …)`.
#[macro_export]
macro_rules! put {
    ($($place:ident = $value:expr),+) => {
        Ok(())$(.and_then(|()| $place.set($value)))+
    };
}
