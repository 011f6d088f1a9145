//! The search: score all tiles, then evaluate those that may contain a best match.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::rounding::{RoundedGroup, pack_halves, round_columns, transpose_rows};
use super::scores::{GroupBuffers, N_GROUPS, compute_scores};
use super::{SCORE_SLACK, TileFilterIndex};
use crate::codebook::Map;
use crate::search::WorkCounts;
use crate::search::tile_evaluator::TileEvaluator;
use crate::search::words::{GROUP_SIZE, WordLine, collect_group, get_input_encoding};
use crate::simd::{BestMatches, CacheLine, Real, load_vector};
use crate::support::{Result, allocate_zeroed};

/// Above every score of a unit.
const MAX_THRESHOLD: f32 = (1 << 30) as f32;

/// The workspace of one thread.
pub(crate) struct TileFilterSearch<'a, T: Real> {
    evaluator: TileEvaluator<'a, T>,
    index: &'a TileFilterIndex<T>,
    /// The scaled inputs of a group, one line per feature, padded with zeros to whole words.
    columns: Vec<CacheLine<f32>>,
    groups: [GroupBuffers; N_GROUPS],
    /// Each tile that passes the test, and the bitmask of the inputs for which it does.
    candidate_masks: Vec<(u32, u32)>,
    /// `(row, tile)` of each candidate other than the tiles with the lowest scores.
    candidates: Vec<(usize, usize)>,
}

impl<'a, T: Real> TileFilterSearch<'a, T> {
    /// `index` must be that of `map`.
    pub fn new(map: &'a Map<T>, index: &'a TileFilterIndex<T>, n_matches: usize) -> Result<Self> {
        let (n_tiles, n_words) = (map.tiling.n_tiles(), map.n_features().div_ceil(4));
        let group = GroupBuffers {
            input_words: allocate_zeroed(n_words)?,
            missing_words: allocate_zeroed(index.square_words.len() / n_tiles)?,
            scores: allocate_zeroed(n_tiles)?,
        };
        Ok(Self {
            evaluator: TileEvaluator {
                map,
                n_matches,
                has_missing: !index.square_words.is_empty(),
            },
            index,
            columns: allocate_zeroed(4 * n_words)?,
            groups: std::array::repeat(group),
            candidate_masks: allocate_zeroed(n_tiles)?,
            candidates: Vec::new(),
        })
    }

