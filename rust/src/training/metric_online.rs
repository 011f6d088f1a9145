//! Online training of a [`MetricMap`].
//!
//! The Euclidean and angular metrics use the Kohonen rule, and the angular ones then normalize the
//! units. The Manhattan metric moves each weight toward the sample by `rate × h` times its feature's
//! *step scale*, at most as far as the sample. That step does not grow with the distance, so the
//! weight converges to the median. The scale is the recent distance between samples and their BMUs.

use fearless_simd::{dispatch, prelude::*};

use super::driver::{train_in_chunks, train_steps};
use super::{ErrorCurve, OnlineTrainer, TrainingSchedule};
use crate::codebook::{Map, MetricMap, SequenceState, update_weights};
use crate::data::{InputBatch, Inputs, SamplingOptions, StepSampler};
use crate::metric::{Metric, MetricKind};
use crate::search::combine_and_find_argmin;
use crate::simd::{BmuMatch, CacheLine, Real, find_argmin, splat};
use crate::support::{ProgressCallback, Result, allocate_zeroed, check_finite, check_length};

/// The weight of the latest distance in a step scale.
const SCALE_RATE: f64 = 1.0 / 64.0;
/// A distance counts as at most this multiple of the step scale, which limits an outlier's effect.
const MAX_SCALE_RATIO: f64 = 8.0;

/// The search and the update of one step, shared by fits and streams.
pub(crate) struct MetricStepper<T: Real> {
    pub metric: Metric<T>,
    /// Shape `(n_features,)`, as are the next three. Zero until a feature's first nonzero distance.
    pub step_scales: Vec<T>,
    /// The current input, normalized for an angular metric.
    sample: Vec<T>,
    context: Vec<T>,
    bmu_weights: Vec<T>,
    has_direction: bool,
    has_missing: bool,
    /// Shape `(n_tiles,)`, as is the next.
    distances: Vec<CacheLine<T>>,
    context_terms: Vec<CacheLine<T>>,
}

impl<T: Real> MetricStepper<T> {
    /// Returns the stepper and the weights of `map`.
    pub fn new(map: MetricMap<T>, step_scales: Option<&[T]>) -> Result<(Self, Map<T>)> {
        let MetricMap { map, metric } = map;
        let zeros = allocate_zeroed(map.n_features())?;
        let step_scales = step_scales.unwrap_or(&zeros);
        check_length("step_scales", step_scales.len(), map.n_features())?;
        check_finite("step_scales", step_scales)?;
        let stepper = Self {
            metric,
            step_scales: step_scales.iter().map(|scale| scale.abs()).collect(),
            sample: zeros.clone(),
            context: zeros.clone(),
            bmu_weights: zeros,
            has_direction: true,
            has_missing: false,
            distances: allocate_zeroed(map.tiling.n_tiles())?,
            context_terms: allocate_zeroed(map.tiling.n_tiles())?,
        };
        Ok((stepper, map))
    }

    /// Returns the BMU of the validated `input`, which is the next step of `sequence`.
    pub fn find_bmu(
        &mut self,
        map: &Map<T>,
        sequence: SequenceState,
        input: &[T],
    ) -> Result<BmuMatch<T>> {
        let Self { metric, sample, context, distances, context_terms, .. } = self;
        let bmu = dispatch!(map.simd_level, simd => {
            self.has_missing = input.iter().fold(false, |any_nan, value| any_nan | value.is_nan());
            if metric.is_angular() {
                self.has_direction = metric.normalize_row(simd, input, sample);
            } else {
                sample.copy_from_slice(input);
            }
            if self.has_direction {
                let units = map.weights.as_view();
                metric.compute_distances(simd, units, &[sample], self.has_missing, distances);
            } else {
                distances.fill(CacheLine::from_fn(|_| T::one()));
            }
            let lanes = &map.tiling.lane_indices;
            match &map.context {
                None => find_argmin(simd, distances, lanes),
                Some(merge) => {
                    map.compute_context(sequence.previous_bmu, context);
                    let units = merge.weights.as_view();
                    metric.compute_distances(simd, units, &[context], false, context_terms);
                    let eq_1 = merge.metric.scale_context(map.get_context_scale(sequence.position));
                    combine_and_find_argmin(simd, eq_1, distances, context_terms, lanes)
                }
            }
        });
        bmu.distance.is_finite().then_some(bmu).ok_or_else(|| self.metric.create_overflow_error())
    }

