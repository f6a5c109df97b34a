//! The Vulkan route, through CubeCL's own runtime.

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use cubecl::{
    bytes::Bytes,
    device::{WgpuBackend, WgpuDevice, WgpuDeviceKind},
    future::block_on,
    ir::features::Plane,
    prelude::*,
    server::{Handle, KernelArguments, MetadataBindingInfo},
};
use cubecl_environment::stream::StreamId;
use spargo_core::{Error, Result};

use super::{
    Binder, Buffer, Span,
    device::Hardware,
    kernel::{Kernel, Target},
    memory::Memory,
};

/// Copies start at a multiple of this, which is the coarsest alignment that Vulkan lets a driver ask for.
const COPY_ALIGN: u64 = 256;

pub(super) struct Allocation(Handle);

pub(super) struct Device {
    client: Client,
    plane: usize,
    is_software: bool,
    /// Bound to parameters that a kernel never touches.
    placeholder: Handle,
}

fn failed<E: Display>(call: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::Driver { call, message: error.to_string() }
}

/// CubeCL's runtime reports some failures by panicking.
fn guarded<T>(call: &'static str, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|panic| failed(call)(panic.downcast_ref::<String>().map_or("the runtime panicked", String::as_str)))
}

/// The adapters, real GPUs first.
fn adapters() -> Vec<WgpuDeviceKind> {
    use WgpuDeviceKind::{Cpu, DiscreteGpu, IntegratedGpu, Other, VirtualGpu};
    let like =
        |kind| cubecl::Device::enumerate(cubecl::Device::Wgpu(WgpuDevice::new(kind).on(WgpuBackend::Vulkan)).to_id());
    let kind = |id| match cubecl::Device::from_id(id) {
        cubecl::Device::Wgpu(device) => Some(device.kind),
        _ => None,
    };
    [DiscreteGpu(0), IntegratedGpu(0), VirtualGpu(0), Other(0), Cpu]
        .into_iter()
        .flat_map(like)
        .filter_map(kind)
        .collect()
}

/// Listing them takes the drivers tens of milliseconds, so it is done once.
static ADAPTERS: LazyLock<Result<Vec<WgpuDeviceKind>>> = LazyLock::new(|| guarded("listing Vulkan devices", adapters));

pub(super) fn survey() -> Result<Vec<bool>, String> {
    let adapters = ADAPTERS.as_ref().map_err(Error::to_string)?;
    if adapters.is_empty() {
        return Err("no Vulkan driver offers a device".into());
    }
    Ok(adapters.iter().map(|kind| *kind == WgpuDeviceKind::Cpu).collect())
}

