//! The CUDA route: CubeCL emits source, NVRTC compiles it, and Spargo launches it through the driver.

mod compile;
mod device;
mod graph;
mod memory;
mod nvrtc;
mod queue;

use std::{ffi::CStr, ptr};

use cudarc::driver::sys;
pub(super) use device::{Device, count, current};
pub use graph::Graph;
pub(super) use graph::Relaxed;
pub(super) use memory::Allocation;
pub(super) use nvrtc::find_compiler;
pub(super) use queue::Queue;
use spargo_core::{Error, Result};

fn check(call: &'static str, status: sys::CUresult) -> Result<()> {
    if status == sys::CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = ptr::null();
    // SAFETY: the driver sets `text` to a static string or to null.
    let text = unsafe {
        sys::cuGetErrorString(status, &mut text);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
    };
    Err(Error::Driver { call, message: format!("{} ({status:?})", text.unwrap_or_default()) })
}

/// Calls the driver, and names the function in the error.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::runtime::cuda::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
use call;
