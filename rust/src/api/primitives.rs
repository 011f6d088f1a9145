//! One function per equation, on row-major arrays.
//!
//! `weights` and `context_weights` have shape `(n_units, n_features)`. The input `x` and its
//! `context` have shape `(n_features,)`.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::codebook::{ContextRule, get_min_step_size, update_weight, update_weights};
use crate::lattice::{Lattice, Neighborhood, SeparableNeighborhood};
use crate::metric::{Lerp, MergeMetric, compute_partial_sums, compute_squared_distance};
use crate::simd::{Real, load_vector, splat};
use crate::support::{
    Error, Result, check_finite, check_fraction, check_index, check_length, check_positive,
    check_rows, check_vector,
};

/// Eq. 1: returns the distance `d` of each unit, of shape `(n_units,)`.
pub fn compute_merge_distances<T: Real>(
    x: &[T],
    context: &[T],
    weights: &[T],
    context_weights: &[T],
    alpha: f64,
) -> Result<Vec<T>> {
    let (metric, n_features) = (MergeMetric::<T>::new(alpha)?, x.len());
    check_input(x, context)?;
    let mut distances = vec![T::zero(); count_units(weights, context_weights, n_features)?];
    let units = weights.chunks_exact(n_features).zip(context_weights.chunks_exact(n_features));
    dispatch!(Level::new(), simd => for (distance, (w, c)) in distances.iter_mut().zip(units) {
        *distance = if n_features < T::LANES {
            let input_term = compute_squared_distance(simd, x, w);
            metric.combine_terms(input_term, compute_squared_distance(simd, context, c))
        } else {
            // Combining the partial sums first saves one horizontal sum.
            let input_term = compute_partial_sums(simd, x, w);
            metric.combine_terms(input_term, compute_partial_sums(simd, context, c)).reduce_sum()
        };
    });
    // An invalid weight makes its distance non-finite, and the distances are faster to scan.
    if !distances.iter().fold(true, |all_finite, distance| all_finite & distance.is_finite()) {
        check_weight_values(weights, context_weights, n_features)?;
    }
    Ok(distances)
}

/// Eq. 2: returns the context of the step after the one whose BMU is `bmu`.
pub fn compute_merge_context<T: Real>(
    weights: &[T],
    context_weights: &[T],
    n_features: usize,
    bmu: usize,
    beta: f64,
) -> Result<Vec<T>> {
    let rule = ContextRule::new(beta)?;
    check_index("winner", bmu, count_units(weights, context_weights, n_features)?)?;
    let bmu_weights = weights[bmu * n_features..].iter().zip(&context_weights[bmu * n_features..]);
    let mut context = vec![T::zero(); n_features];
    rule.compute_context(Some(bmu_weights), |(&w, &c), _| (w, c), &mut context);
    if check_vector("context", &context, false).is_err() {
        check_weight_values(weights, context_weights, n_features)?;
    }
    Ok(context)
}

/// Returns `h` of Eq. 3 and 4, of shape `(n_units,)`. Subnormal values are flushed to zero.
pub fn compute_neighborhood<T: Real>(
    lattice: &Lattice,
    kind: Neighborhood,
    bmu: usize,
    sigma: f64,
) -> Result<Vec<T>> {
    check_index("winner", bmu, lattice.n_units())?;
    check_positive("sigma", sigma)?;
    let neighborhood = SeparableNeighborhood::new(lattice, kind, sigma);
    let (bmu_row, bmu_half_col) = lattice.get_grid_coordinates(bmu);
    let mut values = Vec::with_capacity(lattice.n_units());
    for row in 0..lattice.rows {
        values.extend((0..lattice.cols).map(|col| {
            let half_col_offset = lattice.get_half_col(row, col).abs_diff(bmu_half_col);
            let h = neighborhood.evaluate_at(row.abs_diff(bmu_row), half_col_offset);
            if h < T::min_positive_value().into_f64() { T::zero() } else { T::from_f64(h) }
        }));
    }
    Ok(values)
}

