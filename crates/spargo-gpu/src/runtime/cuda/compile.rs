//! From a kernel's Rust source to a function that the driver can launch.

use std::{
    ffi::CString,
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

use cubecl::{
    Compiler,
    ir::{DeviceProperties, HardwareProperties, MemoryDeviceProperties, VectorSize},
    profile::TimingMethod,
};
use cubecl_cpp::{
    shared::{CompilationOptions, CppCompiler, register_supported_types},
    target::Cuda,
};
use spargo_core::{Error, Result};

use super::{call, device::Function, nvrtc};
use crate::runtime::kernel::{Kernel, Target};

/// The size of the kernel's shared memory as four bytes, then its code.
pub(super) struct Binary(pub Vec<u8>);

impl Binary {
    /// Loads it into the current context, for good.
    pub fn load(&self, name: &str) -> Result<Function> {
        let (shared_bytes, code) = self.0.split_first_chunk().expect("a binary starts with its header");
        let name = CString::new(name).expect("a Rust identifier");
        // The driver reads the image as aligned ELF.
        let code: Vec<u64> = bytemuck::pod_collect_to_vec(code);
        let (mut module, mut raw) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the image is NVRTC's own output, from this process or under a checksum, and the outputs are live.
        unsafe {
            call!(cuModuleLoadData(&mut module, code.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut raw, module, name.as_ptr()))?;
        }
        Ok(Function { raw, shared_bytes: u32::from_le_bytes(*shared_bytes) })
    }
}

pub(super) fn compile(kernel: &Kernel, architecture: i32, overlap: bool) -> Result<Binary> {
    let failed = |message| Error::Driver { call: "translating a kernel", message };
    let mut options = CompilationOptions::default();
    options.supports_features.grid_constants = true;
    let target =
        Target { properties: &properties(), plane: 32, ptx: true, lockstep: false, overlap, whole_buffers: None };
    let translate = || CppCompiler::<Cuda>::default().compile(kernel.define(&target), &options);
    let translated = catch_unwind(AssertUnwindSafe(translate))
        .map_err(|_| failed(format!("CubeCL panicked in {}", kernel.name())))?
        .map_err(|error| failed(error.to_string()))?;

    // Every lane of a plane takes part in Spargo's shuffles. Saying so spares each one a test of who is there.
    let mut source = translated.source.replace("__activemask()", "0xffffffffu");
    if let cubes @ 1.. = kernel.tuning.resident / kernel.units {
        // CubeCL has no way to give the second bound.
        let bounds = format!("__launch_bounds__({}", kernel.units);
        source = source.replace(&format!("{bounds})"), &format!("{bounds}, {cubes})"));
    }
    if kernel.overlaps() && overlap {
        // The compiler takes restricted inputs for constants, and could load them before `await_inputs`.
        source = source.replace("__restrict__", "");
    }
    tracing::trace!("{source}");
    let mut binary = (translated.shared_memory_size as u32).to_le_bytes().to_vec();
    binary.extend(nvrtc::compile(&source, architecture)?);
    Ok(Binary(binary))
}

/// The limits that every CUDA device meets.
fn properties() -> DeviceProperties {
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: 32,
        plane_size_max: 32,
        max_bindings: 64,
        max_shared_memory_size: 48 << 10,
        max_cube_count: (i32::MAX as u32, u16::MAX.into(), u16::MAX.into()),
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        num_streaming_multiprocessors: None,
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        num_cpu_cores: None,
        last_level_cache_size: None,
        max_vector_size: VectorSize::MAX,
        cube_mma_reserved_shared_memory: 0,
    };
    let memory = MemoryDeviceProperties::new(u64::MAX, 256);
    let mut properties =
        DeviceProperties::new(Default::default(), memory, hardware, TimingMethod::Device, Default::default());
    register_supported_types(&mut properties);
    properties
}
