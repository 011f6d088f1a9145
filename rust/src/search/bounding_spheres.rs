//! A bounding sphere per tile: the lattice serves as a spatial index of the codebook.
//!
//! Adjacent units have similar weights, so the spheres are small. By the triangle inequality, the
//! distance from an input to any unit of a tile is at least its distance to the center minus the
//! radius. This holds for Eq. 1 too, which is a squared distance over input and context together.
//! It also holds with missing values, since omitting features moves no unit out of its sphere.
//! A tile is skipped only if that bound, less the worst-case rounding error, strictly exceeds a
//! distance already computed. BMUs and ties therefore equal those of the exhaustive search.
//!
//! In this module SIMD lanes are tiles: tile `t` is lane `t % LANES` of group `t / LANES`.

use fearless_simd::{dispatch, prelude::*};

use crate::codebook::{Codebook, Map};
use crate::metric::add_squared_difference;
use crate::simd::{CacheLine, LaneIndices, Real, splat};
use crate::support::{Result, allocate_zeroed};

/// The center and radius of each tile.
pub(crate) struct BoundingSpheres<T: Real> {
    /// Shape `(n_groups, n_features)`.
    pub centers: Codebook<T>,
    /// The context part of the centers. Empty for a plain SOM.
    pub context_centers: Codebook<T>,
    /// The tile index in each lane, of shape `(n_groups,)`.
    pub lane_indices: Vec<LaneIndices<T>>,
    /// Shape `(n_groups,)`. Padding lanes hold NaN, so they are never candidates.
    radii: Vec<CacheLine<T>>,
    /// A conservative bound on the relative rounding error of a distance.
    relative_tolerance: T,
    /// The distance below which squares underflow.
    absolute_tolerance: T,
}

impl<T: Real> BoundingSpheres<T> {
    /// Allocates spheres that are invalid until [`Self::fit_center`] and [`Self::fit_radius`].
    pub fn new_unfitted(map: &Map<T>) -> Result<Self> {
        let (n_tiles, n_features) = (map.tiling.n_tiles(), map.n_features());
        let n_groups = n_tiles.div_ceil(T::LANES);
        let n_context_groups = if map.context.is_some() { n_groups } else { 0 };
        let mut lane_indices: Vec<LaneIndices<T>> = allocate_zeroed(n_groups)?;
        for (group, lanes) in lane_indices.iter_mut().enumerate() {
            let get_tile = |lane| Some(group * T::LANES + lane).filter(|&tile| tile < n_tiles);
            *lanes = LaneIndices::from_fn(get_tile);
        }
        let n_roundings = T::from_f64(2.0 * n_features as f64 + 16.0);
        Ok(Self {
            centers: Codebook::new_zeroed(n_groups, n_features)?,
            context_centers: Codebook::new_zeroed(n_context_groups, n_features)?,
            lane_indices,
            radii: vec![CacheLine::from_fn(|_| T::nan()); n_groups],
            relative_tolerance: (n_roundings * T::epsilon()).min(T::one()),
            absolute_tolerance: (n_roundings * T::min_positive_value()).sqrt(),
        })
    }

    /// Fits a sphere to each tile of `map`.
    pub fn from_map(map: &Map<T>) -> Result<Self> {
        let mut spheres = Self::new_unfitted(map)?;
        dispatch!(map.simd_level, simd => for tile in 0..map.tiling.n_tiles() {
            spheres.fit_center(simd, map, tile);
            spheres.fit_radius(simd, map, tile);
        });
        Ok(spheres)
    }

    #[inline(always)]
    pub fn n_groups(&self) -> usize {
        self.lane_indices.len()
    }

    /// Sets the center of `tile` to the mean of its units.
    #[inline(always)]
    pub fn fit_center<S: Simd>(&mut self, simd: S, map: &Map<T>, tile: usize) {
        let (zero, one) = (splat(simd, T::zero()), splat(simd, T::one()));
        let padding_mask = map.tiling.lane_indices[tile].padding_mask.load(simd);
        let is_unit = padding_mask.simd_eq(zero).select(one, zero);
        let lane_weights = is_unit * is_unit.reduce_sum().recip();
        write_center::<S, T>(&mut self.centers, &map.weights, tile, lane_weights);
        if let Some(context) = &map.context {
            write_center::<S, T>(&mut self.context_centers, &context.weights, tile, lane_weights);
        }
    }

    /// Sets the radius of `tile` to the distance of its farthest unit, plus the tolerances.
    #[inline(always)]
    pub fn fit_radius<S: Simd>(&mut self, simd: S, map: &Map<T>, tile: usize) {
        let mut distances = compute_center_distances(simd, &self.centers, &map.weights, tile);
        if let Some(context) = &map.context {
            let context_term =
                compute_center_distances(simd, &self.context_centers, &context.weights, tile);
            distances = context.metric.combine_terms(distances, context_term);
        }
        let padding_mask = map.tiling.lane_indices[tile].padding_mask.load(simd);
        let radius = (distances - padding_mask).reduce_max().sqrt();
        self.radii[tile / T::LANES][tile % T::LANES] =
            radius * (T::one() + self.relative_tolerance) + self.absolute_tolerance;
    }

