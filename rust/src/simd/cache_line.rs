//! Aligned storage for one SIMD vector.

use std::ops::{Deref, DerefMut};

use fearless_simd::prelude::*;

use super::Real;

/// `T::LANES` values, aligned so that a vector load touches exactly one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct CacheLine<T: Real>(T::Array);

impl<T: Real> CacheLine<T> {
    /// Sets each lane to `get_value(lane)`.
    pub fn from_fn(mut get_value: impl FnMut(usize) -> T) -> Self {
        let mut line = Self::default();
        for lane in 0..T::LANES {
            line[lane] = get_value(lane);
        }
        line
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> T::Vector<S> {
        T::Vector::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: T::Vector<S>) {
        vector.store_array(&mut self.0);
    }
}

impl<T: Real> Deref for CacheLine<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.0.as_ref()
    }
}

impl<T: Real> DerefMut for CacheLine<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.0.as_mut()
    }
}

/// Multiplies every value of `lines` by `scale`.
#[inline(always)]
pub(crate) fn scale_lines<S: Simd, T: Real>(simd: S, lines: &mut [CacheLine<T>], scale: T) {
    if scale != T::one() {
        for line in lines {
            line.store(line.load(simd) * scale);
        }
    }
}
