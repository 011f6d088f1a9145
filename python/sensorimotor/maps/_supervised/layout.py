"""Checks that tell the layout `(sequences, steps, channels)` from those mistaken for it."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sensorimotor.maps._data import is_dataframe
from sensorimotor.maps._data.frames import convert_table

_TRANSPOSE_HINT = "For (n_sequences, n_channels, n_steps), pass X.transpose(0, 2, 1)"


def validate_axis_order(X: Any, n_channels: int | None) -> None:
    """Reject a collection whose steps and channels are swapped. `n_channels` is None in `fit`."""
    if getattr(X, "ndim", 1) != 3:
        if n_channels is None and all(np.ndim(item) == 2 and len(item) == 1 for item in X):
            raise ValueError(
                "each sequence of X has one step; if its shape is (n_channels, n_steps), "
                "transpose it"
            )
        return
    _, n_steps, width = X.shape
    if n_steps == 1:
        raise ValueError(f"X has one step per sequence: its shape is {X.shape}. {_TRANSPOSE_HINT}")
    if n_channels == n_steps != width:
        raise ValueError(
            f"X must have {n_channels} channels on its last axis, got {X.shape}. {_TRANSPOSE_HINT}"
        )
    if n_channels is None and width > 2 * n_steps:
        message = f"X has {width} channels of only {n_steps} steps. {_TRANSPOSE_HINT}"
        warnings.warn(message, stacklevel=6)


def validate_step_order(labels: list[str], fitted_labels: list[str]) -> None:
    """Check that the column `labels` that `fit` also had are in the same order."""
    if labels == fitted_labels:
        return
    indices = {label: index for index, label in enumerate(fitted_labels)}
    for first, second in pairwise(label for label in labels if label in indices):
        if indices[first] > indices[second]:
            raise ValueError(
                "X must have its columns, the time steps, in the order of fit, "
                f"got {first} before {second}"
            )


def add_channel_axis(X: Any) -> NDArray[Any] | list[NDArray[Any]]:
    """Convert univariate sequences of shape `(n_steps,)` to `(n_steps, 1)`."""
    is_table = is_dataframe(X) or issparse(X) or getattr(X, "ndim", 1) == 2
    if is_table:
        table = X if np.ma.isMaskedArray(X) else convert_table("X", X)
        if table.shape[1] == 1:
            raise ValueError(
                f"X has one step per sequence: its shape is {table.shape}, with 1 feature(s). "
                "Pass [X] for one sequence"
            )
        return np.asanyarray(table[..., None])
    for index, sequence in enumerate(X):
        if np.ndim(sequence) != 1:
            raise ValueError(
                f"X must hold several sequences, but X[{index}] has {np.ndim(sequence)} "
                "dimensions. Reshape your data, or pass [X] for one sequence"
            )
    return [np.ma.asanyarray(sequence)[:, None] for sequence in X]
