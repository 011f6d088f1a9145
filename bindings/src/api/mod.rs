//! The functions and classes that `sensorimotor._core` exports.

pub mod batch;
pub mod inference;
pub mod kernels;
pub mod lattice;
pub mod metric;
pub mod online;
pub mod stream;
pub mod validation;
pub mod window_scorer;
pub mod windows;
