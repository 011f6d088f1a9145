//! The crate's error type.

use std::collections::TryReserveError;

/// The reason that a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A parameter is out of range or has the wrong shape.
    #[error("{name} must be {expected}, got {actual}")]
    InvalidParameter {
        /// The name of the parameter.
        name: String,
        /// The constraint that it violates.
        expected: String,
        /// Its value.
        actual: String,
    },
    /// An array contains NaN, infinity, or a value whose square would overflow.
    #[error(
        "{name} has {} at {}{}",
        format_value(*.value),
        format_location(*.sequence, *.row, *.column),
        format_hint(*.value)
    )]
    InvalidValue {
        /// The name of the array.
        name: String,
        /// The first invalid value.
        value: f64,
        /// The index of its sequence, if the array is split into sequences.
        sequence: Option<usize>,
        /// The index of its row, relative to `sequence` if there is one. `None` for a vector.
        row: Option<usize>,
        /// Its index within the row.
        column: usize,
    },
    /// A map exceeds `MAX_UNITS` or `MAX_WEIGHTS`.
    #[error("shape ({rows}, {cols}) is too large for memory: {reason}")]
    MapTooLarge {
        /// The number of lattice rows.
        rows: usize,
        /// The number of lattice columns.
        cols: usize,
        /// The limit that is exceeded.
        reason: String,
    },
    /// An allocation failed.
    #[error("not enough memory for a map of this shape")]
    OutOfMemory(#[from] TryReserveError),
    /// The progress callback returned `ControlFlow::Break`.
    #[error("interrupted by the progress callback")]
    Interrupted,
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Creates the error "`name` must be `expected`, got `actual`".
    pub fn invalid_parameter(name: &str, expected: impl ToString, actual: impl ToString) -> Self {
        Self::InvalidParameter {
            name: name.into(),
            expected: expected.to_string(),
            actual: actual.to_string(),
        }
    }
}

fn format_value(value: f64) -> String {
    match value {
        _ if value.is_nan() => "NaN".into(),
        _ if value.is_infinite() => "infinity".into(),
        _ => format!("{value:.3e}"),
    }
}

fn format_location(sequence: Option<usize>, row: Option<usize>, column: usize) -> String {
    match (sequence, row) {
        (Some(sequence), Some(row)) => format!("sequence {sequence}, step {row}, feature {column}"),
        (None, Some(row)) => format!("row {row}, feature {column}"),
        (_, None) => format!("index {column}"),
    }
}

fn format_hint(value: f64) -> &'static str {
    if value.is_finite() {
        ", which is so large that squared distances would overflow; rescale it"
    } else {
        ""
    }
}
