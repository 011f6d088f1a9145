//! The recurrent state of one sequence, shared by batch inference, streams and mirror training.

use fearless_simd::prelude::*;

use crate::codebook::{Map, MergeContext, SequenceState};
use crate::metric::compute_distances;
use crate::search::combine_and_find_argmin;
use crate::simd::{BmuMatch, CacheLine, Real, find_argmin, scale_lines};
use crate::support::{Result, allocate_zeroed};

/// The state of one sequence on a map with fixed weights.
pub(crate) struct InferenceState<T: Real> {
    pub sequence: SequenceState,
    /// State that an output reducer keeps between the steps of a sequence.
    pub(super) reducer_state: Vec<CacheLine<T>>,
    /// Shape `(n_features,)`. Used on a cache miss, and empty for a plain SOM.
    context: Vec<T>,
    /// Shape `(n_tiles,)`. Used on a cache miss or a scaled step, and empty for a plain SOM.
    context_terms: Vec<CacheLine<T>>,
}

impl<T: Real> InferenceState<T> {
    pub fn new(map: &Map<T>) -> Result<Self> {
        let n_contexts = usize::from(map.context.is_some());
        Ok(Self {
            sequence: SequenceState::default(),
            reducer_state: Vec::new(),
            context: allocate_zeroed(n_contexts * map.n_features())?,
            context_terms: allocate_zeroed(n_contexts * map.tiling.n_tiles())?,
        })
    }

    /// Returns the BMU of the next step, without changing `sequence`.
    ///
    /// `distances`, of shape `(n_tiles,)`, holds `‖s - w‖²` on entry and `d` of Eq. 1 on return.
    #[inline(always)]
    pub fn find_bmu<S: Simd>(
        &mut self,
        simd: S,
        map: &Map<T>,
        distances: &mut [CacheLine<T>],
    ) -> BmuMatch<T> {
        let lanes = &map.tiling.lane_indices;
        let Some(context) = &map.context else { return find_argmin(simd, distances, lanes) };
        let context_terms = self.get_context_terms(simd, map, context);
        combine_and_find_argmin(simd, context.metric, distances, context_terms, lanes)
    }

    /// [`Self::find_bmu`] for one `input` of shape `(n_features,)`. Overwrites `distances`.
    #[inline(always)]
    pub fn evaluate_input<S: Simd>(
        &mut self,
        simd: S,
        map: &Map<T>,
        input: &[T],
        has_missing: bool,
        distances: &mut [CacheLine<T>],
    ) -> BmuMatch<T> {
        compute_distances(simd, map.weights.as_view(), &[input], has_missing, distances);
        self.find_bmu(simd, map, distances)
    }

    /// Returns the scaled `‖q - c‖²` of the next step for every unit, of shape `(n_tiles,)`.
    #[inline(always)]
    pub(super) fn get_context_terms<'a, S: Simd>(
        &'a mut self,
        simd: S,
        map: &Map<T>,
        context: &'a MergeContext<T>,
    ) -> &'a [CacheLine<T>] {
        let scale = map.get_context_scale(self.sequence.position);
        match context.cache.get_row(self.sequence.previous_bmu) {
            Some(context_terms) if scale == T::one() => return context_terms,
            Some(context_terms) => {
                for (scaled, term) in self.context_terms.iter_mut().zip(context_terms) {
                    scaled.store(term.load(simd) * scale);
                }
            }
            None => {
                self.compute_context_terms(simd, map, context);
                scale_lines(simd, &mut self.context_terms, scale);
            }
        }
        &self.context_terms
    }

    #[inline(never)]
    fn compute_context_terms<S: Simd>(&mut self, simd: S, map: &Map<T>, context: &MergeContext<T>) {
        map.compute_context(self.sequence.previous_bmu, &mut self.context);
        let weights = context.weights.as_view();
        compute_distances(simd, weights, &[&self.context], false, &mut self.context_terms);
        context.cache.insert_row(self.sequence.previous_bmu, &self.context_terms);
    }
}
