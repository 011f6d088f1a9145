//! Exact BMU search for dense rows that are mostly zero: their nonzero features exclude most tiles.
//!
//! A unit's *score* `‖w‖² - 2 x·w` is its distance less `‖x‖²`. With `n` features, a computed score
//! and a computed distance are each wrong by less than `(n + 4) (epsilon / 2) (‖x‖ + ‖w‖)²`, plus
//! `2 n` times the smallest normal number if products underflow. A unit whose *computed* distance
//! is at most another's therefore has a score less than four such errors above the other's. The
//! tiles within that margin are measured with the kernel of the exhaustive search.

use fearless_simd::{dispatch, prelude::*};

use super::WorkCounts;
use super::tile_evaluator::TileEvaluator;
use crate::codebook::Map;
use crate::metric::{N_ACCUMULATORS, compute_distances};
use crate::simd::{BestMatches, BmuMatch, CacheLine, Real, load_vector, splat};
use crate::support::{Result, allocate_zeroed};

/// The data that a [`NonzeroFilterSearch`] reads, shared by its threads.
pub(super) struct NonzeroFilterIndex<T: Real> {
    /// `‖w‖²`, of shape `(n_tiles,)`. Padding lanes are infinite.
    squared_norms: Vec<CacheLine<T>>,
    max_norm: T,
}

impl<T: Real> NonzeroFilterIndex<T> {
    /// Returns whether [`Self::from_map`] accepts `map`. The margin assumes `n epsilon << 1`.
    pub fn supports_map(map: &Map<T>) -> bool {
        (T::LANES..=1 << 16).contains(&map.n_features()) && map.tiling.n_tiles() > 1
    }

    pub fn from_map(map: &Map<T>) -> Result<Self> {
        let origin: Vec<T> = allocate_zeroed(map.n_features())?;
        let mut squared_norms: Vec<CacheLine<T>> = allocate_zeroed(map.tiling.n_tiles())?;
        let max_norm = dispatch!(map.simd_level, simd => {
            compute_distances(simd, map.weights.as_view(), &[&origin], false, &mut squared_norms);
            let mut maxima = splat(simd, T::zero());
            for (line, lanes) in squared_norms.iter_mut().zip(&map.tiling.lane_indices) {
                maxima = maxima.max(line.load(simd) - lanes.padding_mask.load(simd));
                line.store(line.load(simd) + lanes.padding_mask.load(simd));
            }
            maxima.reduce_max().sqrt()
        });
        Ok(Self { squared_norms, max_norm })
    }
}

/// The workspace of one thread. Inputs must have no missing values.
pub(super) struct NonzeroFilterSearch<'a, T: Real> {
    evaluator: TileEvaluator<'a, T>,
    index: &'a NonzeroFilterIndex<T>,
    /// `(feature, value)` of the current row.
    nonzeros: Vec<(usize, T)>,
    /// The lowest score in each tile, of shape `(n_tiles,)`.
    scores: Vec<T>,
    /// `(row, tile)` of each tile to measure.
    candidates: Vec<(usize, usize)>,
}

impl<'a, T: Real> NonzeroFilterSearch<'a, T> {
    /// `index` must be that of `map`.
    pub fn new(
        map: &'a Map<T>,
        index: &'a NonzeroFilterIndex<T>,
        n_matches: usize,
    ) -> Result<Self> {
        Ok(Self {
            evaluator: TileEvaluator { map, n_matches, has_missing: false },
            index,
            nonzeros: Vec::new(),
            scores: allocate_zeroed(map.tiling.n_tiles())?,
            candidates: Vec::new(),
        })
    }

    /// Writes the best matches of each of `inputs`.
    #[inline(never)]
    pub fn find_matches<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) -> WorkCounts {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut counts = WorkCounts::default();
                self.candidates.clear();
                for (row, input) in inputs.iter().enumerate() {
                    self.collect_nonzeros(simd, input);
                    self.compute_scores(simd);
                    self.collect_candidates(row);
                    counts.n_extra_passes += self.nonzeros.len();
                }
                matches.fill([BmuMatch { index: usize::MAX, distance: T::infinity() }; 2]);
                self.evaluator.evaluate_candidates(simd, &self.candidates, inputs, matches);
                counts.n_candidates = self.candidates.len();
                counts
            },
        )
    }

    #[inline(always)]
    fn collect_nonzeros<S: Simd>(&mut self, simd: S, input: &[T]) {
        self.nonzeros.clear();
        // The exit of the loop over set bits is often mispredicted, so a mask covers 64 features.
        for (word, values) in input.chunks(u64::BITS as usize).enumerate() {
            let (n_vectors, mut mask) = (values.len() / T::LANES, 0u64);
            for start in (0..n_vectors).map(|vector| vector * T::LANES) {
                mask |=
                    (!load_vector(simd, values, start).simd_eq(T::zero())).to_bitmask() << start;
            }
            for (bit, &value) in values.iter().enumerate().skip(n_vectors * T::LANES) {
                mask |= u64::from(value != T::zero()) << bit;
            }
            while let Some(bit) = mask.lowest_one() {
                self.nonzeros
                    .push(((word as u32 * u64::BITS + bit) as usize, values[bit as usize]));
                mask &= mask - 1;
            }
        }
    }

    #[inline(always)]
    fn compute_scores<S: Simd>(&mut self, simd: S) {
        let weights = self.evaluator.map.weights.as_view();
        for (block, scores) in self.scores.chunks_mut(N_ACCUMULATORS).enumerate() {
            let mut lines: [&[CacheLine<T>]; N_ACCUMULATORS] = [&[]; N_ACCUMULATORS];
            for (k, lines) in lines.iter_mut().enumerate() {
                // An incomplete block is padded by repeating its last tile.
                *lines = weights.get_tile(block * N_ACCUMULATORS + k.min(scores.len() - 1));
            }
            let mut products = [splat(simd, T::zero()); N_ACCUMULATORS];
            for &(feature, value) in &self.nonzeros {
                for k in 0..N_ACCUMULATORS {
                    products[k] = lines[k][feature].load(simd).mul_add(value, products[k]);
                }
            }
            let norms = &self.index.squared_norms[block * N_ACCUMULATORS..];
            for ((score, products), norms) in scores.iter_mut().zip(products).zip(norms) {
                *score = (norms.load(simd) - (products + products)).reduce_min();
            }
        }
    }

    #[inline(always)]
    fn collect_candidates(&mut self, row: usize) {
        // The two lowest scores are those of distinct units.
        let mut lowest = [T::infinity(); 2];
        for &score in &self.scores {
            lowest = [lowest[0].min(score), lowest[1].min(lowest[0].max(score))];
        }
        let n_roundings = T::from_f64(self.evaluator.map.n_features() as f64 + 4.0);
        let norm = self.nonzeros.iter().map(|&(_, value)| value * value).sum::<T>().sqrt();
        // The extra quarter covers the rounding of the norms and of the threshold.
        let relative_error = T::from_f64(2.5) * T::epsilon() * (norm + self.index.max_norm).powi(2);
        let margin = n_roundings * (relative_error + T::from_f64(10.0) * T::min_positive_value());
        let threshold = lowest[self.evaluator.n_matches - 1] + margin;
        let tiles = self.scores.iter().enumerate().filter(|&(_, &score)| score <= threshold);
        self.candidates.extend(tiles.map(|(tile, _)| (row, tile)));
    }
}
