"""Operations on the cases (whole sequences) of a batch."""

from hashlib import blake2b
from itertools import pairwise

import numpy as np

from sensorimotor._engine import InputBatch
from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._views import get_sequence_offsets


def remove_padding(batch: InputBatch) -> InputBatch:
    """Return `batch` without the steps at the end of each sequence that are NaN in every channel.

    A sequence of only NaN is kept, so that validation reports it.
    """
    offsets = get_sequence_offsets(batch).astype(np.int64)
    if not np.isnan(batch.values[offsets[1:] - 1]).all(axis=1).any():
        return batch
    steps = np.arange(len(batch.values))
    stops = np.maximum.reduceat((steps + 1) * ~np.isnan(batch.values).all(axis=1), offsets[:-1])
    stops = np.where(stops > 0, stops, offsets[1:])
    return batch._replace(
        values=batch.values[steps < stops.repeat(np.diff(offsets))],
        sequence_offsets=np.append(0, np.cumsum(stops - offsets[:-1])).astype(np.uintp),
    )


def merge_duplicates(
    batch: InputBatch, targets: FloatArray, weights: FloatArray
) -> tuple[IndexArray, FloatArray]:
    """Return the indices of the distinct cases of positive weight, and their total weights.

    Otherwise a copy of each left-out case would remain in training. The cases are sorted by their
    first value, so that a weight of `k` equals `k` copies anywhere in the input.
    """
    offsets = get_sequence_offsets(batch)
    first_indices: dict[bytes, int] = {}
    representatives = np.arange(len(weights))
    for index, (start, stop) in enumerate(pairwise(offsets.tolist())):
        content = batch.values[start:stop].tobytes() + targets[index].tobytes()
        digest = blake2b(content, digest_size=16).digest()
        representatives[index] = first_indices.setdefault(digest, index)
    total_weights = np.bincount(representatives, weights)
    indices = np.flatnonzero(total_weights)
    indices = indices[np.argsort(batch.values[offsets[indices], 0], kind="stable")]
    return indices, total_weights[indices].astype(np.float64)
