//! Exhaustive BMU search, which computes the distance to every unit.

use fearless_simd::prelude::*;

use crate::codebook::{Map, Tiling};
use crate::metric::{BLOCK_SIZE, MergeMetric, compute_pair_distances};
use crate::simd::{Argmin, BmuMatch, CacheLine, LaneIndices, Real, ScanOrder, find_argmin};

/// Applies Eq. 1 to precomputed terms, and returns the minimum and its index.
///
/// `distances` holds the input terms on entry and the distances `d` on return. All three slices
/// have the same length.
#[inline(always)]
pub(crate) fn combine_and_find_argmin<S: Simd, T: Real>(
    simd: S,
    metric: MergeMetric<T>,
    distances: &mut [CacheLine<T>],
    context_terms: &[CacheLine<T>],
    lanes: &[LaneIndices<T>],
) -> BmuMatch<T> {
    let mut argmin = Argmin::new(simd);
    for ((line, context_term), lanes) in distances.iter_mut().zip(context_terms).zip(lanes) {
        let combined = metric.combine_terms(line.load(simd), context_term.load(simd));
        argmin.update_ordered(combined, lanes, ScanOrder::Ascending);
        line.store(combined);
    }
    argmin.get_match()
}

/// Returns the best match other than `bmu`, whose entry in `distances` it overwrites.
#[inline(always)]
pub(crate) fn find_second_bmu<S: Simd, T: Real>(
    simd: S,
    tiling: &Tiling<T>,
    distances: &mut [CacheLine<T>],
    bmu: BmuMatch<T>,
) -> BmuMatch<T> {
    let location = tiling.unit_locations[bmu.index];
    distances[location.tile as usize][location.lane as usize] = T::infinity();
    find_argmin(simd, distances, &tiling.lane_indices)
}

/// Writes the BMU of each of `inputs` to `matches`. Distances stay in registers.
///
/// `inputs` must have no missing values. `context_terms[i]`, of shape `(n_tiles,)`, holds
/// `‖q - c‖²` for `inputs[i]`, and is ignored for a plain SOM.
#[inline(never)]
pub(crate) fn find_block_bmus<S: Simd, T: Real>(
    simd: S,
    map: &Map<T>,
    inputs: &[&[T]; BLOCK_SIZE],
    context_terms: &[&[CacheLine<T>]; BLOCK_SIZE],
    matches: &mut [BmuMatch<T>; BLOCK_SIZE],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            // Each pass takes as many inputs as fit in the registers of this SIMD level.
            if const { S::f32s::LEN == 16 } {
                scan_tiles::<S, T, BLOCK_SIZE>(simd, map, inputs, context_terms, matches);
            } else {
                scan_tiles::<S, T, 4>(simd, map, inputs, context_terms, matches);
            }
        },
    );
}

/// [`find_block_bmus`] with one pass over the codebook per `N_INPUTS` inputs.
#[inline(always)]
fn scan_tiles<S: Simd, T: Real, const N_INPUTS: usize>(
    simd: S,
    map: &Map<T>,
    inputs: &[&[T]],
    context_terms: &[&[CacheLine<T>]],
    matches: &mut [BmuMatch<T>],
) {
    let weights = map.weights.as_view();
    let passes =
        inputs.as_chunks::<N_INPUTS>().0.iter().zip(context_terms.as_chunks::<N_INPUTS>().0);
    for ((&inputs, context_terms), matches) in passes.zip(matches.as_chunks_mut::<N_INPUTS>().0) {
        let mut argmins = [Argmin::new(simd); N_INPUTS];
        for (tile, lanes) in map.tiling.lane_indices.iter().enumerate() {
            let mut distances =
                compute_pair_distances::<S, T, false, _>(simd, weights, [tile; N_INPUTS], inputs);
            if let Some(context) = &map.context {
                for row in 0..N_INPUTS {
                    let context_term = context_terms[row][tile].load(simd);
                    distances[row] = context.metric.combine_terms(distances[row], context_term);
                }
            }
            for row in 0..N_INPUTS {
                argmins[row].update_ordered(distances[row], lanes, ScanOrder::Ascending);
            }
        }
        for row in 0..N_INPUTS {
            matches[row] = argmins[row].get_match();
        }
    }
}
