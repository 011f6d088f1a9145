//! Test cases, the reference implementation, and shared helpers.

pub mod pruning_case;
pub mod reference;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sensorimotor_core::reducers::BmuIndices;
use sensorimotor_core::{InputBatch, Level, Map, Real, ignore_progress};

/// Returns every SIMD level that this CPU supports.
pub fn list_simd_levels() -> Vec<Level> {
    let highest = Level::new();
    let lower: Vec<Option<Level>> = cfg_select! {
        target_arch = "x86_64" => vec![
            highest.as_sse2().map(Level::Sse2),
            highest.as_sse4_2().map(Level::Sse4_2),
            highest.as_avx2().map(Level::Avx2),
        ],
        _ => Vec::new(),
    };
    lower.into_iter().flatten().chain([highest]).collect()
}

/// Returns a deterministic proptest configuration with `n_cases` cases.
pub fn create_config(n_cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases: n_cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn cast_values<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::from_f64(value)).collect()
}

/// Converts sequence lengths to sequence offsets.
pub fn compute_offsets(lengths: &[usize]) -> Vec<usize> {
    (0..=lengths.len()).map(|end| lengths[..end].iter().sum()).collect()
}

/// Returns row-major one-hot vectors of shape `(hot_indices.len(), n_features)`.
pub fn encode_one_hot(hot_indices: &[usize], n_features: usize) -> Vec<f64> {
    let encode_index = |&hot_index| (0..n_features).map(move |index| f64::from(index == hot_index));
    hot_indices.iter().flat_map(encode_index).collect()
}

/// Returns the input weights, followed by the context weights if there are any.
pub fn export_all_weights<T: Real>(map: &Map<T>) -> Vec<T> {
    let context_weights = map.export_context_weights().unwrap().unwrap_or_default();
    [map.export_weights().unwrap(), context_weights].concat()
}

pub fn predict_bmus<T: Real>(map: &Map<T>, inputs: &InputBatch<T>) -> Vec<i64> {
    let mut bmus = vec![0; inputs.n_steps()];
    map.run_inference(BmuIndices, inputs, &mut bmus, 1, &mut ignore_progress).unwrap();
    bmus
}

#[track_caller]
pub fn assert_all_close<T: Real>(actual: &[T], expected: &[f64], tolerance: f64, level: Level) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let error = (actual.into_f64() - expected).abs();
        assert!(error < tolerance, "index {index}: got {actual}, expected {expected} at {level:?}");
    }
}
