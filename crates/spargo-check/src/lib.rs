//! Spargo's one test suite. `cargo test` and `spargo check` both run it, on any device, against the plain reference.

mod convert;
mod edit;
mod patterns;
mod primitives;
mod select;
mod solve;
mod spgemm;
pub mod spmm;
pub mod spmv;
mod stored;
mod validate;
mod vector;

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail, ensure};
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
    /// Any device but Vulkan, with about 75 GB of memory to spare on a GPU or 22 GB on the CPU. Run only on request.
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
    [
        spmv::properties::CHECKS,
        spmv::cases::CHECKS,
        spmv::bad_input::CHECKS,
        spmv::concurrency::CHECKS,
        spmv::formats::CHECKS,
        spmm::products::CHECKS,
        spmm::cases::CHECKS,
        spmm::graph::CHECKS,
        spmm::sddmm::CHECKS,
        spgemm::properties::CHECKS,
        spgemm::cases::CHECKS,
        solve::triangular::CHECKS,
        solve::factor::CHECKS,
        solve::banded::CHECKS,
        solve::colour::CHECKS,
        solve::krylov::CHECKS,
        primitives::CHECKS,
        validate::CHECKS,
        convert::CHECKS,
        edit::CHECKS,
        select::CHECKS,
        vector::CHECKS,
    ]
    .into_iter()
    .flatten()
    .filter(applies)
    .collect()
}

/// Vulkan is most often a software driver, which compiles and runs slowly, so its checks take fewer turns.
fn is_vulkan(device: &Device) -> bool {
    !device.is_cuda() && device.threads().is_none()
}

/// Held by a large check, because two would not fit in memory together.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Fails unless `result` is an error that says `words`.
fn refused<T>(result: spargo::Result<T>, words: &str) -> Result<()> {
    let Err(error) = result else { bail!("accepted, where the error should say `{words}`") };
    ensure!(error.to_string().contains(words), "the error should say `{words}`, but is `{error}`");
    Ok(())
}

/// Fails unless the two are equal. `what` is for the message.
fn same<T: PartialEq + std::fmt::Debug>(found: T, expected: T, what: impl std::fmt::Debug) -> Result<()> {
    let shown = |value: &T| format!("{value:?}").chars().take(600).collect::<String>();
    ensure!(found == expected, "{what:?}: found {}, not {}", shown(&found), shown(&expected));
    Ok(())
}

/// Lists functions as checks, each named after itself.
macro_rules! list_checks {
    ($($scope:ident: $($function:ident),+;)+) => {
        pub const CHECKS: &[$crate::Check] =
            &[$($($crate::Check { name: stringify!($function), scope: $crate::Scope::$scope, run: $function }),+),+];
    };
}
use list_checks;
