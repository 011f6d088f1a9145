"""Conversion of the `X` and `sample_weight` arguments to a `Dataset`.

Only shapes and dtypes are validated here. The engine validates the values of each chunk.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sensorimotor._engine.device_array import DeviceArray
from sensorimotor._utils.validation import has_mask, validate_float_array, validate_weights
from sensorimotor.maps._data.dense import Dataset, SingleSequenceDataset
from sensorimotor.maps._data.frames import (
    convert_table,
    is_dataframe,
    is_named_row,
    is_series,
    stack_series_rows,
)
from sensorimotor.maps._data.ragged import RaggedDataset
from sensorimotor.maps._data.sparse import SparseDataset


def create_row_dataset(X: Any, name: str = "X", allow_missing: bool = False) -> Dataset:
    """Wrap independent samples of shape `(n_samples, n_features)`."""
    if _is_numeric_ndarray(X) and X.ndim == 2 and X.size:
        return Dataset(X, name, allow_missing, feature_template=X)
    if issparse(X):
        return SparseDataset.from_matrix(X, name, allow_missing)
    if _is_dask_array(X):
        if X.ndim != 2:
            raise ValueError(f"{name} must be shaped (samples, features), got {X.shape}")
        return _create_dask_dataset(X, name, allow_missing)
    X = stack_series_rows(materialize_iterator(X))
    array = convert_table(name, validate_float_array(name, X) if has_mask(X) else X)
    return Dataset(array, name, allow_missing, feature_template=X if is_dataframe(X) else array)


def create_sequence_dataset(X: Any, name: str = "X", allow_missing: bool = False) -> Dataset:
    """Wrap one sequence `(n_steps, n_features)`, a 3-D array, or an iterable of sequences."""
    if _is_numeric_ndarray(X) and X.ndim == 2 and X.size:
        return SingleSequenceDataset(X[None], name, allow_missing, feature_template=X)
    if issparse(X):
        raise TypeError(
            f"{name} is sparse, but a sequence must be dense, as its context vectors are; "
            "call its toarray method"
        )
    X = materialize_iterator(X)
    if not is_sequence_collection(X):
        X = stack_series_rows(X)
        array = _validate_sequence_array(name, X, ndim=2)
        template = X if is_dataframe(X) else array
        return SingleSequenceDataset(array[None], name, allow_missing, feature_template=template)
    if getattr(X, "ndim", 1) != 3:
        return _create_ragged_dataset(list(X), name, allow_missing)
    if _is_dask_array(X):
        return _create_dask_dataset(X, name, allow_missing)
    array = _validate_sequence_array(name, X, ndim=3)
    return Dataset(array, name, allow_missing, feature_template=array[0])


def attach_sample_weight(dataset: Dataset, sample_weight: Any) -> Dataset:
    """Return `dataset` with a validated `sample_weight` of shape `(n_samples,)`, if given."""
    if sample_weight is None:
        return dataset
    sample_weight = validate_weights("sample_weight", sample_weight, dataset.n_steps, "row")
    return replace(dataset, sample_weight=sample_weight)


def materialize_iterator(X: Any) -> Any:
    """Return `X` as a list if it might be readable only once, and otherwise unchanged."""
    if hasattr(X, "__len__") or not isinstance(X, Iterable) or issparse(X):
        return X
    return list(X)


def is_sequence_collection(X: Any) -> bool:
    """Return whether `X` is a collection of sequences rather than a single sequence.

    `X` must not be an iterator, which would lose its first item.
    """
    if is_dataframe(X):
        return False
    if getattr(X, "ndim", 1) != 1:
        return bool(X.ndim == 3)
    if not isinstance(X, Iterable) or isinstance(X, str):
        return False
    first_item = next(iter(X), 0)
    if isinstance(first_item, list | tuple):
        return not first_item or np.ndim(first_item[0]) > 0
    if is_series(first_item):
        return not is_named_row(first_item)
    return np.ndim(first_item) > 1


def _is_dask_array(X: object) -> bool:
    # Dask is optional, and X cannot be a Dask array unless the caller has imported it.
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and isinstance(X, dask_array.Array)


def _is_numeric_ndarray(X: Any) -> bool:
    """Return whether the conversion of `X` to float can be deferred to its chunks."""
    return type(X) in (np.ndarray, np.memmap, DeviceArray) and X.dtype.kind in "biuf"


def _create_dask_dataset(X: Any, name: str, allow_missing: bool) -> Dataset:
    from sensorimotor.maps._data.dask import DaskDataset

    return DaskDataset.from_array(X, name, allow_missing)


def _create_ragged_dataset(sequences: list[Any], name: str, allow_missing: bool) -> Dataset:
    if _are_plain_sequences(sequences):
        arrays, template = sequences, sequences[0]
    else:
        arrays, template = _validate_sequences(name, sequences)
    return RaggedDataset(
        np.concatenate(arrays),
        name,
        allow_missing,
        feature_template=template,
        sequence_offsets=np.cumsum([0, *map(len, arrays)]).astype(np.uintp),
    )


def _are_plain_sequences(sequences: list[Any]) -> bool:
    """Return whether `sequences` need no validation, which outlasts the search of a short one."""
    if set(map(type, sequences)) != {np.ndarray}:
        return False
    shapes = {sequence.shape for sequence in sequences}
    return (
        all(len(shape) == 2 and 0 not in shape for shape in shapes)
        and len({shape[1] for shape in shapes}) == 1
        and all(dtype.kind in "biuf" for dtype in {sequence.dtype for sequence in sequences})
    )


def _validate_sequences(name: str, sequences: list[Any]) -> tuple[list[Any], Any]:
    """Return `sequences` as numeric arrays of equal width, and the one that has feature names."""
    arrays = [
        _validate_sequence_array(f"{name}[{index}]", sequence, ndim=2)
        for index, sequence in enumerate(sequences)
    ]
    n_features = arrays[0].shape[1]
    template = next(filter(is_dataframe, sequences), arrays[0])
    for index, (sequence, array) in enumerate(zip(sequences, arrays, strict=True)):
        if array.shape[1] != n_features:
            raise ValueError(
                f"{name}[{index}] has {array.shape[1]} features, but {name}[0] has {n_features}"
            )
        if is_dataframe(sequence) and list(sequence.columns) != list(template.columns):
            raise ValueError(
                f"{name}[{index}] has the columns {list(sequence.columns)}, "
                f"but an earlier sequence has {list(template.columns)}"
            )
    return arrays, template


def _validate_sequence_array(name: str, value: Any, ndim: int) -> Any:
    """Return `value` as a non-empty numeric array with `ndim` dimensions."""
    array = value if _is_numeric_ndarray(value) else _convert_sequence(name, value)
    if array.size == 0:
        if array.ndim == 2 and len(array):
            convert_table(name, array)  # Raises scikit-learn's error for zero features.
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if array.ndim != ndim:
        hint = ". Reshape your data with reshape(-1, 1) for one feature" if array.ndim == 1 else ""
        raise ValueError(f"{name} must be shaped (steps, features), got {array.shape}{hint}")
    return array


def _convert_sequence(name: str, value: Any) -> Any:
    if is_series(value):
        value = value.to_frame()
    elif isinstance(value, list | tuple) and not has_mask(value):
        with suppress(ValueError):  # validate_float_array reports rows of different lengths.
            value = np.asarray(value)
    is_table = type(value) is np.ndarray and value.ndim == 2 and not _is_numeric_ndarray(value)
    if is_table or is_dataframe(value) or issparse(value):
        value = convert_table(name, value, ensure_min_samples=0)
    return value if _is_numeric_ndarray(value) else validate_float_array(name, value)
