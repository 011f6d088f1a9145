//! Squared Euclidean distances from inputs to tiles of units.
//!
//! SIMD lanes are units, so a distance needs no horizontal sum.

use std::array;

use fearless_simd::prelude::*;

use super::add_squared_difference;
use crate::simd::{CacheLine, Real, splat};

/// The number of independent sums that hides the latency of a fused multiply-add.
pub(crate) const N_ACCUMULATORS: usize = 4;
/// The maximum number of inputs whose sums are held in registers at once.
pub(crate) const BLOCK_SIZE: usize = 8;

/// Borrowed weights of shape `(n_tiles, n_features, T::LANES)`.
#[derive(Clone, Copy)]
pub(crate) struct TileView<'a, T: Real> {
    pub lines: &'a [CacheLine<T>],
    pub n_tiles: usize,
    pub n_features: usize,
}

impl<'a, T: Real> TileView<'a, T> {
    /// Returns the `n_features` cache lines of `tile`.
    #[inline(always)]
    pub fn get_tile(self, tile: usize) -> &'a [CacheLine<T>] {
        &self.lines[tile * self.n_features..][..self.n_features]
    }
}

/// A distance from one input to the units of a tile, as a sum over the features.
pub(super) trait TileKernel<S: Simd, T: Real>: Copy {
    type Sums: Copy;

    fn start_sums(self, simd: S) -> Self::Sums;
    fn add_feature(
        self,
        sums: Self::Sums,
        feature: usize,
        input: T::Vector<S>,
        weights: T::Vector<S>,
    ) -> Self::Sums;
    fn finish_sums(self, sums: Self::Sums) -> T::Vector<S>;
}

/// The squared Euclidean distance.
#[derive(Clone, Copy)]
struct EuclideanKernel<const MISSING: bool>;

impl<S: Simd, T: Real, const MISSING: bool> TileKernel<S, T> for EuclideanKernel<MISSING> {
    type Sums = T::Vector<S>;

    #[inline(always)]
    fn start_sums(self, simd: S) -> Self::Sums {
        splat(simd, T::zero())
    }

    #[inline(always)]
    fn add_feature(
        self,
        sums: Self::Sums,
        _feature: usize,
        input: T::Vector<S>,
        weights: T::Vector<S>,
    ) -> Self::Sums {
        add_squared_difference::<S, T, MISSING>(sums, input, weights)
    }

    #[inline(always)]
    fn finish_sums(self, sums: Self::Sums) -> T::Vector<S> {
        sums
    }
}

/// Writes the squared distances from each of `inputs` to every unit.
///
/// `output` has shape `(inputs.len(), n_tiles)`. If `has_missing`, NaN features are skipped.
#[inline(never)]
pub(crate) fn compute_distances<S: Simd, T: Real>(
    simd: S,
    weights: TileView<T>,
    inputs: &[&[T]],
    has_missing: bool,
    output: &mut [CacheLine<T>],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            // The block size is the number of sums that fit in the registers of this SIMD level.
            if has_missing && const { S::f32s::LEN == 16 } {
                compute_blocked::<S, T, BLOCK_SIZE>(
                    simd,
                    EuclideanKernel::<true>,
                    weights,
                    inputs,
                    output,
                );
            } else if has_missing {
                compute_blocked::<S, T, 4>(simd, EuclideanKernel::<true>, weights, inputs, output);
            } else if const { S::f32s::LEN == 16 } {
                compute_blocked::<S, T, BLOCK_SIZE>(
                    simd,
                    EuclideanKernel::<false>,
                    weights,
                    inputs,
                    output,
                );
            } else if const { S::f32s::LEN == 8 } {
                compute_blocked::<S, T, 4>(simd, EuclideanKernel::<false>, weights, inputs, output);
            } else {
                compute_blocked::<S, T, 2>(simd, EuclideanKernel::<false>, weights, inputs, output);
            }
        },
    );
}

/// Writes the distances of `kernel` in blocks of `N_INPUTS` inputs, which share each load of a tile.
#[inline(always)]
pub(super) fn compute_blocked<S: Simd, T: Real, const N_INPUTS: usize>(
    simd: S,
    kernel: impl TileKernel<S, T>,
    weights: TileView<T>,
    inputs: &[&[T]],
    output: &mut [CacheLine<T>],
) {
    let n_tiles = weights.n_tiles;
    let (blocks, remainder) = inputs.as_chunks::<N_INPUTS>();
    let mut output_rows = output.chunks_mut(n_tiles);
    for &block in blocks {
        let mut block_rows: [_; N_INPUTS] =
            array::from_fn(|_| &mut output_rows.next().unwrap_or_default()[..n_tiles]);
        for tile in 0..n_tiles {
            let tiles = [tile; N_INPUTS];
            let sums = evaluate_pairs(simd, kernel, weights, tiles, block);
            for (row, sum) in block_rows.iter_mut().zip(sums) {
                row[tile].store(sum);
            }
        }
    }
    // A single input takes its independent sums from several tiles.
    for (&input, row) in remainder.iter().zip(output_rows) {
        for first_tile in (0..n_tiles).step_by(N_ACCUMULATORS) {
            // An incomplete group is padded by repeating the last tile.
            let tiles = array::from_fn(|offset| (first_tile + offset).min(n_tiles - 1));
            let inputs = [input; N_ACCUMULATORS];
            let sums = evaluate_pairs(simd, kernel, weights, tiles, inputs);
            for (sum, tile) in sums.into_iter().zip(tiles) {
                row[tile].store(sum);
            }
        }
    }
}

/// Returns the squared distances from `inputs[i]` to the units of `tiles[i]`, for each `i`.
///
/// Each pair sums its features in order, so its result is bitwise independent of the other pairs.
#[inline(always)]
pub(crate) fn compute_pair_distances<
    S: Simd,
    T: Real,
    const MISSING: bool,
    const N_PAIRS: usize,
>(
    simd: S,
    weights: TileView<T>,
    tiles: [usize; N_PAIRS],
    inputs: [&[T]; N_PAIRS],
) -> [T::Vector<S>; N_PAIRS] {
    evaluate_pairs(simd, EuclideanKernel::<MISSING>, weights, tiles, inputs)
}

/// [`compute_pair_distances`] for any `kernel`.
#[inline(always)]
fn evaluate_pairs<S: Simd, T: Real, const N_PAIRS: usize>(
    simd: S,
    kernel: impl TileKernel<S, T>,
    weights: TileView<T>,
    tiles: [usize; N_PAIRS],
    mut inputs: [&[T]; N_PAIRS],
) -> [T::Vector<S>; N_PAIRS] {
    let mut lines: [&[CacheLine<T>]; N_PAIRS] = [&[]; N_PAIRS];
    for pair in 0..N_PAIRS {
        lines[pair] = weights.get_tile(tiles[pair]);
        inputs[pair] = &inputs[pair][..weights.n_features];
    }
    let mut sums = [kernel.start_sums(simd); N_PAIRS];
    for feature in 0..weights.n_features {
        for pair in 0..N_PAIRS {
            let input = splat(simd, inputs[pair][feature]);
            let weights = lines[pair][feature].load(simd);
            sums[pair] = kernel.add_feature(sums[pair], feature, input, weights);
        }
    }
    let mut distances = [splat(simd, T::zero()); N_PAIRS];
    for pair in 0..N_PAIRS {
        distances[pair] = kernel.finish_sums(sums[pair]);
    }
    distances
}
