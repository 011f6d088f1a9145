"""Mini-batch training: each stage of the batch rule reads a fresh sample of the data.

A map needs a number of rows in proportion to its units, however large the table is.
"""

import math
from collections.abc import Iterator
from itertools import batched

import numpy as np

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._training.batch import BatchPlan

_ROWS_PER_UNIT, _MIN_ROWS = 100, 50_000
# A default sample is no larger than the rows that default batch training would read.
_MAX_DEFAULT_EPOCHS = 30
_N_STAGES = 24
# Late stages have a narrow neighborhood, so a unit's mean relies on fewer of their rows.
_SIZE_GROWTH = 8
_DECAY = 0.25
# Below either size, batch training costs less than about six times as much, and is more accurate.
_MIN_AUTO_ROWS, _MIN_AUTO_ROWS_PER_UNIT = 20_000, 20


def is_minibatch_preferred(n_rows: int, n_units: int) -> bool:
    """Return whether ``method="auto"`` trains a SOM of this size on mini-batches."""
    return n_rows >= max(_MIN_AUTO_ROWS, _MIN_AUTO_ROWS_PER_UNIT * n_units)


def compute_stage_sizes(total_size: int, n_stages: int) -> list[int]:
    """Return `n_stages` growing positive sizes, whose sum is about `total_size`."""
    growth = np.geomspace(1, _SIZE_GROWTH, n_stages)
    return [math.ceil(size) for size in growth * (total_size / growth.sum())]


class StratifiedSampler:
    """Draws sorted indices below `n_items`, with probabilities proportional to `weights`.

    One draw comes from each of equally probable consecutive ranges. That is unbiased in any order
    of the data, covers a sorted file evenly, and reads a memory map sequentially.
    """

    def __init__(self, n_items: int, weights: FloatArray | None, rng: np.random.Generator) -> None:
        self._n_items, self._rng = n_items, rng
        self._cumulative_weights = None if weights is None else np.cumsum(weights)

    def draw_indices(self, count: int) -> IndexArray:
        quantiles = self._rng.random(count)
        quantiles += np.arange(count)
        # The factor is slightly low, so that rounding cannot reach the end of the range.
        quantiles *= (1 - 1e-15) / count
        if (cumulative := self._cumulative_weights) is None:
            return (quantiles * self._n_items).astype(np.int64)
        return np.asarray(cumulative.searchsorted(quantiles * cumulative[-1], side="right"))


def plan_minibatches(
    dataset: Dataset, n_units: int, n_epochs: int | None, rng: np.random.Generator
) -> BatchPlan:
    """Return a plan that samples the rows of `dataset` in proportion to their sample weights.

    `n_epochs`, if given, sets the total number of rows as a multiple of the dataset's.
    """
    default_rows = max(_ROWS_PER_UNIT * n_units, _MIN_ROWS)
    default_rows = min(default_rows, _MAX_DEFAULT_EPOCHS * dataset.n_steps)
    n_rows = default_rows if n_epochs is None else n_epochs * dataset.n_steps
    # A longer fit has more stages, not larger ones, which bounds the memory.
    sizes = compute_stage_sizes(n_rows, max(_N_STAGES * n_rows // default_rows, _N_STAGES))
    sampler = StratifiedSampler(dataset.n_steps, dataset.sample_weight, rng)

    def iter_stages() -> Iterator[Dataset]:
        for group in batched(sizes, _N_STAGES, strict=False):
            yield from dataset.take_subsets(map(sampler.draw_indices, group))

    return BatchPlan(iter_stages(), len(sizes), sum(sizes), _DECAY)
