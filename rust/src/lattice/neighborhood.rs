//! Neighborhood functions of the lattice distance to the BMU.

use std::str::FromStr;

use super::Lattice;
use crate::support::{Error, Result, parse_choice};

/// The neighborhood function `h` of Eq. 3 and 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighborhood {
    /// `exp(-distance² / sigma²)`. The denominator has no factor of 2.
    Gaussian,
    /// 1 if `distance <= sigma`, and 0 otherwise.
    Bubble,
}

impl FromStr for Neighborhood {
    type Err = Error;

    fn from_str(value: &str) -> Result<Self> {
        let choices = [("gaussian", Self::Gaussian), ("bubble", Self::Bubble)];
        parse_choice("neighborhood", value, &choices)
    }
}

/// A neighborhood function separated into one term per axis, which avoids an `exp` per unit.
///
/// Gaussian terms are factors of `h`. Bubble terms are squared distances, whose sum is compared
/// with `squared_radius`.
pub(crate) struct SeparableNeighborhood {
    pub kind: Neighborhood,
    /// Shape `(rows,)`, indexed by the absolute row offset between two units.
    pub row_terms: Vec<f64>,
    /// Shape `(2 * cols,)`, indexed by the absolute offset in half columns.
    pub col_terms: Vec<f64>,
    /// `sigma²` rounded down to a multiple of 1/4, as every squared lattice distance is.
    pub squared_radius: f64,
}

impl SeparableNeighborhood {
    pub fn new(lattice: &Lattice, kind: Neighborhood, sigma: f64) -> Self {
        let compute_term = |squared_distance: f64| match kind {
            Neighborhood::Gaussian => (-squared_distance / sigma / sigma).exp(),
            Neighborhood::Bubble => squared_distance,
        };
        Self {
            kind,
            row_terms: (0..lattice.rows)
                .map(|offset| compute_term(lattice.compute_squared_row_distance(offset)))
                .collect(),
            col_terms: (0..2 * lattice.cols)
                // Odd offsets occur only on a lattice with shifted rows.
                .map(|offset| match offset % 2 < lattice.n_shifts() {
                    true => compute_term(lattice.compute_squared_col_distance(offset)),
                    false => 0.0,
                })
                .collect(),
            squared_radius: (4.0 * sigma * sigma).floor() / 4.0,
        }
    }

    /// Returns `h` for a unit at the given absolute offsets from the BMU.
    #[inline(always)]
    pub fn evaluate_at(&self, row_offset: usize, half_col_offset: usize) -> f64 {
        let (row_term, col_term) = (self.row_terms[row_offset], self.col_terms[half_col_offset]);
        match self.kind {
            Neighborhood::Gaussian => row_term * col_term,
            Neighborhood::Bubble => f64::from(row_term + col_term <= self.squared_radius),
        }
    }
}
