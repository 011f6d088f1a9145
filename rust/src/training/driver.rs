//! The online training loop, shared by exhaustive, deferred and mirror training.

use super::{ErrorCurve, OnlineTrainer, TrainingSchedule};
use crate::codebook::{FLUSH_INTERVAL, Map, SequenceState};
use crate::data::{SampledStep, SamplingOptions, SequenceLayout, StepSampler};
use crate::simd::Real;
use crate::support::{ProgressCallback, Result, report_progress};

/// Trains for `sampling.n_steps` steps in chunks, and reports progress after each chunk.
///
/// `train_chunk(map, trainer, sampler, max_steps)` trains on 1 to `max_steps` steps, and returns
/// their number. The weights are current on return, even if `on_progress` cancels the call.
pub(super) fn train_in_chunks<T: Real>(
    map: &mut Map<T>,
    sequences: SequenceLayout,
    schedule: &TrainingSchedule,
    sampling: SamplingOptions,
    on_progress: &mut ProgressCallback,
    mut train_chunk: impl FnMut(&mut Map<T>, &mut OnlineTrainer<T>, &mut StepSampler, u64) -> u64,
) -> Result<ErrorCurve> {
    let mut sampler = StepSampler::new(sequences, sampling)?;
    let mut trainer = OnlineTrainer::new(map, *schedule, sampling.first_step)?;
    let (mut n_completed, mut result) = (0, Ok(()));
    while n_completed < sampling.n_steps && result.is_ok() {
        let steps_until_flush = FLUSH_INTERVAL - trainer.step_counter % FLUSH_INTERVAL;
        let max_steps = steps_until_flush.min(sampling.n_steps - n_completed);
        n_completed += train_chunk(map, &mut trainer, &mut sampler, max_steps);
        trainer.flush_weights_if_due(map);
        result = report_progress(on_progress, n_completed);
    }
    trainer.flush_update(map);
    result.map(|()| trainer.error_curve)
}

/// Calls `train_step(trainer, row_index)` for each of `steps`, and resets the context at the start
/// of each sequence.
#[inline(always)]
pub(super) fn train_steps<T: Real>(
    trainer: &mut OnlineTrainer<T>,
    steps: impl Iterator<Item = SampledStep>,
    mut train_step: impl FnMut(&mut OnlineTrainer<T>, usize),
) {
    for step in steps {
        if step.starts_sequence {
            trainer.sequence = SequenceState::default();
        }
        train_step(trainer, step.index);
    }
}
