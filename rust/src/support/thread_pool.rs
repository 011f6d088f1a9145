//! Worker threads that persist between calls, since a training stage can be shorter than the time
//! to start them.
//!
//! Each calling thread owns its pool, so there is no lock for a forked child to inherit. The child
//! has none of the workers, so it detects the new process ID and starts its own.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{mem, process, thread};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// How long a thread polls before it sleeps. Waking it can take longer than a training stage.
const SPIN_TIMEOUT: Duration = Duration::from_millis(1);

/// Polls `is_done` for up to [`SPIN_TIMEOUT`], and lets other threads use the core meanwhile.
pub(super) fn spin_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < SPIN_TIMEOUT {
        thread::yield_now();
    }
}

/// The workers of one calling thread.
pub(super) struct Workers {
    pool: ThreadPool,
    n_calls: Arc<AtomicUsize>,
}

impl Workers {
    /// Runs each of `worker_tasks` on a worker and `caller_task` on this thread, and waits for all.
    pub fn run_tasks<R>(
        &self,
        worker_tasks: impl Iterator<Item = impl FnOnce() + Send>,
        caller_task: impl FnOnce() -> R,
    ) -> R {
        let call = self.n_calls.load(Ordering::Relaxed) + 1;
        self.pool.in_place_scope(|scope| {
            for task in worker_tasks {
                let n_calls = Arc::clone(&self.n_calls);
                scope.spawn(move |_| {
                    task();
                    // The worker runs this next, which keeps it awake for the following call.
                    rayon_core::spawn(move || {
                        spin_until(|| n_calls.load(Ordering::Relaxed) > call)
                    });
                });
            }
            self.n_calls.store(call, Ordering::Relaxed);
            caller_task()
        })
    }
}

struct ProcessPool {
    process_id: u32,
    workers: Option<Workers>,
}

impl Drop for ProcessPool {
    fn drop(&mut self) {
        if self.process_id != process::id() {
            // Stopping the parent's workers could wait for a lock that one of them held.
            mem::forget(self.workers.take());
        }
    }
}

thread_local! {
    static IDLE_POOL: Cell<Option<ProcessPool>> = const { Cell::new(None) };
}

/// Calls `task` with at least `n_workers` threads, or with `None` if they fail to start.
pub(super) fn with_workers<R>(n_workers: usize, task: impl FnOnce(Option<&Workers>) -> R) -> R {
    let process_id = process::id();
    let is_usable = |owner: &ProcessPool| {
        let has_enough = |workers: &Workers| workers.pool.current_num_threads() >= n_workers;
        owner.process_id == process_id && owner.workers.as_ref().is_some_and(has_enough)
    };
    let owner = IDLE_POOL.take().filter(is_usable).unwrap_or_else(|| {
        let builder = ThreadPoolBuilder::new().num_threads(n_workers);
        let pool = builder.thread_name(|index| format!("sensorimotor-{index}")).build().ok();
        let workers = pool.map(|pool| Workers { pool, n_calls: Arc::default() });
        ProcessPool { process_id, workers }
    });
    let result = task(owner.workers.as_ref());
    IDLE_POOL.set(Some(owner));
    result
}
