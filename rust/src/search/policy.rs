//! The choice between exhaustive, pruned and filtered search.
//!
//! The results are bitwise identical, so the choice affects only the run time. Pruning needs enough
//! tiles to skip, and enough steps to amortize its setup. On unstructured data it skips nothing, so
//! the policy tracks its estimated cost and backs off exponentially while it is slower. The
//! same holds for the filters, which exclude nothing if one feature dominates the range.

use std::sync::atomic::Ordering;

use super::filter::WorkCounts;
use super::words::estimate_word_cost;
use crate::codebook::{Layout, Map, SearchOverride};
use crate::data::InputBatch;
use crate::simd::Real;

/// The time that pruning may lose before a backoff, in exhaustive steps.
const INITIAL_CREDIT: f64 = 4.0;
/// The cap on the time that pruning has saved, in exhaustive steps. Reaching it resets the backoff.
const MAX_CREDIT: f64 = 64.0;
/// The first backoff, in steps. A failed attempt and the setup each cost a few dozen steps.
const INITIAL_BACKOFF: u64 = 512;
const MAX_BACKOFF: u64 = 8192;
/// The cycles per feature and tile of an exhaustive inference step.
const FEATURE_COST: f64 = 0.55;

/// Estimated CPU cycles.
#[derive(Clone, Copy)]
struct CostModel {
    exhaustive_step: f64,
    /// The fixed cost of a pruned step.
    pruned_step: f64,
    /// The cost of each tile that a pruned step evaluates.
    candidate_tile: f64,
}

/// Decides, while a call runs, whether the next steps use the pruned search.
#[derive(Clone, Copy)]
pub(crate) struct PruningPolicy {
    costs: CostModel,
    /// The time that pruning has saved, in exhaustive steps. A negative value starts a backoff.
    credit: f64,
    /// The number of exhaustive steps before pruning resumes.
    remaining_backoff: u64,
    next_backoff: u64,
}

impl PruningPolicy {
    /// Returns `None` if inference on `inputs` should never prune.
    pub fn for_inference<T: Real>(map: &Map<T>, inputs: &InputBatch<T>) -> Option<Self> {
        let (_, n_groups, lines_per_tile) = get_problem_size(map);
        let costs = CostModel {
            exhaustive_step: estimate_exhaustive_cost(map, inputs),
            pruned_step: 50.0 + n_groups * (0.55 * lines_per_tile + 10.0),
            candidate_tile: 12.0 + 1.3 * lines_per_tile,
        };
        Self::new(map, costs, inputs.n_steps() as u64)
    }

    /// Returns `None` if `n_steps` steps of online training on `inputs` should never prune.
    pub fn for_training<T: Real>(
        map: &Map<T>,
        inputs: &InputBatch<T>,
        n_steps: u64,
    ) -> Option<Self> {
        let (n_tiles, n_groups, lines_per_tile) = get_problem_size(map);
        let costs = CostModel {
            exhaustive_step: n_tiles * (1.5 * lines_per_tile + 6.0),
            pruned_step: 200.0
                + n_groups * (1.5 * lines_per_tile + 30.0)
                + n_tiles * (0.5 * lines_per_tile + 4.0),
            candidate_tile: 50.0 + 1.8 * lines_per_tile,
        };
        // A block of deferred updates cannot span two schedule stages, so training needs more
        // steps than inference to amortize the setup.
        let is_supported = !inputs.has_missing && map.tiling.layout == Layout::Patches;
        Self::new(map, costs, n_steps / 4).filter(|_| is_supported)
    }

    fn new<T: Real>(map: &Map<T>, mut costs: CostModel, n_steps: u64) -> Option<Self> {
        let is_enabled = match map.search_override {
            Some(algorithm) => {
                // At zero cost the credit never decreases, so there is no backoff.
                (costs.pruned_step, costs.candidate_tile) = (0.0, 0.0);
                algorithm == SearchOverride::Pruned
            }
            None => {
                n_steps >= INITIAL_BACKOFF
                    && costs.pruned_step + 2.0 * costs.candidate_tile < costs.exhaustive_step
            }
        };
        is_enabled.then(|| Self::from_costs(costs))
    }

