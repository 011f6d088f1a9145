//! The order in which online training visits the data.

use std::ops::Range;

use super::SequenceLayout;
use crate::support::{Result, allocate_zeroed};

/// Longer sequences are split if [`SamplingOptions::segment_len`] is set.
const MAX_UNSEGMENTED_LEN: usize = 1000;

/// How many steps an online training call samples, and in what order.
#[derive(Clone, Copy, Debug)]
pub struct SamplingOptions {
    /// The initial value of the schedule's step counter.
    pub first_step: u64,
    /// The number of steps to sample. The data repeats for as many epochs as that takes.
    pub n_steps: u64,
    /// If set, sequences are shuffled in each epoch. Steps within a sequence stay in order.
    pub shuffle_seed: Option<u64>,
    /// If set with `shuffle_seed`, sequences of over 1000 steps are shuffled in segments of this
    /// mean length, each of which starts a new context. Otherwise the map forgets their early steps.
    pub segment_len: Option<usize>,
}

impl SamplingOptions {
    /// Samples `n_steps` steps without shuffling, from the start of the schedule.
    pub fn sequential(n_steps: u64) -> Self {
        Self { first_step: 0, n_steps, shuffle_seed: None, segment_len: None }
    }
}

/// One step drawn by a [`StepSampler`].
#[derive(Clone, Copy, Default)]
pub(crate) struct SampledStep {
    /// The row index in the input batch.
    pub index: usize,
    pub starts_sequence: bool,
}

/// The order of the sequences within an epoch.
enum EpochOrder {
    Sequential,
    Shuffled { rng: fastrand::Rng, permutation: Vec<usize> },
    Segmented { rng: fastrand::Rng, mean_len: usize, segments: Vec<Range<usize>> },
}

/// Samples sequences or segments without replacement in each epoch, and yields their steps in order.
pub(crate) struct StepSampler<'a> {
    sequences: SequenceLayout<'a>,
    order: EpochOrder,
    /// The number of sequences or segments started in this epoch.
    n_started: usize,
    /// The steps of the current sequence that have not been sampled yet.
    remaining_steps: Range<usize>,
}

impl<'a> StepSampler<'a> {
    pub fn new(sequences: SequenceLayout<'a>, options: SamplingOptions) -> Result<Self> {
        let is_long = |sequence| sequences.get_step_range(sequence).len() > MAX_UNSEGMENTED_LEN;
        let order = match (options.shuffle_seed.map(fastrand::Rng::with_seed), options.segment_len)
        {
            (None, _) => EpochOrder::Sequential,
            (Some(rng), Some(mean_len)) if (0..sequences.len()).any(is_long) => {
                let mean_len = mean_len.clamp(2, MAX_UNSEGMENTED_LEN);
                EpochOrder::Segmented { rng, mean_len, segments: Vec::new() }
            }
            (Some(rng), _) => {
                let mut permutation = allocate_zeroed(sequences.len())?;
                permutation.iter_mut().zip(0..).for_each(|(entry, sequence)| *entry = sequence);
                EpochOrder::Shuffled { rng, permutation }
            }
        };
        Ok(Self { sequences, order, n_started: 0, remaining_steps: 0..0 })
    }

    /// Yields the next `n_steps` steps, continuing across epochs.
    #[inline(always)]
    pub fn sample_steps(&mut self, n_steps: u64) -> impl Iterator<Item = SampledStep> {
        (0..n_steps).map(
            #[inline(always)]
            |_| self.sample_step(),
        )
    }

    #[inline(always)]
    fn sample_step(&mut self) -> SampledStep {
        let starts_sequence = self.remaining_steps.is_empty();
        if starts_sequence {
            self.remaining_steps = self.sample_sequence();
        }
        let index = self.remaining_steps.start;
        self.remaining_steps.start += 1;
        SampledStep { index, starts_sequence }
    }

    /// Returns the steps of the next sequence or segment.
    #[inline(always)]
    fn sample_sequence(&mut self) -> Range<usize> {
        let (sequences, index) = (self.sequences, self.n_started);
        let (steps, epoch_len) = match &mut self.order {
            EpochOrder::Sequential => (sequences.get_step_range(index), sequences.len()),
            EpochOrder::Shuffled { rng, permutation } => {
                (sequences.get_step_range(draw_item(permutation, index, rng)), sequences.len())
            }
            EpochOrder::Segmented { rng, mean_len, segments } => {
                if index == 0 {
                    *segments = split_into_segments(sequences, *mean_len, rng);
                }
                (draw_item(segments, index, rng), segments.len())
            }
        };
        self.n_started = if index + 1 == epoch_len { 0 } else { index + 1 };
        steps
    }
}

/// Runs iteration `index` of a Fisher-Yates shuffle, and returns the item that it selects.
#[inline(always)]
fn draw_item<Item: Clone>(items: &mut [Item], index: usize, rng: &mut fastrand::Rng) -> Item {
    items.swap(index, rng.usize(index..items.len()));
    items[index].clone()
}

/// Returns the short sequences whole, and the long ones in segments.
///
/// The bounds are random in each epoch, so that no step or phase of a period always lacks a context.
#[cold]
fn split_into_segments(
    sequences: SequenceLayout,
    mean_len: usize,
    rng: &mut fastrand::Rng,
) -> Vec<Range<usize>> {
    let mut segments = Vec::new();
    for sequence in 0..sequences.len() {
        let Range { mut start, end } = sequences.get_step_range(sequence);
        let is_long = end - start > MAX_UNSEGMENTED_LEN;
        while is_long && end - start > mean_len * 3 / 2 {
            let len = rng.usize(mean_len / 2..=mean_len * 3 / 2);
            segments.push(start..start + len);
            start += len;
        }
        segments.push(start..end);
    }
    segments
}
