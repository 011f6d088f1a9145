//! Convolution of the batch accumulators with the neighborhood function.
//!
//! `h` is separable, so each unit sums `rows + cols` terms instead of `rows * cols`.

use std::array;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::lattice::{Lattice, Neighborhood, SeparableNeighborhood};
use crate::support::{ProgressCallback, Result, allocate_zeroed, report_progress, run_jobs};

/// The number of target rows or columns that share each load of a source.
const N_TARGETS: usize = 4;
/// The number of lattice columns between progress reports.
const COLS_PER_REPORT: usize = 64;
/// The number of values that amortizes collecting the terms of the vertical pass.
const MIN_VALUES_PER_CALL: usize = 512;
/// The number of accumulators that amortizes waking a thread.
const MIN_VALUES_PER_THREAD: usize = 2048;
/// A smaller factor cannot affect a sum that the update uses, and may be subnormal.
const MIN_FACTOR: f64 = 1e-220;

/// One axis's factor of `h` for each target, and the values that they apply to.
type Term<'a> = ([f64; N_TARGETS], &'a [f64]);

/// Receives the output of a lattice row, a column, and the smoothed accumulators of that unit.
pub(super) type UnitWriter<'a, O> = dyn Fn(&mut O, usize, &[f64]) + Sync + 'a;

/// A lattice row that contains at least one unit with nonzero accumulators.
struct SourceRow<'a> {
    index: usize,
    /// Shape `(cols, n_accumulators)`.
    accumulators: &'a [f64],
    /// The columns of those units.
    cols: Vec<usize>,
}

struct Smoother<'a, O> {
    lattice: &'a Lattice,
    neighborhood: &'a SeparableNeighborhood,
    sources: Vec<SourceRow<'a>>,
    /// The columns that are in any source row's `cols`.
    source_cols: Vec<usize>,
    n_accumulators: usize,
    write_unit: &'a UnitWriter<'a, O>,
}

/// Calls `write_unit` for each unit `i`, with the sum of `h(i, j) * accumulators[j]` over all `j`.
///
/// `accumulators` is row-major, with one row per unit. `outputs` has one item per lattice row.
pub(super) fn smooth_accumulators<O: Send>(
    lattice: &Lattice,
    neighborhood: &SeparableNeighborhood,
    accumulators: &[f64],
    (outputs, write_unit): (&mut [O], &UnitWriter<O>),
    n_threads: usize,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let n_accumulators = accumulators.len() / lattice.n_units();
    let (mut sources, mut is_source_col) = (Vec::new(), vec![false; lattice.cols]);
    for (index, accumulators) in accumulators.chunks(lattice.cols * n_accumulators).enumerate() {
        // The sums of weights come last, so a unit with samples ends this scan at once.
        let is_nonzero = |sums: &[f64]| sums.iter().rev().any(|&sum| sum != 0.0);
        let units = accumulators.chunks(n_accumulators).enumerate();
        let cols: Vec<_> = units.filter(|(_, sums)| is_nonzero(sums)).map(|(col, _)| col).collect();
        cols.iter().for_each(|&col| is_source_col[col] = true);
        if !cols.is_empty() {
            sources.push(SourceRow { index, accumulators, cols });
        }
    }
    let source_cols = (0..lattice.cols).filter(|&col| is_source_col[col]).collect();
    let smoother =
        Smoother { lattice, neighborhood, sources, source_cols, n_accumulators, write_unit };

    // The target rows of a job have the same shift, and so the same column terms.
    let mut rows: Vec<_> = outputs.iter_mut().enumerate().collect();
    let get_shift = |&(row, _): &(usize, &mut O)| row % lattice.n_shifts();
    rows.sort_by_key(get_shift);
    let rows_per_job = match neighborhood.kind {
        Neighborhood::Gaussian => N_TARGETS,
        Neighborhood::Bubble => lattice.rows,
    };
    let groups = rows.chunk_by_mut(|a, b| get_shift(a) == get_shift(b));
    let jobs = groups.flat_map(|rows| rows.chunks_mut(rows_per_job)).collect();
    let n_threads = n_threads.min(accumulators.len() / MIN_VALUES_PER_THREAD);
    run_jobs(jobs, n_threads, on_progress, &|targets, on_progress| match neighborhood.kind {
        Neighborhood::Gaussian => smoother.convolve_gaussian(targets, on_progress),
        Neighborhood::Bubble => smoother.convolve_bubble(targets, on_progress),
    })
}

