//! The assignment of units to tiles and SIMD lanes.
//!
//! A tile has one unit per lane, so each of its features occupies one cache line. Lanes without a
//! unit are padding, which the kernels compute like any other and the argmin excludes. No result
//! depends on the [`Layout`].

use crate::lattice::Lattice;
use crate::simd::{CacheLine, LaneIndices, Real};
use crate::support::{Result, allocate_zeroed};

/// The number of lattice columns in a patch.
pub(crate) const TILE_COLS: usize = 4;
/// Up to this many patches and features, pruning saves less time than their padding costs.
const MAX_PACKED_TILES: usize = 32;
const MAX_PACKED_FEATURES: usize = 64;
/// The neighborhood table of [`Layout::Packed`] is quadratic in the number of columns.
const MAX_PACKED_COLS: usize = 32;

/// Which units share a tile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// A patch of the lattice, 4x4 units in `f32` and 2x4 in `f64`, whose bounding sphere is small.
    /// The patches at two edges of the lattice have padding.
    Patches,
    /// Consecutive units. Only the last tile has padding.
    Packed,
}

impl Layout {
    /// Returns the faster layout for a map of this size.
    pub fn select<T: Real>(lattice: Lattice, n_features: usize) -> Self {
        let n_patches =
            lattice.rows.div_ceil(Tiling::<T>::TILE_ROWS) * lattice.cols.div_ceil(TILE_COLS);
        let is_small = n_patches <= MAX_PACKED_TILES
            && n_features <= MAX_PACKED_FEATURES
            && lattice.cols <= MAX_PACKED_COLS;
        let saves_tiles = lattice.n_units().div_ceil(T::LANES) < n_patches;
        if is_small && saves_tiles { Self::Packed } else { Self::Patches }
    }
}

/// A unit's lattice coordinates, and its position in the tiled layout.
#[derive(Clone, Copy, Default)]
pub(crate) struct UnitLocation {
    pub row: u32,
    pub col: u32,
    pub tile: u32,
    pub lane: u32,
}

/// Lookup tables between unit indices and `(tile, lane)`. Tiles are in row-major order.
pub(crate) struct Tiling<T: Real> {
    pub lattice: Lattice,
    pub layout: Layout,
    /// Shape `(n_units,)`.
    pub unit_locations: Vec<UnitLocation>,
    /// The unit index in each lane, of shape `(n_tiles,)`.
    pub lane_indices: Vec<LaneIndices<T>>,
}

impl<T: Real> Tiling<T> {
    /// The number of lattice rows in a patch.
    pub const TILE_ROWS: usize = T::LANES / TILE_COLS;

    pub fn new(lattice: Lattice, layout: Layout) -> Result<Self> {
        let tiles_per_row = lattice.cols.div_ceil(TILE_COLS);
        let n_tiles = match layout {
            Layout::Patches => lattice.rows.div_ceil(Self::TILE_ROWS) * tiles_per_row,
            Layout::Packed => lattice.n_units().div_ceil(T::LANES),
        };
        let mut unit_locations = allocate_zeroed(lattice.n_units())?;
        let mut lane_indices: Vec<LaneIndices<T>> = allocate_zeroed(n_tiles)?;
        for (tile, lanes) in lane_indices.iter_mut().enumerate() {
            let first_row = tile / tiles_per_row * Self::TILE_ROWS;
            let first_col = tile % tiles_per_row * TILE_COLS;
            let get_coordinates = |lane| match (layout, tile * T::LANES + lane) {
                (Layout::Patches, _) => {
                    (first_row + lane / TILE_COLS, first_col + lane % TILE_COLS)
                }
                (Layout::Packed, unit) => (unit / lattice.cols, unit % lattice.cols),
            };
            *lanes = LaneIndices::from_fn(|lane| {
                let (row, col) = get_coordinates(lane);
                (row < lattice.rows && col < lattice.cols).then_some(row * lattice.cols + col)
            });
            for (lane, unit) in lanes.iter_indices() {
                let (row, col) = get_coordinates(lane);
                let [row, col, tile, lane] = [row, col, tile, lane].map(|index| index as u32);
                unit_locations[unit] = UnitLocation { row, col, tile, lane };
            }
        }
        Ok(Self { lattice, layout, unit_locations, lane_indices })
    }

    /// The number of tiles that span the lattice's columns in [`Layout::Patches`].
    #[inline(always)]
    pub fn n_patches_per_row(&self) -> usize {
        self.lattice.cols.div_ceil(TILE_COLS)
    }

    #[inline(always)]
    pub fn n_tiles(&self) -> usize {
        self.lane_indices.len()
    }

    /// Copies the values of `lines`, of shape `(n_tiles,)`, to `output` in unit order.
    #[inline(always)]
    pub fn copy_in_unit_order(&self, lines: &[CacheLine<T>], mut output: &mut [T]) {
        if self.layout == Layout::Packed {
            let mut chunks = output.chunks_exact_mut(T::LANES);
            chunks.by_ref().zip(lines).for_each(|(chunk, line)| chunk.copy_from_slice(line));
            let tail = chunks.into_remainder();
            return tail.copy_from_slice(&lines[self.n_tiles() - 1][..tail.len()]);
        }
        let tiles_per_row = self.n_patches_per_row();
        for row in 0..self.lattice.rows {
            let lines = &lines[row / Self::TILE_ROWS * tiles_per_row..][..tiles_per_row];
            let first_lane = row % Self::TILE_ROWS * TILE_COLS;
            let values;
            (values, output) = output.split_at_mut(self.lattice.cols);
            let (chunks, tail) = values.as_chunks_mut::<TILE_COLS>();
            for (chunk, line) in chunks.iter_mut().zip(lines) {
                chunk.copy_from_slice(&line[first_lane..][..TILE_COLS]);
            }
            // A bounded loop, because a copy of variable length would call `memcpy`.
            for col in 0..TILE_COLS - 1 {
                if let Some(value) = tail.get_mut(col) {
                    *value = lines[tiles_per_row - 1][first_lane + col];
                }
            }
        }
    }
}
