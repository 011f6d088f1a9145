"""Estimates from the codebook alone: its mean under a soft assignment of each row to the units."""

import numpy as np
from scipy.special import softmax
from sklearn.utils import gen_batches

from sensorimotor._engine import InputBatch, Map
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._imputation.mixture import MAX_SCRATCH_VALUES
from sensorimotor.maps._metric import embed_rows, get_feature_weights, rescale_estimates

# As a multiple of a row's variance per feature around its BMU.
_TEMPERATURE = 4.0
# The prior of an empty unit, relative to that of an average one.
_EMPTY_UNIT_PRIOR = 0.03
# Relative to the largest feature weight. The core rejects a smaller one in float32.
_MIN_WEIGHT = 1e-30


def average_units(
    map: Map, backend: Backend, hits: FloatArray, rows: FloatArray
) -> tuple[FloatArray, IndexArray]:
    """Return a float64 estimate of every value of `rows`, and the BMU of each row."""
    if map.metric == "manhattan":
        # The soft assignment is Gaussian, so it takes the Euclidean metric of the same space.
        weights = get_feature_weights(map)
        weights = np.square(weights / weights.max())
        map = map._replace(metric="euclidean", feature_weights=weights * (weights > _MIN_WEIGHT))
    is_active = get_feature_weights(map) > 0
    estimates, bmus = np.empty(rows.shape), np.empty(len(rows), np.int64)
    log_prior = np.log(hits / (hits.mean() or 1) + _EMPTY_UNIT_PRIOR)
    # With few observed features some unit is always close, so the spacing of units counts too.
    spacings = _compute_squared_spacings(map)
    for batch in gen_batches(len(rows), max(MAX_SCRATCH_VALUES // len(hits), 1)):
        chunk = InputBatch("X", rows[batch], allow_missing=True)
        distances = backend.run_inference("distances", map, chunk).astype(np.float64)
        bmus[batch], min_distances = distances.argmin(axis=1), distances.min(axis=1, keepdims=True)
        is_observed = ~np.isnan(chunk.values) & is_active
        n_observed = np.maximum(is_observed.sum(axis=1, keepdims=True), 1)
        variances = (min_distances + is_observed @ spacings[:, None]) / n_observed
        with np.errstate(over="ignore"):
            energies = (distances - min_distances) / (
                _TEMPERATURE * variances + np.finfo(float).tiny
            )
        estimates[batch] = softmax(log_prior - energies, axis=1) @ map.weights
    return estimates, bmus


def estimate_from_units(
    map: Map, backend: Backend, hits: FloatArray, chunk: InputBatch
) -> FloatArray:
    """Return an estimate of every value of `chunk`."""
    backend.validate_batch(chunk)
    estimates = average_units(map, backend, hits, chunk.values)[0]
    return rescale_estimates(map, estimates, chunk.values)


def _compute_squared_spacings(map: Map) -> FloatArray:
    """Return each feature's mean squared difference between consecutive units of the lattice."""
    grid = embed_rows(map, map.weights).reshape(map.lattice.rows, map.lattice.cols, -1)
    steps = np.concatenate([np.diff(grid, axis=axis).reshape(-1, grid.shape[2]) for axis in (0, 1)])
    return np.asarray((np.square(steps) / len(steps)).sum(axis=0))
