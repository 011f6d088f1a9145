//! The medians of one feature, for all units.

use super::sorting::EntrySorter;
use super::{AssignedSamples, Entry};
use crate::lattice::{Lattice, Neighborhood, SeparableNeighborhood};
use crate::simd::Real;
use crate::support::{ProgressCallback, Result, allocate_zeroed};
use crate::training::batch_update::MIN_WEIGHT_SUM;
use crate::training::smoothing::smooth_accumulators;

const MAX_BINS: usize = 1024;
/// Sums of weights that differ by at most this fraction are equal. If the weights on both sides of
/// a gap between values are, the median is its midpoint.
const TOLERANCE: f64 = 1e-12;

/// The neighborhood function, as a convolution and as a table.
pub(super) struct Kernel<'a> {
    lattice: &'a Lattice,
    neighborhood: SeparableNeighborhood,
    /// `h(i, j)` is `table[center + positions[j] - positions[i]]`.
    table: Vec<f64>,
    positions: Vec<u32>,
    center: usize,
}

impl<'a> Kernel<'a> {
    pub fn new(lattice: &'a Lattice, kind: Neighborhood, sigma: f64) -> Result<Self> {
        let neighborhood = SeparableNeighborhood::new(lattice, kind, sigma);
        let (max_row, max_half_col) = (lattice.rows - 1, 2 * lattice.cols - 1);
        let width = 2 * max_half_col + 1;
        let mut table: Vec<f64> = allocate_zeroed((2 * max_row + 1) * width)?;
        for (row, values) in table.chunks_mut(width).enumerate() {
            for (col, value) in values.iter_mut().enumerate() {
                *value =
                    neighborhood.evaluate_at(row.abs_diff(max_row), col.abs_diff(max_half_col));
            }
        }
        let coordinates = (0..lattice.n_units()).map(|unit| lattice.get_grid_coordinates(unit));
        let positions = coordinates.map(|(row, col)| (row * width + col) as u32).collect();
        Ok(Self { lattice, neighborhood, table, positions, center: max_row * width + max_half_col })
    }

    /// Smooths `accumulators`, and overwrites each of `column` with `reduce(unit, sums)`, if any.
    fn write_smoothed<T: Real>(
        &self,
        accumulators: &[f64],
        column: &mut [T],
        on_progress: &mut ProgressCallback,
        reduce: &(dyn Fn(usize, &[f64]) -> Option<T> + Sync),
    ) -> Result<()> {
        let n_cols = self.lattice.cols;
        let mut rows: Vec<_> = column.chunks_mut(n_cols).enumerate().collect();
        let write_unit = |(row, weights): &mut (usize, &mut [T]), col: usize, sums: &[f64]| {
            weights[col] = reduce(*row * n_cols + col, sums).unwrap_or(weights[col]);
        };
        let output = (&mut rows[..], &write_unit as _);
        smooth_accumulators(self.lattice, &self.neighborhood, accumulators, output, 1, on_progress)
    }
}

/// A sample's weight, its BMU, and that unit's entry of [`Kernel::positions`].
#[derive(Clone, Copy)]
struct Assignment {
    weight: f64,
    unit: u32,
    position: u32,
}

/// The workspace of one thread.
pub(super) struct MedianSolver<'a, T> {
    kernel: &'a Kernel<'a>,
    /// One per sample, and then one per unit for all its samples that are zero in this feature.
    assignments: Vec<Assignment>,
    n_samples: usize,
    /// The sum of the sample weights at each BMU.
    unit_weights: Vec<f64>,
    /// 1 for each unit with a sample in its neighborhood, and otherwise 0.
    has_samples: Vec<T>,
    sorter: EntrySorter<T>,
}

impl<'a, T: Real> MedianSolver<'a, T> {
    pub fn new(
        kernel: &'a Kernel<'a>,
        samples: &AssignedSamples<T>,
        on_progress: &mut ProgressCallback,
    ) -> Result<Self> {
        let (n_units, n_samples) = (kernel.lattice.n_units(), samples.bmus.len());
        let (mut unit_weights, mut assignments) = (vec![0.0; n_units], Vec::new());
        assignments.try_reserve_exact(n_samples + n_units)?;
        let bmus = samples.bmus.iter().map(|&bmu| bmu as usize);
        let zeros = (0..n_units).map(|unit| (unit, &0.0));
        for (unit, &weight) in bmus.zip(samples.sample_weight).chain(zeros) {
            unit_weights[unit] += weight;
            assignments.push(Assignment {
                weight,
                unit: unit as u32,
                position: kernel.positions[unit],
            });
        }
        let mut has_samples = vec![T::zero(); n_units];
        kernel.write_smoothed(&unit_weights, &mut has_samples, on_progress, &|_, sums| {
            (sums[0] > MIN_WEIGHT_SUM).then(T::one)
        })?;
        let sorter = EntrySorter::default();
        Ok(Self { kernel, assignments, n_samples, unit_weights, has_samples, sorter })
    }

    /// Returns the weight of the samples at `unit`, without some that weigh `excluded_weight`.
    fn compute_remaining_weight(&self, unit: usize, excluded_weight: f64) -> f64 {
        let weight = self.unit_weights[unit] - excluded_weight;
        if weight > TOLERANCE * excluded_weight { weight } else { 0.0 }
    }