impl Device {
    pub fn open(index: usize) -> Result<(Self, Hardware)> {
        let call = "opening the Vulkan device";
        let kind = ADAPTERS.clone()?.swap_remove(index);
        let is_software = kind == WgpuDeviceKind::Cpu;
        let open = || cubecl::Device::vulkan(kind).map(|device| device.client());
        let mut client = guarded(call, open)?.map_err(failed(call))?;
        // SAFETY: one stream for all threads only orders more work than CubeCL's stream for each thread would.
        unsafe { client.set_stream(StreamId::current()) };

        let properties = client.properties();
        let plane = properties.hardware.plane_size_min.min(32) as usize;
        // CubeCL never reports plane operations for a software driver, though lavapipe has them.
        let has_planes = is_software || properties.features.plane.contains(Plane::Ops);
        if plane < 8 || !has_planes || !properties.features.device_memory_scope {
            let need = "Spargo needs subgroups of 8 or more lanes, buffer addresses and the Vulkan memory model";
            return Err(Error::Unsupported(need.into()));
        }
        let types = [f64::cube_type(), i64::cube_type(), u16::cube_type(), i8::cube_type()];
        if let Some(missing) = types.into_iter().find(|element| !properties.supports_type(*element)) {
            return Err(Error::Unsupported(format!("{} has no {missing}", properties.identity.name)));
        }
        let hardware = Hardware {
            name: properties.identity.name.clone(),
            plane,
            // Vulkan tells neither, so these are a mid-range card's.
            units: 2048 * plane,
            cache: 4 << 20,
            shared: properties.hardware.max_shared_memory_size,
            keeps_cubes_moving: false,
            float_atomics: false,
            wide_addresses: false,
            max_buffer: (properties.memory.max_page_size as usize).min(u32::MAX as usize),
        };
        let placeholder = client.empty(32);
        Ok((Self { client, plane, is_software, placeholder }, hardware))
    }

    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let handle = guarded("allocating", || self.client.empty(bytes))?;
        self.client.check([&handle]).map_err(|_| Error::OutOfMemory { bytes: bytes as u128 })?;
        Ok(Allocation(handle))
    }

    fn handle(&self, span: Span<'_>) -> Handle {
        match span.memory {
            Some(Memory::Vulkan(allocation)) => allocation.0.clone(),
            _ => self.placeholder.clone(),
        }
    }

    /// Fills `buffer` with `data`, then zeros.
    pub fn write(&self, buffer: &Buffer, data: &[u8]) -> Result<()> {
        let handle = self.handle(buffer.span());
        let mut padded = spargo_core::zeroed::<u8>(handle.size_in_used() as usize)?;
        padded[..data.len()].copy_from_slice(data);
        guarded("writing a buffer", || self.client.write(&handle, Bytes::from_bytes_vec(padded)))
    }

    pub fn read(&self, span: Span<'_>, into: &mut [u8]) -> Result<()> {
        let (handle, call) = (self.handle(span), "reading a buffer");
        let skipped = span.start % COPY_ALIGN;
        let after = handle.size_in_used().saturating_sub((span.start + into.len() as u64).next_multiple_of(COPY_ALIGN));
        let window = handle.offset_start(span.start - skipped).offset_end(after);
        let bytes = guarded(call, || self.client.read_one(window))?.map_err(failed(call))?;
        into.copy_from_slice(&bytes[skipped as usize..][..into.len()]);
        Ok(())
    }

    pub fn synchronize(&self) -> Result<()> {
        let call = "waiting for the device";
        guarded(call, || block_on(self.client.sync()))?.map_err(failed(call))
    }

    pub fn launch(&self, kernel: Kernel, cubes: usize, binder: &Binder<'_>) -> Result<()> {
        let starts = binder.buffers.iter().map(|(span, element)| (span.start / *element as u64) as u32);
        let mut words: Vec<u32> = [cubes as u32].into_iter().chain(starts).chain(binder.words.clone()).collect();
        // CubeCL expects each buffer's length after the scalars. No kernel reads them.
        words.resize(words.len().next_multiple_of(2) + binder.buffers.len().next_multiple_of(2), 0);
        let info = MetadataBindingInfo::new(bytemuck::pod_collect_to_vec(&words), words.len() / 2);
        let buffers = binder.buffers.iter().map(|(span, _)| self.handle(*span).binding()).collect();
        let arguments = KernelArguments::new().with_buffers(buffers).with_info(info);

        let width = cubes.min(self.client.properties().hardware.max_cube_count.0 as usize);
        let count = CubeCount::new_2d(width as u32, cubes.div_ceil(width) as u32);
        let (properties, buffers) = (self.client.properties_shared(), binder.buffers.len());
        let shader = Shader { kernel, properties, plane: self.plane, lockstep: self.is_software, buffers };
        guarded("launching a kernel", || self.client.launch(Box::new(shader), count, arguments))
    }
}

/// A kernel as CubeCL's runtime takes it.
struct Shader {
    kernel: Kernel,
    properties: Arc<DeviceProperties>,
    plane: usize,
    lockstep: bool,
    buffers: usize,
}

impl KernelMetadata for Shader {
    fn name(&self) -> &'static str {
        self.kernel.name()
    }

    fn id(&self) -> KernelId {
        KernelId::new::<Self>()
            .address_type(self.kernel.address_type())
            .cube_dim(CubeDim::new_1d(self.kernel.units as u32).into())
            .mode(ExecutionMode::Unchecked)
            .info(self.kernel.key.to_vec())
    }

    fn address_type(&self) -> ElemType {
        self.kernel.address_type().unsigned_type()
    }
}

impl CubeKernel for Shader {
    fn define(&self) -> KernelDefinition {
        let Self { ref kernel, ref properties, plane, lockstep, buffers } = *self;
        kernel.define(&Target { properties, plane, ptx: false, lockstep, overlap: false, whole_buffers: Some(buffers) })
    }
}
