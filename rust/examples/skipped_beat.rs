//! Anomaly detection from Rust: trains a Merge SOM on a periodic signal, then detects a phase jump
//! (a skipped beat) in a stream.
//!
//! Run it with `cargo run --release -p sensorimotor-core --example skipped_beat`.

use std::f32::consts::TAU;

use sensorimotor_core::reducers::BmuDistances;
use sensorimotor_core::{
    InputBatch, Lattice, Map, Result, SamplingOptions, Stream, Topology, TrainingSchedule,
    ignore_progress,
};

/// The period of the signal, in steps.
const PERIOD: usize = 25;
const N_FEATURES: usize = 2;
/// The step at which the phase jumps.
const ANOMALY_STEP: usize = 310;

/// Returns a point on the unit circle, which rotates once per period.
fn sample_signal(step: usize) -> [f32; N_FEATURES] {
    let angle = TAU * step as f32 / PERIOD as f32;
    [angle.cos(), angle.sin()]
}

/// Returns a Merge SOM trained on the normal signal, and an anomaly threshold for `sqrt(d)`.
fn train_detector() -> Result<(Map<f32>, f32)> {
    let (signal_len, n_training_steps) = (40 * PERIOD, 20_000);
    let values: Vec<f32> = (0..signal_len).flat_map(sample_signal).collect();
    let sequence_offsets = [0, signal_len];
    let inputs = InputBatch::new("signal", &values, N_FEATURES, Some(&sequence_offsets), false)?;

    let lattice = Lattice::new(6, 6, Topology::Hexagonal, false)?;
    let weights = &values[..lattice.n_units() * N_FEATURES];
    let context_weights = vec![0.0; weights.len()];
    let mut map =
        Map::new(lattice, weights, N_FEATURES)?.with_context(&context_weights, 0.5, 0.5)?;
    let schedule = TrainingSchedule::new((0.3, 0.02), (3.0, 0.5), n_training_steps)?;
    let sampling = SamplingOptions::sequential(n_training_steps);
    map.train_online(&inputs, &schedule, sampling, &mut ignore_progress)?;

    let mut distances = vec![0.0; signal_len];
    map.run_inference(BmuDistances, &inputs, &mut distances, 1, &mut ignore_progress)?;
    // The context is zero at the start of a sequence, so the first period has large distances.
    let max_distance = distances[PERIOD..].iter().copied().fold(0.0, f32::max);
    Ok((map, 2.0 * max_distance))
}

/// Streams a signal whose phase jumps by a third of a period, and returns the anomalous steps.
fn detect_anomalies() -> Result<Vec<usize>> {
    let (map, threshold) = train_detector()?;
    let mut stream = Stream::for_inference(map, false)?;
    let mut anomalous_steps = Vec::new();
    for step in 0..20 * PERIOD {
        let phase_shift = if step < ANOMALY_STEP { 0 } else { PERIOD / 3 };
        let distance = stream.process_step(&sample_signal(step + phase_shift))?.distance.sqrt();
        if step >= PERIOD && distance > threshold {
            anomalous_steps.push(step);
        }
    }
    Ok(anomalous_steps)
}

fn main() -> Result<()> {
    println!("The signal skips at step {ANOMALY_STEP}. Alarms: {:?}", detect_anomalies()?);
    Ok(())
}

#[test]
fn test_detect_anomalies_starts_at_phase_jump() -> Result<()> {
    assert_eq!(detect_anomalies()?.first(), Some(&ANOMALY_STEP));
    Ok(())
}

#[test]
fn test_detect_anomalies_recovers_within_one_period() -> Result<()> {
    let anomalous_steps = detect_anomalies()?;
    assert!(
        anomalous_steps.iter().all(|&step| step < ANOMALY_STEP + PERIOD),
        "{anomalous_steps:?}"
    );
    Ok(())
}
