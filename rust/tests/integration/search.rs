//! Exactness of the BMU search, at every SIMD level.

use proptest::prelude::*;
use sensorimotor_core::SearchOverride::{Exhaustive, NonzeroFilter, Pruned, Quantized, TileFilter};
use sensorimotor_core::reducers::{BmuMatches, TopographicErrors, UnitDistances};
use sensorimotor_core::{
    BmuMatch, InputBatch, Lattice, Level, Map, Real, SearchOverride, Topology, ignore_progress,
};

use crate::common::pruning_case::{PruningCase, generate_pruning_cases};
use crate::common::reference::{ReferenceCase, ReferenceMap, generate_reference_cases};
use crate::common::{cast_values, create_config, list_simd_levels, predict_bmus};

fn assert_bmus_match_reference<T: Real>(case: &ReferenceCase, level: Level) {
    let values = cast_values::<T>(&case.values);
    let actual = predict_bmus(&case.create_map(0.0, level), &case.create_batch(&values));
    assert_eq!(actual, ReferenceMap::new(case, 0.0).run_epoch(case, 0.0), "{level:?}");
}

/// Compares the best matches of `algorithm` with the first minima of the distances to all units.
/// Each input value is replaced with the probability `fraction`: by zero for the nonzero filter,
/// and otherwise by NaN.
fn assert_search_matches_argmin<T: Real>(
    case: &PruningCase,
    algorithm: SearchOverride,
    fraction: f64,
    level: Level,
) {
    let (mut values, mut rng) = (case.sample_inputs::<T>(), fastrand::Rng::with_seed(case.seed));
    let replacement = if algorithm == NonzeroFilter { T::zero() } else { T::nan() };
    values.iter_mut().filter(|_| rng.f64() < fraction).for_each(|value| *value = replacement);
    let offsets = Some(&case.sequence_offsets[..]);
    let inputs = InputBatch::new("X", &values, case.n_features, offsets, true).unwrap();
    let map = case.create_map::<T>(level).with_search_override(Some(algorithm));
    let mut distances = vec![T::zero(); inputs.n_steps() * map.n_units()];
    map.run_inference(UnitDistances, &inputs, &mut distances, 1, &mut ignore_progress).unwrap();
    let mut matches = vec![BmuMatch { index: 0, distance: T::zero() }; inputs.n_steps()];
    map.run_inference(BmuMatches, &inputs, &mut matches, 2, &mut ignore_progress).unwrap();
    let mut errors = vec![false; inputs.n_steps()];
    map.run_inference(TopographicErrors, &inputs, &mut errors, 1, &mut ignore_progress).unwrap();
    for (step, row) in distances.chunks_mut(map.n_units()).enumerate() {
        let expected = find_first_minimum(row);
        assert_eq!(matches[step], expected, "{level:?}");
        row[expected.index] = T::infinity();
        let second_bmu = find_first_minimum(row).index;
        let is_error = case.lattice.is_topographic_error(expected.index, second_bmu);
        assert_eq!(errors[step], is_error, "{level:?}");
    }
}

fn find_first_minimum<T: Real>(distances: &[T]) -> BmuMatch<T> {
    let distance = distances.iter().fold(T::infinity(), |min, &d| if d < min { d } else { min });
    BmuMatch { index: distances.iter().position(|&d| d == distance).unwrap(), distance }
}

/// Generates plain SOMs with enough features for a filter.
fn generate_filter_cases(min_features: usize) -> impl Strategy<Value = PruningCase> {
    let feature_counts = prop_oneof![4 => min_features..40, 1 => 40..150usize];
    (generate_pruning_cases(), feature_counts).prop_map(|(case, n_features)| PruningCase {
        n_features,
        alpha: None,
        ..case
    })
}

fn generate_missing_fractions() -> impl Strategy<Value = f64> {
    prop::sample::select(vec![0.0, 0.0, 0.0, 0.1, 0.9])
}

proptest! {
    #![proptest_config(create_config(96))]

    #[test]
    fn test_exhaustive_search_ties_select_lowest_index(case in generate_reference_cases(2)) {
        for level in list_simd_levels() {
            assert_bmus_match_reference::<f32>(&case, level);
            assert_bmus_match_reference::<f64>(&case, level);
        }
    }

    #[test]
    fn test_pruned_search_matches_argmin(
        case in generate_pruning_cases(),
        missing_fraction in generate_missing_fractions(),
    ) {
        for level in list_simd_levels() {
            assert_search_matches_argmin::<f32>(&case, Pruned, missing_fraction, level);
            assert_search_matches_argmin::<f64>(&case, Pruned, missing_fraction, level);
        }
    }

    #[test]
    fn test_quantized_search_matches_argmin(
        case in generate_filter_cases(16),
        missing_fraction in generate_missing_fractions(),
    ) {
        for level in list_simd_levels() {
            assert_search_matches_argmin::<f32>(&case, Quantized, missing_fraction, level);
            assert_search_matches_argmin::<f64>(&case, Quantized, missing_fraction, level);
        }
    }

    #[test]
    fn test_tile_filter_matches_argmin(
        case in generate_filter_cases(8),
        missing_fraction in generate_missing_fractions(),
    ) {
        for level in list_simd_levels() {
            assert_search_matches_argmin::<f32>(&case, TileFilter, missing_fraction, level);
            assert_search_matches_argmin::<f64>(&case, TileFilter, missing_fraction, level);
        }
    }

    #[test]
    fn test_nonzero_filter_matches_argmin(
        case in generate_filter_cases(8),
        zero_fraction in prop::sample::select(vec![0.0, 0.5, 0.95]),
    ) {
        for level in list_simd_levels() {
            assert_search_matches_argmin::<f32>(&case, NonzeroFilter, zero_fraction, level);
            assert_search_matches_argmin::<f64>(&case, NonzeroFilter, zero_fraction, level);
        }
    }
}

/// The triangle inequality is tight if all rounding errors point along the line between an input
/// and two units. Each row here repeats one value, after a first feature that fixes its step.
#[test]
fn test_filters_aligned_rounding_errors() {
    const N_FEATURES: usize = 64;
    let mut rng = fastrand::Rng::with_seed(0);
    let mut sample_rows = |n_rows: usize| -> Vec<f32> {
        let create_row = |row: usize| {
            let mut values = [0.2 * rng.f32(); N_FEATURES];
            values[0] = if row.is_multiple_of(2) { 1.0 } else { -1.0 };
            values
        };
        (0..n_rows).flat_map(create_row).collect()
    };
    let (weights, values) = (sample_rows(100), sample_rows(2000));
    let inputs = InputBatch::new("X", &values, N_FEATURES, None, false).unwrap();
    let lattice = Lattice::new(10, 10, Topology::Rectangular, false).unwrap();
    for level in list_simd_levels() {
        let [expected, quantized, tile_filter] =
            [Exhaustive, Quantized, TileFilter].map(|algorithm| {
                let map = Map::new(lattice, &weights, N_FEATURES).unwrap().with_simd_level(level);
                predict_bmus(&map.with_search_override(Some(algorithm)), &inputs)
            });
        assert!(quantized == expected, "BMUs of the quantized search differ at {level:?}");
        assert!(tile_filter == expected, "BMUs of the tile filter differ at {level:?}");
    }
}
