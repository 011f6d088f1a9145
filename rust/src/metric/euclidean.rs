//! One feature's contribution to a squared Euclidean distance.
//!
//! With `MISSING`, a NaN input contributes zero.

use fearless_simd::prelude::*;

use crate::simd::{Real, splat};

/// Returns `weights - input`. In this operand order, AVX-512 broadcasts `input` from memory
/// within the subtraction.
#[inline(always)]
pub(crate) fn compute_difference<S: Simd, T: Real, const MISSING: bool>(
    input: T::Vector<S>,
    weights: T::Vector<S>,
) -> T::Vector<S> {
    if MISSING {
        input.is_nan().select(splat(input.token(), T::zero()), weights - input)
    } else {
        weights - input
    }
}

/// Returns `sum + (weights - input)²`.
#[inline(always)]
pub(crate) fn add_squared_difference<S: Simd, T: Real, const MISSING: bool>(
    sum: T::Vector<S>,
    input: T::Vector<S>,
    weights: T::Vector<S>,
) -> T::Vector<S> {
    let difference = compute_difference::<S, T, MISSING>(input, weights);
    difference.mul_add(difference, sum)
}
