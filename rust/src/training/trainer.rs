//! One step of online training, shared by fits, streams and mirror training.
//!
//! A step's update stays pending until the pass that computes the next step's distances. The result
//! is bitwise identical to updating immediately, so training can pause between any two steps.

use fearless_simd::{dispatch, prelude::*};

use super::neighborhood_table::{NeighborhoodTable, UpdateParameters};
use super::schedule::Stage;
use super::tile_kernels::{ContextOperands, TileOperands};
use super::tile_scan::TileScan;
use super::{ErrorCurve, MAX_STAGES, TrainingSchedule};
use crate::codebook::{FLUSH_INTERVAL, Map, SequenceState, get_min_step_size, update_weight};
use crate::simd::{Argmin, BmuMatch, Real};
use crate::support::{Result, allocate_zeroed};

/// The state of online training. The weights are in the [`Map`] that each method takes.
pub(crate) struct OnlineTrainer<T: Real> {
    schedule: TrainingSchedule,
    stage: Stage,
    pub(super) neighborhood: NeighborhoodTable<T>,
    pending_update: PendingUpdate<T>,
    /// The context vector of the current step, of shape `(n_features,)`.
    context: Vec<T>,
    pub sequence: SequenceState,
    /// The position in the schedule.
    pub step_counter: u64,
    pub error_curve: ErrorCurve,
}

/// An update by Eq. 3 and 4 that has not been applied. A learning rate of zero makes it a no-op.
struct PendingUpdate<T> {
    parameters: UpdateParameters<T>,
    input: Vec<T>,
    context: Vec<T>,
}

impl<T: Real> OnlineTrainer<T> {
    /// Starts at `first_step` of `schedule`, and clears the context cache of `map`.
    pub fn new(map: &mut Map<T>, schedule: TrainingSchedule, first_step: u64) -> Result<Self> {
        map.clear_context_cache();
        let allocate_row = || allocate_zeroed(map.n_features());
        let parameters = UpdateParameters {
            row_offset: 0,
            col_offset: 0,
            learning_rate: T::zero(),
            context_scale: T::one(),
        };
        Ok(Self {
            schedule,
            stage: Stage::default(),
            neighborhood: NeighborhoodTable::new(&map.tiling, schedule.neighborhood)?,
            pending_update: PendingUpdate {
                parameters,
                input: allocate_row()?,
                context: allocate_row()?,
            },
            context: allocate_row()?,
            sequence: SequenceState::default(),
            step_counter: first_step,
            error_curve: [[0.0; 2]; MAX_STAGES],
        })
    }

    /// Trains on `input`, of shape `(n_features,)`, and returns its BMU.
    ///
    /// `MISSING` must be set if `input` or the previous input may contain NaN.
    #[inline(always)]
    pub fn train_step<S: Simd, const MISSING: bool>(
        &mut self,
        simd: S,
        map: &mut Map<T>,
        input: &[T],
        sample_weight: f64,
    ) -> BmuMatch<T> {
        let bmu = self.update_and_find_bmu::<S, MISSING>(
            simd,
            map,
            input,
            #[inline(always)]
            |_, distances| distances,
        );
        self.queue_update(map, bmu, input, sample_weight);
        bmu
    }

    /// Applies the pending update, and finds the BMU of `input` by exhaustive search.
    ///
    /// `transform_distances(tile, distances)` maps the distances of Eq. 1 to the values minimized.
    #[inline(always)]
    pub(super) fn update_and_find_bmu<S: Simd, const MISSING: bool>(
        &mut self,
        simd: S,
        map: &mut Map<T>,
        input: &[T],
        transform_distances: impl Fn(usize, T::Vector<S>) -> T::Vector<S>,
    ) -> BmuMatch<T> {
        self.compute_context::<S, MISSING>(simd, map);
        // Locals stay in registers. Fields would be reloaded after each store that may alias them.
        let (n_features, n_tiles) = (map.n_features(), map.tiling.n_tiles());
        let (pending, context_scale) =
            (&self.pending_update, map.get_context_scale(self.sequence.position));
        let mut scan = TileScan {
            neighborhood: self.neighborhood.as_view(),
            update: pending.parameters,
            lanes: &map.tiling.lane_indices[..n_tiles],
            input: TileOperands {
                weights: map.weights.as_lines_mut(),
                target: &pending.input[..n_features],
                query: &input[..n_features],
            },
            context: map.context.as_mut().map(|context| ContextOperands {
                metric: context.metric.scale_context(context_scale),
                update_scale: pending.parameters.context_scale,
                operands: TileOperands {
                    weights: context.weights.as_lines_mut(),
                    target: &pending.context[..n_features],
                    query: &self.context[..n_features],
                },
            }),
            // Reverse the tile order on odd steps to read cached tiles first.
            is_ascending: self.step_counter.is_multiple_of(2),
            remaining_tiles: 0..n_tiles,
            argmin: Argmin::new(simd),
        };
        // A block has as many tiles as fit in the registers of this SIMD level.
        if const { S::f32s::LEN == 16 } {
            scan.scan_blocks::<MISSING, 3>(simd, &transform_distances);
        }
        scan.scan_blocks::<MISSING, 1>(simd, &transform_distances);
        let bmu = scan.argmin.get_match();
        self.pending_update.parameters.learning_rate = T::zero();
        bmu
    }