impl<O> Smoother<'_, O> {
    fn get_row_term(&self, source: &SourceRow, target_row: usize) -> f64 {
        self.neighborhood.row_terms[target_row.abs_diff(source.index)]
    }

    /// Returns the column term between two units, each given as `(row, col)`.
    fn get_col_term(&self, source: (usize, usize), target: (usize, usize)) -> f64 {
        let [source, target] =
            [source, target].map(|(row, col)| self.lattice.get_half_col(row, col));
        self.neighborhood.col_terms[source.abs_diff(target)]
    }

    /// Writes up to [`N_TARGETS`] rows, by a vertical and then a horizontal pass.
    fn convolve_gaussian(
        &self,
        targets: &mut [(usize, &mut O)],
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let (n_cols, n_shifts, len) =
            (self.lattice.cols, self.lattice.n_shifts(), self.n_accumulators);
        let (first_row, col_len) = (targets[0].0, targets.len() * len);
        // Shape `(n_shifts, cols, targets.len(), len)`: sums over each shift's source rows.
        let mut vertical_sums: Vec<f64> = allocate_zeroed(n_shifts * n_cols * col_len)?;
        let mut sums: Vec<f64> = allocate_zeroed(N_TARGETS * col_len.max(MIN_VALUES_PER_CALL))?;
        let mut terms = Vec::new();
        // Several columns per call fill the vectors if there are few accumulators.
        let cols_per_call = sums.len() / N_TARGETS / len;
        for (shift, output) in vertical_sums.chunks_mut(n_cols * col_len).enumerate() {
            for (call, output) in output.chunks_mut(cols_per_call * col_len).enumerate() {
                report_progress(on_progress, 0)?;
                let (start, n_values) = (call * cols_per_call * len, output.len() / targets.len());
                terms.clear();
                for source in self.sources.iter().filter(|source| source.index % n_shifts == shift)
                {
                    let get_factor =
                        |k| Some(self.get_row_term(source, targets.get::<usize>(k)?.0));
                    push_term(&mut terms, get_factor, &source.accumulators[start..][..n_values]);
                }
                combine_terms(&terms, &mut sums[..N_TARGETS * n_values]);
                for (k, sums) in sums.chunks(n_values).take(targets.len()).enumerate() {
                    for (output, sums) in output.chunks_mut(col_len).zip(sums.chunks(len)) {
                        output[k * len..][..len].copy_from_slice(sums);
                    }
                }
            }
        }
        let mut terms = Vec::new();
        for first_col in (0..n_cols).step_by(N_TARGETS) {
            if first_col.is_multiple_of(COLS_PER_REPORT) {
                report_progress(on_progress, 0)?;
            }
            terms.clear();
            for (shift, values) in vertical_sums.chunks(n_cols * col_len).enumerate() {
                for &col in &self.source_cols {
                    let get_factor = |k| {
                        let target = (first_row, first_col + k);
                        (target.1 < n_cols).then(|| self.get_col_term((shift, col), target))
                    };
                    push_term(&mut terms, get_factor, &values[col * col_len..][..col_len]);
                }
            }
            combine_terms(&terms, &mut sums[..N_TARGETS * col_len]);
            for (col, sums) in (first_col..n_cols).zip(sums.chunks(col_len).take(N_TARGETS)) {
                for ((_, output), sums) in targets.iter_mut().zip(sums.chunks(len)) {
                    (self.write_unit)(output, col, sums);
                }
            }
        }
        Ok(())
    }

    /// Writes rows that have the same shift.
    ///
    /// The bubble of a nearer target row covers a superset of a source row's units. Target rows are
    /// therefore visited from farthest to nearest, with a running sum over those units.
    fn convolve_bubble(
        &self,
        targets: &mut [(usize, &mut O)],
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let (n_cols, len) = (self.lattice.cols, self.n_accumulators);
        let squared_radius = self.neighborhood.squared_radius;
        let mut totals: Vec<f64> = allocate_zeroed(targets.len() * n_cols * len)?;
        let (mut units, mut running_sum) = (Vec::new(), vec![0.0; len]);
        for source in &self.sources {
            let row_terms = targets.iter().map(|&(row, _)| self.get_row_term(source, row));
            let mut rows: Vec<_> = row_terms.enumerate().collect();
            rows.retain(|&(_, row_term)| row_term <= squared_radius);
            rows.sort_by(|(_, a), (_, b)| b.total_cmp(a));
            for target_col in 0..n_cols {
                report_progress(on_progress, 0)?;
                let target = (targets[0].0, target_col);
                let get_col_term = |col| self.get_col_term((source.index, col), target);
                units.clear();
                units.extend(source.cols.iter().map(|&col| (col, get_col_term(col))));
                units.retain(|&(_, col_term)| col_term <= squared_radius);
                units.sort_by(|(_, a), (_, b)| a.total_cmp(b));
                running_sum.fill(0.0);
                let mut remaining_units = units.iter().peekable();
                for &(index, row_term) in &rows {
                    let is_inside =
                        |(_, col_term): &&(usize, f64)| col_term + row_term <= squared_radius;
                    while let Some((col, _)) = remaining_units.next_if(is_inside) {
                        add_values(&mut running_sum, &source.accumulators[col * len..]);
                    }
                    add_values(&mut totals[(index * n_cols + target_col) * len..], &running_sum);
                }
            }
        }
        for ((_, output), row) in targets.iter_mut().zip(totals.chunks(n_cols * len)) {
            row.chunks(len)
                .enumerate()
                .for_each(|(col, sums)| (self.write_unit)(output, col, sums));
        }
        Ok(())
    }
}

