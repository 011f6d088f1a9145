//! SciPy's CSR arrays, and batches whose values may be one.

use numpy::prelude::*;
use numpy::{Element, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use sensorimotor_core::{self as core, Real};

use super::arrays::{Array, borrow_array};
use super::error::Result;
use super::input_batch::{InputBatch, add_start_index};

/// The attributes of a `csr_array` with sorted indices and no duplicates.
#[derive(FromPyObject)]
pub struct CsrArray<'py> {
    pub data: Array<'py>,
    indices: Array<'py>,
    indptr: Array<'py>,
    pub shape: (usize, usize),
}

/// Holds the borrows of the arrays of a [`CsrArray`] while the core reads them.
pub struct BorrowedCsr<'py, T: Element> {
    values: PyReadonlyArrayDyn<'py, T>,
    columns: PyReadonlyArrayDyn<'py, i32>,
    row_offsets: PyReadonlyArrayDyn<'py, i64>,
    n_columns: usize,
}

impl<'py> CsrArray<'py> {
    pub fn borrow_arrays<T: Element>(&self, name: &str) -> Result<BorrowedCsr<'py, T>> {
        Ok(BorrowedCsr {
            values: borrow_array(name, &self.data)?,
            columns: borrow_indices("indices", &self.indices)?,
            row_offsets: borrow_indices("indptr", &self.indptr)?,
            n_columns: self.shape.1,
        })
    }
}

/// SciPy chooses the index dtype of each result, so this converts it where necessary.
fn borrow_indices<'py, I: Element>(
    name: &str,
    indices: &Array<'py>,
) -> Result<PyReadonlyArrayDyn<'py, I>> {
    let py = indices.py();
    let array =
        py.import("numpy")?.call_method1("ascontiguousarray", (indices, I::get_dtype(py)))?;
    borrow_array(name, &array.cast_into().map_err(PyErr::from)?)
}

impl<T: Element + Copy> BorrowedCsr<'_, T> {
    pub fn to_core(&self) -> Result<core::SparseMatrix<'_, T>> {
        let (columns, row_offsets) = (self.columns.as_slice()?, self.row_offsets.as_slice()?);
        Ok(core::SparseMatrix::new(self.values.as_slice()?, columns, row_offsets, self.n_columns)?)
    }
}

/// An `InputBatch` named tuple whose values are a [`CsrArray`].
#[derive(FromPyObject)]
pub struct SparseBatch<'py> {
    name: String,
    pub values: CsrArray<'py>,
    sample_weight: Option<Array<'py>>,
    start_index: usize,
}

impl SparseBatch<'_> {
    /// Validates the batch, and passes it to `task`.
    pub fn with_core<T: Real + Element, R>(
        &self,
        task: impl FnOnce(core::SparseBatch<T>) -> Result<R>,
    ) -> Result<R> {
        let values = self.values.borrow_arrays(&self.name)?;
        let weights = self.sample_weight.as_ref();
        let weights = weights.map(|array| borrow_array("sample_weight", array)).transpose()?;
        let weights = weights.as_ref().map(|array| array.as_slice()).transpose()?;
        let batch = core::SparseBatch::new(&self.name, values.to_core()?, weights);
        task(batch.map_err(|error| add_start_index(error, self.start_index))?)
    }
}

/// An `InputBatch` named tuple in either format.
#[derive(FromPyObject)]
pub enum Inputs<'py> {
    Dense(InputBatch<'py>),
    Sparse(SparseBatch<'py>),
}

impl Inputs<'_> {
    /// Returns the number of steps, before any validation.
    pub fn count_steps(&self) -> usize {
        match self {
            Self::Dense(batch) => batch.values.shape().first().copied().unwrap_or(0),
            Self::Sparse(batch) => batch.values.shape.0,
        }
    }

    /// Validates the batch on `n_threads` threads, and passes it to `task`.
    pub fn with_core<T: Real + Element, R>(
        &self,
        n_threads: usize,
        task: impl FnOnce(core::Inputs<T>) -> Result<R>,
    ) -> Result<R> {
        match self {
            Self::Dense(batch) => {
                task(core::Inputs::Dense(batch.borrow_arrays()?.to_core_parallel(n_threads)?))
            }
            Self::Sparse(batch) => batch.with_core(|batch| task(core::Inputs::Sparse(batch))),
        }
    }
}
