"""The distances and the training rules of each metric, in SciPy and NumPy."""

import numpy as np
from scipy.spatial.distance import cdist

from support.reference import (
    build_schedule,
    compute_context,
    compute_context_scale,
    compute_neighborhood,
    compute_squared_lattice_distances,
)

METRICS = ("euclidean", "cosine", "correlation", "manhattan")
ANGULAR_METRICS = ("cosine", "correlation")
SCIPY_NAMES = {"euclidean": "sqeuclidean", "manhattan": "cityblock"}


def make_rows(n_rows, n_features, seed=0, missing_fraction=0.0):
    """Return clustered rows of varied norms, whose first three features are always observed."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(0.5, 1, (5, n_features))
    rows = centers[rng.integers(5, size=n_rows)] + rng.normal(0, 0.5, (n_rows, n_features))
    rows[:, 3:][rng.random(rows[:, 3:].shape) < missing_fraction] = np.nan
    return rows * rng.uniform(0.5, 2, (n_rows, 1))


def make_feature_weights(n_features, has_zero=True):
    weights = np.random.default_rng(1).uniform(0.2, 4, n_features)
    weights[-1] *= not has_zero
    return weights


def compute_distances(X, weights, metric, feature_weights=None):
    """Return what `transform` should, over each row's observed features."""
    X, weights = np.asarray(X, float), np.asarray(weights, float)
    w = np.ones(X.shape[1]) if feature_weights is None else feature_weights
    name = SCIPY_NAMES.get(metric, metric)
    if not np.isnan(X).any():
        return cdist(X, weights, name, w=w)
    masks = ~np.isnan(X)
    return np.vstack(
        [cdist([x[m]], weights[:, m], name, w=w[m]) for x, m in zip(X, masks, strict=True)]
    )


def compute_errors(distances, metric):
    return np.sqrt(distances) if metric == "euclidean" else distances


def measure_rows(X, metric, w):
    """Return each row's offset and norm over its observed features."""
    observed_weights = ~np.isnan(X) * w
    offsets = np.nansum(observed_weights * X, axis=-1, keepdims=True) * (metric == "correlation")
    offsets /= observed_weights.sum(axis=-1, keepdims=True)
    return offsets, np.sqrt(np.nansum(w * (X - offsets) ** 2, axis=-1, keepdims=True))


def normalize_rows(X, metric, w):
    if metric not in ANGULAR_METRICS:
        return np.array(X, float)
    offsets, norms = measure_rows(X, metric, w)
    return np.where(w > 0, (X - offsets) / norms, X)


def compute_targets(X, bmu_weights, metric, w):
    """Return normalized rows. An incomplete one has its BMU's offset and norm on its features."""
    if metric not in ANGULAR_METRICS:
        return X
    offsets, norms = measure_rows(np.where(np.isnan(X), np.nan, bmu_weights), metric, w)
    return np.where(w > 0, normalize_rows(X, metric, w) * norms + offsets, X)


def compute_median(values, weights):
    """Return the midpoint of the values that minimize the weighted absolute deviation."""
    order = np.argsort(values)
    fractions = np.cumsum(weights[order]) / weights.sum()
    return values[order][np.searchsorted(fractions, [0.5 - 1e-12, 0.5 + 1e-12])].mean()


def run_batch_epoch(
    X, init, metric, w, sample_weight, *, shape, sigma, neighborhood="gaussian", **lattice
):
    """Return the weights after one epoch of the batch rule, and the epoch's mean error."""
    weights = normalize_rows(init, metric, w)
    distances = compute_distances(X, weights, metric, w)
    bmus = distances.argmin(axis=1)
    h = compute_neighborhood(
        compute_squared_lattice_distances(shape, **lattice), sigma, neighborhood
    )
    targets = compute_targets(X, weights[bmus], metric, w)
    for unit, feature in np.ndindex(weights.shape):
        is_observed = ~np.isnan(targets[:, feature])
        factors = (h[unit, bmus] * sample_weight)[is_observed]
        if factors.any():
            average = compute_median if metric == "manhattan" and w[feature] else np.average
            weights[unit, feature] = average(targets[is_observed, feature], weights=factors)
    error = np.average(compute_errors(distances.min(axis=1), metric), weights=sample_weight)
    return normalize_rows(weights, metric, w), error


def run_online(X, init, metric, w, *, shape, learning_rate, sigma, alpha=0.0, beta=0.0):
    """Return the weights and the context weights after one pass over the sequence `X`."""
    weights, scales, bmu = normalize_rows(init, metric, w), np.zeros(X.shape[1]), None
    contexts, squared_distances = weights.copy(), compute_squared_lattice_distances(shape)
    get_rate, get_sigma = build_schedule(learning_rate, len(X)), build_schedule(sigma, len(X))
    for step, x in enumerate(X):
        q, context_scale = (
            compute_context(weights, contexts, bmu, beta),
            compute_context_scale(step, beta, "missing"),
        )
        bmu = compute_merge_distances(
            x, q, weights, contexts, metric, w, alpha, context_scale
        ).argmin()
        step_sizes = get_rate(step) * compute_neighborhood(
            squared_distances[bmu, :, None], get_sigma(step)
        )
        differences = np.nan_to_num(compute_targets(x, weights[bmu], metric, w) - weights)
        moves = step_sizes * differences
        if metric == "manhattan":
            moves = np.where(
                w > 0, differences.clip(-step_sizes * scales, step_sizes * scales), moves
            )
            gaps = np.abs(differences[bmu])
            averages = np.where(
                scales > 0, scales + (np.minimum(gaps, 8 * scales) - scales) / 64, gaps
            )
            scales = np.where(gaps > 0, averages, scales)
        weights = normalize_rows(weights + moves, metric, w)
        contexts += context_scale * step_sizes * (q - contexts)
    return weights, contexts


def compute_merge_distances(x, q, weights, contexts, metric, w, alpha, context_scale):
    context_terms = (q - contexts) ** 2 @ w / (2 if metric in ANGULAR_METRICS else 1)
    input_terms = compute_distances([x], weights, metric, w)[0] if x.any() else 1
    return (1 - alpha) * input_terms + alpha * context_scale * context_terms
