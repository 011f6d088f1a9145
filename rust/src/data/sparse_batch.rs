//! Validated, borrowed rows in the compressed sparse row (CSR) format.

use super::input_batch::check_sample_weight;
use super::{InputBatch, SequenceLayout};
use crate::simd::Real;
use crate::support::{Error, Result, check_length, compute_max_magnitude};

/// A CSR matrix whose column indices increase strictly within each row.
#[derive(Clone, Copy)]
pub struct SparseMatrix<'a, T> {
    values: &'a [T],
    columns: &'a [i32],
    row_offsets: &'a [i64],
    pub(crate) n_columns: usize,
}

impl<'a, T: Copy> SparseMatrix<'a, T> {
    /// Validates the structure. Row `i` is the range `row_offsets[i]..row_offsets[i + 1]` of
    /// `values` and `columns`.
    pub fn new(
        values: &'a [T],
        columns: &'a [i32],
        row_offsets: &'a [i64],
        n_columns: usize,
    ) -> Result<Self> {
        check_length("indices", columns.len(), values.len())?;
        let bounds = (row_offsets.first(), row_offsets.last());
        if bounds != (Some(&0), Some(&(values.len() as i64))) || !row_offsets.is_sorted() {
            let expected = format!("non-decreasing from 0 to {}", values.len());
            return Err(Error::invalid_parameter("indptr", expected, "other offsets"));
        }
        let matrix = Self { values, columns, row_offsets, n_columns };
        let is_invalid = |&row: &usize| {
            let (columns, _) = matrix.get_row(row);
            // An early exit would prevent auto-vectorization.
            !columns.array_windows().fold(true, |is_sorted, [a, b]| is_sorted & (a < b))
                || columns.first().is_some_and(|&first| first < 0)
                || columns.last().is_some_and(|&last| last as usize >= n_columns)
        };
        (0..matrix.n_rows()).find(is_invalid).map_or(Ok(matrix), |row| {
            let expected = format!("strictly increasing and from 0 to below {n_columns}");
            Err(Error::invalid_parameter("indices", expected, format!("others in row {row}")))
        })
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.row_offsets.len() - 1
    }

    /// The number of stored values.
    pub(crate) fn n_entries(&self) -> usize {
        self.values.len()
    }

    /// Returns the columns and the values of `row`.
    #[inline(always)]
    pub(crate) fn get_row(&self, row: usize) -> (&'a [i32], &'a [T]) {
        let range = self.row_offsets[row] as usize..self.row_offsets[row + 1] as usize;
        (&self.columns[range.clone()], &self.values[range])
    }

    /// Returns the columns of `row` and of all later rows.
    #[inline(always)]
    pub(crate) fn get_columns_from(&self, row: usize) -> &'a [i32] {
        &self.columns[self.row_offsets[row] as usize..]
    }

    /// Yields `(column, value)` for each stored value of `row`.
    #[inline(always)]
    pub(crate) fn iter_row(&self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone {
        let (columns, values) = self.get_row(row);
        columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }
}

/// Independent sparse rows without missing values.
#[derive(Clone, Copy)]
pub struct SparseBatch<'a, T> {
    pub(crate) matrix: SparseMatrix<'a, T>,
    sequences: SequenceLayout<'a>,
    sample_weight: Option<&'a [f64]>,
}

impl<'a, T: Real> SparseBatch<'a, T> {
    /// Validates the values of `matrix` as [`InputBatch::new`] does.
    pub fn new(
        name: &str,
        matrix: SparseMatrix<'a, T>,
        sample_weight: Option<&'a [f64]>,
    ) -> Result<Self> {
        let sequences = SequenceLayout::new(name, None, matrix.n_rows())?;
        if let Some(sample_weight) = sample_weight {
            check_sample_weight(sample_weight, matrix.n_rows())?;
        }
        let limit: T = compute_max_magnitude(matrix.n_columns);
        let is_valid = |value: &T| value.abs() <= limit;
        if !matrix.values.iter().fold(true, |all_valid, value| all_valid & is_valid(value)) {
            let index = matrix.values.iter().take_while(|value| is_valid(value)).count();
            return Err(Error::InvalidValue {
                name: name.into(),
                value: matrix.values[index].into_f64(),
                sequence: None,
                row: Some(matrix.row_offsets.partition_point(|&start| start <= index as i64) - 1),
                column: matrix.columns[index] as usize,
            });
        }
        Ok(Self { matrix, sequences, sample_weight })
    }

    #[inline(always)]
    pub(crate) fn get_sample_weight(&self, row: usize) -> f64 {
        self.sample_weight.map_or(1.0, |weights| weights[row])
    }
}

/// Validated input in either format.
#[derive(Clone, Copy)]
pub enum Inputs<'a, T> {
    /// Row-major rows or sequences.
    Dense(InputBatch<'a, T>),
    /// CSR rows.
    Sparse(SparseBatch<'a, T>),
}

impl<'a, T: Real> Inputs<'a, T> {
    pub(crate) fn n_features(&self) -> usize {
        match self {
            Self::Dense(batch) => batch.n_features,
            Self::Sparse(batch) => batch.matrix.n_columns,
        }
    }

    pub(crate) fn get_sequences(&self) -> SequenceLayout<'a> {
        match self {
            Self::Dense(batch) => batch.sequences,
            Self::Sparse(batch) => batch.sequences,
        }
    }

    /// Returns the values and the sample weight of `step`. A sparse row is expanded in `buffer`.
    pub(crate) fn load_row<'b>(&'b self, step: usize, buffer: &'b mut [T]) -> (&'b [T], f64) {
        match self {
            Self::Dense(batch) => (batch.get_row(step), batch.get_sample_weight(step)),
            Self::Sparse(batch) => {
                buffer.fill(T::zero());
                batch.matrix.iter_row(step).for_each(|(feature, value)| buffer[feature] = value);
                (buffer, batch.get_sample_weight(step))
            }
        }
    }
}
