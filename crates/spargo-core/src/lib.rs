//! What every Spargo back end shares: scalars, views of each format, errors, and the plain reference operations.
//!
//! Formats are generic over their [`Storage`], so one definition serves host and device memory, owned and borrowed.
//! Element types are values ([`Dtype`]), so a front end never instantiates a kernel.

mod csr;
mod dense;
mod dtype;
mod error;
mod host;
pub mod reference;
mod scalar;
pub mod spmv;
mod validate;

pub use csr::{Base, Csr, Pattern};
pub use dense::Strided;
pub use dtype::{Dtype, Storage};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use host::{HostSlice, HostSliceMut, HostVec, zeroed};
pub use scalar::{Index, Number, Scalar, c32, c64};
pub use spmv::Op;
pub use validate::{Inspect, OnHost};
