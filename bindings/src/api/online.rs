//! Online training. The argument maps are not modified; the result holds new weights.

use pyo3::prelude::*;
use sensorimotor_core::mirror;

use crate::convert::arguments::{
    Map, MirrorPairs, SamplingOptions, TrainingSchedule, VisualActivity,
};
use crate::convert::arrays::{Array, borrow_array, borrow_array_mut, dispatch_dtype};
use crate::convert::error::Result;
use crate::convert::gil::run_without_gil;
use crate::convert::results::{TrainingResult, export_training_result};
use crate::convert::sparse::Inputs;

/// Trains `map` on `batch`. `progress` is called periodically with the number of completed steps.
///
/// `step_scales`, the state of the Manhattan rule, is updated in place.
#[pyfunction]
#[pyo3(signature = (map, batch, schedule, sampling, progress, step_scales = None))]
pub fn train_online<'py>(
    py: Python<'py>,
    map: Map,
    batch: Inputs,
    schedule: TrainingSchedule,
    sampling: SamplingOptions,
    progress: Option<Py<PyAny>>,
    step_scales: Option<&Array>,
) -> Result<TrainingResult<'py>> {
    let (schedule, sampling) = (schedule.to_core()?, sampling.to_core());
    dispatch_dtype!(map.weights, T => {
        let (Inputs::Dense(batch), true) = (&batch, map.has_default_metric()) else {
            let map = map.to_metric_map::<T>()?;
            let scales = step_scales.map(|array| borrow_array_mut("step_scales", array));
            let mut scales = scales.transpose()?;
            let scales = scales.as_mut().map(|array| array.as_slice_mut()).transpose()?;
            let (map, error_curve) = batch.with_core(1, |inputs| {
                run_without_gil(py, progress.as_ref(), |on_progress| {
                    map.train_online(&inputs, (&schedule, sampling), scales, on_progress)
                })
            })?;
            return export_training_result(py, &map, &error_curve);
        };
        let (mut map, batch) = (map.to_core::<T>()?, batch.borrow_arrays()?);
        let inputs = batch.to_core()?;
        let error_curve = run_without_gil(py, progress.as_ref(), |on_progress| {
            map.train_online(&inputs, &schedule, sampling, on_progress)
        })?;
        export_training_result(py, &map, &error_curve)
    })
}

/// Trains F5's `visual` map on `pairs` (phase B). All float arrays must be `float64`.
#[pyfunction]
pub fn train_mirror<'py>(
    py: Python<'py>,
    visual: Map,
    pairs: MirrorPairs,
    schedule: TrainingSchedule,
    sampling: SamplingOptions,
    progress: Option<Py<PyAny>>,
) -> Result<TrainingResult<'py>> {
    let (schedule, sampling) = (schedule.to_core()?, sampling.to_core());
    let (mut visual_map, motor_map) = (visual.to_core::<f64>()?, pairs.motor_map.to_core()?);
    let (hot_indices, activations);
    let visual_activity = match &pairs.visual_activity {
        VisualActivity::OneHot(array) => {
            hot_indices = borrow_array("visual_activity", array)?;
            mirror::VisualActivity::OneHot(hot_indices.as_slice()?)
        }
        VisualActivity::Dense(batch) => {
            activations = batch.borrow_arrays()?;
            mirror::VisualActivity::Dense(activations.to_core()?)
        }
    };
    let movements = pairs.movements.borrow_arrays()?;
    let pairs = mirror::MirrorPairs {
        motor_map: &motor_map,
        movements: movements.to_core()?,
        visual_activity,
        kappa: pairs.kappa,
    };
    let error_curve = run_without_gil(py, progress.as_ref(), |on_progress| {
        mirror::train_visual_map(&mut visual_map, &pairs, &schedule, sampling, on_progress)
    })?;
    export_training_result(py, &visual_map, &error_curve)
}
