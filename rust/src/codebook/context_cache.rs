//! A cache of the context term of Eq. 1, for inference.
//!
//! With fixed weights, the context depends only on the previous BMU, so its distances to all units
//! form one row of a table. Rows are computed on first use. A cache hit and a cache miss return
//! bitwise identical values.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::simd::{CacheLine, Real};
use crate::support::{Result, allocate_zeroed};

/// The size beyond which new rows are not cached.
const CAPACITY_BYTES: usize = 64 << 20;

/// Rows of `‖q - c‖²`, each of shape `(n_tiles,)`, keyed by the previous BMU.
pub(crate) struct ContextCache<T: Real> {
    /// Row 0 is for the first step of a sequence, and row `bmu + 1` for the step after `bmu`.
    rows: Vec<OnceLock<Box<[CacheLine<T>]>>>,
    size_bytes: AtomicUsize,
}

impl<T: Real> ContextCache<T> {
    pub fn new(n_units: usize) -> Result<Self> {
        Ok(Self { rows: allocate_zeroed(n_units + 1)?, size_bytes: AtomicUsize::new(0) })
    }

    #[inline(always)]
    fn get_entry(&self, previous_bmu: Option<usize>) -> &OnceLock<Box<[CacheLine<T>]>> {
        &self.rows[previous_bmu.map_or(0, |bmu| bmu + 1)]
    }

    #[inline(always)]
    pub fn get_row(&self, previous_bmu: Option<usize>) -> Option<&[CacheLine<T>]> {
        self.get_entry(previous_bmu).get().map(|row| &**row)
    }

    /// Stores a copy of `row`, unless that would exceed [`CAPACITY_BYTES`].
    pub fn insert_row(&self, previous_bmu: Option<usize>, row: &[CacheLine<T>]) {
        if self.size_bytes.load(Ordering::Relaxed) + size_of_val(row) <= CAPACITY_BYTES {
            self.get_entry(previous_bmu).get_or_init(|| {
                self.size_bytes.fetch_add(size_of_val(row), Ordering::Relaxed);
                row.into()
            });
        }
    }

    pub fn clear(&mut self) {
        if std::mem::take(self.size_bytes.get_mut()) > 0 {
            self.rows.fill_with(OnceLock::new);
        }
    }
}
