"""Estimates of missing values in a time series.

A gap starts as the line between its edges, which is exact for a constant or slowly varying signal
and has no quantization error. Its analogs then add their mean deviation from their own such lines,
as far as they agree on it.
"""

from itertools import pairwise

import numpy as np
from sklearn.utils import gen_batches

from sensorimotor._engine import InputBatch, Map
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._gaps.analogs import MAX_BLOCK_VALUES, N_ANALOGS, AnalogSearch
from sensorimotor.maps._gaps.history import compute_history
from sensorimotor.maps._gaps.runs import Gaps, find_gaps

# Overlapping analogs are correlated, so the variance of their mean is larger by about this factor.
_VARIANCE_INFLATION = 3
# In a longer gap, the other features also give an estimate for each step separately.
_MAX_RIGID_LENGTH = 4
# Such an estimate ignores the gap's edges, so it has a bias that its variance does not show.
_STEP_VARIANCE_INFLATION = 10
_TINY = np.finfo(np.float64).tiny


def estimate_gaps(
    map: Map, backend: Backend, history: IndexArray | None, chunk: InputBatch
) -> FloatArray:
    """Return the values of `chunk` with estimates for NaN.

    Without a `history`, each sequence has its own BMUs as its history.
    """
    backend.validate_batch(chunk)
    if chunk.sequence_offsets is None or not np.isnan(chunk.values).any():
        return chunk.values
    weights, offsets = map.weights.astype(np.float64), chunk.sequence_offsets.astype(np.int64)
    if history is not None:
        return _GapFiller(weights, history, chunk.values, offsets).estimate_values()
    estimates = []
    for start, stop in pairwise(offsets):
        values, bounds = chunk.values[start:stop], np.array([0, stop - start])
        sequence = chunk._replace(values=values, sequence_offsets=bounds.astype(np.uintp))
        estimates.append(
            estimate_gaps(map, backend, compute_history(map, backend, sequence), sequence)
        )
    return np.concatenate(estimates)


class _GapFiller:
    def __init__(
        self, weights: FloatArray, history: IndexArray, values: FloatArray, offsets: IndexArray
    ) -> None:
        self._weights, self._history, self._values, self._offsets = (
            weights,
            history,
            values,
            offsets,
        )

    def estimate_values(self) -> FloatArray:
        is_missing = np.isnan(self._values)
        estimates = self._values.astype(np.float64)
        # The variance of the analogs, in the cells that `_blend_step_estimates` can improve.
        variances = np.full(estimates.shape, np.nan)
        for all_gaps in find_gaps(is_missing, self._offsets):
            search = AnalogSearch(self._weights, self._history, all_gaps.length)
            block_size = max(MAX_BLOCK_VALUES // (N_ANALOGS * (all_gaps.length + 2)), 1)
            for block in gen_batches(len(all_gaps.starts), block_size):
                gaps = all_gaps.select(block)
                estimates[gaps.list_cells()], variance = self._estimate_gaps(search, gaps)
                if gaps.length > _MAX_RIGID_LENGTH:
                    variances[gaps.list_cells()] = variance
        variances[is_missing.all(axis=1)] = np.nan
        self._blend_step_estimates(estimates, variances)
        return estimates

    def _estimate_gaps(self, search: AnalogSearch, gaps: Gaps) -> tuple[FloatArray, FloatArray]:
        """Return the estimates of `gaps` and their variances, of shape `(n_gaps, length)`."""
        lines = gaps.interpolate_values(self._values)
        has_edge = (gaps.has_left_edge | gaps.has_right_edge)[:, None]
        if search.is_empty:
            means = self._weights.mean(axis=0)[gaps.features, None]
            return np.where(has_edge, lines, means), np.full(lines.shape, np.inf)
        starts, weights = search.find_analogs(self._values, self._offsets, gaps.starts)
        bmus = self._history[starts[..., None] + np.arange(-1, gaps.length + 1)]
        paths = self._weights[bmus, gaps.features[:, None]]
        deviations = paths[..., 1:-1] - gaps.interpolate_edges(paths[..., 0], paths[..., -1])
        mean, variance = _compute_moments(deviations, weights[..., None])
        # James-Stein shrinkage removes the part of the mean that sampling error explains.
        noise = _VARIANCE_INFLATION * variance.sum(axis=1) * (weights**2).sum(axis=0)
        signal = (mean**2).sum(axis=1)
        factors = (signal - noise).clip(0) / (signal + _TINY)
        return lines + np.where(has_edge, factors[:, None], 1) * mean, variance

    def _blend_step_estimates(self, estimates: FloatArray, variances: FloatArray) -> None:
        """Where `variances` is not NaN, mix the analogs of single steps into `estimates`.

        These follow the observed features at any speed, which the analogs of a whole gap cannot.
        """
        all_steps, all_features = np.nonzero(~np.isnan(variances))
        if not len(all_steps) or (search := AnalogSearch(self._weights, self._history, 1)).is_empty:
            return
        for block in gen_batches(len(all_steps), MAX_BLOCK_VALUES // N_ANALOGS):
            cells = steps, features = all_steps[block], all_features[block]
            starts, weights = search.find_analogs(self._values, self._offsets, steps)
            mean, variance = _compute_moments(
                self._weights[self._history[starts], features], weights
            )
            variance *= _STEP_VARIANCE_INFLATION
            fractions = 1 - variance / (variance + variances[cells] + _TINY)
            estimates[cells] += fractions * (mean - estimates[cells])


def _compute_moments(samples: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean and variance over the first axis."""
    mean = (weights * samples).sum(axis=0)
    return mean, (weights * (samples - mean) ** 2).sum(axis=0)
