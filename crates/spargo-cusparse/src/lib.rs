//! Spargo with the ABI of cuSPARSE 12.

/// [`spargo_capi::export!`] with cuSPARSE's names and statuses.
macro_rules! routines {
    (typed: $($routines:tt)*) => {
        spargo_capi::export! { ("cusparse" ["S" "D" "C" "Z"] crate::types::typed_status) $($routines)* }
    };
    ($($routines:tt)*) => {
        spargo_capi::export! { ("cusparse" ["S" "D" "C" "Z"] crate::types::status) $($routines)* }
    };
}

mod absent;
mod conversions;
mod descriptors;
mod generic;
mod handles;
mod pairs;
mod products;
mod solvers;
mod sums;
mod types;

#[cfg(feature = "rocsparse")]
use rocsparse as _;
pub use types::{ENUMERATIONS, OBJECTS, STATUSES};

/// What nearly every module's declarations use.
mod prelude {
    pub use spargo::{Format, Op};
    pub use spargo_capi::{Arrays, Cause, Data, Dense, Descr, Result, Sparse, UNKNOWN, WORKSPACE_BYTES, args::*, put};

    pub use crate::types::*;
}

/// The symbols that only refuse.
pub const ABSENT: &[spargo_capi::Signature] = absent::SIGNATURES;

/// The routines that it serves.
pub const SIGNATURES: &[&[spargo_capi::Signature]] = &[
    handles::SIGNATURES,
    descriptors::SIGNATURES,
    generic::SIGNATURES,
    pairs::SIGNATURES,
    sums::SIGNATURES,
    products::SIGNATURES,
    solvers::SIGNATURES,
    conversions::SIGNATURES,
];
