//! Inference on dense input rows.

use fearless_simd::{dispatch, prelude::*};

use super::job::{Block, BlockEvaluator, BlockOutput, InferenceJob};
use super::reducers::OutputReducer;
use crate::codebook::Map;
use crate::data::InputBatch;
use crate::metric::{BLOCK_SIZE, compute_distances};
use crate::search::{BoundingSpheres, PrunedSearch, PruningPolicy, SearchIndices, find_block_bmus};
use crate::simd::{CacheLine, Real};
use crate::support::{Error, ProgressCallback, Result, run_jobs};

/// Several jobs per thread balance the load.
const JOBS_PER_THREAD: usize = 8;

impl<T: Real> Map<T> {
    /// Finds the BMU of every step of `inputs`, and writes the output of `reducer`.
    ///
    /// `output` is row-major, with the shape that `reducer` documents. It is bitwise identical for
    /// any `n_threads`.
    pub fn run_inference<R: OutputReducer<T>>(
        &self,
        reducer: R,
        inputs: &InputBatch<T>,
        output: &mut [R::Item],
        n_threads: usize,
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        self.check_n_features("inputs", inputs.n_features)?;
        let job = InferenceJob::new(self, reducer, inputs.sequences, output)?;
        let n_jobs = if n_threads > 1 { n_threads.saturating_mul(JOBS_PER_THREAD) } else { 1 };
        let min_steps = (self.estimate_steps_per_chunk() / 4).max(1);
        let jobs = job.split_into_chunks(
            inputs.n_steps().div_ceil(n_jobs).max(min_steps).next_multiple_of(2 * BLOCK_SIZE),
        );

        if let (None, Some(n_matches)) = (&self.context, R::N_MATCHES) {
            let indices = SearchIndices::new(self, inputs, None, n_matches)?;
            let run_job = |job: InferenceJob<T, R>, on_progress: &mut ProgressCallback| {
                job.process_rows(inputs, &indices, on_progress)
            };
            return run_jobs(jobs, n_threads, on_progress, &run_job);
        }
        let policy = PruningPolicy::for_inference(self, inputs).filter(|_| R::N_MATCHES == Some(1));
        let spheres = policy.map(|_| BoundingSpheres::from_map(self)).transpose()?;
        let run_job = |job: InferenceJob<T, R>, on_progress: &mut ProgressCallback| {
            let search = spheres
                .as_ref()
                .map(|spheres| PrunedSearch::new(self, spheres, inputs.has_missing));
            let evaluator = DenseEvaluator { inputs, pruning: policy.zip(search.transpose()?) };
            dispatch!(self.simd_level, simd => job.process_sequences(simd, evaluator, on_progress))
        };
        run_jobs(jobs, n_threads, on_progress, &run_job)
    }

    /// [`Self::run_inference`] on row-major `values`, which it validates while they are in the
    /// CPU cache. That saves a pass over memory.
    ///
    /// Returns `false` for a Merge SOM, for a reducer that needs all distances, and if a value is
    /// NaN or invalid. The caller must then create an [`InputBatch`], which reports the first one.
    pub fn try_run_inference<R: OutputReducer<T>>(
        &self,
        reducer: R,
        values: &[T],
        output: &mut [R::Item],
        n_threads: usize,
        on_progress: &mut ProgressCallback,
    ) -> Result<bool> {
        if self.context.is_some() || R::N_MATCHES.is_none() {
            return Ok(false);
        }
        let inputs = InputBatch::new_unchecked(values, self.n_features())?;
        match self.run_inference(reducer, &inputs, output, n_threads, on_progress) {
            Err(Error::InvalidValue { .. }) => Ok(false),
            result => result.map(|()| true),
        }
    }
}

/// Evaluates each block with the fastest search that applies to it.
struct DenseEvaluator<'a, T: Real> {
    inputs: &'a InputBatch<'a, T>,
    pruning: Option<(PruningPolicy, PrunedSearch<'a, T>)>,
}

impl<T: Real> BlockEvaluator<T> for DenseEvaluator<'_, T> {
    #[inline(always)]
    fn get_block_size(&self, n_active: usize) -> usize {
        match &self.pruning {
            // The pruned search needs every previous BMU, so it takes one step per sequence.
            Some((policy, _)) if policy.should_prune() => n_active,
            _ => BLOCK_SIZE,
        }
    }

    #[inline(always)]
    fn evaluate_block<S: Simd>(&mut self, simd: S, map: &Map<T>, block: Block<T>) -> BlockOutput {
        let Block { steps, uses_all_slots, bmu_only, states, matches, input_terms } = block;
        let (n_steps, has_missing) = (steps.len(), self.inputs.has_missing);
        let mut rows: [&[T]; BLOCK_SIZE] = [&[]; BLOCK_SIZE];
        for (row, step) in rows.iter_mut().zip(steps) {
            *row = self.inputs.get_row(step.index);
        }

        if bmu_only && let Some((policy, search)) = &mut self.pruning {
            if policy.should_prune() {
                let sequences = steps.iter().map(|step| states[step.slot].sequence);
                let n_tiles = search.find_bmus(simd, &rows[..n_steps], sequences, matches);
                policy.record_pruned_steps(n_steps as u64, n_tiles);
                return BlockOutput::Matches;
            }
            policy.consume_backoff(map, n_steps as u64);
        }

        if bmu_only && uses_all_slots && !has_missing {
            let mut context_terms: [&[CacheLine<T>]; BLOCK_SIZE] = [&[]; BLOCK_SIZE];
            if let Some(context) = &map.context {
                for (terms, state) in context_terms.iter_mut().zip(states) {
                    *terms = state.get_context_terms(simd, map, context);
                }
            }
            find_block_bmus(simd, map, &rows, &context_terms, matches);
            return BlockOutput::Matches;
        }

        compute_distances(simd, map.weights.as_view(), &rows[..n_steps], has_missing, input_terms);
        BlockOutput::InputTerms
    }
}
