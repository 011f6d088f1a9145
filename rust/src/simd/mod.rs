//! Float types, cache-line vectors and a vectorized argmin.
//!
//! `dispatch!` and `Simd::vectorize` enable CPU features only for code that is inlined into them.
//! Every function and closure between a dispatch and a vector operation must therefore be
//! `#[inline(always)]`, or call `vectorize` itself.

mod argmin;
mod cache_line;
mod prefetch;
mod real;
mod rows;

pub use argmin::BmuMatch;
pub(crate) use argmin::{
    Argmin, BestMatches, LaneIndices, MatchTracker, ScanOrder, TwoArgmins, find_argmin,
    insert_match,
};
pub(crate) use cache_line::{CacheLine, scale_lines};
pub(crate) use prefetch::{Prefetcher, prefetch_ends};
pub use real::Real;
pub(crate) use real::{load_vector, splat};
pub(crate) use rows::{MAX_LANES, transpose_matrix, visit_vectors};
