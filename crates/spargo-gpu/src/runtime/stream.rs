//! The queue on which all work for a GPU is placed.

use std::{any::type_name_of_val, ffi::c_void, sync::Arc};

use cubecl::prelude::{NativeExpand, Scope};
use spargo_core::{Dtype, Error, HostSlice, HostVec, Result, Scalar, Storage};

#[cfg(feature = "vulkan")]
use super::vulkan;
use super::{
    Binder, Buffer, Gpu, Graph, Grid, Param, Span, cuda,
    device::{Driver, Hardware},
    kernel::{Kernel, NARROW_LIMIT},
    memory::{Claim, Memory},
};
#[cfg(feature = "vulkan")]
use crate::{cube::bits::BitsArgs, primitives::gather_into};

#[derive(Clone)]
enum Queue {
    Cuda(Arc<cuda::Queue>),
    #[cfg(feature = "vulkan")]
    Vulkan(&'static vulkan::Device),
}

/// Work placed on a stream runs in order. All streams of a Vulkan device are one queue.
#[derive(Clone)]
pub struct Stream {
    gpu: &'static Gpu,
    queue: Queue,
    always_wide: bool,
}

impl Stream {
    /// A new stream that does not wait for any other.
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let queue = match &gpu.driver {
            Driver::Cuda(device) => Queue::Cuda(cuda::Queue::new(device)?),
            #[cfg(feature = "vulkan")]
            Driver::Vulkan(device) => Queue::Vulkan(device),
        };
        Ok(Self { gpu, queue, always_wide: false })
    }

    /// The caller's own `CUstream`.
    ///
    /// # Safety
    /// `raw` must be a stream of this device's primary context, and outlive this value and its clones.
    pub unsafe fn from_raw(gpu: &'static Gpu, raw: *mut c_void) -> Result<Self> {
        let queue = match &gpu.driver {
            // SAFETY: as the caller promises.
            Driver::Cuda(device) => Queue::Cuda(unsafe { cuda::Queue::borrow(device, raw.cast()) }),
            #[cfg(feature = "vulkan")]
            Driver::Vulkan(_) => return Err(Error::Unsupported("Vulkan has no caller streams".into())),
        };
        Ok(Self { gpu, queue, always_wide: false })
    }

    fn cuda(&self) -> Result<&Arc<cuda::Queue>> {
        match &self.queue {
            Queue::Cuda(queue) => Ok(queue),
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(_) => Err(Error::Unsupported("Vulkan has no caller streams or capture".into())),
        }
    }

    /// The `CUstream`, on CUDA.
    pub fn as_raw(&self) -> Result<*mut c_void> {
        Ok(self.cuda()?.raw().cast())
    }

    /// Hands the caller's stream back, or takes it up again.
    ///
    /// While it is away the driver is never asked about it, so the caller may destroy it. Memory that it has used is
    /// freed when it is back, or when this is dropped, which then waits for the whole device.
    pub fn set_away(&self, is_away: bool) {
        match &self.queue {
            Queue::Cuda(queue) => queue.set_away(is_away),
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(_) => {}
        }
    }

