//! Per-unit arrays that depend on the lattice geometry.

use pyo3::prelude::*;
use sensorimotor_core as core;

use crate::convert::arguments::{Lattice, Map};
use crate::convert::arrays::{Array, borrow_array, create_array, dispatch_dtype};
use crate::convert::error::Result;

/// Returns the `(y, x)` coordinates of the units, of shape `(n_units, 2)`.
#[pyfunction]
pub fn compute_unit_positions(py: Python<'_>, lattice: Lattice) -> Result<Array<'_>> {
    let lattice = lattice.to_core()?;
    let positions = (0..lattice.n_units()).flat_map(|unit| lattice.get_position(unit)).collect();
    create_array(py, positions, &[lattice.n_units(), 2])
}

/// Returns whether each row of `best_units`, a first and a second BMU, is a topographic error.
#[pyfunction]
pub fn compute_topographic_errors<'py>(
    lattice: Lattice,
    best_units: &Array<'py>,
) -> Result<Array<'py>> {
    let (lattice, units) = (lattice.to_core()?, borrow_array::<u32>("best_units", best_units)?);
    let (pairs, _) = units.as_slice()?.as_chunks();
    let is_error = |&[bmu, second_bmu]: &[u32; 2]| {
        lattice.is_topographic_error(bmu as usize, second_bmu as usize)
    };
    create_array(best_units.py(), pairs.iter().map(is_error).collect(), &[pairs.len()])
}

/// Returns the U-matrix of `map`, of shape `(rows, cols)`.
#[pyfunction]
pub fn compute_u_matrix(map: Map<'_>) -> Result<Array<'_>> {
    let (weights, shape, lattice) = (&map.weights, map.lattice.get_shape(), map.lattice.to_core()?);
    dispatch_dtype!(weights, T => {
        let values = borrow_array::<T>("weights", weights)?;
        let u_matrix = core::compute_u_matrix(&lattice, values.as_slice()?, &map.create_metric()?)?;
        create_array(weights.py(), u_matrix, &shape)
    })
}
