//! Graph capture and events.

use std::{ptr, sync::Arc, time::Duration};

use cudarc::driver::sys::{self, CUstreamCaptureMode as Mode};
use spargo_core::Result;

use super::{Queue, call};

/// While this lives, the thread may allocate and load code even though some stream is being captured.
pub(in crate::runtime) struct Relaxed(Mode);

impl Relaxed {
    pub fn enter() -> Self {
        let mut mode = Mode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` is live, and receives the thread's previous mode.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
        Self(mode)
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        // SAFETY: this restores the mode that `enter` saved.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.0) };
    }
}

/// A point in a stream's work.
pub(super) struct Event(sys::CUevent);

impl Event {
    /// # Safety
    /// `stream` must be live, and its context current.
    pub unsafe fn record(stream: sys::CUstream, timed: bool) -> Result<Self> {
        let flags = if timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        let mut raw = ptr::null_mut();
        // SAFETY: as the caller promises; `raw` is a live output.
        unsafe {
            let event = call!(cuEventCreate(&mut raw, flags)).map(|()| Self(raw))?;
            call!(cuEventRecord(raw, stream)).map(|()| event)
        }
    }

    /// Makes later work on `stream` wait for this point.
    ///
    /// # Safety
    /// `stream` must be live, and its context current.
    pub unsafe fn precede(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { call!(cuStreamWaitEvent(stream, self.0, 0)) }
    }

    pub fn is_pending(&self) -> bool {
        // SAFETY: the event is live.
        unsafe { sys::cuEventQuery(self.0) == sys::CUresult::CUDA_ERROR_NOT_READY }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the driver keeps a destroyed event until what waits for it has run.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

/// Recorded work that can be run again and again with one call to the driver.
pub struct Graph {
    raw: sys::CUgraphExec,
    queue: Arc<Queue>,
}

/// Ends a capture even if the recording fails or panics, so that the stream stays usable.
struct Capture<'a>(&'a Queue, &'a mut Result<sys::CUgraph>);

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is live and this thread began its capture.
        *self.1 = unsafe { call!(cuStreamEndCapture(self.0.raw(), &mut graph)) }.map(|()| graph);
    }
}

impl Graph {
    pub(in crate::runtime) fn capture(queue: &Arc<Queue>, record: impl FnOnce() -> Result<()>) -> Result<Self> {
        let _current = queue.device.enter()?;
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamBeginCapture_v2(queue.raw(), Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) }?;
        let mut ended = Ok(ptr::null_mut());
        let recorded = {
            let _capture = Capture(queue, &mut ended);
            record()
        };
        let graph = ended.map_err(|error| recorded.clone().err().unwrap_or(error))?;
        let mut raw = ptr::null_mut();
        // SAFETY: `graph` is live until it is destroyed here, and its executable form does not need it.
        unsafe {
            let made = recorded.and_then(|()| call!(cuGraphInstantiateWithFlags(&mut raw, graph, 0)));
            sys::cuGraphDestroy(graph);
            made.map(|()| Self { raw, queue: Arc::clone(queue) })
        }
    }

    /// Queues the recorded work on the stream that it was captured from.
    ///
    /// # Safety
    /// Every array, plan and context that the recorded calls used must still be alive.
    pub unsafe fn replay(&self) -> Result<()> {
        let _current = self.queue.device.enter()?;
        // SAFETY: as the caller promises.
        unsafe { call!(cuGraphLaunch(self.raw, self.queue.raw())) }
    }

    /// Replays the work `count` times without a pause, and returns the device's time for each.
    ///
    /// # Safety
    /// As for [`Graph::replay`].
    pub unsafe fn time(&self, count: usize) -> Result<Vec<Duration>> {
        let _current = self.queue.device.enter()?;
        // SAFETY: as the caller promises; the events are live, and are read after the stream has passed them.
        unsafe {
            // The extra replay comes first, so that the device is busy while the host queues the timed ones.
            let replay = |_| self.replay().and_then(|()| Event::record(self.queue.raw(), true));
            let events = (0..=count).map(replay).collect::<Result<Vec<_>>>()?;
            self.queue.synchronize()?;
            let between = |pair: &[Event]| {
                let mut milliseconds = 0.0;
                call!(cuEventElapsedTime(&mut milliseconds, pair[0].0, pair[1].0))?;
                Ok(Duration::from_secs_f64(f64::from(milliseconds) / 1e3))
            };
            events.windows(2).map(between).collect()
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the driver keeps a destroyed graph until its replays have finished.
        unsafe { sys::cuGraphExecDestroy(self.raw) };
    }
}
