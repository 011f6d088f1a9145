"""One interface to the columns of pandas and polars DataFrames and of arrays."""

import datetime
import numbers
from decimal import Decimal
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils import check_array

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._data.frames import is_dataframe

type Category = str | bool | int | float

_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def get_library(X: object) -> str:
    """Return "pandas" or "polars" for a DataFrame or Series, and otherwise "numpy"."""
    if hasattr(X, "iloc"):
        return "pandas"
    return "polars" if hasattr(X, "null_count") else "numpy"


def split_columns(X: Any) -> list[Any]:
    """Return the columns of `X`, as Series or as arrays of shape `(n_samples,)`."""
    if (library := get_library(X)) == "numpy":
        # NumPy would convert the numbers of a list that also has text to text.
        dtype = object if isinstance(X, list | tuple) else None
        return list(check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X").T)
    if not is_dataframe(X) or 0 in X.shape:
        raise ValueError(f"X must be a table of at least one row and column, got shape {X.shape}")
    return [column for _, column in X.items()] if library == "pandas" else list(X.get_columns())


def join_columns(columns: list[Any], names: list[str], library: str) -> Any:
    """Invert `split_columns` for arrays of floats or of Python objects."""
    if library == "numpy":
        return np.column_stack(columns)
    cells = [column.tolist() if column.dtype.hasobject else column for column in columns]
    options = {"strict": False, "nan_to_null": True} if library == "polars" else {}
    return import_module(library).DataFrame(dict(zip(names, cells, strict=True)), **options)


def has_numeric_dtype(column: Any) -> bool:
    if get_library(column) == "polars":
        return bool(column.dtype.is_numeric())
    return column.dtype.kind in "iuf"


def is_categorical(name: str, column: Any) -> bool:
    """Return whether `column` has a categorical dtype, text or booleans."""
    if has_numeric_dtype(column):
        return False
    return str(column.dtype) == "category" or any(
        isinstance(value, str | bool) for value in factorize_column(name, column)[1]
    )


def read_numbers(name: str, column: Any) -> FloatArray:
    """Return `column` as float64, with NaN for missing values."""
    library = get_library(column)
    if not has_numeric_dtype(column):
        codes, distinct = factorize_column(name, column)
        try:
            values = np.array([*distinct, np.nan], np.float64)[codes]
        except ValueError as error:
            raise ValueError(f"X must have numbers in column {name!r}: {error}") from None
    elif library == "pandas":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = np.asarray(column.cast(float) if library == "polars" else column, np.float64)
    if (is_infinite := np.isinf(values)).any():
        raise ValueError(f"X has infinity at row {is_infinite.argmax()} of column {name!r}")
    return values


def factorize_column(name: str, column: Any) -> tuple[IndexArray, list[Category]]:
    """Return each row's index among the distinct values, or -1 if it is missing, and the values.

    Those of a polars enum may include some that no row has.
    """
    if (library := get_library(column)) == "pandas":
        codes, distinct = column.factorize()
    elif library == "polars" and column.dtype.to_python() is str:
        import polars as pl

        if column.dtype != pl.Enum:
            text = column.cast(pl.String)
            column = text.cast(pl.Enum(text.drop_nulls().unique(maintain_order=True)))
        codes = column.to_physical().cast(pl.Int64).fill_null(-1)
        distinct = column.dtype.categories
    else:
        indices: dict[object, int] = {}
        cells = column.to_list() if library == "polars" else column
        codes = [
            -1 if _is_missing(cell) else indices.setdefault(_convert_cell(name, cell), len(indices))
            for cell in cells
        ]
        distinct = indices
    return np.asarray(codes, np.int64), [_convert_cell(name, value) for value in distinct]


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(np.isnan(cell))
    return type(cell).__name__ in ("NoneType", "NAType", "NaTType")


def _convert_cell(name: str, cell: Any) -> Category:
    """Return `cell` as a value that JSON can store."""
    if isinstance(cell, _TIME_TYPES):
        raise ValueError(
            f"X has dates or durations in column {name!r}; drop it, or convert it to numbers"
        )
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, numbers.Integral):
        return int(cell)
    return float(cell) if isinstance(cell, numbers.Real | Decimal) else str(cell)
