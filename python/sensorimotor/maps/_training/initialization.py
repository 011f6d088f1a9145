"""The default lattice shape and the initial codebook."""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Lattice, Map
from sensorimotor._utils.parallel import limit_blas_threads
from sensorimotor._utils.validation import (
    FloatArray,
    IndexArray,
    validate_choice,
    validate_float_array,
)
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._metric import (
    ANGULAR_METRICS,
    compute_feature_scales,
    densify_rows,
    has_default_metric,
    normalize_codebook,
    normalize_rows,
    scale_features,
)
from sensorimotor.maps._training.components import compute_components

_MAX_DEFAULT_SIDE = 64

# Initialization reads a subsample, so that its cost does not grow with the dataset.
_MAX_SUBSAMPLE_VALUES = 1 << 19
_MIN_SUBSAMPLE_ROWS = 1000
_MAX_SUBSAMPLE_ROWS = 4096
# Two components of a very wide, dense table are estimated from fewer rows.
_MAX_PCA_VALUES, _MIN_PCA_ROWS = 1 << 22, 200


def compute_default_shape(n_steps: int, even_rows: bool) -> tuple[int, int]:
    """Return a square of about `5 sqrt(n_steps)` units, the heuristic of Vesanto's SOM Toolbox.

    `even_rows` rounds the row count up to an even number, as a periodic hexagonal lattice needs.
    """
    side = min(round(math.sqrt(5 * math.sqrt(n_steps))), _MAX_DEFAULT_SIDE)
    return side + (even_rows and side % 2), side


def validate_init_array(
    init: Any, lattice: Lattice, n_features: int, dtype: np.dtype[Any]
) -> FloatArray:
    """Return a finite copy of `init`, of shape `(n_units, n_features)`."""
    weights = validate_float_array("init", init, dtype).copy()
    expected_shape = (lattice.rows * lattice.cols, n_features)
    if weights.shape != expected_shape:
        raise ValueError(
            f"init must have shape (n_units, n_features) = {expected_shape}, got {weights.shape}"
        )
    _engine.validate_batch(InputBatch("init", weights))
    return weights


