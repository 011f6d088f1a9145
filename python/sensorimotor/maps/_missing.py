"""Steps and features without any observed value, and the chunk logic of `impute`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sensorimotor._engine import InputBatch
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import BoolArray, FloatArray
from sensorimotor.maps._data import Dataset, mask_features

# Returns an estimate of each value of a chunk, of shape (n_steps, n_features). It is picklable.
type EstimateCallback = Callable[[InputBatch], FloatArray]


def find_empty_steps(chunk: InputBatch, feature_weights: FloatArray | None = None) -> BoolArray:
    """Return whether each step of `chunk` has only missing values in features of nonzero weight."""
    if not chunk.allow_missing:
        return np.zeros(chunk.values.shape[0], bool)
    is_missing = np.isnan(chunk.values)
    if feature_weights is not None:
        is_missing |= feature_weights == 0
    return np.asarray(is_missing.all(axis=1))


def exclude_empty_rows(dataset: Dataset, feature_weights: FloatArray | None = None) -> Dataset:
    """Return `dataset` with a sample weight of 0 for each row that has only missing values."""
    if not dataset.allow_missing:
        return dataset
    callback = partial(find_empty_steps, feature_weights=feature_weights)
    is_empty = np.concatenate(list(dataset.map_chunks(callback)))
    if not is_empty.any():
        return dataset
    sample_weight = 1.0 if dataset.sample_weight is None else dataset.sample_weight
    return replace(dataset, sample_weight=np.where(is_empty, 0.0, sample_weight))


def _sum_observed_values(backend: Backend, chunk: InputBatch) -> FloatArray:
    backend.validate_batch(chunk)
    is_observed = ~np.isnan(chunk.values)
    if chunk.sample_weight is not None:
        is_observed &= chunk.sample_weight[:, None] > 0
    sums = chunk.values.sum(axis=0, dtype=np.float64, where=is_observed)
    return np.stack([sums, is_observed.sum(axis=0)])


def compute_feature_means(dataset: Dataset) -> FloatArray:
    """Return each feature's mean over the steps of nonzero weight, or NaN if it has no value."""
    callback = partial(_sum_observed_values, dataset.backend)
    sums, counts = np.asarray(sum(dataset.map_chunks(callback)))
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def impute_chunk(
    estimate_values: EstimateCallback,
    ignored_features: BoolArray | None,
    output_dtype: np.dtype[Any],
    chunk: InputBatch,
) -> FloatArray:
    """Return the values of `chunk` with estimates for NaN, except in `ignored_features`."""
    estimates = estimate_values(mask_features(chunk, ignored_features))
    is_imputed = np.isnan(chunk.values)
    if ignored_features is not None:
        is_imputed &= ~ignored_features
    return np.where(is_imputed, estimates, chunk.values).astype(output_dtype, copy=False)
