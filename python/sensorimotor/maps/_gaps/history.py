"""The history of a map: the BMUs of some training sequences, each followed by `SEPARATOR`.

The weights do not say which unit follows which. A scalar context, for one, has the same value on
a rising and on a falling slope.
"""

from typing import Any

import numpy as np

from sensorimotor._engine import InputBatch, Map
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import IndexArray
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._gaps.runs import find_gaps
from sensorimotor.maps._missing import find_empty_steps
from sensorimotor.maps._training.segments import Segments, SegmentSampler, load_segments

SEPARATOR = -1
_MAX_STEPS, _SEGMENT_LENGTH = 16_384, 2048
# A longer run of empty steps separates the history, and a shorter one is interpolated.
_MAX_INTERPOLATED_STEPS = 3


def compute_history(map: Map, backend: Backend, batch: InputBatch) -> IndexArray:
    """Return the history of the sequences in `batch`."""
    assert batch.sequence_offsets is not None
    offsets, values = batch.sequence_offsets.astype(np.int64), batch.values.copy()
    is_unknown = find_empty_steps(batch)
    for gaps in find_gaps(np.broadcast_to(is_unknown[:, None], values.shape), offsets):
        if gaps.length <= _MAX_INTERPOLATED_STEPS:
            inner_gaps = gaps.select(gaps.has_left_edge & gaps.has_right_edge)
            values[inner_gaps.list_cells()] = inner_gaps.interpolate_values(batch.values)
    batch = batch._replace(values=values)
    bmus = np.where(find_empty_steps(batch), SEPARATOR, backend.run_inference("bmus", map, batch))
    return np.insert(bmus, offsets[1:], SEPARATOR)


def extend_history(history: IndexArray | None, map: Map, dataset: Dataset) -> IndexArray:
    """Return the history of a sample of `dataset`, after the latest part of `history` that fits."""
    if dataset.n_steps <= _MAX_STEPS:
        offsets = dataset.compute_sequence_offsets()
        segments = Segments(offsets[:-1], np.diff(offsets))
    else:
        sampler = SegmentSampler(dataset, _SEGMENT_LENGTH, np.random.default_rng(0))
        segments = sampler.draw_segments(_MAX_STEPS)
    batch = next(load_segments(dataset.with_dtype(map.weights.dtype), [segments])).load_all()
    latest = compute_history(map, dataset.backend, batch)
    if history is None or len(latest) >= _MAX_STEPS:
        return latest
    return np.concatenate([history, latest])[-_MAX_STEPS:]


def validate_history(history: Any, n_units: int) -> IndexArray:
    """Return the loaded `history`, or raise a `ValueError`."""
    array = np.asarray(history)
    if (
        array.ndim != 1
        or array.dtype.kind != "i"
        or ((array < SEPARATOR) | (array >= n_units)).any()
    ):
        raise ValueError(f"history must be a vector of integers from {SEPARATOR} to {n_units - 1}")
    return array.astype(np.int64)
