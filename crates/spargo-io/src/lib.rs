//! Matrix Market files and seeded matrix generators. Both give arrays in host memory.

mod assemble;
mod error;
pub mod generate;
pub mod market;

pub use error::{Error, Result};
