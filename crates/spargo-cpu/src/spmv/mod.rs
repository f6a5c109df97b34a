//! `y = α·op(A)·x + β·y` on the CPU.
//!
//! The matrix is cut into tiles of equal work, by its pattern alone, so the bits do not depend on the threads. A
//! kernel gives the sum of each row in a tile, from CSR or from slices, and the driver turns the sums into `y`.

mod analysis;
mod bands;
mod driver;
mod one_shot;
mod packed;
mod rows;
mod scatter;
mod slices;
mod slicing;
mod tiles;
mod triplets;
mod values;

pub use analysis::Analysis;
pub use bands::bands;
pub use one_shot::one_shot;
pub use packed::PackedMatrix;
use spargo_core::{HostSlice, HostSliceMut};
pub use triplets::triplets;

/// The dense operands of a product, in host memory.
pub type Operands<'a> = spargo_core::spmv::Operands<HostSlice<'a>, HostSliceMut<'a>>;
