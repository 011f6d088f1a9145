//! A running argmin over vectors of distances. Ties resolve to the lowest index.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;

use super::{CacheLine, Real, splat};

/// A best matching unit (BMU) and its distance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BmuMatch<T> {
    /// The index of the unit with the minimum distance; the lowest such index on a tie.
    pub index: usize,
    /// The distance `d` of Eq. 1, which is a squared distance.
    pub distance: T,
}

/// The first and the second BMU.
pub(crate) type BestMatches<T> = [BmuMatch<T>; 2];

/// Includes a match in `matches`, which are sorted by distance and index, and drops the worst.
#[inline(always)]
pub(crate) fn insert_match<T: Real>(matches: &mut [BmuMatch<T>], new_match: BmuMatch<T>) {
    let BmuMatch { mut index, mut distance } = new_match;
    // An insertion sort: the match that loses moves on to the next rank.
    for kept in matches {
        let wins_tie = (distance == kept.distance) & (index < kept.index);
        let is_better = (distance < kept.distance) | wins_tie;
        let loser = select_unpredictable(is_better, kept.index, index);
        (kept.index, index) = (select_unpredictable(is_better, index, kept.index), loser);
        (kept.distance, distance) = (distance.min(kept.distance), distance.max(kept.distance));
    }
}

/// The index that each lane of a vector of distances refers to.
#[derive(Clone, Copy, Default)]
pub(crate) struct LaneIndices<T: Real> {
    /// Indices encoded by [`Real::encode_index`], and infinity in padding lanes.
    encoded: CacheLine<T>,
    /// Zero, and infinity in padding lanes. Adding it excludes those lanes from a minimum.
    pub padding_mask: CacheLine<T>,
}

impl<T: Real> LaneIndices<T> {
    /// `get_index(lane)` returns `None` for a padding lane.
    pub fn from_fn(get_index: impl Fn(usize) -> Option<usize>) -> Self {
        let build_line = |encode: fn(usize) -> T| {
            CacheLine::from_fn(|lane| get_index(lane).map_or(T::infinity(), encode))
        };
        Self { encoded: build_line(T::encode_index), padding_mask: build_line(|_| T::zero()) }
    }

    /// Returns the index in `lane`, which is arbitrary for padding.
    #[inline(always)]
    pub fn get_index(&self, lane: usize) -> usize {
        self.encoded[lane % T::LANES].decode_index()
    }

    /// Yields `(lane, index)` for each lane that is not padding.
    #[inline(always)]
    pub fn iter_indices(&self) -> impl Iterator<Item = (usize, usize)> {
        let lanes = self.encoded.iter().enumerate().filter(|(_, index)| index.is_finite());
        lanes.map(|(lane, index)| (lane, index.decode_index()))
    }
}

/// The order in which a scan visits the indices of each lane.
#[derive(Clone, Copy)]
pub(crate) enum ScanOrder {
    Ascending,
    Descending,
}

/// The minimum distance so far in each lane, and the lowest index that attains it.
#[derive(Clone, Copy)]
pub(crate) struct Argmin<S: Simd, T: Real> {
    min_distances: T::Vector<S>,
    indices: T::Vector<S>,
}

impl<S: Simd, T: Real> Argmin<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { min_distances: splat(simd, T::infinity()), indices: splat(simd, T::encode_index(0)) }
    }

    /// Includes the next vector of a scan. The `order` resolves ties without comparing indices.
    #[inline(always)]
    pub fn update_ordered(
        &mut self,
        distances: T::Vector<S>,
        lanes: &LaneIndices<T>,
        order: ScanOrder,
    ) {
        let simd = distances.token();
        let distances = distances + lanes.padding_mask.load(simd);
        let is_better = match order {
            ScanOrder::Ascending => distances.simd_lt(self.min_distances),
            ScanOrder::Descending => distances.simd_le(self.min_distances),
        };
        self.indices = is_better.select(lanes.encoded.load(simd), self.indices);
        self.min_distances = self.min_distances.min(distances);
    }

    /// Includes a vector in any order.
    #[inline(always)]
    pub fn update_unordered(&mut self, distances: T::Vector<S>, lanes: &LaneIndices<T>) {
        let lower_indices = self.indices.min(lanes.encoded.load(distances.token()));
        self.indices = distances.simd_eq(self.min_distances).select(lower_indices, self.indices);
        self.update_ordered(distances, lanes, ScanOrder::Ascending);
    }

    #[inline(always)]
    pub fn get_min_distance(&self) -> T {
        self.min_distances.reduce_min()
    }

    /// Reduces the lanes to the overall minimum and its index.
    #[inline(always)]
    pub fn get_match(&self) -> BmuMatch<T> {
        let (simd, distance) = (self.min_distances.token(), self.get_min_distance());
        let is_min = self.min_distances.simd_eq(splat(simd, distance));
        let min_lanes = is_min.to_bitmask();
        // The next step depends on this result. Without a tie, reading one lane has a lower
        // latency than a second reduction.
        let index = if min_lanes & min_lanes.wrapping_sub(1) == 0 {
            self.indices.as_slice()[min_lanes.trailing_zeros() as usize % T::LANES]
        } else {
            is_min.select(self.indices, splat(simd, T::infinity())).reduce_min()
        };
        BmuMatch { index: index.decode_index(), distance }
    }
}

