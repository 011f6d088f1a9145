//! Online training against the scalar reference, at every SIMD level.

use std::assert_matches;
use std::ops::ControlFlow;

use proptest::prelude::*;
use sensorimotor_core::*;

use crate::common::reference::{ReferenceCase, ReferenceMap, SIGMA, generate_reference_cases};
use crate::common::{
    assert_all_close, cast_values, create_config, export_all_weights, list_simd_levels,
    predict_bmus,
};

const ALPHA: f64 = 0.4;
const LEARNING_RATE: f64 = 0.2;

fn train_one_epoch<T: Real>(map: &mut Map<T>, inputs: &InputBatch<T>) {
    let (learning_rate, n_steps) = ((LEARNING_RATE, LEARNING_RATE), inputs.n_steps() as u64);
    let schedule = TrainingSchedule::new(learning_rate, (SIGMA, SIGMA), n_steps).unwrap();
    let sampling = SamplingOptions::sequential(n_steps);
    map.train_online(inputs, &schedule, sampling, &mut ignore_progress).unwrap();
}

fn assert_weights_match_reference<T: Real>(case: &ReferenceCase, tolerance: f64) {
    let mut reference = ReferenceMap::new(case, ALPHA);
    reference.run_epoch(case, LEARNING_RATE);
    let values = cast_values::<T>(&case.values);
    for level in list_simd_levels() {
        let mut map = case.create_map(ALPHA, level);
        train_one_epoch(&mut map, &case.create_batch(&values));
        assert_all_close(
            &export_all_weights(&map),
            &reference.export_all_weights(),
            tolerance,
            level,
        );
    }
}

proptest! {
    #![proptest_config(create_config(64))]

    #[test]
    fn test_train_online_matches_reference(case in generate_reference_cases(1 << 20)) {
        assert_weights_match_reference::<f64>(&case, 1e-12);
        assert_weights_match_reference::<f32>(&case, 1e-5);
    }

    #[test]
    fn test_train_online_invalidates_context_cache(case in generate_reference_cases(1 << 20)) {
        let mut reference = ReferenceMap::new(&case, ALPHA);
        reference.run_epoch(&case, LEARNING_RATE);
        let expected = reference.run_epoch(&case, 0.0);
        let inputs = case.create_batch(&case.values);
        for level in list_simd_levels() {
            let mut map = case.create_map(ALPHA, level);
            predict_bmus(&map, &inputs); // Fills the cache.
            train_one_epoch(&mut map, &inputs);
            prop_assert_eq!(&predict_bmus(&map, &inputs), &expected);
        }
    }
}

#[test]
fn test_train_online_cancellation() {
    let lattice = Lattice::new(2, 2, Topology::Rectangular, false).unwrap();
    let mut map = Map::new(lattice, &[0.0f32; 4], 1).unwrap();
    let inputs = InputBatch::new("X", &[1.0], 1, None, false).unwrap();
    let schedule = TrainingSchedule::new((0.1, 0.1), (1.0, 1.0), u64::MAX).unwrap();
    let sampling = SamplingOptions::sequential(u64::MAX);
    let result = map.train_online(&inputs, &schedule, sampling, &mut |_| ControlFlow::Break(()));
    assert_matches!(result, Err(Error::Interrupted));
}