/// Adds `values` to `sums`, up to the length of the shorter.
pub(super) fn add_values(sums: &mut [f64], values: &[f64]) {
    dispatch!(Level::new(), _simd => {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value)
    })
}

/// Appends a term unless it is zero for all targets. `get_factor` is `None` for a padding target.
#[inline]
fn push_term<'a>(
    terms: &mut Vec<Term<'a>>,
    get_factor: impl Fn(usize) -> Option<f64>,
    values: &'a [f64],
) {
    let factors =
        array::from_fn(|k| get_factor(k).filter(|&factor| factor >= MIN_FACTOR).unwrap_or(0.0));
    if factors != [0.0; N_TARGETS] {
        terms.push((factors, values));
    }
}

/// Overwrites row `k` of `sums`, of shape `(N_TARGETS, len)`, with `Σ factors[k] * values`.
fn combine_terms(terms: &[Term], sums: &mut [f64]) {
    let len = sums.len() / N_TARGETS;
    if len < 8 {
        for (index, sum) in sums.iter_mut().enumerate() {
            let (k, column) = (index / len, index % len);
            *sum =
                terms.iter().fold(0.0, |sum, (factors, values)| sum + factors[k] * values[column]);
        }
        return;
    }
    dispatch!(Level::new(), simd => combine_vectors(simd, terms, sums))
}

#[inline(always)]
fn combine_vectors<S: Simd>(simd: S, terms: &[Term], sums: &mut [f64]) {
    // A chunk has as many partial sums as fit in the registers of this SIMD level.
    if const { S::f32s::LEN == 16 } && sums.len() >= N_TARGETS * 32 {
        combine_chunks::<S, 4>(simd, terms, sums);
    } else {
        combine_chunks::<S, 1>(simd, terms, sums);
    }
}

/// [`combine_terms`] in chunks of `N_VECTORS` vectors. The last may overlap the one before.
#[inline(always)]
fn combine_chunks<S: Simd, const N_VECTORS: usize>(simd: S, terms: &[Term], sums: &mut [f64]) {
    const LANES: usize = 8;
    let (len, chunk_len) = (sums.len() / N_TARGETS, LANES * N_VECTORS);
    for start in (0..len).step_by(chunk_len) {
        let start = start.min(len - chunk_len);
        let mut partial_sums = [[f64x8::splat(simd, 0.0); N_VECTORS]; N_TARGETS];
        for (factors, values) in terms {
            let vectors = values[start..][..chunk_len].as_chunks::<LANES>().0;
            for index in 0..N_VECTORS {
                let vector = f64x8::load_array_ref(simd, &vectors[index]);
                for k in 0..N_TARGETS {
                    partial_sums[k][index] = vector.mul_add(factors[k], partial_sums[k][index]);
                }
            }
        }
        for (k, partial_sums) in partial_sums.into_iter().enumerate() {
            let vectors = sums[k * len + start..][..chunk_len].as_chunks_mut::<LANES>().0;
            partial_sums.into_iter().zip(vectors).for_each(|(sum, vector)| sum.store_array(vector));
        }
    }
}
