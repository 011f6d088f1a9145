//! The [`MetricMap`] type. Its inference and training methods are defined in those modules.

use fearless_simd::{dispatch, prelude::*};

use super::Map;
use crate::metric::{Metric, MetricKind, create_direction_error};
use crate::simd::Real;
use crate::support::{Error, Result};

/// Units that are normalized within this many epsilons are not normalized again, so that training
/// resumes from exported weights with bitwise identical results.
const NORMALIZATION_TOLERANCE: f64 = 64.0;

/// A map with any [`Metric`]. Its weights are in the data's coordinates.
pub struct MetricMap<T: Real> {
    pub(crate) map: Map<T>,
    pub(crate) metric: Metric<T>,
}

impl<T: Real> MetricMap<T> {
    /// Normalizes the units of `map` if `metric` is angular. Each must then have a direction.
    pub fn new(mut map: Map<T>, metric: Metric<T>) -> Result<Self> {
        map.check_n_features("feature_weights", metric.n_features())?;
        if metric.kind == MetricKind::Manhattan && map.context.is_some() {
            let expected = "reducible to the Euclidean distance in a Merge SOM";
            return Err(Error::invalid_parameter("metric", expected, "'manhattan'"));
        }
        let tolerance = T::epsilon() * T::from_f64(NORMALIZATION_TOLERANCE);
        for tile in (0..map.tiling.n_tiles()).filter(|_| metric.is_angular()) {
            let lines = map.weights.get_tile_mut(tile);
            let undirected_unit = dispatch!(map.simd_level, simd => {
                let squared_norms = metric.normalize_tile(simd, lines, tolerance);
                let normal_range = T::min_positive_value()..T::infinity();
                let mut lanes = map.tiling.lane_indices[tile].iter_indices();
                lanes.find(|&(lane, _)| !normal_range.contains(&squared_norms.as_slice()[lane]))
            });
            if let Some((_, unit)) = undirected_unit {
                return Err(create_direction_error(unit));
            }
        }
        Ok(Self { map, metric })
    }

    /// Returns the map in the coordinates of [`Metric::embed_rows`], where every Euclidean search
    /// and trainer applies.
    pub(crate) fn into_embedded(self) -> Result<(Map<T>, Metric<T>)> {
        let Self { mut map, metric } = self;
        transform_weights(&mut map, &metric, |weight, scale| weight * scale);
        if metric.can_overflow() {
            metric.check_embedded(&map.export_weights()?)?;
            metric.check_embedded(&map.export_context_weights()?.unwrap_or_default())?;
        }
        Ok((map, metric))
    }

    /// Inverts [`Self::into_embedded`]. Requires a metric without passive features.
    pub(crate) fn from_embedded(mut map: Map<T>, metric: Metric<T>) -> Self {
        transform_weights(&mut map, &metric, |weight, scale| weight / scale);
        Self { map, metric }
    }
}

/// Replaces each input and context weight by `transform(weight, scale)`, with its feature's scale.
fn transform_weights<T: Real>(map: &mut Map<T>, metric: &Metric<T>, transform: impl Fn(T, T) -> T) {
    map.clear_context_cache();
    let context_weights = map.context.as_mut().map(|context| &mut context.weights);
    for codebook in std::iter::once(&mut map.weights).chain(context_weights) {
        for (line, &scale) in codebook.as_lines_mut().iter_mut().zip(metric.scales.iter().cycle()) {
            line.iter_mut().for_each(|weight| *weight = transform(*weight, scale));
        }
    }
}
