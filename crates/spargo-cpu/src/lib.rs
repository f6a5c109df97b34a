//! Spargo's CPU back end: threaded kernels, compiled for several instruction sets and chosen at run time.
//!
//! Operations here expect the arguments that the `spargo` crate has checked, and may panic on others.

mod arena;
mod cpu;
mod lanes;
pub mod spmv;
mod team;
mod transpose;

pub use cpu::{Cpu, Isa};