    fn from_costs(costs: CostModel) -> Self {
        Self { costs, credit: INITIAL_CREDIT, remaining_backoff: 0, next_backoff: INITIAL_BACKOFF }
    }

    /// Sets the cost of a step of the search that runs during a backoff.
    #[inline(always)]
    pub fn set_fallback_cost(&mut self, cycles: f64) {
        self.costs.exhaustive_step = cycles;
    }

    /// Returns the cycles of a pruned step that evaluates `n_tiles` tiles.
    pub fn estimate_step_cost(&self, n_tiles: f64) -> f64 {
        self.costs.pruned_step + n_tiles * self.costs.candidate_tile
    }

    #[inline(always)]
    pub fn should_prune(&self) -> bool {
        self.remaining_backoff == 0
    }

    /// Deducts up to `n_steps` exhaustive steps from the backoff, and returns the number deducted.
    /// Requires `!self.should_prune()`.
    #[inline(always)]
    pub fn consume_backoff<T: Real>(&mut self, map: &Map<T>, n_steps: u64) -> u64 {
        let n_consumed = n_steps.min(self.remaining_backoff);
        self.remaining_backoff -= n_consumed;
        if self.should_prune() {
            map.n_pruning_retries.fetch_add(1, Ordering::Relaxed);
        }
        n_consumed
    }

    /// Records that `n_steps` pruned steps evaluated `n_tiles` tiles in total.
    #[inline(always)]
    pub fn record_pruned_steps(&mut self, n_steps: u64, n_tiles: u64) {
        let CostModel { pruned_step, candidate_tile, .. } = self.costs;
        self.record_cost(n_steps, n_steps as f64 * pruned_step + n_tiles as f64 * candidate_tile);
    }

    /// Records that `n_steps` pruned steps took an estimated `cycles` in total.
    #[inline(always)]
    pub fn record_cost(&mut self, n_steps: u64, cycles: f64) {
        self.credit += n_steps as f64 - cycles / self.costs.exhaustive_step;
        if self.credit < 0.0 {
            (self.credit, self.remaining_backoff) = (INITIAL_CREDIT, self.next_backoff);
            self.next_backoff = (2 * self.next_backoff).min(MAX_BACKOFF);
        } else if self.credit > MAX_CREDIT {
            (self.credit, self.next_backoff) = (MAX_CREDIT, INITIAL_BACKOFF);
        }
    }
}

/// Estimated CPU cycles of a filtered search.
#[derive(Clone, Copy)]
pub(super) struct FilterCosts {
    pub exhaustive_step: f64,
    index: f64,
    fixed_step: f64,
    pub candidate: f64,
    extra_pass: f64,
    typical_step: f64,
}

impl FilterCosts {
    /// Returns the costs of the quantized search, whose candidates are units.
    pub fn for_units<T: Real>(map: &Map<T>, inputs: &InputBatch<T>) -> Self {
        let (n_units, n_features) = (map.n_units() as f64, map.n_features() as f64);
        let (n_groups, n_vectors) = ((n_units / 16.0).ceil(), n_features / T::LANES as f64);
        let word_cost = FEATURE_COST * estimate_word_cost(map.simd_level);
        let (exhaustive_step, candidate) =
            (estimate_exhaustive_cost(map, inputs), 16.0 + 5.0 * n_vectors);
        let fixed_step = 30.0 + 5.0 * n_vectors + n_groups * (word_cost * n_features / 4.0 + 5.0);
        Self {
            exhaustive_step,
            index: n_units * (1.5 * n_features + 80.0) + 2000.0,
            fixed_step,
            candidate,
            extra_pass: 2.0 * n_groups,
            typical_step: fixed_step + 3.0 * candidate,
        }
    }

