//! Conversion of errors to built-in Python exceptions.

use numpy::{AsSliceError, BorrowError};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sensorimotor_core as core;

/// A newtype of `PyErr`, so that `?` can convert the errors of the core crate too.
pub struct Error(PyErr);

pub type Result<T> = std::result::Result<T, Error>;

impl From<core::Error> for Error {
    fn from(error: core::Error) -> Self {
        use core::Error::*;
        let message = error.to_string();
        Self(match error {
            InvalidParameter { .. } | InvalidValue { .. } => PyValueError::new_err(message),
            MapTooLarge { .. } | OutOfMemory(_) => PyMemoryError::new_err(message),
            Interrupted => PyRuntimeError::new_err(message),
        })
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<AsSliceError> for Error {
    fn from(error: AsSliceError) -> Self {
        Self(error.into())
    }
}

impl From<BorrowError> for Error {
    fn from(error: BorrowError) -> Self {
        Self(error.into())
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}
