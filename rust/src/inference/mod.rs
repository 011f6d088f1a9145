//! Inference: BMUs, distances and quality measures of a map with fixed weights.

mod dense;
mod interleaver;
mod job;
mod metric_output;
mod metric_search;
mod one_hot;
pub mod reducers;
mod rows;
mod sparse;
mod state;
mod u_matrix;

pub use metric_output::MetricOutput;
pub(crate) use one_hot::check_hot_indices;
pub use sparse::run_sparse_inference;
pub(crate) use state::InferenceState;
pub use u_matrix::compute_u_matrix;
