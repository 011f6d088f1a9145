//! The core's validation alone, so that Python can reject arguments before it changes any state.

use pyo3::prelude::*;

use crate::convert::arguments::{Lattice, TrainingSchedule};
use crate::convert::arrays::dispatch_dtype;
use crate::convert::error::Result;
use crate::convert::sparse::Inputs;

/// Raises if `lattice` is invalid, or too large for `n_features` features.
#[pyfunction]
pub fn validate_lattice(lattice: Lattice, n_features: usize) -> Result<()> {
    Ok(lattice.to_core()?.check_size(n_features)?)
}

/// Raises if the values, sequence offsets or sample weights of `batch` are invalid.
#[pyfunction]
#[pyo3(signature = (batch, threads = 1))]
pub fn validate_batch(batch: Inputs, threads: usize) -> Result<()> {
    let values = match &batch {
        Inputs::Dense(batch) => &batch.values,
        Inputs::Sparse(batch) => &batch.values.data,
    };
    dispatch_dtype!(values, T => batch.with_core::<T, _>(threads, |_| Ok(())))
}

/// Raises if a parameter of `schedule` is invalid.
#[pyfunction]
pub fn validate_schedule(schedule: TrainingSchedule) -> Result<()> {
    schedule.to_core().map(drop)
}