    /// Adjusts the radii of `group` so that the spheres still contain their units after an update.
    /// Returns the step sizes with which the caller must update the centers.
    ///
    /// - `min_step_size`, `max_step_size`: bounds on the step sizes within each tile.
    /// - `target_distance`: the Euclidean distance from each center to the update's target.
    /// - `target_norm`: the Euclidean norm of the target.
    /// - `context_scale`: the factor on the context's step sizes and on its term in
    ///   `target_distance`. The context part of a sphere contracts by that factor only.
    ///
    /// If a center `m` moves toward `s` with step size `g`, and a unit `w` with `g'`, then `w - m`
    /// becomes `(1 - g')(w - m) + (g' - g)(s - m)`. The midpoint `g` minimizes the second term.
    #[inline(always)]
    pub fn update_radii<S: Simd>(
        &mut self,
        group: usize,
        min_step_size: T::Vector<S>,
        max_step_size: T::Vector<S>,
        target_distance: T::Vector<S>,
        target_norm: T,
        context_scale: T,
    ) -> T::Vector<S> {
        let radii = self.radii[group].load(min_step_size.token());
        let half_range = (max_step_size - min_step_size) * T::from_f64(0.5);
        let updated_radii = radii - min_step_size * context_scale * radii
            + half_range * target_distance * (T::one() + self.relative_tolerance);
        // The rounding error of an update scales with the magnitude of the weights.
        let is_scaled = context_scale > T::zero() && context_scale < T::one();
        let unscaled_distance = if is_scaled {
            target_distance * context_scale.sqrt().recip()
        } else {
            target_distance
        };
        let magnitude = radii + unscaled_distance + target_norm;
        let rounding_error =
            magnitude * (T::from_f64(8.0) * T::epsilon()) + self.absolute_tolerance;
        self.radii[group].store(updated_radii + rounding_error);
        min_step_size + half_range
    }

    /// Calls `on_candidate` for each tile, except `first_tile`, that may contain a unit within
    /// `best_distance`. `center_distances` has shape `(n_groups,)`. Both distances are squared.
    #[inline(always)]
    pub fn find_candidate_tiles<S: Simd>(
        &self,
        simd: S,
        center_distances: &[CacheLine<T>],
        best_distance: T,
        first_tile: usize,
        mut on_candidate: impl FnMut(usize),
    ) {
        const WORD_BITS: usize = u64::BITS as usize;
        let search_radius = splat(simd, best_distance.sqrt());
        let safety_factor = (T::one() - self.relative_tolerance).recip();
        // The exit of the loop over set bits is often mispredicted, so one bitmask covers several
        // groups.
        let groups_per_word = WORD_BITS / T::LANES;
        let words =
            center_distances.chunks(groups_per_word).zip(self.radii.chunks(groups_per_word));
        for (word, (distances, radii)) in words.enumerate() {
            let mut candidates = 0u64;
            for (group, (distances, radii)) in distances.iter().zip(radii).enumerate() {
                let threshold = (radii.load(simd) + search_radius) * safety_factor;
                let is_candidate = distances.load(simd).simd_le(threshold * threshold);
                candidates |= is_candidate.to_bitmask() << (group * T::LANES);
            }
            candidates &= !(u64::from(first_tile / WORD_BITS == word) << (first_tile % WORD_BITS));
            while let Some(bit) = candidates.lowest_one() {
                on_candidate(word * WORD_BITS + bit as usize);
                candidates &= candidates - 1;
            }
        }
    }
}

/// Writes the mean of the units of `tile` to `centers`. `lane_weights` must sum to 1.
#[inline(always)]
fn write_center<S: Simd, T: Real>(
    centers: &mut Codebook<T>,
    weights: &Codebook<T>,
    tile: usize,
    lane_weights: T::Vector<S>,
) {
    let group_centers = centers.get_tile_mut(tile / T::LANES);
    for (centers, line) in group_centers.iter_mut().zip(weights.get_tile(tile)) {
        centers[tile % T::LANES] = (line.load(lane_weights.token()) * lane_weights).reduce_sum();
    }
}

/// Returns the squared distances from the units of `tile` to its center.
#[inline(always)]
fn compute_center_distances<S: Simd, T: Real>(
    simd: S,
    centers: &Codebook<T>,
    weights: &Codebook<T>,
    tile: usize,
) -> T::Vector<S> {
    // Rotating four accumulators hides the latency of a fused multiply-add.
    let [mut sum0, mut sum1, mut sum2, mut sum3] = [splat(simd, T::zero()); 4];
    for (centers, line) in centers.get_tile(tile / T::LANES).iter().zip(weights.get_tile(tile)) {
        let center = splat(simd, centers[tile % T::LANES]);
        let sum = add_squared_difference::<S, T, false>(sum0, center, line.load(simd));
        (sum0, sum1, sum2, sum3) = (sum1, sum2, sum3, sum);
    }
    (sum0 + sum1) + (sum2 + sum3)
}
