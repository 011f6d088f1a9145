//! Distances from sparse rows to every unit, at a cost proportional to the stored values.
//!
//! Each distance is that of the zero row, corrected at the row's stored features. The sums are in
//! `f64`, and a distance that their cancellation would make inexact is computed over all features.

use std::array;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::codebook::{Layout, Tiling};
use crate::data::SparseMatrix;
use crate::lattice::Lattice;
use crate::metric::{Metric, MetricKind, Normalization, create_direction_error};
use crate::simd::{CacheLine, MAX_LANES, Prefetcher, Real, load_vector, splat, transpose_matrix};
use crate::support::{Result, allocate_zeroed, check_length, compute_max_magnitude};

/// Below this fraction of the terms that cancel, an `f64` sum has fewer than 8 correct digits.
const MIN_RELATIVE_DISTANCE: f64 = 1e-7;
/// The number of tiles whose sums are held in registers at once.
const GROUP_SIZE: usize = 4;
/// The number of stored values between the prefetch of a feature's weights and their use.
const PREFETCH_DISTANCE: usize = 24;
/// The number of cache lines that are transposed at once, within the CPU cache.
const LINES_PER_BLOCK: usize = 2048;

/// One value per unit of a tile. Only the first `T::LANES` are used.
type LaneSums = [f64; MAX_LANES];

/// A codebook in which all weights of a feature are contiguous. The threads of a call share it.
pub(crate) struct SparseSearch<'a, T: Real> {
    metric: &'a Metric<T>,
    pub tiling: Tiling<T>,
    /// Shape `(n_features, n_tiles)`.
    lines: Vec<CacheLine<T>>,
    /// Shape `(n_tiles,)`. The weighted sums of `|w|` or `w²`, which are the distances from the zero
    /// row. For an angular metric, the reciprocals of the units' norms.
    norms: Vec<LaneSums>,
    /// The weighted sums of `w` for the correlation, and otherwise zero.
    sums: Vec<LaneSums>,
}

impl<'a, T: Real> SparseSearch<'a, T> {
    /// Transposes, measures and validates row-major `weights` in one pass over memory.
    pub fn new(lattice: Lattice, weights: &[T], metric: &'a Metric<T>) -> Result<Self> {
        let n_features = metric.n_features();
        lattice.check_size(n_features)?;
        check_length("weights", weights.len(), lattice.n_units() * n_features)?;
        let tiling = Tiling::new(lattice, Layout::Packed)?;
        let n_tiles = tiling.n_tiles();
        let (norms, sums) = (allocate_zeroed(n_tiles)?, allocate_zeroed(n_tiles)?);
        let mut search = Self { metric, tiling, lines: Vec::new(), norms, sums };
        search.lines.try_reserve_exact(n_features * n_tiles)?;
        let block_len = (LINES_PER_BLOCK / n_tiles).max(1).next_multiple_of(4 * T::LANES);
        dispatch!(Level::new(), simd => for start in (0..n_features).step_by(block_len) {
            search.append_features(simd, weights, start..n_features.min(start + block_len));
        });
        let limit = compute_max_magnitude::<T>(n_features).into_f64();
        if !search.norms.as_flattened().iter().all(|&norm| norm <= limit) {
            lattice.check_weights("weights", weights, n_features)?;
        }
        for unit in (0..lattice.n_units()).filter(|_| metric.is_angular()) {
            let (tile, lane) = (unit / T::LANES, unit % T::LANES);
            let (squares, sum) = (search.norms[tile][lane], search.sums[tile][lane]);
            let squared_norm = squares - sum * sum / metric.weight_sum;
            (squared_norm > 1e-14 * squares).ok_or_else(|| create_direction_error(unit))?;
            search.norms[tile][lane] = squared_norm.sqrt().recip();
        }
        Ok(search)
    }

