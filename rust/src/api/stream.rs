//! Inference or online training on a live signal, one step per call.

use fearless_simd::dispatch;

use crate::codebook::{Map, SequenceState};
use crate::inference::InferenceState;
use crate::simd::{BmuMatch, CacheLine, Real};
use crate::support::{Result, allocate_zeroed, check_index, check_vector};
use crate::training::{ErrorCurve, OnlineTrainer, TrainingSchedule};

/// A map and the recurrent state of one open-ended sequence.
pub struct Stream<T: Real> {
    map: Map<T>,
    mode: Mode<T>,
    allow_missing: bool,
}

enum Mode<T: Real> {
    Inference { state: InferenceState<T>, distances: Vec<CacheLine<T>> },
    Training(Box<OnlineTrainer<T>>),
}

impl<T: Real> Stream<T> {
    /// Creates a stream with fixed weights. Its BMUs equal those of [`Map::run_inference`].
    pub fn for_inference(map: Map<T>, allow_missing: bool) -> Result<Self> {
        let state = InferenceState::new(&map)?;
        let distances = allocate_zeroed(map.tiling.n_tiles())?;
        Ok(Self { map, mode: Mode::Inference { state, distances }, allow_missing })
    }

    /// Creates a stream that trains like [`Map::train_online`], from `first_step` of `schedule`.
    pub fn for_training(
        mut map: Map<T>,
        allow_missing: bool,
        schedule: TrainingSchedule,
        first_step: u64,
    ) -> Result<Self> {
        let trainer = OnlineTrainer::new(&mut map, schedule, first_step)?;
        Ok(Self { map, mode: Mode::Training(Box::new(trainer)), allow_missing })
    }

    /// Processes the next step `x`, of shape `(n_features,)`, and returns its BMU. On an error, the
    /// stream is unchanged.
    pub fn process_step(&mut self, x: &[T]) -> Result<BmuMatch<T>> {
        let map = &mut self.map;
        map.check_n_features("x", x.len())?;
        let has_missing = check_vector("x", x, self.allow_missing)?;
        Ok(match &mut self.mode {
            Mode::Inference { state, distances } => dispatch!(map.simd_level, simd => {
                let bmu = state.evaluate_input(simd, map, x, has_missing, distances);
                state.sequence.advance(bmu.index);
                bmu
            }),
            Mode::Training(trainer) => {
                // The pending update may contain NaN even if `x` does not.
                let bmu = if self.allow_missing {
                    dispatch!(map.simd_level, simd => {
                        trainer.train_step::<_, true>(simd, map, x, 1.0)
                    })
                } else {
                    dispatch!(map.simd_level, simd => {
                        trainer.train_step::<_, false>(simd, map, x, 1.0)
                    })
                };
                trainer.flush_weights_if_due(map);
                bmu
            }
        })
    }

    /// Returns the recurrent state.
    pub fn get_sequence_state(&self) -> SequenceState {
        match &self.mode {
            Mode::Inference { state, .. } => state.sequence,
            Mode::Training(trainer) => trainer.sequence,
        }
    }

    /// Sets the recurrent state. The default value starts a new sequence.
    pub fn set_sequence_state(&mut self, sequence: SequenceState) -> Result<()> {
        if let Some(bmu) = sequence.previous_bmu {
            check_index("winner", bmu, self.map.n_units())?;
        }
        match &mut self.mode {
            Mode::Inference { state, .. } => state.sequence = sequence,
            Mode::Training(trainer) => {
                // The trainer assumes that a pending update is centered on the previous BMU.
                if sequence.previous_bmu.is_some() {
                    trainer.flush_update(&mut self.map);
                }
                trainer.sequence = sequence;
            }
        }
        Ok(())
    }

    /// Returns the step counter and the errors so far, or `None` if the stream does not train.
    pub fn get_training_progress(&self) -> Option<(u64, &ErrorCurve)> {
        match &self.mode {
            Mode::Inference { .. } => None,
            Mode::Training(trainer) => Some((trainer.step_counter, &trainer.error_curve)),
        }
    }

    /// Applies any pending update, and returns the map.
    pub fn get_map(&mut self) -> &Map<T> {
        if let Mode::Training(trainer) = &mut self.mode {
            trainer.flush_update(&mut self.map);
            // Inference on the result of an earlier call may have cached stale distances.
            self.map.clear_context_cache();
        }
        &self.map
    }
}
