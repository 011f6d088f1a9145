//! The [`Map`] type. Its inference and training methods are defined in those modules.

use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::Level;

use super::{Codebook, ContextCache, ContextRule, InitialContext, Layout, MergeContext, Tiling};
use crate::lattice::Lattice;
use crate::metric::MergeMetric;
use crate::simd::Real;
use crate::support::{Error, Result, allocate_zeroed};

/// A self-organizing map. With context weights, it is a Merge SOM.
pub struct Map<T: Real> {
    pub(crate) simd_level: Level,
    pub(crate) tiling: Tiling<T>,
    pub(crate) weights: Codebook<T>,
    pub(crate) context: Option<MergeContext<T>>,
    pub(crate) search_override: Option<SearchOverride>,
    pub(crate) n_pruning_retries: AtomicU64,
}

/// Forces one BMU search algorithm, for tests and benchmarks.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchOverride {
    Exhaustive,
    Pruned,
    /// Exhaustive where the quantized search does not apply.
    Quantized,
    /// Exhaustive where the tile filter does not apply.
    TileFilter,
    /// Exhaustive where the filter by nonzero features does not apply.
    NonzeroFilter,
}

impl<T: Real> Map<T> {
    /// Creates a plain SOM from row-major `weights` of shape `(n_units, n_features)`.
    pub fn new(lattice: Lattice, weights: &[T], n_features: usize) -> Result<Self> {
        // Validate first, because an incorrect lattice shape could make the tiling very large.
        lattice.check_weights("weights", weights, n_features)?;
        let tiling = Tiling::new(lattice, Layout::select::<T>(lattice, n_features))?;
        Ok(Self {
            simd_level: Level::new(),
            weights: Codebook::from_rows(&tiling, weights, n_features)?,
            tiling,
            context: None,
            search_override: None,
            n_pruning_retries: AtomicU64::new(0),
        })
    }

    /// Converts this map to a Merge SOM.
    ///
    /// - `context_weights`: row-major, of shape `(n_units, n_features)`.
    /// - `alpha`: the weight of the context term in Eq. 1, in `[0, 1]`.
    /// - `beta`: the weight of the previous BMU's context weights in Eq. 2, in `[0, 1]`.
    pub fn with_context(self, context_weights: &[T], alpha: f64, beta: f64) -> Result<Self> {
        self.tiling.lattice.check_weights("context_weights", context_weights, self.n_features())?;
        let context = MergeContext {
            metric: MergeMetric::new(alpha)?,
            rule: ContextRule::new(beta)?,
            beta,
            scales: vec![T::one()],
            weights: Codebook::from_rows(&self.tiling, context_weights, self.n_features())?,
            cache: ContextCache::new(self.n_units())?,
        };
        Ok(Self { context: Some(context), ..self })
    }

    /// Sets the rule for the first steps of a sequence, which [`Self::with_context`] sets to
    /// [`InitialContext::Zero`]. Does nothing for a plain SOM.
    pub fn with_initial_context(mut self, initial_context: InitialContext) -> Self {
        if let Some(context) = &mut self.context {
            let scales = initial_context.compute_scales(context.beta);
            context.scales = scales.into_iter().map(T::from_f64).collect();
        }
        self
    }

    /// Returns the factors on the context term of Eq. 1 and on the step size of Eq. 4 at the first
    /// positions of a sequence. The last is 1, and applies to all later positions.
    pub fn export_context_scales(&self) -> Vec<T> {
        self.context.as_ref().map_or_else(|| vec![T::one()], |context| context.scales.clone())
    }

    /// Returns the entry of [`Self::export_context_scales`] that applies at `position`.
    #[inline(always)]
    pub(crate) fn get_context_scale(&self, position: usize) -> T {
        let scale = self.context.as_ref().and_then(|context| context.scales.get(position));
        scale.copied().unwrap_or(T::one())
    }

    /// Sets the SIMD level. The default is the highest that the CPU supports.
    pub fn with_simd_level(self, simd_level: Level) -> Self {
        Self { simd_level, ..self }
    }

    /// Sets the search algorithm, or restores the adaptive choice with `None`.
    #[doc(hidden)]
    pub fn with_search_override(mut self, search_override: Option<SearchOverride>) -> Self {
        if search_override == Some(SearchOverride::Pruned) {
            self.set_layout(Layout::Patches).expect("a packed map is small");
        }
        Self { search_override, ..self }
    }

