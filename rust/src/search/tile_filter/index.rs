//! The 8-bit codebook. Tiles and lanes are those of the map.

use fearless_simd::{dispatch, i32x16, prelude::*};

use super::rounding::{CHUNK_LEN, convert_lanes, pack_halves, round_columns};
use crate::codebook::Map;
use crate::search::words::{WordLine, add_products, get_input_encoding};
use crate::simd::{CacheLine, Real, splat};
use crate::support::{Result, allocate_zeroed};

/// Up to this many features, a sum of squared codes is exact in `f32`.
const MAX_FEATURES: usize = 1024;
/// The codes cover the range of the inputs, up to this many times that of the units.
const MAX_RANGE_FACTOR: f64 = 8.0;

/// The data that a [`TileFilterSearch`](super::TileFilterSearch) reads, shared by its threads.
pub(crate) struct TileFilterIndex<T: Real> {
    /// The midrange of the units, of shape `(n_features,)`.
    pub(super) center: Vec<T>,
    pub(super) scale: T,
    /// `-w'`, of shape `(n_tiles, n_words)`. A word has four features.
    pub(super) words: Vec<WordLine>,
    /// `-w'² / 2`, rounded down, with two features per word. Empty without missing values.
    pub(super) square_words: Vec<WordLine>,
    /// `‖w'‖² / 2`, rounded down, less the product with the offset of the inputs' encoding. Shape
    /// `(n_tiles,)`. Padding lanes have the maximum value.
    pub(super) initial_scores: Vec<WordLine>,
    /// The largest `e_w`, plus a bound on the scaled error of a distance from underflow.
    pub(super) error: f32,
}

impl<T: Real> TileFilterIndex<T> {
    /// Returns whether [`Self::from_map`] accepts `map`.
    pub fn supports_map(map: &Map<T>) -> bool {
        (CHUNK_LEN..=MAX_FEATURES).contains(&map.n_features()) && map.tiling.n_tiles() > 1
    }

    /// Rounds the input weights of `map`, with a scale that suits the inputs in `sample`.
    /// `has_missing` is whether inputs may contain NaN.
    pub fn from_map(map: &Map<T>, sample: &[&[T]], has_missing: bool) -> Result<Self> {
        dispatch!(map.simd_level, simd => Self::round_weights(simd, map, sample, has_missing))
    }

    #[inline(always)]
    fn round_weights<S: Simd>(
        simd: S,
        map: &Map<T>,
        sample: &[&[T]],
        has_missing: bool,
    ) -> Result<Self> {
        let (n_tiles, n_words) = (map.tiling.n_tiles(), map.n_features().div_ceil(4));
        let encoding = get_input_encoding(simd.level());
        let (center, unit_range) = compute_midrange(simd, map)?;
        let underflow = T::from_f64(2.0 * map.n_features() as f64) * T::min_positive_value();
        let range = select_range(sample, &center, unit_range).max(underflow.sqrt());
        let scale = T::from_f64(encoding.max_code.into()) / range;

        let mut columns: Vec<CacheLine<f32>> = allocate_zeroed(4 * n_words)?;
        let mut words: Vec<WordLine> = allocate_zeroed(n_tiles * n_words)?;
        let mut square_words: Vec<WordLine> =
            allocate_zeroed(usize::from(has_missing) * 2 * words.len())?;
        let mut initial_scores: Vec<WordLine> = allocate_zeroed(n_tiles)?;
        let offsets = i32x16::splat(simd, i32::from_ne_bytes([encoding.offset; 4]));
        let mut error = 0f32;
        for (tile, words) in words.chunks_exact_mut(n_words).enumerate() {
            let padding_mask = map.tiling.lane_indices[tile].padding_mask.load(simd);
            let is_unit = convert_lanes::<S, T>(padding_mask).simd_eq(0.0);
            let lines = map.weights.get_tile(tile).iter().zip(&center);
            for (column, (line, &center)) in columns.iter_mut().zip(lines) {
                let values = convert_lanes::<S, T>((line.load(simd) - center) * -scale);
                column.store(is_unit.select(values, splat(simd, 0f32)));
            }
            let group = round_columns(simd, &mut columns, (encoding.max_code.into(), 0), words);
            error = error.max(group.errors.reduce_max());

            let mut offset_products = i32x16::splat(simd, 0);
            for line in &*words {
                let units = i32x16::load_array_ref(simd, &line.0);
                offset_products = add_products(simd, offset_products, offsets, units);
            }
            let scores = (group.squared_norms.to_int::<i32x16<S>>() >> 1) - offset_products;
            let scores = is_unit.select(scores, i32x16::splat(simd, i32::MAX));
            scores.store_array(&mut initial_scores[tile].0);

            let square_words = square_words.get_mut(2 * tile * n_words..).unwrap_or_default();
            for (pair, word) in columns.as_chunks::<2>().0.iter().zip(square_words) {
                let low: i32x16<S> = pair[0].load(simd).to_int();
                let high: i32x16<S> = pair[1].load(simd).to_int();
                pack_halves([-(low * low) >> 1, -(high * high) >> 1]).store_array(&mut word.0);
            }
        }
        error += (underflow.sqrt() * scale).into_f64() as f32;
        Ok(Self { center, scale, words, square_words, initial_scores, error })
    }
}

/// Returns the midrange of each feature of the units, and the largest difference from it.
#[inline(always)]
fn compute_midrange<S: Simd, T: Real>(simd: S, map: &Map<T>) -> Result<(Vec<T>, T)> {
    let (mut center, mut range) = (allocate_zeroed::<T>(map.n_features())?, T::zero());
    for (feature, center) in center.iter_mut().enumerate() {
        let (mut minima, mut maxima) = (splat(simd, T::infinity()), splat(simd, -T::infinity()));
        for (tile, lanes) in map.tiling.lane_indices.iter().enumerate() {
            let weights = map.weights.get_tile(tile)[feature].load(simd);
            minima = minima.min(weights + lanes.padding_mask.load(simd));
            maxima = maxima.max(weights - lanes.padding_mask.load(simd));
        }
        let (min, max) = (minima.reduce_min(), maxima.reduce_max());
        *center = (min + max) * T::from_f64(0.5);
        range = range.max(max - *center).max(*center - min);
    }
    Ok((center, range))
}

/// Returns the difference from `center` that the largest code stands for. An input beyond it is
/// clamped, which costs time but not exactness.
fn select_range<T: Real>(sample: &[&[T]], center: &[T], unit_range: T) -> T {
    // The second largest range ignores an outlier.
    let (mut largest, mut second_largest) = (unit_range, unit_range);
    for row in sample {
        let range = row.iter().zip(center).fold(T::zero(), |max, (&x, &c)| max.max((x - c).abs()));
        (largest, second_largest) = (largest.max(range), second_largest.max(largest.min(range)));
    }
    second_largest.min(unit_range * T::from_f64(MAX_RANGE_FACTOR))
}
