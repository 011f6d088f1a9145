//! The quantized codebook. Unit `i` is lane `i % GROUP_SIZE` of group `i / GROUP_SIZE`.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};

use super::dot_products::UnitGroup;
use super::quantizer::Quantizer;
use crate::codebook::Map;
use crate::search::words::{
    Encoding, GROUP_SIZE, WordLine, add_products, collect_group, get_input_encoding,
};
use crate::simd::{CacheLine, Real};
use crate::support::{Result, allocate_zeroed};

/// Up to this many features, a sum of byte products fits in an `i32`.
const MAX_FEATURES: usize = 1 << 16;

/// The data that a [`QuantizedSearch`](super::QuantizedSearch) reads, shared by its threads.
pub(crate) struct QuantizedIndex<T: Real> {
    pub(super) n_features: usize,
    /// The exact weights, of shape `(n_units, n_features)`.
    pub(super) weights: Vec<T>,
    pub(super) quantizer: Quantizer<T>,
    /// Shape `(n_groups, n_words)`.
    pub(super) words: Vec<WordLine>,
    /// Shape `(n_groups,)`.
    pub(super) groups: Vec<UnitGroup>,
    /// The squares of the rounded weights, of shape `(n_features, n_groups)`. Empty unless inputs
    /// have missing values.
    pub(super) squares: Vec<CacheLine<f32>>,
}

impl<T: Real> QuantizedIndex<T> {
    /// Returns whether [`Self::from_map`] accepts `map`.
    pub fn supports_map(map: &Map<T>) -> bool {
        (GROUP_SIZE..=MAX_FEATURES).contains(&map.n_features()) && map.n_units() > 1
    }

    /// Quantizes the input weights of `map`. `has_missing` is whether inputs may contain NaN.
    pub fn from_map(map: &Map<T>, has_missing: bool) -> Result<Self> {
        dispatch!(map.simd_level, simd => Self::quantize_weights(simd, map, has_missing))
    }

    #[inline(always)]
    fn quantize_weights<S: Simd>(simd: S, map: &Map<T>, has_missing: bool) -> Result<Self> {
        let (n_units, n_features) = (map.n_units(), map.n_features());
        let (n_groups, n_words) = (n_units.div_ceil(GROUP_SIZE), n_features.div_ceil(4));
        let weights = map.weights.transpose_to_rows(&map.tiling)?;
        let quantizer = Quantizer::new(&weights, n_features)?;
        let mut columns = quantizer.allocate_columns()?;
        let mut words: Vec<WordLine> = allocate_zeroed(n_groups * n_words)?;
        let mut groups: Vec<UnitGroup> = allocate_zeroed(n_groups)?;
        let mut squares: Vec<CacheLine<f32>> =
            allocate_zeroed(usize::from(has_missing) * n_features * n_groups)?;
        let offsets = i32::from_ne_bytes([get_input_encoding(simd.level()).offset; 4]);
        for (index, rows) in weights.chunks(GROUP_SIZE * n_features).enumerate() {
            let (group, words) = (&mut groups[index], &mut words[index * n_words..][..n_words]);
            let n_rows = rows.len() / n_features;
            let rows = collect_group(n_rows, |row| &rows[row * n_features..][..n_features]);
            group.rows =
                quantizer.quantize_group(simd, &rows, Encoding::SIGNED, &mut columns, words);
            group.rows.squared_norms[n_rows..].fill(f32::INFINITY);
            let mut sums = i32x16::splat(simd, 0);
            for line in &*words {
                let units = i32x16::load_array_ref(simd, &line.0);
                sums = add_products(simd, sums, i32x16::splat(simd, offsets), units);
            }
            (-sums).store_array(&mut group.initial_sums.0);
            for (feature, lines) in squares.chunks_exact_mut(n_groups).enumerate() {
                let word = i32x16::load_array_ref(simd, &words[feature / 4].0);
                let codes = (word << (24 - 8 * (feature % 4) as u32)) >> 24;
                let rounded = group.rows.steps.load(simd) * codes.to_float::<f32x16<S>>();
                lines[index].store(rounded * rounded);
            }
        }
        Ok(Self { n_features, weights, quantizer, words, groups, squares })
    }
}
