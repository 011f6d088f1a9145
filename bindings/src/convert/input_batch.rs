//! The `InputBatch` named tuple, whose arrays the core reads without copying.

use numpy::prelude::*;
use numpy::{Element, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use sensorimotor_core::{self as core, Real};

use super::arrays::{Array, borrow_array, get_shape};
use super::error::Result;

#[derive(FromPyObject)]
pub struct InputBatch<'py> {
    name: String,
    /// Shape `(n_steps, n_features)`.
    pub values: Array<'py>,
    sequence_offsets: Option<Array<'py>>,
    pub allow_missing: bool,
    sample_weight: Option<Array<'py>>,
    /// The index of this chunk's first row or sequence in the whole data set, for error messages.
    start_index: usize,
}

/// Holds the borrows of the arrays of an [`InputBatch`] while the core reads them.
pub struct BorrowedBatch<'a, 'py, T: Element> {
    batch: &'a InputBatch<'py>,
    values: PyReadonlyArrayDyn<'py, T>,
    sequence_offsets: Option<PyReadonlyArrayDyn<'py, usize>>,
    sample_weight: Option<PyReadonlyArrayDyn<'py, f64>>,
}

impl<'py> InputBatch<'py> {
    pub fn borrow_arrays<T: Element>(&self) -> Result<BorrowedBatch<'_, 'py, T>> {
        let (offsets, weights) = (self.sequence_offsets.as_ref(), self.sample_weight.as_ref());
        Ok(BorrowedBatch {
            batch: self,
            values: borrow_array(&self.name, &self.values)?,
            sequence_offsets: offsets
                .map(|array| borrow_array("sequence_offsets", array))
                .transpose()?,
            sample_weight: weights.map(|array| borrow_array("sample_weight", array)).transpose()?,
        })
    }
}

impl<T: Real + Element> BorrowedBatch<'_, '_, T> {
    /// Returns the number of steps, or of sequences if `per_sequence`, before any validation.
    pub fn count_rows(&self, per_sequence: bool) -> usize {
        match &self.sequence_offsets {
            Some(offsets) if per_sequence => offsets.len().saturating_sub(1),
            _ => self.values.shape().first().copied().unwrap_or(0),
        }
    }

    /// Returns the unvalidated values if they are independent rows of `n_features`.
    pub fn get_plain_rows(&self, n_features: usize) -> Option<&[T]> {
        let shape = [self.count_rows(false).max(1), n_features];
        let is_plain = self.values.shape() == shape && self.sequence_offsets.is_none();
        self.values.as_slice().ok().filter(|_| is_plain)
    }

    pub fn to_core(&self) -> Result<core::InputBatch<'_, T>> {
        self.to_core_parallel(1)
    }

    /// [`Self::to_core`], with the values validated on `n_threads` threads.
    pub fn to_core_parallel(&self, n_threads: usize) -> Result<core::InputBatch<'_, T>> {
        let InputBatch { name, values, allow_missing, start_index, .. } = self.batch;
        let [_, n_features] = get_shape(name, values)?;
        let offsets = self.sequence_offsets.as_ref().map(|array| array.as_slice()).transpose()?;
        let values = self.values.as_slice()?;
        let inputs = core::InputBatch::new_parallel(
            name,
            values,
            n_features,
            offsets,
            *allow_missing,
            n_threads,
        )
        .map_err(|error| add_start_index(error, *start_index))?;
        match &self.sample_weight {
            Some(weights) => Ok(inputs.with_sample_weight(weights.as_slice()?)?),
            None => Ok(inputs),
        }
    }
}

/// Makes the index in `error` refer to the whole data set, in which a chunk starts at `start_index`.
pub fn add_start_index(mut error: core::Error, start_index: usize) -> core::Error {
    if let core::Error::InvalidValue { sequence, row: Some(row), .. } = &mut error {
        *sequence.as_mut().unwrap_or(row) += start_index;
    }
    error
}
