//! The reduction of cosine, correlation and weighted distances to the Euclidean distance.
//!
//! A row is *normalized* if its weighted norm is 1 and, for the correlation, its weighted mean is 0.
//! A zero row has no direction, nor has a constant one for the correlation.

use fearless_simd::{Level, dispatch, prelude::*};

use super::{Metric, MetricKind};
use crate::simd::{Real, load_vector, splat, visit_vectors};
use crate::support::{Error, Result, check_rows};

/// `(value - offset) * scale` normalizes the active features of a row.
#[derive(Clone, Copy)]
pub(crate) struct Normalization {
    pub offset: f64,
    pub scale: f64,
}

/// Returns the error for a `unit` that an angular metric cannot normalize.
pub(crate) fn create_direction_error(unit: usize) -> Error {
    let expected = "nonzero for metric='cosine' and not constant for 'correlation'";
    Error::invalid_parameter("weights", expected, format!("no direction in row {unit}"))
}

impl<T: Real> Metric<T> {
    /// Writes row-major `values` in coordinates where `d` is the squared Euclidean distance, or the
    /// L1 distance for [`MetricKind::Manhattan`]. A row without a direction becomes zero, and its
    /// index is passed to `on_undirected`.
    pub fn embed_rows(
        &self,
        values: &[T],
        output: &mut [T],
        on_undirected: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let n_features = self.n_features();
        let rows = values.chunks_exact(n_features).zip(output.chunks_exact_mut(n_features));
        dispatch!(Level::new(), simd => for (index, (row, output)) in rows.enumerate() {
            if !self.is_angular() {
                for ((output, &value), &scale) in output.iter_mut().zip(row).zip(&self.scales) {
                    *output = value * scale;
                }
            } else if !self.write_normalized::<_, true>(simd, row, output) {
                on_undirected(index);
            }
        });
        self.check_embedded(output)
    }

    /// Whether embedding can make valid values too large for squared distances.
    pub(crate) fn can_overflow(&self) -> bool {
        self.kind == MetricKind::Euclidean && self.max_weight > 1.0
    }

    /// Rejects embedded values whose squared distances would overflow.
    pub(crate) fn check_embedded(&self, values: &[T]) -> Result<()> {
        if self.can_overflow() {
            check_rows("values", values, self.n_features(), true)
                .map_err(|_| self.create_overflow_error())?;
        }
        Ok(())
    }

    /// Normalizes each of the row-major `values` for an angular metric. A row without a direction
    /// takes the active features of the same row of `fallback`, or zeros.
    pub fn normalize_rows(&self, values: &mut [T], fallback: Option<&[T]>) {
        if !self.is_angular() {
            return;
        }
        let (n_features, mut buffer) = (self.n_features(), vec![T::zero(); self.n_features()]);
        let rows = values.chunks_exact_mut(n_features).enumerate();
        dispatch!(Level::new(), simd => for (index, row) in rows {
            let has_direction = self.normalize_row(simd, row, &mut buffer);
            row.copy_from_slice(&buffer);
            if !has_direction && let Some(fallback) = fallback {
                let fallback = &fallback[index * n_features..];
                let active_features = (0..n_features).filter(|&feature| self.is_active(feature));
                active_features.for_each(|feature| row[feature] = fallback[feature]);
            }
        })
    }

    /// Writes `row`, normalized over its observed features, and returns whether it has a direction.
    #[inline(always)]
    pub(crate) fn normalize_row<S: Simd>(&self, simd: S, row: &[T], output: &mut [T]) -> bool {
        self.write_normalized::<S, false>(simd, row, output)
    }

    /// Gives a normalized `row` with missing values the offset and the norm that the normalized
    /// `unit` has on the same features. That makes it comparable to complete rows in a mean.
    pub(crate) fn align_incomplete_row(&self, row: &mut [T], unit: &[T]) {
        let is_observed = |&feature: &usize| self.is_active(feature) && !row[feature].is_nan();
        let observed = (0..row.len()).filter(is_observed);
        let entries = observed.clone().map(|feature| (feature, unit[feature]));
        let (offset, norm) = match self.measure_entries(entries, false) {
            Some(Normalization { offset, scale }) => (offset, scale.recip()),
            None => {
                let weights = observed.map(|feature| self.feature_weights[feature].into_f64());
                (0.0, (weights.sum::<f64>() / self.weight_sum).sqrt())
            }
        };
        for (feature, value) in row.iter_mut().enumerate() {
            if self.is_active(feature) {
                *value = T::from_f64(value.into_f64() * norm + offset);
            }
        }
    }

    /// [`Self::measure_entries`] for a sparse row, in one pass unless that would be inexact.
    #[inline(always)]
    pub(crate) fn measure_sparse_row(
        &self,
        entries: impl Iterator<Item = (usize, T)> + Clone,
    ) -> Option<Normalization> {
        let (sum, squares) =
            entries.clone().fold((0.0, 0.0), |(sum, squares), (feature, value)| {
                let term = self.get_weight(feature) * value.into_f64();
                (sum + term, squares + term * value.into_f64())
            });
        let offset = if self.kind == MetricKind::Correlation { sum / self.weight_sum } else { 0.0 };
        let squared_norm = squares - sum * offset;
        if squared_norm > (squares / 16.0).max(f64::MIN_POSITIVE.sqrt()) {
            return Some(Normalization { offset, scale: squared_norm.sqrt().recip() });
        }
        self.measure_entries(entries, true)
    }