/// Eq. 3 and 4: updates both weight arrays in place, with `neighborhood` of shape `(n_units,)`.
/// On an error, they are unchanged.
pub fn apply_update<T: Real>(
    x: &[T],
    context: &[T],
    weights: &mut [T],
    context_weights: &mut [T],
    neighborhood: &[T],
    rate: f64,
) -> Result<()> {
    check_fraction("rate", rate)?;
    check_input(x, context)?;
    let n_units = count_units(weights, context_weights, x.len())?;
    check_length("neighborhood", neighborhood.len(), n_units)?;
    check_weight_values(weights, context_weights, x.len())?;
    check_vector("neighborhood", neighborhood, false)?;
    let units = weights.chunks_exact_mut(x.len()).zip(context_weights.chunks_exact_mut(x.len()));
    dispatch!(Level::new(), simd => for (&h, (w, c)) in neighborhood.iter().zip(units) {
        let step_size = T::from_f64(rate) * h;
        if step_size.abs() >= get_min_step_size() {
            update_row(simd, w, step_size, x);
            update_row(simd, c, step_size, context);
        }
    });
    Ok(())
}

/// Eq. 6: returns `(1 - kappa) visual + kappa motor`, element by element.
pub fn compute_mirror_distances<T: Real>(motor: &[T], visual: &[T], kappa: f64) -> Result<Vec<T>> {
    let kappa = Lerp::<T>::new("kappa", kappa)?;
    check_length("visual", visual.len(), motor.len())?;
    check_finite("motor", motor)?;
    check_finite("visual", visual)?;
    Ok(visual.iter().zip(motor).map(|(&visual, &motor)| kappa.interpolate(visual, motor)).collect())
}

/// Eq. 7: returns `1 / (1 + exp(k (d - mean(d))))` for `distances` of shape `(n_rows, n_units)`.
/// The mean is taken over each row.
pub fn compute_activations<T: Real>(distances: &[T], n_units: usize, k: f64) -> Result<Vec<T>> {
    check_positive("k", k)?;
    check_finite("distances", distances)?;
    if n_units == 0 || !distances.len().is_multiple_of(n_units) {
        let expected = "rows of at least one unit";
        return Err(Error::invalid_parameter("distances", expected, distances.len()));
    }
    let mut activations = Vec::new();
    activations.try_reserve_exact(distances.len())?;
    for row in distances.chunks_exact(n_units) {
        let mean: f64 = row.iter().map(|distance| distance.into_f64() / n_units as f64).sum();
        activations.extend(row.iter().map(|distance| {
            let exponent = T::from_f64(k * (distance.into_f64() - mean));
            (T::one() + exponent.exp()).recip()
        }));
    }
    Ok(activations)
}

/// Applies Eq. 3 or 4 to the contiguous weights of one unit.
#[inline(always)]
fn update_row<S: Simd, T: Real>(simd: S, row: &mut [T], step_size: T, target: &[T]) {
    let Some(tail_start) = row.len().checked_sub(T::LANES) else {
        for (weight, &target) in row.iter_mut().zip(target) {
            *weight = update_weight::<S, T, false>(simd, *weight, step_size, target);
        }
        return;
    };
    // The tail vector overlaps the last full vector, so it is loaded before that one is stored.
    let step_size = splat(simd, step_size);
    let tail = update_weights::<S, T, false>(
        load_vector(simd, row, tail_start),
        step_size,
        load_vector(simd, target, tail_start),
    );
    for (chunk, target) in row.chunks_exact_mut(T::LANES).zip(target.chunks_exact(T::LANES)) {
        let (weights, target) = (load_vector(simd, chunk, 0), load_vector(simd, target, 0));
        update_weights::<S, T, false>(weights, step_size, target).store_slice(chunk);
    }
    tail.store_slice(&mut row[tail_start..]);
}

/// Validates the lengths of both weight arrays, and returns `n_units`.
fn count_units<T: Real>(weights: &[T], context_weights: &[T], n_features: usize) -> Result<usize> {
    if n_features == 0 || weights.is_empty() || !weights.len().is_multiple_of(n_features) {
        let expected = "at least one row of at least one feature";
        let actual = format!("{} values in rows of {n_features}", weights.len());
        return Err(Error::invalid_parameter("weights", expected, actual));
    }
    check_length("context_weights", context_weights.len(), weights.len())?;
    Ok(weights.len() / n_features)
}

fn check_weight_values<T: Real>(
    weights: &[T],
    context_weights: &[T],
    n_features: usize,
) -> Result<()> {
    check_rows("weights", weights, n_features, false)?;
    check_rows("context_weights", context_weights, n_features, false).map(drop)
}

fn check_input<T: Real>(x: &[T], context: &[T]) -> Result<()> {
    check_length("context", context.len(), x.len())?;
    check_vector("x", x, false)?;
    check_vector("context", context, false).map(drop)
}
