//! BMU search for independent rows on a plain SOM, by the fastest algorithm that applies.

use std::{array, iter};

use fearless_simd::{dispatch, prelude::*};

use super::filter::{FilterIndex, FilterPlan, FilterSearch};
use super::policy::{FilterCosts, PruningPolicy};
use super::{BoundingSpheres, PrunedSearch, find_block_bmus, find_second_bmu};
use crate::codebook::Map;
use crate::data::InputBatch;
use crate::metric::{BLOCK_SIZE, Metric, compute_distances};
use crate::simd::{BestMatches, BmuMatch, CacheLine, Real, find_argmin};
use crate::support::{Result, allocate_zeroed};

/// The rows per call of [`RowSearch::find_matches`] that fill the SIMD lanes with their candidates.
pub(crate) const ROWS_PER_BLOCK: usize = 64;
/// The number of blocks on which a search may be tried before it is selected.
const MAX_TRIAL_BLOCKS: usize = 4;
/// The trial selects one search once it is this many times as fast as the other.
const DECISIVE_SPEEDUP: f64 = 1.5;

/// The indices that may pay off for one call. All of its threads share them.
pub(crate) struct SearchIndices<'a, T: Real> {
    map: &'a Map<T>,
    has_missing: bool,
    /// The number of best matches to find, 1 or 2.
    n_matches: usize,
    spheres: Option<(PruningPolicy, BoundingSpheres<T>)>,
    filter: Option<(FilterCosts, FilterIndex<T>)>,
}

impl<'a, T: Real> SearchIndices<'a, T> {
    /// With an `embedding`, the map and the searched rows are in its coordinates, but not `inputs`.
    pub fn new(
        map: &'a Map<T>,
        inputs: &InputBatch<T>,
        embedding: Option<&Metric<T>>,
        n_matches: usize,
    ) -> Result<Self> {
        let has_missing = inputs.has_missing;
        let mut indices = Self { map, has_missing, n_matches, spheres: None, filter: None };
        let sample_rows = || sample_trial_rows(inputs, embedding);
        let mut plan = FilterPlan::select(map, inputs, sample_rows, n_matches)?;
        if let Some(policy) = PruningPolicy::for_inference(map, inputs) {
            let spheres = BoundingSpheres::from_map(map)?;
            let speedup = match &plan {
                Some(plan) => indices.estimate_pruning_speedup(
                    &sample_rows()?,
                    policy,
                    &spheres,
                    plan.costs,
                )?,
                None => f64::INFINITY,
            };
            indices.spheres = (speedup > 1.0).then_some((policy, spheres));
            plan = plan.filter(|_| speedup < DECISIVE_SPEEDUP);
        }
        indices.filter = plan.map(|plan| plan.build_index(map, has_missing)).transpose()?;
        Ok(indices)
    }

    /// Estimates the speedup of the pruned over the filtered search on the rows of `sample`.
    fn estimate_pruning_speedup(
        &self,
        sample: &[T],
        policy: PruningPolicy,
        spheres: &BoundingSpheres<T>,
        costs: FilterCosts,
    ) -> Result<f64> {
        let mut search = PrunedSearch::new(self.map, spheres, self.has_missing)?;
        let (n_features, mut n_tiles, mut speedup) = (self.map.n_features(), 0, 0.0);
        for block in 0..MAX_TRIAL_BLOCKS {
            let rows: [_; BLOCK_SIZE] = array::from_fn(|row| {
                &sample[(row * MAX_TRIAL_BLOCKS + block) * n_features..][..n_features]
            });
            let matches = &mut [BestMatches::default(); BLOCK_SIZE];
            n_tiles += dispatch!(self.map.simd_level, simd => {
                search_pruned(simd, &mut search, self.n_matches, &rows, matches)
            });
            let tiles_per_step = n_tiles as f64 / ((block + 1) * BLOCK_SIZE) as f64;
            speedup = costs.get_typical_cost() / policy.estimate_step_cost(tiles_per_step);
            if speedup * DECISIVE_SPEEDUP < 1.0 {
                break;
            }
        }
        Ok(speedup)
    }
}

/// Returns spread-out rows of `inputs` for the trials, validated and in the map's coordinates.
fn sample_trial_rows<T: Real>(
    inputs: &InputBatch<T>,
    embedding: Option<&Metric<T>>,
) -> Result<Vec<T>> {
    let rows: [_; BLOCK_SIZE * MAX_TRIAL_BLOCKS] = array::from_fn(|row| {
        inputs.get_row(row * inputs.n_steps() / (BLOCK_SIZE * MAX_TRIAL_BLOCKS))
    });
    let values = rows.concat();
    inputs.check_deferred_values(&values)?;
    let Some(metric) = embedding else { return Ok(values) };
    let mut embedded = allocate_zeroed(values.len())?;
    metric.embed_rows(&values, &mut embedded, &mut |_| {})?;
    Ok(embedded)
}

