//! Inference on sparse rows.

use super::metric_output::{MetricOutput, scan_rows};
use crate::data::SparseBatch;
use crate::lattice::Lattice;
use crate::metric::Metric;
use crate::search::SparseSearch;
use crate::simd::{CacheLine, Real};
use crate::support::{ProgressCallback, Result, check_length};

/// The number of stored values times tiles that takes about a millisecond.
const WORK_PER_CHUNK: usize = 1 << 19;

/// [`MetricMap::run_inference`](crate::MetricMap::run_inference) for sparse rows, on a plain SOM
/// with row-major `weights`.
pub fn run_sparse_inference<T: Real>(
    (lattice, weights): (Lattice, &[T]),
    metric: &Metric<T>,
    batch: &SparseBatch<T>,
    output: &mut MetricOutput<T>,
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let (matrix, n_rows) = (&batch.matrix, batch.matrix.n_rows());
    check_length("a row of inputs", matrix.n_columns, metric.n_features())?;
    let search = SparseSearch::new(lattice, weights, metric)?;
    let row_work = search.tiling.n_tiles() * (matrix.n_entries() / n_rows + 8);
    let rows_per_chunk = WORK_PER_CHUNK.div_ceil(row_work);
    let shape = [n_rows, lattice.n_units()];
    output.run_row_jobs(shape, rows_per_chunk, n_threads, on_progress, &|job, on_progress| {
        let mut compute_block = |rows, distances: &mut [CacheLine<T>]| {
            search.compute_distances(matrix, rows, distances);
            Ok(())
        };
        scan_rows(&search.tiling, metric, job, &mut compute_block, on_progress)
    })
}
