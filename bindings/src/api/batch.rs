//! The two phases of a batch epoch. They are separate so that Python can sum over chunks of data.

use numpy::prelude::*;
use pyo3::prelude::*;
use sensorimotor_core::MetricMap;
use sensorimotor_core::batch::{
    self, AssignedSamples, SampleValues, accumulate_metric_samples, accumulate_samples,
    apply_sparse_update, apply_update, count_accumulators,
};

use crate::convert::arguments::{Map, TrainingSchedule};
use crate::convert::arrays::{
    Array, allocate_zeros, borrow_array, borrow_array_mut, create_array, dispatch_dtype,
};
use crate::convert::error::Result;
use crate::convert::gil::run_without_gil;
use crate::convert::input_batch::InputBatch;
use crate::convert::sparse::{CsrArray, SparseBatch};

/// Per-BMU sums, of dense or of sparse rows.
#[derive(FromPyObject)]
pub enum Accumulators<'py> {
    Dense(Array<'py>),
    Sparse(CsrArray<'py>),
}

/// Consecutive chunks of dense rows, or the transpose of sparse ones.
#[derive(FromPyObject)]
pub enum Samples<'py> {
    Sparse(CsrArray<'py>),
    Dense(Vec<Array<'py>>),
}

/// Returns the per-BMU accumulators of `batch`, of shape `(n_units, n_accumulators)`, and
/// `[error_sum, weight_sum]`.
#[pyfunction]
pub fn accumulate_batch<'py>(
    py: Python<'py>,
    map: Map,
    batch: InputBatch,
    threads: usize,
) -> Result<(Array<'py>, Array<'py>)> {
    dispatch_dtype!(map.weights, T => {
        let has_context = map.context_weights.is_some();
        let metric = (!map.has_default_metric()).then(|| map.create_metric()).transpose()?;
        let (map, borrowed_batch) = (map.to_core::<T>()?, batch.borrow_arrays()?);
        let inputs = borrowed_batch.to_core_parallel(threads)?;
        let n_accumulators = count_accumulators(map.n_features(), batch.allow_missing, has_context);
        let array = allocate_zeros::<f64>(py, &[map.n_units(), n_accumulators])?;
        let mut accumulators = borrow_array_mut("accumulators", &array)?;
        let accumulators = accumulators.as_slice_mut()?;
        let errors = run_without_gil(py, None, |on_progress| match metric {
            None => accumulate_samples(&map, &inputs, accumulators, threads, on_progress),
            Some(metric) => {
                let map = MetricMap::new(map, metric)?;
                accumulate_metric_samples(map, &inputs, accumulators, threads, on_progress)
            }
        })?;
        Ok((array, create_array(py, errors.to_vec(), &[2])?))
    })
}

/// Returns `(data, indices, indptr)` of the accumulators of `batch`, given its `bmus`. They form a
/// CSR array of shape `(n_units, n_features + 1)`.
#[pyfunction]
pub fn sum_sparse_rows<'py>(
    map: Map,
    batch: SparseBatch,
    bmus: &Array<'py>,
    n_units: usize,
) -> Result<(Array<'py>, Array<'py>, Array<'py>)> {
    let (py, bmus) = (bmus.py(), borrow_array("bmus", bmus)?);
    let bmus = bmus.as_slice()?;
    let sums = dispatch_dtype!(batch.values.data, T => {
        let metric = map.create_metric::<T>()?;
        batch.with_core(|rows| {
            run_without_gil(py, None, |_| batch::sum_sparse_rows(&metric, &rows, bmus, n_units))
        })?
    });
    let shape = [sums.values.len()];
    Ok((
        create_array(py, sums.values, &shape)?,
        create_array(py, sums.columns, &shape)?,
        create_array(py, sums.row_offsets, &[n_units + 1])?,
    ))
}

