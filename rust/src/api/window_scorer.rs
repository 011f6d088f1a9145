//! Causal anomaly scores: the distances from sliding windows of a series to their codebooks.

use super::quantizer::Quantizer;
use crate::data::{SignalHistory, compute_observed_mean};
use crate::support::{Error, Result, check_index, check_length, check_positive};

/// Clipping keeps squared distances finite in `f32`.
const MAX_Z_SCORE: f64 = 1e6;
const MAX_SPAN: usize = 1 << 16;
const N_SIGNALS: usize = 5;

/// A series that is derived from each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The z-score.
    Value,
    /// The absolute difference from the previous z-score. A tap is the root of its mean.
    Roughness,
    /// The number of consecutive repetitions of the raw value.
    RunLength,
    /// The error of a linear prediction from the other channels. A tap is its root mean square.
    LinearResidual,
    /// The difference from the BMU of all channels together. A tap is its root mean square.
    JointResidual,
}

/// A sliding window over one signal of one channel, and its codebook.
#[derive(Clone, Debug)]
pub struct ScoredWindow {
    /// The series that the window reads.
    pub signal: Signal,
    /// The index of the input feature.
    pub channel: usize,
    /// The number of values in the window vector.
    pub taps: usize,
    /// The number of consecutive steps that each tap averages.
    pub spacing: usize,
    /// The number of steps between evaluations. The score is held between them.
    pub hop: usize,
    /// Whether to subtract the mean of the taps.
    pub subtract_mean: bool,
    /// Row-major, of shape `(n_units, taps)`. `None` is a single unit at the origin.
    pub weights: Option<Vec<f32>>,
    /// The score is `max(0, distance - offset) / scale`, for the root mean square BMU distance.
    pub offset: f32,
    /// See `offset`.
    pub scale: f32,
}

/// The parameters from which the signals are derived.
#[derive(Clone, Debug)]
pub struct ChannelModel {
    /// Shape `(n_channels,)`.
    pub means: Vec<f64>,
    /// Shape `(n_channels,)`.
    pub stds: Vec<f64>,
    /// The matrix from z-scores to linear residuals, of shape `(n_channels, n_channels)`.
    pub residual_matrix: Option<Vec<f32>>,
    /// The codebook of the joint residuals, of shape `(n_units, n_channels)`.
    pub joint_weights: Option<Vec<f32>>,
}

/// The values that change with each step: the step count, the history, each channel's last
/// observed value and run length, and each window's score.
pub type ScorerState = (u64, Vec<f32>, Vec<f64>, Vec<u64>, Vec<f32>);

/// Scores a series step by step, in memory that does not grow with its length.
pub struct WindowScorer {
    model: ChannelModel,
    joint_quantizer: Option<Quantizer>,
    windows: Vec<(ScoredWindow, Option<Quantizer>)>,
    history: SignalHistory,
    position: u64,
    last_values: Vec<f64>,
    run_lengths: Vec<u64>,
    scores: Vec<f32>,
    z_scores: Vec<f32>,
    taps: Vec<f32>,
}

impl WindowScorer {
    /// Validates the parameters, and creates a scorer whose past is missing.
    pub fn new(mut model: ChannelModel, windows: Vec<ScoredWindow>) -> Result<Self> {
        let n_channels = model.means.len();
        check_positive("len(means)", n_channels as f64)?;
        check_length("stds", model.stds.len(), n_channels)?;
        model.stds.iter().try_for_each(|&std| check_positive("stds", std))?;
        if let Some(matrix) = &model.residual_matrix {
            check_length("residual_matrix", matrix.len(), n_channels * n_channels)?;
        }
        let create_quantizer = |weights: Option<Vec<f32>>, n_features| {
            weights.map(|weights| Quantizer::new(weights, n_features)).transpose()
        };
        // Roughness reads the previous value.
        let mut capacity = 2;
        let mut scored_windows = Vec::new();
        for mut window in windows {
            let span = window.taps.saturating_mul(window.spacing);
            if !(1..=MAX_SPAN).contains(&span) {
                return Err(Error::invalid_parameter("taps * spacing", "from 1 to 65536", span));
            }
            check_index("channel", window.channel, n_channels)?;
            check_positive("hop", window.hop as f64)?;
            check_positive("scale", window.scale.into())?;
            capacity = capacity.max(span);
            let quantizer = create_quantizer(window.weights.take(), window.taps)?;
            scored_windows.push((window, quantizer));
        }
        Ok(Self {
            joint_quantizer: create_quantizer(model.joint_weights.take(), n_channels)?,
            model,
            history: SignalHistory::new(N_SIGNALS * n_channels, capacity),
            position: 0,
            last_values: vec![f64::NAN; n_channels],
            run_lengths: vec![0; n_channels],
            scores: vec![f32::NAN; scored_windows.len()],
            windows: scored_windows,
            z_scores: vec![f32::NAN; n_channels],
            taps: Vec::new(),
        })
    }

    /// Returns the score of each window, which is NaN if more than half of it is missing.
    pub fn get_scores(&self) -> &[f32] {
        &self.scores
    }

    /// Returns the sum of the scores of each channel's windows.
    pub fn compute_channel_scores(&self) -> Vec<f32> {
        let mut sums = vec![0.0; self.z_scores.len()];
        for ((window, _), score) in self.windows.iter().zip(&self.scores) {
            sums[window.channel] += if score.is_nan() { 0.0 } else { *score };
        }
        sums
    }

