//! Validation of scalar parameters. Each error reports the parameter's `name` and its value.

use super::{Error, Result};

/// Requires `0 <= value <= 1`.
pub(crate) fn check_fraction(name: &str, value: f64) -> Result<()> {
    (0.0..=1.0)
        .contains(&value)
        .ok_or_else(|| Error::invalid_parameter(name, "between 0 and 1", value))
}

/// Requires `0 < value < infinity`.
pub(crate) fn check_positive(name: &str, value: f64) -> Result<()> {
    (value > 0.0 && value.is_finite())
        .ok_or_else(|| Error::invalid_parameter(name, "positive and finite", value))
}

/// Requires `actual == expected`, for the length of an array.
pub(crate) fn check_length(name: &str, actual: usize, expected: usize) -> Result<()> {
    (actual == expected)
        .ok_or_else(|| Error::invalid_parameter(name, format!("of length {expected}"), actual))
}

/// Requires `index < count`.
pub(crate) fn check_index(name: &str, index: usize, count: usize) -> Result<()> {
    (index < count).ok_or_else(|| Error::invalid_parameter(name, format!("below {count}"), index))
}

/// Returns the entry of `choices` whose key is `value`, or an error that lists the keys.
pub(crate) fn parse_choice<C: Copy>(name: &str, value: &str, choices: &[(&str, C)]) -> Result<C> {
    let entry = choices.iter().find(|(key, _)| *key == value);
    entry.map(|&(_, choice)| choice).ok_or_else(|| {
        let keys: Vec<_> = choices.iter().map(|(key, _)| format!("'{key}'")).collect();
        Error::invalid_parameter(name, keys.join(" or "), format!("'{value}'"))
    })
}
