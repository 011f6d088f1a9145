//! The learning rate and the neighborhood radius `sigma` as functions of the step counter.

use std::str::FromStr;

use crate::lattice::Neighborhood;
use crate::support::{Error, Result, check_fraction, check_positive, parse_choice};

/// The maximum number of stages in a schedule. The rate and `sigma` are constant within a stage.
pub const MAX_STAGES: usize = 256;

/// `[error_sum, weight_sum]` per stage: the weighted sum of `sqrt(d)` at the BMUs, and the sum of
/// the sample weights. Their ratio is the quantization error during the stage.
pub type ErrorCurve = [[f64; 2]; MAX_STAGES];

/// The interpolation from an initial to a final value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decay {
    /// A constant difference between stages.
    Linear,
    /// A constant ratio between stages.
    Exponential,
}

impl FromStr for Decay {
    type Err = Error;

    fn from_str(value: &str) -> Result<Self> {
        let choices = [("linear", Self::Linear), ("exponential", Self::Exponential)];
        parse_choice("schedule", value, &choices)
    }
}

/// A piecewise constant schedule over `total_steps` steps. Later steps use the final values.
#[derive(Clone, Copy, Debug)]
pub struct TrainingSchedule {
    learning_rate: (f64, f64),
    sigma: (f64, f64),
    total_steps: u64,
    decay: Decay,
    pub(super) neighborhood: Neighborhood,
}

/// A range of steps with a constant learning rate and `sigma`.
#[derive(Clone, Copy, Default)]
pub(super) struct Stage {
    pub index: usize,
    /// The first step after this stage.
    pub end_step: u64,
    pub learning_rate: f64,
    pub sigma: f64,
}

impl TrainingSchedule {
    /// Creates a schedule with linear decay and a Gaussian neighborhood.
    ///
    /// `learning_rate`, in `[0, 1]`, and `sigma`, positive, are pairs of `(initial, final)` values.
    pub fn new(learning_rate: (f64, f64), sigma: (f64, f64), total_steps: u64) -> Result<Self> {
        for (learning_rate, sigma) in [(learning_rate.0, sigma.0), (learning_rate.1, sigma.1)] {
            check_fraction("learning_rate", learning_rate)?;
            check_positive("sigma", sigma)?;
        }
        check_positive("total_steps", total_steps as f64)?;
        let (decay, neighborhood) = (Decay::Linear, Neighborhood::Gaussian);
        Ok(Self { learning_rate, sigma, total_steps, decay, neighborhood })
    }

    /// Sets the decay. Exponential decay requires both learning rates to be positive.
    pub fn with_decay(self, decay: Decay) -> Result<Self> {
        if decay == Decay::Exponential {
            let name = "learning_rate on an exponential schedule";
            check_positive(name, self.learning_rate.0.min(self.learning_rate.1))?;
        }
        Ok(Self { decay, ..self })
    }

    /// Sets the neighborhood function.
    pub fn with_neighborhood(self, neighborhood: Neighborhood) -> Self {
        Self { neighborhood, ..self }
    }

    /// Returns the row of an [`ErrorCurve`] for `step`: `step * n_stages / total_steps`, where
    /// `n_stages = min(total_steps, MAX_STAGES)`. Later steps belong to the last stage.
    pub fn get_stage_index(&self, step: u64) -> usize {
        let step = u128::from(step.min(self.total_steps - 1));
        (step * u128::from(self.n_stages()) / u128::from(self.total_steps)) as usize
    }

    /// Returns the neighborhood radius at `step`.
    pub fn compute_sigma(&self, step: u64) -> f64 {
        self.compute_stage(step).sigma
    }

    fn n_stages(&self) -> u64 {
        self.total_steps.min(MAX_STAGES as u64)
    }

    pub(super) fn compute_stage(&self, step: u64) -> Stage {
        let (index, n_stages) = (self.get_stage_index(step), self.n_stages());
        let (end_step, progress) = if step < self.total_steps {
            let end_step =
                ((index as u128 + 1) * u128::from(self.total_steps)).div_ceil(n_stages.into());
            (end_step as u64, index as f64 / (n_stages - 1).max(1) as f64)
        } else {
            (u64::MAX, 1.0)
        };
        let interpolate = |(start, end): (f64, f64)| match self.decay {
            _ if start == end => start,
            Decay::Linear => start * (1.0 - progress) + end * progress,
            Decay::Exponential => start.powf(1.0 - progress) * end.powf(progress),
        };
        let (learning_rate, sigma) = (interpolate(self.learning_rate), interpolate(self.sigma));
        Stage { index, end_step, learning_rate, sigma }
    }
}
