//! Random maps and inputs that stress the bounds of the pruned search.

use proptest::prelude::*;
use sensorimotor_core::{
    InitialContext, InputBatch, Lattice, Level, Map, Neighborhood, Real, Topology, TrainingSchedule,
};

use super::{cast_values, compute_offsets};

/// The distribution of both the weights and the inputs.
#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    /// Near a smooth two-dimensional manifold, so that most tiles are pruned.
    Smooth,
    /// Uniform noise, so that the bounding spheres overlap.
    Noise,
    /// Rounded to integers, so that distances tie.
    Ties,
    /// One row in 40 is scaled by 1e9.
    Outliers,
    /// Only seven distinct rows.
    DuplicateUnits,
    /// Differences are a few ulps of the values.
    FarFromOrigin,
    /// Squared differences underflow.
    NearUnderflow,
}

#[derive(Clone, Debug)]
pub struct PruningCase {
    pub lattice: Lattice,
    pub n_features: usize,
    pub distribution: Distribution,
    /// `None` for a plain SOM.
    pub alpha: Option<f64>,
    pub schedule: TrainingSchedule,
    pub sequence_offsets: Vec<usize>,
    pub seed: u64,
}

pub fn generate_pruning_cases() -> impl Strategy<Value = PruningCase> {
    use Distribution::*;
    use prop::sample::select;
    let lattices = (1..14usize, 1..38usize, any::<bool>(), any::<bool>()).prop_map(
        |(half_rows, cols, hexagonal, periodic)| {
            let topology = if hexagonal { Topology::Hexagonal } else { Topology::Rectangular };
            let rows = 2 * half_rows - usize::from(!(hexagonal && periodic) && cols % 2 == 0);
            Lattice::new(rows, cols, topology, periodic).unwrap()
        },
    );
    let feature_counts = prop_oneof![1..5usize, 5..40usize];
    let distributions =
        select(vec![Smooth, Noise, Ties, Outliers, DuplicateUnits, FarFromOrigin, NearUnderflow]);
    let alphas = select(vec![None, None, Some(0.0), Some(0.4), Some(0.9), Some(1.0)]);
    let (rates, step_counts) = (select(vec![0.05, 0.5, 1.0]), select(vec![300, 5_000, 50_000]));
    let schedules = (rates, 0.3..12.0, step_counts, any::<bool>()).prop_map(
        |(rate, sigma, total_steps, bubble)| {
            let kind = if bubble { Neighborhood::Bubble } else { Neighborhood::Gaussian };
            let schedule = TrainingSchedule::new((rate, 0.01), (sigma, 0.3), total_steps).unwrap();
            schedule.with_neighborhood(kind)
        },
    );
    let lengths = prop::collection::vec(1..30usize, 1..20);
    (lattices, feature_counts, distributions, alphas, schedules, lengths, any::<u64>()).prop_map(
        |(lattice, n_features, distribution, alpha, schedule, lengths, seed)| PruningCase {
            lattice,
            n_features,
            distribution,
            alpha,
            schedule,
            sequence_offsets: compute_offsets(&lengths),
            seed,
        },
    )
}

impl PruningCase {
    pub fn create_map<T: Real>(&self, level: Level) -> Map<T> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let mut sample_weights = || self.sample_rows::<T>(0..self.lattice.n_units(), &mut rng);
        let mut map = Map::new(self.lattice, &sample_weights(), self.n_features).unwrap();
        if let Some(alpha) = self.alpha {
            map = map.with_context(&sample_weights(), alpha, 0.6).unwrap();
            if self.seed % 2 == 1 {
                map = map.with_initial_context(InitialContext::Missing);
            }
        }
        map.with_simd_level(level)
    }

    /// Returns input values of shape `(n_steps, n_features)`, near randomly chosen units.
    pub fn sample_inputs<T: Real>(&self) -> Vec<T> {
        let mut rng = fastrand::Rng::with_seed(!self.seed);
        let n_steps = *self.sequence_offsets.last().unwrap();
        let units: Vec<_> = (0..n_steps).map(|_| rng.usize(..self.lattice.n_units())).collect();
        self.sample_rows(units.into_iter(), &mut rng)
    }

    pub fn create_batch<'a, T: Real>(&'a self, values: &'a [T]) -> InputBatch<'a, T> {
        InputBatch::new("X", values, self.n_features, Some(&self.sequence_offsets), false).unwrap()
    }

    /// Returns one row per unit, as a smooth function of its lattice position that `distribution`
    /// perturbs. Smoothness keeps the bounding spheres small.
    fn sample_rows<T: Real>(
        &self,
        units: impl Iterator<Item = usize>,
        rng: &mut fastrand::Rng,
    ) -> Vec<T> {
        use Distribution::*;
        let mut values = Vec::new();
        for unit in units {
            let unit =
                if matches!(self.distribution, DuplicateUnits) { unit % 7 * 5 } else { unit };
            let [y, x] = self.lattice.get_position(unit);
            let is_outlier = rng.usize(0..40) == 0;
            values.extend((0..self.n_features).map(|feature| {
                let angle = feature as f64;
                let smooth = (angle.cos() * y / 9.0 + angle.sin() * x / 9.0).sin();
                let noisy = smooth + 0.05 * rng.f64();
                match self.distribution {
                    Noise => rng.f64(),
                    Ties => (2.0 * noisy).round(),
                    Outliers if is_outlier => 1e9 * noisy,
                    Smooth | Outliers => noisy,
                    DuplicateUnits => smooth,
                    FarFromOrigin => 1.0 + noisy * 30.0 * T::epsilon().into_f64(),
                    NearUnderflow => noisy * 3.0 * T::min_positive_value().sqrt().into_f64(),
                }
            }));
        }
        cast_values(&values)
    }
}

/// Returns a case and 12,000 input steps whose distribution changes every 3,000 steps.
///
/// The adaptive search backs off on the noise, and resumes pruning on the smooth data.
pub fn create_alternating_case(alpha: Option<f64>) -> (PruningCase, Vec<f32>) {
    use Distribution::*;
    let create_case = |distribution, seed, n_sequences| PruningCase {
        lattice: Lattice::new(38, 41, Topology::Rectangular, false).unwrap(),
        n_features: 50,
        distribution,
        alpha,
        schedule: TrainingSchedule::new((0.3, 0.01), (1.5, 0.5), 12_000).unwrap(),
        sequence_offsets: compute_offsets(&vec![25; n_sequences]),
        seed,
    };
    let mut values = Vec::new();
    for (distribution, seed) in [Smooth, Noise, Smooth, Outliers].into_iter().zip(0..) {
        let mut segment = create_case(distribution, seed, 120).sample_inputs::<f32>();
        if matches!(distribution, Noise) {
            // On a smooth map, noise defeats pruning only if all units are nearly equidistant.
            segment.iter_mut().for_each(|value| *value = (*value - 0.5) * 1e7);
        }
        values.extend(segment);
    }
    (create_case(Smooth, 0, 480), values)
}
