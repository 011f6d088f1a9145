//! Validated input, its division into sequences, sampling for training, and sliding windows.

mod input_batch;
mod sampler;
mod sequences;
mod signal_history;
mod sparse_batch;
mod windows;

pub use input_batch::InputBatch;
pub use sampler::SamplingOptions;
pub(crate) use sampler::{SampledStep, StepSampler};
pub(crate) use sequences::SequenceLayout;
pub(crate) use signal_history::{SignalHistory, compute_observed_mean};
pub use sparse_batch::{Inputs, SparseBatch, SparseMatrix};
pub use windows::Window;
pub(crate) use windows::WindowedSequence;
