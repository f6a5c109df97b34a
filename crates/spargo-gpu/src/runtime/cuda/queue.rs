//! A CUDA stream, Spargo's own or the caller's, and the work that is placed on it.

use std::{
    ffi::c_void,
    mem, ptr,
    sync::{Arc, Mutex, PoisonError},
};

use cudarc::driver::sys;
use spargo_core::{Error, Result, Storage};

use super::{Allocation, Device, Relaxed, call, graph::Event};
use crate::runtime::{Binder, Span, kernel::Kernel, memory::Memory};

/// What an allocation remembers of a stream that used it. It outlives the stream.
pub(super) enum Tenant {
    Live(sys::CUstream),
    /// The caller has it back, and may have destroyed it.
    Away,
    /// The event follows all of the stream's work, unless it could not be recorded.
    Gone(Option<Event>),
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Tenant {}

pub(in crate::runtime) struct Queue {
    pub(super) device: &'static Device,
    raw: sys::CUstream,
    owned: bool,
    pub(super) tenant: Arc<Mutex<Tenant>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Queue {}
// SAFETY: the driver is thread-safe.
unsafe impl Sync for Queue {}

/// A stream that does not wait for the legacy default stream. The context must be current.
pub(super) fn create_stream() -> Result<sys::CUstream> {
    let mut raw = ptr::null_mut();
    // SAFETY: `raw` is a live output.
    unsafe { call!(cuStreamCreate(&mut raw, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }.map(|()| raw)
}

/// Whether `stream` is being captured.
///
/// # Safety
/// It must be a live stream, and its context current.
pub(super) unsafe fn is_capturing(stream: sys::CUstream) -> Result<bool> {
    let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: as the caller promises; `status` is a live output.
    unsafe { call!(cuStreamIsCapturing(stream, &mut status)) }?;
    Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

impl Queue {
    pub fn new(device: &'static Device) -> Result<Arc<Self>> {
        let _current = device.enter()?;
        Ok(Self::wrap(device, create_stream()?, true))
    }

    /// # Safety
    /// `raw` must be a stream of the device's primary context, and outlive the result.
    pub unsafe fn borrow(device: &'static Device, raw: sys::CUstream) -> Arc<Self> {
        Self::wrap(device, raw, false)
    }

    fn wrap(device: &'static Device, raw: sys::CUstream, owned: bool) -> Arc<Self> {
        Arc::new(Self { device, raw, owned, tenant: Arc::new(Mutex::new(Tenant::Live(raw))) })
    }

    pub fn raw(&self) -> sys::CUstream {
        self.raw
    }

    pub fn set_away(&self, is_away: bool) {
        *self.tenant.lock().unwrap_or_else(PoisonError::into_inner) =
            if is_away { Tenant::Away } else { Tenant::Live(self.raw) };
        if !is_away && self.device.pool.has_deferred() {
            let (_current, _relaxed) = (self.device.enter(), Relaxed::enter());
            self.device.pool.retry();
        }
    }

    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        if self.is_capturing()? {
            return Err(Error::Unsupported("cannot allocate while the stream is being captured".into()));
        }
        Allocation::new(self, bytes)
    }

    /// The address of `span`, whose memory will not be reused before the work now placed here has finished.
    fn claim(&self, span: Span<'_>) -> u64 {
        if let Some(Memory::Cuda(allocation)) = span.memory {
            allocation.admit(self);
        }
        span.address().expect("the front end checks each operand's device")
    }

    pub fn zero(&self, span: Span<'_>) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: the span is allocated, and its owner has not shared it yet.
        unsafe { call!(cuMemsetD8Async(self.claim(span), 0, span.size(), self.raw)) }
    }

    pub fn write(&self, span: Span<'_>, data: &[u8]) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: the span is as large as `data`, which is borrowed until the copy has finished.
        unsafe { call!(cuMemcpyHtoDAsync_v2(self.claim(span), data.as_ptr().cast(), data.len(), self.raw)) }?;
        self.synchronize()
    }

    pub fn read(&self, span: Span<'_>, into: &mut [u8]) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: the span is as large as `into`, which is borrowed until the copy has finished.
        unsafe { call!(cuMemcpyDtoHAsync_v2(into.as_mut_ptr().cast(), self.claim(span), into.len(), self.raw)) }?;
        self.synchronize()
    }

    /// # Safety
    /// `into` must be as large as `from`, and nothing else may use it.
    pub unsafe fn copy(&self, from: Span<'_>, into: Span<'_>) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: as the caller promises.
        unsafe { call!(cuMemcpyDtoDAsync_v2(self.claim(into), self.claim(from), from.size(), self.raw)) }
    }

    pub fn synchronize(&self) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamSynchronize(self.raw)) }
    }

    pub fn is_capturing(&self) -> Result<bool> {
        let _current = self.device.enter()?;
        // SAFETY: the stream is live and its context is current.
        unsafe { is_capturing(self.raw) }
    }

    /// # Safety
    /// The kernel must stay inside its arrays for these arguments.
    pub unsafe fn launch(&self, kernel: &Kernel, cubes: usize, binder: &Binder<'_>) -> Result<()> {
        let _current = self.device.enter()?;
        let function = self.device.function(kernel)?;
        let cubes = i32::try_from(cubes).map_err(|_| Error::Unsupported(format!("a launch of {cubes} blocks")))?;

        // The driver copies as many bytes as the kernel declares: the words, then a length for each buffer, which
        // CubeCL adds and no kernel reads.
        let mut block = [0u32; 256];
        block[..binder.words.len()].copy_from_slice(&binder.words);
        let mut addresses = [0u64; 31];
        let mut pointers = [block.as_mut_ptr().cast::<c_void>(); 32];
        for ((address, pointer), (span, _)) in addresses.iter_mut().zip(&mut pointers).zip(&binder.buffers) {
            *address = self.claim(*span);
            *pointer = ptr::from_mut(address).cast();
        }

        // SAFETY: an attribute is plain data for which zeros are valid.
        let mut overlap: sys::CUlaunchAttribute = unsafe { mem::zeroed() };
        overlap.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        overlap.value.programmaticStreamSerializationAllowed = 1;
        let config = sys::CUlaunchConfig {
            gridDimX: cubes as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: kernel.units as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: function.shared_bytes,
            hStream: self.raw,
            attrs: &mut overlap,
            numAttrs: (kernel.overlaps() && self.device.overlaps()).into(),
        };
        // SAFETY: there is a pointer for each declared parameter, and the caller vouches for the kernel.
        unsafe { call!(cuLaunchKernelEx(&config, function.raw, pointers.as_mut_ptr(), ptr::null_mut())) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let _current = self.device.enter();
        let mut tenant = self.tenant.lock().unwrap_or_else(PoisonError::into_inner);
        let (is_needed, is_away) = (Arc::strong_count(&self.tenant) > 1, matches!(*tenant, Tenant::Away));
        // An event recorded under capture would belong to the graph, and could not be waited for.
        let takes_event = is_needed && !is_away && self.is_capturing() == Ok(false);
        // SAFETY: a stream that is not away is still live, and the driver keeps a destroyed one until its work has finished.
        unsafe {
            if is_needed && is_away {
                sys::cuCtxSynchronize();
            }
            *tenant = Tenant::Gone(takes_event.then(|| Event::record(self.raw, false).ok()).flatten());
            if self.owned {
                sys::cuStreamDestroy_v2(self.raw);
            }
        }
        drop(tenant);
        if is_away {
            self.device.pool.retry();
        }
    }
}
