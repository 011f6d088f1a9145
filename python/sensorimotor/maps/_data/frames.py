"""DataFrames and Series, recognized by their attributes so that pandas stays optional."""

import datetime
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

_TIME_DTYPE = re.compile(r"date|time|duration|period", re.IGNORECASE)
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def is_dataframe(X: object) -> bool:
    return hasattr(X, "columns")


def is_series(X: object) -> bool:
    return hasattr(X, "to_frame") and getattr(X, "ndim", 1) == 1


def is_named_row(X: Any) -> bool:
    """Return whether `X` is a Series indexed by feature names, as from `DataFrame.iterrows`."""
    return is_series(X) and isinstance(next(iter(getattr(X, "index", ())), None), str)


def stack_series_rows(X: Any) -> Any:
    """Return a list of Series with the same labels as a DataFrame, and any other `X` unchanged."""
    if not (isinstance(X, (list, tuple)) and X and all(hasattr(row, "reindex") for row in X)):
        return X
    if not all(map(is_series, X)) or not X[0].index.is_unique:
        return X
    labels = set(X[0].index)
    if any(len(row) != len(labels) or set(row.index) != labels for row in X):
        return X
    return type(X[0].to_frame())(list(X))[X[0].index]


def get_column_labels(X: Any) -> list[str] | None:
    """Return the column labels of a DataFrame as strings, or None for any other `X`."""
    return list(map(str, X.columns)) if is_dataframe(X) else None


def convert_table(name: str, table: Any, **check_params: Any) -> NDArray[Any]:
    """Convert `table` with scikit-learn's `check_array`, naming a column that is not numeric."""
    if is_dataframe(table) or isinstance(table, np.ndarray | Sequence):
        values = _try_asarray(table)
        if values is not None and values.ndim == 2 and values.size:
            # Only pandas is known not to cast a time column to its neighbors' numeric dtype.
            if values.dtype.kind in "biuf" and hasattr(table, "iloc"):
                return values
            _validate_columns(name, table, values)
    return np.asarray(check_array(table, ensure_all_finite=False, input_name=name, **check_params))


def _try_asarray(table: Any) -> NDArray[Any] | None:
    try:
        return np.asarray(table)
    except TypeError, ValueError:
        return None  # check_array raises the error with more detail.


def _validate_columns(name: str, table: Any, values: NDArray[Any]) -> None:
    """Reject the first column of `table` that holds times or text. `values` is its array."""
    if values.dtype.kind == "c":
        raise ValueError(f"{name} must be an array of real numbers. Complex data not supported")
    if values.dtype.kind in "biuf" and not is_dataframe(table):
        return
    labels = table.columns if is_dataframe(table) else range(values.shape[1])
    dtypes = getattr(table, "dtypes", [values.dtype] * values.shape[1])
    for label, dtype, column in zip(labels, dtypes, values.T, strict=True):
        types = set(map(type, column)) if column.dtype.hasobject else {column.dtype.type}
        if _TIME_DTYPE.search(str(dtype)) or any(issubclass(cls, _TIME_TYPES) for cls in types):
            raise ValueError(
                f"{name} has dates or durations in column {label!r}; drop it, make it the index, "
                "or convert it to numbers on the scale of the other columns"
            )
        if any(issubclass(cls, str) for cls in types):
            try:
                np.array([value for value in column if isinstance(value, str)], float)
            except ValueError as error:
                raise ValueError(
                    f"{name} has text in column {label!r} ({error}); "
                    "drop it, or encode it as numbers"
                ) from None


def restore_container(output: Any, X: Any) -> Any:
    """Give `output`, which has the shape of `X`, the index and labels of each DataFrame in `X`."""
    if isinstance(output, list):
        return [restore_container(*pair) for pair in zip(output, X, strict=True)]
    X = stack_series_rows(X)
    if pandas := sys.modules.get("pandas"):
        if isinstance(X, pandas.DataFrame):
            return pandas.DataFrame(output, index=X.index, columns=X.columns)
        if isinstance(X, pandas.Series):
            return pandas.Series(output[:, 0], index=X.index, name=X.name)
    if (polars := sys.modules.get("polars")) and isinstance(X, polars.DataFrame):
        return polars.DataFrame(output, schema=X.columns, orient="row")
    return output
