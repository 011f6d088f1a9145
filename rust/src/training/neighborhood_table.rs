//! The neighborhood function in the tiled layout. A tile's step sizes take two loads and a product.

use fearless_simd::prelude::*;

use crate::codebook::{Layout, TILE_COLS, Tiling, UnitLocation, get_min_step_size};
use crate::lattice::{Lattice, Neighborhood, SeparableNeighborhood};
use crate::simd::{CacheLine, Real, splat};
use crate::support::{Result, allocate_zeroed};

/// The learning rate of one update, and its BMU as offsets into a [`NeighborhoodTable`].
#[derive(Clone, Copy)]
pub(super) struct UpdateParameters<T> {
    /// The index in `row_terms` of the first tile.
    pub row_offset: usize,
    /// The index in `col_terms` of the first tile.
    pub col_offset: usize,
    pub learning_rate: T,
    /// The factor on the step sizes of the context weights.
    pub context_scale: T,
}

/// The indices of a tile's terms, relative to those of the first tile.
#[derive(Clone, Copy, Default)]
struct TileOrigin {
    row: u32,
    col: u32,
}

/// The terms of `h` along one axis of the lattice, arranged so that those of a tile are contiguous.
struct AxisTable<T> {
    /// The lattice offset from the BMU that each term is for.
    offsets: Vec<u32>,
    /// Holds the terms from `start` on, which is aligned to a cache line.
    buffer: Vec<T>,
    start: usize,
    /// The distance between the terms for adjacent BMUs.
    stride: usize,
}

impl<T: Real> AxisTable<T> {
    /// `get_offset(block, index)` is the offset at `block * stride + index`.
    fn new(
        n_blocks: usize,
        stride: usize,
        get_offset: impl Fn(usize, usize) -> usize,
    ) -> Result<Self> {
        let mut offsets: Vec<u32> = allocate_zeroed(n_blocks * stride)?;
        for (block, offsets) in offsets.chunks_exact_mut(stride).enumerate() {
            for (index, offset) in offsets.iter_mut().enumerate() {
                *offset = get_offset(block, index) as u32;
            }
        }
        let buffer: Vec<T> = allocate_zeroed(offsets.len() + T::LANES)?;
        let start = buffer.as_ptr().align_offset(align_of::<CacheLine<T>>()) % T::LANES;
        Ok(Self { offsets, buffer, start, stride })
    }

    /// `terms` is indexed by the lattice offset.
    fn set_terms(&mut self, terms: &[f64]) {
        let min_term = get_min_step_size::<T>().into_f64();
        let round_term = |&term: &f64| if term < min_term { T::zero() } else { T::from_f64(term) };
        let terms: Vec<T> = terms.iter().map(round_term).collect();
        for (value, &offset) in self.buffer[self.start..].iter_mut().zip(&self.offsets) {
            // Only padding lanes have offsets past the end of `terms`.
            *value = terms.get(offset as usize).copied().unwrap_or(T::zero());
        }
    }

    #[inline(always)]
    fn get_terms(&self) -> &[T] {
        &self.buffer[self.start..][..self.offsets.len()]
    }
}

/// The row and column terms of `h`, for every offset of a tile from the BMU.
pub(super) struct NeighborhoodTable<T: Real> {
    lattice: Lattice,
    rule: StepSizeRule<T>,
    /// Block `rows + tile_row - bmu_row` has the terms of a tile.
    row_table: AxisTable<T>,
    /// Block `cols + tile_col - bmu_col` has those of a patch, and block `cols - bmu_col` those of
    /// all packed tiles. There are `n_col_blocks` blocks for each shift of the BMU's row.
    col_table: AxisTable<T>,
    n_col_blocks: usize,
    /// Shape `(n_tiles,)`.
    tile_origins: Vec<TileOrigin>,
}

impl<T: Real> NeighborhoodTable<T> {
    /// Allocates a table that is invalid until [`Self::set_sigma`].
    pub fn new(tiling: &Tiling<T>, kind: Neighborhood) -> Result<Self> {
        let lattice @ Lattice { rows, cols, .. } = tiling.lattice;
        // The columns and shifts of consecutive units repeat with this period.
        let period = cols * lattice.n_shifts();
        // `width` consecutive lanes are in the same row.
        let (width, row_stride, col_stride, n_col_blocks) = match tiling.layout {
            Layout::Patches => (TILE_COLS, T::LANES, T::LANES, 2 * cols),
            Layout::Packed => (cols, cols, period + T::LANES, cols + 1),
        };
        let n_row_blocks = 2 * rows + T::LANES.div_ceil(row_stride);
        let row_table = AxisTable::new(n_row_blocks, row_stride, |block, index| {
            (block + index / width).abs_diff(rows)
        })?;
        let n_blocks = n_col_blocks * lattice.n_shifts();
        let col_table = AxisTable::new(n_blocks, col_stride, |block, index| {
            // A block starts on an even row, so a lane's row within it determines its shift.
            let half_col = lattice.get_half_col(index / width, index % width);
            let center = lattice.get_half_col(block / n_col_blocks, cols);
            (2 * (block % n_col_blocks) + half_col).abs_diff(center)
        })?;
        let mut tile_origins = allocate_zeroed(tiling.n_tiles())?;
        for (unit, location) in tiling.unit_locations.iter().enumerate() {
            if location.lane == 0 {
                let [row, col] = match tiling.layout {
                    Layout::Patches => [location.row, location.col].map(|i| i * T::LANES as u32),
                    Layout::Packed => [unit as u32, (unit % period) as u32],
                };
                tile_origins[location.tile as usize] = TileOrigin { row, col };
            }
        }
        let rule = StepSizeRule { kind, squared_radius: T::zero() };
        Ok(Self { lattice, rule, row_table, col_table, n_col_blocks, tile_origins })
    }

