//! Squared Euclidean distances between two contiguous rows. SIMD lanes are features.

use fearless_simd::prelude::*;

use super::add_squared_difference;
use crate::simd::{CacheLine, Real, load_vector, splat};

/// Returns `‖a - b‖²`.
#[inline(always)]
pub(crate) fn compute_squared_distance<S: Simd, T: Real>(simd: S, a: &[T], b: &[T]) -> T {
    match a.len() < T::LANES {
        true => a.iter().zip(b).map(|(&a, &b)| (a - b) * (a - b)).sum(),
        false => compute_partial_sums(simd, a, b).reduce_sum(),
    }
}

/// Returns a vector whose lanes sum to `‖a - b‖²`. Requires `a.len() >= T::LANES`.
#[inline(always)]
pub(crate) fn compute_partial_sums<S: Simd, T: Real>(simd: S, a: &[T], b: &[T]) -> T::Vector<S> {
    // The tail vector overlaps the last full vector, so the overlapping lanes are masked out.
    let (zero, tail_start) = (splat(simd, T::zero()), a.len() - T::LANES);
    let n_overlapping = T::encode_index(T::LANES - a.len() % T::LANES);
    let lane_indices = CacheLine::from_fn(T::encode_index).load(simd);
    let is_tail = lane_indices.simd_ge(splat(simd, n_overlapping));
    let (tail_a, tail_b) = (load_vector(simd, a, tail_start), load_vector(simd, b, tail_start));
    let tail_squares = add_squared_difference::<S, T, false>(zero, tail_a, tail_b);
    let (mut sums, mut start) = (is_tail.select(tail_squares, zero), 0);
    while start <= tail_start {
        let (vector_a, vector_b) = (load_vector(simd, a, start), load_vector(simd, b, start));
        sums = add_squared_difference::<S, T, false>(sums, vector_a, vector_b);
        start += T::LANES;
    }
    sums
}
