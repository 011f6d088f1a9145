//! Best matches within selected tiles, bitwise identical to those of the exhaustive search.

use fearless_simd::prelude::*;

use super::words::{GROUP_SIZE, WordLine, collect_group};
use crate::codebook::Map;
use crate::metric::{N_ACCUMULATORS, compute_pair_distances};
use crate::simd::{
    BestMatches, BmuMatch, CacheLine, MAX_LANES, Real, insert_match, splat, transpose_matrix,
};

/// Measures the tiles of a plain SOM that a filter has not excluded.
#[derive(Clone, Copy)]
pub(super) struct TileEvaluator<'a, T: Real> {
    pub map: &'a Map<T>,
    /// The number of best matches to find, 1 or 2.
    pub n_matches: usize,
    pub has_missing: bool,
}

impl<T: Real> TileEvaluator<'_, T> {
    /// Includes each `(row, tile)` of `candidates` in the `matches` of that row of `inputs`.
    #[inline(always)]
    pub fn evaluate_candidates<S: Simd>(
        &self,
        simd: S,
        candidates: &[(usize, usize)],
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) {
        for chunk in candidates.chunks(GROUP_SIZE) {
            let rows = collect_group(chunk.len(), |lane| inputs[chunk[lane].0]);
            let mut tiles = WordLine::default();
            tiles.0.iter_mut().zip(chunk).for_each(|(tile, pair)| *tile = pair.1 as i32);
            let mut tile_matches = [BestMatches::default(); GROUP_SIZE];
            self.evaluate_tiles(simd, &rows, &tiles, &mut tile_matches[..chunk.len()]);
            for (&(row, _), tile_matches) in chunk.iter().zip(&tile_matches) {
                for &tile_match in &tile_matches[..self.n_matches] {
                    insert_match(&mut matches[row][..self.n_matches], tile_match);
                }
            }
        }
    }

    /// Writes the best matches of `rows[i]` within `tiles[i]` to `matches[i]`, and returns the
    /// distances of the last rank.
    #[inline(never)]
    pub fn evaluate_tiles<S: Simd>(
        &self,
        simd: S,
        rows: &[&[T]; GROUP_SIZE],
        tiles: &WordLine,
        matches: &mut [BestMatches<T>],
    ) -> [T; GROUP_SIZE] {
        simd.vectorize(
            #[inline(always)]
            || {
                let (weights, lanes) = (self.map.weights.as_view(), &self.map.tiling.lane_indices);
                let infinity = splat(simd, T::infinity());
                let mut lines = [CacheLine::<T>::default(); GROUP_SIZE];
                for block in 0..matches.len().div_ceil(N_ACCUMULATORS) {
                    let rows = rows.as_chunks::<N_ACCUMULATORS>().0[block];
                    let tiles =
                        tiles.0.as_chunks::<N_ACCUMULATORS>().0[block].map(|tile| tile as usize);
                    let distances = match self.has_missing {
                        false => {
                            compute_pair_distances::<S, T, false, _>(simd, weights, tiles, rows)
                        }
                        true => compute_pair_distances::<S, T, true, _>(simd, weights, tiles, rows),
                    };
                    for k in 0..N_ACCUMULATORS {
                        let padding_mask = lanes[tiles[k]].padding_mask.load(simd);
                        lines[block * N_ACCUMULATORS + k].store(distances[k] + padding_mask);
                    }
                }
                let mut last_distances = [T::zero(); GROUP_SIZE];
                for (first_row, matches) in
                    (0..).step_by(T::LANES).zip(matches.chunks_mut(T::LANES))
                {
                    // After a transpose, lanes are rows and the argmin needs no horizontal step.
                    let mut matrix = [infinity; MAX_LANES];
                    for row in 0..T::LANES {
                        matrix[row] = lines[first_row + row].load(simd);
                    }
                    let mut matrix = transpose_matrix::<S, T>(matrix);
                    for rank in 0..self.n_matches {
                        let (distances, best_lanes) = take_minima::<S, T>(&mut matrix);
                        distances.store_slice(&mut last_distances[first_row..][..T::LANES]);
                        for (row, matches) in matches.iter_mut().enumerate() {
                            let tile_lanes = &lanes[tiles.0[first_row + row] as usize];
                            let index = tile_lanes.get_index(best_lanes[row].decode_index());
                            matches[rank] =
                                BmuMatch { index, distance: last_distances[first_row + row] };
                        }
                    }
                }
                last_distances
            },
        )
    }
}

/// Returns each lane's minimum over the first `T::LANES` vectors and the first vector with it, as
/// an encoded index. It sets those minima to infinity.
#[inline(always)]
fn take_minima<S: Simd, T: Real>(
    matrix: &mut [T::Vector<S>; MAX_LANES],
) -> (T::Vector<S>, CacheLine<T>) {
    let simd = matrix[0].token();
    let (mut minima, mut positions) = (matrix[0], splat(simd, T::encode_index(0)));
    for (position, &values) in matrix[..T::LANES].iter().enumerate().skip(1) {
        positions =
            values.simd_lt(minima).select(splat(simd, T::encode_index(position)), positions);
        minima = minima.min(values);
    }
    for (position, values) in matrix[..T::LANES].iter_mut().enumerate() {
        let is_taken = positions.simd_eq(T::encode_index(position));
        *values = is_taken.select(splat(simd, T::infinity()), *values);
    }
    let mut line = CacheLine::default();
    line.store::<S>(positions);
    (minima, line)
}
