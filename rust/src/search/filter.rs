//! The choice among the searches that exclude units by a cheaper product.
//!
//! The tile filter and the quantized search multiply 8-bit codes. The former does less work per
//! unit. The latter scales each row separately and measures single units, which suits outliers and
//! many features. The nonzero filter suits rows that are mostly zero.

use fearless_simd::{dispatch, prelude::*};

use super::nonzero_filter::{NonzeroFilterIndex, NonzeroFilterSearch};
use super::policy::FilterCosts;
use super::quantized::{QuantizedIndex, QuantizedSearch};
use super::tile_filter::{TileFilterIndex, TileFilterSearch};
use crate::codebook::{Map, SearchOverride};
use crate::data::InputBatch;
use crate::simd::{BestMatches, Real};
use crate::support::Result;

/// The work of one call that varies with the data.
#[derive(Clone, Copy, Default)]
pub(crate) struct WorkCounts {
    /// The units or tiles whose exact distances were computed.
    pub n_candidates: usize,
    /// The further passes over the units: one per missing value in the quantized search, per row
    /// near one in the tile filter, and per nonzero value in the nonzero filter.
    pub n_extra_passes: usize,
}

/// The data that a [`FilterSearch`] reads, shared by its threads.
pub(super) enum FilterIndex<T: Real> {
    Units { index: QuantizedIndex<T>, max_candidates: usize },
    Tiles(TileFilterIndex<T>),
    Nonzeros(NonzeroFilterIndex<T>),
}

/// A selected filter. The index of the quantized search is costly, so it is built on demand.
pub(super) struct FilterPlan<T: Real> {
    pub costs: FilterCosts,
    index: Option<FilterIndex<T>>,
}

impl<T: Real> FilterPlan<T> {
    /// Returns the fastest filter, or `None` if none pays off on `inputs`.
    ///
    /// `sample_rows` returns a few row-major rows like those that will be searched.
    pub fn select(
        map: &Map<T>,
        inputs: &InputBatch<T>,
        sample_rows: impl Fn() -> Result<Vec<T>>,
        n_matches: usize,
    ) -> Result<Option<Self>> {
        let is_supported = |algorithm| match algorithm {
            SearchOverride::Quantized => QuantizedIndex::supports_map(map),
            SearchOverride::TileFilter => TileFilterIndex::supports_map(map),
            _ => NonzeroFilterIndex::supports_map(map) && !inputs.has_missing,
        };
        let estimate_saving = |algorithm, costs: FilterCosts| match map.search_override {
            _ if !is_supported(algorithm) || inputs.n_steps() == 0 => 0.0,
            None => costs.estimate_saving(inputs.n_steps()),
            Some(forced) if forced == algorithm => f64::INFINITY,
            Some(_) => 0.0,
        };
        let (unit_costs, tile_costs) =
            (FilterCosts::for_units(map, inputs), FilterCosts::for_tiles(map, inputs));
        let mut best_saving = estimate_saving(SearchOverride::Quantized, unit_costs).max(0.0);
        let mut best = (best_saving > 0.0).then_some(Self { costs: unit_costs, index: None });
        let tile_saving = estimate_saving(SearchOverride::TileFilter, tile_costs);
        if best.is_none()
            && tile_saving <= 0.0
            && (map.search_override.is_none() || inputs.n_steps() == 0)
        {
            return Ok(None);
        }

        // The candidates of the other two vary more with the data, so each must win a trial.
        let sample = sample_rows()?;
        let rows: Vec<_> = sample.chunks_exact(map.n_features()).collect();
        let n_nonzeros = sample.iter().filter(|&&value| value != T::zero()).count();
        let nonzero_costs =
            FilterCosts::for_nonzeros(map, inputs, n_nonzeros as f64 / rows.len() as f64);
        for (algorithm, costs) in [
            (SearchOverride::NonzeroFilter, nonzero_costs),
            (SearchOverride::TileFilter, tile_costs),
        ] {
            if estimate_saving(algorithm, costs) <= best_saving {
                continue;
            }
            let index = match algorithm {
                SearchOverride::TileFilter => {
                    FilterIndex::Tiles(TileFilterIndex::from_map(map, &rows, inputs.has_missing)?)
                }
                _ => FilterIndex::Nonzeros(NonzeroFilterIndex::from_map(map)?),
            };
            let mut search = FilterSearch::new(map, &index, n_matches)?;
            let mut matches = vec![BestMatches::default(); rows.len()];
            let counts = dispatch!(map.simd_level, simd => {
                search.find_matches(simd, &rows, &mut matches, &mut Vec::new())
            });
            let costs = costs.with_trial(rows.len(), counts, inputs.has_missing);
            if estimate_saving(algorithm, costs) > best_saving {
                best_saving = estimate_saving(algorithm, costs);
                best = Some(Self { costs, index: Some(index) });
            }
        }
        Ok(best)
    }

    /// Returns the costs for the policy of a running search, and the index.
    pub fn build_index(
        self,
        map: &Map<T>,
        has_missing: bool,
    ) -> Result<(FilterCosts, FilterIndex<T>)> {
        let (costs, max_candidates) = match map.search_override {
            None => (self.costs, (self.costs.exhaustive_step / self.costs.candidate) as usize),
            Some(_) => (self.costs.without_backoff(), map.n_units() / 2),
        };
        let index = match self.index {
            Some(index) => index,
            None => FilterIndex::Units {
                index: QuantizedIndex::from_map(map, has_missing)?,
                max_candidates,
            },
        };
        Ok((costs, index))
    }
}

/// The workspace of one thread.
pub(super) enum FilterSearch<'a, T: Real> {
    Units(QuantizedSearch<'a, T>),
    Tiles(TileFilterSearch<'a, T>),
    Nonzeros(NonzeroFilterSearch<'a, T>),
}

impl<'a, T: Real> FilterSearch<'a, T> {
    /// `index` must be that of `map`. `n_matches` is 1 or 2.
    pub fn new(map: &'a Map<T>, index: &'a FilterIndex<T>, n_matches: usize) -> Result<Self> {
        Ok(match index {
            FilterIndex::Units { index, max_candidates } => {
                Self::Units(QuantizedSearch::new(index, n_matches, *max_candidates)?)
            }
            FilterIndex::Tiles(index) => Self::Tiles(TileFilterSearch::new(map, index, n_matches)?),
            FilterIndex::Nonzeros(index) => {
                Self::Nonzeros(NonzeroFilterSearch::new(map, index, n_matches)?)
            }
        })
    }

    /// Writes the best matches of each of `inputs`, except for the rows that need an exhaustive
    /// search, whose indices it appends to `unresolved_rows`.
    #[inline(always)]
    pub fn find_matches<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
        unresolved_rows: &mut Vec<usize>,
    ) -> WorkCounts {
        match self {
            Self::Units(search) => search.find_matches(simd, inputs, matches, unresolved_rows),
            Self::Nonzeros(search) => search.find_matches(simd, inputs, matches),
            Self::Tiles(search) => search.find_matches(simd, inputs, matches),
        }
    }
}
