//! Spargo's CPU back end: threaded kernels, compiled for several instruction sets and chosen at run time.
//!
//! Operations here expect the arguments that the `spargo` crate has checked, and may panic on others.

mod arena;
mod arrange;
pub mod banded;
mod bands;
mod colour;
mod combine;
mod cpu;
mod csr;
mod dense;
pub mod elementwise;
pub mod factor;
mod field;
mod formula;
mod lanes;
mod levels;
mod primitives;
pub mod select;
mod sortedness;
pub mod spgemm;
pub mod spmm;
pub mod spmv;
mod step;
mod team;
pub mod triangular;

pub use arena::duplicate;
pub use arrange::arrange;
pub use colour::colour;
pub use combine::combine;
pub use cpu::{Cpu, Isa};
pub use formula::{compact, evaluate};
pub use primitives::{scan, sort};
pub use sortedness::sortedness;
pub use step::step;
