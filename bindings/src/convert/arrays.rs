//! Borrowing, validation and creation of NumPy arrays.

use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use sensorimotor_core as core;

use super::error::Result;

pub type Array<'py> = Bound<'py, PyUntypedArray>;

/// Evaluates `$body` with `$T` as `f32` if that is the dtype of `$array`, and as `f64` otherwise.
macro_rules! dispatch_dtype {
    ($array:expr, $T:ident => $body:expr) => {
        if $array.is_instance_of::<numpy::PyArrayDyn<f32>>() {
            type $T = f32;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
}
pub(crate) use dispatch_dtype;

/// Raises `TypeError` unless `array` is C-contiguous with dtype `T`.
fn cast_array<'a, 'py, T: Element>(
    name: &str,
    array: &'a Array<'py>,
) -> Result<&'a Bound<'py, PyArrayDyn<T>>> {
    match array.cast::<PyArrayDyn<T>>() {
        Ok(typed_array) if array.is_c_contiguous() => Ok(typed_array),
        _ => {
            let (expected, actual) = (T::get_dtype(array.py()), array.dtype());
            let message = format!("{name} must be a C-ordered array of {expected}, got {actual}");
            Err(PyTypeError::new_err(message).into())
        }
    }
}

/// Converts an array-like to a C-contiguous array of `T`, calling Python only if it is not one.
pub fn convert_to_float_array<'py, T: Element>(
    name: &str,
    value: &Bound<'py, PyAny>,
) -> Result<Array<'py>> {
    if let Ok(array) = value.cast_exact::<PyUntypedArray>()
        && array.is_instance_of::<PyArrayDyn<T>>()
        && array.is_c_contiguous()
    {
        return Ok(array.clone());
    }
    let validation = value.py().import("sensorimotor._utils.validation")?;
    let arguments = (name, value, T::get_dtype(value.py()));
    let array = validation.call_method1("validate_float_array", arguments)?;
    Ok(array.cast_into().map_err(PyErr::from)?)
}

/// Returns `array`, or a copy if it is unaligned. An array that was unpickled in place from a
/// network buffer can start at any address.
pub fn align_array(array: Array<'_>) -> Result<Array<'_>> {
    if array.is_aligned() {
        return Ok(array);
    }
    Ok(array.call_method0("copy")?.cast_into().map_err(PyErr::from)?)
}

/// Borrows `array` for reading. An unaligned array is copied first.
pub fn borrow_array<'py, T: Element>(
    name: &str,
    array: &Array<'py>,
) -> Result<PyReadonlyArrayDyn<'py, T>> {
    Ok(cast_array(name, &align_array(array.clone())?)?.try_readonly()?)
}

/// Borrows `array` for writing. Raises `ValueError` if it is read-only or already borrowed.
pub fn borrow_array_mut<'py, T: Element>(
    name: &str,
    array: &Array<'py>,
) -> Result<PyReadwriteArrayDyn<'py, T>> {
    cast_array(name, array)?.try_readwrite().map_err(|_| {
        let message = format!("{name} must be writable, and share no memory with another argument");
        PyValueError::new_err(message).into()
    })
}

/// Returns the shape of `array`. Raises `ValueError` unless it has `NDIM` dimensions.
pub fn get_shape<const NDIM: usize>(name: &str, array: &Array) -> Result<[usize; NDIM]> {
    array.shape().try_into().map_err(|_| {
        core::Error::invalid_parameter(name, format!("{NDIM}-D"), format_shape(array.shape()))
            .into()
    })
}

/// Raises `ValueError` unless `array` has the shape `expected`.
pub fn check_shape(name: &str, array: &Array, expected: &[usize]) -> Result<()> {
    (array.shape() == expected).ok_or_else(|| {
        let expected = format!("of {}", format_shape(expected));
        core::Error::invalid_parameter(name, expected, format_shape(array.shape())).into()
    })
}

/// Formats `shape` like a Python tuple.
fn format_shape(shape: &[usize]) -> String {
    let lengths: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("shape ({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

/// Moves row-major `values` into an array of `shape`, without copying.
pub fn create_array<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    shape: &[usize],
) -> Result<Array<'py>> {
    let flat_array = values.into_pyarray(py);
    if let [_] = shape {
        return Ok(flat_array.as_untyped().clone());
    }
    Ok(flat_array.reshape(shape)?.as_untyped().clone())
}

/// Calls `numpy.zeros`, which raises `MemoryError` where rust-numpy would panic.
pub fn allocate_zeros<'py, T: Element>(py: Python<'py>, shape: &[usize]) -> Result<Array<'py>> {
    let array = py.import("numpy")?.call_method1("zeros", (shape, T::get_dtype(py)))?;
    Ok(array.cast_into().map_err(PyErr::from)?)
}
