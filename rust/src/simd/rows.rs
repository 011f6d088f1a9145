//! Vector access to contiguous rows, where SIMD lanes are features.

use fearless_simd::prelude::*;

use super::{CacheLine, Real, splat};

/// The largest `Real::LANES`.
pub(crate) const MAX_LANES: usize = 16;

/// A square matrix in its first `T::LANES` vectors.
pub(crate) type Matrix<S, T> = [<T as Real>::Vector<S>; MAX_LANES];

/// Returns the transpose of `matrix`.
#[inline(always)]
pub(crate) fn transpose_matrix<S: Simd, T: Real>(matrix: Matrix<S, T>) -> Matrix<S, T> {
    // Each perfect shuffle rotates the bits of an element's flat index by one.
    let matrix = shuffle_halves::<S, T>(shuffle_halves::<S, T>(shuffle_halves::<S, T>(matrix)));
    if T::LANES == MAX_LANES { shuffle_halves::<S, T>(matrix) } else { matrix }
}

#[inline(always)]
fn shuffle_halves<S: Simd, T: Real>(matrix: Matrix<S, T>) -> Matrix<S, T> {
    let (mut shuffled, half) = (matrix, T::LANES / 2);
    for row in 0..half {
        (shuffled[2 * row], shuffled[2 * row + 1]) = matrix[row].interleave(matrix[row + half]);
    }
    shuffled
}

/// Calls `visit(start, lane_weights)` for vectors that cover `len >= T::LANES` values in order.
///
/// The last vector may overlap the one before. `lane_weights` is then zero in the repeated lanes
/// and one in the others. It is `None` for a vector without overlap.
#[inline(always)]
pub(crate) fn visit_vectors<S: Simd, T: Real>(
    simd: S,
    len: usize,
    mut visit: impl FnMut(usize, Option<T::Vector<S>>),
) {
    for index in 0..len / T::LANES {
        visit(index * T::LANES, None);
    }
    if !len.is_multiple_of(T::LANES) {
        let n_repeated = splat(simd, T::encode_index(T::LANES - len % T::LANES));
        let is_new = CacheLine::from_fn(T::encode_index).load(simd).simd_ge(n_repeated);
        visit(len - T::LANES, Some(is_new.select(splat(simd, T::one()), splat(simd, T::zero()))));
    }
}