    pub fn write_means(
        &self,
        entries: &[Entry<T>],
        column: &mut [T],
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let mut sums = vec![[0.0; 2]; column.len()];
        for &(value, sample) in entries {
            let Assignment { weight, unit, .. } = self.assignments[sample as usize];
            let [sum, missing_weight] = &mut sums[unit as usize];
            match value.is_nan() {
                true => *missing_weight += weight,
                false => *sum += weight * value.into_f64(),
            }
        }
        for (unit, [_, weight]) in sums.iter_mut().enumerate() {
            *weight = self.compute_remaining_weight(unit, *weight);
        }
        self.kernel.write_smoothed(sums.as_flattened(), column, on_progress, &|_, sums| {
            (sums[1] > MIN_WEIGHT_SUM).then(|| T::from_f64(sums[0] / sums[1]))
        })
    }

    pub fn write_medians(
        &mut self,
        entries: &mut Vec<Entry<T>>,
        column: &mut [T],
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let has_missing = entries.iter().fold(false, |any_nan, entry| any_nan | entry.0.is_nan());
        let mut zeros = Vec::new();
        if entries.len() < self.n_samples {
            let mut entry_weights = vec![0.0; column.len()];
            for &(_, sample) in &*entries {
                let Assignment { weight, unit, .. } = self.assignments[sample as usize];
                entry_weights[unit as usize] += weight;
            }
            // If most of every unit's samples are zero, so are most of any weighted union of them.
            let mut pairs = entry_weights.iter().zip(&self.unit_weights);
            if !has_missing && pairs.all(|(&weight, &total)| weight <= 0.499 * total) {
                let weights = column.iter_mut().zip(&self.has_samples);
                weights.filter(|pair| pair.1.is_one()).for_each(|(weight, _)| *weight = T::zero());
                return Ok(());
            }
            for (unit, entry_weight) in entry_weights.into_iter().enumerate() {
                let (sample, weight) =
                    (self.n_samples + unit, self.compute_remaining_weight(unit, entry_weight));
                self.assignments[sample].weight = weight;
                zeros.extend((weight > 0.0).then_some((T::zero(), sample as u32)));
            }
        }
        if has_missing {
            entries.retain(|(value, _)| !value.is_nan());
        }
        self.sorter.sort_entries(entries)?;
        let n_negative = entries.partition_point(|&(value, _)| value < T::zero());
        entries.splice(n_negative..n_negative, zeros);
        self.select_medians(entries, column, on_progress)
    }

    fn select_medians(
        &self,
        sorted: &[Entry<T>],
        column: &mut [T],
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        let bins = self.split_into_bins(sorted);
        if bins.is_empty() {
            return Ok(());
        }
        let row_len = bins.len() + 1;
        let mut bin_weights: Vec<f64> = allocate_zeroed(column.len() * row_len)?;
        for (index, entries) in bins.iter().enumerate() {
            for &(_, sample) in *entries {
                let Assignment { weight, unit, .. } = self.assignments[sample as usize];
                bin_weights[unit as usize * row_len + index] += weight;
            }
        }
        // Smoothing is linear, so it maps cumulative weights to cumulative weights.
        for row in bin_weights.chunks_mut(row_len) {
            let mut total = 0.0;
            row.iter_mut().for_each(|weight| (*weight, total) = (total, total + *weight));
        }
        self.kernel.write_smoothed(&bin_weights, column, on_progress, &|unit, bounds| {
            let total = Some(bounds[bins.len()]).filter(|&total| total > MIN_WEIGHT_SUM)?;
            let [low, high] = [0.5 - TOLERANCE, 0.5 + TOLERANCE].map(|fraction| fraction * total);
            let (lower, weight) = self.find_quantile(unit, &bins, bounds, low);
            if weight >= high {
                return Some(lower);
            }
            Some((lower + self.find_quantile(unit, &bins, bounds, high).0) * T::from_f64(0.5))
        })
    }

    /// Splits `sorted` so that smoothing the bins costs about as much as scanning one.
    fn split_into_bins<'b>(&self, mut sorted: &'b [Entry<T>]) -> Vec<&'b [Entry<T>]> {
        let Lattice { rows, cols, .. } = self.kernel.lattice;
        let bin_cost = 1.5 + (rows + cols) as f64 / 16.0;
        let balanced_len = (sorted.len() as f64 * bin_cost).sqrt() as usize;
        let bin_len = balanced_len.max(sorted.len().div_ceil(MAX_BINS));
        let mut bins = Vec::new();
        while let Some(&(first, _)) = sorted.first() {
            // A long run of one value is a bin of its own, which needs no scan.
            let len = match sorted.get(bin_len / 2).is_some_and(|entry| entry.0 == first) {
                true => sorted.partition_point(|entry| entry.0 <= first),
                false => bin_len.min(sorted.len()),
            };
            bins.extend(sorted.split_off(..len));
        }
        bins
    }

    /// Returns the lowest value at which the cumulative weight for `unit` reaches `threshold`, and
    /// that weight. `bounds` are the cumulative weights at the bins' edges.
    #[inline(always)]
    fn find_quantile(
        &self,
        unit: usize,
        bins: &[&[Entry<T>]],
        bounds: &[f64],
        threshold: f64,
    ) -> (T, f64) {
        let index = bounds[1..bins.len()].partition_point(|&bound| bound < threshold);
        let (entries, mut cumulative) = (bins[index], bounds[index]);
        let last_value = entries[entries.len() - 1].0;
        if entries[0].0 != last_value {
            let Kernel { table, positions, center, .. } = self.kernel;
            let table = &table[center - positions[unit] as usize..];
            for &(value, sample) in entries {
                let Assignment { weight, position, .. } = self.assignments[sample as usize];
                cumulative += weight * table[position as usize];
                if cumulative >= threshold {
                    return (value, cumulative);
                }
            }
        }
        (last_value, bounds[index + 1])
    }
}