    /// The device that it feeds.
    pub fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    pub(crate) fn hardware(&self) -> &'static Hardware {
        &self.gpu.hardware
    }

    /// Uses the 64-bit addresses of huge arrays for all arrays, so that small inputs can check those kernels.
    pub fn force_wide_addresses(&mut self) {
        self.always_wide = true;
    }

    /// The type for an array of positions up to `largest`.
    pub(crate) fn position_type(&self, largest: usize) -> Dtype {
        if self.always_wide || largest >= NARROW_LIMIT { Dtype::I64 } else { Dtype::I32 }
    }

    /// An array whose elements are not yet defined.
    pub fn allocate(&self, dtype: Dtype, len: usize) -> Result<Buffer> {
        let (bytes, limit) = (dtype.bytes(len)?, self.hardware().max_buffer);
        if bytes > limit {
            return Err(Error::Unsupported(format!("an array of {bytes} bytes is past {}'s {limit}", self.gpu)));
        }
        // Drivers refuse empty buffers, and some copy only whole words.
        let bytes = bytes.max(1).next_multiple_of(32);
        let memory = match &self.queue {
            Queue::Cuda(queue) => Memory::Cuda(queue.allocate(bytes)?),
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(device) => Memory::Vulkan(device.allocate(bytes)?),
        };
        Ok(Buffer { memory, dtype, len, _claim: Claim::new(bytes) })
    }

    /// An array of zeros, ready for later work on this stream.
    pub fn zeroed(&self, dtype: Dtype, len: usize) -> Result<Buffer> {
        let buffer = self.allocate(dtype, len)?;
        match &self.queue {
            Queue::Cuda(queue) => queue.zero(buffer.span())?,
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(device) => device.write(&buffer, &[])?,
        }
        Ok(buffer)
    }

    /// A copy of `data`, ready for work on any stream.
    pub fn upload(&self, data: HostSlice<'_>) -> Result<Buffer> {
        let buffer = self.allocate(data.dtype(), data.len())?;
        match &self.queue {
            Queue::Cuda(queue) => queue.write(buffer.span(), data.bytes()),
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(device) => device.write(&buffer, data.bytes()),
        }?;
        Ok(buffer)
    }

    /// Queues a copy of `from` over `into`, which must have its type and length.
    ///
    /// # Safety
    /// Nothing else may use `into`.
    pub unsafe fn copy(&self, from: Span<'_>, into: Span<'_>) -> Result<()> {
        match &self.queue {
            // SAFETY: as the caller promises.
            Queue::Cuda(queue) => unsafe { queue.copy(from, into) },
            #[cfg(feature = "vulkan")]
            // SAFETY: as the caller promises.
            Queue::Vulkan(_) => unsafe { gather_into(self, BitsArgs::new(from, None), into) },
        }
    }

    /// Waits for the work on this stream, and copies `span` to the host.
    pub fn download(&self, span: Span<'_>) -> Result<HostVec> {
        self.refuse_capture("copy to the host")?;
        let mut copy = HostVec::zeroed(span.dtype(), span.len())?;
        let bytes = copy.view_mut().into_bytes();
        match &self.queue {
            _ if span.is_empty() => self.synchronize(),
            Queue::Cuda(queue) => queue.read(span, bytes),
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(device) => device.read(span, bytes),
        }?;
        Ok(copy)
    }

    /// Waits for the work on this stream, and reads a short array of counts.
    pub(crate) fn counts<const N: usize>(&self, span: Span<'_>) -> Result<[usize; N]> {
        let counts = self.download(span.slice(0..N))?;
        Ok(std::array::from_fn(|index| i64::from_number(counts.view().get(index)) as usize))
    }

    /// Waits for the work on this stream, and reads the last of some offsets.
    pub(crate) fn total(&self, offsets: Span<'_>) -> Result<usize> {
        self.counts(offsets.slice(offsets.len() - 1..offsets.len())).map(|[last]| last)
    }

    /// Waits for the work on this stream.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_capture("wait for the device")?;
        match &self.queue {
            Queue::Cuda(queue) => queue.synchronize(),
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(device) => device.synchronize(),
        }
    }

    /// Whether work placed now would be recorded into a graph.
    pub fn is_capturing(&self) -> Result<bool> {
        match &self.queue {
            Queue::Cuda(queue) => queue.is_capturing(),
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(_) => Ok(false),
        }
    }

    /// Fails before the driver does, because its refusal would also ruin the caller's capture.
    pub fn refuse_capture(&self, action: &str) -> Result<()> {
        match self.is_capturing()? {
            true => Err(Error::Unsupported(format!("cannot {action} while the stream is being captured"))),
            false => Ok(()),
        }
    }

    /// Has `work` done before whatever comes next on this stream, and keeps it out of any graph being captured.
    pub(crate) fn outside_capture<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        if !self.is_capturing()? {
            return work(self);
        }
        let _relaxed = cuda::Relaxed::enter();
        let side = Self::new(self.gpu)?;
        let result = work(&side)?;
        side.synchronize().map(|()| result)
    }

    /// Records the work that `record` places on this stream, without running it.
    pub fn capture(&self, record: impl FnOnce() -> Result<()>) -> Result<Graph> {
        Graph::capture(self.cuda()?, record)
    }

    /// Queues `kernel` over `grid`, compiling it if this variant is new. Its last argument is the cube's number.
    ///
    /// # Safety
    /// The kernel must stay inside its arrays for these arguments, and nothing else may use the arrays that it writes.
    pub(crate) unsafe fn launch<P: Param>(
        &self,
        kernel: impl Fn(&Scope, &mut P::Expanded, NativeExpand<usize>) + Copy + Send + Sync + 'static,
        grid: Grid,
        args: &P::Arg<'_>,
    ) -> Result<()> {
        if grid.cubes == 0 {
            return Ok(());
        }
        let mut binder = Binder::new();
        let shape = P::bind(args, &mut binder);
        let wide = self.always_wide || binder.reach.max(grid.reach).max(grid.cubes * grid.units) >= NARROW_LIMIT;
        if wide && !self.hardware().wide_addresses {
            return Err(Error::Unsupported(format!("{} cannot address {} elements", self.gpu, binder.reach)));
        }
        let kernel = Kernel::new::<P>(type_name_of_val(&kernel), kernel, shape, grid, wide);
        match &self.queue {
            // SAFETY: as the caller promises.
            Queue::Cuda(queue) => unsafe { queue.launch(&kernel, grid.cubes, &binder) },
            #[cfg(feature = "vulkan")]
            Queue::Vulkan(device) => device.launch(kernel, grid.cubes, &binder),
        }
    }
}
