//! Flushing of negligible weights to zero.
//!
//! The weights of a feature that is mostly zero decay geometrically, until they or their squares
//! are subnormal. Intel CPUs compute with those in microcode, up to 70 times more slowly.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::simd::{CacheLine, Real, splat};

/// The number of online steps between flushes.
pub(crate) const FLUSH_INTERVAL: u64 = 256;

/// Which weights to flush. Neither flushes one above `epsilon / 256` of the largest weight.
#[derive(Clone, Copy)]
pub(super) enum FlushThreshold {
    /// Those whose squares are subnormal or nearly so: below 9e-19 in `f32`.
    Fixed,
    /// Also those that may decay that far before the next flush: below 9e-13 in `f32`.
    Decaying,
}

impl FlushThreshold {
    /// Returns the magnitude below which one of `weights` is flushed.
    pub fn compute_magnitude<T: Real>(self, weights: impl Iterator<Item = T>) -> T {
        let margin = match self {
            Self::Fixed => T::from_f64(8.0),
            Self::Decaying => T::epsilon().recip(),
        };
        let (limit, mut magnitude) = (margin * T::min_positive_value().sqrt(), T::zero());
        for weight in weights {
            magnitude = magnitude.max(weight.abs() * (T::epsilon() / T::from_f64(256.0)));
            if magnitude >= limit {
                return limit;
            }
        }
        magnitude
    }
}

/// Returns zero if `weight` is below `min_magnitude`, and otherwise `weight`.
#[inline(always)]
fn flush_weight<T: Real>(weight: T, min_magnitude: T) -> T {
    if weight.abs() < min_magnitude { T::zero() } else { weight }
}

/// [`flush_weight`] for each value of `lines`.
#[inline(always)]
pub(super) fn flush_lines<S: Simd, T: Real>(simd: S, lines: &mut [CacheLine<T>], min_magnitude: T) {
    for line in lines {
        let weights = line.load(simd);
        let is_negligible = weights.abs().simd_lt(splat(simd, min_magnitude));
        line.store(is_negligible.select(splat(simd, T::zero()), weights));
    }
}

/// Flushes row-major `weights` at [`FlushThreshold::Fixed`].
pub(crate) fn flush_weights<T: Real>(weights: &mut [T]) {
    let min_magnitude = FlushThreshold::Fixed.compute_magnitude(weights.iter().copied());
    dispatch!(Level::new(), _simd => {
        weights.iter_mut().for_each(|weight| *weight = flush_weight(*weight, min_magnitude))
    })
}