    /// Returns the parameters of the pending update, which is centered on the previous BMU.
    #[inline(always)]
    pub(super) fn get_pending_parameters(&self) -> UpdateParameters<T> {
        self.pending_update.parameters
    }

    /// Evaluates Eq. 2 on the previous BMU's weights as they will be after the pending update.
    #[inline(always)]
    fn compute_context<S: Simd, const MISSING: bool>(&mut self, simd: S, map: &Map<T>) {
        let Some(context) = &map.context else { return };
        let update = &self.pending_update;
        // `h` is 1 at the BMU, so its step size is the learning rate.
        let step_size = update.parameters.learning_rate;
        let context_step_size = step_size * update.parameters.context_scale;
        let targets = update.input.iter().zip(&update.context);
        context.rule.compute_context(
            self.sequence.previous_bmu.map(|bmu| map.iter_weight_pairs(context, bmu).zip(targets)),
            #[inline(always)]
            |((w, c), (&s, &q)), _| {
                (
                    update_weight::<S, T, MISSING>(simd, w, step_size, s),
                    update_weight::<S, T, false>(simd, c, context_step_size, q),
                )
            },
            &mut self.context,
        );
    }

    /// Completes the step that [`Self::update_and_find_bmu`] began, and leaves its update pending.
    #[inline(always)]
    pub(super) fn queue_update(
        &mut self,
        map: &Map<T>,
        bmu: BmuMatch<T>,
        input: &[T],
        sample_weight: f64,
    ) {
        self.pending_update.parameters = self.record_step(map, bmu, sample_weight);
        self.pending_update.input.copy_from_slice(input);
        std::mem::swap(&mut self.pending_update.context, &mut self.context);
    }

    /// Records `bmu`, advances the step counter, and returns the parameters of the step's update.
    #[inline(always)]
    pub(super) fn record_step(
        &mut self,
        map: &Map<T>,
        bmu: BmuMatch<T>,
        sample_weight: f64,
    ) -> UpdateParameters<T> {
        let stage = self.refresh_stage();
        // One update at this rate moves the BMU as far as `sample_weight` repeated updates.
        let learning_rate = T::from_f64(match sample_weight {
            1.0 => stage.learning_rate,
            _ => 1.0 - (1.0 - stage.learning_rate).powf(sample_weight),
        });
        let context_scale = map.get_context_scale(self.sequence.position);
        self.sequence.advance(bmu.index);
        self.step_counter = self.step_counter.saturating_add(1);

        let [error_sum, weight_sum] = &mut self.error_curve[stage.index];
        *error_sum += sample_weight * bmu.distance.sqrt().into_f64();
        *weight_sum += sample_weight;
        self.neighborhood.create_update(
            map.tiling.unit_locations[bmu.index],
            if learning_rate < get_min_step_size() { T::zero() } else { learning_rate },
            context_scale,
        )
    }

    /// Returns the stage of the next step. A new stage recomputes the neighborhood table, so no
    /// update may be pending.
    #[inline(always)]
    pub(super) fn refresh_stage(&mut self) -> Stage {
        if self.step_counter >= self.stage.end_step {
            self.enter_stage();
        }
        self.stage
    }

    #[cold]
    fn enter_stage(&mut self) {
        self.stage = self.schedule.compute_stage(self.step_counter);
        self.neighborhood.set_sigma(self.stage.sigma);
    }

    /// Sets negligible weights to zero every [`FLUSH_INTERVAL`] steps. The step counter decides, so
    /// that the result does not depend on where training pauses.
    #[inline(always)]
    pub fn flush_weights_if_due(&mut self, map: &mut Map<T>) {
        if self.step_counter.is_multiple_of(FLUSH_INTERVAL) {
            self.flush_update(map);
            map.flush_decaying_weights();
        }
    }

    /// Applies the pending update, so that the weights of `map` are current.
    pub fn flush_update(&mut self, map: &mut Map<T>) {
        if self.pending_update.parameters.learning_rate > T::zero() {
            // The distances to this input are discarded.
            let zeros = vec![T::zero(); map.n_features()];
            dispatch!(map.simd_level, simd => {
                self.update_and_find_bmu::<_, true>(simd, map, &zeros, |_, distances| distances)
            });
        }
    }
}