/// Returns the weights after an epoch of the Manhattan metric, given its samples and their `bmus`.
#[pyfunction]
pub fn apply_median_update<'py>(
    map: Map<'py>,
    samples: Samples,
    bmus: &Array,
    sample_weight: &Array,
    neighborhood: &str,
    sigma: f64,
    threads: usize,
) -> Result<Array<'py>> {
    let (py, lattice) = (map.weights.py(), map.lattice.to_core()?);
    let kernel = (neighborhood.parse()?, sigma);
    let (bmus, weights) =
        (borrow_array("bmus", bmus)?, borrow_array("sample_weight", sample_weight)?);
    let (bmus, sample_weight) = (bmus.as_slice()?, weights.as_slice()?);
    dispatch_dtype!(map.weights, T => {
        let (transposed, arrays, chunks): (_, Vec<_>, Vec<_>);
        let values = match &samples {
            Samples::Sparse(array) => {
                transposed = array.borrow_arrays::<T>("samples")?;
                SampleValues::Sparse(transposed.to_core()?)
            }
            Samples::Dense(list) => {
                arrays = list.iter().map(|array| borrow_array("samples", array)).collect::<Result<_>>()?;
                chunks = arrays.iter().map(|array| Ok(array.as_slice()?)).collect::<Result<_>>()?;
                SampleValues::Dense(&chunks)
            }
        };
        let samples = (&map.create_metric()?, AssignedSamples { values, bmus, sample_weight });
        let mut weights = borrow_array::<T>("weights", &map.weights)?.as_slice()?.to_vec();
        run_without_gil(py, None, |on_progress| {
            batch::apply_median_update(&lattice, &mut weights, samples, kernel, threads, on_progress)
        })?;
        create_array(py, weights, map.weights.shape())
    })
}

/// Returns the row of the training curve for `epoch`, and `sigma`, if `schedule` counts epochs.
#[pyfunction]
pub fn compute_stage(schedule: TrainingSchedule, epoch: u64) -> Result<(usize, f64)> {
    let schedule = schedule.to_core()?;
    Ok((schedule.get_stage_index(epoch), schedule.compute_sigma(epoch)))
}

/// Returns the weights and the context weights after an epoch, given the sum of its `accumulators`.
#[pyfunction]
#[pyo3(signature = (map, accumulators, neighborhood, sigma, threads = 1))]
pub fn apply_batch_update<'py>(
    map: Map<'py>,
    accumulators: Accumulators,
    neighborhood: &str,
    sigma: f64,
    threads: usize,
) -> Result<(Array<'py>, Option<Array<'py>>)> {
    let (py, shape) = (map.weights.py(), map.weights.shape());
    let (lattice, neighborhood) = (map.lattice.to_core()?, neighborhood.parse()?);
    dispatch_dtype!(map.weights, T => {
        let copy_values = |name, array: &Array| -> Result<Vec<T>> {
            Ok(borrow_array::<T>(name, array)?.as_slice()?.to_vec())
        };
        let mut weights = copy_values("weights", &map.weights)?;
        let context_weights = map.context_weights.as_ref();
        let mut context_weights =
            context_weights.map(|array| copy_values("context_weights", array)).transpose()?;
        let (contexts, kernel) = (context_weights.as_deref_mut(), (neighborhood, sigma));
        match &accumulators {
            Accumulators::Dense(array) => {
                let sums = borrow_array("accumulators", array)?;
                let sums = sums.as_slice()?;
                run_without_gil(py, None, |on_progress| {
                    apply_update(&lattice, &mut weights, contexts, sums, kernel, threads, on_progress)
                })?
            }
            Accumulators::Sparse(array) => {
                let sums = array.borrow_arrays("accumulators")?;
                let sums = sums.to_core()?;
                run_without_gil(py, None, |on_progress| {
                    apply_sparse_update(&lattice, &mut weights, &sums, kernel, threads, on_progress)
                })?
            }
        }
        if !map.has_default_metric() {
            let previous = borrow_array("weights", &map.weights)?;
            map.create_metric()?.normalize_rows(&mut weights, Some(previous.as_slice()?));
        }
        let context_weights = context_weights.map(|values| create_array(py, values, shape));
        Ok((create_array(py, weights, shape)?, context_weights.transpose()?))
    })
}
