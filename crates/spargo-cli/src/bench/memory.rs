//! The memory that an operation takes beside its result.

use std::alloc::{GlobalAlloc, Layout, System};

use spargo::Context;
use spargo_core::Gauge;

static HOST: Gauge = Gauge::new();

/// The system's allocator. It counts only arrays, so that threads do not contend over small allocations.
struct Gauged;

fn counted(bytes: usize) -> Option<usize> {
    Some(bytes).filter(|&bytes| bytes >= 1 << 12)
}

fn taken(pointer: *mut u8, bytes: usize) -> *mut u8 {
    counted(bytes).filter(|_| !pointer.is_null()).into_iter().for_each(|bytes| HOST.take(bytes));
    pointer
}

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Gauged {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        taken(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        taken(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        let moved = unsafe { System.realloc(pointer, layout, bytes) };
        counted(layout.size()).filter(|_| !moved.is_null()).into_iter().for_each(|bytes| HOST.release(bytes));
        taken(moved, bytes)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        counted(layout.size()).into_iter().for_each(|bytes| HOST.release(bytes));
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Gauged = Gauged;

/// What counts the memory of the context's device.
pub fn gauge(cx: &Context) -> &'static Gauge {
    if cx.device().threads().is_some() { &HOST } else { &spargo_gpu::MEMORY }
}
