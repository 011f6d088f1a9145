//! The functions behind `sensorimotor.kernels`, exported under the same names.
//!
//! They hold the GIL, because each call is too short to amortize releasing it.

use numpy::Element;
use numpy::prelude::*;
use pyo3::prelude::*;
use sensorimotor_core::primitives;

use crate::convert::arguments::Lattice;
use crate::convert::arrays::{
    Array, borrow_array, borrow_array_mut, check_shape, convert_to_float_array, create_array,
    dispatch_dtype, get_shape,
};
use crate::convert::error::Result;

/// Returns `[n_units, n_features]`, which must be the shape of both arrays.
fn get_weights_shape(weights: &Array, context_weights: &Array) -> Result<[usize; 2]> {
    let shape = get_shape("weights", weights)?;
    check_shape("context_weights", context_weights, &shape)?;
    Ok(shape)
}

/// Copies an array-like of shape `(len,)`. A view could alias the weights that are being updated.
fn copy_vector<T: Element + Copy>(name: &str, value: &Bound<PyAny>, len: usize) -> Result<Vec<T>> {
    let array = &convert_to_float_array::<T>(name, value)?;
    check_shape(name, array, &[len])?;
    Ok(borrow_array(name, array)?.as_slice()?.to_vec())
}

/// Eq. 1: returns the distance of each unit, of shape `(n_units,)`.
#[pyfunction(name = "merge_distances")]
pub fn compute_merge_distances<'py>(
    x: &Bound<PyAny>,
    context: &Bound<PyAny>,
    weights: &Array<'py>,
    context_weights: &Array,
    alpha: f64,
) -> Result<Array<'py>> {
    let [n_units, n_features] = get_weights_shape(weights, context_weights)?;
    dispatch_dtype!(weights, T => {
        let distances = primitives::compute_merge_distances::<T>(
            &copy_vector("x", x, n_features)?,
            &copy_vector("context", context, n_features)?,
            borrow_array("weights", weights)?.as_slice()?,
            borrow_array("context_weights", context_weights)?.as_slice()?,
            alpha,
        )?;
        create_array(weights.py(), distances, &[n_units])
    })
}

/// Eq. 2: returns the context that follows the BMU `winner`, of shape `(n_features,)`.
#[pyfunction(name = "merge_context")]
pub fn compute_merge_context<'py>(
    weights: &Array<'py>,
    context_weights: &Array,
    winner: usize,
    beta: f64,
) -> Result<Array<'py>> {
    let [_, n_features] = get_weights_shape(weights, context_weights)?;
    dispatch_dtype!(weights, T => {
        let context = primitives::compute_merge_context::<T>(
            borrow_array("weights", weights)?.as_slice()?,
            borrow_array("context_weights", context_weights)?.as_slice()?,
            n_features,
            winner,
            beta,
        )?;
        create_array(weights.py(), context, &[n_features])
    })
}

/// Returns `h` around the BMU `winner`, of shape `(n_units,)`, in `float32` if `single`.
#[pyfunction(name = "neighborhood")]
pub fn compute_neighborhood<'py>(
    py: Python<'py>,
    lattice: Lattice,
    kind: &str,
    winner: usize,
    sigma: f64,
    single: bool,
) -> Result<Array<'py>> {
    let (lattice, kind) = (lattice.to_core()?, kind.parse()?);
    let shape = [lattice.n_units()];
    if single {
        let values = primitives::compute_neighborhood::<f32>(&lattice, kind, winner, sigma)?;
        create_array(py, values, &shape)
    } else {
        let values = primitives::compute_neighborhood::<f64>(&lattice, kind, winner, sigma)?;
        create_array(py, values, &shape)
    }
}

/// Eq. 3 and 4: updates `weights` and `context_weights` in place.
#[pyfunction(name = "update")]
pub fn apply_update(
    x: &Bound<PyAny>,
    context: &Bound<PyAny>,
    weights: &Array,
    context_weights: &Array,
    neighborhood: &Bound<PyAny>,
    rate: f64,
) -> Result<()> {
    let [n_units, n_features] = get_weights_shape(weights, context_weights)?;
    dispatch_dtype!(weights, T => {
        let x = copy_vector::<T>("x", x, n_features)?;
        let context = copy_vector("context", context, n_features)?;
        let neighborhood = copy_vector("neighborhood", neighborhood, n_units)?;
        Ok(primitives::apply_update(
            &x,
            &context,
            borrow_array_mut("weights", weights)?.as_slice_mut()?,
            borrow_array_mut("context_weights", context_weights)?.as_slice_mut()?,
            &neighborhood,
            rate,
        )?)
    })
}

/// Eq. 6: returns `(1 - kappa) * visual + kappa * motor`.
#[pyfunction(name = "mirror_distances")]
pub fn compute_mirror_distances<'py>(
    motor: &Array<'py>,
    visual: &Array,
    kappa: f64,
) -> Result<Array<'py>> {
    check_shape("visual", visual, motor.shape())?;
    dispatch_dtype!(motor, T => {
        let distances = primitives::compute_mirror_distances::<T>(
            borrow_array("motor", motor)?.as_slice()?,
            borrow_array("visual", visual)?.as_slice()?,
            kappa,
        )?;
        create_array(motor.py(), distances, motor.shape())
    })
}

/// Eq. 7: returns the activations for `distances` of shape `(..., n_units)`.
#[pyfunction(name = "activation")]
pub fn compute_activations<'py>(distances: &Array<'py>, k: f64) -> Result<Array<'py>> {
    let n_units = distances.shape().last().copied().unwrap_or(0);
    dispatch_dtype!(distances, T => {
        let values = borrow_array::<T>("distances", distances)?;
        let activations = primitives::compute_activations(values.as_slice()?, n_units, k)?;
        create_array(distances.py(), activations, distances.shape())
    })
}