    /// Returns the normalization of the `(feature, value)` entries of a row at any scale, or `None`
    /// without a direction. Other features are zero if `is_sparse`, and otherwise missing.
    #[inline(never)]
    fn measure_entries(
        &self,
        entries: impl Iterator<Item = (usize, T)> + Clone,
        is_sparse: bool,
    ) -> Option<Normalization> {
        let terms = entries
            .map(|(feature, value)| (self.feature_weights[feature].into_f64(), value.into_f64()))
            .filter(|(weight, value)| *weight > 0.0 && !value.is_nan());
        let (mut offset, mut zero_weight) = (0.0, 0.0);
        if self.kind == MetricKind::Correlation {
            let has_zeros = is_sparse && terms.clone().count() < self.n_active;
            // Differences from one of its values make a constant row exactly zero.
            let pivot = if has_zeros { 0.0 } else { terms.clone().next()?.1 };
            let (weight_sum, sum) = terms.clone().fold((0.0, 0.0), |sums, (weight, value)| {
                (sums.0 + weight, sums.1 + weight / self.max_weight * (value - pivot))
            });
            if has_zeros {
                zero_weight = (self.weight_sum - weight_sum).max(0.0);
            }
            offset = pivot + sum / ((weight_sum + zero_weight) / self.max_weight);
        }
        // Dividing by the largest magnitude keeps the squares from underflowing.
        let magnitude = terms.clone().fold(0.0, |max, (_, value)| (value - offset).abs().max(max));
        let factor = magnitude.max(offset.abs() * f64::from(zero_weight > 0.0)).recip();
        let squares = terms.map(|(weight, value)| weight * ((value - offset) * factor).powi(2));
        let scale =
            factor / (squares.sum::<f64>() + zero_weight * (offset * factor).powi(2)).sqrt();
        scale.is_finite().then_some(Normalization { offset, scale })
    }

    /// [`Self::normalize_row`], followed by the multiplication with `scales` if `EMBED`.
    #[inline(always)]
    fn write_normalized<S: Simd, const EMBED: bool>(
        &self,
        simd: S,
        row: &[T],
        output: &mut [T],
    ) -> bool {
        let mut offset = T::zero();
        if self.kind == MetricKind::Correlation {
            let pivot = row[self.first_active];
            let sum = self.sum_deviations::<S, false>(simd, row, pivot);
            offset = pivot + sum / T::from_f64(self.weight_sum);
        }
        let squared_norm = self.sum_deviations::<S, true>(simd, row, offset);
        // NaN, which marks a missing value, is outside the range too.
        if (T::min_positive_value().sqrt()..T::infinity()).contains(&squared_norm) {
            let scale = squared_norm.sqrt().recip();
            self.write_features::<EMBED>(row, output, |value| (value - offset) * scale);
            return true;
        }
        self.write_normalized_in_f64::<EMBED>(row, output)
    }

    #[inline(never)]
    fn write_normalized_in_f64<const EMBED: bool>(&self, row: &[T], output: &mut [T]) -> bool {
        let normalization = self.measure_entries(row.iter().copied().enumerate(), false);
        let Normalization { offset, scale } =
            normalization.unwrap_or(Normalization { offset: 0.0, scale: 0.0 });
        let normalize_value = |value: T| T::from_f64((value.into_f64() - offset) * scale);
        self.write_features::<EMBED>(row, output, normalize_value);
        normalization.is_some()
    }

    #[inline(always)]
    fn write_features<const EMBED: bool>(
        &self,
        row: &[T],
        output: &mut [T],
        normalize_value: impl Fn(T) -> T,
    ) {
        for ((output, &value), &scale) in output.iter_mut().zip(row).zip(&self.scales) {
            let (active, passive) = match EMBED {
                true => (normalize_value(value) * scale, T::zero()),
                false => (normalize_value(value), value),
            };
            *output = if scale > T::zero() { active } else { passive };
        }
    }

    /// Returns the weighted sum of `row - center`, or of its squares.
    #[inline(always)]
    fn sum_deviations<S: Simd, const SQUARED: bool>(&self, simd: S, row: &[T], center: T) -> T {
        let weights = &self.feature_weights[..row.len()];
        if row.len() < T::LANES {
            let deviations = row.iter().map(|&value| value - center);
            return deviations.zip(weights).fold(T::zero(), |sum, (deviation, &weight)| {
                sum + weight * deviation * if SQUARED { deviation } else { T::one() }
            });
        }
        let mut sums = splat(simd, T::zero());
        visit_vectors::<S, T>(
            simd,
            row.len(),
            #[inline(always)]
            |start, lane_weights| {
                let deviations = load_vector(simd, row, start) - center;
                let mut terms = load_vector(simd, weights, start) * deviations;
                if SQUARED {
                    terms *= deviations;
                }
                sums += match lane_weights {
                    Some(lane_weights) => terms * lane_weights,
                    None => terms,
                };
            },
        );
        sums.reduce_sum()
    }
}
