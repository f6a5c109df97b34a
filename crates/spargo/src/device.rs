//! Naming, finding and opening devices.

use std::{
    env, fmt,
    sync::{Arc, OnceLock},
};

use spargo_core::{Error, Result};
use spargo_cpu::{Cpu, Isa};
use spargo_gpu::{Gpu, Route};

#[derive(Clone)]
pub(crate) enum Kind {
    Cpu(Arc<Cpu>),
    Gpu(&'static Gpu),
}

/// A processor that Spargo can run on. Clones share its threads or its kernels.
#[derive(Clone)]
pub struct Device(pub(crate) Kind);

impl Device {
    /// The CPU, with the best instructions that it has, and `SPARGO_NUM_THREADS` threads or else one for each core.
    pub fn cpu() -> Result<Self> {
        static SHARED: OnceLock<Result<Device>> = OnceLock::new();
        SHARED.get_or_init(|| Self::cpu_with(None, None)).clone()
    }

    /// The CPU with threads of its own. Whatever is not given is as for [`Device::cpu`].
    pub fn cpu_with(threads: Option<usize>, isa: Option<Isa>) -> Result<Self> {
        Ok(Self(Kind::Cpu(Arc::new(Cpu::new(threads, isa)?))))
    }

    /// The device that `SPARGO_DEVICE` names, or else `auto`.
    pub fn from_env() -> Result<Self> {
        let name = env::var_os("SPARGO_DEVICE").filter(|name| !name.is_empty());
        Self::open(&name.unwrap_or_else(|| "auto".into()).to_string_lossy())
    }

    /// Opens `auto`, `cpu`, `cuda[:N]`, `hip[:N]` or `vulkan[:N]`.
    ///
    /// `auto` is the first usable GPU, or else the CPU. It never picks a software Vulkan driver.
    pub fn open(name: &str) -> Result<Self> {
        let unknown = || Error::Argument(format!("`{name}` is not auto, cpu, cuda[:N], hip[:N] or vulkan[:N]"));
        let (route, index) = match name.split_once(':') {
            Some((route, index)) => (route, Some(index.parse().map_err(|_| unknown())?)),
            None => (name, None),
        };
        let gpu = |route| Gpu::open(route, index.unwrap_or(0)).map(|gpu| Self(Kind::Gpu(gpu)));
        match (route, index) {
            ("auto", None) => Self::first_gpu().map_or_else(Self::cpu, Ok),
            ("cpu", None) => Self::cpu(),
            ("cuda", _) => gpu(Route::Cuda),
            ("vulkan", _) => gpu(Route::Vulkan),
            ("hip", _) => Err(Error::NoDevice {
                device: name.into(),
                reason: "this version has no HIP back end; AMD cards run through vulkan".into(),
            }),
            _ => Err(unknown()),
        }
    }

    fn first_gpu() -> Option<Self> {
        [Route::Cuda, Route::Vulkan].into_iter().find_map(|route| {
            let real = route.survey().ok()?.into_iter().enumerate().filter(|(_, is_software)| !is_software);
            real.map(|(index, _)| Self::usable(route, index))
                .find_map(|device| device.inspect_err(|error| tracing::warn!("auto skips a GPU: {error}")).ok())
        })
    }

    fn usable(route: Route, index: usize) -> Result<Self> {
        let gpu = Gpu::open(route, index)?;
        gpu.check_compiler().map(|()| Self(Kind::Gpu(gpu)))
    }

    /// Every device, or in its place why it cannot be used. A route with no device gives one error.
    pub fn all() -> Vec<Result<Self>> {
        let mut devices = vec![Self::cpu()];
        for route in [Route::Cuda, Route::Vulkan] {
            match route.survey() {
                Ok(found) => devices.extend((0..found.len()).map(|index| Self::usable(route, index))),
                Err(reason) => devices.push(Err(Error::NoDevice { device: route.to_string(), reason })),
            }
        }
        devices
    }

    pub(crate) fn gpu(&self) -> Option<&'static Gpu> {
        match self.0 {
            Kind::Cpu(_) => None,
            Kind::Gpu(gpu) => Some(gpu),
        }
    }

    /// Whether it is an NVIDIA GPU, which has caller streams, addresses and graphs.
    pub fn is_cuda(&self) -> bool {
        self.gpu().is_some_and(|gpu| gpu.route() == Route::Cuda)
    }

    /// Whether it works on the caller's own memory, by address. Only Vulkan does not.
    pub fn has_addresses(&self) -> bool {
        self.gpu().is_none_or(|gpu| gpu.route() != Route::Vulkan)
    }

    /// Whether the NVIDIA driver sees a GPU, usable or not.
    pub fn has_cuda() -> bool {
        Route::Cuda.survey().is_ok()
    }

    /// The GPU that this thread has made current through CUDA, or else the first.
    pub fn current_cuda() -> Result<Self> {
        Self::usable(Route::Cuda, Route::Cuda.current())
    }

    /// Keeps up to this much freed memory for later arrays. Only CUDA follows this, where the default is a sixteenth.
    pub fn keep_freed_memory(&self, bytes: usize) -> Result<()> {
        self.gpu().map_or(Ok(()), |gpu| gpu.keep_freed_memory(bytes))
    }

    /// The most threads that an operation uses, if it is the CPU.
    pub fn threads(&self) -> Option<usize> {
        match &self.0 {
            Kind::Cpu(cpu) => Some(cpu.threads()),
            Kind::Gpu(_) => None,
        }
    }

    /// What it is, for people to read.
    pub fn description(&self) -> String {
        match &self.0 {
            Kind::Cpu(cpu) if cpu.threads() == 1 => format!("1 thread, {}", cpu.isa()),
            Kind::Cpu(cpu) => format!("{} threads, {}", cpu.threads(), cpu.isa()),
            Kind::Gpu(gpu) => format!("{}, planes of {}", gpu.name(), gpu.plane()),
        }
    }
}

/// The name of the device whose memory this is.
pub(crate) fn place_name(gpu: Option<&Gpu>) -> String {
    gpu.map_or_else(|| "cpu".into(), Gpu::to_string)
}

/// The name that [`Device::open`] takes.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&place_name(self.gpu()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.description())
    }
}
