//! Checks of products with dense matrices.

pub(crate) mod cases;
pub(crate) mod graph;
mod mode;
mod problem;
pub(crate) mod products;
pub(crate) mod sddmm;

pub use mode::Product;
