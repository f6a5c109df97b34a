//! Devices, streams, memory and launches, the same on every route to a GPU.

mod cache;
mod cuda;
mod device;
mod kernel;
mod memory;
mod params;
mod stream;
#[cfg(feature = "vulkan")]
mod vulkan;

pub use cuda::Graph;
pub use device::{Gpu, Route};
pub(crate) use kernel::{Grid, Lockstep, Overlap, Overlapping, Plane, Ptx, Streaming, Tuning, Units};
pub use memory::{Buffer, MEMORY, Span};
pub(crate) use params::{Binder, Declarer, Element, Param, params};
pub use stream::Stream;
