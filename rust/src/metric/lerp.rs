//! Linear interpolation, the form of Eq. 1, 2, 5 and 6.

use std::ops::{Add, Mul};

use crate::simd::Real;
use crate::support::{Result, check_fraction};

/// Linear interpolation with a fixed `fraction`.
#[derive(Clone, Copy)]
pub(crate) struct Lerp<T> {
    /// `1 - fraction`, subtracted in `f64` before rounding to `T`.
    complement: T,
    fraction: T,
}

impl<T: Real> Lerp<T> {
    /// Requires `0 <= fraction <= 1`. `name` identifies the parameter in the error message.
    pub fn new(name: &str, fraction: f64) -> Result<Self> {
        check_fraction(name, fraction)?;
        Ok(Self { complement: T::from_f64(1.0 - fraction), fraction: T::from_f64(fraction) })
    }

    /// Multiplies the weight of `end` by `scale`, and keeps the weight of `start`.
    #[inline(always)]
    pub fn scale_end(self, scale: T) -> Self {
        Self { fraction: self.fraction * scale, ..self }
    }

    /// Returns `(1 - fraction) start + fraction end`. Scalars and vectors round identically.
    #[inline(always)]
    pub fn interpolate<V: Mul<T, Output = V> + Add<Output = V>>(self, start: V, end: V) -> V {
        start * self.complement + end * self.fraction
    }
}
