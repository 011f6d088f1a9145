//! Eq. 2, and the state that distinguishes a Merge SOM from a plain SOM.

use super::{Codebook, ContextCache};
use crate::metric::{Lerp, MergeMetric};
use crate::simd::Real;
use crate::support::Result;

/// The context weights and parameters of a Merge SOM.
pub(crate) struct MergeContext<T: Real> {
    pub weights: Codebook<T>,
    pub metric: MergeMetric<T>,
    pub rule: ContextRule<T>,
    pub(super) beta: f64,
    /// The result of [`InitialContext::compute_scales`](super::InitialContext::compute_scales).
    pub scales: Vec<T>,
    /// Must be cleared whenever the map's input or context weights change.
    pub cache: ContextCache<T>,
}

/// The complete recurrent state of a sequence. The default is the start of a sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SequenceState {
    /// The BMU of the latest step.
    pub previous_bmu: Option<usize>,
    /// The index of the next step within its sequence.
    pub position: usize,
}

impl SequenceState {
    /// Records the BMU of a step.
    #[inline(always)]
    pub(crate) fn advance(&mut self, bmu: usize) {
        *self = Self { previous_bmu: Some(bmu), position: self.position.saturating_add(1) };
    }
}

/// Eq. 2: `q = (1 - beta) w + beta c`, where `w` and `c` are the weights of the previous BMU.
#[derive(Clone, Copy)]
pub(crate) struct ContextRule<T> {
    beta: Lerp<T>,
}

impl<T: Real> ContextRule<T> {
    /// Requires `0 <= beta <= 1`.
    pub fn new(beta: f64) -> Result<Self> {
        Ok(Self { beta: Lerp::new("beta", beta)? })
    }

    /// Overwrites `context`, of shape `(n_features,)`, with the context vector of the next step.
    ///
    /// - `bmu_features`: one item per feature of the previous BMU. It is `None` at the start of a
    ///   sequence, where the context is zero.
    /// - `resolve_weights`: maps an item and the old value of `context` to `(w, c)`. Trainers use
    ///   it to account for an update that is still pending.
    #[inline(always)]
    pub fn compute_context<F>(
        self,
        bmu_features: Option<impl Iterator<Item = F>>,
        resolve_weights: impl Fn(F, T) -> (T, T),
        context: &mut [T],
    ) {
        let Some(bmu_features) = bmu_features else { return context.fill(T::zero()) };
        for (value, feature) in context.iter_mut().zip(bmu_features) {
            let (input_weight, context_weight) = resolve_weights(feature, *value);
            *value = self.beta.interpolate(input_weight, context_weight);
        }
    }
}
