//! A job queue shared by the calling thread and a pool of workers.

use std::iter;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::thread_pool::{spin_until, with_workers};
use super::{ProgressCallback, Result, report_progress};

/// How often the calling thread reports progress while it waits for the workers.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Calls `run_job` on each of `jobs`, on the calling thread and up to `n_threads - 1` workers.
///
/// The first error that the calling thread observes cancels the workers, and is returned.
pub(crate) fn run_jobs<J: Send>(
    jobs: Vec<J>,
    n_threads: usize,
    on_progress: &mut ProgressCallback,
    run_job: &(dyn Fn(J, &mut ProgressCallback) -> Result<()> + Sync),
) -> Result<()> {
    let n_workers = n_threads.min(jobs.len()).saturating_sub(1);
    let (queue, is_canceled) = (Mutex::new(jobs.into_iter()), AtomicBool::new(false));
    let pop_job = || queue.lock().ok()?.next();
    let drain_queue = |on_progress: &mut ProgressCallback| {
        iter::from_fn(pop_job).try_for_each(|job| run_job(job, on_progress))
    };
    let poll_cancellation = |_| match is_canceled.load(Ordering::Relaxed) {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    if n_workers == 0 {
        return drain_queue(on_progress);
    }
    with_workers(n_workers, |workers| {
        let Some(workers) = workers else { return drain_queue(on_progress) };
        let (sender, receiver) = mpsc::channel();
        let n_finished = &AtomicUsize::new(0);
        let worker_tasks = iter::repeat_n(sender, n_workers).map(|sender| {
            move || {
                _ = sender.send(drain_queue(&mut { poll_cancellation }));
                n_finished.fetch_add(1, Ordering::Relaxed);
            }
        });
        workers.run_tasks(worker_tasks, || {
            let mut result = drain_queue(on_progress);
            spin_until(|| result.is_err() || n_finished.load(Ordering::Relaxed) == n_workers);
            while result.is_ok() {
                result = match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(worker_result) => worker_result,
                    Err(RecvTimeoutError::Timeout) => report_progress(on_progress, 0),
                    Err(RecvTimeoutError::Disconnected) => break,
                };
            }
            is_canceled.store(true, Ordering::Relaxed);
            result
        })
    })
}
