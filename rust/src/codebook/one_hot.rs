//! Distances and updates for a codebook whose inputs are one-hot vectors.
//!
//! The squared distance to the one-hot vector of index `k` is `‖w‖² - 2 w[k] + 1`, and an update
//! rescales `w` and adds to `w[k]`. With a scale factor and a squared norm per unit, both cost O(1)
//! per tile instead of O(`n_features`). Results equal the dense equations up to rounding.

use fearless_simd::{dispatch, prelude::*};

use super::{Codebook, Map};
use crate::metric::compute_distances;
use crate::simd::{CacheLine, Real, splat};
use crate::support::{Result, allocate_zeroed};

/// A scale below this is folded into the codebook, so that division by a scale is safe.
const MIN_SCALE: f64 = 1e-6;

/// Lazy per-unit scaling of a codebook: the weights are `scale * unscaled`.
pub(crate) struct OneHotScaling<T: Real> {
    /// Shape `(n_tiles,)`.
    pub scales: Vec<CacheLine<T>>,
    /// `‖w‖²` of the scaled weights, of shape `(n_tiles,)`.
    squared_norms: Vec<CacheLine<T>>,
}

impl<T: Real> OneHotScaling<T> {
    /// Creates the identity scaling for the input weights of `map`.
    pub fn new(map: &Map<T>) -> Result<Self> {
        let mut squared_norms = allocate_zeroed(map.tiling.n_tiles())?;
        let origin: Vec<T> = allocate_zeroed(map.n_features())?;
        dispatch!(map.simd_level, simd => {
            compute_distances(simd, map.weights.as_view(), &[&origin], false, &mut squared_norms)
        });
        let scales = vec![CacheLine::from_fn(|_| T::one()); squared_norms.len()];
        Ok(Self { scales, squared_norms })
    }

    /// Returns the squared distances from the units of `tile` to the one-hot vector of `hot_index`.
    #[inline(always)]
    pub fn compute_distances<S: Simd>(
        &self,
        simd: S,
        unscaled: &Codebook<T>,
        tile: usize,
        hot_index: usize,
    ) -> T::Vector<S> {
        let weight = unscaled.get_tile(tile)[hot_index].load(simd) * self.scales[tile].load(simd);
        let distances = self.squared_norms[tile].load(simd) - (weight + weight) + T::one();
        distances.max(splat(simd, T::zero()))
    }

    /// Applies Eq. 3 to `tile`, with the one-hot vector of `hot_index` as the target.
    #[inline(always)]
    pub fn update_tile<S: Simd>(
        &mut self,
        unscaled: &mut Codebook<T>,
        tile: usize,
        hot_index: usize,
        step_size: T::Vector<S>,
    ) {
        let simd = step_size.token();
        let (decay, scale) = (splat(simd, T::one()) - step_size, self.scales[tile].load(simd));
        let weight = unscaled.get_tile(tile)[hot_index].load(simd) * scale;
        let squared_norm = self.squared_norms[tile].load(simd);
        self.squared_norms[tile].store(
            decay * (decay * squared_norm + step_size * (weight + weight)) + step_size * step_size,
        );
        self.scales[tile].store(scale * decay);
        if (scale * decay).simd_lt(splat(simd, T::from_f64(MIN_SCALE))).any_true() {
            self.apply_scales(simd, unscaled, tile);
        }
        let line = &mut unscaled.get_tile_mut(tile)[hot_index];
        line.store(line.load(simd) + step_size / self.scales[tile].load(simd));
    }

    /// Multiplies the scales of `tile` into `unscaled`, and resets them to 1.
    #[inline(always)]
    pub fn apply_scales<S: Simd>(&mut self, simd: S, unscaled: &mut Codebook<T>, tile: usize) {
        let (scale, zero) = (self.scales[tile].load(simd), splat(simd, T::zero()));
        // Flush to zero, or the weights of an index that is never hot decay into slow subnormals.
        let min_magnitude = splat(simd, T::min_positive_value().sqrt());
        for line in unscaled.get_tile_mut(tile) {
            let weights = line.load(simd) * scale;
            line.store(weights.abs().simd_lt(min_magnitude).select(zero, weights));
        }
        self.scales[tile].fill(T::one());
    }
}