/// The workspace of one thread.
pub(crate) struct RowSearch<'a, T: Real> {
    indices: &'a SearchIndices<'a, T>,
    pruned: Option<(PruningPolicy, PrunedSearch<'a, T>)>,
    filter: Option<(FilterCosts, PruningPolicy, FilterSearch<'a, T>)>,
    /// The rows of the current call that need the exhaustive search.
    unresolved_rows: Vec<usize>,
    /// Shape `(BLOCK_SIZE, n_tiles)`, once it is needed.
    distances: Vec<CacheLine<T>>,
}

impl<'a, T: Real> RowSearch<'a, T> {
    pub fn new(indices: &'a SearchIndices<'a, T>) -> Result<Self> {
        let (mut pruned, mut filter) = (None, None);
        if let Some((policy, spheres)) = &indices.spheres {
            pruned = Some((*policy, PrunedSearch::new(indices.map, spheres, indices.has_missing)?));
        }
        if let Some((costs, index)) = &indices.filter {
            let search = FilterSearch::new(indices.map, index, indices.n_matches)?;
            filter = Some((*costs, costs.create_policy(), search));
        }
        Ok(Self { indices, pruned, filter, unresolved_rows: Vec::new(), distances: Vec::new() })
    }

    /// Writes the best matches of each of `inputs`. With `n_matches == 1`, the second is arbitrary.
    pub fn find_matches(&mut self, inputs: &[&[T]], matches: &mut [BestMatches<T>]) -> Result<()> {
        dispatch!(self.indices.map.simd_level, simd => {
            let n_pruned = self.try_pruned_search(simd, inputs, matches);
            let (inputs, matches) = (&inputs[n_pruned..], &mut matches[n_pruned..]);
            self.try_filtered_search(simd, inputs, matches);
            self.search_unresolved_rows(simd, inputs, matches)
        })
    }

    /// Searches rows until the policy backs off, and returns their number.
    #[inline(always)]
    fn try_pruned_search<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) -> usize {
        let Some((policy, search)) = &mut self.pruned else { return 0 };
        if let Some((costs, filter_policy, _)) = &self.filter {
            policy.set_fallback_cost(match filter_policy.should_prune() {
                true => costs.get_typical_cost(),
                false => costs.exhaustive_step,
            });
        }
        let mut n_searched = 0;
        for (block, matches) in inputs.chunks(BLOCK_SIZE).zip(matches.chunks_mut(BLOCK_SIZE)) {
            if !policy.should_prune() {
                policy.consume_backoff(self.indices.map, (inputs.len() - n_searched) as u64);
                break;
            }
            let n_tiles = search_pruned(simd, search, self.indices.n_matches, block, matches);
            policy.record_pruned_steps(block.len() as u64, n_tiles);
            n_searched += block.len();
        }
        n_searched
    }

    /// Searches `inputs` unless the policy has backed off, and sets `unresolved_rows`.
    #[inline(always)]
    fn try_filtered_search<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) {
        self.unresolved_rows.clear();
        if let Some((costs, policy, search)) = &mut self.filter {
            if policy.should_prune() {
                let counts = search.find_matches(simd, inputs, matches, &mut self.unresolved_rows);
                let cost = costs.compute_cost(inputs.len(), counts, self.unresolved_rows.len());
                return policy.record_cost(inputs.len() as u64, cost);
            }
            policy.consume_backoff(self.indices.map, inputs.len() as u64);
        }
        self.unresolved_rows.extend(0..inputs.len());
    }

    #[inline(always)]
    fn search_unresolved_rows<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) -> Result<()> {
        let SearchIndices { map, has_missing, n_matches, .. } = *self.indices;
        let (n_tiles, lanes) = (map.tiling.n_tiles(), &map.tiling.lane_indices);
        for rows in self.unresolved_rows.chunks(BLOCK_SIZE) {
            let mut block: [&[T]; BLOCK_SIZE] = [&[]; BLOCK_SIZE];
            block.iter_mut().zip(rows).for_each(|(input, &row)| *input = inputs[row]);
            if rows.len() == BLOCK_SIZE && n_matches == 1 && !has_missing {
                let mut bmus = [BmuMatch::default(); BLOCK_SIZE];
                find_block_bmus(simd, map, &block, &[&[]; BLOCK_SIZE], &mut bmus);
                rows.iter().zip(bmus).for_each(|(&row, bmu)| matches[row][0] = bmu);
                continue;
            }
            if self.distances.len() < rows.len() * n_tiles {
                self.distances = allocate_zeroed(rows.len() * n_tiles)?;
            }
            let (weights, block) = (map.weights.as_view(), &block[..rows.len()]);
            compute_distances(simd, weights, block, has_missing, &mut self.distances);
            for (&row, distances) in rows.iter().zip(self.distances.chunks_mut(n_tiles)) {
                matches[row][0] = find_argmin(simd, distances, lanes);
                if n_matches == 2 {
                    matches[row][1] =
                        find_second_bmu(simd, &map.tiling, distances, matches[row][0]);
                }
            }
        }
        Ok(())
    }
}

/// Searches up to [`BLOCK_SIZE`] inputs, and returns the number of tiles evaluated.
#[inline(always)]
fn search_pruned<S: Simd, T: Real>(
    simd: S,
    search: &mut PrunedSearch<T>,
    n_matches: usize,
    inputs: &[&[T]],
    matches: &mut [BestMatches<T>],
) -> u64 {
    if n_matches == 2 {
        return search.find_best_matches(simd, inputs, matches);
    }
    let mut bmus = [BmuMatch::default(); BLOCK_SIZE];
    let n_tiles = search.find_bmus(simd, inputs, iter::empty(), &mut bmus);
    matches.iter_mut().zip(bmus).for_each(|(matches, bmu)| matches[0] = bmu);
    n_tiles
}
