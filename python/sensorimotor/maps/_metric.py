"""The `metric` and `feature_weights` parameters, and the geometry that they give a codebook."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Map
from sensorimotor._engine.accumulators import sum_sparse_rows
from sensorimotor._utils.validation import (
    BoolArray,
    FloatArray,
    validate_float_array,
    validate_weights,
)

METRICS = ("euclidean", "cosine", "correlation", "manhattan")
# These compare directions, and reduce to the Euclidean distance between normalized rows.
ANGULAR_METRICS = ("cosine", "correlation")
_MIN_OBSERVED_SQUARE = 1e-10


def validate_feature_weights(
    value: Any, n_features: int, feature_names: list[str] | None
) -> FloatArray | None:
    """Return `feature_weights` as None or as a float64 array of shape `(n_features,)`.

    A mapping or a Series is aligned with `feature_names`, and features that it omits have weight 1.
    """
    if value is None:
        return None
    if isinstance(value, Mapping) or (hasattr(value, "iloc") and feature_names is not None):
        value = _align_weights(value, feature_names)
    weights = validate_weights("feature_weights", value, n_features, "index")
    if not weights.any():
        raise ValueError("feature_weights must not be all zero")
    return weights


def _align_weights(labeled_weights: Any, feature_names: list[str] | None) -> Any:
    weights = {str(label): weight for label, weight in labeled_weights.items()}
    if feature_names is None:
        raise ValueError(
            f"feature_weights has the keys {list(weights)}, but X has no feature names; "
            "pass a DataFrame, or an array of weights"
        )
    if weights.keys() <= set(feature_names):
        return [weights.get(name, 1.0) for name in feature_names]
    # pandas gives unnamed values the labels 0, 1, 2 and so on, which match any others.
    if hasattr(labeled_weights, "iloc") and list(weights) == list(map(str, range(len(weights)))):
        return labeled_weights
    unknown_keys = sorted(weights.keys() - set(feature_names))
    raise ValueError(f"feature_weights has the keys {unknown_keys}, which are not columns of X")


def has_default_metric(map: Map) -> bool:
    return map.metric == "euclidean" and map.feature_weights is None


def get_feature_weights(map: Map) -> FloatArray:
    """Return `map.feature_weights`, which default to 1."""
    return np.ones(map.weights.shape[1]) if map.feature_weights is None else map.feature_weights


def densify_rows(rows: Any) -> FloatArray:
    """Return a few `rows`, which may be sparse, as a dense array."""
    return np.asarray(rows if isinstance(rows, np.ndarray) else rows.toarray())


def embed_rows(map: Map, rows: FloatArray) -> FloatArray:
    """Return float64 coordinates of `rows`, such as `map.weights`, in the space of the metric.

    Their squared Euclidean distances are those of `transform`. For "manhattan", their L1 distances
    are. A row without a direction is at the origin.
    """
    return _engine.embed_rows(map, validate_float_array("rows", rows, np.float64))


def compute_feature_scales(map: Map) -> FloatArray:
    """Return factors that take normalized rows to a multiple of their `embed_rows` coordinates."""
    weights = get_feature_weights(map)
    return weights if map.metric == "manhattan" else np.sqrt(weights)


def scale_features(map: Map, rows: Any) -> Any:
    """Return normalized `rows`, dense or sparse, multiplied by `compute_feature_scales`."""
    if map.feature_weights is None:
        return rows
    scales = compute_feature_scales(map)
    return rows * scales if isinstance(rows, np.ndarray) else (rows * scales).tocsr()


def normalize_rows(map: Map, rows: Any) -> tuple[Any, BoolArray]:
    """Return float64 `rows` as the metric compares them, and whether each has a direction.

    Sparse rows are scaled but not centered.
    """
    n_rows = rows.shape[0]
    if map.metric not in ANGULAR_METRICS:
        return rows.astype(np.float64, copy=False), np.ones(n_rows, bool)
    if not isinstance(rows, np.ndarray):
        sums = sum_sparse_rows(map, InputBatch("X", rows), np.arange(n_rows), n_rows)
        return sums[:, :-1], np.diff(sums.indptr) > 0
    rows = _engine.normalize_rows(map, validate_float_array("rows", rows, np.float64))
    return rows, (((rows > 0) | (rows < 0)) & (get_feature_weights(map) > 0)).any(axis=1)


def normalize_codebook(map: Map, weights: FloatArray) -> FloatArray:
    """Return `weights`, normalized for an angular metric. Each unit then has a direction."""
    if map.metric not in ANGULAR_METRICS:
        return weights
    ramp = np.arange(1, weights.shape[1] + 1, dtype=weights.dtype)[None]
    fallback = _engine.normalize_rows(map, ramp, ramp).repeat(len(weights), axis=0)
    return _engine.normalize_rows(map, weights, fallback)


def rescale_estimates(map: Map, estimates: FloatArray, rows: FloatArray) -> FloatArray:
    """Return `estimates`, which are averages of units, in the units of the incomplete `rows`.

    An angular metric has discarded each row's scale, and the correlation also its offset. A
    least-squares fit to the row's observed values restores them.
    """
    if map.metric not in ANGULAR_METRICS:
        return estimates
    feature_weights = get_feature_weights(map)
    weights, values = ~np.isnan(rows) * feature_weights, np.nan_to_num(rows).astype(np.float64)
    totals = weights.sum(axis=1, keepdims=True)
    weights /= np.where(totals > 0, totals, 1)
    offsets, directions = np.zeros_like(totals), estimates
    if map.metric == "correlation":
        offsets = np.vecdot(weights, values)[:, None]
        directions = estimates - np.vecdot(weights, estimates)[:, None]
    products = np.vecdot(weights, directions * (values - offsets))[:, None]
    squares = np.vecdot(weights, directions**2)[:, None]
    # A normalized unit's mean square is the reciprocal of the sum of the feature weights.
    is_determined = squares * feature_weights.sum() > _MIN_OBSERVED_SQUARE
    slopes = np.divide(products, squares, out=np.where(totals > 0, 0.0, 1.0), where=is_determined)
    return np.where(feature_weights > 0, offsets + slopes * directions, estimates)


def compute_relative_moves(map: Map, previous: FloatArray, mean_error: float) -> FloatArray:
    """Return each unit's move from the weights `previous`, relative to the mean BMU distance.

    The result has one row per unit, whose Euclidean norm is that ratio.
    """
    moves = embed_rows(map, map.weights) - embed_rows(map, previous)
    if map.metric == "manhattan":
        moves = np.abs(moves).sum(axis=1, keepdims=True)
    return moves / (math.sqrt(mean_error) if map.metric in ANGULAR_METRICS else mean_error)
