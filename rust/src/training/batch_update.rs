//! The update of the batch rule, from the accumulators that [`batch`](super::batch) describes.

use std::iter;

use fearless_simd::{Level, dispatch};

use super::batch::RowLayout;
use super::smoothing::smooth_accumulators;
use crate::codebook::flush_weights;
use crate::lattice::{Lattice, Neighborhood, SeparableNeighborhood};
use crate::simd::Real;
use crate::support::{ProgressCallback, Result, check_positive};

/// Below this sum of weights, a feature sum may already have underflowed.
pub(super) const MIN_WEIGHT_SUM: f64 = 1e-200;

/// Overwrites `weights` with the neighborhood-weighted means of the accumulated samples, and the
/// `context_weights` of a Merge SOM with those of the contexts.
///
/// Both are row-major, of shape `(n_units, n_features)`. A weight with no sample in its
/// neighborhood is unchanged.
pub fn apply_update<T: Real>(
    lattice: &Lattice,
    weights: &mut [T],
    mut context_weights: Option<&mut [T]>,
    accumulators: &[f64],
    (neighborhood, sigma): (Neighborhood, f64),
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let (n_units, has_context) = (lattice.n_units(), context_weights.is_some());
    let n_features = weights.len() / n_units;
    lattice.check_weights("weights", weights, n_features)?;
    if let Some(context_weights) = &context_weights {
        lattice.check_weights("context_weights", context_weights, n_features)?;
    }
    let RowLayout { context_start, .. } =
        RowLayout::from_total_len(accumulators.len(), n_units, n_features, false, has_context)?;

    check_positive("sigma", sigma)?;
    let neighborhood = SeparableNeighborhood::new(lattice, neighborhood, sigma);
    let row_len = lattice.cols * n_features;
    let mut context_rows =
        context_weights.iter_mut().flat_map(|weights| weights.chunks_mut(row_len));
    let mut rows: Vec<_> =
        weights.chunks_mut(row_len).map(|row| (row, context_rows.next())).collect();
    let write_unit = |(weights, contexts): &mut (&mut [T], Option<&mut [T]>), col, sums: &[f64]| {
        let features = col * n_features..(col + 1) * n_features;
        write_means(&mut weights[features.clone()], &sums[..context_start]);
        if let Some(contexts) = contexts {
            write_means(&mut contexts[features], &sums[context_start..]);
        }
    };
    smooth_accumulators(
        lattice,
        &neighborhood,
        accumulators,
        (&mut rows, &write_unit),
        n_threads,
        on_progress,
    )?;
    iter::once(weights).chain(context_weights).for_each(flush_weights);
    Ok(())
}

/// Splits row-major `weights` into ranges of at most `max_len` features. Returns the first feature
/// of each range, and every unit's weights in it.
pub(super) fn split_features<T>(
    weights: &mut [T],
    n_features: usize,
    max_len: usize,
) -> Vec<(usize, Vec<&mut [T]>)> {
    let mut ranges: Vec<_> =
        (0..n_features).step_by(max_len).map(|start| (start, vec![])).collect();
    for unit_weights in weights.chunks_mut(n_features) {
        let parts = unit_weights.chunks_mut(max_len);
        ranges.iter_mut().zip(parts).for_each(|((_, outputs), part)| outputs.push(part));
    }
    ranges
}

/// Divides the sums of one unit's features by the sums of weights that follow them in `row`.
pub(super) fn write_means<T: Real>(weights: &mut [T], row: &[f64]) {
    let write_mean = |weight: &mut T, sum: f64, weight_sum: f64| {
        *weight = if weight_sum > MIN_WEIGHT_SUM { T::from_f64(sum / weight_sum) } else { *weight };
    };
    let (sums, weight_sums) = row.split_at(weights.len());
    let pairs = weights.iter_mut().zip(sums);
    dispatch!(Level::new(), _simd => match *weight_sums {
        [weight_sum] => pairs.for_each(|(weight, &sum)| write_mean(weight, sum, weight_sum)),
        _ => (pairs.zip(weight_sums))
            .for_each(|((weight, &sum), &weight_sum)| write_mean(weight, sum, weight_sum)),
    })
}
