//! The minimum and maximum step size in each tile, computed without visiting its units.
//!
//! A step size is monotonic in the row term and in the column term, so its extrema are attained at
//! the extrema of those terms. The tiles must be patches, whose terms are one cache line per offset.

use fearless_simd::prelude::*;

use super::neighborhood_table::{NeighborhoodView, UpdateParameters};
use crate::codebook::{TILE_COLS, Tiling};
use crate::simd::{Real, load_vector, splat};
use crate::support::{Result, allocate_zeroed};

/// Bounds on the step sizes of one update. In each pair of buffers, index 0 derives from the
/// minimum terms and index 1 from the maximum terms.
pub(super) struct StepSizeBounds<T: Real> {
    /// The `sigma` for which `row_terms` and `col_terms` were computed.
    sigma: f64,
    row_terms: [Vec<T>; 2],
    /// De-interleaved by `offset % TILE_COLS`, so that the terms of a row of tiles are contiguous.
    col_terms: [Vec<T>; 2],
    /// Indexed by tile.
    step_sizes: [Vec<T>; 2],
    n_tiles: usize,
    tiles_per_row: usize,
}

impl<T: Real> StepSizeBounds<T> {
    pub fn new(tiling: &Tiling<T>) -> Result<Self> {
        let (lattice, n_tiles) = (tiling.lattice, tiling.n_tiles());
        // Loads and stores cover whole vectors, so each buffer is padded by one vector.
        let allocate_pair = |len: usize| {
            Result::Ok([allocate_zeroed(len + T::LANES)?, allocate_zeroed(len + T::LANES)?])
        };
        Ok(Self {
            sigma: 0.0,
            row_terms: allocate_pair(2 * lattice.rows + 1)?,
            col_terms: allocate_pair(2 * lattice.cols * lattice.n_shifts() + TILE_COLS)?,
            step_sizes: allocate_pair(n_tiles)?,
            n_tiles,
            tiles_per_row: tiling.n_patches_per_row(),
        })
    }

    /// Maps a cache line of `table.col_terms` to the de-interleaved index of `self.col_terms`.
    #[inline(always)]
    fn get_col_index(table: NeighborhoodView<T>, offset: usize) -> usize {
        offset % TILE_COLS * table.col_terms.len().div_ceil(TILE_COLS * T::LANES)
            + offset / TILE_COLS
    }

    /// Recomputes the extrema of the terms if `sigma` has changed. `table` must be set to `sigma`.
    #[inline(always)]
    pub fn refresh_terms<S: Simd>(&mut self, simd: S, table: NeighborhoodView<T>, sigma: f64) {
        if std::mem::replace(&mut self.sigma, sigma) == sigma {
            return;
        }
        for (offset, line) in table.row_terms.chunks_exact(T::LANES).enumerate() {
            self.row_terms[0][offset] = load_vector(simd, line, 0).reduce_min();
            self.row_terms[1][offset] = load_vector(simd, line, 0).reduce_max();
        }
        for (offset, line) in table.col_terms.chunks_exact(T::LANES).enumerate() {
            let index = Self::get_col_index(table, offset);
            self.col_terms[0][index] = load_vector(simd, line, 0).reduce_min();
            self.col_terms[1][index] = load_vector(simd, line, 0).reduce_max();
        }
    }

    /// Computes the bounds of every tile for `update`.
    #[inline(always)]
    pub fn compute_bounds<S: Simd>(
        &mut self,
        simd: S,
        table: NeighborhoodView<T>,
        update: UpdateParameters<T>,
    ) {
        let col_index = Self::get_col_index(table, update.col_offset / T::LANES);
        for ((row_terms, col_terms), step_sizes) in
            self.row_terms.iter().zip(&self.col_terms).zip(&mut self.step_sizes)
        {
            let (mut row_index, mut first_tile) = (update.row_offset / T::LANES, 0);
            while first_tile < self.n_tiles {
                for tile_col in (0..self.tiles_per_row).step_by(T::LANES) {
                    let col_terms = load_vector(simd, col_terms, col_index + tile_col);
                    let row_term = splat(simd, row_terms[row_index]);
                    let [bounds] = table.rule.combine_terms::<S, 1>(
                        [row_term],
                        [col_terms],
                        update.learning_rate,
                    );
                    bounds.store_slice(&mut step_sizes[first_tile + tile_col..][..T::LANES]);
                }
                row_index += Tiling::<T>::TILE_ROWS;
                first_tile += self.tiles_per_row;
            }
        }
    }

    /// Returns `(min_step_size, max_step_size)` for the tiles of `group`.
    #[inline(always)]
    pub fn get_group_bounds<S: Simd>(&self, simd: S, group: usize) -> (T::Vector<S>, T::Vector<S>) {
        // A Gaussian step size increases with its terms and a bubble step size decreases.
        let at_min_terms = load_vector(simd, &self.step_sizes[0], group * T::LANES);
        let at_max_terms = load_vector(simd, &self.step_sizes[1], group * T::LANES);
        (at_min_terms.min(at_max_terms), at_min_terms.max(at_max_terms))
    }
}
