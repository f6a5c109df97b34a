//! Spargo's GPU back end: kernels written in Rust, and the runtimes that compile and launch them.
//!
//! `runtime` hides the route to the device, `cube` holds what kernels share, and each operation has a module with its
//! kernels and their launches. Operations here trust their arguments: the `spargo` crate checks them.

#![allow(
    clippy::manual_is_multiple_of,
    clippy::collapsible_if,
    clippy::too_many_arguments,
    reason = "kernels lack most of the standard library, and keep compile-time conditions and arguments apart"
)]

mod arrange;
pub mod banded;
mod blend;
mod colour;
mod combine;
mod cube;
pub mod elementwise;
pub mod factor;
pub mod library;
mod primitives;
mod runtime;
pub mod spgemm;
pub mod spmm;
pub mod spmv;
mod step;
pub mod triangular;
mod workspace;

pub use arrange::arrange;
pub use blend::blend;
pub use colour::colour;
pub use combine::combine;
pub use primitives::{compact, evaluate, scan, sort};
pub use runtime::{Buffer, Gpu, Graph, MEMORY, Route, Span, Stream};
pub use step::step;
pub use workspace::{Workspace, WorkspaceSize};
