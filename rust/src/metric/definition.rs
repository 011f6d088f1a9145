//! The choice of a distance, and the weight of each feature in it.

use std::str::FromStr;

use crate::simd::Real;
use crate::support::{Error, Result, check_length, parse_choice};

/// The distance `d` between an input `s` and the weights `w` of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    /// `‖s - w‖²`.
    Euclidean,
    /// One minus the cosine of the angle between `s` and `w`.
    Cosine,
    /// One minus the Pearson correlation of `s` and `w` over the features.
    Correlation,
    /// `‖s - w‖₁`.
    Manhattan,
}

impl FromStr for MetricKind {
    type Err = Error;

    fn from_str(value: &str) -> Result<Self> {
        let choices = [
            ("euclidean", Self::Euclidean),
            ("cosine", Self::Cosine),
            ("correlation", Self::Correlation),
            ("manhattan", Self::Manhattan),
        ];
        parse_choice("metric", value, &choices)
    }
}

/// A distance in which every sum over the features is weighted.
///
/// A feature of weight zero is *passive*: it is neither searched nor normalized, and its update is
/// the mean.
#[derive(Clone)]
pub struct Metric<T> {
    pub(crate) kind: MetricKind,
    /// Shape `(n_features,)`.
    pub(crate) feature_weights: Vec<T>,
    /// The factors of [`Self::embed_rows`], of shape `(n_features,)`.
    pub(crate) scales: Vec<T>,
    is_weighted: bool,
    pub(crate) weight_sum: f64,
    pub(super) max_weight: f64,
    pub(super) first_active: usize,
    pub(super) n_active: usize,
}

impl<T: Real> Metric<T> {
    /// Creates a metric. `feature_weights` are non-negative and not all zero, and default to 1.
    pub fn new(
        kind: MetricKind,
        feature_weights: Option<&[f64]>,
        n_features: usize,
    ) -> Result<Self> {
        let compute_scale = |weight: f64| match kind {
            MetricKind::Euclidean => T::from_f64(weight.sqrt()),
            // For unit vectors, `1 - cos` is half the squared Euclidean distance.
            MetricKind::Cosine | MetricKind::Correlation => T::from_f64((weight / 2.0).sqrt()),
            MetricKind::Manhattan => T::from_f64(weight),
        };
        let mut metric = Self {
            kind,
            feature_weights: vec![T::one(); n_features],
            scales: vec![compute_scale(1.0); n_features],
            is_weighted: feature_weights.is_some(),
            weight_sum: n_features as f64,
            max_weight: 1.0,
            first_active: 0,
            n_active: n_features,
        };
        if let Some(weights) = feature_weights {
            check_length("feature_weights", weights.len(), n_features)?;
            check_weight_range::<T>(weights)?;
            metric.feature_weights = weights.iter().copied().map(T::from_f64).collect();
            metric.scales = weights.iter().copied().map(compute_scale).collect();
            metric.weight_sum = metric.feature_weights.iter().map(|weight| weight.into_f64()).sum();
            metric.max_weight = weights.iter().copied().fold(0.0, f64::max);
            metric.first_active = weights.iter().position(|&weight| weight > 0.0).unwrap_or(0);
            metric.n_active = weights.iter().filter(|&&weight| weight > 0.0).count();
        }
        let (min_active, expected) = match kind {
            MetricKind::Correlation => (2, "at least 2 for metric='correlation'"),
            _ => (1, "at least 1"),
        };
        if metric.n_active < min_active {
            let actual = format!("{} feature(s)", metric.n_active);
            let name = "the number of features of nonzero weight";
            return Err(Error::invalid_parameter(name, expected, actual));
        }
        Ok(metric)
    }

    /// The number of features per row.
    pub fn n_features(&self) -> usize {
        self.feature_weights.len()
    }

    /// Returns the distance that is reported for a BMU: `sqrt(d)` if Euclidean, and otherwise `d`.
    #[inline(always)]
    pub fn compute_error(&self, distance: T) -> T {
        if self.kind == MetricKind::Euclidean { distance.sqrt() } else { distance }
    }

    /// Whether the metric compares the directions of normalized rows.
    #[inline(always)]
    pub(crate) fn is_angular(&self) -> bool {
        matches!(self.kind, MetricKind::Cosine | MetricKind::Correlation)
    }

    /// Without weights, this avoids a cache miss for each stored value of a sparse row.
    #[inline(always)]
    pub(crate) fn get_weight(&self, feature: usize) -> f64 {
        if self.is_weighted { self.feature_weights[feature].into_f64() } else { 1.0 }
    }

    /// Whether `feature` has a nonzero weight.
    #[inline(always)]
    pub fn is_active(&self, feature: usize) -> bool {
        self.get_weight(feature) > 0.0
    }

    pub(crate) fn has_passive_features(&self) -> bool {
        self.n_active < self.n_features()
    }

    /// Returns the error for weighted values or distances that overflow.
    pub(crate) fn create_overflow_error(&self) -> Error {
        let expected = "small enough for the weighted distances not to overflow";
        Error::invalid_parameter("feature_weights", expected, format!("{:e}", self.max_weight))
    }
}

/// Requires each weight to be zero, or so far within the range of `T` that sums of them are too.
fn check_weight_range<T: Real>(weights: &[f64]) -> Result<()> {
    let limit = if size_of::<T>() == 4 { 1e30 } else { 1e290 };
    let is_invalid = |weight: &&f64| **weight != 0.0 && !(1.0 / limit..=limit).contains(*weight);
    weights.iter().find(is_invalid).map_or(Ok(()), |weight| {
        let expected = format!("0 or from {:.0e} to {limit:e} for this dtype", 1.0 / limit);
        Err(Error::invalid_parameter("feature_weights", expected, format!("{weight:e}")))
    })
}
