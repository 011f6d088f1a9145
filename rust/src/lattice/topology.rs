//! Unit coordinates, lattice distances and adjacency.
//!
//! Horizontal coordinates are counted in half columns, so that they are integers on a hexagonal
//! lattice too.

use std::str::FromStr;

use crate::simd::Real;
use crate::support::{Error, Result, check_rows, parse_choice};

/// The maximum number of units in a map.
pub const MAX_UNITS: usize = 1 << 24;
/// The maximum of `n_units * n_features`: 2 GiB of `f64`.
pub const MAX_WEIGHTS: usize = 1 << 28;

/// The arrangement of units in a lattice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// A square grid. Diagonal units count as adjacent.
    Rectangular,
    /// Odd rows are shifted right by half a column, so that six units lie at distance 1.
    Hexagonal,
}

impl FromStr for Topology {
    type Err = Error;

    fn from_str(value: &str) -> Result<Self> {
        let choices = [("rectangular", Self::Rectangular), ("hexagonal", Self::Hexagonal)];
        parse_choice("topology", value, &choices)
    }
}

/// A two-dimensional grid of units. The index of a unit is `row * cols + col`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lattice {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    topology: Topology,
    periodic: bool,
}

impl Lattice {
    /// Creates a lattice of shape `(rows, cols)`. If `periodic`, both axes wrap to form a torus.
    pub fn new(rows: usize, cols: usize, topology: Topology, periodic: bool) -> Result<Self> {
        let reject_shape = |expected| {
            Err(Error::invalid_parameter("shape", expected, format!("({rows}, {cols})")))
        };
        if rows == 0 || cols == 0 {
            return reject_shape("at least (1, 1)");
        }
        if rows.saturating_mul(cols) > MAX_UNITS {
            let reason = format!("the limit is {MAX_UNITS} units");
            return Err(Error::MapTooLarge { rows, cols, reason });
        }
        if periodic && topology == Topology::Hexagonal && rows % 2 == 1 {
            return reject_shape("even in its rows for a periodic hexagonal map to wrap");
        }
        Ok(Self { rows, cols, topology, periodic })
    }

    /// The number of units.
    pub fn n_units(&self) -> usize {
        self.rows * self.cols
    }

    /// Requires `n_units * n_features <=` [`MAX_WEIGHTS`].
    pub fn check_size(&self, n_features: usize) -> Result<()> {
        (self.n_units().saturating_mul(n_features) <= MAX_WEIGHTS).ok_or_else(|| {
            Error::MapTooLarge {
                rows: self.rows,
                cols: self.cols,
                reason: format!(
                    "with {n_features} features it exceeds the limit of {MAX_WEIGHTS} weights"
                ),
            }
        })
    }

    /// Validates the length and values of row-major `weights` of shape `(n_units, n_features)`.
    pub(crate) fn check_weights<T: Real>(
        &self,
        name: &str,
        weights: &[T],
        n_features: usize,
    ) -> Result<()> {
        self.check_size(n_features)?;
        if n_features == 0 || weights.len() != self.n_units() * n_features {
            let expected = format!("{} rows of {n_features} features", self.n_units());
            let actual = format!("{} values", weights.len());
            return Err(Error::invalid_parameter(name, expected, actual));
        }
        check_rows(name, weights, n_features, false).map(drop)
    }

    /// Returns the Cartesian coordinates `[y, x]` of `unit`, where `y` increases with the row.
    pub fn get_position(&self, unit: usize) -> [f64; 2] {
        let (row, half_col) = self.get_grid_coordinates(unit);
        [row as f64 * self.get_squared_row_spacing().sqrt(), half_col as f64 / 2.0]
    }

    /// Returns the squared lattice distance between two units, along the shortest path if periodic.
    pub fn compute_squared_distance(&self, unit_a: usize, unit_b: usize) -> f64 {
        let (row_a, half_col_a) = self.get_grid_coordinates(unit_a);
        let (row_b, half_col_b) = self.get_grid_coordinates(unit_b);
        self.compute_squared_row_distance(row_a.abs_diff(row_b))
            + self.compute_squared_col_distance(half_col_a.abs_diff(half_col_b))
    }

    /// Returns whether two units are adjacent. A unit is not adjacent to itself.
    pub fn is_adjacent(&self, unit_a: usize, unit_b: usize) -> bool {
        let max_squared_distance = match self.topology {
            Topology::Rectangular => 2.0,
            Topology::Hexagonal => 1.0,
        };
        unit_a != unit_b && self.compute_squared_distance(unit_a, unit_b) <= max_squared_distance
    }

    /// Returns whether a step with these first and second BMUs counts as a topographic error.
    #[inline]
    pub fn is_topographic_error(&self, bmu: usize, second_bmu: usize) -> bool {
        self.n_units() > 1 && !self.is_adjacent(bmu, second_bmu)
    }

    /// Returns the units adjacent to `unit`, in ascending order.
    pub fn find_neighbors(&self, unit: usize) -> Vec<usize> {
        let list_candidates =
            |index: usize, count: usize| [index + count - 1, index, index + 1].map(|i| i % count);
        let cols = list_candidates(unit % self.cols, self.cols);
        let mut neighbors: Vec<_> = list_candidates(unit / self.cols, self.rows)
            .into_iter()
            .flat_map(|row| cols.map(|col| row * self.cols + col))
            .filter(|&candidate| self.is_adjacent(unit, candidate))
            .collect();
        neighbors.sort_unstable();
        neighbors.dedup();
        neighbors
    }

    /// The number of distinct row shifts. Row `r` is shifted by `r % n_shifts` half columns.
    #[inline(always)]
    pub(crate) fn n_shifts(&self) -> usize {
        match self.topology {
            Topology::Rectangular => 1,
            Topology::Hexagonal => 2,
        }
    }

    /// Returns the horizontal coordinate of `(row, col)` in half columns.
    #[inline(always)]
    pub(crate) fn get_half_col(&self, row: usize, col: usize) -> usize {
        2 * col + (row & (self.n_shifts() - 1))
    }

    /// Returns the `(row, half_col)` of `unit`.
    #[inline]
    pub(crate) fn get_grid_coordinates(&self, unit: usize) -> (usize, usize) {
        let row = unit / self.cols;
        (row, self.get_half_col(row, unit % self.cols))
    }

    /// Returns the vertical term of a squared lattice distance.
    pub(crate) fn compute_squared_row_distance(&self, row_offset: usize) -> f64 {
        (self.wrap_offset(row_offset, self.rows) as f64).powi(2) * self.get_squared_row_spacing()
    }

    /// Returns the horizontal term of a squared lattice distance.
    pub(crate) fn compute_squared_col_distance(&self, half_col_offset: usize) -> f64 {
        (self.wrap_offset(half_col_offset, 2 * self.cols) as f64 / 2.0).powi(2)
    }

    fn get_squared_row_spacing(&self) -> f64 {
        match self.topology {
            Topology::Rectangular => 1.0,
            Topology::Hexagonal => 0.75,
        }
    }

    fn wrap_offset(&self, offset: usize, period: usize) -> usize {
        if self.periodic { offset.min(period.abs_diff(offset)) } else { offset }
    }
}
