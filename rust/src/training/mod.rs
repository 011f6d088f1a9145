//! Online, batch and mirror training.

pub mod batch;
mod batch_update;
mod deferred;
mod driver;
mod median;
mod metric_online;
pub mod mirror;
mod neighborhood_table;
mod one_hot;
mod online;
mod schedule;
mod smoothing;
mod sparse_batch;
mod step_size_bounds;
mod tile_kernels;
mod tile_scan;
mod trainer;
mod update_log;

pub(crate) use metric_online::MetricStepper;
pub use schedule::{Decay, ErrorCurve, MAX_STAGES, TrainingSchedule};
pub(crate) use trainer::OnlineTrainer;
