//! Sliding windows and features of whole sequences, for the sequence classifier and regressor.

use pyo3::prelude::*;
use sensorimotor_core::features::{
    FeatureExtractor, Interval, IntervalStatistics, PooledMap, extract_features,
};

use crate::convert::arguments::Window;
use crate::convert::arrays::{
    Array, allocate_zeros, borrow_array, borrow_array_mut, dispatch_dtype,
};
use crate::convert::error::Result;
use crate::convert::gil::run_without_gil;
use crate::convert::input_batch::InputBatch;

/// Returns the windows of all sequences of `batch`, of shape `(n_windows, len(channels) * taps)`.
#[pyfunction]
pub fn extract_windows<'py>(
    py: Python<'py>,
    window: Window,
    batch: InputBatch,
) -> Result<Array<'py>> {
    let window = window.into_core();
    dispatch_dtype!(batch.values, T => {
        let batch = batch.borrow_arrays::<T>()?;
        let inputs = batch.to_core()?;
        let array = allocate_zeros::<T>(py, &[window.count_windows(&inputs)?, window.n_outputs()])?;
        let mut output = borrow_array_mut("output", &array)?;
        let output = output.as_slice_mut()?;
        py.detach(|| window.extract_windows(&inputs, output))?;
        Ok(array)
    })
}

/// `(window, weights, context_weights, alpha, beta, thresholds)`, with `float32` arrays.
type View<'py> = (Window, Array<'py>, Array<'py>, f64, f64, Array<'py>);

/// Returns four features per unit of each view, of shape `(n_sequences, n_features)`.
#[pyfunction]
pub fn pool_map_responses<'py>(
    py: Python<'py>,
    views: Vec<View<'py>>,
    batch: InputBatch,
    threads: usize,
) -> Result<Array<'py>> {
    let (mut parameters, mut arrays) = (Vec::new(), Vec::new());
    for (window, weights, context_weights, alpha, beta, thresholds) in views {
        parameters.push((window.into_core(), alpha, beta));
        arrays.push([
            borrow_array::<f32>("weights", &weights)?,
            borrow_array("context_weights", &context_weights)?,
            borrow_array("thresholds", &thresholds)?,
        ]);
    }
    let mut maps = Vec::new();
    for ((window, alpha, beta), [w, c, thresholds]) in parameters.into_iter().zip(&arrays) {
        let (w, c, thresholds) = (w.as_slice()?, c.as_slice()?, thresholds.as_slice()?);
        maps.push(PooledMap::new(window, w, c, alpha, beta, thresholds)?);
    }
    run_extractors(py, &maps, &batch, threads)
}

/// Returns seven statistics per interval `(channel, start, stop)` of each sequence's differences of
/// order `n_differences`. The shape is `(n_sequences, 7 * len(intervals))`.
#[pyfunction]
pub fn compute_interval_statistics<'py>(
    py: Python<'py>,
    intervals: Vec<(usize, f64, f64)>,
    n_differences: usize,
    batch: InputBatch,
    threads: usize,
) -> Result<Array<'py>> {
    let intervals =
        intervals.iter().map(|&(channel, start, stop)| Interval { channel, start, stop });
    let extractor = IntervalStatistics::new(intervals.collect(), n_differences)?;
    run_extractors(py, &[extractor], &batch, threads)
}

fn run_extractors<'py, E: FeatureExtractor>(
    py: Python<'py>,
    extractors: &[E],
    batch: &InputBatch,
    n_threads: usize,
) -> Result<Array<'py>> {
    let batch = batch.borrow_arrays::<f32>()?;
    let inputs = batch.to_core()?;
    let shape = [inputs.n_sequences(), extractors.iter().map(E::n_outputs).sum()];
    let array = allocate_zeros::<f32>(py, &shape)?;
    let mut output = borrow_array_mut("output", &array)?;
    let output = output.as_slice_mut()?;
    run_without_gil(py, None, |on_progress| {
        extract_features(extractors, &inputs, output, n_threads, on_progress)
    })?;
    Ok(array)
}
