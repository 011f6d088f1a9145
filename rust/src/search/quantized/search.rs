//! The search: score all units, then compute exact distances to those that may be the nearest.
//!
//! SIMD lanes are the inputs of a group, so no step needs a horizontal reduction.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::QuantizedIndex;
use super::dot_products::compute_scores;
use super::quantizer::QuantizedGroup;
use crate::metric::compute_transposed_distances;
use crate::search::words::{GROUP_SIZE, WordLine, collect_group, get_input_encoding};
use crate::search::{ROWS_PER_BLOCK, WorkCounts};
use crate::simd::{
    BestMatches, BmuMatch, CacheLine, Prefetcher, Real, insert_match, transpose_matrix,
};
use crate::support::{Result, allocate_zeroed};

/// A unit whose exact distance from the input at index `row` is needed.
#[derive(Clone, Copy, Default)]
struct Candidate {
    row: usize,
    unit: usize,
}

/// The workspace of one thread.
pub(crate) struct QuantizedSearch<'a, T: Real> {
    index: &'a QuantizedIndex<T>,
    /// The number of best matches to find, 1 or 2.
    n_matches: usize,
    /// Above this many candidates, an exhaustive search of the row is faster.
    max_candidates: usize,
    columns: Vec<CacheLine<f32>>,
    /// Shape `(n_words,)`.
    input_words: Vec<WordLine>,
    /// One line per unit, including the padding of the last group.
    scores: Vec<CacheLine<f32>>,
    /// Each unit that is a candidate, and the bitmask of the inputs for which it is.
    candidate_masks: Vec<(u32, u32)>,
    candidates: Vec<Candidate>,
    /// Shape `(n_features,)`. This and the next are empty without missing values.
    missing_features: Vec<usize>,
    /// Shape `(GROUP_SIZE, n_groups)`.
    missing_squares: Vec<CacheLine<f32>>,
}

impl<'a, T: Real> QuantizedSearch<'a, T> {
    pub fn new(
        index: &'a QuantizedIndex<T>,
        n_matches: usize,
        max_candidates: usize,
    ) -> Result<Self> {
        let n_lines = GROUP_SIZE * index.groups.len();
        let has_missing = usize::from(!index.squares.is_empty());
        Ok(Self {
            index,
            n_matches,
            max_candidates,
            columns: index.quantizer.allocate_columns()?,
            input_words: allocate_zeroed(index.n_features.div_ceil(4))?,
            scores: allocate_zeroed(n_lines)?,
            candidate_masks: allocate_zeroed(n_lines)?,
            candidates: Vec::new(),
            missing_features: allocate_zeroed(has_missing * index.n_features)?,
            missing_squares: allocate_zeroed(has_missing * n_lines)?,
        })
    }

