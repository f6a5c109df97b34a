//! Device memory from a pool, freed in stream order so that neither end of its life makes the host wait.

use std::{
    mem, ptr,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use cudarc::driver::sys;
use spargo_core::{Error, Result};

use super::{
    Device, Queue, Relaxed, call,
    graph::Event,
    queue::{Tenant, create_stream, is_capturing},
};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Tenants = Vec<Arc<Mutex<Tenant>>>;

pub(super) struct Pool {
    raw: sys::CUmemoryPool,
    /// Frees what several streams have used, after all of them.
    reaper: sys::CUstream,
    /// Dropped while one of their streams was away or being captured, when nothing can be queued behind its work.
    deferred: Mutex<Vec<(u64, Tenants)>>,
}

impl Pool {
    /// The device's context must be current.
    pub fn new(device: sys::CUdevice) -> Result<Self> {
        let (mut raw, mut total) = (ptr::null_mut(), 0);
        // SAFETY: zeros are the documented defaults of the properties, and the outputs are live.
        unsafe {
            let mut properties: sys::CUmemPoolProps = mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = device;
            call!(cuMemPoolCreate(&mut raw, &properties))?;
            call!(cuDeviceTotalMem_v2(&mut total, device))?;
        }
        let pool = Self { raw, reaper: create_stream()?, deferred: Mutex::default() };
        // Keeping some freed memory makes planning cheap, and leaves the rest to the program's other allocators.
        pool.keep(total / 16).map(|()| pool)
    }

    /// Keeps up to this much freed memory from the driver.
    pub fn keep(&self, bytes: usize) -> Result<()> {
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pool is live, and this attribute is 64 bits wide.
        unsafe { call!(cuMemPoolSetAttribute(self.raw, threshold, ptr::from_mut(&mut (bytes as u64)).cast())) }
    }

    /// Frees what was kept for later, where that is now possible. The context must be current.
    pub fn retry(&self) {
        let deferred = mem::take(&mut *lock(&self.deferred));
        deferred.into_iter().for_each(|(address, tenants)| self.release(address, tenants));
    }

    pub fn has_deferred(&self) -> bool {
        !lock(&self.deferred).is_empty()
    }

    /// Frees `address` behind the work of its tenants, or keeps it for later. The context must be current.
    fn release(&self, address: u64, tenants: Tenants) {
        // SAFETY: a live tenant's stream cannot be destroyed while its lock is held, and nothing else owns `address`.
        let try_free = || unsafe {
            for tenant in &tenants {
                match &*lock(tenant) {
                    Tenant::Away => return Ok(false),
                    Tenant::Live(stream) if is_capturing(*stream)? => return Ok(false),
                    Tenant::Live(stream) if tenants.len() == 1 => {
                        return call!(cuMemFreeAsync(address, *stream)).map(|()| true);
                    }
                    Tenant::Live(stream) => Event::record(*stream, false)?.precede(self.reaper)?,
                    Tenant::Gone(Some(event)) => event.precede(self.reaper)?,
                    Tenant::Gone(None) => {}
                }
            }
            call!(cuMemFreeAsync(address, self.reaper)).map(|()| true)
        };
        match try_free() {
            Ok(true) => {}
            Ok(false) => lock(&self.deferred).push((address, tenants)),
            Err(error) => tracing::warn!("could not free device memory: {error}"),
        }
    }
}

pub(in crate::runtime) struct Allocation {
    pub address: u64,
    device: &'static Device,
    /// The streams that have used it.
    tenants: Mutex<Tenants>,
    /// The latest of them, so that the usual launch takes no lock.
    latest: AtomicUsize,
}

impl Allocation {
    pub(super) fn new(queue: &Queue, bytes: usize) -> Result<Self> {
        let (device, pool) = (queue.device, &queue.device.pool);
        let (_current, _relaxed) = (device.enter()?, Relaxed::enter());
        pool.retry();

        let mut address = 0;
        // SAFETY: the pool and the stream are live, and `address` is a live output.
        match unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool.raw, queue.raw()) } {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Err(Error::OutOfMemory { bytes: bytes as u128 }),
            status => super::check("cuMemAllocFromPoolAsync", status)?,
        }
        let allocation = Self { address, device, tenants: Mutex::default(), latest: AtomicUsize::new(0) };
        allocation.admit(queue);
        Ok(allocation)
    }

    /// Notes that `queue` uses this memory.
    pub(super) fn admit(&self, queue: &Queue) {
        let id = Arc::as_ptr(&queue.tenant) as usize;
        if self.latest.load(Ordering::Relaxed) == id {
            return;
        }
        let mut tenants = lock(&self.tenants);
        if !tenants.iter().any(|tenant| Arc::ptr_eq(tenant, &queue.tenant)) {
            // A long-lived matrix may meet any number of short-lived streams.
            let _relaxed = Relaxed::enter();
            tenants.retain(|tenant| match &*lock(tenant) {
                Tenant::Live(_) | Tenant::Away => true,
                Tenant::Gone(event) => event.as_ref().is_some_and(Event::is_pending),
            });
            tenants.push(Arc::clone(&queue.tenant));
        }
        self.latest.store(id, Ordering::Relaxed);
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (_current, _relaxed) = (self.device.enter(), Relaxed::enter());
        self.device.pool.release(self.address, mem::take(&mut *lock(&self.tenants)));
    }
}
