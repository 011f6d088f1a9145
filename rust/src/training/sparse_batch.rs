//! The batch rule on sparse rows. Its accumulators are sparse too, so the only dense array of the
//! size of the codebook is the codebook.

use fearless_simd::{Level, dispatch, prelude::*};

use super::batch_update::{split_features, write_means};
use super::smoothing::smooth_accumulators;
use crate::codebook::flush_weights;
use crate::data::{SparseBatch, SparseMatrix};
use crate::lattice::{Lattice, Neighborhood, SeparableNeighborhood};
use crate::metric::Metric;
use crate::simd::{Prefetcher, Real};
use crate::support::{
    ProgressCallback, Result, allocate_zeroed, check_index, check_length, check_positive, run_jobs,
};

/// The number of accumulators that are expanded and smoothed at once, within the CPU cache.
const VALUES_PER_BLOCK: usize = 1 << 13;
const MIN_BLOCK_FEATURES: usize = 32;
/// A job reads each unit's sums for this many blocks in sequence.
const BLOCKS_PER_JOB: usize = 16;
/// The number of rows between the prefetch of one and its use.
const PREFETCH_ROWS: usize = 8;

/// The arrays of a CSR matrix of shape `(n_units, n_features + 1)`. A row holds a unit's weighted
/// feature sums, followed by its sum of sample weights.
#[derive(Default)]
pub struct SparseSums {
    /// The stored sums.
    pub values: Vec<f64>,
    /// The column of each value.
    pub columns: Vec<i32>,
    /// The index of each row's first value, followed by the number of values.
    pub row_offsets: Vec<i64>,
}

/// Returns the sums of the rows of `batch` by their `bmus`, which are below `n_units`.
///
/// For an angular metric, each row is scaled as in its normalization but keeps its offset, which
/// normalizing a mean of such rows removes. Rows without a direction are skipped.
pub fn sum_sparse_rows<T: Real>(
    metric: &Metric<T>,
    batch: &SparseBatch<T>,
    bmus: &[i64],
    n_units: usize,
) -> Result<SparseSums> {
    let (matrix, n_features) = (&batch.matrix, metric.n_features());
    check_length("feature_weights", n_features, matrix.n_columns)?;
    check_length("bmus", bmus.len(), matrix.n_rows())?;
    // This pass reads the rows in order. The next visits them by unit, and so prefetches them.
    let mut unit_rows = vec![Vec::new(); n_units];
    for (row, &bmu) in bmus.iter().enumerate() {
        check_index("bmus", bmu as usize, n_units)?;
        let scale = match metric.is_angular() {
            true => metric.measure_sparse_row(matrix.iter_row(row)).map(|measure| measure.scale),
            false => Some(1.0),
        };
        let weight = batch.get_sample_weight(row);
        unit_rows[bmu as usize].extend(scale.map(|scale| (matrix.get_row(row), scale, weight)));
    }
    let mut output = SparseSums { row_offsets: vec![0], ..Default::default() };
    let max_entries = matrix.n_entries().min(n_units * n_features) + n_units;
    output.values.try_reserve_exact(max_entries)?;
    output.columns.try_reserve_exact(max_entries)?;
    let mut sums: Vec<f64> = allocate_zeroed(n_features + 1)?;
    // One bit per column marks the sums in use, and lists them in order without a sort.
    let mut is_used: Vec<u64> = allocate_zeroed(sums.len().div_ceil(64))?;
    let has_passive = metric.has_passive_features();
    dispatch!(Level::new(), simd => for rows in unit_rows {
        let (sums, is_used) = (&mut sums[..], &mut is_used[..]);
        for (index, &((columns, values), scale, weight)) in rows.iter().enumerate() {
            if let Some(&((columns, values), ..)) = rows.get(index + PREFETCH_ROWS) {
                prefetch_start(simd, columns);
                prefetch_start(simd, values);
            }
            for (&column, value) in columns.iter().zip(values) {
                let feature = column as usize;
                let scale = if has_passive && !metric.is_active(feature) { 1.0 } else { scale };
                sums[feature] += weight * (scale * value.into_f64());
                is_used[feature / 64] |= 1 << (feature % 64);
            }
            sums[n_features] += weight;
        }
        is_used[n_features / 64] |= u64::from(!rows.is_empty()) << (n_features % 64);
        for (index, mut word) in is_used.iter_mut().map(std::mem::take).enumerate() {
            output.columns.extend((0..word.count_ones()).map(|_| {
                let bit = word.trailing_zeros();
                word &= word - 1;
                (64 * index) as i32 + bit as i32
            }));
        }
        let columns = output.columns[output.values.len()..].iter();
        output.values.extend(columns.map(|&column| std::mem::take(&mut sums[column as usize])));
        output.row_offsets.push(output.values.len() as i64);
    });
    Ok(output)
}

