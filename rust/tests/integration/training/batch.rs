//! The accumulators must not depend on the search algorithm or on the number of threads.

use sensorimotor_core::batch::{accumulate_samples, count_accumulators};
use sensorimotor_core::{InputBatch, Level, Map, SearchOverride, ignore_progress};

use crate::common::pruning_case::create_alternating_case;

/// Returns the accumulators, followed by `error_sum` and `weight_sum`.
fn compute_sums(map: &Map<f32>, inputs: &InputBatch<f32>, n_threads: usize) -> Vec<f64> {
    let has_context = map.export_context_weights().unwrap().is_some();
    let mut sums =
        vec![0.0; map.n_units() * count_accumulators(map.n_features(), false, has_context)];
    let errors = accumulate_samples(map, inputs, &mut sums, n_threads, &mut ignore_progress);
    sums.extend(errors.unwrap());
    assert_eq!(sums.last(), Some(&(inputs.n_steps() as f64)));
    sums
}

#[test]
fn test_accumulate_samples_search_switch_invariance() {
    for alpha in [None, Some(0.4)] {
        let (case, values) = create_alternating_case(alpha);
        let inputs = case.create_batch(&values);
        let [exhaustive_map, adaptive_map] = [Some(SearchOverride::Exhaustive), None]
            .map(|algorithm| case.create_map(Level::new()).with_search_override(algorithm));
        let expected = compute_sums(&exhaustive_map, &inputs, 1);
        let actual = compute_sums(&adaptive_map, &inputs, 1);

        assert!(
            adaptive_map.n_pruning_retries() > 0,
            "the search never switched, alpha = {alpha:?}"
        );
        assert!(actual == expected, "sums differ, alpha = {alpha:?}");
    }
}

#[test]
fn test_accumulate_samples_n_threads_invariance() {
    for alpha in [None, Some(0.4)] {
        let (case, values) = create_alternating_case(alpha);
        let (map, inputs) = (case.create_map(Level::new()), case.create_batch(&values));
        let [expected, actual] = [1, 3].map(|n_threads| compute_sums(&map, &inputs, n_threads));
        assert!(actual == expected, "sums differ, alpha = {alpha:?}");
    }
}