    /// Recomputes the table for the neighborhood radius `sigma`.
    pub fn set_sigma(&mut self, sigma: f64) {
        let neighborhood = SeparableNeighborhood::new(&self.lattice, self.rule.kind, sigma);
        self.rule.squared_radius = T::from_f64(neighborhood.squared_radius);
        self.row_table.set_terms(&neighborhood.row_terms);
        self.col_table.set_terms(&neighborhood.col_terms);
    }

    /// Returns the parameters of an update centered on `bmu`.
    #[inline(always)]
    pub fn create_update(
        &self,
        bmu: UnitLocation,
        learning_rate: T,
        context_scale: T,
    ) -> UpdateParameters<T> {
        let Lattice { rows, cols, .. } = self.lattice;
        let shift = self.lattice.get_half_col(bmu.row as usize, 0);
        UpdateParameters {
            row_offset: (rows - bmu.row as usize) * self.row_table.stride,
            col_offset: (self.n_col_blocks * shift + cols - bmu.col as usize)
                * self.col_table.stride,
            learning_rate,
            context_scale,
        }
    }

    #[inline(always)]
    pub fn as_view(&self) -> NeighborhoodView<'_, T> {
        NeighborhoodView {
            rule: self.rule,
            row_terms: self.row_table.get_terms(),
            col_terms: self.col_table.get_terms(),
            tile_origins: &self.tile_origins,
        }
    }
}

/// A `Copy` view of a [`NeighborhoodTable`], which a loop can keep in registers.
#[derive(Clone, Copy)]
pub(super) struct NeighborhoodView<'a, T: Real> {
    pub rule: StepSizeRule<T>,
    pub row_terms: &'a [T],
    pub col_terms: &'a [T],
    tile_origins: &'a [TileOrigin],
}

impl<T: Real> NeighborhoodView<'_, T> {
    /// Returns the step sizes of `N_TILES` tiles from `first_tile` on, and whether any is nonzero.
    /// Values below [`get_min_step_size`] are flushed to zero.
    #[inline(always)]
    pub fn compute_step_sizes<S: Simd, const N_TILES: usize>(
        &self,
        simd: S,
        update: UpdateParameters<T>,
        first_tile: usize,
    ) -> ([T::Vector<S>; N_TILES], bool) {
        let zero = splat(simd, T::zero());
        let origins = &self.tile_origins[first_tile..][..N_TILES];
        let (all_row_terms, all_col_terms) =
            (&self.row_terms[update.row_offset..], &self.col_terms[update.col_offset..]);
        let [mut row_terms, mut col_terms] = [[zero; N_TILES]; 2];
        for tile in 0..N_TILES {
            let [row, col] = [origins[tile].row as usize, origins[tile].col as usize];
            row_terms[tile] = T::Vector::from_slice(simd, &all_row_terms[row..row + T::LANES]);
            col_terms[tile] = T::Vector::from_slice(simd, &all_col_terms[col..col + T::LANES]);
        }
        let mut step_sizes =
            self.rule.combine_terms::<S, _>(row_terms, col_terms, update.learning_rate);
        let min_step_size = splat(simd, get_min_step_size::<T>());
        let mut is_any_significant = step_sizes[0].simd_ge(min_step_size);
        for step_sizes in &mut step_sizes {
            let is_significant = step_sizes.simd_ge(min_step_size);
            *step_sizes = is_significant.select(*step_sizes, zero);
            is_any_significant |= is_significant;
        }
        (step_sizes, is_any_significant.any_true())
    }
}

/// The vectorized form of [`SeparableNeighborhood::evaluate_at`], scaled by the learning rate.
#[derive(Clone, Copy)]
pub(super) struct StepSizeRule<T> {
    kind: Neighborhood,
    squared_radius: T,
}

impl<T: Real> StepSizeRule<T> {
    /// Returns `learning_rate × h` for `N` vectors of terms.
    #[inline(always)]
    pub fn combine_terms<S: Simd, const N: usize>(
        self,
        row_terms: [T::Vector<S>; N],
        col_terms: [T::Vector<S>; N],
        learning_rate: T,
    ) -> [T::Vector<S>; N] {
        let simd = row_terms[0].token();
        let mut step_sizes = [splat(simd, T::zero()); N];
        match self.kind {
            Neighborhood::Gaussian => {
                for k in 0..N {
                    step_sizes[k] = row_terms[k] * col_terms[k] * learning_rate;
                }
            }
            Neighborhood::Bubble => {
                for k in 0..N {
                    let is_inside = (row_terms[k] + col_terms[k]).simd_le(self.squared_radius);
                    step_sizes[k] = is_inside.select(splat(simd, learning_rate), step_sizes[k]);
                }
            }
        }
        step_sizes
    }
}
