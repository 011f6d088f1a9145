//! Distances between inputs and units: squared Euclidean terms, their combination by Eq. 1, and
//! the other metrics.

mod definition;
mod euclidean;
mod lerp;
mod merge;
mod normalization;
mod row_distances;
mod tile_distances;
mod transposed_distances;
mod weighted_kernels;

pub use definition::{Metric, MetricKind};
pub(crate) use euclidean::{add_squared_difference, compute_difference};
pub(crate) use lerp::Lerp;
pub(crate) use merge::MergeMetric;
pub(crate) use normalization::{Normalization, create_direction_error};
pub(crate) use row_distances::{compute_partial_sums, compute_squared_distance};
pub(crate) use tile_distances::{
    BLOCK_SIZE, N_ACCUMULATORS, TileView, compute_distances, compute_pair_distances,
};
pub(crate) use transposed_distances::compute_transposed_distances;
