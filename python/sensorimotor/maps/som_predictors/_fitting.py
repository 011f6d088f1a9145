"""Estimation of a `Readout` from the labeled rows of a fitted map.

A unit has too few rows to stand alone. Its value is a kernel mean over the nearest units, and its
slope is a ridge regression on their centroids. The leave-one-out error of the rows, which has a
closed form, selects the kernel's bandwidth and a factor on the slopes.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import gen_batches

from sensorimotor._engine import Map
from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._metric import densify_rows
from sensorimotor.maps._unit_graph import UnitGraph
from sensorimotor.maps.som_predictors._neighbors import Neighbors, find_labeled_neighbors
from sensorimotor.maps.som_predictors._readout import (
    Readout,
    compute_offsets,
    split_into_batches,
)

# Relative to the total variance of the neighbors' centroids.
_RIDGE_PENALTY = 0.02
# In multiples of the squared distance to the neighbor of rank _BANDWIDTH_RANK.
_BANDWIDTHS, _BANDWIDTH_RANK = np.geomspace(0.03, 6, 12), 8
_MAX_SLOPE_FACTOR = 1.5
_TEMPERING = 0.125
_MAX_VALIDATION_ROWS, _MAX_VALIDATION_VALUES = 20_000, 2**22
# The weight of the overall mean in each kernel mean, which is then defined without any row.
_PRIOR_WEIGHT = 1e-6


class LabeledRows(NamedTuple):
    """The rows of a dataset that have a target and a positive weight.

    Attributes
    ----------
    indices, bmus : ndarray of shape (n_rows,)
    targets : ndarray or sparse array of shape (n_rows, n_outputs)
    weights : ndarray of shape (n_rows,)
    observation_weights : ndarray of shape (n_rows,)
        The part of each weight that is one observation, and so is left out in validation.
    """

    indices: IndexArray
    bmus: IndexArray
    targets: Any
    weights: FloatArray
    observation_weights: FloatArray

    def select(self, selection: Any) -> LabeledRows:
        return LabeledRows(*(field[selection] for field in self))

    def sum_by_unit(self, values: Any, n_units: int) -> FloatArray:
        """Return the weighted sums of `values`, which has one row per labeled row."""
        n_rows = len(self.bmus)
        members = csr_array((self.weights, self.bmus, np.arange(n_rows + 1)), (n_rows, n_units))
        return densify_rows(members.T @ values)


def _sum_offsets(map: Map, dataset: Dataset, rows: LabeledRows) -> FloatArray:
    sums = np.zeros(map.weights.shape)
    # A batch's sums are as large as the codebook, so the batch is no smaller.
    batch_size = max(len(sums), 2**22 // dataset.n_features)
    for selection in gen_batches(len(rows.bmus), batch_size):
        batch = rows.select(selection)
        offsets = compute_offsets(map, dataset.take_steps(batch.indices), batch.bmus)
        sums += batch.sum_by_unit(offsets, len(sums))
    return sums


def _fit_slopes(
    neighbors: Neighbors, sizes: FloatArray, centroids: FloatArray, means: FloatArray
) -> FloatArray:
    """Return each unit's slopes. They omit its own rows, which can therefore validate them."""
    units, distances = neighbors
    tapers = 1.05 - distances / np.where(distances[:, -1:] > 0, distances[:, -1:], 1)
    weights = sizes[units] * tapers * (units != np.arange(len(units))[:, None])
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    slopes = np.empty((len(units), means.shape[1], centroids.shape[1]))
    n_neighbors = units.shape[1]
    # Keeps rounding errors among coincident centroids from becoming slopes.
    min_penalty = 1e-12 * centroids.var(axis=0).sum() or 1.0
    for batch in split_into_batches(len(units), n_neighbors * max(n_neighbors, *slopes.shape[1:])):
        inputs, outputs = (
            (values - weights[batch, None] @ values) * np.sqrt(weights[batch, :, None])
            for values in (centroids[units[batch]], means[units[batch]])
        )
        # The dual form solves one equation per neighbor, for any number of features.
        gram = inputs @ inputs.mT
        penalties = _RIDGE_PENALTY * np.linalg.trace(gram) + min_penalty
        gram += penalties[:, None, None] * np.eye(n_neighbors)
        slopes[batch] = np.linalg.solve(gram, outputs).mT @ inputs
    return slopes


