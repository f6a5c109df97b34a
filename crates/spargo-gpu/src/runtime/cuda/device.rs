//! One NVIDIA device: its primary context, memory pool and loaded kernels.

use std::{
    ffi::CStr,
    ptr,
    sync::{Arc, Mutex, OnceLock, PoisonError, RwLock},
};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use rustc_hash::FxHashMap;
use spargo_core::Result;

use super::{
    Relaxed, call,
    compile::{Binary, compile},
    memory::Pool,
};
use crate::runtime::{cache::Cache, device::Hardware, kernel::Kernel};

/// The number of devices, or the reason that there are none.
pub(in crate::runtime) fn count() -> Result<usize, String> {
    let (mut version, mut count) = (0, 0);
    // SAFETY: the library is NVIDIA's driver, each call follows the check that it exists, and the outputs are live.
    unsafe {
        if !sys::is_culib_present() {
            return Err("the NVIDIA driver (libcuda) was not found".into());
        }
        call!(cuDriverGetVersion(&mut version)).map_err(|error| error.to_string())?;
        if version < 12_000 {
            return Err(format!("the driver supports CUDA {}, and Spargo needs 12 or later", version / 1000));
        }
        call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))).map_err(|error| error.to_string())?;
    }
    if count == 0 { Err("the NVIDIA driver sees no GPU".into()) } else { Ok(count as usize) }
}

/// The device of the thread's current context, if it has one.
pub(in crate::runtime) fn current() -> Option<usize> {
    let mut device = 0;
    // SAFETY: `count` has initialised the driver, and the output is live.
    count().ok().and_then(|_| unsafe { call!(cuCtxGetDevice(&mut device)) }.ok()).map(|()| device as usize)
}

/// A loaded kernel.
#[derive(Clone, Copy)]
pub(super) struct Function {
    pub raw: sys::CUfunction,
    pub shared_bytes: u32,
}

type Gate = Arc<OnceLock<Result<Function>>>;

pub(in crate::runtime) struct Device {
    context: sys::CUcontext,
    /// The compute capability, such as 90.
    pub(super) architecture: i32,
    pub(super) pool: Pool,
    cache: Cache,
    functions: RwLock<FxHashMap<Vec<u8>, Function>>,
    /// A gate for each kernel being loaded, so that threads which need the same one compile it once.
    loading: Mutex<FxHashMap<Vec<u8>, Gate>>,
}

// SAFETY: the driver's handles may be used from any thread, and these are never destroyed.
unsafe impl Send for Device {}
// SAFETY: as above; the driver is thread-safe.
unsafe impl Sync for Device {}

/// Restores the thread's own context when dropped.
pub(super) struct Current(bool);

impl Current {
    fn enter(context: sys::CUcontext) -> Result<Self> {
        let mut current = ptr::null_mut();
        // SAFETY: `context` is retained for good, and `current` is a live output.
        unsafe {
            call!(cuCtxGetCurrent(&mut current))?;
            if current.is_null() {
                // As CUDA's runtime does, leave the context current, so that later calls skip the switch.
                call!(cuCtxSetCurrent(context))?;
            } else if current != context {
                return call!(cuCtxPushCurrent_v2(context)).map(|()| Self(true));
            }
        }
        Ok(Self(false))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if self.0 {
            // SAFETY: this undoes the push in `enter`.
            unsafe { sys::cuCtxPopCurrent_v2(ptr::null_mut()) };
        }
    }
}

impl Device {
    pub fn open(index: usize) -> Result<(Self, Hardware)> {
        let (mut device, mut context, mut version, mut name) = (0, ptr::null_mut(), 0, [0u8; 256]);
        // SAFETY: `count` has initialised the driver, and the outputs are live and as large as stated.
        unsafe {
            call!(cuDeviceGet(&mut device, index as i32))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
            call!(cuDriverGetVersion(&mut version))?;
            call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: `device` is valid and `value` is a live output.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value)
        };
        let architecture = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let hardware = Hardware {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            plane: 32,
            units: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize
                * attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as usize,
            cache: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
            shared: 48 << 10,
            keeps_cubes_moving: true,
            float_atomics: true,
            wide_addresses: true,
            max_buffer: usize::MAX,
        };
        let _current = Current::enter(context)?;
        let device = Self {
            context,
            architecture,
            pool: Pool::new(device)?,
            cache: Cache::of_user(&format!("cuda {version} sm_{architecture}")),
            functions: RwLock::default(),
            loading: Mutex::default(),
        };
        Ok((device, hardware))
    }

    pub fn keep_freed_memory(&self, bytes: usize) -> Result<()> {
        self.enter().and_then(|_current| self.pool.keep(bytes))
    }

    /// Makes this device's context current until the result is dropped.
    pub(super) fn enter(&self) -> Result<Current> {
        Current::enter(self.context)
    }

    /// Whether a kernel can start while the one ahead of it ends.
    pub(super) fn overlaps(&self) -> bool {
        self.architecture >= 90
    }

    /// The kernel, from memory, from disk or from the compiler. The context must be current.
    pub(super) fn function(&self, kernel: &Kernel) -> Result<Function> {
        if let Some(function) = self.functions.read().unwrap_or_else(PoisonError::into_inner).get(&kernel.key[..]) {
            return Ok(*function);
        }
        let loading = || self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        let gate = Arc::clone(loading().entry(kernel.key.to_vec()).or_default());
        let result = gate.get_or_init(|| self.load(kernel)).clone();
        if let Ok(function) = result {
            self.functions.write().unwrap_or_else(PoisonError::into_inner).insert(kernel.key.to_vec(), function);
        }
        // A failure is not remembered: memory may be free at the next call.
        loading().remove(&kernel.key[..]);
        result
    }

    fn load(&self, kernel: &Kernel) -> Result<Function> {
        let _relaxed = Relaxed::enter();
        if let Some(function) = self.cache.load(&kernel.key).and_then(|bytes| Binary(bytes).load(kernel.name()).ok()) {
            return Ok(function);
        }
        tracing::debug!("compiling {} for sm_{}", kernel.name(), self.architecture);
        let binary = compile(kernel, self.architecture, self.overlaps())?;
        self.cache.store(&kernel.key, &binary.0);
        binary.load(kernel.name())
    }
}
