"""The search for analogs: the windows of a map's history that resemble the steps around a gap."""

import numpy as np
from sklearn.utils import gen_batches

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._gaps.history import SEPARATOR

N_ANALOGS = 32
# The memory budget of a temporary array.
MAX_BLOCK_VALUES = 1 << 21
# Short gaps are numerous, and need fewer candidates to find similar ones.
_CANDIDATES_PER_STEP, _MIN_CANDIDATES = 1024, 256
_N_INNER_PROBES = 6


class AnalogSearch:
    """Finds analogs of gaps of `length` steps in `history`, decoded with the codebook `weights`.

    A gap and a window are compared at a few steps before, inside and after them, the probes.
    """

    def __init__(self, weights: FloatArray, history: IndexArray, length: int) -> None:
        distances = np.unique([1, 2, *(-(-length // divisor) for divisor in (8, 4, 2))])
        inner_probes = np.unique(np.linspace(0, length - 1, _N_INNER_PROBES).round().astype(int))
        self._probes = np.concatenate([-distances, inner_probes, length - 1 + distances])

        # A window includes both edges, and does not cross a separator.
        separators = np.flatnonzero(np.concatenate([[True], history == SEPARATOR, [True]])) - 1
        starts = np.flatnonzero(history != SEPARATOR)
        following = np.searchsorted(separators, starts)
        first, last = separators[following - 1] + 1, separators[following] - 1
        indices = np.flatnonzero((starts > first) & (starts + length <= last))
        row_length = len(self._probes) * weights.shape[1]
        max_count = min(_CANDIDATES_PER_STEP * (length + 1), 2 * MAX_BLOCK_VALUES // row_length)
        # The random order also keeps ties from selecting adjacent windows.
        indices = np.random.default_rng(0).permutation(indices)[: max(max_count, _MIN_CANDIDATES)]
        self._starts = starts[indices]

        # Standardizing limits the cancellation in the expanded form of the squared distance.
        self._mean = weights.mean(axis=0)
        # The inner probes have the same total weight in a gap of any length.
        is_inner = np.isin(self._probes, inner_probes)[:, None]
        self._factors = np.sqrt(np.where(is_inner, _N_INNER_PROBES / len(inner_probes), 1))
        self._factors /= (weights - self._mean).std() or 1
        steps = (starts[indices, None] + self._probes).clip(
            first[indices, None], last[indices, None]
        )
        rows = self._standardize(weights[history[steps]]).reshape(-1, row_length)
        self._candidates = np.hstack([rows**2, -2 * rows]).T

    @property
    def is_empty(self) -> bool:
        """Whether no window of the history is long enough."""
        return not len(self._starts)

    def find_analogs(
        self, values: FloatArray, sequence_offsets: IndexArray, gap_starts: IndexArray
    ) -> tuple[IndexArray, FloatArray]:
        """Return each analog's start in the history and its weight, of shape `(k, n_gaps)`.

        The weights of a gap sum to 1.
        """
        starts, inverse = np.unique(gap_starts, return_inverse=True)
        count = min(N_ANALOGS, len(self._starts))
        indices, costs = np.empty((len(starts), count), np.int64), np.empty((len(starts), count))
        for block in gen_batches(
            len(starts), max(MAX_BLOCK_VALUES // max(self._candidates.shape), 1)
        ):
            distances = self._compute_distances(values, sequence_offsets, starts[block])
            indices[block] = np.argpartition(distances, count - 1, axis=1)[:, :count]
            costs[block] = np.take_along_axis(distances, indices[block], axis=1)
        weights = np.exp(-2 * costs / costs.mean(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        return self._starts[indices[inverse]].T, weights[inverse].T

    def _standardize(self, probe_values: FloatArray) -> FloatArray:
        return np.asarray((probe_values - self._mean) * self._factors)

    def _compute_distances(
        self, values: FloatArray, sequence_offsets: IndexArray, starts: IndexArray
    ) -> FloatArray:
        """Return positive squared distances over the observed probes, `(n_gaps, n_windows)`."""
        sequences = np.searchsorted(sequence_offsets, starts, side="right")[:, None]
        steps = starts[:, None] + self._probes
        inner_steps = steps.clip(sequence_offsets[sequences - 1], sequence_offsets[sequences] - 1)
        queries = self._standardize(values[inner_steps])
        queries[inner_steps != steps] = np.nan
        is_observed = ~np.isnan(queries).reshape(len(starts), -1)
        queries = np.nan_to_num(queries).reshape(len(starts), -1)
        distances = np.hstack([is_observed, queries]) @ self._candidates
        distances += (1 + 1e-9) * (queries**2).sum(axis=1, keepdims=True)
        # Equal windows are common. This term orders them, whatever the rounding of the product.
        distances += np.linspace(1e-6, 2e-6, len(self._starts))
        return np.asarray(distances)