    /// Trains on the validated `input`, and returns its BMU.
    pub fn train_step(
        &mut self,
        map: &mut Map<T>,
        trainer: &mut OnlineTrainer<T>,
        input: &[T],
        sample_weight: f64,
    ) -> Result<BmuMatch<T>> {
        let bmu = self.find_bmu(map, trainer.sequence, input)?;
        let is_manhattan = self.metric.kind == MetricKind::Manhattan;
        let is_incomplete = self.metric.is_angular() && self.has_missing;
        if is_manhattan || is_incomplete {
            let weights = map.weights.iter_unit_weights(map.tiling.unit_locations[bmu.index]);
            self.bmu_weights.iter_mut().zip(weights).for_each(|(output, weight)| *output = weight);
        }
        if is_incomplete {
            self.metric.align_incomplete_row(&mut self.sample, &self.bmu_weights);
        }

        // The trainer would record a square root, so the error is added separately.
        let stage = trainer.refresh_stage();
        let update =
            trainer.record_step(map, BmuMatch { distance: T::zero(), ..bmu }, sample_weight);
        let error = self.metric.compute_error(bmu.distance).into_f64();
        trainer.error_curve[stage.index][0] += sample_weight * error;
        if update.learning_rate.is_zero() {
            return Ok(bmu);
        }
        // The median rule's step is proportional to the sample weight, and the mean rule's is not.
        let weight_factor = T::from_f64(sample_weight * stage.learning_rate) / update.learning_rate;
        let neighborhood = trainer.neighborhood.as_view();
        dispatch!(map.simd_level, simd => for tile in 0..map.tiling.n_tiles() {
            let ([step_sizes], true) = neighborhood.compute_step_sizes(simd, update, tile) else {
                continue;
            };
            let lines = map.weights.get_tile_mut(tile);
            if is_manhattan {
                self.apply_median_rule(simd, lines, step_sizes, weight_factor);
            } else if self.has_direction {
                apply_mean_rule(simd, lines, step_sizes, &self.sample);
                if self.metric.is_angular() {
                    self.restore_norms(simd, lines);
                }
            }
            if let Some(merge) = &mut map.context {
                let lines = merge.weights.get_tile_mut(tile);
                apply_mean_rule(simd, lines, step_sizes * update.context_scale, &self.context);
            }
        });
        if is_manhattan {
            self.adapt_step_scales();
        }
        Ok(bmu)
    }

    #[inline(always)]
    fn apply_median_rule<S: Simd>(
        &self,
        simd: S,
        lines: &mut [CacheLine<T>],
        step_sizes: T::Vector<S>,
        weight_factor: T,
    ) {
        let median_steps = step_sizes * weight_factor;
        let features = self.sample.iter().zip(&self.step_scales).zip(&self.metric.feature_weights);
        for (line, ((&value, &scale), &feature_weight)) in lines.iter_mut().zip(features) {
            let (weights, target) = (line.load(simd), splat(simd, value));
            if feature_weight.is_zero() {
                line.store(update_weights::<S, T, true>(weights, step_sizes, target));
            } else if !value.is_nan() {
                let limits = median_steps * scale;
                line.store(target.max(weights - limits).min(weights + limits));
            }
        }
    }

    /// Normalizes an updated tile. A unit that an opposite sample has canceled takes its direction.
    #[inline(always)]
    fn restore_norms<S: Simd>(&self, simd: S, lines: &mut [CacheLine<T>]) {
        let squared_norms = self.metric.normalize_tile(simd, lines, T::zero());
        let is_canceled = squared_norms.simd_le(splat(simd, T::min_positive_value()));
        if is_canceled.any_true() {
            for (feature, (line, &value)) in lines.iter_mut().zip(&self.sample).enumerate() {
                if self.metric.is_active(feature) && !value.is_nan() {
                    line.store(is_canceled.select(splat(simd, value), line.load(simd)));
                }
            }
        }
    }

