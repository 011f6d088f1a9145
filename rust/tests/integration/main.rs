//! Tests of the public API, with one module per module of `src`.

mod common;
mod data;
mod inference;
mod lattice;
mod metric;
mod search;
mod training;
