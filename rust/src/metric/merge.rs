//! Eq. 1 and 5: the distance of a Merge SOM.

use std::ops::{Add, Mul};

use super::Lerp;
use crate::simd::Real;
use crate::support::Result;

/// `d = (1 - alpha) ‖s - w‖² + alpha ‖q - c‖²`.
///
/// This is a squared Euclidean distance over the scaled concatenation of input and context, so
/// `sqrt(d)` satisfies the triangle inequality, which the pruned search requires.
#[derive(Clone, Copy)]
pub(crate) struct MergeMetric<T> {
    alpha: Lerp<T>,
}

impl<T: Real> MergeMetric<T> {
    /// Requires `0 <= alpha <= 1`.
    pub fn new(alpha: f64) -> Result<Self> {
        Ok(Self { alpha: Lerp::new("alpha", alpha)? })
    }

    /// Multiplies the context term by `scale`, in `[0, 1]`. No distance increases, so a bounding
    /// sphere in the unscaled metric stays valid.
    #[inline(always)]
    pub fn scale_context(self, scale: T) -> Self {
        Self { alpha: self.alpha.scale_end(scale) }
    }

    /// Returns `d` from `input_term = ‖s - w‖²` and `context_term = ‖q - c‖²`, for one unit or a
    /// vector of units.
    #[inline(always)]
    pub fn combine_terms<V>(self, input_term: V, context_term: V) -> V
    where
        V: Mul<T, Output = V> + Add<Output = V>,
    {
        self.alpha.interpolate(input_term, context_term)
    }
}
