//! Pruned BMU search on fixed weights.
//!
//! For each input, the search evaluates the tile with the nearest center, and then each tile whose
//! bounding sphere may contain a unit at least as near. Those tiles go through the kernel of the
//! exhaustive search, so the distances are bitwise identical.

use std::array;

use fearless_simd::prelude::*;

use super::{BoundingSpheres, combine_and_find_argmin};
use crate::codebook::{Map, SequenceState};
use crate::metric::{BLOCK_SIZE, N_ACCUMULATORS, compute_distances, compute_pair_distances};
use crate::simd::{
    Argmin, BestMatches, BmuMatch, CacheLine, MatchTracker, Real, TwoArgmins, find_argmin,
    scale_lines,
};
use crate::support::{Result, allocate_zeroed};

/// A tile to evaluate for the input at index `row` of the block.
#[derive(Clone, Copy, Default)]
struct Candidate {
    row: usize,
    tile: usize,
}

/// The workspace for searching blocks of up to [`BLOCK_SIZE`] independent inputs.
pub(crate) struct PrunedSearch<'a, T: Real> {
    map: &'a Map<T>,
    spheres: &'a BoundingSpheres<T>,
    has_missing: bool,
    /// Shape `(BLOCK_SIZE, n_features)`.
    contexts: Vec<T>,
    context_scales: [T; BLOCK_SIZE],
    /// Squared distances to the sphere centers, of shape `(BLOCK_SIZE, n_groups)`.
    center_distances: Vec<CacheLine<T>>,
    /// The context terms of `center_distances`. Empty for a plain SOM.
    center_context_terms: Vec<CacheLine<T>>,
    candidates: Vec<Candidate>,
}

impl<'a, T: Real> PrunedSearch<'a, T> {
    /// `spheres` must be fitted to `map`. `has_missing` is whether inputs may contain NaN.
    pub fn new(
        map: &'a Map<T>,
        spheres: &'a BoundingSpheres<T>,
        has_missing: bool,
    ) -> Result<Self> {
        Ok(Self {
            map,
            spheres,
            has_missing,
            contexts: allocate_zeroed(BLOCK_SIZE * map.n_features())?,
            context_scales: [T::one(); BLOCK_SIZE],
            center_distances: allocate_zeroed(BLOCK_SIZE * spheres.n_groups())?,
            center_context_terms: allocate_zeroed(BLOCK_SIZE * spheres.context_centers.n_tiles)?,
            candidates: Vec::new(),
        })
    }

