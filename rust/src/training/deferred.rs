//! Online training with pruned search and deferred updates, for large maps.
//!
//! Updates go into an [`UpdateLog`]. A tile applies them only when it may contain the BMU or when
//! the block of steps ends, so many updates share one load and store of its weights. Each weight
//! undergoes the same operations in the same order as in exhaustive training, so the results are
//! bitwise identical. Within a block, [`BoundingSpheres::update_radii`] keeps the spheres valid.

use fearless_simd::prelude::*;

use super::OnlineTrainer;
use super::driver::train_steps;
use super::neighborhood_table::NeighborhoodView;
use super::step_size_bounds::StepSizeBounds;
use super::tile_kernels::{ContextOperands, TileOperands, update_and_compute_distances};
use super::update_log::{LOG_CAPACITY, UpdateLog};
use crate::codebook::{FLUSH_INTERVAL, Map, get_min_step_size};
use crate::data::{InputBatch, SampledStep, StepSampler};
use crate::metric::compute_squared_distance;
use crate::search::BoundingSpheres;
use crate::simd::{Argmin, BmuMatch, CacheLine, Real, ScanOrder, splat};
use crate::support::{Result, allocate_zeroed};

/// The number of steps between refits of the centers, which otherwise track the updates.
const RECENTER_INTERVAL: u64 = 1024;

/// The state that deferred training adds to an [`OnlineTrainer`].
pub(super) struct DeferredTrainer<T: Real> {
    log: UpdateLog<T>,
    spheres: BoundingSpheres<T>,
    step_size_bounds: StepSizeBounds<T>,
    /// Squared distances from the latest step to the sphere centers, of shape `(n_groups,)`.
    center_distances: Vec<CacheLine<T>>,
    candidate_tiles: Vec<usize>,
    /// The factor on the context term of the current step.
    context_scale: T,
    /// Shape `(n_features,)`, for computing norms.
    zero_vector: Vec<T>,
    /// The step counter when the radii were last fitted.
    radii_fitted_at: Option<u64>,
    /// The step counter when the centers were last fitted.
    centers_fitted_at: u64,
}

impl<T: Real> DeferredTrainer<T> {
    pub fn new(map: &Map<T>) -> Result<Self> {
        let spheres = BoundingSpheres::new_unfitted(map)?;
        Ok(Self {
            log: UpdateLog::new(map, spheres.n_groups())?,
            step_size_bounds: StepSizeBounds::new(&map.tiling)?,
            center_distances: allocate_zeroed(spheres.n_groups())?,
            spheres,
            candidate_tiles: Vec::new(),
            context_scale: T::one(),
            zero_vector: allocate_zeroed(map.n_features())?,
            radii_fitted_at: None,
            centers_fitted_at: 0,
        })
    }

    /// Trains on one block of at most `max_steps` steps within one schedule stage, and applies all
    /// of its updates. Returns the number of steps and the number of tiles evaluated.
    #[inline(always)]
    pub fn train_block<S: Simd>(
        &mut self,
        simd: S,
        map: &mut Map<T>,
        trainer: &mut OnlineTrainer<T>,
        sampler: &mut StepSampler,
        inputs: &InputBatch<T>,
        max_steps: u64,
    ) -> (u64, u64) {
        // The spheres are stale in the first block, and after any exhaustive step.
        if self.radii_fitted_at != Some(trainer.step_counter) {
            trainer.flush_update(map);
            self.finish_block(simd, map, trainer, true);
        } else if trainer.step_counter.is_multiple_of(FLUSH_INTERVAL) {
            // The flush of negligible weights may have moved a unit out of its sphere.
            for tile in 0..map.tiling.n_tiles() {
                self.spheres.fit_radius(simd, map, tile);
            }
        }
        let stage = trainer.refresh_stage();
        let max_steps = max_steps.min(LOG_CAPACITY as u64);
        let n_steps = (stage.end_step - trainer.step_counter).clamp(1, max_steps);
        self.step_size_bounds.refresh_terms(simd, trainer.neighborhood.as_view(), stage.sigma);

        // Copying all input rows first overlaps their cache misses.
        let mut steps = [SampledStep::default(); LOG_CAPACITY];
        let entries = steps.iter_mut().zip(self.log.inputs.chunks_mut(map.n_features()));
        for (sampled, (step, row)) in sampler.sample_steps(n_steps).zip(entries) {
            *step = sampled;
            row.copy_from_slice(inputs.get_row(sampled.index));
        }

        let mut n_tiles = 0;
        train_steps(
            trainer,
            steps[..n_steps as usize].iter().copied(),
            #[inline(always)]
            |trainer, step| {
                self.log_context(simd, map, trainer);
                let bmu = self.find_bmu(simd, map, trainer.neighborhood.as_view());
                n_tiles += 1 + self.candidate_tiles.len() as u64;
                self.log.push_update(trainer.record_step(map, bmu, inputs.get_sample_weight(step)));
            },
        );
        let refit_centers = trainer.step_counter - self.centers_fitted_at >= RECENTER_INTERVAL;
        self.finish_block(simd, map, trainer, refit_centers);
        (n_steps, n_tiles)
    }

    /// Writes the context of the current step to the log.
    #[inline(always)]
    fn log_context<S: Simd>(&mut self, simd: S, map: &mut Map<T>, trainer: &OnlineTrainer<T>) {
        if let (Some(_), Some(bmu)) = (&map.context, trainer.sequence.previous_bmu) {
            let tile = map.tiling.unit_locations[bmu].tile as usize;
            self.log.apply_pending_updates(simd, map, trainer.neighborhood.as_view(), tile);
        }
        let offset = self.log.updates.len() * map.n_features();
        let context = &mut self.log.contexts[offset..][..map.n_features()];
        map.compute_context(trainer.sequence.previous_bmu, context);
        self.context_scale = map.get_context_scale(trainer.sequence.position);
    }

