//! The grid of units, and the neighborhood functions on it.

mod neighborhood;
mod topology;

pub use neighborhood::Neighborhood;
pub(crate) use neighborhood::SeparableNeighborhood;
pub use topology::{Lattice, MAX_UNITS, MAX_WEIGHTS, Topology};
