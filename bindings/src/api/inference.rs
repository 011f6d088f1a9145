//! Inference on a map with fixed weights.

use numpy::Element;
use pyo3::prelude::*;
use sensorimotor_core::reducers::{
    BmuDistances, BmuIndices, BmuMatches, OutputReducer, SequenceSummaries, TopographicErrors,
    UnitDistances,
};
use sensorimotor_core::{self as core, Real};

use super::metric::{find_metric_matches, run_metric_inference};
use crate::convert::arguments::Map;
use crate::convert::arrays::{
    Array, allocate_zeros, borrow_array, borrow_array_mut, create_array, dispatch_dtype,
};
use crate::convert::error::Result;
use crate::convert::gil::run_without_gil;
use crate::convert::input_batch::BorrowedBatch;
use crate::convert::sparse::Inputs;

/// Returns the output named by `what`, an `OutputKind`, for each step or sequence of `batch`.
#[pyfunction]
pub fn run_inference<'py>(
    py: Python<'py>,
    what: &str,
    map: Map,
    batch: Inputs,
    threads: usize,
) -> Result<Array<'py>> {
    dispatch_dtype!(map.weights, T => {
        let (Inputs::Dense(batch), true) = (&batch, map.has_default_metric()) else {
            return run_metric_inference::<T>(py, what, &map, &batch, threads);
        };
        let (map, batch) = (map.to_core::<T>()?, batch.borrow_arrays()?);
        match what {
            "bmus" => run_reducer(py, BmuIndices, &map, &batch, threads),
            "bmu_distances" => run_reducer(py, BmuDistances, &map, &batch, threads),
            "topographic_errors" => run_reducer(py, TopographicErrors, &map, &batch, threads),
            "distances" => run_reducer(py, UnitDistances, &map, &batch, threads),
            "summaries" => run_reducer(py, SequenceSummaries, &map, &batch, threads),
            _ => Err(core::Error::invalid_parameter("what", "an OutputKind", what).into()),
        }
    })
}

/// Returns the BMU of each step of `batch`, and its distance `d`.
#[pyfunction]
pub fn find_bmus<'py>(
    py: Python<'py>,
    map: Map,
    batch: Inputs,
    threads: usize,
) -> Result<(Array<'py>, Array<'py>)> {
    dispatch_dtype!(map.weights, T => {
        let matches = if let (Inputs::Dense(batch), true) = (&batch, map.has_default_metric()) {
            let (map, batch) = (map.to_core::<T>()?, batch.borrow_arrays()?);
            let mut matches = vec![core::BmuMatch::default(); batch.count_rows(false)];
            fill_output(py, BmuMatches, &map, &batch, &mut matches, threads)?;
            matches
        } else {
            find_metric_matches(py, &map, &batch, threads)?
        };
        let (bmus, distances) = matches.iter().map(|bmu| (bmu.index as i64, bmu.distance)).unzip();
        let shape = [matches.len()];
        Ok((create_array(py, bmus, &shape)?, create_array(py, distances, &shape)?))
    })
}

/// Returns the response of F5's `float64` `visual` map to STSp's BMUs `seen`, which the offsets
/// `bounds` split into sequences: the distances to all units if `distances`, or else the BMUs.
#[pyfunction]
pub fn run_mirror_inference<'py>(
    py: Python<'py>,
    visual: Map,
    seen: &Array,
    bounds: &Array,
    distances: bool,
) -> Result<Array<'py>> {
    let map = visual.to_core::<f64>()?;
    let (hot_indices, offsets) = (borrow_array("seen", seen)?, borrow_array("bounds", bounds)?);
    let (hot_indices, offsets) = (hot_indices.as_slice()?, offsets.as_slice()?);
    let (n_steps, n_units) = (hot_indices.len(), map.n_units());
    if distances {
        create_output::<f64, UnitDistances>(py, n_steps, n_units, |output| {
            run_without_gil(py, None, |on_progress| {
                map.run_one_hot_inference(UnitDistances, hot_indices, offsets, output, on_progress)
            })
        })
    } else {
        create_output::<f64, BmuIndices>(py, n_steps, n_units, |output| {
            run_without_gil(py, None, |on_progress| {
                map.run_one_hot_inference(BmuIndices, hot_indices, offsets, output, on_progress)
            })
        })
    }
}

/// Returns the factors on the context term and the context update at positions `0..=K` of a
/// sequence, in the dtype of `map`. The last is 1, and applies to all later positions.
#[pyfunction]
pub fn compute_context_scales<'py>(py: Python<'py>, map: Map) -> Result<Array<'py>> {
    dispatch_dtype!(map.weights, T => {
        let scales = map.to_core::<T>()?.export_context_scales();
        let shape = [scales.len()];
        create_array(py, scales, &shape)
    })
}

fn run_reducer<'py, T: Real + Element, R: OutputReducer<T, Item: Element>>(
    py: Python<'py>,
    reducer: R,
    map: &core::Map<T>,
    batch: &BorrowedBatch<T>,
    n_threads: usize,
) -> Result<Array<'py>> {
    create_output::<T, R>(py, batch.count_rows(R::PER_SEQUENCE), map.n_units(), |output| {
        fill_output(py, reducer, map, batch, output, n_threads)
    })
}

/// Validates `batch`, and writes the output of `reducer` without the GIL.
fn fill_output<T: Real + Element, R: OutputReducer<T>>(
    py: Python,
    reducer: R,
    map: &core::Map<T>,
    batch: &BorrowedBatch<T>,
    output: &mut [R::Item],
    n_threads: usize,
) -> Result<()> {
    if let Some(values) = batch.get_plain_rows(map.n_features())
        && run_without_gil(py, None, |on_progress| {
            map.try_run_inference(reducer, values, output, n_threads, on_progress)
        })?
    {
        return Ok(());
    }
    let inputs = batch.to_core_parallel(n_threads)?;
    run_without_gil(py, None, |on_progress| {
        map.run_inference(reducer, &inputs, output, n_threads, on_progress)
    })
}

/// Allocates an array with the output shape of `R`, and passes it to `write_output`.
fn create_output<T: Real, R: OutputReducer<T, Item: Element>>(
    py: Python<'_>,
    n_rows: usize,
    n_units: usize,
    write_output: impl FnOnce(&mut [R::Item]) -> Result<()>,
) -> Result<Array<'_>> {
    let shape = [n_rows, R::ITEMS_PER_UNIT * n_units];
    let ndim = if R::ITEMS_PER_UNIT > 0 { 2 } else { 1 };
    let array = allocate_zeros::<R::Item>(py, &shape[..ndim])?;
    let mut output = borrow_array_mut("output", &array)?;
    let output = output.as_slice_mut()?;
    write_output(output)?;
    Ok(array)
}
