//! Training, with one module per algorithm.

mod batch;
mod deferred;
mod mirror;
mod online;
mod schedule;
