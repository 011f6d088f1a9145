//! Validation of arrays: no infinity, no unexpected NaN, and no overflow in squared distances.

use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::{Level, dispatch};

use super::{Error, ProgressCallback, Result, ignore_progress, run_jobs};
use crate::simd::Real;

/// The number of values whose scan amortizes the start of a thread.
const VALUES_PER_JOB: usize = 1 << 18;

/// Returns the largest magnitude at which a squared distance over `n_features` stays finite.
pub(crate) fn compute_max_magnitude<T: Real>(n_features: usize) -> T {
    (T::max_value() / T::from_f64(16.0 * n_features as f64)).sqrt()
}

/// Returns whether any value is NaN, and whether any exceeds `max_magnitude`.
fn scan_values<T: Real>(values: &[T], max_magnitude: T) -> (bool, bool) {
    // An early exit would prevent auto-vectorization.
    dispatch!(Level::new(), _simd => {
        if values.iter().fold(true, |in_range, value| in_range & (value.abs() <= max_magnitude)) {
            return (false, false);
        }
        values.iter().fold((false, false), |(has_nan, has_large), value| {
            (has_nan | value.is_nan(), has_large | (value.abs() > max_magnitude))
        })
    })
}

/// Validates row-major `values` of shape `(n_rows, n_features)`, and returns whether any is NaN.
///
/// Rejects infinities, magnitudes that would overflow and, unless `allow_missing`, NaN.
pub(crate) fn check_rows<T: Real>(
    name: &str,
    values: &[T],
    n_features: usize,
    allow_missing: bool,
) -> Result<bool> {
    let max_magnitude = compute_max_magnitude::<T>(n_features);
    let (has_nan, has_large) = scan_values(values, max_magnitude);
    if !has_large && (allow_missing || !has_nan) {
        return Ok(has_nan);
    }
    let is_invalid = |value: &T| value.abs() > max_magnitude || (value.is_nan() && !allow_missing);
    values.iter().position(is_invalid).map_or(Ok(has_nan), |index| {
        Err(Error::InvalidValue {
            name: name.into(),
            value: values[index].into_f64(),
            sequence: None,
            row: Some(index / n_features),
            column: index % n_features,
        })
    })
}

/// [`check_rows`] on `n_threads` threads. If any value is invalid, it falls back to the serial
/// scan, so that an error always reports the first one.
pub(crate) fn check_rows_parallel<T: Real>(
    name: &str,
    values: &[T],
    n_features: usize,
    allow_missing: bool,
    n_threads: usize,
) -> Result<bool> {
    let has_nan = AtomicBool::new(false);
    let check_chunk = |chunk, _: &mut ProgressCallback| {
        has_nan.fetch_or(check_rows(name, chunk, n_features, allow_missing)?, Ordering::Relaxed);
        Ok(())
    };
    let chunks = values.chunks(VALUES_PER_JOB).collect();
    match run_jobs(chunks, n_threads, &mut ignore_progress, &check_chunk) {
        Ok(()) => Ok(has_nan.into_inner()),
        Err(_) => check_rows(name, values, n_features, allow_missing),
    }
}

/// [`check_rows`] for a single vector.
pub(crate) fn check_vector<T: Real>(name: &str, values: &[T], allow_missing: bool) -> Result<bool> {
    check_rows(name, values, values.len(), allow_missing).map_err(|mut error| {
        if let Error::InvalidValue { row, .. } = &mut error {
            *row = None;
        }
        error
    })
}

/// Rejects NaN and infinities only, for values that are never squared.
pub(crate) fn check_finite<T: Real>(name: &str, values: &[T]) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        None => Ok(()),
        Some(column) => Err(Error::InvalidValue {
            name: name.into(),
            value: values[column].into_f64(),
            sequence: None,
            row: None,
            column,
        }),
    }
}
