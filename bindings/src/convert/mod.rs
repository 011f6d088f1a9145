//! Conversions between Python objects and the types of the core crate.

pub mod arguments;
pub mod arrays;
pub mod error;
pub mod gil;
pub mod input_batch;
pub mod results;
pub mod sparse;
