//! The geometry of a map's metric, and inference with any metric or on sparse rows.

use numpy::Element;
use pyo3::prelude::*;
use sensorimotor_core::{self as core, BmuMatch, MetricOutput, Real, run_sparse_inference};

use crate::convert::arguments::Map;
use crate::convert::arrays::{
    Array, allocate_zeros, borrow_array, borrow_array_mut, check_shape, create_array,
    dispatch_dtype, get_shape,
};
use crate::convert::error::Result;
use crate::convert::gil::run_without_gil;
use crate::convert::sparse::Inputs;

/// Returns `rows` in coordinates where `d` is the squared Euclidean distance, or the L1 distance
/// for the Manhattan metric. A row without a direction becomes zero.
#[pyfunction]
pub fn embed_rows<'py>(map: Map, rows: &Array<'py>) -> Result<Array<'py>> {
    let shape = check_width(&map, rows)?;
    dispatch_dtype!(rows, T => {
        let (values, array) = (borrow_array::<T>("rows", rows)?, allocate_zeros::<T>(rows.py(), &shape)?);
        let mut output = borrow_array_mut("output", &array)?;
        map.create_metric()?.embed_rows(values.as_slice()?, output.as_slice_mut()?, &mut |_| {})?;
        Ok(array)
    })
}

/// Returns `rows`, normalized if the metric is angular. One without a direction takes that of the
/// same row of `fallback`, or becomes zero.
#[pyfunction]
#[pyo3(signature = (map, rows, fallback = None))]
pub fn normalize_rows<'py>(
    map: Map,
    rows: &Array<'py>,
    fallback: Option<&Array>,
) -> Result<Array<'py>> {
    let shape = check_width(&map, rows)?;
    fallback.map(|array| check_shape("fallback", array, &shape)).transpose()?;
    dispatch_dtype!(rows, T => {
        let array: Array = rows.call_method0("copy")?.cast_into().map_err(PyErr::from)?;
        let fallback = fallback.map(|array| borrow_array::<T>("fallback", array)).transpose()?;
        let fallback = fallback.as_ref().map(|array| array.as_slice()).transpose()?;
        let mut values = borrow_array_mut("rows", &array)?;
        map.create_metric()?.normalize_rows(values.as_slice_mut()?, fallback);
        Ok(array)
    })
}

/// Returns the shape of `rows`, which must have the features of `map`.
fn check_width(map: &Map, rows: &Array) -> Result<[usize; 2]> {
    let shape = [get_shape::<2>("rows", rows)?[0], get_shape::<2>("weights", &map.weights)?[1]];
    check_shape("rows", rows, &shape).map(|()| shape)
}

/// `run_inference` for any metric and input format.
pub fn run_metric_inference<'py, T: Real + Element>(
    py: Python<'py>,
    what: &str,
    map: &Map,
    inputs: &Inputs,
    n_threads: usize,
) -> Result<Array<'py>> {
    let n_steps = inputs.count_steps();
    match what {
        "bmus" => {
            let matches = find_metric_matches::<T>(py, map, inputs, n_threads)?;
            create_array(py, matches.iter().map(|bmu| bmu.index as i64).collect(), &[n_steps])
        }
        "bmu_distances" => {
            let matches = find_metric_matches::<T>(py, map, inputs, n_threads)?;
            let metric = map.create_metric::<T>()?;
            let errors = matches.iter().map(|bmu| metric.compute_error(bmu.distance));
            create_array(py, errors.collect(), &[n_steps])
        }
        "topographic_errors" => {
            let mut errors = vec![false; n_steps];
            fill_output::<T>(
                py,
                map,
                inputs,
                MetricOutput::TopographicErrors(&mut errors),
                n_threads,
            )?;
            create_array(py, errors, &[n_steps])
        }
        "distances" => {
            let [n_units, _] = get_shape("weights", &map.weights)?;
            let array = allocate_zeros::<T>(py, &[n_steps, n_units])?;
            let mut output = borrow_array_mut::<T>("output", &array)?;
            fill_output(
                py,
                map,
                inputs,
                MetricOutput::Distances(output.as_slice_mut()?),
                n_threads,
            )?;
            Ok(array)
        }
        _ => Err(core::Error::invalid_parameter("what", "a per-step OutputKind", what).into()),
    }
}

/// Returns the BMU of each step of `inputs`.
pub fn find_metric_matches<T: Real + Element>(
    py: Python,
    map: &Map,
    inputs: &Inputs,
    n_threads: usize,
) -> Result<Vec<BmuMatch<T>>> {
    let mut matches = vec![BmuMatch::default(); inputs.count_steps()];
    fill_output(py, map, inputs, MetricOutput::Matches(&mut matches), n_threads)?;
    Ok(matches)
}

/// Validates `inputs`, and fills `output` without the GIL.
fn fill_output<T: Real + Element>(
    py: Python,
    map: &Map,
    inputs: &Inputs,
    mut output: MetricOutput<T>,
    n_threads: usize,
) -> Result<()> {
    let batch = match inputs {
        Inputs::Dense(batch) => batch,
        Inputs::Sparse(_) if map.context_weights.is_some() => {
            let expected = "dense for a Merge SOM";
            return Err(core::Error::invalid_parameter("batch", expected, "sparse rows").into());
        }
        Inputs::Sparse(batch) => {
            let (weights, metric) = (borrow_array("weights", &map.weights)?, map.create_metric()?);
            let codebook = (map.lattice.to_core()?, weights.as_slice()?);
            return batch.with_core(|rows| {
                run_without_gil(py, None, |on_progress| {
                    run_sparse_inference(
                        codebook,
                        &metric,
                        &rows,
                        &mut output,
                        n_threads,
                        on_progress,
                    )
                })
            });
        }
    };
    let (arrays, [_, n_features]) = (batch.borrow_arrays()?, get_shape("weights", &map.weights)?);
    if let Some(values) = arrays.get_plain_rows(n_features).filter(|_| !batch.allow_missing) {
        let map = map.to_metric_map()?;
        if run_without_gil(py, None, |on_progress| {
            map.try_run_inference(values, &mut output, n_threads, on_progress)
        })? {
            return Ok(());
        }
    }
    let (map, inputs) = (map.to_metric_map()?, arrays.to_core_parallel(n_threads)?);
    run_without_gil(py, None, |on_progress| {
        map.run_inference(&inputs, &mut output, n_threads, on_progress)
    })
}
