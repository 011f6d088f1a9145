//! Sliding-window features (delay embeddings) of sequences.

use std::cell::Cell;

use fearless_simd::{Level, dispatch, prelude::*};

use super::InputBatch;
use crate::simd::{Real, load_vector, splat};
use crate::support::{Error, Result, check_index, check_length, check_positive};

/// A window of `taps` steps, `spacing` steps apart, centered on every `hop`-th step.
///
/// Each sequence is padded by repeating its first and last steps.
#[derive(Clone, Debug)]
pub struct Window {
    /// The indices of the input features. The output is channel-major.
    pub channels: Vec<usize>,
    /// The number of values per channel.
    pub taps: usize,
    /// The number of steps between taps (the dilation).
    pub spacing: usize,
    /// The number of steps between windows (the stride).
    pub hop: usize,
    /// Whether to output the forward difference to the next tap instead of the value.
    pub use_differences: bool,
    /// Whether to subtract each channel's mean over the window.
    pub subtract_mean: bool,
    /// If set, each window is divided by its root mean square plus this value.
    pub rms_epsilon: Option<f64>,
}

/// One sequence, from which any window can be read in place. Its buffers are reusable.
///
/// A window's value is `(tap - mean) * scale`.
#[derive(Default)]
pub(crate) struct WindowedSequence<T> {
    /// Edge-padded values or differences, of shape `(n_channels, padded_len)`.
    padded: Vec<T>,
    /// The mean of each window, of shape `(n_channels, scales.len())`.
    means: Vec<T>,
    /// The normalization factor of the window at each step, padded to whole vectors.
    pub scales: Vec<T>,
    /// The squared norm of the normalized window at each step, padded to whole vectors.
    pub squared_norms: Vec<T>,
    /// The distance between taps in `padded`.
    pub spacing: usize,
    padded_len: usize,
}

impl<T: Real> WindowedSequence<T> {
    /// Returns values that start with the first tap of the window at `step`, and the taps' mean.
    #[inline(always)]
    pub fn get_taps(&self, channel_index: usize, step: usize) -> (&[T], T) {
        let values = &self.padded[channel_index * self.padded_len + step..];
        (values, self.means[channel_index * self.scales.len() + step])
    }
}

impl Window {
    /// The number of values per window, `channels.len() * taps`.
    pub fn n_outputs(&self) -> usize {
        self.channels.len().saturating_mul(self.taps)
    }

    /// Returns the total number of windows in the sequences of `inputs`.
    pub fn count_windows<T: Real>(&self, inputs: &InputBatch<T>) -> Result<usize> {
        check_positive("hop", self.hop as f64)?;
        Ok((0..inputs.n_sequences())
            .map(|sequence| inputs.sequences.get_step_range(sequence).len().div_ceil(self.hop))
            .sum())
    }

    /// Writes the windows of `inputs` to row-major `output` of shape `(n_windows, n_outputs)`.
    pub fn extract_windows<T: Real>(&self, inputs: &InputBatch<T>, output: &mut [T]) -> Result<()> {
        self.check_parameters(inputs.n_features)?;
        let expected_len = self.count_windows(inputs)?.saturating_mul(self.n_outputs());
        check_length("output", output.len(), expected_len)?;
        let mut windowed = WindowedSequence::default();
        let mut rows = output.chunks_exact_mut(self.n_outputs());
        dispatch!(Level::new(), simd => for sequence in 0..inputs.n_sequences() {
            let steps = inputs.sequences.get_step_range(sequence);
            self.prepare_sequence(simd, inputs.get_rows(steps.clone()), inputs.n_features, &mut windowed);
            for (step, row) in (0..steps.len()).step_by(self.hop).zip(&mut rows) {
                for (channel_index, taps) in row.chunks_exact_mut(self.taps).enumerate() {
                    let (values, mean) = windowed.get_taps(channel_index, step);
                    for (tap, value) in taps.iter_mut().enumerate() {
                        *value = (values[tap * windowed.spacing] - mean) * windowed.scales[step];
                    }
                }
            }
        });
        Ok(())
    }

