//! Summary statistics of intervals whose bounds are fractions of each sequence's length.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::FeatureExtractor;
use crate::simd::{CacheLine, load_vector, splat};
use crate::support::{Result, check_fraction, check_index, check_positive};

const N_STATISTICS: usize = 7;
const LANES: usize = 16;

/// A part of one channel. It holds at least one step of any sequence.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// The index of the input feature.
    pub channel: usize,
    /// The inclusive start, as a fraction of the length.
    pub start: f64,
    /// The exclusive end, as a fraction of the length.
    pub stop: f64,
}

/// Seven features per interval: the mean, the minimum, the maximum, the mean absolute deviation,
/// the minimum and the maximum less the mean, and the fraction of values above the mean.
pub struct IntervalStatistics {
    intervals: Vec<Interval>,
    n_differences: usize,
}

impl IntervalStatistics {
    /// The intervals apply after `n_differences` successive differences. The difference of a single
    /// step is 0. Intervals that are sorted by channel take the least time.
    pub fn new(intervals: Vec<Interval>, n_differences: usize) -> Result<Self> {
        check_positive("len(intervals)", intervals.len() as f64)?;
        check_index("n_differences", n_differences, 3)?;
        for interval in &intervals {
            check_fraction("start", interval.start)?;
            check_fraction("stop", interval.stop)?;
        }
        Ok(Self { intervals, n_differences })
    }
}

impl FeatureExtractor for IntervalStatistics {
    type Workspace = Vec<f32>;

    fn n_outputs(&self) -> usize {
        N_STATISTICS * self.intervals.len()
    }

    fn create_workspace(&self, n_channels: usize) -> Result<Vec<f32>> {
        let check_channel =
            |interval: &Interval| check_index("channel", interval.channel, n_channels);
        self.intervals.iter().try_for_each(check_channel).map(|()| Vec::new())
    }

    fn write_features(
        &self,
        sequence: &[f32],
        n_channels: usize,
        values: &mut Vec<f32>,
        output: &mut [f32],
    ) {
        let mut rows = output.as_chunks_mut().0.iter_mut();
        dispatch!(Level::new(), simd => {
            for intervals in self.intervals.chunk_by(|a, b| a.channel == b.channel) {
                values.clear();
                values.extend(sequence.chunks_exact(n_channels).map(|step| step[intervals[0].channel]));
                for _ in 0..self.n_differences {
                    if values.len() == 1 {
                        values.push(values[0]);
                    }
                    for index in 1..values.len() {
                        values[index - 1] = values[index] - values[index - 1];
                    }
                    values.pop();
                }
                let len = values.len();
                // A vector load may start at the last value.
                values.resize(len + LANES, 0.0);
                for (interval, row) in intervals.iter().zip(&mut rows) {
                    let start = ((interval.start * len as f64) as usize).min(len - 1);
                    let stop = ((interval.stop * len as f64) as usize).max(start + 1);
                    *row = compute_statistics(simd, &values[start..], stop - start);
                }
            }
        });
    }
}

/// Summarizes `values[..len]`. At least `LANES - 1` values must follow those.
#[inline(always)]
fn compute_statistics<S: Simd>(simd: S, values: &[f32], len: usize) -> [f32; N_STATISTICS] {
    let tail_start = (len - 1) / LANES * LANES;
    let lanes = CacheLine::<f32>::from_fn(|lane| lane as f32).load(simd);
    let is_in_tail = lanes.simd_lt(splat(simd, (len - tail_start) as f32));
    let tail: f32x16<S> = load_vector(simd, values, tail_start);
    let (zero, one) = (splat(simd, 0.0_f32), splat(simd, 1.0_f32));

    // Sums about the first value are exact for a constant interval.
    let first = splat(simd, values[0]);
    let mut min = is_in_tail.select(tail, first);
    let (mut max, mut sum) = (min, min - first);
    for start in (0..tail_start).step_by(LANES) {
        let vector = load_vector(simd, values, start);
        (min, max, sum) = (min.min(vector), max.max(vector), sum + (vector - first));
    }
    let (min, max) = (min.reduce_min(), max.reduce_max());
    let mean = values[0] + sum.reduce_sum() / len as f32;

    let deviation = is_in_tail.select(tail - mean, zero);
    let (mut sum, mut count) = (deviation.abs(), deviation.simd_gt(zero).select(one, zero));
    for start in (0..tail_start).step_by(LANES) {
        let deviation = load_vector(simd, values, start) - mean;
        sum += deviation.abs();
        count += deviation.simd_gt(zero).select(one, zero);
    }
    let [deviation, fraction] = [sum.reduce_sum(), count.reduce_sum()].map(|sum| sum / len as f32);
    [mean, min, max, deviation, min - mean, max - mean, fraction]
}
