//! The batch rule of the Manhattan metric: each weight becomes the median of its feature, with each
//! sample weighted by `h` between the unit and the sample's BMU.
//!
//! A feature's values are sorted and split into bins. Smoothing the per-BMU weight of each bin
//! locates every unit's median in one bin, so a unit scans only that. The result is exact.

mod samples;
mod solver;
mod sorting;

pub use samples::{AssignedSamples, SampleValues};
use solver::{Kernel, MedianSolver};

use super::batch_update::split_features;
use crate::lattice::{Lattice, Neighborhood};
use crate::metric::Metric;
use crate::simd::Real;
use crate::support::{ProgressCallback, Result, check_positive, report_progress, run_jobs};

/// The features that share a pass over dense rows, and the limit on the values that it copies.
const MAX_BLOCK_FEATURES: usize = 16;
const MAX_BLOCK_VALUES: usize = 1 << 22;
/// Several jobs per thread balance the load.
const JOBS_PER_THREAD: usize = 4;

/// A nonzero value of one feature, and the index of its sample.
type Entry<T> = (T, u32);

/// Overwrites row-major `weights` with the neighborhood-weighted medians of `samples`, or with the
/// means in passive features. A weight with no sample in its neighborhood is unchanged.
pub fn apply_median_update<T: Real>(
    lattice: &Lattice,
    weights: &mut [T],
    (metric, samples): (&Metric<T>, AssignedSamples<T>),
    (neighborhood, sigma): (Neighborhood, f64),
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let (n_units, n_features) = (lattice.n_units(), metric.n_features());
    lattice.check_weights("weights", weights, n_features)?;
    samples.check_shape(n_units, n_features)?;
    check_positive("sigma", sigma)?;
    let kernel = Kernel::new(lattice, neighborhood, sigma)?;

    let block_len = (MAX_BLOCK_VALUES / samples.bmus.len().max(1)).clamp(1, MAX_BLOCK_FEATURES);
    let n_jobs = if n_threads > 1 { n_threads.saturating_mul(JOBS_PER_THREAD) } else { 1 };
    let jobs = split_features(weights, n_features, n_features.div_ceil(n_jobs));
    run_jobs(jobs, n_threads, on_progress, &|(first_feature, mut outputs), on_progress| {
        let mut solver = MedianSolver::new(&kernel, &samples, on_progress)?;
        let (job_len, mut columns) = (outputs[0].len(), Vec::new());
        for start in (0..job_len).step_by(block_len) {
            columns.resize(block_len.min(job_len - start), Vec::new());
            samples.collect_entries(first_feature + start, n_features, &mut columns)?;
            for (index, entries) in (start..).zip(&mut columns) {
                report_progress(on_progress, 0)?;
                let mut column: Vec<T> = outputs.iter().map(|unit| unit[index]).collect();
                match metric.is_active(first_feature + index) {
                    true => solver.write_medians(entries, &mut column, on_progress)?,
                    false => solver.write_means(entries, &mut column, on_progress)?,
                }
                outputs.iter_mut().zip(column).for_each(|(unit, weight)| unit[index] = weight);
            }
        }
        Ok(())
    })
}
