//! The outputs of [`Map::run_inference`](crate::Map::run_inference).
//!
//! Each step is reduced as it is computed, so only [`UnitDistances`] needs `n_steps * n_units`
//! memory.

use fearless_simd::prelude::*;

use crate::codebook::Tiling;
use crate::search::find_second_bmu;
use crate::simd::{BmuMatch, CacheLine, Real};

/// Reduces the distances from a step to all units to one row of output.
pub trait OutputReducer<T: Real>: Copy + Send + Sync {
    /// The element type of the output.
    type Item: Send;
    /// Whether the output has one row per sequence instead of one per step.
    const PER_SEQUENCE: bool = false;
    /// The number of items per unit in a row, or 0 if a row is a single item.
    const ITEMS_PER_UNIT: usize = 0;
    /// The number of best matches needed, or `None` if the search may skip no unit.
    #[doc(hidden)]
    const N_MATCHES: Option<usize> = None;

    /// Returns the number of items in a row of the output.
    #[inline(always)]
    fn get_row_len(self, n_units: usize) -> usize {
        (Self::ITEMS_PER_UNIT * n_units).max(1)
    }

    #[doc(hidden)]
    fn reduce_step<S: Simd>(self, simd: S, step: StepResult<T>, row: &mut [Self::Item]);
}

/// The result of one step, as passed to a reducer.
#[doc(hidden)]
pub struct StepResult<'a, T: Real> {
    pub(super) tiling: &'a Tiling<T>,
    /// Shape `(n_tiles,)`. May be empty if the search has found the reducer's `N_MATCHES`.
    pub(super) distances: &'a mut [CacheLine<T>],
    pub(super) bmu: BmuMatch<T>,
    pub(super) second_bmu: Option<BmuMatch<T>>,
    pub(super) ends_sequence: bool,
    /// Persists between steps. The reducer must clear it at the end of a sequence.
    pub(super) reducer_state: &'a mut Vec<CacheLine<T>>,
}

/// The index of the BMU. Shape `(n_steps,)`.
#[derive(Clone, Copy)]
pub struct BmuIndices;

impl<T: Real> OutputReducer<T> for BmuIndices {
    type Item = i64;
    const N_MATCHES: Option<usize> = Some(1);

    #[inline(always)]
    fn reduce_step<S: Simd>(self, _: S, step: StepResult<T>, row: &mut [i64]) {
        row[0] = step.bmu.index as i64;
    }
}

/// The index of the BMU and its distance `d`. Shape `(n_steps,)`.
#[derive(Clone, Copy)]
pub struct BmuMatches;

impl<T: Real> OutputReducer<T> for BmuMatches {
    type Item = BmuMatch<T>;
    const N_MATCHES: Option<usize> = Some(1);

    #[inline(always)]
    fn reduce_step<S: Simd>(self, _: S, step: StepResult<T>, row: &mut [BmuMatch<T>]) {
        row[0] = step.bmu;
    }
}

/// `sqrt(d)` at the BMU, whose mean is the quantization error. Shape `(n_steps,)`.
#[derive(Clone, Copy)]
pub struct BmuDistances;

impl<T: Real> OutputReducer<T> for BmuDistances {
    type Item = T;
    const N_MATCHES: Option<usize> = Some(1);

    #[inline(always)]
    fn reduce_step<S: Simd>(self, _: S, step: StepResult<T>, row: &mut [T]) {
        row[0] = step.bmu.distance.sqrt();
    }
}

/// Whether the first and second BMUs are not adjacent, whose mean is the topographic error.
/// Shape `(n_steps,)`.
#[derive(Clone, Copy)]
pub struct TopographicErrors;

impl<T: Real> OutputReducer<T> for TopographicErrors {
    type Item = bool;
    const N_MATCHES: Option<usize> = Some(2);

    #[inline(always)]
    fn reduce_step<S: Simd>(self, simd: S, step: StepResult<T>, row: &mut [bool]) {
        let second_bmu = match step.second_bmu {
            Some(second_bmu) => second_bmu,
            None => find_second_bmu(simd, step.tiling, step.distances, step.bmu),
        };
        row[0] = step.tiling.lattice.is_topographic_error(step.bmu.index, second_bmu.index);
    }
}

/// The distance `d` of Eq. 1 to every unit. Shape `(n_steps, n_units)`.
#[derive(Clone, Copy)]
pub struct UnitDistances;

impl<T: Real> OutputReducer<T> for UnitDistances {
    type Item = T;
    const ITEMS_PER_UNIT: usize = 1;

    #[inline(always)]
    fn reduce_step<S: Simd>(self, _: S, step: StepResult<T>, row: &mut [T]) {
        step.tiling.copy_in_unit_order(step.distances, row);
    }
}

/// Each unit's minimum `d` over a sequence, followed by each unit's hit count (the number of steps
/// at which it is the BMU). Shape `(n_sequences, 2 * n_units)`.
#[derive(Clone, Copy)]
pub struct SequenceSummaries;

impl<T: Real> OutputReducer<T> for SequenceSummaries {
    type Item = T;
    const PER_SEQUENCE: bool = true;
    const ITEMS_PER_UNIT: usize = 2;

    #[inline(always)]
    fn reduce_step<S: Simd>(self, simd: S, step: StepResult<T>, row: &mut [T]) {
        let (min_distances, hit_counts) = row.split_at_mut(row.len() / 2);
        let running_min = step.reducer_state;
        if running_min.is_empty() {
            running_min.extend_from_slice(step.distances);
            hit_counts.fill(T::zero());
        }
        for (minimum, distances) in running_min.iter_mut().zip(&*step.distances) {
            minimum.store(minimum.load(simd).min(distances.load(simd)));
        }
        hit_counts[step.bmu.index] += T::one();
        if step.ends_sequence {
            step.tiling.copy_in_unit_order(running_min, min_distances);
            running_min.clear();
        }
    }
}