    #[inline(always)]
    fn append_features<S: Simd>(&mut self, simd: S, weights: &[T], features: Range<usize>) {
        let (n_features, n_tiles) = (self.metric.n_features(), self.norms.len());
        self.lines.resize(features.end * n_tiles, CacheLine::default());
        let tail_start = features.end - features.len() % T::LANES;
        for (tile, rows) in weights.chunks(T::LANES * n_features).enumerate() {
            let lines = &mut self.lines[tile..];
            for start in (features.start..tail_start).step_by(T::LANES) {
                let mut matrix = [splat(simd, T::zero()); MAX_LANES];
                for (lane, vector) in matrix[..T::LANES].iter_mut().enumerate() {
                    let index = lane * n_features + start;
                    if index < rows.len() {
                        *vector = load_vector(simd, rows, index);
                        Prefetcher::new(rows, index + 4 * T::LANES, 0, 1).prefetch_next(simd);
                    }
                }
                let matrix = transpose_matrix::<S, T>(matrix);
                for offset in 0..T::LANES {
                    lines[(start + offset) * n_tiles].store(matrix[offset]);
                }
            }
            for (lane, row) in rows.chunks(n_features).enumerate() {
                (tail_start..features.end)
                    .for_each(|index| lines[index * n_tiles][lane] = row[index]);
            }

            let terms = features.clone().map(|feature| {
                (array::from_ref(&lines[feature * n_tiles]), self.metric.get_weight(feature))
            });
            let (norms, sums) = (array::from_mut(&mut self.norms[tile]), &mut self.sums[tile]);
            match self.metric.kind {
                MetricKind::Manhattan => add_terms(
                    simd,
                    norms,
                    terms.clone(),
                    #[inline(always)]
                    |sum, unit, w| unit.abs().mul_add(w, sum),
                ),
                _ => add_terms(
                    simd,
                    norms,
                    terms.clone(),
                    #[inline(always)]
                    |sum, unit, w| (unit * w).mul_add(unit, sum),
                ),
            }
            if self.metric.kind == MetricKind::Correlation {
                add_terms(
                    simd,
                    array::from_mut(sums),
                    terms,
                    #[inline(always)]
                    |sum, unit, w| unit.mul_add(w, sum),
                );
            }
        }
    }

    /// Writes `d` from each of `rows` to every unit. `output` has shape `(rows.len(), n_tiles)`.
    pub fn compute_distances(
        &self,
        matrix: &SparseMatrix<T>,
        rows: Range<usize>,
        output: &mut [CacheLine<T>],
    ) {
        dispatch!(Level::new(), simd => {
            for (row, output) in rows.zip(output.chunks_exact_mut(self.norms.len())) {
                let Some(measure) = self.measure_row(matrix, row) else {
                    output.fill(CacheLine::from_fn(|_| T::one()));
                    continue;
                };
                let (groups, remainder) = output.as_chunks_mut::<GROUP_SIZE>();
                for (index, output) in groups.iter_mut().enumerate() {
                    self.evaluate_tiles(simd, (matrix, row), measure, index * GROUP_SIZE, output);
                }
                for (tile, output) in (groups.len() * GROUP_SIZE..).zip(remainder) {
                    self.evaluate_tiles(simd, (matrix, row), measure, tile, array::from_mut(output));
                }
            }
        })
    }

    /// Returns `None` for a row without a direction.
    #[inline(always)]
    fn measure_row(&self, matrix: &SparseMatrix<T>, row: usize) -> Option<RowMeasure> {
        let terms = matrix
            .iter_row(row)
            .map(|(feature, value)| (self.metric.get_weight(feature), value.into_f64()));
        Some(match self.metric.kind {
            MetricKind::Euclidean => RowMeasure::SquaredNorm(terms.map(|(w, x)| w * x * x).sum()),
            MetricKind::Manhattan => RowMeasure::L1Norm(terms.map(|(w, x)| w * x.abs()).sum()),
            _ => RowMeasure::Direction(self.metric.measure_sparse_row(matrix.iter_row(row))?),
        })
    }

    /// Writes the distances from one row to `N` tiles from `first_tile` on.
    #[inline(always)]
    fn evaluate_tiles<S: Simd, const N: usize>(
        &self,
        simd: S,
        (matrix, row): (&SparseMatrix<T>, usize),
        measure: RowMeasure,
        first_tile: usize,
        output: &mut [CacheLine<T>; N],
    ) {
        let (n_tiles, lines) = (self.norms.len(), &self.lines[first_tile..]);
        let mut upcoming_features = matrix.get_columns_from(row).iter().skip(PREFETCH_DISTANCE);
        let terms = matrix.iter_row(row).map(
            #[inline(always)]
            |(feature, value)| {
                if let Some(&upcoming) = upcoming_features.next() {
                    let mut prefetcher = Prefetcher::new(lines, upcoming as usize * n_tiles, N, N);
                    (0..N).for_each(|_| prefetcher.prefetch_next(simd));
                }
                let lines = lines[feature * n_tiles..].first_chunk().expect("the tiles exist");
                (lines, (self.metric.get_weight(feature), value.into_f64()))
            },
        );
        let mut sums = [[0.0; MAX_LANES]; N];
        match measure {
            RowMeasure::L1Norm(_) => {
                add_terms(
                    simd,
                    &mut sums,
                    terms,
                    #[inline(always)]
                    |sum, unit, (w, x)| ((unit - x).abs() - unit.abs()).mul_add(w, sum),
                );
            }
            _ => add_terms(
                simd,
                &mut sums,
                terms,
                #[inline(always)]
                |sum, unit, (w, x): (f64, f64)| unit.mul_add(w * x, sum),
            ),
        }
        for (tile, (output, sums)) in (first_tile..).zip(output.iter_mut().zip(&sums)) {
            let (mut distances, mut is_exact) = ([f64x8::splat(simd, 0.0); 2], true);
            for (index, distances) in distances[..T::LANES / 8].iter_mut().enumerate() {
                let sums = load_sums(simd, sums, index);
                let norms = load_sums(simd, &self.norms[tile], index);
                let row_norm;
                (*distances, row_norm) = match measure {
                    RowMeasure::SquaredNorm(norm) => (sums.mul_add(-2.0, norms + norm), norm),
                    RowMeasure::L1Norm(norm) => (sums + norms, norm),
                    RowMeasure::Direction(Normalization { offset, scale }) => {
                        let products = sums - load_sums(simd, &self.sums[tile], index) * offset;
                        *distances = (products * norms).mul_add(-scale, 1.0).max(0.0).min(2.0);
                        continue;
                    }
                };
                let limits = (norms + row_norm) * MIN_RELATIVE_DISTANCE;
                is_exact &= distances.simd_ge(limits).all_true();
            }
            *output = match is_exact {
                true => narrow_line(distances),
                false => self.sum_all_features(matrix, row, tile),
            };
        }
    }

