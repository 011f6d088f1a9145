//! Benchmarks of the core: each optimization against its baseline, on structured data and on noise.
//!
//! Throughput is in weights, so elements per second divided by the clock rate is weights per cycle.

use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use sensorimotor_core::mirror::{MirrorPairs, VisualActivity, train_visual_map};
use sensorimotor_core::*;

const N_STEPS: usize = 16_384;
const SEQUENCE_LEN: usize = 32;
/// `(side, n_features)` of square maps.
const MAP_SIZES: [(usize, usize); 4] = [(16, 16), (20, 100), (36, 24), (56, 48)];
const ALGORITHMS: [(&str, Option<SearchOverride>); 2] =
    [("adaptive", None), ("exhaustive", Some(SearchOverride::Exhaustive))];
const SAMPLING: SamplingOptions = SamplingOptions {
    first_step: 0,
    n_steps: N_STEPS as u64,
    shuffle_seed: Some(0),
    segment_len: None,
};

/// A map configuration and its input data.
struct Workload<T> {
    name: String,
    side: usize,
    n_features: usize,
    has_context: bool,
    values: Vec<T>,
    sequence_offsets: Vec<usize>,
}

impl<T: Real> Workload<T> {
    /// Generates uniform noise if `is_noise`, or else noisy instances of 12 smooth trajectories.
    fn new(side: usize, n_features: usize, has_context: bool, is_noise: bool) -> Self {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut values = Vec::new();
        for _ in 0..N_STEPS / SEQUENCE_LEN {
            let (trajectory, time_offset) = (rng.u64(..12), 0.3 * rng.f64());
            for step in 0..SEQUENCE_LEN {
                let mut trajectory_rng = fastrand::Rng::with_seed(trajectory);
                let time = time_offset + step as f64 / SEQUENCE_LEN as f64;
                values.extend((0..n_features).map(|_| {
                    let (phase, frequency) =
                        (7.0 * trajectory_rng.f64(), 3.0 * trajectory_rng.f64());
                    let smooth = (phase + frequency * time).sin();
                    T::from_f64(if is_noise { rng.f64() } else { smooth + 0.1 * rng.f64() })
                }));
            }
        }
        let map_name = if has_context { "merge" } else { "plain" };
        let data_name = if is_noise { "noise" } else { "trajectories" };
        let name = format!("{map_name} {side}x{side}x{n_features} {data_name}");
        let sequence_offsets = (0..=N_STEPS).step_by(SEQUENCE_LEN).collect();
        Self { name, side, n_features, has_context, values, sequence_offsets }
    }

    fn create_batch(&self) -> InputBatch<'_, T> {
        let offsets = self.has_context.then_some(&self.sequence_offsets[..]);
        InputBatch::new("X", &self.values, self.n_features, offsets, false).unwrap()
    }

    fn create_lattice(&self) -> Lattice {
        Lattice::new(self.side, self.side, Topology::Rectangular, false).unwrap()
    }

    fn create_schedule(&self) -> TrainingSchedule {
        TrainingSchedule::new((0.3, 0.02), (self.side as f64 / 2.0, 0.7), N_STEPS as u64).unwrap()
    }

    fn train_map(&self, algorithm: Option<SearchOverride>) -> Map<T> {
        let weights = &self.values[..self.side * self.side * self.n_features];
        let map = Map::new(self.create_lattice(), weights, self.n_features).unwrap();
        let mut map = map.with_search_override(algorithm);
        if self.has_context {
            map = map.with_context(&vec![T::zero(); weights.len()], 0.4, 0.8).unwrap();
        }
        let (inputs, schedule) = (self.create_batch(), self.create_schedule());
        map.train_online(&inputs, &schedule, SAMPLING, &mut ignore_progress).unwrap();
        map
    }
}

fn predict_bmus(map: &Map<f32>, inputs: &InputBatch<f32>, bmus: &mut [i64]) {
    map.run_inference(reducers::BmuIndices, inputs, bmus, 1, &mut ignore_progress).unwrap();
}

