//! Counting memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The bytes that are in use, and the most that have been.
#[derive(Debug, Default)]
pub struct Gauge {
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl Gauge {
    /// One that reads zero.
    pub const fn new() -> Self {
        Self { used: AtomicUsize::new(0), peak: AtomicUsize::new(0) }
    }

    /// Counts an allocation.
    pub fn take(&self, bytes: usize) {
        self.peak.fetch_max(self.used.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    /// Counts its release.
    pub fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    /// What `work` returns, and by how much its peak passed what is in use afterwards. Other threads count too.
    pub fn scratch_of<T>(&self, work: impl FnOnce() -> T) -> (T, usize) {
        self.peak.store(self.used.load(Relaxed), Relaxed);
        let result = work();
        (result, self.peak.load(Relaxed).saturating_sub(self.used.load(Relaxed)))
    }
}
