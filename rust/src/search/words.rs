//! 8-bit codes of a group of rows and their products, which both filters use.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::{Level, i8x64, i32x16, prelude::*};

use crate::simd::MAX_LANES;

/// The number of inputs or units in a group.
pub(super) const GROUP_SIZE: usize = MAX_LANES;
/// Adding this rounds a small value to an integer, which then ends the mantissa.
pub(super) const ROUNDING_SHIFT: f32 = 1.5 / f32::EPSILON;

/// One *word*, usually the bytes of four features, for each row of a group.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct WordLine(pub [i32; GROUP_SIZE]);

/// A byte holds `code + offset`, with `|code| <= max_code`. It is signed if `offset` is zero.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub max_code: u8,
    pub offset: u8,
}

impl Encoding {
    pub const SIGNED: Self = Self { max_code: 127, offset: 0 };
}

/// Returns the encoding of inputs that [`add_products`] requires at `level`.
#[inline(always)]
pub(super) fn get_input_encoding(level: Level) -> Encoding {
    match level {
        // The x86 instructions take one unsigned operand, and that of AVX2 saturates at 16 bits.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => Encoding { max_code: 127, offset: 128 },
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => Encoding { max_code: 63, offset: 64 },
        _ => Encoding::SIGNED,
    }
}

/// Returns the time of [`add_products`], relative to that of one feature of an exhaustive tile.
pub(super) fn estimate_word_cost(level: Level) -> f64 {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => 0.9,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => 1.4,
        _ => 3.0,
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn add_products_avx512(
        avx512: Avx512,
        sums: __m512i,
        inputs: __m512i,
        units: __m512i,
    ) -> __m512i {
        _mm512_dpbusd_epi32(sums, inputs, units)
    }
);

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn add_products_avx2(avx2: Avx2, sums: __m256i, inputs: __m256i, units: __m256i) -> __m256i {
        let pair_sums = _mm256_maddubs_epi16(inputs, units);
        _mm256_add_epi32(sums, _mm256_madd_epi16(pair_sums, _mm256_set1_epi16(1)))
    }
);

/// Adds to each lane of `sums` the dot product of the words in that lane.
#[inline(always)]
pub(super) fn add_products<S: Simd>(
    simd: S,
    sums: i32x16<S>,
    inputs: i32x16<S>,
    units: i32x16<S>,
) -> i32x16<S> {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => {
            add_products_avx512(avx512, sums.into(), inputs.into(), units.into()).simd_into(simd)
        }
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(avx2) => {
            let (sums, inputs, units) = (sums.split(), inputs.split(), units.split());
            let low = add_products_avx2(avx2, sums.0.into(), inputs.0.into(), units.0.into());
            let high = add_products_avx2(avx2, sums.1.into(), inputs.1.into(), units.1.into());
            simd.combine_i32x8(low.simd_into(simd), high.simd_into(simd))
        }
        _ => {
            let (inputs, units): (i8x64<S>, i8x64<S>) = (inputs.bitcast(), units.bitcast());
            sums + inputs.pairwise_dot_product(units).pairwise_widening_add()
        }
    }
}

/// Returns `1..=GROUP_SIZE` rows as a group, padded by repeating the last.
#[inline(always)]
pub(super) fn collect_group<'a, T>(
    n_rows: usize,
    get_row: impl Fn(usize) -> &'a [T],
) -> [&'a [T]; GROUP_SIZE] {
    let mut rows: [&[T]; GROUP_SIZE] = [&[]; GROUP_SIZE];
    for (lane, row) in rows.iter_mut().enumerate() {
        *row = get_row(lane.min(n_rows - 1));
    }
    rows
}
