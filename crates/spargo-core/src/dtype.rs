//! Element types as run-time values.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dtype {
    /// `i8`
    I8,
    /// `i32`
    I32,
    /// `i64`
    I64,
    /// IEEE half precision
    F16,
    /// bfloat16
    Bf16,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// A complex number of two `f32`
    C32,
    /// A complex number of two `f64`
    C64,
}

impl Dtype {
    /// Every element type.
    pub const ALL: [Self; 9] =
        [Self::I8, Self::I32, Self::I64, Self::F16, Self::Bf16, Self::F32, Self::F64, Self::C32, Self::C64];

    /// Bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    /// The type of the real part.
    pub const fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            real => real,
        }
    }

    /// Real numbers in one element: two for complex types, otherwise one.
    pub const fn parts(self) -> usize {
        self.size() / self.real().size()
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        self.parts() == 2
    }

    /// Whether this is an integer type.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I32 | Self::I64)
    }

    /// The type in which sums of this type are formed.
    pub const fn accumulator(self) -> Self {
        match self {
            Self::I8 => Self::I32,
            Self::F16 | Self::Bf16 => Self::F32,
            wide => wide,
        }
    }

    /// Whether `wider` holds every value of this type exactly.
    pub fn fits(self, wider: Self) -> bool {
        use Dtype::*;
        self == wider
            || match self {
                I8 => true,
                I32 => matches!(wider, I64 | F64 | C64),
                F16 | Bf16 | F32 => matches!(wider, F32 | F64 | C32 | C64),
                F64 | C32 => wider == C64,
                I64 | C64 => false,
            }
    }

    /// The narrowest [accumulator](Self::accumulator) that holds both types, or failing that comes closest.
    pub fn common(self, other: Self) -> Self {
        let closest = if self.is_complex() || other.is_complex() { Self::C64 } else { Self::F64 };
        [Self::I32, Self::I64, Self::F32, Self::F64, Self::C32]
            .into_iter()
            .find(|&sum| self.fits(sum) && other.fits(sum))
            .unwrap_or(closest)
    }

    /// The narrower of the two index types that holds `largest`.
    pub fn index_for(largest: usize) -> Self {
        if i32::try_from(largest).is_ok() { Self::I32 } else { Self::I64 }
    }

    /// Bytes in `len` elements.
    pub fn bytes(self, len: usize) -> Result<usize> {
        let bytes = len as u128 * self.size() as u128;
        isize::try_from(bytes).map(|bytes| bytes as usize).map_err(|_| Error::OutOfMemory { bytes })
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Dtype {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.to_string() == name).ok_or_else(|| {
            Error::Type(format!("`{name}` is not one of {}", Self::ALL.map(|dtype| dtype.to_string()).join(", ")))
        })
    }
}

/// A contiguous array, wherever it lives.
pub trait Storage {
    /// The type of its elements.
    fn dtype(&self) -> Dtype;

    /// The number of elements.
    fn len(&self) -> usize;

    /// Whether it has no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its size in bytes.
    fn size(&self) -> usize {
        self.len() * self.dtype().size()
    }
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`.
///
/// A list after `in` limits the types that are instantiated; the caller must have ruled out the others.
#[macro_export]
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_type!($dtype, $T in [
            i8, i32, i64, $crate::f16, $crate::bf16, f32, f64, $crate::c32, $crate::c64
        ] => $body)
    };
    ($dtype:expr, $T:ident in [$($ty:ty),+] => $body:expr) => {
        match $dtype {
            $(dtype if dtype == <$ty as $crate::Scalar>::DTYPE => {
                type $T = $ty;
                $body
            })+
            dtype => unreachable!("{dtype} passed the argument checks"),
        }
    };
}
