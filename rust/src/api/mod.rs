//! Step-by-step interfaces, for callers that run their own loop.

mod metric_stream;
pub mod primitives;
mod quantizer;
mod stream;
mod window_scorer;

pub use metric_stream::MetricStream;
pub use stream::Stream;
pub use window_scorer::{ChannelModel, ScoredWindow, ScorerState, Signal, WindowScorer};