    /// Rearranges the weights into `layout`.
    pub(crate) fn set_layout(&mut self, layout: Layout) -> Result<()> {
        if layout == self.tiling.layout {
            return Ok(());
        }
        let tiling = Tiling::new(self.tiling.lattice, layout)?;
        let convert_weights = |weights: &Codebook<T>| {
            Codebook::from_rows(&tiling, &weights.to_rows(&self.tiling)?, weights.n_features)
        };
        let weights = convert_weights(&self.weights)?;
        if let Some(context) = &mut self.context {
            context.weights = convert_weights(&context.weights)?;
            context.cache.clear();
        }
        (self.tiling, self.weights) = (tiling, weights);
        Ok(())
    }

    /// How many times the search has fallen back from pruned to exhaustive and then resumed
    /// pruning. Results do not reveal the algorithm, so tests need this counter.
    #[doc(hidden)]
    pub fn n_pruning_retries(&self) -> u64 {
        self.n_pruning_retries.load(Ordering::Relaxed)
    }

    /// The number of units.
    pub fn n_units(&self) -> usize {
        self.tiling.lattice.n_units()
    }

    /// The number of features per step.
    pub fn n_features(&self) -> usize {
        self.weights.n_features
    }

    /// Returns a row-major copy of the input weights, of shape `(n_units, n_features)`.
    pub fn export_weights(&self) -> Result<Vec<T>> {
        self.weights.to_rows(&self.tiling)
    }

    /// Returns the context weights in the same layout, or `None` for a plain SOM.
    pub fn export_context_weights(&self) -> Result<Option<Vec<T>>> {
        self.context.as_ref().map(|context| context.weights.to_rows(&self.tiling)).transpose()
    }

    /// Writes the context that follows `previous_bmu` to `output`. Does nothing for a plain SOM.
    #[inline(always)]
    pub(crate) fn compute_context(&self, previous_bmu: Option<usize>, output: &mut [T]) {
        if let Some(context) = &self.context {
            let bmu_weights = previous_bmu.map(|bmu| self.iter_weight_pairs(context, bmu));
            context.rule.compute_context(bmu_weights, |weights, _| weights, output);
        }
    }

    /// Returns the context that follows each unit, row-major, or `None` for a plain SOM.
    pub(crate) fn export_next_contexts(&self) -> Result<Option<Vec<T>>> {
        if self.context.is_none() {
            return Ok(None);
        }
        let mut contexts = allocate_zeroed(self.n_units() * self.n_features())?;
        for (unit, context) in contexts.chunks_exact_mut(self.n_features()).enumerate() {
            self.compute_context(Some(unit), context);
        }
        Ok(Some(contexts))
    }

    /// Yields `(w, c)` for each feature of `unit`.
    #[inline(always)]
    pub(crate) fn iter_weight_pairs(
        &self,
        context: &MergeContext<T>,
        unit: usize,
    ) -> impl Iterator<Item = (T, T)> {
        let location = self.tiling.unit_locations[unit];
        self.weights.iter_unit_weights(location).zip(context.weights.iter_unit_weights(location))
    }

    /// Sets negligible weights to zero, before they decay into subnormal numbers.
    pub(crate) fn flush_decaying_weights(&mut self) {
        self.weights.flush_decaying_weights(&self.tiling);
        if let Some(context) = &mut self.context {
            context.weights.flush_decaying_weights(&self.tiling);
        }
    }

    /// Discards cached context distances, which a change to the weights invalidates.
    pub(crate) fn clear_context_cache(&mut self) {
        if let Some(context) = &mut self.context {
            context.cache.clear();
        }
    }

    /// Requires the input called `name` to have as many features as the map.
    pub(crate) fn check_n_features(&self, name: &str, n_features: usize) -> Result<()> {
        (n_features == self.n_features()).ok_or_else(|| {
            let expected = format!("{} features wide, as the map is", self.n_features());
            Error::invalid_parameter(name, expected, n_features)
        })
    }

    /// Returns the number of steps between progress reports, about one millisecond of work.
    pub(crate) fn estimate_steps_per_chunk(&self) -> usize {
        ((1 << 20) / (self.tiling.n_tiles() * (self.n_features() + 4) + 32)).max(1)
    }
}
