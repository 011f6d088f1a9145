//! The `Stream` class. It holds the GIL, because a step is too short to amortize releasing it.

use numpy::{Element, PyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use sensorimotor_core::{self as core, Real};

use crate::convert::arguments::{Map, TrainingSchedule};
use crate::convert::arrays::{Array, align_array, borrow_array, convert_to_float_array, get_shape};
use crate::convert::error::Result;
use crate::convert::results::{TrainingResult, export_training_result};

/// A core stream of either dtype and of any metric. A `#[pyclass]` cannot be generic.
enum TypedStream {
    Float32(core::Stream<f32>),
    Float64(core::Stream<f64>),
    MetricFloat32(core::MetricStream<f32>),
    MetricFloat64(core::MetricStream<f64>),
}

/// Evaluates `$body` with `$stream` bound to the core stream inside `$typed_stream`.
macro_rules! dispatch_stream {
    ($typed_stream:expr, $stream:ident => $body:expr) => {
        match $typed_stream {
            TypedStream::Float32($stream) => $body,
            TypedStream::Float64($stream) => $body,
            TypedStream::MetricFloat32($stream) => $body,
            TypedStream::MetricFloat64($stream) => $body,
        }
    };
}

/// A copy of a map that processes one step per call. It trains if it has a `schedule`.
#[pyclass(module = "sensorimotor._core")]
pub struct Stream {
    stream: TypedStream,
    /// The distance to the BMU of the latest step: `sqrt(d)` if it is Euclidean, and otherwise `d`.
    #[pyo3(get, set)]
    bmu_distance: Option<f64>,
}

#[pymethods]
impl Stream {
    #[new]
    #[pyo3(signature = (map, allow_missing, schedule, first_step, step_scales = None))]
    fn new(
        map: Map,
        allow_missing: bool,
        schedule: Option<TrainingSchedule>,
        first_step: u64,
        step_scales: Option<&Array>,
    ) -> Result<Self> {
        let schedule = schedule.map(|schedule| schedule.to_core()).transpose()?;
        let training = schedule.map(|schedule| (schedule, first_step));
        let options = StreamOptions { map: &map, allow_missing, training, step_scales };
        let stream = if map.weights.is_instance_of::<PyArrayDyn<f32>>() {
            options.create_stream(TypedStream::Float32, TypedStream::MetricFloat32)?
        } else {
            options.create_stream(TypedStream::Float64, TypedStream::MetricFloat64)?
        };
        Ok(Self { stream, bmu_distance: None })
    }

    /// Processes `x`, of shape `(n_features,)`, and returns the index of its BMU.
    fn step(slf: &Bound<Self>, x: &Bound<PyAny>) -> Result<usize> {
        // The conversion can run Python code and switch threads, so it precedes the mutable borrow.
        let is_float32 =
            matches!(slf.borrow().stream, TypedStream::Float32(_) | TypedStream::MetricFloat32(_));
        let x = align_array(if is_float32 {
            convert_to_float_array::<f32>("x", x)?
        } else {
            convert_to_float_array::<f64>("x", x)?
        })?;
        // A scalar is accepted as a step with one feature.
        if x.ndim() > 0 {
            get_shape::<1>("x", &x)?;
        }
        let this = &mut *slf.borrow_mut();
        let (bmu, distance) = match &mut this.stream {
            TypedStream::Float32(stream) => process_step(stream, &x),
            TypedStream::Float64(stream) => process_step(stream, &x),
            TypedStream::MetricFloat32(stream) => process_metric_step(stream, &x),
            TypedStream::MetricFloat64(stream) => process_metric_step(stream, &x),
        }?;
        this.bmu_distance = Some(distance);
        Ok(bmu)
    }

    /// Returns `(previous_bmu, position)`, which is `(None, 0)` at the start of a sequence.
    fn get_sequence_state(&self) -> (Option<usize>, usize) {
        let state = dispatch_stream!(&self.stream, stream => stream.get_sequence_state());
        (state.previous_bmu, state.position)
    }

    /// Sets the state that `get_sequence_state` returns.
    fn set_sequence_state(&mut self, previous_bmu: Option<usize>, position: usize) -> Result<()> {
        let state = core::SequenceState { previous_bmu, position };
        Ok(dispatch_stream!(&mut self.stream, stream => stream.set_sequence_state(state))?)
    }

    /// Returns the step counter and the current weights, or `None` if the stream does not train.
    fn get_training_state<'py>(
        &mut self,
        py: Python<'py>,
    ) -> Result<Option<(u64, TrainingResult<'py>)>> {
        dispatch_stream!(&mut self.stream, stream => {
            let Some((step_counter, &error_curve)) = stream.get_training_progress() else {
                return Ok(None);
            };
            Ok(Some((step_counter, export_training_result(py, stream.get_map(), &error_curve)?)))
        })
    }

    /// Returns the state of the Manhattan rule, which is empty for the default metric.
    fn get_step_scales(&self) -> Vec<f64> {
        match &self.stream {
            TypedStream::MetricFloat32(stream) => {
                stream.get_step_scales().iter().copied().map(f64::from).collect()
            }
            TypedStream::MetricFloat64(stream) => stream.get_step_scales().to_vec(),
            _ => Vec::new(),
        }
    }
}

struct StreamOptions<'a, 'py> {
    map: &'a Map<'py>,
    allow_missing: bool,
    /// The schedule and its first step.
    training: Option<(core::TrainingSchedule, u64)>,
    step_scales: Option<&'a Array<'py>>,
}

impl StreamOptions<'_, '_> {
    fn create_stream<T: Real + Element>(
        self,
        wrap_default: fn(core::Stream<T>) -> TypedStream,
        wrap_metric: fn(core::MetricStream<T>) -> TypedStream,
    ) -> Result<TypedStream> {
        let Self { map, allow_missing, training, step_scales } = self;
        if !map.has_default_metric() {
            let scales = step_scales.map(|array| borrow_array("step_scales", array)).transpose()?;
            let scales = scales.as_ref().map(|array| array.as_slice()).transpose()?;
            let map = map.to_metric_map()?;
            return Ok(wrap_metric(core::MetricStream::new(map, allow_missing, training, scales)?));
        }
        Ok(wrap_default(match training {
            Some((schedule, first_step)) => {
                core::Stream::for_training(map.to_core()?, allow_missing, schedule, first_step)?
            }
            None => core::Stream::for_inference(map.to_core()?, allow_missing)?,
        }))
    }
}

/// [`process_step`] with the distance of the metric, which is NaN if all active features are missing.
fn process_metric_step<T: Real + Element>(
    stream: &mut core::MetricStream<T>,
    x: &Array,
) -> Result<(usize, f64)> {
    let x = borrow_array("x", x)?;
    let values = x.as_slice()?;
    let bmu = stream.process_step(values)?;
    let metric = stream.get_metric();
    let is_empty =
        (0..values.len()).all(|index| values[index].is_nan() || !metric.is_active(index));
    Ok((bmu.index, if is_empty { f64::NAN } else { metric.compute_error(bmu.distance).into_f64() }))
}

/// Returns the BMU of `x`, and `sqrt(d)` at it, which is NaN if all features are missing.
fn process_step<T: Real + Element>(
    stream: &mut core::Stream<T>,
    x: &Array,
) -> Result<(usize, f64)> {
    let x = borrow_array("x", x)?;
    let values = x.as_slice()?;
    let bmu = stream.process_step(values)?;
    let is_empty = values.iter().all(|value| value.is_nan());
    Ok((bmu.index, if is_empty { f64::NAN } else { bmu.distance.sqrt().into_f64() }))
}
