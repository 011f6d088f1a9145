//! Mirror training on one-hot indices against the same inputs as dense vectors.

use proptest::prelude::*;
use sensorimotor_core::mirror::{MirrorPairs, VisualActivity, train_visual_map};
use sensorimotor_core::{InputBatch, Level, Map, SamplingOptions, SearchOverride, ignore_progress};

use crate::common::pruning_case::{Distribution, PruningCase, generate_pruning_cases};
use crate::common::{
    assert_all_close, create_config, encode_one_hot, export_all_weights, list_simd_levels,
};

const N_STSP_UNITS: usize = 5;

fn assert_one_hot_matches_dense(case: &PruningCase, level: Level) {
    let (values, motor_map) = (case.sample_inputs::<f64>(), case.create_map::<f64>(level));
    let movements = case.create_batch(&values);
    let mut rng = fastrand::Rng::with_seed(case.seed);
    let hot_indices: Vec<_> = (0..movements.n_steps()).map(|_| rng.usize(..N_STSP_UNITS)).collect();
    let vectors = encode_one_hot(&hot_indices, N_STSP_UNITS);
    let activations = InputBatch::new("activations", &vectors, N_STSP_UNITS, None, false).unwrap();
    let weights: Vec<_> = (0..motor_map.n_units() * N_STSP_UNITS).map(|_| rng.f64()).collect();

    let train_map = |motor_map, visual_activity| {
        let map = Map::new(case.lattice, &weights, N_STSP_UNITS).unwrap().with_simd_level(level);
        let mut map = map.with_context(&weights, 0.4, 0.6).unwrap();
        let pairs = MirrorPairs { motor_map, movements, visual_activity, kappa: 0.5 };
        let sampling = SamplingOptions::sequential(200);
        train_visual_map(&mut map, &pairs, &case.schedule, sampling, &mut ignore_progress).unwrap();
        export_all_weights(&map)
    };
    // The override selects patches, so a small visual map must change its layout to match.
    let patch_map =
        case.create_map::<f64>(level).with_search_override(Some(SearchOverride::Pruned));
    let expected = train_map(&patch_map, VisualActivity::Dense(activations));
    let actual = train_map(&motor_map, VisualActivity::OneHot(&hot_indices));
    assert_all_close(&actual, &expected, 1e-9, level);
}

proptest! {
    #![proptest_config(create_config(96))]

    #[test]
    fn test_one_hot_training_matches_dense(case in generate_pruning_cases()) {
        // The two round differently, so the distribution must not produce ties.
        let case = PruningCase { distribution: Distribution::Smooth, alpha: Some(0.4), ..case };
        for level in list_simd_levels() {
            assert_one_hot_matches_dense(&case, level);
        }
    }
}
