//! Online training (the Kohonen rule) on dense inputs.

use fearless_simd::{dispatch, prelude::*};

use super::deferred::DeferredTrainer;
use super::driver::{train_in_chunks, train_steps};
use super::{ErrorCurve, OnlineTrainer, TrainingSchedule};
use crate::codebook::Map;
use crate::data::{InputBatch, SampledStep, SamplingOptions, StepSampler};
use crate::search::PruningPolicy;
use crate::simd::{Real, prefetch_ends};
use crate::support::{ProgressCallback, Result};

/// The number of steps that are sampled ahead, so that the cache misses of their rows overlap.
const PREFETCH_STEPS: usize = 32;

impl<T: Real> Map<T> {
    /// Trains by Eq. 1-4, with one update per step, and returns the errors per schedule stage.
    ///
    /// If `on_progress` cancels the call, the map keeps the updates of the completed steps.
    pub fn train_online(
        &mut self,
        inputs: &InputBatch<T>,
        schedule: &TrainingSchedule,
        sampling: SamplingOptions,
        on_progress: &mut ProgressCallback,
    ) -> Result<ErrorCurve> {
        self.check_n_features("inputs", inputs.n_features)?;
        let mut pruning = match PruningPolicy::for_training(self, inputs, sampling.n_steps) {
            Some(policy) => Some((policy, DeferredTrainer::new(self)?)),
            None => None,
        };
        let train_chunk = |map: &mut Self,
                           trainer: &mut OnlineTrainer<T>,
                           sampler: &mut StepSampler,
                           max_steps: u64| {
            if let Some((policy, deferred)) = &mut pruning
                && policy.should_prune()
            {
                let (n_steps, n_tiles) = dispatch!(map.simd_level, simd => {
                    deferred.train_block(simd, map, trainer, sampler, inputs, max_steps)
                });
                policy.record_pruned_steps(n_steps, n_tiles);
                return n_steps;
            }
            let mut n_steps = max_steps.min(map.estimate_steps_per_chunk() as u64);
            if let Some((policy, _)) = &mut pruning {
                n_steps = policy.consume_backoff(map, n_steps);
            }
            let steps = sampler.sample_steps(n_steps);
            if inputs.has_missing {
                dispatch!(map.simd_level, simd => {
                    train_exhaustive::<_, T, true>(simd, map, trainer, inputs, steps)
                });
            } else {
                dispatch!(map.simd_level, simd => {
                    train_exhaustive::<_, T, false>(simd, map, trainer, inputs, steps)
                });
            }
            n_steps
        };
        train_in_chunks(self, inputs.sequences, schedule, sampling, on_progress, train_chunk)
    }
}

/// Trains on `steps` with the exhaustive search.
#[inline(always)]
fn train_exhaustive<S: Simd, T: Real, const MISSING: bool>(
    simd: S,
    map: &mut Map<T>,
    trainer: &mut OnlineTrainer<T>,
    inputs: &InputBatch<T>,
    mut steps: impl Iterator<Item = SampledStep>,
) {
    let mut block = [SampledStep::default(); PREFETCH_STEPS];
    loop {
        let mut n_steps = 0;
        for (entry, step) in block.iter_mut().zip(steps.by_ref()) {
            *entry = step;
            n_steps += 1;
            prefetch_ends(simd, inputs.get_row(step.index));
        }
        if n_steps == 0 {
            break;
        }
        train_steps(
            trainer,
            block[..n_steps].iter().copied(),
            #[inline(always)]
            |trainer, step| {
                let (input, sample_weight) = (inputs.get_row(step), inputs.get_sample_weight(step));
                trainer.train_step::<S, MISSING>(simd, map, input, sample_weight);
            },
        );
    }
}
