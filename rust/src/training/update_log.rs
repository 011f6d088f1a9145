//! A log of updates that each tile applies lazily.

use fearless_simd::prelude::*;

use super::neighborhood_table::{NeighborhoodView, UpdateParameters};
use super::tile_kernels::{TileUpdate, apply_updates};
use crate::codebook::Map;
use crate::simd::{CacheLine, Real};
use crate::support::{Result, allocate_zeroed};

/// The maximum number of updates in the log, which is the width of a mask in `group_masks`.
pub(super) const LOG_CAPACITY: usize = u32::BITS as usize;

/// The updates of the current block of steps, and how many of them each tile has applied.
pub(super) struct UpdateLog<T: Real> {
    pub updates: Vec<UpdateParameters<T>>,
    /// The targets of the input weights, of shape `(LOG_CAPACITY, n_features)`.
    pub inputs: Vec<T>,
    /// The targets of the context weights, of the same shape.
    pub contexts: Vec<T>,
    /// Shape `(n_groups,)`. Bit `i` is clear if update `i` affects no tile of the group.
    pub group_masks: Vec<u32>,
    /// Whether any update has a `context_scale` other than 1.
    has_scaled_context: bool,
    /// Shape `(n_tiles,)`.
    n_applied: Vec<u8>,
    /// A buffer for the nonzero updates of one tile.
    tile_updates: Box<[TileUpdate<T>; LOG_CAPACITY]>,
}

impl<T: Real> UpdateLog<T> {
    pub fn new(map: &Map<T>, n_groups: usize) -> Result<Self> {
        let zero_update = TileUpdate {
            step_sizes: CacheLine::default(),
            target_offset: 0,
            context_scale: T::one(),
        };
        Ok(Self {
            updates: Vec::with_capacity(LOG_CAPACITY),
            inputs: allocate_zeroed(LOG_CAPACITY * map.n_features())?,
            contexts: allocate_zeroed(LOG_CAPACITY * map.n_features())?,
            group_masks: allocate_zeroed(n_groups)?,
            has_scaled_context: false,
            n_applied: allocate_zeroed(map.tiling.n_tiles())?,
            tile_updates: Box::new([zero_update; LOG_CAPACITY]),
        })
    }

    /// Appends `update`, whose targets must already be in `inputs` and `contexts`.
    #[inline(always)]
    pub fn push_update(&mut self, update: UpdateParameters<T>) {
        self.has_scaled_context |= update.context_scale != T::one();
        self.updates.push(update);
    }

    /// Applies to `tile` the logged updates that it has not applied yet.
    #[inline(always)]
    pub fn apply_pending_updates<S: Simd>(
        &mut self,
        simd: S,
        map: &mut Map<T>,
        neighborhood: NeighborhoodView<T>,
        tile: usize,
    ) {
        let (updates, tile_updates) = (&self.updates[..], &mut *self.tile_updates);
        let n_applied = std::mem::replace(&mut self.n_applied[tile], updates.len() as u8);
        let unapplied_mask = (1u64 << updates.len()) - (1 << n_applied);
        let mut pending_mask = unapplied_mask & u64::from(self.group_masks[tile / T::LANES]);
        let (n_features, mut n_nonzero) = (map.n_features(), 0);
        while let Some(bit) = pending_mask.lowest_one() {
            let step = bit as usize;
            let ([step_sizes], is_nonzero) =
                neighborhood.compute_step_sizes(simd, updates[step], tile);
            // The write is unconditional, because a branch on `is_nonzero` is unpredictable.
            let entry = &mut tile_updates[n_nonzero % LOG_CAPACITY];
            entry.step_sizes.store(step_sizes);
            entry.target_offset = step * n_features;
            entry.context_scale = updates[step].context_scale;
            n_nonzero += usize::from(is_nonzero);
            pending_mask &= pending_mask - 1;
        }
        if n_nonzero > 0 {
            let updates = &mut tile_updates[..n_nonzero];
            apply_updates(simd, map.weights.get_tile_mut(tile), updates, &self.inputs);
            if let Some(context) = &mut map.context {
                if self.has_scaled_context {
                    for update in &mut *updates {
                        update
                            .step_sizes
                            .store(update.step_sizes.load(simd) * update.context_scale);
                    }
                }
                apply_updates(simd, context.weights.get_tile_mut(tile), updates, &self.contexts);
            }
        }
    }

    /// Empties the log. Every tile must have applied its pending updates.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.updates.clear();
        self.has_scaled_context = false;
        self.n_applied.fill(0);
        self.group_masks.fill(u32::MAX);
    }
}