    /// Returns the Euclidean or Manhattan distances to the units of `tile`, without cancellation.
    #[inline(never)]
    fn sum_all_features(&self, matrix: &SparseMatrix<T>, row: usize, tile: usize) -> CacheLine<T> {
        let mut entries = matrix.iter_row(row).peekable();
        let terms = (0..self.metric.n_features()).map(|feature| {
            let value = entries.next_if(|entry| entry.0 == feature).map_or(T::zero(), |e| e.1);
            let line = array::from_ref(&self.lines[feature * self.norms.len() + tile]);
            (line, (self.metric.get_weight(feature), value.into_f64()))
        });
        let mut sums = [[0.0; MAX_LANES]];
        dispatch!(Level::new(), simd => match self.metric.kind {
            MetricKind::Manhattan => add_terms(simd, &mut sums, terms, #[inline(always)] |sum, unit, (w, x)| (unit - x).abs().mul_add(w, sum)),
            _ => add_terms(simd, &mut sums, terms, #[inline(always)] |sum, unit, (w, x)| {
                ((unit - x) * w).mul_add(unit - x, sum)
            }),
        });
        CacheLine::from_fn(|lane| T::from_f64(sums[0][lane]))
    }
}

/// The part of a row's distances that is the same for all units.
#[derive(Clone, Copy)]
enum RowMeasure {
    SquaredNorm(f64),
    L1Norm(f64),
    Direction(Normalization),
}

/// Adds to `totals[tile]` the fold of `add_term(sum, lines[tile], operand)` over `terms`.
#[inline(always)]
fn add_terms<'a, S: Simd, T: Real, Operand: Copy, const N: usize>(
    simd: S,
    totals: &mut [LaneSums; N],
    terms: impl Iterator<Item = (&'a [CacheLine<T>; N], Operand)>,
    add_term: impl Fn(f64x8<S>, f64x8<S>, Operand) -> f64x8<S>,
) {
    let n_vectors = T::LANES / 8;
    let mut sums = [[f64x8::splat(simd, 0.0); 2]; N];
    for (lines, operand) in terms {
        for tile in 0..N {
            let unit_weights = widen_line(simd, &lines[tile]);
            for index in 0..n_vectors {
                sums[tile][index] = add_term(sums[tile][index], unit_weights[index], operand);
            }
        }
    }
    for tile in 0..N {
        for index in 0..n_vectors {
            let total = sums[tile][index] + load_sums(simd, &totals[tile], index);
            total.store_slice(&mut totals[tile][8 * index..][..8]);
        }
    }
}

#[inline(always)]
fn load_sums<S: Simd>(simd: S, sums: &LaneSums, index: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &sums[8 * index..][..8])
}

/// Inverts [`widen_line`].
#[inline(always)]
fn narrow_line<S: Simd, T: Real>([low, high]: [f64x8<S>; 2]) -> CacheLine<T> {
    let (mut line, narrowed) = (CacheLine::default(), low.narrow(high));
    for lane in 0..T::LANES {
        // These conversions cancel, which leaves one vector store.
        line[lane] =
            T::from_f64(if T::LANES == MAX_LANES { narrowed[lane].into() } else { low[lane] });
    }
    line
}

/// Converts `line` to `f64`. For `f64` lines, only the first vector is used.
#[inline(always)]
fn widen_line<S: Simd, T: Real>(simd: S, line: &CacheLine<T>) -> [f64x8<S>; 2] {
    if T::LANES == MAX_LANES {
        let vector = line.load(simd);
        return T::collect_f32::<S>(
            #[inline(always)]
            |_| vector,
        )
        .widen()
        .into();
    }
    [f64x8::load_array_ref(simd, &array::from_fn(|lane| line[lane].into_f64())); 2]
}
