"""Mini-batches of sequences, and of segments of the long ones."""

import math
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np

from sensorimotor._utils.validation import IndexArray
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._data.ragged import RaggedDataset
from sensorimotor.maps._training.batch import BatchPlan
from sensorimotor.maps._training.minibatch import StratifiedSampler, compute_stage_sizes

_STEPS_PER_UNIT, _MIN_STEPS = 80, 30_000
_N_STAGES = 30
_DECAY = 0.3
# Contexts lag the weights that they derive from, so the last stages keep sigma constant.
ANNEALING_FRACTION = 0.6
# Online training is as fast on a smaller map, unless one pass over the data is much longer.
_MIN_AUTO_UNITS, _MIN_AUTO_STEPS = 400, 500_000


def is_minibatch_preferred(n_steps: int, n_units: int) -> bool:
    """Return whether ``method="auto"`` trains a Merge SOM of this size on mini-batches."""
    return n_units >= _MIN_AUTO_UNITS or n_steps >= _MIN_AUTO_STEPS


class Segments(NamedTuple):
    """The ranges of flat step indices that begin at `starts`."""

    starts: IndexArray
    lengths: IndexArray

    def compute_offsets(self) -> IndexArray:
        """Return the bounds of the segments in their concatenation."""
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def list_steps(self) -> IndexArray:
        """Return the concatenated step indices."""
        offsets = self.compute_offsets()
        return np.repeat(self.starts - offsets[:-1], self.lengths) + np.arange(offsets[-1])


class SegmentSampler:
    """Draws segments of `dataset` so that all steps have the same probability.

    A sequence of at most twice `segment_length` is drawn whole, as is any if that is None.
    Otherwise a window of `segment_length` is drawn from all that overlap the sequence, and clipped
    to it. Each step is thus in `segment_length` of the equally probable candidates.
    """

    def __init__(
        self, dataset: Dataset, segment_length: int | None, rng: np.random.Generator
    ) -> None:
        self._offsets = dataset.compute_sequence_offsets()
        lengths = np.diff(self._offsets)
        self._segment_length = length = segment_length or 1
        self._is_split = lengths > (2 * length if segment_length else np.inf)
        n_candidates = np.where(self._is_split, lengths + length - 1, length)
        self._candidate_offsets = np.concatenate([[0], np.cumsum(n_candidates)])
        self._sampler = StratifiedSampler(int(self._candidate_offsets[-1]), None, rng)
        self._mean_length = dataset.n_steps * length / self._candidate_offsets[-1]

    def draw_segments(self, n_steps: int) -> Segments:
        """Return at least one segment, and about `n_steps` steps in total."""
        candidates = self._sampler.draw_indices(math.ceil(n_steps / self._mean_length))
        sequences = np.searchsorted(self._candidate_offsets, candidates, side="right") - 1
        starts, stops = self._offsets[sequences], self._offsets[sequences + 1]
        window_stops = starts + candidates - self._candidate_offsets[sequences] + 1
        is_split = self._is_split[sequences]
        starts = np.where(is_split, np.maximum(window_stops - self._segment_length, starts), starts)
        stops = np.where(is_split, np.minimum(window_stops, stops), stops)
        return Segments(starts, stops - starts)


def load_segments(dataset: Dataset, samples: list[Segments]) -> Iterator[Dataset]:
    """Yield a local dataset for each of `samples`, with one sequence per segment."""
    subsets = dataset.take_subsets(segments.list_steps() for segments in samples)
    for segments, subset in zip(samples, subsets, strict=True):
        offsets = segments.compute_offsets().astype(np.uintp)
        yield RaggedDataset(**vars(subset), sequence_offsets=offsets)


def plan_segments(
    dataset: Dataset,
    n_units: int,
    n_epochs: int | None,
    segment_length: int | None,
    rng: np.random.Generator,
) -> BatchPlan:
    """Return a plan whose stages are samples of a `SegmentSampler`.

    `n_epochs`, if given, sets the total number of steps as a multiple of the dataset's.
    """
    default_steps = max(_STEPS_PER_UNIT * n_units, _MIN_STEPS)
    n_steps = default_steps if n_epochs is None else n_epochs * dataset.n_steps
    sizes = compute_stage_sizes(n_steps, max(_N_STAGES * n_steps // default_steps, _N_STAGES))
    samples = list(map(SegmentSampler(dataset, segment_length, rng).draw_segments, sizes))

    def iter_stages() -> Iterator[Dataset]:
        for group in batched(samples, _N_STAGES, strict=False):
            yield from load_segments(dataset, list(group))

    n_sampled = sum(int(segments.lengths.sum()) for segments in samples)
    return BatchPlan(iter_stages(), len(samples), n_sampled, _DECAY)
