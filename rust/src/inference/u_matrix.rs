//! The unified distance matrix (U-matrix).

use fearless_simd::{Level, dispatch};

use crate::lattice::Lattice;
use crate::metric::{Metric, MetricKind, compute_squared_distance};
use crate::simd::Real;
use crate::support::{Result, allocate_zeroed};

/// Returns the mean distance from each unit's weights to those of its adjacent units, on the scale
/// of [`Metric::compute_error`].
///
/// `weights` is row-major, of shape `(n_units, n_features)`. The result has shape `(n_units,)`.
pub fn compute_u_matrix<T: Real>(
    lattice: &Lattice,
    weights: &[T],
    metric: &Metric<T>,
) -> Result<Vec<T>> {
    let n_features = metric.n_features();
    lattice.check_weights("weights", weights, n_features)?;
    let mut points = allocate_zeroed(weights.len())?;
    metric.embed_rows(weights, &mut points, &mut |_| {})?;
    let get_row = |unit: usize| &points[unit * n_features..][..n_features];
    let compute_mean_distance = |unit| {
        let neighbors = lattice.find_neighbors(unit);
        let distances = neighbors.iter().map(|&neighbor| {
            let (a, b) = (get_row(unit), get_row(neighbor));
            metric.compute_error(match metric.kind {
                MetricKind::Manhattan => a.iter().zip(b).map(|(&a, &b)| (a - b).abs()).sum(),
                _ => dispatch!(Level::new(), simd => compute_squared_distance(simd, a, b)),
            })
        });
        distances.sum::<T>() / T::from_f64(neighbors.len().max(1) as f64)
    };
    Ok((0..lattice.n_units()).map(compute_mean_distance).collect())
}
