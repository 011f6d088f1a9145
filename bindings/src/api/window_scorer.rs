//! The `WindowScorer` class, for the anomaly detector.

use numpy::{Element, PyUntypedArrayMethods};
use pyo3::prelude::*;
use sensorimotor_core::{self as core, ScorerState, Signal};

use crate::convert::arrays::{
    Array, allocate_zeros, borrow_array, borrow_array_mut, convert_to_float_array, create_array,
    get_shape,
};
use crate::convert::error::Result;

#[derive(FromPyObject)]
struct ChannelModel<'py> {
    means: Array<'py>,
    stds: Array<'py>,
    residual_matrix: Option<Array<'py>>,
    joint_weights: Option<Array<'py>>,
}

#[derive(FromPyObject)]
struct ScoredWindow<'py> {
    signal: String,
    channel: usize,
    taps: usize,
    spacing: usize,
    hop: usize,
    subtract_mean: bool,
    weights: Option<Array<'py>>,
    offset: f32,
    scale: f32,
}

impl ScoredWindow<'_> {
    fn into_core(self) -> Result<core::ScoredWindow> {
        let signal = match self.signal.as_str() {
            "value" => Signal::Value,
            "roughness" => Signal::Roughness,
            "run_length" => Signal::RunLength,
            "linear_residual" => Signal::LinearResidual,
            "joint_residual" => Signal::JointResidual,
            name => return Err(core::Error::invalid_parameter("signal", "known", name).into()),
        };
        let weights = copy_optional_array("weights", self.weights)?;
        let Self { channel, taps, spacing, hop, subtract_mean, offset, scale, .. } = self;
        Ok(core::ScoredWindow {
            signal,
            channel,
            taps,
            spacing,
            hop,
            subtract_mean,
            weights,
            offset,
            scale,
        })
    }
}

fn copy_array<T: Element + Copy>(name: &str, array: &Array) -> Result<Vec<T>> {
    Ok(borrow_array::<T>(name, array)?.as_slice()?.to_vec())
}

fn copy_optional_array(name: &str, array: Option<Array>) -> Result<Option<Vec<f32>>> {
    array.map(|array| copy_array(name, &array)).transpose()
}

/// Scores the sliding windows of one series. Each call continues where the last one ended.
#[pyclass(module = "sensorimotor._core")]
pub struct WindowScorer(core::WindowScorer);

#[pymethods]
impl WindowScorer {
    #[new]
    fn new(model: ChannelModel, windows: Vec<ScoredWindow>) -> Result<Self> {
        let model = core::ChannelModel {
            means: copy_array("means", &model.means)?,
            stds: copy_array("stds", &model.stds)?,
            residual_matrix: copy_optional_array("residual_matrix", model.residual_matrix)?,
            joint_weights: copy_optional_array("joint_weights", model.joint_weights)?,
        };
        let windows = windows.into_iter().map(ScoredWindow::into_core).collect::<Result<_>>()?;
        Ok(Self(core::WindowScorer::new(model, windows)?))
    }

    /// Processes `x`, of shape `(n_channels,)`, and returns the maximum channel score.
    fn step(slf: &Bound<Self>, x: &Bound<PyAny>) -> Result<f32> {
        // The conversion can run Python code and switch threads, so it precedes the mutable borrow.
        let x = convert_to_float_array::<f64>("x", x)?;
        if x.ndim() > 0 {
            get_shape::<1>("x", &x)?;
        }
        let sample = borrow_array::<f64>("x", &x)?;
        let scorer = &mut slf.borrow_mut().0;
        scorer.process_step(sample.as_slice()?)?;
        Ok(scorer.compute_channel_scores().into_iter().fold(0.0, f32::max))
    }

    /// Returns the sum of each channel's window scores at the latest step.
    fn compute_channel_scores(&self) -> Vec<f32> {
        self.0.compute_channel_scores()
    }

    /// Processes the rows of `values`, and returns scores of shape `(n_windows, n_steps)`.
    fn compute_scores<'py>(&mut self, values: Array<'py>) -> Result<Array<'py>> {
        let [n_steps, n_channels] = get_shape("values", &values)?;
        let array = allocate_zeros::<f32>(values.py(), &[self.0.get_scores().len(), n_steps])?;
        let mut output = borrow_array_mut::<f32>("output", &array)?;
        let output = output.as_slice_mut()?;
        let samples = borrow_array::<f64>("values", &values)?;
        let samples = samples.as_slice()?.chunks(n_channels.max(1));
        values.py().detach(|| {
            samples.enumerate().try_for_each(|(step, sample)| {
                self.0.process_step(sample)?;
                for (window, &score) in self.0.get_scores().iter().enumerate() {
                    output[window * n_steps + step] = score;
                }
                core::Result::Ok(())
            })
        })?;
        Ok(array)
    }

    /// Appends the rows of `values`, and returns the flat window vectors at the selected rows.
    fn collect_windows<'py>(
        &mut self,
        values: Array<'py>,
        is_selected: Array<'py>,
    ) -> Result<Array<'py>> {
        let [_, n_channels] = get_shape("values", &values)?;
        let is_selected = copy_array::<bool>("is_selected", &is_selected)?;
        let samples = borrow_array::<f64>("values", &values)?;
        let mut output = Vec::new();
        for (sample, is_selected) in samples.as_slice()?.chunks(n_channels.max(1)).zip(is_selected)
        {
            self.0.append_sample(sample)?;
            if is_selected {
                self.0.collect_windows(&mut output);
            }
        }
        let shape = [output.len()];
        create_array(values.py(), output, &shape)
    }

    /// Returns `(position, history, last_values, run_lengths, scores)`.
    fn get_state(&self) -> ScorerState {
        self.0.get_state()
    }

    /// Sets the state that `get_state` returns.
    fn set_state(&mut self, state: ScorerState) -> Result<()> {
        Ok(self.0.set_state(state)?)
    }
}
