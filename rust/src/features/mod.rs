//! Fixed-length `f32` features of whole sequences, for classification and regression.

mod intervals;
mod pooled_map;

pub use intervals::{Interval, IntervalStatistics};
pub use pooled_map::PooledMap;

use crate::data::InputBatch;
use crate::support::{ProgressCallback, Result, check_length, report_progress, run_jobs};

/// Several jobs per thread balance the load.
const JOBS_PER_THREAD: usize = 4;
/// The number of steps that amortizes the start of a job.
const MIN_JOB_STEPS: usize = 512;

/// A function from a sequence to a fixed number of features.
pub trait FeatureExtractor: Sync {
    /// Buffers that are reused across sequences.
    #[doc(hidden)]
    type Workspace;

    /// The number of features per sequence, which is positive.
    fn n_outputs(&self) -> usize;

    /// Also checks that the extractor can read sequences of `n_channels`.
    #[doc(hidden)]
    fn create_workspace(&self, n_channels: usize) -> Result<Self::Workspace>;

    /// Writes the features of one `sequence` of shape `(n_steps, n_channels)`.
    #[doc(hidden)]
    fn write_features(
        &self,
        sequence: &[f32],
        n_channels: usize,
        workspace: &mut Self::Workspace,
        output: &mut [f32],
    );
}

/// Writes a row of `output` per sequence of `inputs`: the features of each extractor in turn.
///
/// A row depends only on its sequence, so it is bitwise identical for any batch and `n_threads`.
pub fn extract_features<E: FeatureExtractor>(
    extractors: &[E],
    inputs: &InputBatch<f32>,
    mut output: &mut [f32],
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let row_len: usize = extractors.iter().map(E::n_outputs).sum();
    check_length("output", output.len(), inputs.n_sequences().saturating_mul(row_len))?;
    let n_jobs = if n_threads > 1 { n_threads.saturating_mul(JOBS_PER_THREAD) } else { 1 };
    let min_steps = inputs.n_steps().div_ceil(n_jobs).max(MIN_JOB_STEPS);
    let jobs = inputs.sequences.split_into_chunks(min_steps).map(|sequences| {
        let rows = output.split_off_mut(..sequences.len() * row_len).unwrap_or_default();
        (sequences, rows)
    });
    run_jobs(jobs.collect(), n_threads, on_progress, &|(sequences, rows), on_progress| {
        let mut start = 0;
        for extractor in extractors {
            report_progress(on_progress, 0)?;
            let mut workspace = extractor.create_workspace(inputs.n_features)?;
            for (sequence, row) in sequences.clone().zip(rows.chunks_exact_mut(row_len)) {
                let values = inputs.get_rows(inputs.sequences.get_step_range(sequence));
                let features = &mut row[start..][..extractor.n_outputs()];
                extractor.write_features(values, inputs.n_features, &mut workspace, features);
            }
            start += extractor.n_outputs();
        }
        Ok(())
    })
}