    /// Writes the BMU of each of `inputs` to `matches`, and returns the number of tiles evaluated.
    ///
    /// `sequences` has one item per input, which determines its context.
    #[inline(always)]
    pub fn find_bmus<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        sequences: impl Iterator<Item = SequenceState>,
        matches: &mut [BmuMatch<T>],
    ) -> u64 {
        if self.map.context.is_some() {
            let contexts = self.contexts.chunks_mut(self.map.n_features());
            for ((context, scale), sequence) in
                contexts.zip(&mut self.context_scales).zip(sequences)
            {
                self.map.compute_context(sequence.previous_bmu, context);
                *scale = self.map.get_context_scale(sequence.position);
            }
        }
        self.search_block::<S, Argmin<S, T>>(simd, inputs, matches)
    }

    /// [`Self::find_bmus`] for the first and second BMUs on a plain SOM.
    #[inline(always)]
    pub fn find_best_matches<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [BestMatches<T>],
    ) -> u64 {
        self.search_block::<S, TwoArgmins<S, T>>(simd, inputs, matches)
    }

    #[inline(never)]
    fn search_block<S: Simd, M: MatchTracker<S, T>>(
        &mut self,
        simd: S,
        inputs: &[&[T]],
        matches: &mut [M::Output],
    ) -> u64 {
        simd.vectorize(
            #[inline(always)]
            || {
                let Self { map, spheres, center_distances, center_context_terms, .. } = self;
                let (n_inputs, n_groups) = (inputs.len(), spheres.n_groups());
                let mut contexts: [&[T]; BLOCK_SIZE] = [&[]; BLOCK_SIZE];
                let (centers, has_missing) = (spheres.centers.as_view(), self.has_missing);
                compute_distances(simd, centers, inputs, has_missing, center_distances);
                if map.context.is_some() {
                    let rows = self.contexts.chunks(map.n_features());
                    contexts.iter_mut().zip(rows).for_each(|(context, row)| *context = row);
                    let (centers, queries) =
                        (spheres.context_centers.as_view(), &contexts[..n_inputs]);
                    compute_distances(simd, centers, queries, false, center_context_terms);
                }

                // The tile with the nearest center gives an upper bound on the BMU distance.
                let mut nearest_tiles = [Candidate::default(); BLOCK_SIZE];
                let lanes = &spheres.lane_indices;
                for (row, distances) in
                    center_distances.chunks_mut(n_groups).take(n_inputs).enumerate()
                {
                    let nearest = match &map.context {
                        Some(context) => {
                            let terms = &mut center_context_terms[row * n_groups..][..n_groups];
                            scale_lines(simd, terms, self.context_scales[row]);
                            combine_and_find_argmin(simd, context.metric, distances, terms, lanes)
                        }
                        None => find_argmin(simd, distances, lanes),
                    };
                    nearest_tiles[row] = Candidate { row, tile: nearest.index };
                }
                let nearest_tiles = &nearest_tiles[..n_inputs];
                let mut trackers = [M::start_search(simd); BLOCK_SIZE];
                let inputs = (inputs, has_missing);
                let contexts = (&contexts[..], &self.context_scales[..]);
                evaluate_candidates(simd, map, nearest_tiles, inputs, contexts, &mut trackers);

                self.candidates.clear();
                for (nearest, distances) in
                    nearest_tiles.iter().zip(center_distances.chunks(n_groups))
                {
                    let (row, bound) = (nearest.row, trackers[nearest.row].get_bound());
                    spheres.find_candidate_tiles(simd, distances, bound, nearest.tile, |tile| {
                        self.candidates.push(Candidate { row, tile })
                    });
                }
                evaluate_candidates(simd, map, &self.candidates, inputs, contexts, &mut trackers);
                for (output, tracker) in matches.iter_mut().zip(&trackers[..n_inputs]) {
                    *output = tracker.get_output();
                }
                (n_inputs + self.candidates.len()) as u64
            },
        )
    }
}

/// Computes the distances to each candidate's tile, and includes them in its row's tracker.
#[inline(always)]
fn evaluate_candidates<S: Simd, T: Real>(
    simd: S,
    map: &Map<T>,
    candidates: &[Candidate],
    (inputs, has_missing): (&[&[T]], bool),
    (contexts, context_scales): (&[&[T]], &[T]),
    trackers: &mut [impl MatchTracker<S, T>],
) {
    for chunk in candidates.chunks(N_ACCUMULATORS) {
        let n_candidates = chunk.len();
        // An incomplete chunk is padded by repeating its last candidate.
        let chunk: [_; N_ACCUMULATORS] = array::from_fn(|index| chunk[index.min(chunk.len() - 1)]);
        let tiles = chunk.map(|candidate| candidate.tile);
        let rows = chunk.map(|candidate| inputs[candidate.row]);
        let weights = map.weights.as_view();
        let mut distances = match has_missing {
            true => compute_pair_distances::<S, T, true, _>(simd, weights, tiles, rows),
            false => compute_pair_distances::<S, T, false, _>(simd, weights, tiles, rows),
        };
        if let Some(context) = &map.context {
            let (weights, rows) =
                (context.weights.as_view(), chunk.map(|candidate| contexts[candidate.row]));
            let context_terms =
                compute_pair_distances::<S, T, false, _>(simd, weights, tiles, rows);
            for (index, candidate) in chunk.iter().enumerate() {
                let context_term = context_terms[index] * context_scales[candidate.row];
                distances[index] = context.metric.combine_terms(distances[index], context_term);
            }
        }
        for (index, Candidate { row, tile }) in chunk.into_iter().enumerate() {
            // Infinite distances neutralize the padding without a branch.
            let penalty = if index < n_candidates { T::zero() } else { T::infinity() };
            let distances = distances[index] + penalty;
            trackers[row].include_distances(distances, &map.tiling.lane_indices[tile]);
        }
    }
}
