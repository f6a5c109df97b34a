//! Opening a GPU, and what kernels need to know about it.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
};

use spargo_core::{Error, Result};

use super::cuda;
#[cfg(feature = "vulkan")]
use super::vulkan;

/// The driver through which a GPU is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// NVIDIA's driver, with kernels compiled by NVRTC.
    Cuda,
    /// Any Vulkan driver.
    Vulkan,
}

impl Route {
    /// For each device of this route, whether it is a software driver. An error gives the reason that there is none.
    pub fn survey(self) -> Result<Vec<bool>, String> {
        match self {
            Self::Cuda => cuda::count().map(|count| vec![false; count]),
            #[cfg(feature = "vulkan")]
            Self::Vulkan => vulkan::survey(),
            #[cfg(not(feature = "vulkan"))]
            Self::Vulkan => Err("this build leaves out the `vulkan` feature".into()),
        }
    }

    /// The device that the program has made current on this thread, or else the first.
    pub fn current(self) -> usize {
        (self == Self::Cuda).then(cuda::current).flatten().unwrap_or(0)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "cuda",
            Self::Vulkan => "vulkan",
        })
    }
}

/// What the choice of a kernel depends on.
#[derive(Clone, Debug)]
pub(crate) struct Hardware {
    pub name: String,
    /// The lanes that kernels treat as a plane, from 8 to 32. A wider physical plane holds several.
    pub plane: usize,
    /// The units that can be in flight at once.
    pub units: usize,
    /// The size of the last-level cache in bytes.
    pub cache: usize,
    /// The bytes of shared memory that a cube may have.
    pub shared: usize,
    /// Whether a cube that has started goes on while another polls for its result.
    pub keeps_cubes_moving: bool,
    pub float_atomics: bool,
    pub wide_addresses: bool,
    /// The largest buffer in bytes.
    pub max_buffer: usize,
}

pub(super) enum Driver {
    Cuda(cuda::Device),
    #[cfg(feature = "vulkan")]
    Vulkan(vulkan::Device),
}

/// An open GPU. It stays open, with its compiled kernels, until the process ends.
pub struct Gpu {
    route: Route,
    index: usize,
    pub(crate) hardware: Hardware,
    pub(super) driver: Driver,
}

impl Gpu {
    /// Opens device `index` of `route`, or returns it if it is open.
    pub fn open(route: Route, index: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.iter().find(|gpu| (gpu.route, gpu.index) == (route, index)) {
            return Ok(gpu);
        }
        let absent = |reason| Error::NoDevice { device: format!("{route}:{index}"), reason };
        let count = route.survey().map_err(absent)?.len();
        if index >= count {
            return Err(absent(format!("the last {route} device is {route}:{}", count - 1)));
        }
        let (driver, hardware) = match route {
            #[cfg(feature = "vulkan")]
            Route::Vulkan => vulkan::Device::open(index).map(|(device, about)| (Driver::Vulkan(device), about)),
            _ => cuda::Device::open(index).map(|(device, about)| (Driver::Cuda(device), about)),
        }
        .map_err(|error| absent(error.to_string()))?;
        let gpu = Box::leak(Box::new(Self { route, index, hardware, driver }));
        open.push(gpu);
        Ok(gpu)
    }

    /// The driver through which it is reached.
    pub fn route(&self) -> Route {
        self.route
    }

    /// The name that its maker gave it.
    pub fn name(&self) -> &str {
        &self.hardware.name
    }

    /// Fails if kernels that are not in the disk cache could not be compiled.
    pub fn check_compiler(&self) -> Result<()> {
        if self.route == Route::Cuda { cuda::find_compiler().map(drop) } else { Ok(()) }
    }

    /// Keeps up to this much freed memory for later arrays, where the route has a pool of Spargo's own.
    pub fn keep_freed_memory(&self, bytes: usize) -> Result<()> {
        match &self.driver {
            Driver::Cuda(device) => device.keep_freed_memory(bytes),
            #[cfg(feature = "vulkan")]
            Driver::Vulkan(_) => Ok(()),
        }
    }

    /// The lanes in a plane, as kernels see it.
    pub fn plane(&self) -> usize {
        self.hardware.plane
    }

    /// Whether kernels can use 64-bit addresses.
    pub fn has_wide_addresses(&self) -> bool {
        self.hardware.wide_addresses
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.route, self.index)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
