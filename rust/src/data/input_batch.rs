//! Validated, borrowed input data.

use std::ops::Range;

use super::SequenceLayout;
use crate::simd::Real;
use crate::support::{Error, Result, check_length, check_rows, check_rows_parallel};

/// A validated row-major matrix of shape `(n_steps, n_features)`, optionally split into sequences.
#[derive(Clone, Copy)]
pub struct InputBatch<'a, T> {
    values: &'a [T],
    pub(crate) n_features: usize,
    pub(crate) sequences: SequenceLayout<'a>,
    /// Whether any value may be NaN.
    pub(crate) has_missing: bool,
    is_checked: bool,
    sample_weight: Option<&'a [f64]>,
}

impl<'a, T: Real> InputBatch<'a, T> {
    /// Validates and borrows `values`.
    ///
    /// - `name`: identifies the data in error messages.
    /// - `values`: row-major, of shape `(n_steps, n_features)`.
    /// - `sequence_offsets`: sequence `i` is rows `sequence_offsets[i]..sequence_offsets[i + 1]`.
    ///   If `None`, each row is an independent sample.
    /// - `allow_missing`: whether NaN is accepted. It is excluded from distances and updates.
    pub fn new(
        name: &str,
        values: &'a [T],
        n_features: usize,
        sequence_offsets: Option<&'a [usize]>,
        allow_missing: bool,
    ) -> Result<Self> {
        Self::new_parallel(name, values, n_features, sequence_offsets, allow_missing, 1)
    }

    /// [`Self::new`], with the values validated on `n_threads` threads.
    pub fn new_parallel(
        name: &str,
        values: &'a [T],
        n_features: usize,
        sequence_offsets: Option<&'a [usize]>,
        allow_missing: bool,
        n_threads: usize,
    ) -> Result<Self> {
        if n_features == 0 || !values.len().is_multiple_of(n_features) {
            let actual = format!("{} values in rows of {n_features}", values.len());
            return Err(Error::invalid_parameter(name, "rows of at least one feature", actual));
        }
        let sequences = SequenceLayout::new(name, sequence_offsets, values.len() / n_features)?;
        let add_sequence_index = |mut error| {
            if let Error::InvalidValue { sequence, row: Some(row), .. } = &mut error
                && sequence_offsets.is_some()
            {
                let sequence_index = sequences.find_sequence(*row);
                *sequence = Some(sequence_index);
                *row -= sequences.get_offset(sequence_index);
            }
            error
        };
        let has_missing = check_rows_parallel(name, values, n_features, allow_missing, n_threads)
            .map_err(add_sequence_index)?;
        Ok(Self {
            values,
            n_features,
            sequences,
            has_missing,
            is_checked: true,
            sample_weight: None,
        })
    }

    /// Sets weights of shape `(n_steps,)`. In training, a weight of `k` equals `k` repetitions.
    pub fn with_sample_weight(self, sample_weight: &'a [f64]) -> Result<Self> {
        check_sample_weight(sample_weight, self.n_steps())?;
        Ok(Self { sample_weight: Some(sample_weight), ..self })
    }

    /// The total number of steps in all sequences.
    pub fn n_steps(&self) -> usize {
        self.sequences.n_steps
    }

    /// The number of sequences.
    pub fn n_sequences(&self) -> usize {
        self.sequences.len()
    }

    /// Borrows independent rows whose reader must call [`Self::check_deferred_values`].
    pub(crate) fn new_unchecked(values: &'a [T], n_features: usize) -> Result<Self> {
        let sequences = SequenceLayout::new("values", None, values.len() / n_features)?;
        check_length("values", values.len(), sequences.n_steps * n_features)?;
        Ok(Self {
            values,
            n_features,
            sequences,
            has_missing: false,
            is_checked: false,
            sample_weight: None,
        })
    }

    /// Returns this batch with other validated `values` of the same shape. `adds_missing` is whether
    /// they have NaN where this batch has none.
    pub(crate) fn with_values(self, values: &'a [T], adds_missing: bool) -> Self {
        Self { values, has_missing: self.has_missing || adds_missing, ..self }
    }

    /// Validates some rows of a batch from [`Self::new_unchecked`]. Does nothing for other batches.
    pub(crate) fn check_deferred_values(&self, rows: &[T]) -> Result<()> {
        if !self.is_checked {
            check_rows("values", rows, self.n_features, false)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn get_rows(&self, steps: Range<usize>) -> &'a [T] {
        &self.values[steps.start * self.n_features..steps.end * self.n_features]
    }

    #[inline(always)]
    pub(crate) fn get_row(&self, step: usize) -> &'a [T] {
        self.get_rows(step..step + 1)
    }

    #[inline(always)]
    pub(crate) fn get_sample_weight(&self, step: usize) -> f64 {
        self.sample_weight.map_or(1.0, |weights| weights[step])
    }
}

/// Requires `n_steps` finite, non-negative weights.
pub(super) fn check_sample_weight(sample_weight: &[f64], n_steps: usize) -> Result<()> {
    let name = "sample_weight";
    check_length(name, sample_weight.len(), n_steps)?;
    let is_invalid = |weight: &&f64| !(weight.is_finite() && **weight >= 0.0);
    sample_weight.iter().find(is_invalid).map_or(Ok(()), |weight| {
        Err(Error::invalid_parameter(name, "finite and not negative", weight))
    })
}
