//! The inner loops of online training, over the features of one tile.

use fearless_simd::prelude::*;

use crate::codebook::update_weights;
use crate::metric::{MergeMetric, N_ACCUMULATORS, add_squared_difference};
use crate::simd::{CacheLine, Real, splat};

/// The operands for one term of Eq. 1, for one or more consecutive tiles.
pub(super) struct TileOperands<'a, T: Real> {
    /// The input weights or the context weights, of shape `(n_tiles, n_features)`.
    pub weights: &'a mut [CacheLine<T>],
    /// The vector toward which the weights are updated. It has at least `n_features` elements.
    pub target: &'a [T],
    /// The vector to which distances are computed. It has at least `n_features` elements.
    pub query: &'a [T],
}

/// The operands for the context term of Eq. 1.
pub(super) struct ContextOperands<'a, T: Real> {
    /// Scaled for the position of `operands.query`.
    pub metric: MergeMetric<T>,
    /// The factor on the step sizes, for the position of `operands.target`.
    pub update_scale: T,
    pub operands: TileOperands<'a, T>,
}

/// Updates `N_TILES` tiles with `step_sizes`, if given, and returns their distances by Eq. 1.
/// Fusing the two loops reads each weight once per step, and the tiles share each broadcast of a
/// feature. A tile's result is bitwise independent of `N_TILES`.
///
/// `context` is `None` for a plain SOM. `MISSING` applies to `input` only.
#[inline(always)]
pub(super) fn update_and_compute_distances<
    S: Simd,
    T: Real,
    const MISSING: bool,
    const N_TILES: usize,
>(
    simd: S,
    mut step_sizes: Option<[T::Vector<S>; N_TILES]>,
    input: TileOperands<T>,
    context: Option<ContextOperands<T>>,
) -> [T::Vector<S>; N_TILES] {
    let mut distances = compute_term::<S, T, MISSING, _>(simd, step_sizes, input);
    if let Some(ContextOperands { metric, update_scale, operands }) = context {
        if let Some(step_sizes) = &mut step_sizes {
            for step_sizes in step_sizes {
                *step_sizes *= update_scale;
            }
        }
        let context_terms = compute_term::<S, T, false, _>(simd, step_sizes, operands);
        for tile in 0..N_TILES {
            distances[tile] = metric.combine_terms(distances[tile], context_terms[tile]);
        }
    }
    distances
}

/// Moves the test of `step_sizes` out of the loop over features.
#[inline(always)]
fn compute_term<S: Simd, T: Real, const MISSING: bool, const N_TILES: usize>(
    simd: S,
    step_sizes: Option<[T::Vector<S>; N_TILES]>,
    operands: TileOperands<T>,
) -> [T::Vector<S>; N_TILES] {
    let zeros = [splat(simd, T::zero()); N_TILES];
    match step_sizes {
        Some(step_sizes) => scan_features::<S, T, MISSING, true, _>(simd, step_sizes, operands),
        None => scan_features::<S, T, MISSING, false, _>(simd, zeros, operands),
    }
}

#[inline(always)]
fn scan_features<
    S: Simd,
    T: Real,
    const MISSING: bool,
    const UPDATE: bool,
    const N_TILES: usize,
