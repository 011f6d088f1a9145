//! The inference loop, generic over the input format and the output reducer.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::InferenceState;
use super::interleaver::{ScheduledStep, SequenceInterleaver};
use super::reducers::{OutputReducer, StepResult};
use crate::codebook::{Map, SequenceState};
use crate::data::SequenceLayout;
use crate::metric::BLOCK_SIZE;
use crate::simd::{BmuMatch, CacheLine, Real};
use crate::support::{ProgressCallback, Result, allocate_zeroed, check_length, report_progress};

/// Up to [`BLOCK_SIZE`] scheduled steps, and the buffers for their results.
pub(super) struct Block<'a, T: Real> {
    pub steps: &'a [ScheduledStep],
    /// Whether there are [`BLOCK_SIZE`] steps and `steps[i].slot == i`.
    pub uses_all_slots: bool,
    /// Whether the reducer needs only the BMUs.
    pub bmu_only: bool,
    /// Indexed by slot.
    pub states: &'a mut [InferenceState<T>],
    pub matches: &'a mut [BmuMatch<T>; BLOCK_SIZE],
    /// Shape `(steps.len(), n_tiles)`.
    pub input_terms: &'a mut [CacheLine<T>],
}

/// The buffer of a [`Block`] that a [`BlockEvaluator`] has filled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockOutput {
    /// The BMUs. Valid only if `bmu_only` is set and the steps are in distinct slots.
    Matches,
    /// `‖s - w‖²`, the only term that can be computed before the previous BMU is known.
    InputTerms,
}

/// The part of inference that depends on the input format.
pub(super) trait BlockEvaluator<T: Real> {
    /// Returns the number of steps in the next block, given `n_active` occupied slots.
    #[inline(always)]
    fn get_block_size(&self, _n_active: usize) -> usize {
        BLOCK_SIZE
    }

    fn evaluate_block<S: Simd>(&mut self, simd: S, map: &Map<T>, block: Block<T>) -> BlockOutput;
}

/// A range of sequences to process on one thread, and its part of the output.
pub(super) struct InferenceJob<'a, T: Real, R: OutputReducer<T>> {
    pub map: &'a Map<T>,
    pub reducer: R,
    pub layout: SequenceLayout<'a>,
    pub sequences: Range<usize>,
    pub output: &'a mut [R::Item],
}

impl<'a, T: Real, R: OutputReducer<T>> InferenceJob<'a, T, R> {
    /// Creates a job for all sequences, and checks the length of `output`.
    pub fn new(
        map: &'a Map<T>,
        reducer: R,
        layout: SequenceLayout<'a>,
        output: &'a mut [R::Item],
    ) -> Result<Self> {
        let n_rows = Self::get_output_row(layout, layout.len());
        check_length("output", output.len(), n_rows * reducer.get_row_len(map.n_units()))?;
        Ok(Self { map, reducer, layout, sequences: 0..layout.len(), output })
    }

    /// Splits a job from [`Self::new`] into jobs of at least `min_steps` steps, except the last.
    pub fn split_into_chunks(self, min_steps: usize) -> Vec<Self> {
        let Self { map, reducer, layout, mut output, .. } = self;
        let create_job = |sequences: Range<usize>| {
            let n_rows = Self::get_output_row(layout, sequences.end)
                - Self::get_output_row(layout, sequences.start);
            let output_len = n_rows * reducer.get_row_len(map.n_units());
            let (chunk, remainder) = std::mem::take(&mut output).split_at_mut(output_len);
            output = remainder;
            Self { map, reducer, layout, sequences, output: chunk }
        };
        layout.split_into_chunks(min_steps).map(create_job).collect()
    }

    /// Returns the first row of `sequence` in the complete output.
    fn get_output_row(layout: SequenceLayout, sequence: usize) -> usize {
        if R::PER_SEQUENCE { sequence } else { layout.get_offset(sequence) }
    }

    /// Evaluates every step of the job's sequences, and reduces the results into its output.
    #[inline(always)]
    pub fn process_sequences<S: Simd>(
        self,
        simd: S,
        mut evaluator: impl BlockEvaluator<T>,
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let Self { map, reducer, layout, sequences, output } = self;
        let (n_tiles, row_len) = (map.tiling.n_tiles(), reducer.get_row_len(map.n_units()));
        let first_row = Self::get_output_row(layout, sequences.start);
        let mut interleaver = SequenceInterleaver::new(layout, sequences);
        let states = (0..interleaver.n_active()).map(|_| InferenceState::new(map));
        let mut states = states.collect::<Result<Vec<_>>>()?;
        let mut input_terms = allocate_zeroed(BLOCK_SIZE.min(layout.n_steps) * n_tiles)?;
        let mut matches = [BmuMatch { index: 0, distance: T::zero() }; BLOCK_SIZE];
        let mut step_buffer = [ScheduledStep::default(); BLOCK_SIZE];
        let mut blocks_until_report = 0;
        while let n_active @ 1.. = interleaver.n_active() {
            if blocks_until_report == 0 {
                report_progress(on_progress, 0)?;
                blocks_until_report = map.estimate_steps_per_chunk().div_ceil(BLOCK_SIZE);
            }
            blocks_until_report -= 1;

            let block_size = evaluator.get_block_size(n_active);
            let steps = interleaver.schedule_steps(block_size, &mut step_buffer);
            let block = Block {
                steps,
                uses_all_slots: n_active == BLOCK_SIZE,
                bmu_only: R::N_MATCHES == Some(1),
                states: &mut states,
                matches: &mut matches,
                input_terms: &mut input_terms,
            };
            let block_output = evaluator.evaluate_block(simd, map, block);

            for (position, step) in steps.iter().enumerate() {
                let state = &mut states[step.slot];
                let (mut bmu, mut distances) = (matches[position], &mut [][..]);
                if block_output == BlockOutput::InputTerms {
                    distances = &mut input_terms[position * n_tiles..][..n_tiles];
                    bmu = state.find_bmu(simd, map, distances);
                }
                let ends_sequence = step.ends_sequence();
                state.sequence.advance(bmu.index);
                if ends_sequence {
                    state.sequence = SequenceState::default();
                }
                let (tiling, reducer_state) = (&map.tiling, &mut state.reducer_state);
                let result = StepResult {
                    tiling,
                    distances,
                    bmu,
                    second_bmu: None,
                    ends_sequence,
                    reducer_state,
                };
                let row = if R::PER_SEQUENCE { step.sequence } else { step.index } - first_row;
                reducer.reduce_step(simd, result, &mut output[row * row_len..][..row_len]);
            }
        }
        Ok(())
    }
}
