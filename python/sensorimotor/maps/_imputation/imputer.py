"""The model that `SOM.fit` adds for `impute`.

A codebook is too coarse and too smooth to match nearest-neighbor imputation. So each block of the
lattice starts a Gaussian component, in which the observed features predict the missing ones
linearly. Each feature is then shrunk toward its mean, as far as cross-validation shows it to be
unpredictable.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from sensorimotor._engine import InputBatch, Lattice, Map
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import (
    FloatArray,
    IndexArray,
    validate_finite_array,
    validate_integer,
)
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._imputation.mixture import Mixture, fit_mixture
from sensorimotor.maps._imputation.soft_assignment import average_units
from sensorimotor.maps._training.minibatch import StratifiedSampler

_MAX_SAMPLE_VALUES, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS = 1 << 19, 500, 20_000
_ROWS_PER_BLOCK = 40
# The floor of a feature's residual variance, as a fraction of the mean over all features.
_VARIANCE_FLOOR = 0.1
_MIN_VALIDATION_ROWS, _MAX_VALIDATION_ROWS = 10, 3000
_TEST_ROWS_PER_FOLD, _HIDDEN_FRACTION = 500, 0.25


class Imputer(NamedTuple):
    """A `mixture` over `(row - means) / scales`, whose estimates are multiplied by `slopes`.

    `n_steps` is the map's `n_steps_` when it was fitted.
    """

    mixture: Mixture
    means: FloatArray
    scales: FloatArray
    slopes: FloatArray
    n_steps: int

    def estimate_values(self, backend: Backend, chunk: InputBatch) -> FloatArray:
        """Return an array of the shape of `chunk`, with an estimate of each missing value."""
        backend.validate_batch(chunk)
        estimates, is_missing = np.zeros(chunk.values.shape), np.isnan(chunk.values)
        is_partial = is_missing.any(axis=1) & ~is_missing.all(axis=1)
        if is_partial.any():
            rows = (chunk.values[is_partial] - self.means) / self.scales
            estimates[is_partial] = self.mixture.fill_missing(rows)
        return np.asarray(self.means + self.scales * self.slopes * estimates)

    def to_state(self) -> dict[str, Any]:
        """Return the value of "imputer" in a saved file."""
        return {
            "counts": self.mixture.counts,
            "centers": self.mixture.centers,
            "loadings": self.mixture.loadings,
            "noise": self.mixture.noise,
            "means": self.means,
            "scales": self.scales,
            "slopes": self.slopes,
            "n_steps": self.n_steps,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_features: int) -> Self:
        """Invert `to_state`."""

        def read_array(key: str, *shape: int) -> FloatArray:
            return validate_finite_array(key, state[key], shape[-1]).reshape(shape)

        n_components, rank, _ = state["loadings"].shape
        mixture = Mixture(
            read_array("counts", validate_integer("len(loadings)", n_components)),
            read_array("centers", n_components, n_features),
            read_array("loadings", n_components, rank, n_features),
            read_array("noise", n_components),
        )
        validate_integer("loadings.shape[1]", rank, max_value=n_features)
        means, scales, slopes = (
            read_array(key, n_features) for key in ("means", "scales", "slopes")
        )
        if min(mixture.counts.min(), mixture.noise.min(), scales.min()) <= 0:
            raise ValueError("the imputer's counts, noise and scales must be positive")
        return cls(mixture, means, scales, slopes, validate_integer("n_steps", state["n_steps"]))


def fit_imputer(map: Map, dataset: Dataset, hits: FloatArray, n_steps: int) -> Imputer:
    """Fit an imputer to a sample of `dataset`, on which `map` was trained."""
    rng = np.random.default_rng(0)
    values = _draw_rows(dataset, rng).astype(map.weights.dtype)
    estimates, bmus = average_units(map, dataset.backend, hits, values)
    is_observed = ~np.isnan(values)
    counts = np.maximum(is_observed.sum(axis=0), 1)
    means = np.nansum(values, axis=0, dtype=np.float64) / counts
    variances = np.nansum(np.square(values - estimates) / counts, axis=0)
    scales = np.sqrt(variances + _VARIANCE_FLOOR * variances.mean())
    scales[scales == 0] = 1
    rows = (values - means) / scales
    filled = np.where(is_observed, rows, (estimates - means) / scales)

    def fit_subset(indices: IndexArray) -> Mixture:
        labels = _assign_blocks(map.lattice, len(indices))[bmus[indices]]
        return fit_mixture(rows[indices], filled[indices], labels)

    order, slopes = rng.permutation(len(rows)), np.ones_like(means)
    if len(rows) >= _MIN_VALIDATION_ROWS:
        first, second = np.array_split(order[:_MAX_VALIDATION_ROWS], 2)
        folds = [(fit_subset(first), rows[second]), (fit_subset(second), rows[first])]
        slopes = _fit_slopes(folds, rng)
    return Imputer(fit_subset(order), means, scales, slopes, n_steps)


def _draw_rows(dataset: Dataset, rng: np.random.Generator) -> FloatArray:
    """Draw distinct rows by their sample weights: all of a small, unweighted `dataset`."""
    sample_weight = dataset.sample_weight
    n_rows = dataset.n_steps if sample_weight is None else int(np.count_nonzero(sample_weight))
    max_rows = max(_MAX_SAMPLE_VALUES // dataset.n_features, _MIN_SAMPLE_ROWS)
    sampler = StratifiedSampler(dataset.n_steps, sample_weight, rng)
    indices = sampler.draw_indices(min(n_rows, max_rows, _MAX_SAMPLE_ROWS))
    return dataset.take_steps(np.unique(indices))


def _assign_blocks(lattice: Lattice, n_rows: int) -> IndexArray:
    """Return each unit's block, of about square blocks that average `_ROWS_PER_BLOCK` rows."""
    n_units = lattice.rows * lattice.cols
    block_units = max(n_units * _ROWS_PER_BLOCK / n_rows, 1)
    n_block_rows = max(round(lattice.rows / math.sqrt(block_units)), 1)
    n_block_cols = min(max(round(n_units / block_units / n_block_rows), 1), lattice.cols)
    rows, cols = np.divmod(np.arange(n_units), lattice.cols)
    block_rows = rows * n_block_rows // lattice.rows
    return np.asarray(block_rows * n_block_cols + cols * n_block_cols // lattice.cols)


def _fit_slopes(folds: list[tuple[Mixture, FloatArray]], rng: np.random.Generator) -> FloatArray:
    """Hide values of each fold's held-out rows, and regress them on its mixture's estimates."""
    variances, covariances = np.zeros((2, folds[0][1].shape[1]))
    for mixture, held_out in folds:
        # A small fold is repeated, with other values hidden.
        rows = np.resize(held_out, (min(_TEST_ROWS_PER_FOLD, 4 * len(held_out)), len(variances)))
        is_hidden = (rng.random(rows.shape) < _HIDDEN_FRACTION) & ~np.isnan(rows)
        estimates = mixture.fill_missing(np.where(is_hidden, np.nan, rows))
        variances += np.square(estimates).sum(axis=0, where=is_hidden)
        covariances += (estimates * rows).sum(axis=0, where=is_hidden)
    slopes = np.divide(covariances, variances, out=np.ones_like(variances), where=variances > 0)
    return np.asarray(slopes.clip(0, 1))
