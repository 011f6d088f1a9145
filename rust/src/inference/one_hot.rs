//! Inference on one-hot inputs, each given by the index of its nonzero feature.

use fearless_simd::{dispatch, prelude::*};

use super::job::{Block, BlockEvaluator, BlockOutput, InferenceJob};
use super::reducers::OutputReducer;
use crate::codebook::{Map, OneHotScaling};
use crate::data::SequenceLayout;
use crate::simd::Real;
use crate::support::{ProgressCallback, Result, check_index};

impl<T: Real> Map<T> {
    /// [`Self::run_inference`] for one-hot inputs, on one thread. In the mirror system, this is
    /// F5's response to STSp's BMUs without motor input.
    ///
    /// `hot_indices` has shape `(n_steps,)` and values below `n_features`. Sequence `i` is steps
    /// `sequence_offsets[i]..sequence_offsets[i + 1]`.
    pub fn run_one_hot_inference<R: OutputReducer<T>>(
        &self,
        reducer: R,
        hot_indices: &[usize],
        sequence_offsets: &[usize],
        output: &mut [R::Item],
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let layout = SequenceLayout::new("hot_indices", Some(sequence_offsets), hot_indices.len())?;
        check_hot_indices("hot_indices", hot_indices, self.n_features())?;
        let job = InferenceJob::new(self, reducer, layout, output)?;
        let evaluator = OneHotEvaluator { hot_indices, scaling: OneHotScaling::new(self)? };
        dispatch!(self.simd_level, simd => job.process_sequences(simd, evaluator, on_progress))
    }
}

/// Requires every index to be below `n_features`.
pub(crate) fn check_hot_indices(name: &str, indices: &[usize], n_features: usize) -> Result<()> {
    indices.iter().try_for_each(|&index| check_index(name, index, n_features))
}

struct OneHotEvaluator<'a, T: Real> {
    hot_indices: &'a [usize],
    scaling: OneHotScaling<T>,
}

impl<T: Real> BlockEvaluator<T> for OneHotEvaluator<'_, T> {
    #[inline(always)]
    fn evaluate_block<S: Simd>(&mut self, simd: S, map: &Map<T>, block: Block<T>) -> BlockOutput {
        let rows = block.input_terms.chunks_mut(map.tiling.n_tiles());
        for (step, row) in block.steps.iter().zip(rows) {
            let hot_index = self.hot_indices[step.index];
            for (tile, line) in row.iter_mut().enumerate() {
                line.store(self.scaling.compute_distances(simd, &map.weights, tile, hot_index));
            }
        }
        BlockOutput::InputTerms
    }
}
