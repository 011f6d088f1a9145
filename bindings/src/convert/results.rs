//! Conversion of a trained map to NumPy arrays.

use numpy::Element;
use pyo3::prelude::*;
use sensorimotor_core::{ErrorCurve, Map, Real};

use super::arrays::{Array, create_array};
use super::error::Result;

/// `(weights, context_weights, error_curve)`. The weights have shape `(n_units, n_features)`, and
/// the curve `(MAX_STAGES, 2)`.
pub type TrainingResult<'py> = (Array<'py>, Option<Array<'py>>, Array<'py>);

pub fn export_training_result<'py, T: Real + Element>(
    py: Python<'py>,
    map: &Map<T>,
    error_curve: &ErrorCurve,
) -> Result<TrainingResult<'py>> {
    let create_weight_array =
        |weights| create_array(py, weights, &[map.n_units(), map.n_features()]);
    Ok((
        create_weight_array(map.export_weights()?)?,
        map.export_context_weights()?.map(create_weight_array).transpose()?,
        create_array(py, error_curve.as_flattened().to_vec(), &[error_curve.len(), 2])?,
    ))
}
