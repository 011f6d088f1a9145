//! The samples of a median update, read one feature at a time.

use super::Entry;
use crate::data::SparseMatrix;
use crate::lattice::MAX_UNITS;
use crate::simd::Real;
use crate::support::{Error, Result, check_index, check_length};

/// The dense rows that stay in the CPU cache while several of their features are read.
const ROWS_PER_BLOCK: usize = 128;

/// The values of the samples.
#[derive(Clone, Copy)]
pub enum SampleValues<'a, T> {
    /// Consecutive row-major chunks, in which NaN is a missing value.
    Dense(&'a [&'a [T]]),
    /// The transposed matrix, of shape `(n_features, n_samples)`.
    Sparse(SparseMatrix<'a, T>),
}

/// Samples and their BMUs, which the median needs in place of sums.
#[derive(Clone, Copy)]
pub struct AssignedSamples<'a, T> {
    /// Shape `(n_samples, n_features)`.
    pub values: SampleValues<'a, T>,
    /// Shape `(n_samples,)`.
    pub bmus: &'a [i64],
    /// Shape `(n_samples,)`.
    pub sample_weight: &'a [f64],
}

impl<T: Real> AssignedSamples<'_, T> {
    pub(super) fn check_shape(&self, n_units: usize, n_features: usize) -> Result<()> {
        let n_samples = self.bmus.len();
        check_index("n_samples", n_samples, u32::MAX as usize - MAX_UNITS)?;
        check_length("sample_weight", self.sample_weight.len(), n_samples)?;
        self.bmus.iter().try_for_each(|&bmu| check_index("bmus", bmu as usize, n_units))?;
        let has_shape = match self.values {
            SampleValues::Dense(chunks) => {
                chunks.iter().all(|chunk| chunk.len().is_multiple_of(n_features))
                    && chunks.iter().map(|chunk| chunk.len() / n_features).sum::<usize>()
                        == n_samples
            }
            SampleValues::Sparse(matrix) => {
                (matrix.n_rows(), matrix.n_columns) == (n_features, n_samples)
            }
        };
        let expected = format_args!("{n_samples} rows of {n_features} features");
        has_shape.ok_or_else(|| Error::invalid_parameter("values", expected, "another shape"))
    }

    /// Overwrites `columns` with the entries of the features from `first_feature` on.
    pub(super) fn collect_entries(
        &self,
        first_feature: usize,
        n_features: usize,
        columns: &mut [Vec<Entry<T>>],
    ) -> Result<()> {
        columns.iter_mut().for_each(Vec::clear);
        let chunks = match self.values {
            SampleValues::Dense(chunks) => chunks,
            SampleValues::Sparse(matrix) => {
                for (feature, column) in (first_feature..).zip(columns) {
                    let entries = matrix.iter_row(feature).filter(|(_, value)| !value.is_zero());
                    column.extend(entries.map(|(row, value)| (value, row as u32)));
                }
                return Ok(());
            }
        };
        columns.iter_mut().try_for_each(|column| column.try_reserve(self.bmus.len()))?;
        let (mut first_row, mut buffer) = (0, [(T::zero(), 0); ROWS_PER_BLOCK]);
        for block in chunks.iter().flat_map(|chunk| chunk.chunks(ROWS_PER_BLOCK * n_features)) {
            let n_rows = block.len() / n_features;
            for (feature, column) in (first_feature..).zip(&mut *columns) {
                let mut len = 0;
                for row in 0..n_rows {
                    // An unconditional store avoids a branch on each value.
                    let value = block[row * n_features + feature];
                    buffer[len % ROWS_PER_BLOCK] = (value, (first_row + row) as u32);
                    len += usize::from(!value.is_zero());
                }
                column.extend_from_slice(&buffer[..len]);
            }
            first_row += n_rows;
        }
        Ok(())
    }
}