    /// Averages the nonzero distances, so that a feature that is mostly zero keeps its scale.
    fn adapt_step_scales(&mut self) {
        let (rate, max_ratio) = (T::from_f64(SCALE_RATE), T::from_f64(MAX_SCALE_RATIO));
        let pairs = self.sample.iter().zip(&self.bmu_weights);
        for (scale, (&value, &weight)) in self.step_scales.iter_mut().zip(pairs) {
            let distance = (value - weight).abs();
            let average = *scale + rate * (distance.min(max_ratio * *scale) - *scale);
            let adapted = if scale.is_zero() { distance } else { average };
            *scale = if distance > T::zero() { adapted } else { *scale };
        }
    }
}

#[inline(always)]
fn apply_mean_rule<S: Simd, T: Real>(
    simd: S,
    lines: &mut [CacheLine<T>],
    step_sizes: T::Vector<S>,
    target: &[T],
) {
    for (line, &value) in lines.iter_mut().zip(target) {
        line.store(update_weights::<S, T, true>(line.load(simd), step_sizes, splat(simd, value)));
    }
}

impl<T: Real> MetricMap<T> {
    /// [`Map::train_online`] by the rule of the metric. Returns the trained weights and the errors.
    ///
    /// `step_scales`, of shape `(n_features,)` and initially zero, is the state of the Manhattan
    /// rule, which a later call continues from.
    pub fn train_online(
        self,
        inputs: &Inputs<T>,
        (schedule, sampling): (&TrainingSchedule, SamplingOptions),
        step_scales: Option<&mut [T]>,
        on_progress: &mut ProgressCallback,
    ) -> Result<(Map<T>, ErrorCurve)> {
        self.map.check_n_features("inputs", inputs.n_features())?;
        if let (Inputs::Dense(batch), MetricKind::Euclidean) = (inputs, self.metric.kind)
            && !self.metric.has_passive_features()
        {
            return self.train_embedded(batch, schedule, sampling, on_progress);
        }
        let (mut stepper, mut map) = MetricStepper::new(self, step_scales.as_deref())?;
        let (mut buffer, mut result) = (allocate_zeroed(map.n_features())?, Ok(()));
        let train_chunk = |map: &mut Map<T>,
                           trainer: &mut OnlineTrainer<T>,
                           sampler: &mut StepSampler,
                           max_steps: u64| {
            let n_steps = max_steps.min(map.estimate_steps_per_chunk() as u64);
            train_steps(trainer, sampler.sample_steps(n_steps), |trainer, step| {
                if result.is_ok() {
                    let (input, sample_weight) = inputs.load_row(step, &mut buffer);
                    result = stepper.train_step(map, trainer, input, sample_weight).map(drop);
                }
            });
            n_steps
        };
        let sequences = inputs.get_sequences();
        let curve =
            train_in_chunks(&mut map, sequences, schedule, sampling, on_progress, train_chunk)?;
        if let Some(step_scales) = step_scales {
            step_scales.copy_from_slice(&stepper.step_scales);
        }
        result.map(|()| (map, curve))
    }

    /// Runs the Euclidean trainer, with its pruning, on an embedded copy of `batch`.
    fn train_embedded(
        self,
        batch: &InputBatch<T>,
        schedule: &TrainingSchedule,
        sampling: SamplingOptions,
        on_progress: &mut ProgressCallback,
    ) -> Result<(Map<T>, ErrorCurve)> {
        let (mut map, metric) = self.into_embedded()?;
        let rows = batch.get_rows(0..batch.n_steps());
        let mut values = allocate_zeroed(rows.len())?;
        metric.embed_rows(rows, &mut values, &mut |_| {})?;
        let inputs = batch.with_values(&values, false);
        let curve = map.train_online(&inputs, schedule, sampling, on_progress)?;
        Ok((Self::from_embedded(map, metric).map, curve))
    }
}
