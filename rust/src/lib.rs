//! Self-organizing maps (Kohonen maps) for tabular data, and Merge SOMs for time series.
//!
//! ```
//! use sensorimotor_core::*;
//!
//! let signal: Vec<f32> = (0..200).map(|t| (t as f32 / 5.0).sin()).collect();
//! let inputs = InputBatch::new("signal", &signal, 1, Some(&[0, 200]), false)?;
//!
//! let lattice = Lattice::new(4, 4, Topology::Rectangular, false)?;
//! let mut map = Map::new(lattice, &signal[..16], 1)?.with_context(&[0.0; 16], 0.3, 0.6)?;
//! let schedule = TrainingSchedule::new((0.3, 0.02), (2.0, 0.5), 4_000)?;
//! map.train_online(&inputs, &schedule, SamplingOptions::sequential(4_000), &mut ignore_progress)?;
//!
//! let mut distances = vec![0.0; 200];
//! map.run_inference(reducers::BmuDistances, &inputs, &mut distances, 1, &mut ignore_progress)?;
//! let quantization_error = distances.iter().sum::<f32>() / 200.0;
//! assert!(quantization_error < 0.3);
//! # Ok::<(), Error>(())
//! ```
//!
//! # Notation
//!
//! Equation numbers are those of Pospíchal, Farkaš, Pecháč and Malinovská, "Modeling
//! Self-organized Emergence of Perspective In/variant Mirror Neurons in a Robotic System".
//!
//! A *step* is one sample `s` of a sequence, and `q` is its context vector. Each unit has input
//! weights `w` and, in a Merge SOM, context weights `c`. The best matching unit (BMU) is the unit
//! with the minimum distance `d`, and `h` is the neighborhood function centered on the BMU.
//!
//! | Eq. | Definition | Source file |
//! |---|---|---|
//! | 1, 5 | `d = (1 - alpha) ‖s - w‖² + alpha ‖q - c‖²` | `metric/merge.rs` |
//! | 2 | `q = (1 - beta) w + beta c`, of the previous BMU | `codebook/context.rs` |
//! | 3, 4 | `w += rate h (s - w)` and `c += rate h (q - c)` | `codebook/update.rs` |
//! | 6 | `d = (1 - kappa) d_visual + kappa d_motor` | `training/mirror.rs` |
//! | 7 | `y = 1 / (1 + exp(k (d - mean(d))))` | `api/primitives.rs` |
//!
//! # Layers
//!
//! A module imports only from those before it: `simd`, `support`, `lattice`, `data`, `metric`,
//! `codebook`, `search`, `inference`, `training`, `features`, `api`.

#![warn(missing_docs)]

mod api;
mod codebook;
mod data;
pub mod features;
mod inference;
mod lattice;
mod metric;
mod search;
mod simd;
mod support;
mod training;

pub use api::{
    ChannelModel, MetricStream, ScoredWindow, ScorerState, Signal, Stream, WindowScorer, primitives,
};
pub use codebook::{InitialContext, Map, MetricMap, SearchOverride, SequenceState};
pub use data::{InputBatch, Inputs, SamplingOptions, SparseBatch, SparseMatrix, Window};
pub use fearless_simd::Level;
pub use inference::{MetricOutput, compute_u_matrix, reducers, run_sparse_inference};
pub use lattice::{Lattice, MAX_UNITS, MAX_WEIGHTS, Neighborhood, Topology};
pub use metric::{Metric, MetricKind};
pub use simd::{BmuMatch, Real};
pub use support::{Error, ProgressCallback, Result, ignore_progress};
pub use training::{Decay, ErrorCurve, MAX_STAGES, TrainingSchedule, batch, mirror};
