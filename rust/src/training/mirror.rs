//! Phase B of the mirror system, which trains area F5 to respond to visual input (Eq. 5 and 6).
//!
//! F5 is two Merge SOMs on one lattice. The motor map has fixed weights. The visual map's input is
//! the output of the STSp map, so it has one feature per STSp unit. For inference on that input,
//! see [`Map::run_one_hot_inference`].

use fearless_simd::{dispatch, prelude::*};

use super::driver::{train_in_chunks, train_steps};
use super::one_hot::OneHotTrainer;
use super::{ErrorCurve, OnlineTrainer, TrainingSchedule};
use crate::codebook::Map;
use crate::data::{InputBatch, SamplingOptions, StepSampler};
use crate::inference::{InferenceState, check_hot_indices};
use crate::metric::Lerp;
use crate::simd::{CacheLine, Real};
use crate::support::{Error, ProgressCallback, Result, allocate_zeroed, check_length};

/// The output of STSp at each step, which is the input of F5's visual map.
#[derive(Clone, Copy)]
pub enum VisualActivity<'a, T> {
    /// STSp's BMUs, of shape `(n_steps,)`. Each represents a one-hot vector.
    OneHot(&'a [usize]),
    /// The activation of every STSp unit, of shape `(n_steps, n_stsp_units)`.
    Dense(InputBatch<'a, T>),
}

/// Motor sequences, paired step by step with the visual activity that they cause.
pub struct MirrorPairs<'a, T: Real> {
    /// F5's motor map.
    pub motor_map: &'a Map<T>,
    /// Joint values, of shape `(n_steps, n_joints)`. They define the sequence boundaries.
    pub movements: InputBatch<'a, T>,
    /// STSp's output at the same steps.
    pub visual_activity: VisualActivity<'a, T>,
    /// The weight of the motor distance in Eq. 6, in `[0, 1]`.
    pub kappa: f64,
}

impl<T: Real> MirrorPairs<'_, T> {
    fn check_shapes(&self, visual_map: &Map<T>) -> Result<()> {
        let name = "visual_activity";
        self.motor_map.check_n_features("movements", self.movements.n_features)?;
        let n_visual_steps = match self.visual_activity {
            VisualActivity::OneHot(hot_indices) => {
                check_hot_indices(name, hot_indices, visual_map.n_features())?;
                hot_indices.len()
            }
            VisualActivity::Dense(activations) if activations.has_missing => {
                return Err(Error::invalid_parameter(name, "free of missing values", "NaN"));
            }
            VisualActivity::Dense(activations) => {
                visual_map.check_n_features(name, activations.n_features)?;
                activations.n_steps()
            }
        };
        check_length(name, n_visual_steps, self.movements.n_steps())?;
        let (expected, actual) = (self.motor_map.tiling.lattice, visual_map.tiling.lattice);
        (actual == expected).ok_or_else(|| {
            let expected = format!("on the lattice of motor_map, {expected:?}");
            Error::invalid_parameter("visual_map", expected, format!("{actual:?}"))
        })
    }
}

/// Trains `visual_map` online, and returns the errors per schedule stage.
///
/// Each BMU minimizes Eq. 6, `(1 - kappa) d_visual + kappa d_motor`.
pub fn train_visual_map<T: Real>(
    visual_map: &mut Map<T>,
    pairs: &MirrorPairs<T>,
    schedule: &TrainingSchedule,
    sampling: SamplingOptions,
    on_progress: &mut ProgressCallback,
) -> Result<ErrorCurve> {
    let kappa = Lerp::new("kappa", pairs.kappa)?;
    pairs.check_shapes(visual_map)?;
    // Eq. 6 combines the distances of the two maps tile by tile.
    visual_map.set_layout(pairs.motor_map.tiling.layout)?;
    let mut mirror_trainer = MirrorTrainer {
        pairs,
        kappa,
        motor_state: InferenceState::new(pairs.motor_map)?,
        motor_distances: allocate_zeroed(pairs.motor_map.tiling.n_tiles())?,
        visual_input: match pairs.visual_activity {
            VisualActivity::OneHot(hot_indices) => {
                VisualInput::OneHot(hot_indices, OneHotTrainer::detach_weights(visual_map)?)
            }
            VisualActivity::Dense(activations) => VisualInput::Dense(activations),
        },
    };
    let train_chunk = |map: &mut Map<T>,
                       trainer: &mut OnlineTrainer<T>,
                       sampler: &mut StepSampler,
                       max_steps: u64| {
        let n_steps = max_steps.min(map.estimate_steps_per_chunk() as u64);
        dispatch!(map.simd_level, simd => train_steps(
            trainer,
            sampler.sample_steps(n_steps),
            #[inline(always)]
            |trainer, step| mirror_trainer.train_step(simd, map, trainer, step),
        ));
        n_steps
    };
    let sequences = pairs.movements.sequences;
    let result =
        train_in_chunks(visual_map, sequences, schedule, sampling, on_progress, train_chunk);
    if let VisualInput::OneHot(_, one_hot_trainer) = mirror_trainer.visual_input {
        one_hot_trainer.restore_weights(visual_map);
    }
    result
}

/// A [`VisualActivity`] with the state that training on it needs.
enum VisualInput<'a, T: Real> {
    OneHot(&'a [usize], OneHotTrainer<T>),
    Dense(InputBatch<'a, T>),
}

/// The state that mirror training adds to an [`OnlineTrainer`].
struct MirrorTrainer<'a, T: Real> {
    pairs: &'a MirrorPairs<'a, T>,
    kappa: Lerp<T>,
    motor_state: InferenceState<T>,
    /// Shape `(n_tiles,)`.
    motor_distances: Vec<CacheLine<T>>,
    visual_input: VisualInput<'a, T>,
}

impl<T: Real> MirrorTrainer<'_, T> {
    #[inline(always)]
    fn train_step<S: Simd>(
        &mut self,
        simd: S,
        visual_map: &mut Map<T>,
        trainer: &mut OnlineTrainer<T>,
        step: usize,
    ) {
        let MirrorPairs { motor_map, movements, .. } = self.pairs;
        // The joint BMU determines the contexts of both maps.
        self.motor_state.sequence = trainer.sequence;
        let (joints, distances) = (movements.get_row(step), &mut self.motor_distances[..]);
        self.motor_state.evaluate_input(simd, motor_map, joints, movements.has_missing, distances);

        let (kappa, motor_distances) = (self.kappa, &*distances);
        // Eq. 6. Stable Rust accepts an attribute on a closure only in argument position.
        let add_motor_distances = std::convert::identity(
            #[inline(always)]
            |tile: usize, visual_distances: T::Vector<S>| {
                kappa.interpolate(visual_distances, motor_distances[tile].load(simd))
            },
        );
        match &mut self.visual_input {
            VisualInput::OneHot(hot_indices, one_hot_trainer) => {
                let hot_index = hot_indices[step];
                one_hot_trainer.train_step(
                    simd,
                    visual_map,
                    trainer,
                    hot_index,
                    add_motor_distances,
                );
            }
            VisualInput::Dense(activations) => {
                let input = activations.get_row(step);
                let bmu = trainer.update_and_find_bmu::<S, false>(
                    simd,
                    visual_map,
                    input,
                    add_motor_distances,
                );
                trainer.queue_update(visual_map, bmu, input, 1.0);
            }
        }
    }
}
