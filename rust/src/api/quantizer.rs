//! The nearest codebook vector to a window that may have missing values.

use super::Stream;
use crate::codebook::{Map, TILE_COLS};
use crate::lattice::{Lattice, Topology};
use crate::support::{Result, check_length};

/// A codebook with no lattice order.
pub(super) struct Quantizer {
    /// Shape `(n_units, n_features)`.
    weights: Vec<f32>,
    n_features: usize,
    stream: Stream<f32>,
}

impl Quantizer {
    /// Takes row-major `weights`. `n_features` must be positive.
    pub fn new(mut weights: Vec<f32>, n_features: usize) -> Result<Self> {
        let n_units = (weights.len() / n_features).max(1);
        check_length("weights", weights.len(), n_units * n_features)?;
        // A lattice as wide as a tile fills the SIMD lanes. Copies of a unit complete its last row.
        let n_rows = n_units.div_ceil(TILE_COLS);
        (n_units..n_rows * TILE_COLS).for_each(|_| weights.extend_from_within(..n_features));
        let lattice = Lattice::new(n_rows, TILE_COLS, Topology::Rectangular, false)?;
        let stream = Stream::for_inference(Map::new(lattice, &weights, n_features)?, false)?;
        Ok(Self { weights, n_features, stream })
    }

    /// Returns the weights of the BMU, and its mean squared error over the observed features.
    ///
    /// `is_centered` means that `input` and the units have zero mean. The mean of an incomplete
    /// input is biased, so its offset is then fitted to each unit. If every feature is missing,
    /// the error is infinite.
    pub fn find_bmu(&mut self, input: &[f32], is_centered: bool) -> Result<(&[f32], f32)> {
        let n_observed = input.iter().filter(|value| !value.is_nan()).count();
        if n_observed == self.n_features {
            let bmu = self.stream.process_step(input)?;
            let weights = &self.weights[bmu.index * self.n_features..][..self.n_features];
            return Ok((weights, bmu.distance / n_observed as f32));
        }
        let mut best = (&self.weights[..self.n_features], f32::INFINITY);
        for unit in self.weights.chunks_exact(self.n_features) {
            let (mut sum, mut sum_of_squares) = (0.0, 0.0);
            for (value, weight) in input.iter().zip(unit).filter(|(value, _)| !value.is_nan()) {
                sum += value - weight;
                sum_of_squares += (value - weight) * (value - weight);
            }
            let offset = if is_centered { sum / n_observed as f32 } else { 0.0 };
            let error = sum_of_squares / n_observed as f32 - offset * offset;
            if error < best.1 {
                best = (unit, error.max(0.0));
            }
        }
        Ok(best)
    }
}
