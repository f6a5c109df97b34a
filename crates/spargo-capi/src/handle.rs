//! A handle: a device, the caller's stream and pointer mode, and a context for each stream that it has met.

use std::{
    fmt,
    mem::ManuallyDrop,
    ops::{Deref, DerefMut},
    ptr,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
};

use spargo::{Context, Device};

use crate::{Address, Info, Result, call::mark_served};

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `cudaStreamPerThread` and `hipStreamPerThread`, which name another stream on each thread.
const PER_THREAD: Address = Address(2);

type StreamKey = (Address, Option<ThreadId>);

pub(crate) struct State {
    pub device: Device,
    stream: Address,
    pub has_device_scalars: bool,
    /// Each keeps its workspace, to which queued work and captured graphs refer.
    contexts: Vec<(StreamKey, Context)>,
    /// For routines that take several calls and no object of their own.
    pub info: Info,
    /// The changes in the last iterative factorisation.
    pub history: Vec<f64>,
}

/// Threads that share one take turns.
pub struct Handle(Mutex<State>);

impl From<Device> for Handle {
    fn from(device: Device) -> Self {
        let (contexts, info, history) = Default::default();
        Self(Mutex::new(State { device, stream: Address(0), has_device_scalars: false, contexts, info, history }))
    }
}

impl Handle {
    pub(crate) fn settings(&'static self) -> Settings {
        Settings(lock(&self.0))
    }
}

/// A handle during a call.
pub struct Settings(pub(crate) MutexGuard<'static, State>);

impl Settings {
    /// The device that it works on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Moves it to the default stream of another device.
    pub fn set_device(&mut self, device: Device) -> Result {
        let fresh = Handle::from(device).0.into_inner().unwrap_or_else(PoisonError::into_inner);
        *self.0 = State { has_device_scalars: self.0.has_device_scalars, ..fresh };
        Ok(())
    }

    /// The caller's stream. Only CUDA and HIP have any.
    pub fn stream(&self) -> Address {
        self.0.stream
    }

    /// See [`Settings::stream`].
    pub fn set_stream(&mut self, stream: Address) -> Result {
        self.0.stream = stream;
        Ok(())
    }

    /// Whether scalars lie on the device.
    pub fn has_device_scalars(&self) -> bool {
        self.0.has_device_scalars
    }

    /// See [`Settings::has_device_scalars`].
    pub fn set_device_scalars(&mut self, is_on: bool) -> Result {
        self.0.has_device_scalars = is_on;
        Ok(())
    }

    pub(crate) fn work(mut self) -> Result<Work> {
        mark_served();
        let State { device, stream, contexts, .. } = &mut *self.0;
        let has_streams = device.has_addresses() && device.threads().is_none();
        let stream = if has_streams { *stream } else { Address(0) };
        let key = (stream, (stream == PER_THREAD).then(|| thread::current().id()));
        let cx = match contexts.iter().rposition(|(own, _)| *own == key) {
            Some(position) => contexts.swap_remove(position).1,
            // SAFETY: the stream is the caller's on this device, and is away whenever the caller could destroy it.
            None if has_streams => unsafe { Context::on_stream(device, ptr::with_exposed_provenance_mut(stream.0)) }?,
            None => Context::new(device)?,
        };
        cx.set_stream_away(false);
        Ok(Work { cx: ManuallyDrop::new(cx), key, state: self.0 })
    }
}

/// A handle during a call that works on its device. It stands for the context of the caller's stream.
pub struct Work {
    cx: ManuallyDrop<Context>,
    key: StreamKey,
    pub(crate) state: MutexGuard<'static, State>,
}

impl Deref for Work {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.cx
    }
}

impl DerefMut for Work {
    fn deref_mut(&mut self) -> &mut Context {
        &mut self.cx
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let cx = unsafe { ManuallyDrop::take(&mut self.cx) };
        cx.set_stream_away(true);
        self.state.contexts.push((self.key, cx));
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on stream {:?}", self.device, self.stream)
    }
}

macro_rules! shown_by {
    ($($ty:ty: $field:tt),*) => {$(
        impl fmt::Debug for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.$field.fmt(f)
            }
        }
    )*};
}
shown_by!(Handle: 0, Settings: 0, Work: state);
