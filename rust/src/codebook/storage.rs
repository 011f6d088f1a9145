//! Weight vectors in the tiled layout.

use fearless_simd::{Level, dispatch, prelude::*};

use super::subnormals::{FlushThreshold, flush_lines, flush_weights};
use super::{Tiling, UnitLocation};
use crate::metric::TileView;
use crate::simd::{CacheLine, MAX_LANES, Real, load_vector, splat, transpose_matrix};
use crate::support::{Result, allocate_zeroed};

/// One weight vector per unit, stored with shape `(n_tiles, n_features, T::LANES)`.
pub(crate) struct Codebook<T: Real> {
    lines: Vec<CacheLine<T>>,
    pub n_tiles: usize,
    pub n_features: usize,
}

impl<T: Real> Codebook<T> {
    pub fn new_zeroed(n_tiles: usize, n_features: usize) -> Result<Self> {
        Ok(Self { lines: allocate_zeroed(n_tiles * n_features)?, n_tiles, n_features })
    }

    /// Copies row-major `weights` of shape `(n_units, n_features)`. Padding lanes are zero, and so
    /// are weights below [`FlushThreshold::Fixed`].
    pub fn from_rows(tiling: &Tiling<T>, weights: &[T], n_features: usize) -> Result<Self> {
        let mut codebook = Self::new_zeroed(tiling.n_tiles(), n_features)?;
        let min_magnitude = FlushThreshold::Fixed.compute_magnitude(weights.iter().copied());
        let n_transposed = n_features - n_features % T::LANES;
        let tiles = tiling.lane_indices.iter().enumerate();
        dispatch!(Level::new(), simd => for (tile, lanes) in tiles {
            let lines = codebook.get_tile_mut(tile);
            for start in (0..n_transposed).step_by(T::LANES) {
                let mut matrix = [splat(simd, T::zero()); MAX_LANES];
                for (lane, unit) in lanes.iter_indices() {
                    matrix[lane] = load_vector(simd, weights, unit * n_features + start);
                }
                let matrix = transpose_matrix::<_, T>(matrix);
                for (line, vector) in lines[start..][..T::LANES].iter_mut().zip(matrix) {
                    line.store(vector);
                }
            }
            for (lane, unit) in lanes.iter_indices() {
                let row = &weights[unit * n_features..][n_transposed..n_features];
                for (line, &weight) in lines[n_transposed..].iter_mut().zip(row) {
                    line[lane] = weight;
                }
            }
            flush_lines(simd, lines, min_magnitude);
        });
        Ok(codebook)
    }

    /// Returns a row-major copy of shape `(n_units, n_features)`, with tiny weights flushed.
    pub fn to_rows(&self, tiling: &Tiling<T>) -> Result<Vec<T>> {
        let mut rows = self.transpose_to_rows(tiling)?;
        flush_weights(&mut rows);
        Ok(rows)
    }

    /// [`Self::to_rows`] without the flush.
    pub fn transpose_to_rows(&self, tiling: &Tiling<T>) -> Result<Vec<T>> {
        let n_features = self.n_features;
        let mut rows: Vec<T> = allocate_zeroed(tiling.unit_locations.len() * n_features)?;
        let n_transposed = n_features - n_features % T::LANES;
        let tiles = tiling.lane_indices.iter().enumerate();
        dispatch!(Level::new(), simd => for (tile, lanes) in tiles {
            let lines = self.get_tile(tile);
            for start in (0..n_transposed).step_by(T::LANES) {
                let mut matrix = [splat(simd, T::zero()); MAX_LANES];
                for (vector, line) in matrix.iter_mut().zip(&lines[start..][..T::LANES]) {
                    *vector = line.load(simd);
                }
                let matrix = transpose_matrix::<_, T>(matrix);
                for (lane, unit) in lanes.iter_indices() {
                    matrix[lane].store_slice(&mut rows[unit * n_features + start..][..T::LANES]);
                }
            }
            for (lane, unit) in lanes.iter_indices() {
                let row = &mut rows[unit * n_features..][n_transposed..n_features];
                for (weight, line) in row.iter_mut().zip(&lines[n_transposed..]) {
                    *weight = line[lane];
                }
            }
        });
        Ok(rows)
    }

    /// Sets the weights below [`FlushThreshold::Decaying`] to zero.
    pub fn flush_decaying_weights(&mut self, tiling: &Tiling<T>) {
        let units = tiling.unit_locations.iter();
        let weights = units.flat_map(|&unit| self.iter_unit_weights(unit));
        let min_magnitude = FlushThreshold::Decaying.compute_magnitude(weights);
        dispatch!(Level::new(), simd => flush_lines(simd, &mut self.lines, min_magnitude));
    }

    #[inline(always)]
    pub fn as_view(&self) -> TileView<'_, T> {
        TileView { lines: &self.lines, n_tiles: self.n_tiles, n_features: self.n_features }
    }

    /// Returns the cache lines of all tiles, of shape `(n_tiles, n_features)`.
    #[inline(always)]
    pub fn as_lines_mut(&mut self) -> &mut [CacheLine<T>] {
        &mut self.lines
    }

    /// Returns the `n_features` cache lines of `tile`.
    #[inline(always)]
    pub fn get_tile(&self, tile: usize) -> &[CacheLine<T>] {
        self.as_view().get_tile(tile)
    }

    #[inline(always)]
    pub fn get_tile_mut(&mut self, tile: usize) -> &mut [CacheLine<T>] {
        &mut self.lines[tile * self.n_features..][..self.n_features]
    }

    /// Yields the `n_features` weights of `unit`.
    #[inline(always)]
    pub fn iter_unit_weights(&self, unit: UnitLocation) -> impl Iterator<Item = T> {
        // The modulo removes the bounds check from the loop.
        let lane = unit.lane as usize % T::LANES;
        self.get_tile(unit.tile as usize).iter().map(move |line| line[lane])
    }
}
