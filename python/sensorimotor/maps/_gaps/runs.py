"""Runs of consecutive missing values, and their linear interpolation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import BoolArray, FloatArray, IndexArray


class Gaps(NamedTuple):
    """Runs of `length` missing values of one feature each. The arrays have shape `(n_gaps,)`.

    A gap's edges are the values directly before and after it, if its sequence has them.
    """

    length: int
    starts: IndexArray
    features: IndexArray
    has_left_edge: BoolArray
    has_right_edge: BoolArray

    def select(self, key: slice | NDArray[Any]) -> Gaps:
        """Return the gaps at `key`."""
        edges = self.has_left_edge[key], self.has_right_edge[key]
        return Gaps(self.length, self.starts[key], self.features[key], *edges)

    def list_cells(self) -> tuple[IndexArray, IndexArray]:
        """Return the index of the missing values, which selects the shape `(n_gaps, length)`."""
        return self.starts[:, None] + np.arange(self.length), self.features[:, None]

    def interpolate_edges(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return lines of shape `(..., n_gaps, length)` between edges of shape `(..., n_gaps)`.

        A gap with one edge repeats it, and a gap with none is zero.
        """
        left = np.where(self.has_left_edge, left, np.where(self.has_right_edge, right, 0))
        right = np.where(self.has_right_edge, right, left)
        fractions = np.arange(1, self.length + 1) / (self.length + 1)
        return np.asarray(left[..., None] + (right - left)[..., None] * fractions)

    def interpolate_values(self, values: FloatArray) -> FloatArray:
        """Return `interpolate_edges` for the edges in `values`."""
        stops = np.minimum(self.starts + self.length, len(values) - 1)
        left, right = values[self.starts - 1, self.features], values[stops, self.features]
        return self.interpolate_edges(left, right)


def find_gaps(is_missing: BoolArray, sequence_offsets: IndexArray) -> Iterator[Gaps]:
    """Yield the gaps of each length in `is_missing`, of shape `(n_steps, n_features)`."""
    is_bound = np.zeros(len(is_missing) + 1, bool)
    is_bound[sequence_offsets] = True
    padded = np.pad(is_missing.T, ((0, 0), (1, 1)))
    features, starts = np.nonzero(is_missing.T & (is_bound[:-1] | ~padded[:, :-2]))
    stops = np.nonzero(is_missing.T & (is_bound[1:] | ~padded[:, 2:]))[1] + 1
    all_gaps = Gaps(0, starts, features, ~is_bound[starts], ~is_bound[stops])
    # Gaps that start at the same step are adjacent, so that they can share a search.
    order = np.lexsort((starts, stops - starts))
    lengths, bounds = np.unique((stops - starts)[order], return_index=True)
    for length, indices in zip(lengths, np.split(order, bounds)[1:], strict=True):
        yield all_gaps.select(indices)._replace(length=int(length))
