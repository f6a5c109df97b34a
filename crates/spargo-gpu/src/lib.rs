//! Spargo's GPU back end: kernels written in Rust, and the runtimes that compile and launch them.
//!
//! `runtime` hides the route to the device, `cube` holds what kernels share, and each operation has a module with its
//! kernels and their launches. Operations here trust their arguments: the `spargo` crate checks them.

mod cube;
pub mod library;
mod primitives;
mod runtime;
pub mod spmv;
mod transpose;
mod validate;
mod workspace;

pub use runtime::{Buffer, Gpu, Graph, Route, Span, Stream};
pub use workspace::{Workspace, WorkspaceSize};
