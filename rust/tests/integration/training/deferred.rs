//! Deferred training must be bitwise identical to exhaustive training.

use proptest::prelude::*;
use sensorimotor_core::SearchOverride::{Exhaustive, Pruned};
use sensorimotor_core::{Level, Real, SamplingOptions, ignore_progress};

use crate::common::pruning_case::{PruningCase, create_alternating_case, generate_pruning_cases};
use crate::common::{create_config, export_all_weights, list_simd_levels};

fn assert_deferred_matches_exhaustive<T: Real>(case: &PruningCase, level: Level) {
    let values = case.sample_inputs::<T>();
    let inputs = case.create_batch(&values);
    let sampling = SamplingOptions { shuffle_seed: Some(1), ..SamplingOptions::sequential(400) };
    let [expected, actual] = [Exhaustive, Pruned].map(|algorithm| {
        let mut map = case.create_map::<T>(level).with_search_override(Some(algorithm));
        let error_curve = map.train_online(&inputs, &case.schedule, sampling, &mut ignore_progress);
        (export_all_weights(&map), error_curve.unwrap())
    });
    assert!(actual == expected, "results differ at {level:?}");
}

proptest! {
    #![proptest_config(create_config(96))]

    #[test]
    fn test_deferred_training_matches_exhaustive(case in generate_pruning_cases()) {
        for level in list_simd_levels() {
            assert_deferred_matches_exhaustive::<f32>(&case, level);
            assert_deferred_matches_exhaustive::<f64>(&case, level);
        }
    }
}

#[test]
fn test_train_online_search_switch_invariance() {
    for alpha in [None, Some(0.4)] {
        let (case, values) = create_alternating_case(alpha);
        let inputs = case.create_batch(&values);
        let sampling = SamplingOptions::sequential(inputs.n_steps() as u64);
        let train_map = |algorithm| {
            let mut map = case.create_map::<f32>(Level::new()).with_search_override(algorithm);
            let error_curve =
                map.train_online(&inputs, &case.schedule, sampling, &mut ignore_progress).unwrap();
            (map.n_pruning_retries(), export_all_weights(&map), error_curve)
        };
        let (_, expected_weights, expected_curve) = train_map(Some(Exhaustive));
        let (n_retries, weights, error_curve) = train_map(None);

        assert!(n_retries > 0, "the search never switched, alpha = {alpha:?}");
        assert!(weights == expected_weights, "weights differ, alpha = {alpha:?}");
        assert!(error_curve == expected_curve, "error curves differ, alpha = {alpha:?}");
    }
}