    /// Returns the costs of the tile filter, whose candidates are tiles.
    pub fn for_tiles<T: Real>(map: &Map<T>, inputs: &InputBatch<T>) -> Self {
        let (n_tiles, n_features) = (map.tiling.n_tiles() as f64, map.n_features() as f64);
        let n_groups = n_tiles * T::LANES as f64 / 16.0;
        let word_cost = FEATURE_COST * estimate_word_cost(map.simd_level);
        let product = n_groups * word_cost * (n_features / 4.0).ceil();
        let (fixed_step, candidate) =
            (20.0 + 0.4 * n_features + n_groups + product, 10.0 + n_features);
        Self {
            exhaustive_step: estimate_exhaustive_cost(map, inputs),
            index: 12.0 * n_tiles * n_features + 64.0 * fixed_step,
            fixed_step,
            candidate,
            extra_pass: 2.0 * product,
            typical_step: fixed_step + (1.2 + n_features / 200.0) * candidate,
        }
    }

    /// Returns the costs of the filter by nonzero features, for rows with `n_nonzeros` on average.
    pub fn for_nonzeros<T: Real>(map: &Map<T>, inputs: &InputBatch<T>, n_nonzeros: f64) -> Self {
        let (n_tiles, n_features) = (map.tiling.n_tiles() as f64, map.n_features() as f64);
        let (fixed_step, candidate) =
            (50.0 + 0.4 * n_features + 8.0 * n_tiles, 10.0 + 1.3 * n_features);
        let extra_pass = 3.0 + 1.3 * n_tiles;
        Self {
            exhaustive_step: estimate_exhaustive_cost(map, inputs),
            index: 2.0 * n_tiles * n_features + 64.0 * candidate,
            fixed_step,
            candidate,
            extra_pass,
            typical_step: fixed_step + n_nonzeros * extra_pass + 1.1 * candidate,
        }
    }

    /// Returns the cycles that `n_steps` steps save over the exhaustive search. The index counts
    /// twice, as a margin.
    pub fn estimate_saving(&self, n_steps: usize) -> f64 {
        n_steps as f64 * (self.exhaustive_step - self.typical_step) - 2.0 * self.index
    }

    /// Takes the usual number of candidates from a trial of `n_steps` steps.
    pub fn with_trial(self, n_steps: usize, mut counts: WorkCounts, has_missing: bool) -> Self {
        // Missing values slow the other searches too, and their estimates leave that out.
        if has_missing {
            counts.n_extra_passes = 0;
        }
        Self { typical_step: self.compute_cost(n_steps, counts, 0) / n_steps as f64, ..self }
    }

    /// Returns costs at which the credit of a policy never decreases, so that it has no backoff.
    pub fn without_backoff(self) -> Self {
        Self { fixed_step: 0.0, candidate: 0.0, extra_pass: 0.0, ..self }
    }

    /// Returns the cycles of a step with the usual number of candidates.
    pub fn get_typical_cost(&self) -> f64 {
        self.typical_step
    }

    /// Returns the cycles of `n_steps` steps, including `n_unresolved` exhaustive ones.
    pub fn compute_cost(&self, n_steps: usize, counts: WorkCounts, n_unresolved: usize) -> f64 {
        n_steps as f64 * self.fixed_step
            + counts.n_candidates as f64 * self.candidate
            + counts.n_extra_passes as f64 * self.extra_pass
            + n_unresolved as f64 * self.exhaustive_step
    }

    /// Returns a policy for [`PruningPolicy::record_cost`].
    pub fn create_policy(&self) -> PruningPolicy {
        PruningPolicy::from_costs(CostModel {
            exhaustive_step: self.exhaustive_step,
            pruned_step: self.fixed_step,
            candidate_tile: self.candidate,
        })
    }
}

/// Returns the cycles of an exhaustive inference step. The context cache makes the context term
/// negligible.
fn estimate_exhaustive_cost<T: Real>(map: &Map<T>, inputs: &InputBatch<T>) -> f64 {
    let feature_cost = if inputs.has_missing { 1.5 * FEATURE_COST } else { FEATURE_COST };
    map.tiling.n_tiles() as f64 * (feature_cost * map.n_features() as f64 + 2.0)
}

/// Returns `(n_tiles, n_groups, lines_per_tile)`. The last includes the context weights.
fn get_problem_size<T: Real>(map: &Map<T>) -> (f64, f64, f64) {
    let (n_tiles, n_codebooks) = (map.tiling.n_tiles(), 1 + usize::from(map.context.is_some()));
    (n_tiles as f64, n_tiles.div_ceil(T::LANES) as f64, (n_codebooks * map.n_features()) as f64)
}
