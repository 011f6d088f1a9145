//! [`Stream`](super::Stream) for a [`MetricMap`].

use crate::codebook::{Map, MetricMap, SequenceState};
use crate::metric::Metric;
use crate::simd::{BmuMatch, Real};
use crate::support::{Result, check_index, check_vector};
use crate::training::{ErrorCurve, MetricStepper, OnlineTrainer, TrainingSchedule};

/// A map with any metric, and the recurrent state of one open-ended sequence.
pub struct MetricStream<T: Real> {
    map: Map<T>,
    stepper: MetricStepper<T>,
    trainer: Option<Box<OnlineTrainer<T>>>,
    sequence: SequenceState,
    allow_missing: bool,
}

impl<T: Real> MetricStream<T> {
    /// Creates a stream. Given a schedule and its first step, it trains like
    /// [`MetricMap::train_online`].
    pub fn new(
        map: MetricMap<T>,
        allow_missing: bool,
        training: Option<(TrainingSchedule, u64)>,
        step_scales: Option<&[T]>,
    ) -> Result<Self> {
        let (stepper, mut map) = MetricStepper::new(map, step_scales)?;
        let create_trainer = |(schedule, first_step)| {
            OnlineTrainer::new(&mut map, schedule, first_step).map(Box::new)
        };
        let trainer = training.map(create_trainer).transpose()?;
        Ok(Self { map, stepper, trainer, sequence: SequenceState::default(), allow_missing })
    }

    /// Processes the next step `x`, of shape `(n_features,)`, and returns its BMU. On an error, the
    /// stream is unchanged.
    pub fn process_step(&mut self, x: &[T]) -> Result<BmuMatch<T>> {
        self.map.check_n_features("x", x.len())?;
        check_vector("x", x, self.allow_missing)?;
        let bmu = match &mut self.trainer {
            None => self.stepper.find_bmu(&self.map, self.sequence, x)?,
            Some(trainer) => {
                trainer.sequence = self.sequence;
                let bmu = self.stepper.train_step(&mut self.map, trainer, x, 1.0)?;
                trainer.flush_weights_if_due(&mut self.map);
                bmu
            }
        };
        self.sequence.advance(bmu.index);
        Ok(bmu)
    }

    /// Returns the recurrent state.
    pub fn get_sequence_state(&self) -> SequenceState {
        self.sequence
    }

    /// Sets the recurrent state. The default value starts a new sequence.
    pub fn set_sequence_state(&mut self, sequence: SequenceState) -> Result<()> {
        if let Some(bmu) = sequence.previous_bmu {
            check_index("winner", bmu, self.map.n_units())?;
        }
        self.sequence = sequence;
        Ok(())
    }

    /// Returns the step counter and the errors so far, or `None` if the stream does not train.
    pub fn get_training_progress(&self) -> Option<(u64, &ErrorCurve)> {
        self.trainer.as_ref().map(|trainer| (trainer.step_counter, &trainer.error_curve))
    }

    /// Returns the weights, in the data's coordinates.
    pub fn get_map(&self) -> &Map<T> {
        &self.map
    }

    /// Returns the metric.
    pub fn get_metric(&self) -> &Metric<T> {
        &self.stepper.metric
    }

    /// Returns the state of the Manhattan rule.
    pub fn get_step_scales(&self) -> &[T] {
        &self.stepper.step_scales
    }
}