    /// Returns the BMU of the current step.
    #[inline(always)]
    fn find_bmu<S: Simd>(
        &mut self,
        simd: S,
        map: &mut Map<T>,
        neighborhood: NeighborhoodView<T>,
    ) -> BmuMatch<T> {
        let first_tile = self.update_spheres(simd, map, neighborhood);
        let mut argmin = Argmin::new(simd);
        self.evaluate_tile(simd, map, neighborhood, first_tile, &mut argmin);
        self.candidate_tiles.clear();
        let bound = argmin.get_min_distance();
        self.spheres.find_candidate_tiles(
            simd,
            &self.center_distances,
            bound,
            first_tile,
            |tile| self.candidate_tiles.push(tile),
        );
        for index in 0..self.candidate_tiles.len() {
            self.evaluate_tile(simd, map, neighborhood, self.candidate_tiles[index], &mut argmin);
        }
        argmin.get_match()
    }

    /// Applies the latest update to the spheres, computes `center_distances` for the current step,
    /// and returns the tile with the nearest center.
    #[inline(always)]
    fn update_spheres<S: Simd>(
        &mut self,
        simd: S,
        map: &Map<T>,
        neighborhood: NeighborhoodView<T>,
    ) -> usize {
        let Self { log, spheres, step_size_bounds, center_distances, zero_vector, .. } = self;
        // Offsets of the current and the previous step in the log's row buffers.
        let current = log.updates.len() * map.n_features();
        let previous = current.saturating_sub(map.n_features());
        let (mut squared_norm, mut update_scale) = (T::zero(), T::one());
        if let Some(&update) = log.updates.last() {
            step_size_bounds.compute_bounds(simd, neighborhood, update);
            update_scale = update.context_scale;
            squared_norm =
                compute_squared_distance(simd, &log.inputs[previous..current], zero_vector)
                    + compute_squared_distance(simd, &log.contexts[previous..current], zero_vector);
        }
        let mut argmin = Argmin::new(simd);
        for (group, center_distances) in center_distances.iter_mut().enumerate() {
            let (min, max) = step_size_bounds.get_group_bounds(simd, group);
            let mut step_sizes = None;
            if let Some(latest_update) = log.updates.len().checked_sub(1) {
                if max.simd_ge(splat(simd, get_min_step_size::<T>())).any_true() {
                    let (distance, norm) =
                        (center_distances.load(simd).sqrt(), squared_norm.sqrt());
                    step_sizes = Some([spheres.update_radii::<S>(
                        group,
                        min,
                        max,
                        distance,
                        norm,
                        update_scale,
                    )]);
                } else {
                    log.group_masks[group] &= !(1 << latest_update);
                }
            }
            let (target, query) = (&log.inputs[previous..], &log.inputs[current..]);
            let input =
                TileOperands { weights: spheres.centers.get_tile_mut(group), target, query };
            let context = map.context.as_ref().map(|context| {
                let weights = spheres.context_centers.get_tile_mut(group);
                let (target, query) = (&log.contexts[previous..], &log.contexts[current..]);
                let metric = context.metric.scale_context(self.context_scale);
                ContextOperands {
                    metric,
                    update_scale,
                    operands: TileOperands { weights, target, query },
                }
            });
            let [distances] =
                update_and_compute_distances::<S, T, false, 1>(simd, step_sizes, input, context);
            argmin.update_ordered(distances, &spheres.lane_indices[group], ScanOrder::Ascending);
            center_distances.store(distances);
        }
        argmin.get_match().index
    }

    /// Applies the pending updates of `tile`, and includes its distances in `argmin`.
    #[inline(always)]
    fn evaluate_tile<S: Simd>(
        &mut self,
        simd: S,
        map: &mut Map<T>,
        neighborhood: NeighborhoodView<T>,
        tile: usize,
        argmin: &mut Argmin<S, T>,
    ) {
        self.log.apply_pending_updates(simd, map, neighborhood, tile);
        let offset = self.log.updates.len() * map.n_features();
        // The kernel of exhaustive training sums in the same order. Without step sizes, it
        // ignores `target`.
        let (weights, query) = (map.weights.get_tile_mut(tile), &self.log.inputs[offset..]);
        let input = TileOperands { weights, target: query, query };
        let context = map.context.as_mut().map(|context| {
            let (weights, query) =
                (context.weights.get_tile_mut(tile), &self.log.contexts[offset..]);
            let metric = context.metric.scale_context(self.context_scale);
            let operands = TileOperands { weights, target: query, query };
            ContextOperands { metric, update_scale: T::one(), operands }
        });
        let [distances] =
            update_and_compute_distances::<S, T, false, 1>(simd, None, input, context);
        argmin.update_unordered(distances, &map.tiling.lane_indices[tile]);
    }

    /// Applies and clears the log, and refits each sphere while its tile is in the CPU cache.
    #[inline(always)]
    fn finish_block<S: Simd>(
        &mut self,
        simd: S,
        map: &mut Map<T>,
        trainer: &OnlineTrainer<T>,
        refit_centers: bool,
    ) {
        for tile in 0..map.tiling.n_tiles() {
            self.log.apply_pending_updates(simd, map, trainer.neighborhood.as_view(), tile);
            if refit_centers {
                self.spheres.fit_center(simd, map, tile);
            }
            self.spheres.fit_radius(simd, map, tile);
        }
        self.log.clear();
        self.radii_fitted_at = Some(trainer.step_counter);
        if refit_centers {
            self.centers_fitted_at = trainer.step_counter;
        }
    }
}