@limit_blas_threads()
def initialize_weights(
    init: Any, map: Map, dataset: Dataset, rng: np.random.Generator
) -> FloatArray:
    """Return the initial codebook, of shape `(n_units, n_features)` and the dataset's dtype.

    `init` is "pca", "sample", "random" or an array. `map` gives the lattice and the metric.
    """
    if not isinstance(init, str):
        weights = validate_init_array(init, map.lattice, dataset.n_features, dataset.dtype)
        return normalize_codebook(map, weights)
    validate_choice("init", init, ("pca", "sample", "random"))
    n_units = map.lattice.rows * map.lattice.cols
    min_rows = max(4 * n_units if init == "sample" else 0, _MIN_SUBSAMPLE_ROWS)
    if init == "pca" and not issparse(dataset.array):
        min_rows = min(min_rows, max(_MAX_PCA_VALUES // dataset.n_features, _MIN_PCA_ROWS))
    rows, probabilities = draw_subsample(map, dataset, min_rows)
    _validate_scale(map, dataset, rows)
    if init == "pca":
        weights = _initialize_pca(map, rows, probabilities)
    elif init == "sample":
        n_rows = rows.shape[0]
        indices = rng.choice(n_rows, n_units, replace=n_units > n_rows, p=probabilities)
        weights = densify_rows(rows[indices])
    else:
        low, high = densify_rows(rows.min(axis=0)), densify_rows(rows.max(axis=0))
        weights = rng.uniform(low, high, (n_units, dataset.n_features))
    return validate_float_array("init", normalize_codebook(map, weights), dataset.dtype)


def _validate_scale(map: Map, dataset: Dataset, rows: Any) -> None:
    """Reject non-constant `rows` whose squared differences underflow in the dataset's dtype."""
    if map.metric in ANGULAR_METRICS:
        return
    min_difference = 1e3 * np.sqrt(np.finfo(dataset.dtype).tiny)
    scales = compute_feature_scales(map)
    # Two rows usually decide, which saves a pass over all.
    if (np.ptp(densify_rows(rows[[0, -1]]), axis=0) * scales).max() >= min_difference:
        return
    first, low, high = (densify_rows(row) for row in (rows[0], rows.min(axis=0), rows.max(axis=0)))
    max_difference = (np.maximum(high - first, first - low) * scales).max()
    if 0 < max_difference < min_difference:
        subject = dataset.name + ("" if map.feature_weights is None else " with feature_weights")
        raise ValueError(
            f"{subject} varies by only {max_difference:.1e}, so squared distances would "
            f"underflow in {dataset.dtype}; rescale it"
        )


def draw_subsample(
    map: Map, dataset: Dataset, min_rows: int = _MIN_SUBSAMPLE_ROWS
) -> tuple[Any, FloatArray]:
    """Draw rows of nonzero sample weight, with missing values replaced by the feature means.

    For an angular metric of `map` they are normalized, and those without a direction are dropped.

    Returns
    -------
    rows : float64 ndarray or sparse array of shape (n_rows, n_features)
    probabilities : ndarray of shape (n_rows,)
        The sample weights of `rows`, normalized to sum to 1.
    """
    max_rows = min(_MAX_SUBSAMPLE_VALUES // dataset.n_features, _MAX_SUBSAMPLE_ROWS)
    n_rows = max(max_rows, min_rows)
    sample_weight = dataset.sample_weight
    if sample_weight is None or not sample_weight.any():
        indices = _draw_indices(dataset.n_steps, n_rows)
        probabilities = np.ones(len(indices))
    else:
        candidates = np.flatnonzero(sample_weight)
        indices = candidates[_draw_indices(len(candidates), n_rows)]
        probabilities = sample_weight[indices] / sample_weight[indices].max()
    probabilities /= probabilities.sum()

    rows = dataset.take_steps(indices)
    try:
        _engine.validate_batch(InputBatch(dataset.name, rows, allow_missing=dataset.allow_missing))
    except ValueError:
        dataset.validate_values()  # Raises with the value's index in the whole dataset.
        raise
    rows = rows.astype(np.float64, copy=False)
    if dataset.allow_missing:
        is_missing = np.isnan(rows)
        observed_weight = np.maximum(probabilities @ ~is_missing, np.finfo(float).tiny)
        means = probabilities @ np.where(is_missing, 0, rows) / observed_weight
        rows = np.where(is_missing, means, rows)
    rows, has_direction = normalize_rows(map, rows)
    if has_direction.any() and not has_direction.all():
        rows, probabilities = rows[has_direction], probabilities[has_direction]
        probabilities /= probabilities.sum()
    return rows, probabilities


def _draw_indices(n_candidates: int, max_count: int) -> IndexArray:
    """Return at most `max_count` distinct, sorted indices below `n_candidates`."""
    if n_candidates <= max_count:
        return np.arange(n_candidates)
    # The seed is fixed so that PCA initialization does not depend on random_state.
    return np.sort(np.random.default_rng(0).choice(n_candidates, max_count, replace=False))


def _initialize_pca(map: Map, rows: Any, probabilities: FloatArray) -> FloatArray:
    """Span the plane of the first two principal components with the lattice.

    They are computed in the metric's space. The longer lattice axis follows the first component.
    Each axis extends one standard deviation to either side of the mean.
    """
    if has_default_metric(map):
        mean, components = compute_components(rows, probabilities)
    else:
        scales = compute_feature_scales(map)
        excluded_axis = scales / np.linalg.norm(scales) if map.metric == "correlation" else None
        mean, components = compute_components(
            scale_features(map, rows), probabilities, excluded_axis
        )
        divisors = np.where(scales > 0, scales, np.inf)
        mean = np.where(scales > 0, mean / divisors, (rows * probabilities[:, None]).sum(axis=0))
        components = components / divisors

    unit_positions = _engine.compute_unit_positions(map.lattice)
    positions = unit_positions - unit_positions.mean(axis=0)
    extents = np.abs(positions).max(axis=0)
    axis_order = np.argsort(-extents, kind="stable")[: len(components)]
    coordinates = (positions / np.where(extents > 0, extents, 1))[:, axis_order]
    weights = coordinates @ components
    weights += mean
    return np.asarray(weights)
