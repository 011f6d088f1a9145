"""Validation and conversion of arguments.

Each `validate_*` function takes the parameter's `name`, which its error message cites, and returns
the value as the type that the native module accepts.
"""

import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

type FloatArray = NDArray[np.floating[Any]]
type BoolArray = NDArray[np.bool_]
type IndexArray = NDArray[np.int64]
type RandomStateLike = int | np.random.Generator | np.random.RandomState | None

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def get_float_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the computation dtype for input of `dtype`: float32 for float32, else float64."""
    return _FLOAT32 if dtype.type is np.float32 else _FLOAT64


def has_mask(value: object) -> bool:
    """Return whether `value` is a masked array, or a list with masked rows."""
    items = value if isinstance(value, Sequence) else [value]
    return any(issubclass(cls, np.ma.MaskedArray) for cls in set(map(type, items)))


def validate_float_array(name: str, value: object, dtype: DTypeLike | None = None) -> FloatArray:
    """Return `value` as an aligned, C-contiguous float array, copying only if necessary.

    Masked entries become NaN. `dtype=None` selects the dtype with `get_float_dtype`.
    """
    # Fast path: the kernels validate several arrays per training step.
    if type(value) is np.ndarray:
        actual, flags = value.dtype, value.flags
        if dtype is None:
            has_dtype = actual is _FLOAT64 or actual is _FLOAT32
        else:
            has_dtype = actual is dtype or actual == dtype
        if has_dtype and flags.c_contiguous and flags.aligned:
            return value
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise ValueError(f"its dtype is {array.dtype}")
        if has_mask(value):
            masked: Any = list(value) if isinstance(value, Sequence) else value
            array = np.where(np.ma.getmaskarray(np.ma.asanyarray(masked)), np.nan, array)
        # A float32 overflow becomes infinity, which the caller reports with its index.
        with np.errstate(over="ignore"):
            return np.require(
                array, get_float_dtype(array.dtype) if dtype is None else dtype, ["C", "A"]
            )
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error


def validate_finite_array(name: str, value: object, width: int) -> FloatArray:
    """Return `value` as a finite float64 array of shape `(..., width)`."""
    array = validate_float_array(name, value, _FLOAT64)
    if array.shape[-1:] != (width,):
        raise ValueError(f"{name} must have {width} values on its last axis, got {array.shape}")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} must be finite, got {array[tuple(index)]} at index {index}")
    return array


def validate_number(name: str, value: object) -> float:
    """Return a real number as a `float`."""
    if type(value) is float or isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"{name} must be a number, got {value!r}")


def validate_integer(name: str, value: Any, min_value: int = 1, max_value: int = 2**62) -> int:
    """Return an integer in the closed range `[min_value, max_value]` as an `int`."""
    if type(value) is int and min_value <= value <= max_value:
        return value
    try:
        integer = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if not min_value <= integer <= max_value:
        bound = f"at least {min_value}" if integer < min_value else f"at most {max_value}"
        raise ValueError(f"{name} must be {bound}, got {integer}")
    return integer


def validate_bool(name: str, value: object) -> bool:
    """Return a Python or NumPy boolean as a `bool`."""
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {value!r}")


def validate_string(name: str, value: object) -> str:
    """Return `value`, which must be a string."""
    if isinstance(value, str):
        return value
    raise TypeError(f"{name} must be a string, got {value!r}")


def validate_choice[T](name: str, value: T, choices: Collection[str]) -> T:
    """Return `value`, which must be one of `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}")


def validate_shape(value: Any, name: str = "shape") -> tuple[int, int]:
    """Return a lattice shape as `(rows, cols)`, both positive."""
    try:
        rows, cols = value
    except TypeError, ValueError:
        raise ValueError(f"{name} must be a pair (rows, cols), got {value!r}") from None
    return validate_integer(name, rows), validate_integer(name, cols)


def validate_endpoints(name: str, value: Any) -> tuple[float, float]:
    """Return a schedule's `(first, last)` values. A scalar is a constant schedule."""
    try:
        first, last = (value, value) if isinstance(value, numbers.Real) else value
    except TypeError, ValueError:
        raise ValueError(f"{name} must be a number or (first, last), got {value!r}") from None
    return validate_number(name, first), validate_number(name, last)


def create_rng(random_state: RandomStateLike) -> np.random.Generator:
    """Return a generator for `random_state`. `None` does not use NumPy's global state."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(
        validate_integer("random_state", random_state, min_value=0, max_value=2**128)
    )


def validate_weights(name: str, value: Any, length: int, index_name: str) -> FloatArray:
    """Return `length` finite, non-negative float64 weights. An error cites `index_name`."""
    weights = validate_float_array(name, value, np.float64)
    if weights.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), got {weights.shape}")
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise ValueError(
            f"{name} must be finite and non-negative, got {weights[index]} at {index_name} {index}"
        )
    return weights
