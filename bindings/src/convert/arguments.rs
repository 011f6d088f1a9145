//! The named tuples of `sensorimotor._engine`, and their conversion to core types.
//!
//! Structs with named fields are extracted by attribute name, and tuple structs by position.

use numpy::Element;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use sensorimotor_core::{self as core, Real};

use super::arrays::{Array, borrow_array, check_shape, get_shape};
use super::error::Result;
use super::input_batch::InputBatch;

/// `(rows, cols, topology, periodic)`.
#[derive(FromPyObject)]
pub struct Lattice(usize, usize, String, bool);

impl Lattice {
    pub fn get_shape(&self) -> [usize; 2] {
        [self.0, self.1]
    }

    pub fn to_core(&self) -> Result<core::Lattice> {
        let Self(rows, cols, topology, periodic) = self;
        Ok(core::Lattice::new(*rows, *cols, topology.parse()?, *periodic)?)
    }
}

#[derive(FromPyObject)]
pub struct TrainingSchedule {
    learning_rate: (f64, f64),
    sigma: (f64, f64),
    total_steps: u64,
    #[pyo3(attribute("schedule"))]
    decay: String,
    neighborhood: String,
}

impl TrainingSchedule {
    pub fn to_core(&self) -> Result<core::TrainingSchedule> {
        Ok(core::TrainingSchedule::new(self.learning_rate, self.sigma, self.total_steps)?
            .with_decay(self.decay.parse()?)?
            .with_neighborhood(self.neighborhood.parse()?))
    }
}

/// `(first_step, n_steps, shuffle_seed, segment_len)`.
#[derive(FromPyObject)]
pub struct SamplingOptions(u64, u64, Option<u64>, Option<usize>);

impl SamplingOptions {
    pub fn to_core(&self) -> core::SamplingOptions {
        let Self(first_step, n_steps, shuffle_seed, segment_len) = *self;
        core::SamplingOptions { first_step, n_steps, shuffle_seed, segment_len }
    }
}

/// `(channels, taps, spacing, hop, slopes, centred, floor)`.
#[derive(FromPyObject)]
pub struct Window(Vec<usize>, usize, usize, usize, bool, bool, Option<f64>);

impl Window {
    pub fn into_core(self) -> core::Window {
        let Self(channels, taps, spacing, hop, use_differences, subtract_mean, rms_epsilon) = self;
        core::Window { channels, taps, spacing, hop, use_differences, subtract_mean, rms_epsilon }
    }
}

#[derive(FromPyObject)]
pub struct Map<'py> {
    pub lattice: Lattice,
    /// Shape `(n_units, n_features)`. Its dtype selects the precision of a call.
    pub weights: Array<'py>,
    /// `None` for a plain SOM, which ignores the next three fields.
    pub context_weights: Option<Array<'py>>,
    alpha: f64,
    beta: f64,
    initial_context: String,
    metric: PyBackedStr,
    feature_weights: Option<Array<'py>>,
}

impl Map<'_> {
    /// Whether the metric is the unweighted Euclidean distance, which [`Self::to_core`] assumes.
    pub fn has_default_metric(&self) -> bool {
        self.metric == "euclidean" && self.feature_weights.is_none()
    }

    pub fn create_metric<T: Real>(&self) -> Result<core::Metric<T>> {
        let [_, n_features] = get_shape("weights", &self.weights)?;
        let weights = self.feature_weights.as_ref();
        let weights = weights.map(|array| borrow_array("feature_weights", array)).transpose()?;
        let weights = weights.as_ref().map(|array| array.as_slice()).transpose()?;
        Ok(core::Metric::new(self.metric.parse()?, weights, n_features)?)
    }

    /// [`Self::to_core`] with the metric.
    pub fn to_metric_map<T: Real + Element>(&self) -> Result<core::MetricMap<T>> {
        Ok(core::MetricMap::new(self.to_core()?, self.create_metric()?)?)
    }

    /// Validates the weights and copies them into the tiled layout.
    pub fn to_core<T: Real + Element>(&self) -> Result<core::Map<T>> {
        let [n_units, n_features] = get_shape("weights", &self.weights)?;
        let weights = borrow_array("weights", &self.weights)?;
        let map = core::Map::new(self.lattice.to_core()?, weights.as_slice()?, n_features)?;
        let Some(context_weights) = &self.context_weights else { return Ok(map) };
        check_shape("context_weights", context_weights, &[n_units, n_features])?;
        let context_weights = borrow_array("context_weights", context_weights)?;
        let map = map.with_context(context_weights.as_slice()?, self.alpha, self.beta)?;
        Ok(map.with_initial_context(self.initial_context.parse()?))
    }
}

/// STSp's BMUs of shape `(n_steps,)`, or its activations of shape `(n_steps, n_stsp_units)`.
#[derive(FromPyObject)]
pub enum VisualActivity<'py> {
    OneHot(Array<'py>),
    Dense(InputBatch<'py>),
}

#[derive(FromPyObject)]
pub struct MirrorPairs<'py> {
    pub motor_map: Map<'py>,
    pub movements: InputBatch<'py>,
    pub visual_activity: VisualActivity<'py>,
    pub kappa: f64,
}
