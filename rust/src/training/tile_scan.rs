//! The pass over all tiles in one step of exhaustive online training.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::neighborhood_table::{NeighborhoodView, UpdateParameters};
use super::tile_kernels::{ContextOperands, TileOperands, update_and_compute_distances};
use crate::metric::N_ACCUMULATORS;
use crate::simd::{Argmin, LaneIndices, Real, ScanOrder};

/// Applies one update to all tiles, and finds the BMU of the next input.
pub(super) struct TileScan<'a, S: Simd, T: Real> {
    pub neighborhood: NeighborhoodView<'a, T>,
    pub update: UpdateParameters<T>,
    pub lanes: &'a [LaneIndices<T>],
    /// The operands of all tiles. `query` has exactly `n_features` elements.
    pub input: TileOperands<'a, T>,
    pub context: Option<ContextOperands<'a, T>>,
    pub is_ascending: bool,
    pub remaining_tiles: Range<usize>,
    pub argmin: Argmin<S, T>,
}

impl<S: Simd, T: Real> TileScan<'_, S, T> {
    /// Processes blocks of `N_TILES` tiles until fewer remain.
    #[inline(always)]
    pub fn scan_blocks<const MISSING: bool, const N_TILES: usize>(
        &mut self,
        simd: S,
        transform_distances: &impl Fn(usize, T::Vector<S>) -> T::Vector<S>,
    ) {
        let n_features = self.input.query.len();
        while self.remaining_tiles.len() >= N_TILES {
            let Range { start, end } = self.remaining_tiles;
            let first_tile;
            (first_tile, self.remaining_tiles) = match self.is_ascending {
                true => (start, start + N_TILES..end),
                false => (end - N_TILES, start..end - N_TILES),
            };
            let (step_sizes, is_nonzero) =
                self.neighborhood.compute_step_sizes::<S, N_TILES>(simd, self.update, first_tile);
            // With few features, a zero update is cheaper than a branch misprediction.
            let step_sizes = (n_features < N_ACCUMULATORS || is_nonzero).then_some(step_sizes);
            let (offset, n_lines) = (first_tile * n_features, N_TILES * n_features);
            let weights = &mut self.input.weights[offset..][..n_lines];
            let input = TileOperands { weights, ..self.input };
            let context = self.context.as_mut().map(|context| {
                let weights = &mut context.operands.weights[offset..][..n_lines];
                ContextOperands {
                    operands: TileOperands { weights, ..context.operands },
                    ..*context
                }
            });
            let distances =
                update_and_compute_distances::<S, T, MISSING, _>(simd, step_sizes, input, context);
            let lanes = &self.lanes[first_tile..][..N_TILES];
            if self.is_ascending {
                for tile in 0..N_TILES {
                    let distances = transform_distances(first_tile + tile, distances[tile]);
                    self.argmin.update_ordered(distances, &lanes[tile], ScanOrder::Ascending);
                }
            } else {
                for tile in (0..N_TILES).rev() {
                    let distances = transform_distances(first_tile + tile, distances[tile]);
                    self.argmin.update_ordered(distances, &lanes[tile], ScanOrder::Descending);
                }
            }
        }
    }
}
