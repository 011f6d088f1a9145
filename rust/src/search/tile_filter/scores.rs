//! The lowest score in each tile, for groups of inputs. SIMD lanes are inputs.

use fearless_simd::{i16x32, i32x16, prelude::*};

use super::TileFilterIndex;
use crate::search::words::{WordLine, add_products};
use crate::simd::Real;

/// The number of groups that share each broadcast of a unit's word, which would limit one group.
pub(super) const N_GROUPS: usize = 2;

/// The inputs and outputs of [`compute_scores`] for one group.
#[derive(Clone)]
pub(super) struct GroupBuffers {
    /// Shape `(n_words,)`.
    pub input_words: Vec<WordLine>,
    /// A 16-bit 1 for each missing feature. Empty unless the index supports missing values.
    pub missing_words: Vec<WordLine>,
    /// The lowest score in each tile, of shape `(n_tiles,)`.
    pub scores: Vec<WordLine>,
}

/// Writes the `scores` of `groups`. It reads their `missing_words` only if `has_missing`.
#[inline(never)]
pub(super) fn compute_scores<S: Simd, T: Real>(
    simd: S,
    index: &TileFilterIndex<T>,
    groups: &mut [GroupBuffers; N_GROUPS],
    has_missing: bool,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            // A pass has as many sums as fit in the registers of this SIMD level.
            if const { S::f32s::LEN == 16 } {
                score_tiles::<S, T, 8>(simd, index, groups, has_missing);
            } else {
                score_tiles::<S, T, 2>(simd, index, groups, has_missing);
            }
        },
    );
}

/// [`compute_scores`] with one pass over the inputs per `N_UNITS` units.
#[inline(always)]
fn score_tiles<S: Simd, T: Real, const N_UNITS: usize>(
    simd: S,
    index: &TileFilterIndex<T>,
    [first, second]: &mut [GroupBuffers; N_GROUPS],
    has_missing: bool,
) {
    let n_words = first.input_words.len();
    let n_square_words = if has_missing { first.missing_words.len() } else { 0 };
    let input_words = [&first.input_words[..n_words], &second.input_words[..n_words]];
    let missing_words =
        [&first.missing_words[..n_square_words], &second.missing_words[..n_square_words]];
    let scores = first.scores.iter_mut().zip(&mut second.scores);
    for (tile, (initial_scores, scores)) in index.initial_scores.iter().zip(scores).enumerate() {
        let words = &index.words[tile * n_words..][..n_words];
        let square_words = &index.square_words[tile * n_square_words..][..n_square_words];
        let mut minima = [i32x16::splat(simd, i32::MAX); N_GROUPS];
        for first_unit in (0..T::LANES).step_by(N_UNITS) {
            let mut sums = [minima; N_UNITS];
            for (sums, &score) in sums.iter_mut().zip(&initial_scores.0[first_unit..]) {
                *sums = [i32x16::splat(simd, score); N_GROUPS];
            }
            accumulate_words(
                &mut sums,
                input_words,
                (words, first_unit),
                #[inline(always)]
                |sum, inputs, unit| add_products(simd, sum, inputs, unit),
            );
            accumulate_words(
                &mut sums,
                missing_words,
                (square_words, first_unit),
                #[inline(always)]
                |sum, flags, unit| {
                    sum + flags
                        .bitcast::<i16x32<S>>()
                        .pairwise_dot_product(unit.bitcast::<i16x32<S>>())
                },
            );
            for sums in sums {
                minima = [minima[0].min(sums[0]), minima[1].min(sums[1])];
            }
        }
        minima[0].store_array(&mut scores.0.0);
        minima[1].store_array(&mut scores.1.0);
    }
}

/// Folds the words of each group and of the unit in lane `first_unit + k` into `sums[k]`.
#[inline(always)]
fn accumulate_words<S: Simd, const N_UNITS: usize>(
    sums: &mut [[i32x16<S>; N_GROUPS]; N_UNITS],
    input_words: [&[WordLine]; N_GROUPS],
    (unit_words, first_unit): (&[WordLine], usize),
    add_product: impl Fn(i32x16<S>, i32x16<S>, i32x16<S>) -> i32x16<S>,
) {
    let simd = sums[0][0].token();
    for (word, units) in unit_words.iter().enumerate() {
        for (sums, &unit) in sums.iter_mut().zip(&units.0[first_unit..][..N_UNITS]) {
            for group in 0..N_GROUPS {
                let inputs = i32x16::load_array_ref(simd, &input_words[group][word].0);
                sums[group] = add_product(sums[group], inputs, i32x16::splat(simd, unit));
            }
        }
    }
}
