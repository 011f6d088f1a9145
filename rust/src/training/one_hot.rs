//! Online training of a Merge SOM on one-hot inputs.
//!
//! The input weights are detached from the map and updated through a [`OneHotScaling`]. Meanwhile
//! the map holds the context weights and trains as a plain SOM, with the context as its input.

use fearless_simd::{dispatch, prelude::*};

use super::OnlineTrainer;
use crate::codebook::{Map, MergeContext, OneHotScaling, update_weight};
use crate::simd::Real;
use crate::support::{Error, Result, allocate_zeroed};

/// The state that one-hot training adds to an [`OnlineTrainer`].
pub(super) struct OneHotTrainer<T: Real> {
    scaling: OneHotScaling<T>,
    /// The map's [`MergeContext`], with the unscaled input weights in its `weights` field.
    detached: MergeContext<T>,
    /// The context vector of the latest step, of shape `(n_features,)`.
    context: Vec<T>,
}

impl<T: Real> OneHotTrainer<T> {
    /// Detaches the input weights of `map`, which must be restored by [`Self::restore_weights`].
    pub fn detach_weights(map: &mut Map<T>) -> Result<Self> {
        let (scaling, context) = (OneHotScaling::new(map)?, allocate_zeroed(map.n_features())?);
        if map.get_context_scale(0) != T::one() {
            let expected = "'zero' for training on one-hot input";
            return Err(Error::invalid_parameter("initial_context", expected, "'missing'"));
        }
        let Some(mut detached) = map.context.take() else {
            return Err(Error::invalid_parameter("visual_map", "a Merge SOM", "a plain SOM"));
        };
        detached.cache.clear();
        std::mem::swap(&mut detached.weights, &mut map.weights);
        Ok(Self { scaling, detached, context })
    }

    /// Applies the scales to the input weights, and makes `map` a Merge SOM again.
    pub fn restore_weights(mut self, map: &mut Map<T>) {
        dispatch!(map.simd_level, simd => for tile in 0..map.tiling.n_tiles() {
            self.scaling.apply_scales(simd, &mut self.detached.weights, tile);
        });
        std::mem::swap(&mut self.detached.weights, &mut map.weights);
        map.context = Some(self.detached);
    }

    /// Trains by Eq. 2-5 on the one-hot vector of `hot_index`.
    ///
    /// `transform_distances` is as in [`OnlineTrainer::update_and_find_bmu`].
    #[inline(always)]
    pub fn train_step<S: Simd>(
        &mut self,
        simd: S,
        context_map: &mut Map<T>,
        trainer: &mut OnlineTrainer<T>,
        hot_index: usize,
        transform_distances: impl Fn(usize, T::Vector<S>) -> T::Vector<S>,
    ) {
        self.compute_context(simd, context_map, trainer);
        let Self { scaling, detached, context } = self;
        let bmu = trainer.update_and_find_bmu::<S, false>(
            simd,
            context_map,
            context,
            #[inline(always)]
            |tile, context_term| {
                let input_term =
                    scaling.compute_distances(simd, &detached.weights, tile, hot_index);
                transform_distances(tile, detached.metric.combine_terms(input_term, context_term))
            },
        );
        trainer.queue_update(context_map, bmu, context, 1.0);

        // The update of the context weights stays pending. The input weights are updated now.
        let (neighborhood, update) =
            (trainer.neighborhood.as_view(), trainer.get_pending_parameters());
        for tile in 0..context_map.tiling.n_tiles() {
            if let ([step_sizes], true) = neighborhood.compute_step_sizes(simd, update, tile) {
                scaling.update_tile::<S>(&mut detached.weights, tile, hot_index, step_sizes);
            }
        }
    }

    /// Evaluates Eq. 2 on the previous BMU's scaled input weights and updated context weights.
    #[inline(always)]
    fn compute_context<S: Simd>(
        &mut self,
        simd: S,
        context_map: &Map<T>,
        trainer: &OnlineTrainer<T>,
    ) {
        let step_size = trainer.get_pending_parameters().learning_rate;
        let bmu = trainer.sequence.previous_bmu.map(|bmu| context_map.tiling.unit_locations[bmu]);
        let scale =
            bmu.map_or(T::one(), |bmu| self.scaling.scales[bmu.tile as usize][bmu.lane as usize]);
        let bmu_weights = bmu.map(|bmu| {
            let unscaled = self.detached.weights.iter_unit_weights(bmu);
            unscaled.zip(context_map.weights.iter_unit_weights(bmu))
        });
        self.detached.rule.compute_context(
            bmu_weights,
            // The previous context is the target of the pending update.
            #[inline(always)]
            |(unscaled, c), target| {
                (unscaled * scale, update_weight::<S, T, false>(simd, c, step_size, target))
            },
            &mut self.context,
        );
    }
}