/// Training and inference with the adaptive and the exhaustive search.
fn bench_search(criterion: &mut Criterion) {
    for (side, n_features) in MAP_SIZES {
        for (has_context, is_noise) in [(false, false), (false, true), (true, false), (true, true)]
        {
            let workload = Workload::<f32>::new(side, n_features, has_context, is_noise);
            let mut group = criterion.benchmark_group(&workload.name);
            group.throughput(Throughput::Elements((N_STEPS * side * side * n_features) as u64));
            for (name, algorithm) in ALGORITHMS {
                group.bench_function(BenchmarkId::new("training", name), |bencher| {
                    bencher.iter(|| workload.train_map(algorithm));
                });
            }
            for (name, algorithm) in ALGORITHMS {
                group.bench_function(BenchmarkId::new("inference", name), |bencher| {
                    let (map, inputs) = (workload.train_map(algorithm), workload.create_batch());
                    let mut bmus = vec![0; N_STEPS];
                    bencher.iter(|| predict_bmus(&map, &inputs, &mut bmus));
                });
            }
        }
    }
}

/// Phase B with one-hot and with dense inputs, at the map sizes of the paper.
fn bench_mirror_training(criterion: &mut Criterion) {
    const N_STSP_UNITS: usize = 256;
    let workload = Workload::<f64>::new(12, 16, true, false);
    let (motor_map, movements) = (workload.train_map(None), workload.create_batch());
    let hot_indices: Vec<_> = (0..N_STEPS).map(|step| step * 7 % N_STSP_UNITS).collect();
    let vectors: Vec<_> = (hot_indices.iter())
        .flat_map(|&hot_index| (0..N_STSP_UNITS).map(move |index| f64::from(index == hot_index)))
        .collect();
    let activations = InputBatch::new("activations", &vectors, N_STSP_UNITS, None, false).unwrap();
    let (zeros, schedule) =
        (vec![0.0; motor_map.n_units() * N_STSP_UNITS], workload.create_schedule());
    let mut group = criterion.benchmark_group("phase B");
    for (name, visual_activity) in [
        ("one-hot", VisualActivity::OneHot(&hot_indices)),
        ("dense", VisualActivity::Dense(activations)),
    ] {
        let pairs = MirrorPairs { motor_map: &motor_map, movements, visual_activity, kappa: 0.9 };
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let map = Map::new(workload.create_lattice(), &zeros, N_STSP_UNITS)?;
                let mut map = map.with_context(&zeros, 0.3, 0.6)?;
                train_visual_map(&mut map, &pairs, &schedule, SAMPLING, &mut ignore_progress)
            });
        });
    }
}

/// Returns the median ratio of the run times of `task` and `baseline`.
///
/// The runs alternate. Criterion would run them consecutively, and on a shared machine the drift
/// can exceed their difference.
fn measure_time_ratio(mut task: impl FnMut(), mut baseline: impl FnMut()) -> f64 {
    let measure_seconds = |task: &mut dyn FnMut()| {
        let start = Instant::now();
        task();
        start.elapsed().as_secs_f64()
    };
    let mut ratios: Vec<_> =
        (0..11).map(|_| measure_seconds(&mut task) / measure_seconds(&mut baseline)).collect();
    ratios.sort_by(f64::total_cmp);
    ratios[ratios.len() / 2]
}

/// The overhead of the adaptive search on noise, where every attempt to prune fails.
fn bench_pruning_overhead(_: &mut Criterion) {
    for (side, n_features) in MAP_SIZES {
        for has_context in [false, true] {
            let workload = Workload::<f32>::new(side, n_features, has_context, true);
            let [adaptive, exhaustive] = ALGORITHMS.map(|(_, algorithm)| algorithm);
            let training_ratio = measure_time_ratio(
                || drop(workload.train_map(adaptive)),
                || drop(workload.train_map(exhaustive)),
            );
            let inputs = workload.create_batch();
            let [adaptive_map, exhaustive_map] =
                [adaptive, exhaustive].map(|algorithm| workload.train_map(algorithm));
            let inference_ratio = measure_time_ratio(
                || predict_bmus(&adaptive_map, &inputs, &mut vec![0; N_STEPS]),
                || predict_bmus(&exhaustive_map, &inputs, &mut vec![0; N_STEPS]),
            );
            println!(
                "{}: adaptive / exhaustive time, training {training_ratio:.2}, \
                 inference {inference_ratio:.2}",
                workload.name
            );
        }
    }
}

fn create_config() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
}

criterion_group!(
    name = benches;
    config = create_config();
    targets = bench_search, bench_mirror_training, bench_pruning_overhead
);
criterion_main!(benches);
