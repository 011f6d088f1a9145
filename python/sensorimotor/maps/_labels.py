"""Class and group labels of any type, some of which may be missing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import IndexArray


def is_missing_label(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA compares as NA.
    return (
        label is None or not isinstance(is_equal := label == label, bool | np.bool_) or not is_equal
    )


def convert_labels(labels: Any) -> NDArray[Any]:
    """Return `labels` as an array, without changing a label's type to match the others."""
    if np.ma.isMaskedArray(labels):
        return np.where(np.ma.getmaskarray(labels), np.array(None), labels.data.astype(object))
    # A common dtype would turn NaN among strings into "nan", and nullable integers into floats.
    dtype = getattr(labels, "dtype", None)
    is_extension = dtype is not None and not isinstance(dtype, np.dtype) and hasattr(labels, "isna")
    return np.asarray(labels, object if is_extension or isinstance(labels, list | tuple) else None)


def encode_labels(name: str, labels: Any) -> tuple[NDArray[Any], IndexArray]:
    """Return the sorted classes, and the class index of each label, or -1 if it is missing."""
    labels = convert_labels(labels)
    if labels.dtype.kind == "O":
        codes: dict[Any, int] = {}
        try:
            inverse = np.array([codes.setdefault(label, len(codes)) for label in labels.flat], int)
        except TypeError as error:
            raise ValueError(f"{name} must hold numbers or strings: {error}") from error
        is_present = np.array([not is_missing_label(label) for label in codes], bool)
        values = np.array([label for label in codes if not is_missing_label(label)])
    else:
        values, inverse = np.unique(labels, return_inverse=True)
        is_present = values == values
        values = values[is_present]
    class_indices = np.full(len(is_present), -1)
    classes, class_indices[is_present] = np.unique(values, return_inverse=True)
    return classes, class_indices[inverse].reshape(labels.shape)


def count_pairs(
    rows: IndexArray, columns: IndexArray, shape: tuple[int, int], weights: Any = None
) -> NDArray[Any]:
    """Return the contingency table of two index arrays. A pair with an index of -1 is left out."""
    size = shape[0] * shape[1]
    cells = np.where((rows < 0) | (columns < 0), size, rows * shape[1] + columns)
    return np.bincount(cells, weights, size + 1)[:-1].reshape(shape)