>(
    simd: S,
    step_sizes: [T::Vector<S>; N_TILES],
    TileOperands { mut weights, target, query }: TileOperands<T>,
) -> [T::Vector<S>; N_TILES] {
    let n_features = weights.len() / N_TILES;
    let (target, query) = (&target[..n_features], &query[..n_features]);
    let mut tiles: [&mut [CacheLine<T>]; N_TILES] = std::array::from_fn(|_| &mut [][..]);
    for tile in &mut tiles {
        (*tile, weights) = weights.split_at_mut(n_features);
    }
    let n_chunks = n_features / N_ACCUMULATORS;
    let mut totals = [splat(simd, T::zero()); N_TILES];
    if n_chunks > 0 {
        let mut sums = [totals; N_ACCUMULATORS];
        for chunk in 0..n_chunks {
            for (k, sums) in sums.iter_mut().enumerate() {
                let target = target.as_chunks::<N_ACCUMULATORS>().0[chunk][k];
                let query = query.as_chunks::<N_ACCUMULATORS>().0[chunk][k];
                for tile in 0..N_TILES {
                    let line = &mut tiles[tile].as_chunks_mut::<N_ACCUMULATORS>().0[chunk][k];
                    sums[tile] = add_feature::<S, T, MISSING, UPDATE>(
                        sums[tile],
                        line,
                        step_sizes[tile],
                        target,
                        query,
                    );
                }
            }
        }
        for tile in 0..N_TILES {
            totals[tile] = (sums[0][tile] + sums[1][tile]) + (sums[2][tile] + sums[3][tile]);
        }
    }
    for feature in n_chunks * N_ACCUMULATORS..n_features {
        let (target, query) = (target[feature], query[feature]);
        for tile in 0..N_TILES {
            let line = &mut tiles[tile][feature];
            totals[tile] = add_feature::<S, T, MISSING, UPDATE>(
                totals[tile],
                line,
                step_sizes[tile],
                target,
                query,
            );
        }
    }
    totals
}

/// Updates one feature if `UPDATE`, and adds its squared difference from `query` to `sum`.
#[inline(always)]
fn add_feature<S: Simd, T: Real, const MISSING: bool, const UPDATE: bool>(
    sum: T::Vector<S>,
    line: &mut CacheLine<T>,
    step_sizes: T::Vector<S>,
    target: T,
    query: T,
) -> T::Vector<S> {
    let simd = sum.token();
    let mut weights = line.load(simd);
    if UPDATE {
        weights = update_weights::<S, T, MISSING>(weights, step_sizes, splat(simd, target));
        line.store(weights);
    }
    add_squared_difference::<S, T, MISSING>(sum, splat(simd, query), weights)
}

/// One update of one tile.
#[derive(Clone, Copy)]
pub(super) struct TileUpdate<T: Real> {
    pub step_sizes: CacheLine<T>,
    /// The index at which the update's target starts in the buffer of targets.
    pub target_offset: usize,
    /// The factor on `step_sizes` for the context weights.
    pub context_scale: T,
}

/// Applies `updates` to `tile` in order. Each weight is loaded and stored once.
#[inline(never)]
pub(super) fn apply_updates<S: Simd, T: Real>(
    simd: S,
    tile: &mut [CacheLine<T>],
    updates: &[TileUpdate<T>],
    targets: &[T],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let mut feature = 0;
            // The largest chunk is the number of lines that fit in this SIMD level's registers.
            if const { S::f32s::LEN == 16 } {
                feature = update_chunks::<S, T, 16>(simd, tile, feature, updates, targets);
                feature = update_chunks::<S, T, 12>(simd, tile, feature, updates, targets);
                feature = update_chunks::<S, T, 8>(simd, tile, feature, updates, targets);
            }
            feature = update_chunks::<S, T, 4>(simd, tile, feature, updates, targets);
            feature = update_chunks::<S, T, 2>(simd, tile, feature, updates, targets);
            update_chunks::<S, T, 1>(simd, tile, feature, updates, targets);
        },
    );
}

/// Updates whole chunks of `N_LINES` features from `feature` on. Returns the first one not updated.
#[inline(always)]
fn update_chunks<S: Simd, T: Real, const N_LINES: usize>(
    simd: S,
    tile: &mut [CacheLine<T>],
    mut feature: usize,
    updates: &[TileUpdate<T>],
    targets: &[T],
) -> usize {
    while let Some(lines) = tile[feature..].first_chunk_mut::<N_LINES>() {
        let mut weights = [splat(simd, T::zero()); N_LINES];
        for k in 0..N_LINES {
            weights[k] = lines[k].load(simd);
        }
        for update in updates {
            let step_sizes = update.step_sizes.load(simd);
            let target = &targets[update.target_offset + feature..][..N_LINES];
            for k in 0..N_LINES {
                weights[k] =
                    update_weights::<S, T, false>(weights[k], step_sizes, splat(simd, target[k]));
            }
        }
        for k in 0..N_LINES {
            lines[k].store(weights[k]);
        }
        feature += N_LINES;
    }
    feature
}
