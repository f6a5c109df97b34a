//! Where operations run: a device, with a stream and a workspace if it is a GPU.

use std::{ffi::c_void, mem, sync::Arc};

use spargo_core::{Dtype, Error, HostSlice, HostVec, Result, Scalar, Storage};
use spargo_cpu::Cpu;
use spargo_gpu::{Graph, Stream, Workspace, WorkspaceSize};

use crate::{Array, Device, View, ViewMut, array::Place, device::Kind};

pub(crate) enum Backend {
    Cpu(Arc<Cpu>),
    Gpu(Stream, Workspace),
}

/// One line of work on a device. Give each thread its own; matrices and plans can be shared between them.
///
/// On a GPU, products are queued on the context's stream and return at once. Before another context uses an array that
/// this one has written, call [`Context::synchronize`].
pub struct Context(pub(crate) Backend);

/// The workspace that a run needs. It is always empty on the CPU.
pub type Needs = WorkspaceSize;

impl Context {
    /// A context with a stream of its own.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self(match &device.0 {
            Kind::Cpu(cpu) => Backend::Cpu(Arc::clone(cpu)),
            Kind::Gpu(gpu) => Backend::Gpu(Stream::new(gpu)?, Workspace::default()),
        }))
    }

    /// A context on the caller's `CUstream`.
    ///
    /// # Safety
    /// The stream must belong to the device's primary context, and outlive this context and its graphs, unless it is
    /// [away](Context::set_stream_away) when it is destroyed.
    pub unsafe fn on_stream(device: &Device, stream: *mut c_void) -> Result<Self> {
        let gpu = device.gpu().ok_or_else(|| Error::Unsupported("the CPU has no streams".into()))?;
        // SAFETY: as the caller promises.
        Ok(Self(Backend::Gpu(unsafe { Stream::from_raw(gpu, stream) }?, Workspace::default())))
    }

    /// Says whether its stream is now [away](Stream::set_away), so that the caller may destroy it at any time.
    pub fn set_stream_away(&self, is_away: bool) {
        self.stream().into_iter().for_each(|stream| stream.set_away(is_away));
    }

    /// Whether work that is queued now would be recorded into a graph.
    pub fn is_capturing(&self) -> Result<bool> {
        self.stream().map_or(Ok(false), Stream::is_capturing)
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device(match &self.0 {
            Backend::Cpu(cpu) => Kind::Cpu(Arc::clone(cpu)),
            Backend::Gpu(stream, _) => Kind::Gpu(stream.gpu()),
        })
    }

    pub(crate) fn stream(&self) -> Option<&Stream> {
        match &self.0 {
            Backend::Cpu(_) => None,
            Backend::Gpu(stream, _) => Some(stream),
        }
    }

    fn gpu_stream(&self) -> Result<&Stream> {
        self.stream().ok_or_else(|| Error::Unsupported("the CPU has no streams or graphs".into()))
    }

    /// The `CUstream`, on CUDA.
    pub fn raw_stream(&self) -> Result<*mut c_void> {
        self.gpu_stream()?.as_raw()
    }

    /// Makes kernels use the 64-bit addresses of huge arrays, so that small inputs can check them.
    pub fn force_wide_addresses(&mut self) -> Result<()> {
        match &mut self.0 {
            Backend::Gpu(stream, _) if stream.gpu().has_wide_addresses() => stream.force_wide_addresses(),
            _ => return Err(Error::Unsupported(format!("{} has one address width", self.device()))),
        }
        Ok(())
    }

    /// Sizes the workspace ahead of a run. Otherwise the first run that needs more allocates it.
    pub fn reserve(&mut self, needs: Needs) -> Result<()> {
        match &mut self.0 {
            Backend::Cpu(_) => Ok(()),
            Backend::Gpu(stream, workspace) => workspace.reserve(stream, needs),
        }
    }

    /// An array of zeros.
    pub fn zeros(&self, dtype: Dtype, len: usize) -> Result<Array> {
        Ok(Array(match self.stream() {
            None => Place::Host(HostVec::zeroed(dtype, len)?),
            Some(stream) => Place::Gpu(stream.gpu(), stream.zeroed(dtype, len)?),
        }))
    }

    /// A copy of host data on this device, ready for any context.
    pub fn upload<'a>(&self, data: impl Into<HostSlice<'a>>) -> Result<Array> {
        let data = data.into();
        Ok(Array(match self.stream() {
            None => Place::Host(data.cast(data.dtype())?),
            Some(stream) => Place::Gpu(stream.gpu(), stream.upload(data)?),
        }))
    }

    /// Waits for this context's work, and copies an array to the host.
    pub fn download<'a>(&self, array: impl Into<View<'a>>) -> Result<HostVec> {
        let array = array.into();
        match self.stream() {
            None => array.0.on_host()?.cast(array.dtype()),
            Some(stream) => stream.download(array.0.on_gpu(stream.gpu())?),
        }
    }

    /// As [`Context::download`], with no copy on the CPU.
    pub fn into_host(&self, array: Array) -> Result<HostVec> {
        if self.stream().is_none() { array.0.on_host() } else { self.download(&array) }
    }

    /// As [`Context::download`], for an array of `T`.
    pub fn to_vec<'a, T: Scalar>(&self, array: impl Into<View<'a>>) -> Result<Vec<T>> {
        self.download(array)?.into_vec()
    }

    /// Copies one array of this device over another of the same type and length.
    pub fn copy<'a>(&self, from: impl Into<View<'a>>, into: impl Into<ViewMut<'a>>) -> Result<()> {
        let (from, into) = (from.into(), into.into());
        if (from.dtype(), from.len()) != (into.dtype(), into.len()) {
            return Err(Error::Shape(format!("cannot copy {from:?} over {into:?}")));
        }
        match self.stream() {
            None => {
                let from = from.0.on_host()?.bytes();
                into.0.on_host().map(|into| into.into_bytes().copy_from_slice(from))
            }
            // SAFETY: `into` is borrowed mutably.
            Some(stream) => unsafe { stream.copy(from.0.on_gpu(stream.gpu())?, into.0.on_gpu(stream.gpu())?) },
        }
    }

    pub(crate) fn check_place(&self, array: View<'_>) -> Result<()> {
        self.stream().map_or_else(|| array.0.on_host().map(drop), |stream| array.0.on_gpu(stream.gpu()).map(drop))
    }

    /// Lends arrays that hold anything. On a GPU they are part of the workspace, so this can be captured.
    pub fn with_scratch<const N: usize>(
        &mut self,
        arrays: [(Dtype, usize); N],
        work: impl FnOnce(&mut Self, [ViewMut<'_>; N]) -> Result<()>,
    ) -> Result<()> {
        let Backend::Gpu(stream, workspace) = &mut self.0 else {
            let mut scratch =
                arrays.into_iter().map(|(dtype, len)| self.allocate(dtype, len)).collect::<Result<Vec<_>>>()?;
            let mut views = scratch.iter_mut().map(Array::view_mut);
            return work(self, std::array::from_fn(|_| views.next().expect("one for each array")));
        };
        let (scratch, inner) = workspace.carve_outer(stream, arrays)?;
        let mut cx = Self(Backend::Gpu(stream.clone(), mem::take(inner)));
        let result = work(&mut cx, scratch.map(|array| ViewMut(Place::Gpu(stream.gpu(), array))));
        if let Backend::Gpu(_, used) = cx.0 {
            *inner = used;
        }
        result
    }

    /// Waits for this context's work.
    pub fn synchronize(&self) -> Result<()> {
        self.stream().map_or(Ok(()), Stream::synchronize)
    }

    /// Records the products that `record` queues into a CUDA graph, without running them.
    pub fn capture(&mut self, record: impl FnOnce(&mut Self) -> Result<()>) -> Result<Graph> {
        self.gpu_stream()?.clone().capture(|| record(self))
    }
}
