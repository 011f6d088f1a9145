//! A map's weights in the tiled layout, the context rule (Eq. 2) and the update rule (Eq. 3, 4).

mod context;
mod context_cache;
mod initial_context;
mod map;
mod metric_map;
mod one_hot;
mod storage;
mod subnormals;
mod tiling;
mod update;

pub use context::SequenceState;
pub(crate) use context::{ContextRule, MergeContext};
use context_cache::ContextCache;
pub use initial_context::InitialContext;
pub use map::{Map, SearchOverride};
pub use metric_map::MetricMap;
pub(crate) use one_hot::OneHotScaling;
pub(crate) use storage::Codebook;
pub(crate) use subnormals::{FLUSH_INTERVAL, flush_weights};
pub(crate) use tiling::{Layout, TILE_COLS, Tiling, UnitLocation};
pub(crate) use update::{get_min_step_size, update_weight, update_weights};