def _iter_kernels(neighbors: Neighbors) -> Iterator[csr_array[np.float64]]:
    """Yield a sparse matrix of shape `(n_units, n_units)` for each bandwidth."""
    units, distances = neighbors
    excess = distances - distances[:, :1]
    scales = excess[:, [min(_BANDWIDTH_RANK, units.shape[1] - 1)]]
    excess /= np.where(scales > 0, scales, 1)
    row_starts = np.arange(len(units) + 1) * units.shape[1]
    for bandwidth in _BANDWIDTHS:
        weights = np.exp(-excess / bandwidth).ravel()
        yield csr_array((weights, units.ravel(), row_starts), (len(units),) * 2)


def _draw_validation_rows(rows: LabeledRows) -> LabeledRows:
    count = min(_MAX_VALIDATION_ROWS, _MAX_VALIDATION_VALUES // rows.targets.shape[1])
    if len(rows.bmus) <= count:
        return rows
    return rows.select(np.sort(np.random.default_rng(0).choice(len(rows.bmus), count, False)))


def fit_readout(
    map: Map,
    graph: UnitGraph,
    dataset: Dataset,
    rows: LabeledRows,
    hits: FloatArray,
    has_slopes: bool,
) -> Readout:
    """Fit the readout of `map` to `rows`. `hits` also count the unlabeled rows of `dataset`."""
    n_units = len(map.weights)
    sizes = np.bincount(rows.bmus, rows.weights, n_units)
    sums, divisors = rows.sum_by_unit(rows.targets, n_units), np.where(sizes > 0, sizes, 1)[:, None]
    prior = sums.sum(axis=0) / sizes.sum()
    neighbors = find_labeled_neighbors(graph, sizes > 0, hits > 0)

    validation = _draw_validation_rows(rows)
    bmus, targets = validation.bmus, densify_rows(validation.targets)
    left_out, weights = validation.observation_weights[:, None], validation.weights[:, None]
    # Without slopes, the positions have no features and all their terms vanish.
    points = position_sums = np.zeros((n_units, 0))
    slopes: FloatArray = np.zeros((*sums.shape, 0))
    row_terms = np.zeros(targets.shape)
    if has_slopes:
        points = graph.points - graph.points.mean(axis=0)
        position_sums = _sum_offsets(map, dataset, rows) + sizes[:, None] * points
        slopes = _fit_slopes(neighbors, sizes, position_sums / divisors, sums / divisors)
        values = dataset.take_steps(validation.indices)
        for batch in split_into_batches(len(bmus), slopes[0].size):
            offsets = compute_offsets(map, values[batch], bmus[batch])
            row_terms[batch] = np.matvec(slopes[bmus[batch]], offsets)

    def evaluate_kernel(kernel: Any) -> tuple[float, FloatArray, float]:
        """Return the leave-one-out error, the values and the slope factor."""
        kernel_sizes = (kernel @ sizes)[:, None]
        target_sums, totals = kernel @ sums + _PRIOR_WEIGHT * prior, kernel_sizes + _PRIOR_WEIGHT
        term_sums = np.matvec(slopes, kernel @ position_sums - kernel_sizes * points)
        remaining = np.maximum(totals[bmus] - left_out, _PRIOR_WEIGHT)
        residuals = targets - (target_sums[bmus] - left_out * targets) / remaining
        terms = row_terms - (term_sums[bmus] - left_out * row_terms) / remaining
        factor = np.sum(weights * residuals * terms) / (np.sum(weights * terms**2) + _PRIOR_WEIGHT)
        factor = np.clip(factor, 0, _MAX_SLOPE_FACTOR)
        error = np.sum(weights * (residuals - factor * terms) ** 2)
        return error, (target_sums - factor * term_sums) / totals, factor

    errors = np.array([evaluate_kernel(kernel)[0] for kernel in _iter_kernels(neighbors)])
    # The errors are noisy, so the bandwidths are averaged by their tempered Gaussian likelihoods.
    n_observations = np.sum(weights / left_out)
    log_errors = np.log(errors + _PRIOR_WEIGHT)
    fractions = np.exp(-_TEMPERING * n_observations * (log_errors - log_errors.min()))
    unit_values, slope_factor = np.zeros(sums.shape), 0.0
    for fraction, kernel in zip(fractions / fractions.sum(), _iter_kernels(neighbors), strict=True):
        if fraction > 1e-12:
            _, values, factor = evaluate_kernel(kernel)
            unit_values += fraction * values
            slope_factor += fraction * factor
    return Readout(unit_values, slope_factor * slopes if has_slopes else None, prior)