    /// Writes the best matches of each of `inputs`.
    #[inline(never)]
    pub fn find_matches<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) -> WorkCounts {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut counts = WorkCounts::default();
                self.candidates.clear();
                for (block, inputs) in inputs.chunks(N_GROUPS * GROUP_SIZE).enumerate() {
                    let (mut rounded, mut has_missing) = ([None; N_GROUPS], false);
                    for (group, inputs) in inputs.chunks(GROUP_SIZE).enumerate() {
                        let rows = collect_group(inputs.len(), |lane| inputs[lane]);
                        rounded[group] = Some((
                            self.round_rows(simd, &rows, group, &mut has_missing),
                            rows,
                            inputs.len(),
                        ));
                    }
                    compute_scores(simd, self.index, &mut self.groups, has_missing);
                    counts.n_extra_passes += usize::from(has_missing) * inputs.len();
                    for (group, (rounded, rows, n_rows)) in rounded.iter().flatten().enumerate() {
                        let first_row = (block * N_GROUPS + group) * GROUP_SIZE;
                        let tiles = find_lowest_tiles(simd, &self.groups[group].scores);
                        let matches = &mut matches[first_row..][..*n_rows];
                        let distances = self.evaluator.evaluate_tiles(simd, rows, &tiles, matches);
                        let thresholds = self.compute_thresholds(simd, *rounded, &distances);
                        self.collect_candidates(group, thresholds, &tiles, first_row, *n_rows);
                    }
                }
                self.evaluator.evaluate_candidates(simd, &self.candidates, inputs, matches);
                counts.n_candidates = inputs.len() + self.candidates.len();
                counts
            },
        )
    }

    /// Writes the words of `rows` to `groups[group]`, and sets `has_missing` if any value is NaN.
    #[inline(always)]
    fn round_rows<S: Simd>(
        &mut self,
        simd: S,
        rows: &[&[T]; GROUP_SIZE],
        group: usize,
        has_missing: &mut bool,
    ) -> RoundedGroup<S> {
        let Self { index, columns, groups, .. } = self;
        let GroupBuffers { input_words, missing_words, .. } = &mut groups[group];
        transpose_rows(simd, rows, (&index.center, index.scale), columns);
        let (zero, one) = (i32x16::splat(simd, 0), i32x16::splat(simd, 1));
        let mut any_flags = zero;
        for (pair, word) in columns.as_chunks_mut::<2>().0.iter_mut().zip(&mut *missing_words) {
            let mut flags = [zero; 2];
            for (flags, line) in flags.iter_mut().zip(pair) {
                let is_missing = line.load(simd).is_nan();
                *flags = is_missing.select(one, zero);
                line.store(is_missing.select(f32x16::splat(simd, 0.0), line.load(simd)));
            }
            pack_halves(flags).store_array(&mut word.0);
            any_flags |= flags[0] | flags[1];
        }
        *has_missing |= any_flags.simd_gt(zero).any_true();
        let encoding = get_input_encoding(simd.level());
        round_columns(simd, columns, (encoding.max_code.into(), encoding.offset), input_words)
    }

    /// Returns the highest score of a unit whose computed distance is at most `squared_distances`.
    #[inline(always)]
    fn compute_thresholds<S: Simd>(
        &self,
        simd: S,
        group: RoundedGroup<S>,
        squared_distances: &[T; GROUP_SIZE],
    ) -> i32x16<S> {
        let distances = T::collect_f32(
            #[inline(always)]
            |offset| load_vector(simd, squared_distances, offset).sqrt() * self.index.scale,
        );
        let tolerance = (self.index.center.len() as f32 + 32.0) * f32::EPSILON;
        let radii = (distances + group.errors + self.index.error) * (1.0 + tolerance);
        let thresholds = (radii * radii - group.squared_norms) * 0.5 + SCORE_SLACK;
        thresholds.min(MAX_THRESHOLD).to_int()
    }

    /// Appends the candidates of the first `n_rows` inputs, other than `evaluated_tiles`.
    #[inline(always)]
    fn collect_candidates<S: Simd>(
        &mut self,
        group: usize,
        thresholds: i32x16<S>,
        evaluated_tiles: &WordLine,
        first_row: usize,
        n_rows: usize,
    ) {
        let simd = thresholds.token();
        let evaluated_tiles = i32x16::load_array_ref(simd, &evaluated_tiles.0);
        let (masks, mut n_masks) = (&mut self.candidate_masks[..], 0);
        for (tile, line) in self.groups[group].scores.iter().enumerate() {
            let is_near = i32x16::load_array_ref(simd, &line.0).simd_le(thresholds);
            let mask = (is_near & !evaluated_tiles.simd_eq(tile as i32)).to_bitmask() as u32;
            // An unconditional store avoids an unpredictable branch.
            masks[n_masks] = (tile as u32, mask);
            n_masks += usize::from(mask != 0);
        }
        for &(tile, mut mask) in &masks[..n_masks] {
            mask &= (1 << n_rows) - 1;
            while let Some(lane) = mask.lowest_one() {
                self.candidates.push((first_row + lane as usize, tile as usize));
                mask &= mask - 1;
            }
        }
    }
}

/// Returns the tile with the lowest of `scores` for each input.
#[inline(always)]
fn find_lowest_tiles<S: Simd>(simd: S, scores: &[WordLine]) -> WordLine {
    let mut minima = i32x16::splat(simd, i32::MAX);
    let [mut lowest_tiles, mut tiles] = [i32x16::splat(simd, 0); 2];
    for line in scores {
        let scores = i32x16::load_array_ref(simd, &line.0);
        lowest_tiles = scores.simd_lt(minima).select(tiles, lowest_tiles);
        minima = minima.min(scores);
        tiles += 1;
    }
    let mut line = WordLine::default();
    lowest_tiles.store_array(&mut line.0);
    line
}
