//! A scalar reference implementation of Eq. 1-4, and random cases to compare with it.

use proptest::prelude::*;
use sensorimotor_core::{InputBatch, Lattice, Level, Map, Real, Topology};

use super::{cast_values, compute_offsets};

pub const BETA: f64 = 0.7;
pub const SIGMA: f64 = 1.5;

/// A small Merge SOM with zero context weights, and input sequences for it.
#[derive(Clone, Debug)]
pub struct ReferenceCase {
    pub lattice: Lattice,
    n_features: usize,
    weights: Vec<f64>,
    pub values: Vec<f64>,
    sequence_offsets: Vec<usize>,
}

/// Generates cases whose values are multiples of `1 / resolution` in `[0, 1)`. With a power of two,
/// they are exact in both `f32` and `f64`. A low resolution produces ties.
pub fn generate_reference_cases(resolution: i32) -> impl Strategy<Value = ReferenceCase> {
    let shapes = (1..8usize, 1..14usize, any::<bool>(), any::<bool>());
    let lengths = prop::collection::vec(1..20usize, 1..4);
    (shapes, 1..20usize, lengths, any::<u64>()).prop_map(
        move |((half_rows, cols, hexagonal, periodic), n_features, lengths, seed)| {
            let topology = if hexagonal { Topology::Hexagonal } else { Topology::Rectangular };
            let rows = 2 * half_rows - usize::from(!(hexagonal && periodic) && seed % 2 == 0);
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut sample_rows = |n_rows: usize| -> Vec<f64> {
                (0..n_rows * n_features)
                    .map(|_| f64::from(rng.i32(0..resolution)) / f64::from(resolution))
                    .collect()
            };
            ReferenceCase {
                lattice: Lattice::new(rows, cols, topology, periodic).unwrap(),
                n_features,
                weights: sample_rows(rows * cols),
                values: sample_rows(lengths.iter().sum()),
                sequence_offsets: compute_offsets(&lengths),
            }
        },
    )
}

impl ReferenceCase {
    pub fn create_map<T: Real>(&self, alpha: f64, level: Level) -> Map<T> {
        let map = Map::new(self.lattice, &cast_values(&self.weights), self.n_features).unwrap();
        let context_weights = vec![T::zero(); self.weights.len()];
        map.with_context(&context_weights, alpha, BETA).unwrap().with_simd_level(level)
    }

    /// `values` must be `self.values`, cast to `T`.
    pub fn create_batch<'a, T: Real>(&'a self, values: &'a [T]) -> InputBatch<'a, T> {
        InputBatch::new("X", values, self.n_features, Some(&self.sequence_offsets), false).unwrap()
    }
}

/// A Merge SOM in `f64`, with one row of weights per unit.
pub struct ReferenceMap {
    weights: Vec<Vec<f64>>,
    context_weights: Vec<Vec<f64>>,
    alpha: f64,
}

impl ReferenceMap {
    pub fn new(case: &ReferenceCase, alpha: f64) -> Self {
        let weights: Vec<_> = case.weights.chunks(case.n_features).map(<[f64]>::to_vec).collect();
        Self { context_weights: vec![vec![0.0; case.n_features]; weights.len()], weights, alpha }
    }

    /// Returns the input weights, followed by the context weights.
    pub fn export_all_weights(&self) -> Vec<f64> {
        [self.weights.concat(), self.context_weights.concat()].concat()
    }

    /// Runs one epoch at a constant `learning_rate` and [`SIGMA`], and returns the BMUs.
    pub fn run_epoch(&mut self, case: &ReferenceCase, learning_rate: f64) -> Vec<i64> {
        let Self { weights, context_weights, alpha } = self;
        let (mut bmus, mut bmu) = (Vec::new(), 0);
        for (step, input) in case.values.chunks(case.n_features).enumerate() {
            let starts_sequence = case.sequence_offsets.contains(&step);
            let context: Vec<f64> = (weights[bmu].iter().zip(&context_weights[bmu]))
                .map(|(w, c)| if starts_sequence { 0.0 } else { (1.0 - BETA) * w + BETA * c })
                .collect();
            let compute_distance = |unit: usize| {
                (1.0 - *alpha) * compute_squared_distance(input, &weights[unit])
                    + *alpha * compute_squared_distance(&context, &context_weights[unit])
            };
            bmu = (0..weights.len())
                .min_by(|&a, &b| compute_distance(a).total_cmp(&compute_distance(b)))
                .unwrap();
            bmus.push(bmu as i64);
            for (unit, (w, c)) in weights.iter_mut().zip(&mut *context_weights).enumerate() {
                let h = (-case.lattice.compute_squared_distance(unit, bmu) / SIGMA.powi(2)).exp();
                for feature in 0..case.n_features {
                    w[feature] += learning_rate * h * (input[feature] - w[feature]);
                    c[feature] += learning_rate * h * (context[feature] - c[feature]);
                }
            }
        }
        bmus
    }
}

fn compute_squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}
