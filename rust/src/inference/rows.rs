//! The inference loop of a plain SOM, for reducers that need only the best matches.

use fearless_simd::dispatch;

use super::job::InferenceJob;
use super::reducers::{OutputReducer, StepResult};
use crate::data::InputBatch;
use crate::search::{ROWS_PER_BLOCK, RowSearch, SearchIndices};
use crate::simd::{BestMatches, Real};
use crate::support::{ProgressCallback, Result, report_progress};

impl<T: Real, R: OutputReducer<T>> InferenceJob<'_, T, R> {
    /// Searches the job's steps as independent rows, and reduces the results into its output.
    pub fn process_rows(
        self,
        inputs: &InputBatch<T>,
        indices: &SearchIndices<T>,
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let Self { map, reducer, layout, sequences, output } = self;
        let values =
            inputs.get_rows(layout.get_offset(sequences.start)..layout.get_offset(sequences.end));
        let blocks = values.chunks(ROWS_PER_BLOCK * inputs.n_features);
        let blocks_per_report = map.estimate_steps_per_chunk().div_ceil(ROWS_PER_BLOCK);
        let mut search = RowSearch::new(indices)?;
        let mut rows: [&[T]; ROWS_PER_BLOCK] = [&[]; ROWS_PER_BLOCK];
        let mut matches = [BestMatches::default(); ROWS_PER_BLOCK];
        for (block, (values, output)) in blocks.zip(output.chunks_mut(ROWS_PER_BLOCK)).enumerate() {
            if block.is_multiple_of(blocks_per_report) {
                report_progress(on_progress, 0)?;
            }
            let (rows, matches) = (&mut rows[..output.len()], &mut matches[..output.len()]);
            inputs.check_deferred_values(values)?;
            rows.iter_mut()
                .zip(values.chunks_exact(inputs.n_features))
                .for_each(|(row, values)| *row = values);
            search.find_matches(rows, matches)?;
            dispatch!(map.simd_level, simd => {
                for (&[bmu, second_bmu], row) in matches.iter().zip(output.chunks_mut(1)) {
                    let result = StepResult {
                        tiling: &map.tiling,
                        distances: &mut [],
                        bmu,
                        second_bmu: Some(second_bmu),
                        ends_sequence: true,
                        reducer_state: &mut Vec::new(),
                    };
                    reducer.reduce_step(simd, result, row);
                }
            });
        }
        Ok(())
    }
}
