//! Sharing numbered tasks between the calling thread and a pool.
//!
//! A product often takes less time than a sleeping thread takes to wake. So the caller starts work at once, and waits
//! only for helpers that have joined in; one that comes too late finds the job closed.

use std::{
    hint, mem,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
};

use rayon::{ThreadPool, ThreadPoolBuilder};
use spargo_core::Result;

pub(crate) struct Team {
    threads: usize,
    /// Empty if the system refused the threads, in which case the caller does all the work.
    helpers: OnceLock<Option<ThreadPool>>,
}

/// The next task of one worker's share, on a cache line of its own.
#[repr(align(128))]
struct Cursor(AtomicUsize);

/// The tasks as one worker draws them: its own share in order, then what is left of the others'.
pub(crate) struct Tasks<'a> {
    /// Empty for a lone worker, for whom `visited` is the next task.
    cursors: &'a [Cursor],
    count: usize,
    worker: usize,
    visited: usize,
}

impl Iterator for Tasks<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let workers = self.cursors.len();
        if workers == 0 {
            self.visited += 1;
            return (self.visited <= self.count).then(|| self.visited - 1);
        }
        while self.visited < workers {
            let share = (self.worker + self.visited) % workers;
            let task = self.cursors[share].0.fetch_add(1, Ordering::Relaxed);
            if task < (share + 1) * self.count / workers {
                return Some(task);
            }
            self.visited += 1;
        }
        None
    }
}

/// Lets helpers use work that the caller has on its stack, for as long as the caller waits.
struct Job {
    work: *const (dyn Fn(usize) + Sync),
    /// The helpers at work, plus [`Job::CLOSED`] once no more may start.
    state: AtomicUsize,
    panicked: AtomicBool,
}

// SAFETY: `work` is `Sync`, and is used only while its owner waits.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

impl Job {
    const CLOSED: usize = 1 << (usize::BITS - 1);

    fn help(&self, worker: usize) {
        let join = |state| (state < Self::CLOSED).then_some(state + 1);
        if self.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, join).is_ok() {
            // SAFETY: the job was open when this helper was counted, so the owner of `work` waits for it.
            if panic::catch_unwind(AssertUnwindSafe(|| unsafe { (*self.work)(worker) })).is_err() {
                self.panicked.store(true, Ordering::Relaxed);
            }
            self.state.fetch_sub(1, Ordering::Release);
        }
    }
}

/// Closes a job and waits for its helpers, also when the caller unwinds.
struct Closing<'a>(&'a Job);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.state.fetch_or(Job::CLOSED, Ordering::Relaxed);
        let mut spins = 0u64;
        while self.0.state.load(Ordering::Acquire) != Job::CLOSED {
            spins += 1;
            if spins < 1000 { hint::spin_loop() } else { thread::yield_now() }
        }
    }
}

impl Team {
    pub fn new(threads: usize) -> Self {
        Self { threads, helpers: OnceLock::new() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Has up to `workers` threads call `work`, which between them draw each task below `count` once.
    pub fn share(&self, count: usize, workers: usize, work: &(dyn Fn(Tasks<'_>) + Sync)) {
        let workers = workers.min(self.threads).min(count);
        let start = || {
            ThreadPoolBuilder::new().num_threads(self.threads - 1).thread_name(|i| format!("spargo-{i}")).build().ok()
        };
        let Some(pool) = (workers > 1).then(|| self.helpers.get_or_init(start).as_ref()).flatten() else {
            return work(Tasks { cursors: &[], count, worker: 0, visited: 0 });
        };
        let cursors: Vec<_> = (0..workers).map(|share| Cursor(AtomicUsize::new(share * count / workers))).collect();
        let work: &(dyn Fn(usize) + Sync) = &|worker| work(Tasks { cursors: &cursors, count, worker, visited: 0 });
        // SAFETY: this erases only the lifetime, and `Closing` keeps every use within it.
        let erased = unsafe { mem::transmute::<&(dyn Fn(usize) + Sync), &'static (dyn Fn(usize) + Sync)>(work) };
        let job = Arc::new(Job { work: erased, state: AtomicUsize::new(0), panicked: AtomicBool::new(false) });

        let closing = Closing(&job);
        for _ in 1..workers {
            let job = Arc::clone(&job);
            // A thread gets the same share at every call, and so finds it in its cache.
            pool.spawn(move || job.help(rayon::current_thread_index().map_or(0, |index| index + 1)));
        }
        work(0);
        drop(closing);
        assert!(!job.panicked.load(Ordering::Relaxed), "a helper thread panicked");
    }

    /// Calls `work` on each of `items`, in parallel.
    pub fn each<A: Send>(&self, items: Vec<A>, work: impl Fn(A) + Sync) {
        self.each_with(items, usize::MAX, || Ok(()), |(), item| work(item)).expect("there is no state to make");
    }

    /// As [`Team::each`] on up to `workers` threads, each of which makes its own state with `start`.
    pub fn each_with<A: Send, S>(
        &self,
        items: Vec<A>,
        workers: usize,
        start: impl Fn() -> Result<S> + Sync,
        work: impl Fn(&mut S, A) + Sync,
    ) -> Result<()> {
        let (slots, failure) =
            (items.into_iter().map(|item| Mutex::new(Some(item))).collect::<Vec<_>>(), OnceLock::new());
        self.share(slots.len(), workers, &|tasks| match start() {
            Ok(mut state) => tasks
                .filter_map(|task| slots[task].lock().unwrap_or_else(PoisonError::into_inner).take())
                .for_each(|item| work(&mut state, item)),
            Err(error) => drop(failure.set(error)),
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Applies `work` to each of `items`, in parallel, and returns the results in order.
    pub fn map<A: Send, B: Send>(&self, items: Vec<A>, work: impl Fn(A) -> Result<B> + Sync) -> Result<Vec<B>> {
        let mut results: Vec<_> = items.iter().map(|_| None).collect();
        self.each(items.into_iter().zip(&mut results).collect(), |(item, result)| *result = Some(work(item)));
        results.into_iter().flatten().collect()
    }
}
