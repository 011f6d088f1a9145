"""A mixture of low-rank Gaussians (probabilistic PCA) for rows with missing values."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.utils import gen_batches

from sensorimotor._utils.validation import FloatArray, IndexArray

MAX_SCRATCH_VALUES = 1 << 20

_MAX_RANK = 16
_N_ITERATIONS = 3
# Each covariance is shrunk toward the pooled one, which counts as this many rows.
_PRIOR_ROWS = 10
# The noise variance that is added, as a fraction of a component's mean variance.
_RIDGE, _MIN_NOISE = 0.1, 1e-9
# Gaussians with estimated covariances are overconfident.
_TEMPERATURE = 3.0
# Few features leave many components plausible, and make each cheap to evaluate.
_CANDIDATE_BUDGET, _MIN_CANDIDATES, _MAX_CANDIDATES = 2048, 4, 32


class Mixture(NamedTuple):
    """Component `k` has `counts[k]` rows, and the covariance `L.T @ L + noise[k] * I`.

    `L` is `loadings[k]`, of shape `(rank, n_features)`.
    """

    counts: FloatArray
    centers: FloatArray
    loadings: FloatArray
    noise: FloatArray

    def fill_missing(self, rows: FloatArray) -> FloatArray:
        """Return `rows` with each NaN replaced by its mean given the row's observed values."""
        count = _CANDIDATE_BUDGET // self.loadings[0].size
        return self._fill_from_nearest(rows, min(max(count, _MIN_CANDIDATES), _MAX_CANDIDATES))[0]

    def _fill_from_nearest(self, rows: FloatArray, count: int) -> tuple[FloatArray, IndexArray]:
        """Fill `rows` from their `count` nearest components. Also return the nearest of each."""
        count = min(count, len(self.centers))
        filled, nearest = np.empty_like(rows), np.empty(len(rows), np.int64)
        values_per_row = count * self.loadings[0].size + len(self.centers)
        for batch in gen_batches(len(rows), max(MAX_SCRATCH_VALUES // values_per_row, 1)):
            is_observed, values = ~np.isnan(rows[batch]), np.nan_to_num(rows[batch])
            distances = is_observed @ np.square(self.centers).T - 2 * values @ self.centers.T
            nearest[batch] = distances.argmin(axis=1)
            candidates = np.argpartition(distances, count - 1, axis=1)[:, :count]
            filled[batch] = np.where(is_observed, values, self._predict(rows[batch], candidates))
        return filled, nearest

    def _predict(self, rows: FloatArray, candidates: IndexArray) -> FloatArray:
        """Average the conditional means of each row's `candidates` by their posterior."""
        is_observed, rank = ~np.isnan(rows[:, None]), self.loadings.shape[1]
        centers, noise = self.centers[candidates], self.noise[candidates]
        loadings = self.loadings[candidates]
        residuals = np.where(is_observed, rows[:, None] - centers, 0)
        gram = (loadings * is_observed[:, None]) @ loadings.mT
        gram += noise[..., None, None] * np.eye(rank)
        projections = loadings @ residuals[..., None]
        factors = np.linalg.solve(gram, projections)
        means = centers + (factors.mT @ loadings)[:, :, 0]
        if candidates.shape[1] == 1:
            return np.asarray(means[:, 0])
        # By the Woodbury identity, the density needs only the small matrix `gram`.
        unexplained = np.square(residuals).sum(axis=2) - (factors * projections).sum(axis=(2, 3))
        log_determinants = np.linalg.slogdet(gram)[1] + (is_observed.sum(axis=2) - rank) * np.log(
            noise
        )
        log_densities = -(unexplained / noise + log_determinants) / 2
        posterior = softmax(log_densities / _TEMPERATURE + np.log(self.counts[candidates]), axis=1)
        return np.asarray((posterior[..., None] * means).sum(axis=1))


def fit_mixture(rows: FloatArray, filled: FloatArray, labels: IndexArray) -> Mixture:
    """Fit a mixture to `rows`, from a first estimate of their values and of their components."""
    mixture = _fit_components(filled, labels)
    for _ in range(_N_ITERATIONS - 1):
        mixture = _fit_components(*mixture._fill_from_nearest(rows, 1))
    return mixture


def _fit_components(rows: FloatArray, labels: IndexArray) -> Mixture:
    """Fit a component to the complete `rows` of each distinct label."""
    _, counts = np.unique(labels, return_counts=True)
    groups = np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(counts[:-1]))
    centers = np.array([group.mean(axis=0) for group in groups])
    residuals = [group - center for group, center in zip(groups, centers, strict=True)]
    rank = min(_MAX_RANK, *rows.shape)
    prior, prior_noise = _fit_factors(np.vstack(residuals) / math.sqrt(len(rows)), rank)
    loadings, noise = np.empty((len(groups), *prior.shape)), np.empty(len(groups))
    for index, count in enumerate(counts + _PRIOR_ROWS):
        stacked = np.vstack([residuals[index], math.sqrt(_PRIOR_ROWS) * prior])
        loadings[index], noise[index] = _fit_factors(stacked / math.sqrt(count), rank)
    noise += prior_noise * _PRIOR_ROWS / (counts + _PRIOR_ROWS)
    noise += _RIDGE * np.square(loadings).sum(axis=1).mean(axis=1) + _MIN_NOISE
    return Mixture(counts.astype(np.float64), centers, loadings, noise)


def _fit_factors(rows: FloatArray, rank: int) -> tuple[FloatArray, float]:
    """Return the `rank` leading factors of `rows.T @ rows`, and its mean variance outside them."""
    n_rows, n_features = rows.shape
    use_gram = n_rows < n_features
    variances, vectors = np.linalg.eigh(rows @ rows.T if use_gram else rows.T @ rows)
    variances, vectors = variances.clip(0), vectors[:, -rank:].T
    factors = vectors @ rows if use_gram else vectors * np.sqrt(variances[-rank:, None])
    return factors, float(variances[:-rank].sum() / n_features)