    /// Writes the best matches of each of `inputs`, except for the rows with too many candidates,
    /// whose indices it appends to `unresolved_rows`.
    #[inline(never)]
    pub fn find_matches<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
        unresolved_rows: &mut Vec<usize>,
    ) -> WorkCounts {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut counts = WorkCounts::default();
                matches.fill([BmuMatch { index: usize::MAX, distance: T::infinity() }; 2]);
                self.candidates.clear();
                for first_row in (0..inputs.len()).step_by(GROUP_SIZE) {
                    let n_rows = GROUP_SIZE.min(inputs.len() - first_row);
                    let rows = collect_group(n_rows, |lane| inputs[first_row + lane]);
                    let group = self.score_group(simd, &rows, &mut counts);
                    // The units with the lowest scores bound the distances of the best matches.
                    for _ in 0..self.n_matches {
                        let nearest = self.take_lowest_scores(simd, first_row);
                        self.evaluate_candidates(simd, &nearest[..n_rows], inputs, matches);
                    }
                    let mut radii = CacheLine::<f32>::default();
                    for (radius, matches) in radii.iter_mut().zip(&matches[first_row..]) {
                        let distance = matches[self.n_matches - 1].distance;
                        *radius = self.index.quantizer.compute_radius(distance);
                    }
                    let n_masks = self.find_candidate_masks(radii.load(simd), &group);
                    self.collect_candidates(n_masks, first_row, n_rows, unresolved_rows);
                }
                self.evaluate_candidates(simd, &self.candidates, inputs, matches);
                counts.n_candidates = self.n_matches * inputs.len() + self.candidates.len();
                counts
            },
        )
    }

    /// Quantizes `rows`, and writes their scores.
    #[inline(always)]
    fn score_group<S: Simd>(
        &mut self,
        simd: S,
        rows: &[&[T]; GROUP_SIZE],
        counts: &mut WorkCounts,
    ) -> QuantizedGroup {
        let Self { index, columns, input_words, scores, .. } = self;
        let encoding = get_input_encoding(simd.level());
        let group = index.quantizer.quantize_group(simd, rows, encoding, columns, input_words);
        // Callers search consecutive rows, a block at a time.
        let (offset, len) = (ROWS_PER_BLOCK * index.n_features, GROUP_SIZE * index.n_features);
        let prefetcher = Prefetcher::new(rows[0], offset, len, index.words.len());
        compute_scores(
            simd,
            (input_words, &group),
            (&index.words, &index.groups),
            scores,
            prefetcher,
        );
        if !index.squares.is_empty() {
            counts.n_extra_passes += self.exclude_missing(simd, rows);
        }
        group
    }

    /// Removes the missing features of `rows` from the units' norms, and returns their number.
    #[inline(always)]
    fn exclude_missing<S: Simd>(&mut self, simd: S, rows: &[&[T]; GROUP_SIZE]) -> usize {
        let (n_groups, mut total_missing) = (self.index.groups.len(), 0);
        self.missing_squares.fill(CacheLine::default());
        for (row, sums) in rows.iter().zip(self.missing_squares.chunks_exact_mut(n_groups)) {
            let mut n_missing = 0;
            for (feature, value) in row.iter().enumerate() {
                // An unconditional store avoids an unpredictable branch.
                self.missing_features[n_missing] = feature;
                n_missing += usize::from(value.is_nan());
            }
            for &feature in &self.missing_features[..n_missing] {
                for (sum, square) in sums.iter_mut().zip(&self.index.squares[feature * n_groups..])
                {
                    sum.store(sum.load(simd) + square.load(simd));
                }
            }
            total_missing += n_missing;
        }
        for (group, scores) in self.scores.as_chunks_mut::<GROUP_SIZE>().0.iter_mut().enumerate() {
            let mut matrix = [f32x16::splat(simd, 0.0); GROUP_SIZE];
            for (row, sums) in matrix.iter_mut().enumerate() {
                *sums = self.missing_squares[row * n_groups + group].load(simd);
            }
            for (score, sums) in scores.iter_mut().zip(transpose_matrix::<S, f32>(matrix)) {
                score.store(score.load(simd) - sums);
            }
        }
        total_missing
    }

    /// Returns the unit with the lowest score for each input, and sets that score to infinity.
    #[inline(always)]
    fn take_lowest_scores<S: Simd>(
        &mut self,
        simd: S,
        first_row: usize,
    ) -> [Candidate; GROUP_SIZE] {
        // Independent minima hide the latency of a comparison.
        const N_MINIMA: usize = 4;
        let mut minima = [f32x16::splat(simd, f32::INFINITY); N_MINIMA];
        let mut units = [i32x16::splat(simd, 0); N_MINIMA];
        let mut first_unit = units[0];
        for lines in self.scores.as_chunks::<N_MINIMA>().0 {
            for k in 0..N_MINIMA {
                units[k] = lines[k].load(simd).simd_lt(minima[k]).select(first_unit, units[k]);
                minima[k] = minima[k].min(lines[k].load(simd));
            }
            first_unit += N_MINIMA as i32;
        }
        for k in 1..N_MINIMA {
            units[0] = minima[k].simd_lt(minima[0]).select(units[k] + k as i32, units[0]);
            minima[0] = minima[0].min(minima[k]);
        }
        let mut nearest = [Candidate::default(); GROUP_SIZE];
        for (lane, &unit) in units[0].as_slice().iter().enumerate() {
            self.scores[unit as usize][lane] = f32::INFINITY;
            nearest[lane] = Candidate { row: first_row + lane, unit: unit as usize };
        }
        nearest
    }

    /// Writes the masks of the units that may be within `radii`, and returns their number.
    #[inline(always)]
    fn find_candidate_masks<S: Simd>(
        &mut self,
        radii: f32x16<S>,
        inputs: &QuantizedGroup,
    ) -> usize {
        let simd = radii.token();
        let (errors, rounded_norms) = (inputs.errors.load(simd), inputs.squared_norms.load(simd));
        let (double_errors, norms) = (errors + errors, inputs.unrounded_squared_norms.load(simd));
        let (masks, mut n_masks) = (&mut self.candidate_masks[..], 0);
        let groups = self.scores.as_chunks::<GROUP_SIZE>().0.iter().zip(&self.index.groups);
        for (group, (scores, units)) in groups.enumerate() {
            let (masks, mut n_new) = (&mut masks[n_masks..][..GROUP_SIZE], 0);
            for (lane, scores) in scores.iter().enumerate() {
                let radii = radii + units.rows.errors[lane];
                let triangle = (radii + errors).mul_sub(radii + errors, rounded_norms);
                let cauchy_schwarz =
                    double_errors.mul_add(units.rows.norms[lane], radii.mul_sub(radii, norms));
                // The strict comparison excludes infinite scores, even if the radius is infinite.
                let mask = scores.load(simd).simd_lt(triangle.min(cauchy_schwarz)).to_bitmask();
                masks[n_new] = ((group * GROUP_SIZE + lane) as u32, mask as u32);
                n_new += usize::from(mask != 0);
            }
            n_masks += n_new;
        }
        n_masks
    }

    /// Appends the candidates of the first `n_masks` masks, except those of unresolved rows.
    #[inline(always)]
    fn collect_candidates(
        &mut self,
        n_masks: usize,
        first_row: usize,
        n_rows: usize,
        unresolved_rows: &mut Vec<usize>,
    ) {
        let (masks, mut row_mask) = (&self.candidate_masks[..n_masks], (1 << n_rows) - 1);
        if n_masks > self.max_candidates {
            for lane in 0..n_rows {
                if masks.iter().filter(|(_, mask)| mask >> lane & 1 == 1).count()
                    > self.max_candidates
                {
                    row_mask &= !(1 << lane);
                    unresolved_rows.push(first_row + lane);
                }
            }
        }
        for &(unit, mut mask) in masks {
            mask &= row_mask;
            while let Some(lane) = mask.lowest_one() {
                self.candidates
                    .push(Candidate { row: first_row + lane as usize, unit: unit as usize });
                mask &= mask - 1;
            }
        }
    }

    /// Computes the exact distance of each candidate, and includes it in the matches of its row.
    #[inline(always)]
    fn evaluate_candidates<S: Simd>(
        &self,
        simd: S,
        candidates: &[Candidate],
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) {
        let QuantizedIndex { weights, n_features, squares, .. } = self.index;
        for chunk in candidates.chunks(T::LANES) {
            let rows = collect_group(chunk.len(), |lane| inputs[chunk[lane].row]);
            let units =
                collect_group(chunk.len(), |lane| &weights[chunk[lane].unit * n_features..]);
            let distances = match squares.is_empty() {
                true => compute_transposed_distances::<S, T, false>(simd, &rows, &units),
                false => compute_transposed_distances::<S, T, true>(simd, &rows, &units),
            };
            for (candidate, &distance) in chunk.iter().zip(distances.iter()) {
                let unit_match = BmuMatch { index: candidate.unit, distance };
                insert_match(&mut matches[candidate.row][..self.n_matches], unit_match);
            }
        }
    }
}
