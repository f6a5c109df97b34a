//! What Spargo's two C libraries share. An ABI crate declares each routine with [`export!`], as parameters from [`args`]
//! and one call into this crate.
//!
//! Everything here trusts the C caller as the vendors' libraries do: an address that is not null holds as many elements as
//! the sizes beside it say. Only the unsafe [`args::Word::take`] makes the values that carry such a promise.

pub mod args;
mod banded;
mod call;
mod check;
mod convert;
mod dense;
mod descriptors;
mod export;
mod factor;
mod fault;
mod handle;
mod info;
mod memory;
mod pair;
mod product;
mod prune;
mod solve;
mod sort;
mod vector;

pub use banded::Systems;
pub use call::{Call, last_error};
pub use check::Flaw;
pub use convert::Arrays;
pub use dense::Dense;
pub use descriptors::{Descr, Described, Kind, Sparse, UNKNOWN};
pub use export::{Enumeration, Signature};
pub use fault::{Cause, Fault, Result, StatusTexts};
pub use handle::{Handle, Settings, Work};
pub use info::{Info, Inputs};
pub use memory::{Address, Data};
pub use pair::{Job, Stage};
pub use prune::Cut;
pub use solve::Update;

/// What every query for the size of a workspace gives. Handles have their own, but to some routines a null one is a query.
pub const WORKSPACE_BYTES: usize = 256;
