//! Checks of `y = α·op(A)·x + β·y`.

pub(crate) mod bad_input;
pub(crate) mod cases;
pub(crate) mod concurrency;
pub(crate) mod formats;
mod mode;
pub(crate) mod problem;
pub(crate) mod properties;

pub use mode::{Mode, Product};
pub use problem::{compare, random_array};
