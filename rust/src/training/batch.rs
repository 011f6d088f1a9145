//! The batch SOM algorithm: each unit becomes the mean of all samples, weighted by `h` between the
//! unit and the sample's BMU.
//!
//! An epoch needs only per-BMU sums, the *accumulators*. They are additive over chunks of data, so
//! the data can be out of core or distributed: call [`accumulate_samples`] on each chunk, and
//! [`apply_update`] once.
//!
//! The accumulators are row-major, with one row per unit. A row holds `n_features` weighted feature
//! sums, followed by one sum of sample weights, or by one per feature if values can be missing.
//! For a Merge SOM, it continues with `n_features` sums of contexts and their sum of weights. The
//! contexts come from the fixed weights, and each is also weighted by its position's context scale.

use std::ops::Range;
use std::{array, iter};

use fearless_simd::{dispatch, prelude::*};

pub use super::batch_update::apply_update;
pub use super::median::{AssignedSamples, SampleValues, apply_median_update};
use super::smoothing::add_values;
pub use super::sparse_batch::{SparseSums, apply_sparse_update, sum_sparse_rows};
use crate::codebook::{Map, MetricMap};
use crate::data::InputBatch;
use crate::inference::MetricOutput;
use crate::inference::reducers::BmuMatches;
use crate::metric::{Metric, MetricKind};
use crate::simd::{BmuMatch, Real};
use crate::support::{
    Error, ProgressCallback, Result, allocate_zeroed, check_length, report_progress, run_jobs,
};

/// Samples are summed in partitions whose bounds do not depend on the number of threads.
const MAX_PARTITIONS: usize = 64;
/// A partition must have enough samples to amortize its own accumulators.
const MIN_PARTITION_LEN: usize = 1024;
const MIN_SAMPLES_PER_UNIT: usize = 16;
/// The number of additions that amortizes waking a thread.
const MIN_VALUES_PER_THREAD: usize = 1 << 15;

/// Returns the number of accumulators per unit.
pub fn count_accumulators(n_features: usize, allow_missing: bool, has_context: bool) -> usize {
    let n_weight_sums = if allow_missing { n_features } else { 1 };
    n_features + n_weight_sums + usize::from(has_context) * (n_features + 1)
}

/// The positions of the two parts of a row of accumulators.
#[derive(Clone, Copy)]
pub(super) struct RowLayout {
    len: usize,
    /// Equal to `len` for a plain SOM.
    pub context_start: usize,
}

impl RowLayout {
    /// Infers the layout from the total length of the accumulators, and validates that length.
    pub fn from_total_len(
        total_len: usize,
        n_units: usize,
        n_features: usize,
        has_missing: bool,
        has_context: bool,
    ) -> Result<Self> {
        let allow_missing = has_missing
            || total_len != n_units * count_accumulators(n_features, false, has_context);
        let len = count_accumulators(n_features, allow_missing, has_context);
        check_length("accumulators", total_len, n_units * len)?;
        Ok(Self { len, context_start: count_accumulators(n_features, allow_missing, false) })
    }
}

/// The accumulators of consecutive units, over one partition of the samples.
struct AccumulatorSlice<'a> {
    first_unit: usize,
    layout: RowLayout,
    values: &'a mut [f64],
}

impl AccumulatorSlice<'_> {
    /// Returns the row of `unit`, or `None` if it is in another slice.
    #[inline(always)]
    fn get_row(&mut self, unit: usize) -> Option<&mut [f64]> {
        let start = unit.checked_sub(self.first_unit)? * self.layout.len;
        self.values.get_mut(start..start + self.layout.len)
    }
}

