//! Squared Euclidean distances between arbitrary pairs of contiguous rows. SIMD lanes are pairs.

use fearless_simd::prelude::*;

use super::compute_difference;
use crate::simd::{
    CacheLine, MAX_LANES, Real, load_vector, splat, transpose_matrix, visit_vectors,
};

/// Returns `‖inputs[i] - weights[i]‖²` for each lane `i`. Rows have at least `T::LANES` features.
///
/// The differences are transposed, so that each lane sums its features in order. The results are
/// therefore bitwise identical to those of the tile kernel.
#[inline(never)]
pub(crate) fn compute_transposed_distances<S: Simd, T: Real, const MISSING: bool>(
    simd: S,
    inputs: &[&[T]; MAX_LANES],
    weights: &[&[T]; MAX_LANES],
) -> CacheLine<T> {
    simd.vectorize(
        #[inline(always)]
        || {
            let n_features = inputs[0].len();
            let (mut inputs, mut weights) = (*inputs, *weights);
            // With equal lengths, one bounds check serves all rows.
            for lane in 0..T::LANES {
                inputs[lane] = &inputs[lane][..n_features];
                weights[lane] = &weights[lane][..n_features];
            }
            let mut sums = splat(simd, T::zero());
            visit_vectors::<S, T>(
                simd,
                n_features,
                #[inline(always)]
                |start, lane_weights| {
                    let mut differences = [splat(simd, T::zero()); MAX_LANES];
                    for lane in 0..T::LANES {
                        let difference = compute_difference::<S, T, MISSING>(
                            load_vector(simd, &inputs[lane][..n_features], start),
                            load_vector(simd, &weights[lane][..n_features], start),
                        );
                        differences[lane] = match lane_weights {
                            Some(lane_weights) => difference * lane_weights,
                            None => difference,
                        };
                    }
                    for &difference in &transpose_matrix::<S, T>(differences)[..T::LANES] {
                        sums = difference.mul_add(difference, sums);
                    }
                },
            );
            let mut distances = CacheLine::default();
            distances.store::<S>(sums);
            distances
        },
    )
}