/// The state of a search that visits each vector of distances at most once, in any order.
pub(crate) trait MatchTracker<S: Simd, T: Real>: Copy {
    type Output;

    fn start_search(simd: S) -> Self;
    fn include_distances(&mut self, distances: T::Vector<S>, lanes: &LaneIndices<T>);
    /// Returns the distance beyond which a unit cannot change the output.
    fn get_bound(&self) -> T;
    fn get_output(&self) -> Self::Output;
}

impl<S: Simd, T: Real> MatchTracker<S, T> for Argmin<S, T> {
    type Output = BmuMatch<T>;

    #[inline(always)]
    fn start_search(simd: S) -> Self {
        Self::new(simd)
    }

    #[inline(always)]
    fn include_distances(&mut self, distances: T::Vector<S>, lanes: &LaneIndices<T>) {
        self.update_unordered(distances, lanes);
    }

    #[inline(always)]
    fn get_bound(&self) -> T {
        self.get_min_distance()
    }

    #[inline(always)]
    fn get_output(&self) -> BmuMatch<T> {
        self.get_match()
    }
}

/// The two lowest distances so far in each lane.
#[derive(Clone, Copy)]
pub(crate) struct TwoArgmins<S: Simd, T: Real>([Argmin<S, T>; 2]);

impl<S: Simd, T: Real> MatchTracker<S, T> for TwoArgmins<S, T> {
    type Output = BestMatches<T>;

    #[inline(always)]
    fn start_search(simd: S) -> Self {
        Self([Argmin::new(simd); 2])
    }

    #[inline(always)]
    fn include_distances(&mut self, distances: T::Vector<S>, lanes: &LaneIndices<T>) {
        let simd = distances.token();
        let mut distances = distances + lanes.padding_mask.load(simd);
        let mut indices = lanes.encoded.load(simd);
        // An insertion sort in each lane: the entry that loses moves on to the next rank.
        for kept in &mut self.0 {
            let wins_tie = distances.simd_eq(kept.min_distances) & indices.simd_lt(kept.indices);
            let is_better = distances.simd_lt(kept.min_distances) | wins_tie;
            (kept.indices, indices) =
                (is_better.select(indices, kept.indices), is_better.select(kept.indices, indices));
            (kept.min_distances, distances) =
                (kept.min_distances.min(distances), kept.min_distances.max(distances));
        }
    }

    #[inline(always)]
    fn get_bound(&self) -> T {
        self.get_output()[1].distance
    }

    #[inline(always)]
    fn get_output(&self) -> BestMatches<T> {
        let [first, second] = self.0;
        let bmu = first.get_match();
        let is_bmu =
            first.indices.simd_eq(splat(first.indices.token(), T::encode_index(bmu.index)));
        let others = Argmin::<S, T> {
            min_distances: is_bmu.select(second.min_distances, first.min_distances),
            indices: is_bmu.select(second.indices, first.indices),
        };
        [bmu, others.get_match()]
    }
}

/// Returns the minimum of `distances` and its index. `lanes` has one entry per cache line.
#[inline(always)]
pub(crate) fn find_argmin<S: Simd, T: Real>(
    simd: S,
    distances: &[CacheLine<T>],
    lanes: &[LaneIndices<T>],
) -> BmuMatch<T> {
    let mut argmin = Argmin::new(simd);
    for (line, lanes) in distances.iter().zip(lanes) {
        argmin.update_ordered(line.load(simd), lanes, ScanOrder::Ascending);
    }
    argmin.get_match()
}
