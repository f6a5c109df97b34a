//! The devices and the contexts of this process.

use std::{
    ptr,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use pyo3::prelude::*;
use spargo::{Context, Device, Error, Result};

/// Spargo's calls that have begun and not ended. If there are any at a fork, the child may find their locks held.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_CHILD: AtomicBool = AtomicBool::new(false);
static IS_LOST: AtomicBool = AtomicBool::new(false);
static CPU: Mutex<Option<Device>> = Mutex::new(None);
/// The GPU contexts that are not in use, with their devices and streams. They stay, because graphs refer to their workspaces.
static IDLE: Mutex<Vec<(String, usize, Context)>> = Mutex::new(Vec::new());
static HAS_OPENED_GPU: AtomicBool = AtomicBool::new(false);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Held during a call, and before any lock is taken.
pub struct Call(());

impl Call {
    pub fn begin() -> Result<Self> {
        if IS_LOST.load(SeqCst) {
            return Err(lost("while another call to Spargo was running"));
        }
        CALLS.fetch_add(1, SeqCst);
        Ok(Self(()))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}

fn lost(when: &str) -> Error {
    Error::Driver {
        call: "Spargo",
        message: format!("the process was forked {when}: use the spawn or forkserver start method"),
    }
}

/// Whether a GPU's driver was open at a fork, after which it must not be called.
pub fn has_lost_gpus() -> bool {
    IS_CHILD.load(SeqCst)
}

/// Called in a forked child, which has none of its parent's threads.
#[pyfunction]
pub fn forked() {
    IS_CHILD.store(HAS_OPENED_GPU.load(SeqCst), SeqCst);
    if CALLS.load(SeqCst) > 0 {
        IS_LOST.store(true, SeqCst);
    } else {
        std::mem::forget(lock(&CPU).take());
    }
}

/// A device, as [`open`] gives it. The CPU is none, because a forked child needs another.
#[derive(Clone)]
pub struct Place(Option<Device>);

impl Place {
    pub const HOST: Self = Self(None);

    pub fn open(name: &str) -> Result<Self> {
        if name == "cpu" {
            return Ok(Self::HOST);
        }
        let _call = Call::begin()?;
        if has_lost_gpus() {
            return Err(lost("after it had opened a GPU"));
        }
        let device = Some(Device::open(name)?).filter(|device| device.threads().is_none());
        HAS_OPENED_GPU.fetch_or(device.is_some(), SeqCst);
        Ok(Self(device))
    }

    pub fn is_host(&self) -> bool {
        self.0.is_none()
    }

    pub fn name(&self) -> String {
        self.0.as_ref().map_or("cpu".into(), Device::to_string)
    }

    /// Runs `work` in a context, which on CUDA is on this `CUstream`.
    pub fn enter<T>(&self, stream: usize, work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        let _call = Call::begin()?;
        let Some(device) = &self.0 else {
            let mut cx = match &mut *lock(&CPU) {
                Some(cpu) => Context::new(cpu),
                none => Context::new(none.insert(Device::cpu_with(None, None)?)),
            }?;
            return work(&mut cx);
        };
        if has_lost_gpus() {
            return Err(lost("after it had opened a GPU"));
        }
        let name = self.name();
        let idle = lock(&IDLE).extract_if(.., |idle| (&idle.0, idle.1) == (&name, stream)).next();
        let mut cx = match idle {
            Some((.., cx)) => cx,
            None if device.is_cuda() => {
                // SAFETY: the package passes the default stream, or one of this device that lives until `release_stream`.

                unsafe { Context::on_stream(device, ptr::with_exposed_provenance_mut(stream)) }?
            }
            None => Context::new(device)?,
        };
        let result = work(&mut cx);
        lock(&IDLE).push((name, stream, cx));
        result
    }

    /// As [`Place::enter`], and waits, so that any stream can use what `work` made.
    pub fn finish<T>(&self, stream: usize, work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        self.enter(stream, |cx| work(cx).and_then(|made| cx.synchronize().map(|()| made)))
    }
}

/// Forgets a stream that is about to be destroyed.
#[pyfunction]
pub fn release_stream(stream: usize) {
    if let (Ok(_call), false) = (Call::begin(), has_lost_gpus()) {
        lock(&IDLE).retain(|idle| idle.1 != stream);
    }
}

/// Waits for the default stream.
#[pyfunction]
pub fn synchronize(py: Python<'_>, device: &str) -> PyResult<()> {
    crate::error::detached(py, || Place::open(device)?.finish(0, |_| Ok(())))
}
