//! Each metric's kernels against scalar definitions, at every SIMD level.

use proptest::prelude::*;
use sensorimotor_core::{
    InputBatch, Lattice, Map, Metric, MetricKind, MetricMap, MetricOutput, Topology,
    ignore_progress,
};

use crate::common::{assert_all_close, cast_values, create_config, list_simd_levels};

const KINDS: [MetricKind; 4] =
    [MetricKind::Euclidean, MetricKind::Cosine, MetricKind::Correlation, MetricKind::Manhattan];

/// Returns the distance over the observed features of `row`.
fn compute_distance(kind: MetricKind, row: &[f64], unit: &[f64], feature_weights: &[f64]) -> f64 {
    let sum_terms = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        let observed = (0..row.len()).filter(|&index| !row[index].is_nan());
        observed.map(|index| feature_weights[index] * term(row[index], unit[index])).sum()
    };
    let compute_angle = |row_mean: f64, unit_mean: f64| {
        let squares =
            sum_terms(&|s, _| (s - row_mean).powi(2)) * sum_terms(&|_, w| (w - unit_mean).powi(2));
        1.0 - sum_terms(&|s, w| (s - row_mean) * (w - unit_mean)) / squares.sqrt()
    };
    let total = sum_terms(&|_, _| 1.0);
    match kind {
        MetricKind::Euclidean => sum_terms(&|s, w| (s - w).powi(2)),
        MetricKind::Manhattan => sum_terms(&|s, w| (s - w).abs()),
        MetricKind::Cosine => compute_angle(0.0, 0.0),
        MetricKind::Correlation => {
            compute_angle(sum_terms(&|s, _| s) / total, sum_terms(&|_, w| w) / total)
        }
    }
}

proptest! {
    #![proptest_config(create_config(24))]

    #[test]
    fn test_distances_match_definitions(
        (rows, cols, n_rows, n_features) in (1..7usize, 1..9usize, 1..20usize, 8..40usize),
        has_missing: bool,
        seed: u64,
    ) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut draw_values = |len| (0..len).map(|_| f64::from(rng.f32())).collect::<Vec<_>>();
        let weights = draw_values(rows * cols * n_features);
        let mut values = draw_values(n_rows * n_features);
        let mut feature_weights = draw_values(n_features);
        feature_weights[0] = 0.0;
        values.iter_mut().step_by(7).filter(|_| has_missing).for_each(|value| *value = f64::NAN);
        let lattice = Lattice::new(rows, cols, Topology::Rectangular, false)?;
        let single_values = cast_values::<f32>(&values);
        let inputs = InputBatch::new("values", &single_values, n_features, None, true)?;
        for kind in KINDS {
            let expected: Vec<_> = values.chunks(n_features).flat_map(|row| {
                let units = weights.chunks(n_features);
                units.map(|unit| compute_distance(kind, row, unit, &feature_weights))
            }).collect();
            for level in list_simd_levels() {
                let map = Map::new(lattice, &cast_values(&weights), n_features)?;
                let metric = Metric::new(kind, Some(&feature_weights), n_features)?;
                let map = MetricMap::new(map.with_simd_level(level), metric)?;
                let mut distances = vec![0.0; expected.len()];
                let output = &mut MetricOutput::Distances(&mut distances);
                map.run_inference(&inputs, output, 1, &mut ignore_progress)?;
                assert_all_close(&distances, &expected, 1e-4, level);
            }
        }
    }
}
