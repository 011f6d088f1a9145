//! The outputs of inference with any metric, and their division into jobs of rows.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::codebook::Tiling;
use crate::metric::{BLOCK_SIZE, Metric};
use crate::search::find_second_bmu;
use crate::simd::{BestMatches, BmuMatch, CacheLine, Real, find_argmin};
use crate::support::{
    ProgressCallback, Result, allocate_zeroed, check_length, report_progress, run_jobs,
};

/// Several jobs per thread balance the load.
const JOBS_PER_THREAD: usize = 8;

/// The buffer that inference fills, which selects the result.
pub enum MetricOutput<'a, T> {
    /// The BMU and its distance `d`. Shape `(n_steps,)`.
    Matches(&'a mut [BmuMatch<T>]),
    /// Whether the first and second BMUs are not adjacent. Shape `(n_steps,)`.
    TopographicErrors(&'a mut [bool]),
    /// The distance `d` to every unit. Shape `(n_steps, n_units)`.
    Distances(&'a mut [T]),
}

/// A range of rows to process on one thread, and its part of the output.
pub(super) struct RowJob<'a, T> {
    pub rows: Range<usize>,
    output: MetricOutput<'a, T>,
    /// The number of rows between progress reports.
    rows_per_chunk: usize,
}

type JobRunner<'a, T> = dyn Fn(RowJob<T>, &mut ProgressCallback) -> Result<()> + Sync + 'a;

impl<T: Real> MetricOutput<'_, T> {
    /// The number of best matches that the output needs, or `None` if it needs all distances.
    pub(super) fn count_matches(&self) -> Option<usize> {
        match self {
            Self::Matches(_) => Some(1),
            Self::TopographicErrors(_) => Some(2),
            Self::Distances(_) => None,
        }
    }

    /// Checks the length of the output, and calls `run_job` on ranges that cover its rows.
    /// `rows_per_chunk` rows take about a millisecond.
    pub(super) fn run_row_jobs(
        &mut self,
        [n_rows, n_units]: [usize; 2],
        rows_per_chunk: usize,
        n_threads: usize,
        on_progress: &mut ProgressCallback,
        run_job: &JobRunner<T>,
    ) -> Result<()> {
        let n_jobs = if n_threads > 1 { n_threads.saturating_mul(JOBS_PER_THREAD) } else { 1 };
        let job_len = n_rows.div_ceil(n_jobs).max(rows_per_chunk / 4).next_multiple_of(BLOCK_SIZE);
        let outputs: Vec<_> = match self {
            Self::Matches(output) => {
                check_length("output", output.len(), n_rows)?;
                output.chunks_mut(job_len).map(MetricOutput::Matches).collect()
            }
            Self::TopographicErrors(output) => {
                check_length("output", output.len(), n_rows)?;
                output.chunks_mut(job_len).map(MetricOutput::TopographicErrors).collect()
            }
            Self::Distances(output) => {
                check_length("output", output.len(), n_rows * n_units)?;
                output.chunks_mut(job_len * n_units).map(MetricOutput::Distances).collect()
            }
        };
        let jobs = (0..).step_by(job_len).zip(outputs).map(|(start, output)| RowJob {
            rows: start..n_rows.min(start + job_len),
            output,
            rows_per_chunk,
        });
        run_jobs(jobs.collect(), n_threads, on_progress, run_job)
    }
}

impl<T: Real> RowJob<'_, T> {
    /// Calls `process_block` on consecutive ranges of at most `block_len` rows.
    #[inline(always)]
    pub fn process_blocks(
        mut self,
        block_len: usize,
        on_progress: &mut ProgressCallback,
        mut process_block: impl FnMut(&mut Self, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        for chunk in split_range(self.rows.clone(), self.rows_per_chunk.next_multiple_of(block_len))
        {
            report_progress(on_progress, 0)?;
            split_range(chunk, block_len).try_for_each(|block| process_block(&mut self, block))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write_matches(&mut self, tiling: &Tiling<T>, row: usize, matches: BestMatches<T>) {
        let (index, [bmu, second_bmu]) = (row - self.rows.start, matches);
        match &mut self.output {
            MetricOutput::Matches(output) => output[index] = bmu,
            MetricOutput::TopographicErrors(output) => {
                output[index] = tiling.lattice.is_topographic_error(bmu.index, second_bmu.index);
            }
            MetricOutput::Distances(_) => {}
        }
    }

    /// Reduces `distances`, of shape `(rows.len(), n_tiles)`, and returns whether every minimum is
    /// finite.
    fn write_distances(
        &mut self,
        tiling: &Tiling<T>,
        rows: Range<usize>,
        distances: &mut [CacheLine<T>],
    ) -> bool {
        let (n_units, mut is_finite) = (tiling.lattice.n_units(), true);
        dispatch!(Level::new(), simd => {
            for (row, distances) in rows.zip(distances.chunks_mut(tiling.n_tiles())) {
                let mut matches = [find_argmin(simd, distances, &tiling.lane_indices); 2];
                is_finite &= matches[0].distance.is_finite();
                if let MetricOutput::Distances(output) = &mut self.output {
                    let start = (row - self.rows.start) * n_units;
                    tiling.copy_in_unit_order(distances, &mut output[start..][..n_units]);
                } else if let MetricOutput::TopographicErrors(_) = self.output {
                    matches[1] = find_second_bmu(simd, tiling, distances, matches[0]);
                }
                self.write_matches(tiling, row, matches);
            }
        });
        is_finite
    }
}

fn split_range(range: Range<usize>, max_len: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(max_len).map(move |start| start..range.end.min(start + max_len))
}

/// Writes the distances of up to [`BLOCK_SIZE`] rows to a buffer of shape `(n_rows, n_tiles)`.
type BlockKernel<'a, T> = dyn FnMut(Range<usize>, &mut [CacheLine<T>]) -> Result<()> + 'a;

/// Runs `job` by an exhaustive search.
pub(super) fn scan_rows<T: Real>(
    tiling: &Tiling<T>,
    metric: &Metric<T>,
    job: RowJob<T>,
    compute_block: &mut BlockKernel<T>,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let mut distances = allocate_zeroed(job.rows.len().min(BLOCK_SIZE) * tiling.n_tiles())?;
    job.process_blocks(BLOCK_SIZE, on_progress, |job, block| {
        let distances = &mut distances[..block.len() * tiling.n_tiles()];
        compute_block(block.clone(), distances)?;
        job.write_distances(tiling, block, distances).ok_or_else(|| metric.create_overflow_error())
    })
}