    /// Requires a window that can read sequences of `n_features`.
    pub(crate) fn check_parameters(&self, n_features: usize) -> Result<()> {
        check_positive("len(channels) * taps", self.n_outputs() as f64)?;
        check_positive("hop", self.hop as f64)?;
        for &channel in &self.channels {
            check_index("channels", channel, n_features)?;
        }
        self.rms_epsilon.map_or(Ok(()), |epsilon| check_positive("floor", epsilon))?;
        if self.spacing == 0 || self.spacing.saturating_mul(self.taps) > u32::MAX as usize {
            let expected = "positive and below 2^32 over all taps";
            return Err(Error::invalid_parameter("spacing", expected, self.spacing));
        }
        Ok(())
    }

    /// Fills `windowed` from one `sequence` of shape `(n_steps, n_features)`.
    ///
    /// SIMD lanes are consecutive steps, so the sums over taps need no horizontal operation.
    #[inline(always)]
    pub(crate) fn prepare_sequence<S: Simd, T: Real>(
        &self,
        simd: S,
        sequence: &[T],
        n_features: usize,
        windowed: &mut WindowedSequence<T>,
    ) {
        let n_steps = sequence.len() / n_features;
        let n_lanes = n_steps.next_multiple_of(T::LANES);
        // A larger spacing would read the same edge values.
        let spacing = self.spacing.min(n_steps);
        (windowed.spacing, windowed.padded_len) = (spacing, n_lanes + (self.taps - 1) * spacing);
        self.pad_channels(sequence, n_features, windowed);
        let WindowedSequence { padded, means, scales, squared_norms, padded_len, .. } = windowed;
        means.resize(self.channels.len() * n_lanes, T::zero());
        scales.resize(n_lanes, T::zero());
        squared_norms.resize(n_lanes, T::zero());

        let zero = splat(simd, T::zero());
        for step in (0..n_steps).step_by(T::LANES) {
            let mut sum_of_squares = zero;
            for channel_index in 0..self.channels.len() {
                let values = &padded[channel_index * *padded_len + step..];
                let mut mean = zero;
                if self.subtract_mean {
                    for tap in 0..self.taps {
                        mean += load_vector(simd, values, tap * spacing);
                    }
                    mean /= T::from_f64(self.taps as f64);
                }
                mean.store_slice(&mut means[channel_index * n_lanes + step..][..T::LANES]);
                for tap in 0..self.taps {
                    let value = load_vector(simd, values, tap * spacing) - mean;
                    sum_of_squares += value * value;
                }
            }
            let mut scale = splat(simd, T::one());
            if let Some(epsilon) = self.rms_epsilon {
                let mean_square = sum_of_squares / T::from_f64(self.n_outputs() as f64);
                scale /= mean_square.sqrt() + T::from_f64(epsilon);
            }
            scale.store_slice(&mut scales[step..][..T::LANES]);
            (sum_of_squares * scale * scale).store_slice(&mut squared_norms[step..][..T::LANES]);
        }
    }

    #[inline(always)]
    fn pad_channels<T: Real>(
        &self,
        sequence: &[T],
        n_features: usize,
        windowed: &mut WindowedSequence<T>,
    ) {
        let (spacing, padded_len, padded) =
            (windowed.spacing, windowed.padded_len, &mut windowed.padded);
        let n_lags = usize::from(self.use_differences);
        padded.clear();
        for &channel in &self.channels {
            let start = padded.len();
            padded.resize(start + (self.taps + n_lags) / 2 * spacing, sequence[channel]);
            match n_features {
                1 => padded.extend_from_slice(sequence),
                _ => padded.extend(sequence.chunks_exact(n_features).map(|step| step[channel])),
            }
            let last_value = sequence[sequence.len() - n_features + channel];
            padded.resize(start + padded_len + n_lags * spacing, last_value);
            if self.use_differences {
                let values = Cell::from_mut(&mut padded[start..]).as_slice_of_cells();
                for (value, next) in values.iter().zip(&values[spacing..]) {
                    value.set(next.get() - value.get());
                }
                padded.truncate(start + padded_len);
            }
        }
    }
}
