//! The 8-bit matrix product of a group of inputs and all units. SIMD lanes are inputs.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::quantizer::QuantizedGroup;
use crate::search::words::{GROUP_SIZE, WordLine, add_products};
use crate::simd::{CacheLine, Prefetcher};

/// The terms that convert the integer products of a group of units to scores.
#[derive(Clone, Copy, Default)]
pub(super) struct UnitGroup {
    /// Padding lanes have an infinite squared norm.
    pub rows: QuantizedGroup,
    /// Cancels the offset of the inputs' encoding.
    pub initial_sums: WordLine,
}

/// Writes `‖w'‖² - 2 x'·w'` to `scores`, which has one line per unit.
///
/// The words of `inputs` have shape `(n_words,)`, and those of `units` `(n_groups, n_words)`.
/// `prefetcher` advances by one step per line of the latter.
#[inline(never)]
pub(super) fn compute_scores<S: Simd>(
    simd: S,
    inputs: (&[WordLine], &QuantizedGroup),
    units: (&[WordLine], &[UnitGroup]),
    scores: &mut [CacheLine<f32>],
    prefetcher: Prefetcher,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            // A pass has as many sums as fit in the registers of this SIMD level.
            if const { S::f32s::LEN == 16 } {
                score_units::<S, GROUP_SIZE>(simd, inputs, units, scores, prefetcher);
            } else {
                score_units::<S, 4>(simd, inputs, units, scores, prefetcher);
            }
        },
    );
}

/// [`compute_scores`] with one pass over the inputs per `N_UNITS` units.
#[inline(always)]
fn score_units<S: Simd, const N_UNITS: usize>(
    simd: S,
    (input_words, inputs): (&[WordLine], &QuantizedGroup),
    (unit_words, groups): (&[WordLine], &[UnitGroup]),
    scores: &mut [CacheLine<f32>],
    mut prefetcher: Prefetcher,
) {
    let factors = inputs.steps.load(simd) * -2.0;
    let groups = unit_words.chunks_exact(input_words.len()).zip(groups);
    for ((unit_words, group), scores) in groups.zip(scores.as_chunks_mut::<GROUP_SIZE>().0) {
        for first_unit in (0..GROUP_SIZE).step_by(N_UNITS) {
            let mut sums = [i32x16::splat(simd, 0); N_UNITS];
            for (sum, &initial_sum) in sums.iter_mut().zip(&group.initial_sums.0[first_unit..]) {
                *sum = i32x16::splat(simd, initial_sum);
            }
            for (inputs, units) in input_words.iter().zip(unit_words) {
                if first_unit == 0 {
                    prefetcher.prefetch_next(simd);
                }
                let inputs = i32x16::load_array_ref(simd, &inputs.0);
                for (sum, &unit) in sums.iter_mut().zip(&units.0[first_unit..][..N_UNITS]) {
                    *sum = add_products(simd, *sum, inputs, i32x16::splat(simd, unit));
                }
            }
            for (offset, sum) in sums.iter().enumerate() {
                let unit = first_unit + offset;
                let products = sum.to_float::<f32x16<S>>() * group.rows.steps[unit];
                scores[unit].store(products.mul_add(factors, group.rows.squared_norms[unit]));
            }
        }
    }
}
