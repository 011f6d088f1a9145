"""Validation and min-max scaling of the inputs of `MirrorSystem`."""

import copy
import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray
from sensorimotor.maps import MergeSOM
from sensorimotor.maps._data import Dataset, create_sequence_dataset, is_sequence_collection

# A feature whose range is below this fraction of its magnitude counts as constant.
_CONSTANT_FEATURE_RTOL = 1e-12


def validate_sequences(name: str, sequences: Any, allow_missing: bool = False) -> Dataset:
    """Convert one or more sequences to validated float64 data. Errors cite the argument `name`."""
    dataset = create_sequence_dataset(sequences, name, allow_missing)
    dataset = dataset.with_dtype(np.dtype(np.float64))
    dataset.validate_values()
    return dataset


def validate_sequence_list(name: str, sequences: Any, item_name: str) -> list[FloatArray]:
    """Like `validate_sequences`, but allow NaN, reject a single sequence and return a list."""
    sequences = list(sequences) if isinstance(sequences, Iterator) else sequences
    dataset = validate_sequences(name, sequences, allow_missing=True)
    if not is_sequence_collection(sequences):
        raise ValueError(f"{name} must contain one sequence per {item_name}, got a single sequence")
    return list(dataset.restore_shape(dataset.load_all().values))


def validate_paired_sequences(motor: Any, visual: Any) -> tuple[list[FloatArray], list[FloatArray]]:
    """Check that `visual` has the same views of every movement in `motor`, step for step.

    Returns
    -------
    motor : list of ndarray of shape (n_steps, n_joints)
    visual : list of ndarray of shape (n_views, n_steps, n_coordinates)
    """
    movements = validate_sequence_list("motor", motor, "movement")
    if not hasattr(visual, "__len__") or len(visual) != len(movements):
        actual = len(visual) if hasattr(visual, "__len__") else repr(visual)
        raise ValueError(
            f"visual must have len(motor) = {len(movements)} entries, one per movement, "
            f"got {actual}"
        )
    view_arrays: list[FloatArray] = []
    for index, (movement, raw_views) in enumerate(zip(movements, visual, strict=True)):
        name = f"visual[{index}]"
        views = validate_sequence_list(name, raw_views, "view")
        for view_index, view in enumerate(views):
            if len(view) != len(movement):
                raise ValueError(
                    f"{name}[{view_index}] has {len(view)} steps, "
                    f"but motor[{index}] has {len(movement)}"
                )
        view_arrays.append(np.array(views))
        for axis, axis_name in (0, "views"), (2, "coordinates"):
            expected_size, size = view_arrays[0].shape[axis], view_arrays[-1].shape[axis]
            if size != expected_size:
                raise ValueError(
                    f"{name} has {size} {axis_name}, but visual[0] has {expected_size}"
                )
    return movements, view_arrays


def validate_actions(name: str, actions: Any, n_movements: int) -> NDArray[Any]:
    """Return one label per movement as an array of strings or of finite numbers."""
    labels = np.asarray(actions, dtype=object)
    if labels.shape != (n_movements,):
        raise ValueError(
            f"{name} must have shape ({n_movements},), one label per movement, got {labels.shape}"
        )
    is_text = isinstance(labels[0], str)
    for index, label in enumerate(labels):
        is_number = isinstance(label, Real | np.bool_) and math.isfinite(label)
        if not (isinstance(label, str) if is_text else is_number):
            raise ValueError(
                f"{name} must be all strings or all finite numbers, got {label!r} at index {index}"
            )
    return np.array(labels.tolist())


def copy_allowing_missing(som: MergeSOM) -> MergeSOM:
    """Return a shallow copy of the fitted `som` that accepts NaN."""
    som = copy.copy(som)
    som.allow_missing = True
    return som


def compute_feature_range(values: FloatArray, axis: int | tuple[int, ...]) -> FloatArray:
    """Return the minimum and maximum over `axis`, stacked to shape `(..., 2, n_features)`."""
    return np.stack([values.min(axis), values.max(axis)], axis=-2)


def balance_feature_range(feature_range: FloatArray) -> FloatArray:
    """Widen each range to its geometric mean with the widest, so that jitter is amplified less."""
    centers = feature_range.mean(axis=-2, keepdims=True)
    spans = np.diff(feature_range, axis=-2)
    spans = np.sqrt(spans * spans.max(axis=-1, keepdims=True))
    return np.asarray(centers + spans * [[-0.5], [0.5]])


class FeatureScaler:
    """Maps `feature_range`, of shape `(..., 2, n_features)`, to [-1, 1].

    Constant features become 0.
    """

    def __init__(self, feature_range: FloatArray) -> None:
        low, high = np.moveaxis(feature_range, -2, 0)
        if feature_range.ndim > 2:
            low, high = low[..., None, :], high[..., None, :]
        is_varying = high - low > _CONSTANT_FEATURE_RTOL * np.maximum(np.abs(low), np.abs(high))
        self._low, self._high = low, high
        self._span = np.where(is_varying, high - low, np.inf)

    def scale(self, values: FloatArray) -> FloatArray:
        scaled: FloatArray = (values + values - self._low - self._high) / self._span
        return scaled

    def unscale(self, scaled: FloatArray) -> FloatArray:
        return np.asarray((scaled * (self._high - self._low) + self._low + self._high) / 2)