/// Requests the first cache lines of `values`. The hardware prefetches any later ones.
#[inline(always)]
fn prefetch_start<S: Simd, V>(simd: S, values: &[V]) {
    const N_LINES: usize = 3;
    let mut prefetcher = Prefetcher::new(values, 0, N_LINES * 64 / size_of::<V>(), N_LINES);
    (0..N_LINES).for_each(|_| prefetcher.prefetch_next(simd));
}

/// [`apply_update`](super::batch::apply_update) for `sums` in the layout of [`SparseSums`].
pub fn apply_sparse_update<T: Real>(
    lattice: &Lattice,
    weights: &mut [T],
    sums: &SparseMatrix<f64>,
    (neighborhood, sigma): (Neighborhood, f64),
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let (n_units, n_features) = (lattice.n_units(), sums.n_columns.saturating_sub(1));
    check_positive("n_features", n_features as f64)?;
    check_length("weights", weights.len(), n_units * n_features)?;
    check_length("accumulators", sums.n_rows(), n_units)?;
    check_positive("sigma", sigma)?;
    let neighborhood = SeparableNeighborhood::new(lattice, neighborhood, sigma);

    // With the sum of weights, a block fills whole vectors.
    let block_len = (VALUES_PER_BLOCK / n_units).max(1).next_multiple_of(MIN_BLOCK_FEATURES) - 1;
    let jobs = split_features(weights, n_features, BLOCKS_PER_JOB * block_len);
    run_jobs(jobs, n_threads, on_progress, &|(first_feature, mut outputs), on_progress| {
        let find_start = |unit| {
            sums.get_row(unit).0.partition_point(|&column| (column as usize) < first_feature)
        };
        let mut cursors: Vec<_> = (0..n_units).map(find_start).collect();
        let mut buffer: Vec<f64> = allocate_zeroed(n_units * (block_len + 1))?;
        let job_len = outputs[0].len();
        for offset in (0..job_len).step_by(block_len) {
            let (start, len) = (first_feature + offset, block_len.min(job_len - offset));
            let accumulators = &mut buffer[..n_units * (len + 1)];
            for (unit, row) in accumulators.chunks_mut(len + 1).enumerate() {
                expand_sums(sums, unit, start, &mut cursors[unit], row);
            }
            let mut rows: Vec<_> = outputs.chunks_mut(lattice.cols).collect();
            let write_unit = |row: &mut &mut [&mut [T]], col: usize, sums: &[f64]| {
                write_means(&mut row[col][offset..][..len], sums);
            };
            let output = (&mut rows[..], &write_unit as _);
            smooth_accumulators(lattice, &neighborhood, accumulators, output, 1, on_progress)?;
        }
        Ok(())
    })?;
    flush_weights(weights);
    Ok(())
}

/// Overwrites `row` with the sums of `unit` from feature `start` on, followed by its sum of weights.
/// `cursor` is the index of the first such entry, and advances past the last.
fn expand_sums(
    sums: &SparseMatrix<f64>,
    unit: usize,
    start: usize,
    cursor: &mut usize,
    row: &mut [f64],
) {
    let (columns, values) = sums.get_row(unit);
    row.fill(0.0);
    let Some((weight_sum, row)) = row.split_last_mut() else { return };
    for (&column, &value) in columns[*cursor..].iter().zip(&values[*cursor..]) {
        let Some(sum) = row.get_mut(column as usize - start) else { break };
        *sum = value;
        *cursor += 1;
    }
    if columns.last().is_some_and(|&column| column as usize + 1 == sums.n_columns) {
        *weight_sum = values[values.len() - 1];
    }
}
