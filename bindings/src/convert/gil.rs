//! Releasing the GIL during long calls, while still handling signals and reporting progress.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use sensorimotor_core::{self as core, ProgressCallback};

use super::error::Result;

/// The minimum time between acquisitions of the GIL. Each can block for 5 ms on a busy thread.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `task` without the GIL, and periodically checks for signals and calls `on_progress`.
///
/// An exception from either, such as `KeyboardInterrupt`, cancels `task` and is re-raised.
pub fn run_without_gil<R: Send>(
    py: Python,
    on_progress: Option<&Py<PyAny>>,
    task: impl FnOnce(&mut ProgressCallback) -> core::Result<R> + Send,
) -> Result<R> {
    let poll_python = |py: Python, n_completed: u64| {
        py.check_signals()?;
        on_progress.map(|callback| callback.call1(py, (n_completed,))).transpose().map(drop)
    };
    let mut exception = None;
    let result = py.detach(|| {
        let mut last_poll = Instant::now();
        task(&mut |n_completed| {
            if last_poll.elapsed() >= POLL_INTERVAL {
                exception = Python::attach(|py| poll_python(py, n_completed)).err();
                last_poll = Instant::now();
            }
            if exception.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    });
    match exception {
        Some(exception) => Err(exception.into()),
        None => Ok(result?),
    }
}
