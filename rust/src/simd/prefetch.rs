//! Software prefetching, which overlaps reading the next inputs with computing on the current ones.

use fearless_simd::prelude::*;

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn prefetch_sse2(sse2: Sse2, address: *const i8) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address)
    }
);

/// A range of addresses to prefetch in equal steps. It never dereferences them.
#[derive(Clone, Copy)]
pub(crate) struct Prefetcher {
    address: *const i8,
    step_bytes: usize,
}

impl Prefetcher {
    /// Covers `len` values, from `offset` values after the start of `values`, in `n_steps` steps.
    #[inline(always)]
    pub fn new<T>(values: &[T], offset: usize, len: usize, n_steps: usize) -> Self {
        let address = values.as_ptr().wrapping_add(offset).cast();
        Self { address, step_bytes: (len * size_of::<T>()).div_ceil(n_steps) }
    }

    /// Requests the next cache line into the L2 cache. Does nothing except on x86-64.
    #[inline(always)]
    pub fn prefetch_next<S: Simd>(&mut self, _simd: S) {
        #[cfg(target_arch = "x86_64")]
        if let Some(sse2) = _simd.level().as_sse2() {
            prefetch_sse2(sse2, self.address);
        }
        self.address = self.address.wrapping_add(self.step_bytes);
    }
}

/// Requests the first and the last cache line of `row`.
#[inline(always)]
pub(crate) fn prefetch_ends<S: Simd, T>(simd: S, row: &[T]) {
    let mut prefetcher = Prefetcher::new(row, 0, row.len() - 1, 1);
    prefetcher.prefetch_next(simd);
    prefetcher.prefetch_next(simd);
}