    /// Appends `sample` and updates the scores. An invalid sample changes nothing.
    pub fn process_step(&mut self, sample: &[f64]) -> Result<()> {
        let position = self.position;
        self.append_sample(sample)?;
        let n_channels = sample.len();
        for ((window, quantizer), score) in self.windows.iter_mut().zip(&mut self.scores) {
            if window.hop > 1 && !position.is_multiple_of(window.hop as u64) {
                continue;
            }
            self.taps.resize(window.taps, 0.0);
            *score = f32::NAN;
            if read_window(&self.history, n_channels, window, &mut self.taps) {
                let error = match quantizer {
                    Some(quantizer) => quantizer.find_bmu(&self.taps, window.subtract_mean)?.1,
                    None => self.taps.iter().map(|tap| tap * tap).sum::<f32>() / window.taps as f32,
                };
                *score = (error.sqrt() - window.offset).max(0.0) / window.scale;
            }
        }
        Ok(())
    }

    /// Appends the current vector of every window to `output`, as training data.
    pub fn collect_windows(&self, output: &mut Vec<f32>) {
        for (window, _) in &self.windows {
            let start = output.len();
            output.resize(start + window.taps, 0.0);
            read_window(&self.history, self.z_scores.len(), window, &mut output[start..]);
        }
    }

    /// Appends `sample` to the history without scoring it. NaN is a missing value.
    pub fn append_sample(&mut self, sample: &[f64]) -> Result<()> {
        let n_channels = self.z_scores.len();
        check_length("x", sample.len(), n_channels)?;
        if let Some(channel) = sample.iter().position(|value| value.is_infinite()) {
            let actual = format!("{} at feature {channel}", sample[channel]);
            return Err(Error::invalid_parameter("x", "finite or NaN", actual));
        }
        let history = &mut self.history;
        let get_row = |signal: Signal, channel| signal as usize * n_channels + channel;
        history.seek(self.position);
        self.position = self.position.wrapping_add(1);
        for (channel, &value) in sample.iter().enumerate() {
            let z_score = (value - self.model.means[channel]) / self.model.stds[channel];
            self.z_scores[channel] = z_score.clamp(-MAX_Z_SCORE, MAX_Z_SCORE) as f32;
            history.write(get_row(Signal::Value, channel), self.z_scores[channel].into());
            let mut pair = [0.0; 2];
            history.read_block_means(get_row(Signal::Value, channel), 1, &mut pair);
            history.write(get_row(Signal::Roughness, channel), (pair[1] - pair[0]).abs().into());

            let mut run_length = f64::NAN;
            if !value.is_nan() {
                let count = &mut self.run_lengths[channel];
                let is_repeated = value == self.last_values[channel];
                *count = if is_repeated { count.saturating_add(1) } else { 0 };
                self.last_values[channel] = value;
                run_length = *count as f64;
            }
            history.write(get_row(Signal::RunLength, channel), run_length);
        }
        if let Some(matrix) = &self.model.residual_matrix {
            for (channel, row) in matrix.chunks_exact(n_channels).enumerate() {
                let residual: f32 = row.iter().zip(&self.z_scores).map(|(a, b)| a * b).sum();
                let squared_residual = f64::from(residual).powi(2);
                history.write(get_row(Signal::LinearResidual, channel), squared_residual);
            }
        }
        if let Some(quantizer) = &mut self.joint_quantizer {
            let is_empty = self.z_scores.iter().all(|value| value.is_nan());
            let unit = if is_empty {
                &self.z_scores
            } else {
                quantizer.find_bmu(&self.z_scores, false)?.0
            };
            for (channel, (value, weight)) in self.z_scores.iter().zip(unit).enumerate() {
                let squared_residual = f64::from(value - weight).powi(2);
                history.write(get_row(Signal::JointResidual, channel), squared_residual);
            }
        }
        Ok(())
    }

    /// Returns a copy of the state.
    pub fn get_state(&self) -> ScorerState {
        let Self { position, history, last_values, run_lengths, scores, .. } = self;
        (
            *position,
            history.values.clone(),
            last_values.clone(),
            run_lengths.clone(),
            scores.clone(),
        )
    }

    /// Restores a state of a scorer with the same parameters.
    pub fn set_state(&mut self, state: ScorerState) -> Result<()> {
        check_length("history", state.1.len(), self.history.values.len())?;
        check_length("last_values", state.2.len(), self.last_values.len())?;
        check_length("run_lengths", state.3.len(), self.run_lengths.len())?;
        check_length("scores", state.4.len(), self.scores.len())?;
        (self.position, self.history.values, self.last_values, self.run_lengths, self.scores) =
            state;
        Ok(())
    }
}

/// Writes the vector of `window` to `taps`, and returns whether at least half of it is observed.
fn read_window(
    history: &SignalHistory,
    n_channels: usize,
    window: &ScoredWindow,
    taps: &mut [f32],
) -> bool {
    let row = window.signal as usize * n_channels + window.channel;
    history.read_block_means(row, window.spacing, taps);
    if !matches!(window.signal, Signal::Value | Signal::RunLength) {
        taps.iter_mut().for_each(|tap| *tap = tap.sqrt());
    }
    let mean = compute_observed_mean(taps);
    if window.subtract_mean {
        taps.iter_mut().for_each(|tap| *tap -= mean);
    }
    !mean.is_nan()
}
