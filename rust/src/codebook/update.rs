//! Eq. 3 and 4: the Kohonen update rule. The step size of a unit is `rate × h`.

use fearless_simd::prelude::*;

use crate::metric::compute_difference;
use crate::simd::{Real, splat};

/// Returns the threshold below which a step size is treated as zero.
///
/// A smaller step changes a weight by less than the rounding error of `target - weight`. Dropping
/// it skips tiles far from the BMU, and avoids slow subnormal arithmetic.
#[inline(always)]
pub(crate) fn get_min_step_size<T: Real>() -> T {
    T::epsilon() / T::from_f64(2.0)
}

/// Returns `weights + step_size (target - weights)`. With `MISSING`, a NaN target changes nothing.
#[inline(always)]
pub(crate) fn update_weights<S: Simd, T: Real, const MISSING: bool>(
    weights: T::Vector<S>,
    step_size: T::Vector<S>,
    target: T::Vector<S>,
) -> T::Vector<S> {
    (-step_size).mul_add(compute_difference::<S, T, MISSING>(target, weights), weights)
}

/// [`update_weights`] for a scalar. It computes in a vector, to round exactly as a tile does.
#[inline(always)]
pub(crate) fn update_weight<S: Simd, T: Real, const MISSING: bool>(
    simd: S,
    weight: T,
    step_size: T,
    target: T,
) -> T {
    let (step_size, target) = (splat(simd, step_size), splat(simd, target));
    update_weights::<S, T, MISSING>(splat(simd, weight), step_size, target)[0]
}
