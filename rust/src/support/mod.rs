//! Errors, validation, fallible allocation, progress reporting and threads.

mod allocation;
mod error;
mod parallel;
mod parameter_checks;
mod progress;
mod thread_pool;
mod value_checks;

pub(crate) use allocation::allocate_zeroed;
pub use error::{Error, Result};
pub(crate) use parallel::run_jobs;
pub(crate) use parameter_checks::{
    check_fraction, check_index, check_length, check_positive, parse_choice,
};
pub(crate) use progress::report_progress;
pub use progress::{ProgressCallback, ignore_progress};
pub(crate) use value_checks::{
    check_finite, check_rows, check_rows_parallel, check_vector, compute_max_magnitude,
};
