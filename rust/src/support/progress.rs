//! Progress reporting and cancellation of long calls.

use std::ops::ControlFlow;

use super::{Error, Result};

/// Invoked on the calling thread every few milliseconds. Returning `Break` cancels the call.
///
/// The argument is the number of steps completed in online training, and zero in other calls.
pub type ProgressCallback<'a> = dyn FnMut(u64) -> ControlFlow<()> + 'a;

/// A [`ProgressCallback`] that never cancels.
pub fn ignore_progress(_n_completed: u64) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Invokes `on_progress`, and converts a cancellation to [`Error::Interrupted`].
pub(crate) fn report_progress(on_progress: &mut ProgressCallback, n_completed: u64) -> Result<()> {
    on_progress(n_completed).is_continue().ok_or(Error::Interrupted)
}
