//! Inference on one-hot inputs.

use proptest::prelude::*;
use sensorimotor_core::reducers::UnitDistances;
use sensorimotor_core::{Level, ignore_progress};

use crate::common::pruning_case::{Distribution, PruningCase, generate_pruning_cases};
use crate::common::{assert_all_close, create_config, encode_one_hot, list_simd_levels};

fn assert_one_hot_matches_dense(case: &PruningCase, level: Level) {
    let (map, offsets) = (case.create_map::<f64>(level), &case.sequence_offsets);
    let mut rng = fastrand::Rng::with_seed(case.seed);
    let n_steps = *offsets.last().unwrap();
    let hot_indices: Vec<_> = (0..n_steps).map(|_| rng.usize(..case.n_features)).collect();
    let values = encode_one_hot(&hot_indices, case.n_features);
    let inputs = case.create_batch(&values);

    let mut expected = vec![0.0; n_steps * map.n_units()];
    map.run_inference(UnitDistances, &inputs, &mut expected, 1, &mut ignore_progress).unwrap();
    let mut actual = vec![0.0; expected.len()];
    map.run_one_hot_inference(
        UnitDistances,
        &hot_indices,
        offsets,
        &mut actual,
        &mut ignore_progress,
    )
    .unwrap();
    assert_all_close(&actual, &expected, 1e-9, level);
}

proptest! {
    #![proptest_config(create_config(32))]

    #[test]
    fn test_one_hot_inference_matches_dense(case in generate_pruning_cases()) {
        // The two round differently, so the distribution must not produce ties.
        let case = PruningCase { distribution: Distribution::Smooth, ..case };
        for level in list_simd_levels() {
            assert_one_hot_matches_dense(&case, level);
        }
    }
}
