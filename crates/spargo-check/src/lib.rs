//! Spargo's one test suite. `cargo test` and `spargo check` both run it, on any device, against the plain reference.

mod patterns;
pub mod spmv;

use anyhow::Result;
use spargo::Device;

/// Which devices a check is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every device.
    All,
    /// The CPU's threads and instruction sets.
    Cpu,
    /// Streams, graphs and addresses, which only CUDA has.
    Cuda,
    /// Any device but Vulkan, with about 50 GB of memory to spare on a GPU or 20 GB on the CPU. Run only on request.
    Large,
}

/// One named check.
pub struct Check {
    /// What it shows.
    pub name: &'static str,
    /// The devices that it is about.
    pub scope: Scope,
    /// Runs it. An error says what went wrong, and on which input.
    pub run: fn(&Device) -> Result<()>,
}

/// The checks that are about `device`, with the large ones if asked.
pub fn checks(device: &Device, large: bool) -> Vec<&'static Check> {
    let is_cpu = device.threads().is_some();
    let applies = |check: &&Check| match check.scope {
        Scope::All => true,
        Scope::Cpu => is_cpu,
        Scope::Cuda => device.is_cuda(),
        Scope::Large => large && (is_cpu || device.is_cuda()),
    };
    [spmv::properties::CHECKS, spmv::cases::CHECKS, spmv::bad_input::CHECKS, spmv::concurrency::CHECKS]
        .into_iter()
        .flatten()
        .filter(applies)
        .collect()
}

/// Vulkan is most often a software driver, which compiles and runs slowly, so its checks take fewer turns.
fn is_vulkan(device: &Device) -> bool {
    !device.is_cuda() && device.threads().is_none()
}

/// Lists functions as checks, each named after itself.
macro_rules! list_checks {
    ($($scope:ident: $($function:ident),+;)+) => {
        pub const CHECKS: &[$crate::Check] =
            &[$($($crate::Check { name: stringify!($function), scope: $crate::Scope::$scope, run: $function }),+),+];
    };
}
use list_checks;
