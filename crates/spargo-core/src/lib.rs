//! What every Spargo back end shares: scalars, views of each format, errors, and the plain reference operations.
//!
//! Formats are generic over their [`Storage`], so one definition serves host and device memory, owned and borrowed.
//! Element types are values ([`Dtype`]), so a front end never instantiates a kernel.

mod arrange;
pub mod bands;
mod combine;
mod csr;
mod dense;
mod dtype;
mod error;
mod format;
pub mod formula;
mod gauge;
mod host;
mod layout;
pub mod reference;
mod scalar;
pub mod solve;
pub mod spgemm;
pub mod spmm;
pub mod spmv;
pub mod step;
mod validate;

pub use arrange::{Arranged, Disorder};
pub use combine::{Combination, Finish};
pub use csr::{Base, Csr, Pattern};
pub use dense::Strided;
pub use dtype::{Dtype, Storage};
pub use error::{Error, Result};
pub use format::{Block, Format, Order, Sortedness, Symmetry, Triangle};
pub use gauge::Gauge;
pub use half::{bf16, f16};
pub use host::{HostSlice, HostSliceMut, HostVec, ask_for_huge_pages, zeroed};
pub use layout::{Layout, Parts, Role, Structure, check_index_types};
pub use scalar::{Index, Number, Scalar, c32, c64};
pub use spmv::Op;
pub use validate::{Inspect, OnHost};
