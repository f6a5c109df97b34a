//! Spargo's C library. It has the ABI of rocSPARSE 4.2, and the additions in `spargo.h`.

/// [`spargo_capi::export!`] with rocSPARSE's names and statuses.
macro_rules! routines {
    ($($routines:tt)*) => {
        spargo_capi::export! { ("rocsparse_" ["s" "d" "c" "z"] crate::types::status) $($routines)* }
    };
}

mod additions;
mod banded;
mod checks;
mod conversions;
mod descriptors;
mod factors;
mod generic;
mod handles;
mod header;
mod level1;
mod pairs;
mod products;
mod pruning;
mod solves;
mod staged;
mod types;

pub use header::header;

/// What nearly every module's declarations use.
mod prelude {
    pub use spargo::{Format, Op};
    pub use spargo_capi::{Arrays, Cause, Data, Dense, Descr, Result, Sparse, UNKNOWN, args::*, put};

    pub use crate::types::*;
}

/// The routines that `rocsparse.h` declares.
const SIGNATURES: &[&[spargo_capi::Signature]] = &[
    handles::SIGNATURES,
    descriptors::SIGNATURES,
    generic::SIGNATURES,
    staged::SIGNATURES,
    level1::SIGNATURES,
    products::SIGNATURES,
    pairs::SIGNATURES,
    solves::SIGNATURES,
    factors::SIGNATURES,
    banded::SIGNATURES,
    conversions::SIGNATURES,
    pruning::SIGNATURES,
    checks::SIGNATURES,
];
