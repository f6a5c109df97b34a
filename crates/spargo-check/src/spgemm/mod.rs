//! Checks of operations on two sparse matrices.

pub(crate) mod cases;
pub(crate) mod properties;
