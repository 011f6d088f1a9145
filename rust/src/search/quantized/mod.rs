//! Exact BMU search for many features: an 8-bit matrix product excludes most units.
//!
//! Inputs `x` and units `w` are centered and rounded to 8-bit integers, each row with its own step.
//! Let `x'` and `w'` be the rounded rows, and `e_x >= ‖x - x'‖` and `e_w >= ‖w - w'‖` their
//! measured errors. By the triangle inequality, a unit within distance `r` of `x` has
//!
//! ```text
//! ‖x'‖² + ‖w'‖² - 2 x'·w' <= (r + e_x + e_w)²
//! ```
//!
//! By the Cauchy-Schwarz inequality it also passes a test that is stricter if units are nearer to
//! the center than to `x`, as with sparse inputs or early in training:
//!
//! ```text
//! ‖x‖² + ‖w'‖² - 2 x'·w' <= (r + e_w)² + 2 e_x ‖w'‖
//! ```
//!
//! The search takes `r` from the unit that minimizes the left sides. It computes exact distances
//! only for the units that pass both tests, with the rounding of the exhaustive search.
//!
//! # Rounding
//!
//! With `n` features and the unit roundoff `u` of `f32`, let `tolerance = 2 (n + 32) u`.
//!
//! - `x'·w'` is an exact integer times two steps, and `|2 x'·w'| <= ‖x'‖² + ‖w'‖²`. A squared norm
//!   sums `n / 2` terms in sequence, and missing features subtract at most `n` terms from it. With
//!   the conversions and the comparison, the left side is wrong by less than
//!   `tolerance (‖x'‖² + ‖w'‖²)`, so both norms are multiplied by `1 - tolerance`. The second
//!   test multiplies `‖x‖²` by that factor, and subtracts `tolerance ‖x'‖²` from it.
//! - A computed squared distance is below the true one by at most `(n + 2) u` of it, plus `n` times
//!   the smallest normal number if squares underflow. `r` includes the latter, and `r`, `e_x` and
//!   `e_w` are multiplied by `1 + 2 tolerance`. So every unit passes whose *computed* distance is
//!   at most that of the first unit, and ties resolve as in the exhaustive search.
//! - Centering and scaling round each value by at most `6 u` of the row's largest magnitude, which
//!   `e_x` and `e_w` include.

mod dot_products;
mod index;
mod quantizer;
mod search;

pub(crate) use index::QuantizedIndex;
pub(crate) use search::QuantizedSearch;
