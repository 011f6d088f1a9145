//! BMU search. The exhaustive, pruned and filtered searches return bitwise identical results.

mod bounding_spheres;
mod exhaustive;
mod filter;
mod nonzero_filter;
mod policy;
mod pruned;
mod quantized;
mod rows;
mod sparse;
mod tile_evaluator;
mod tile_filter;
mod words;

pub(crate) use bounding_spheres::BoundingSpheres;
pub(crate) use exhaustive::{combine_and_find_argmin, find_block_bmus, find_second_bmu};
use filter::WorkCounts;
pub(crate) use policy::PruningPolicy;
pub(crate) use pruned::PrunedSearch;
pub(crate) use rows::{ROWS_PER_BLOCK, RowSearch, SearchIndices};
pub(crate) use sparse::SparseSearch;
