//! Exact BMU search for tens of features: an 8-bit matrix product excludes most tiles.
//!
//! Inputs `x` and units `w` are centered, multiplied by one scale and rounded to 8-bit integers `x'`
//! and `w'`, with the measured errors `e_x >= ‖x - x'‖` and `e_w >= ‖w - w'‖`. By the triangle
//! inequality, a unit within distance `r` of `x` has the *score*
//!
//! ```text
//! ‖w'‖² / 2 - x'·w' <= ((r + e_x + e_w)² - ‖x'‖²) / 2
//! ```
//!
//! Unlike in the quantized search, all rows share the scale, so scores stay integers and only the
//! lowest of each tile is kept. The search takes `r` from the tile with the lowest score, and then
//! evaluates the tiles that pass the test, with the kernel of the exhaustive search.
//!
//! # Rounding
//!
//! With `n` features, let `tolerance = (n + 32) epsilon` in `f32`.
//!
//! - Scores are rounded down, and `‖x'‖²` is exact. The right side is raised by [`SCORE_SLACK`].
//! - A computed distance is below the true one by less than `tolerance` of it, plus an absolute
//!   error if squares underflow. `r + e_x + e_w` includes both. So every unit passes whose
//!   *computed* distance is at most `r`, and ties resolve as in the exhaustive search.
//! - Centering and scaling round each value by a few `epsilon` of it, which the errors include.

mod index;
mod rounding;
mod scores;
mod search;

pub(crate) use index::TileFilterIndex;
pub(crate) use search::TileFilterSearch;

/// Covers the subtraction of `‖x'‖²` in `f32`, and the truncation to an integer.
const SCORE_SLACK: f32 = 2.0;