/// Adds each row of `inputs` to the `accumulators` of its BMU.
///
/// Returns `[error_sum, weight_sum]`: the weighted sum of `sqrt(d)` and the sum of the sample
/// weights. All results are bitwise identical for any `n_threads`.
pub fn accumulate_samples<T: Real>(
    map: &Map<T>,
    inputs: &InputBatch<T>,
    accumulators: &mut [f64],
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<[f64; 2]> {
    let mut bmus = allocate_zeroed(inputs.n_steps())?;
    map.run_inference(BmuMatches, inputs, &mut bmus, n_threads, on_progress)?;
    let targets = Targets { contexts: map.export_next_contexts()?, angular: None };
    add_matches(map, inputs, &bmus, &targets, accumulators, n_threads, on_progress)
}

/// [`accumulate_samples`] for a metric whose update is a mean. An angular metric sums normalized
/// rows, and [`Metric::normalize_rows`] must follow [`apply_update`].
pub fn accumulate_metric_samples<T: Real>(
    map: MetricMap<T>,
    inputs: &InputBatch<T>,
    accumulators: &mut [f64],
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<[f64; 2]> {
    if map.metric.kind == MetricKind::Manhattan {
        return Err(Error::invalid_parameter("metric", "minimized by a mean", "'manhattan'"));
    }
    let mut targets = Targets { contexts: map.map.export_next_contexts()?, angular: None };
    if map.metric.is_angular() {
        let weights = if inputs.has_missing { map.map.export_weights()? } else { Vec::new() };
        targets.angular = Some((map.metric.clone(), weights));
    }
    let mut bmus = allocate_zeroed(inputs.n_steps())?;
    let output = &mut MetricOutput::Matches(&mut bmus);
    let map = map.search_inputs(inputs, output, n_threads, on_progress)?;
    add_matches(&map, inputs, &bmus, &targets, accumulators, n_threads, on_progress)
}

/// What the accumulators sum besides, or in place of, the raw samples.
struct Targets<T> {
    /// The result of [`Map::export_next_contexts`].
    contexts: Option<Vec<T>>,
    /// An angular metric, and the row-major weights if samples have missing values.
    angular: Option<(Metric<T>, Vec<T>)>,
}

/// The part of [`accumulate_samples`] that follows the search. It reads no weight of `map`.
fn add_matches<T: Real>(
    map: &Map<T>,
    inputs: &InputBatch<T>,
    bmus: &[BmuMatch<T>],
    targets: &Targets<T>,
    accumulators: &mut [f64],
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<[f64; 2]> {
    let (n_units, n_samples) = (map.n_units(), inputs.n_steps());
    let (n_features, has_context) = (map.n_features(), map.context.is_some());
    let layout = RowLayout::from_total_len(
        accumulators.len(),
        n_units,
        n_features,
        inputs.has_missing,
        has_context,
    )?;

    let partition_len = MIN_PARTITION_LEN.max(MIN_SAMPLES_PER_UNIT * n_units);
    let partitions = inputs
        .sequences
        .split_into_partitions((n_samples / partition_len).clamp(1, MAX_PARTITIONS));
    // The first partition adds to `accumulators` directly.
    let mut partial_sums: Vec<f64> = allocate_zeroed((partitions.len() - 1) * accumulators.len())?;
    let mut errors = vec![[0.0; 2]; partitions.len()];
    // Threads that share a partition take different units, so each sum keeps the samples' order.
    let n_threads = n_threads.min(n_samples * layout.len / MIN_VALUES_PER_THREAD).max(1);
    let units_per_job = n_units.div_ceil(n_threads.div_ceil(partitions.len()));
    let n_accumulators = accumulators.len();
    let outputs = iter::once(&mut *accumulators).chain(partial_sums.chunks_mut(n_accumulators));
    let mut jobs = Vec::new();
    for ((sequences, values), errors) in partitions.into_iter().zip(outputs).zip(&mut errors) {
        let mut errors = Some(errors);
        for (job, values) in values.chunks_mut(units_per_job * layout.len).enumerate() {
            let slice = AccumulatorSlice { first_unit: job * units_per_job, layout, values };
            jobs.push((sequences.clone(), slice, errors.take()));
        }
    }
    run_jobs(jobs, n_threads, on_progress, &|(sequences, mut slice, errors), on_progress| {
        let steps = inputs.sequences.get_offset(sequences.start)
            ..inputs.sequences.get_offset(sequences.end);
        dispatch!(map.simd_level, simd => {
            if let Some(errors) = errors {
                *errors = sum_errors(inputs, steps.clone(), bmus, targets.angular.is_none());
            }
            if let Some(contexts) = &targets.contexts {
                add_contexts(map, contexts, inputs, sequences, bmus, &mut slice);
            }
            match &targets.angular {
                None => add_samples(inputs, steps, bmus, &mut slice),
                Some(angular) => add_directions(simd, angular, inputs, steps, bmus, &mut slice),
            }
        });
        report_progress(on_progress, 0)
    })?;

    partial_sums.chunks(n_accumulators).for_each(|sums| add_values(accumulators, sums));
    Ok(array::from_fn(|index| errors.iter().map(|errors| errors[index]).sum()))
}

/// Returns `[error_sum, weight_sum]` over `steps`. An error is `sqrt(d)` if `is_squared`, else `d`.
#[inline(always)]
fn sum_errors<T: Real>(
    samples: &InputBatch<T>,
    steps: Range<usize>,
    bmus: &[BmuMatch<T>],
    is_squared: bool,
) -> [f64; 2] {
    steps.fold([0.0; 2], |[error_sum, weight_sum], step| {
        let weight = samples.get_sample_weight(step);
        let distance = bmus[step].distance;
        let error = if is_squared { distance.sqrt() } else { distance };
        [error_sum + weight * error.into_f64(), weight_sum + weight]
    })
}

/// Adds each sample of `steps` to the accumulators of its BMU.
#[inline(always)]
fn add_samples<T: Real>(
    samples: &InputBatch<T>,
    steps: Range<usize>,
    bmus: &[BmuMatch<T>],
    accumulators: &mut AccumulatorSlice,
) {
    let context_start = accumulators.layout.context_start;
    for step in steps {
        let Some(row) = accumulators.get_row(bmus[step].index) else { continue };
        add_sample(
            &mut row[..context_start],
            samples.get_row(step),
            samples.get_sample_weight(step),
        );
    }
}

/// [`add_samples`] for the normalized samples. Those without a direction are skipped.
#[inline(always)]
fn add_directions<S: Simd, T: Real>(
    simd: S,
    (metric, weights): &(Metric<T>, Vec<T>),
    samples: &InputBatch<T>,
    steps: Range<usize>,
    bmus: &[BmuMatch<T>],
    accumulators: &mut AccumulatorSlice,
) {
    let (n_features, context_start) = (samples.n_features, accumulators.layout.context_start);
    let mut sample = vec![T::zero(); n_features];
    for step in steps {
        let bmu = bmus[step].index;
        if let Some(row) = accumulators.get_row(bmu)
            && metric.normalize_row(simd, samples.get_row(step), &mut sample)
        {
            if samples.has_missing && sample.iter().any(|value| value.is_nan()) {
                metric.align_incomplete_row(&mut sample, &weights[bmu * n_features..]);
            }
            add_sample(&mut row[..context_start], &sample, samples.get_sample_weight(step));
        }
    }
}

/// Adds `sample` to the feature sums and the sums of weights in `row`.
#[inline(always)]
fn add_sample<T: Real>(row: &mut [f64], sample: &[T], weight: f64) {
    let (sums, weight_sums) = row.split_at_mut(sample.len());
    if weight_sums.len() == sums.len() {
        for ((sum, weight_sum), value) in sums.iter_mut().zip(weight_sums).zip(sample) {
            *sum += if value.is_nan() { 0.0 } else { weight * value.into_f64() };
            *weight_sum += if value.is_nan() { 0.0 } else { weight };
        }
    } else {
        for (sum, value) in sums.iter_mut().zip(sample) {
            *sum += weight * value.into_f64();
        }
        weight_sums[0] += weight;
    }
}

/// Adds the context of each step to the accumulators of its BMU. `contexts` is the result of
/// [`Map::export_next_contexts`].
#[inline(always)]
fn add_contexts<T: Real>(
    map: &Map<T>,
    contexts: &[T],
    samples: &InputBatch<T>,
    sequences: Range<usize>,
    bmus: &[BmuMatch<T>],
    accumulators: &mut AccumulatorSlice,
) {
    let (n_features, layout) = (samples.n_features, accumulators.layout);
    for sequence in sequences {
        for (position, step) in samples.sequences.get_step_range(sequence).enumerate() {
            let weight =
                samples.get_sample_weight(step) * map.get_context_scale(position).into_f64();
            let Some(row) = accumulators.get_row(bmus[step].index) else { continue };
            let (sums, weight_sum) = row[layout.context_start..].split_at_mut(n_features);
            // The first context is zero.
            if position > 0 {
                let bmu = bmus[step - 1].index;
                for (sum, value) in sums.iter_mut().zip(&contexts[bmu * n_features..]) {
                    *sum += weight * value.into_f64();
                }
            }
            weight_sum[0] += weight;
        }
    }
}
