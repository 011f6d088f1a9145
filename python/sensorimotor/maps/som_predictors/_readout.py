"""A local linear map: each unit predicts a value plus a slope times the row's offset from it."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensorimotor._engine import InputBatch, Map
from sensorimotor._engine.backend import Backend
from sensorimotor._utils.validation import BoolArray, FloatArray, IndexArray
from sensorimotor.maps._metric import (
    ANGULAR_METRICS,
    densify_rows,
    embed_rows,
    get_feature_weights,
    normalize_rows,
    scale_features,
)
from sensorimotor.maps._missing import find_empty_steps

# Temporary arrays of this size stay in the cache.
_BATCH_VALUES = 2**17


def split_into_batches(n_items: int, values_per_item: int) -> list[slice]:
    size = math.ceil(_BATCH_VALUES / values_per_item)
    return [slice(start, start + size) for start in range(0, n_items, size)]


def find_unmapped_rows(map: Map, chunk: InputBatch) -> BoolArray:
    """Return whether each row's BMU is arbitrary, as it has no observed value or direction."""
    if map.metric in ANGULAR_METRICS:
        return ~normalize_rows(map, chunk.values)[1]
    return find_empty_steps(chunk, map.feature_weights)


def compute_offsets(map: Map, rows: Any, bmus: IndexArray) -> FloatArray:
    """Return each row minus its BMU in the space of the metric, with 0 for a missing value."""
    rows = densify_rows(rows)
    codebook_rows, is_missing = map.weights.take(bmus, axis=0), np.isnan(rows)
    if map.metric not in ANGULAR_METRICS:
        offsets = np.subtract(rows, codebook_rows, dtype=np.float64)
        offsets[is_missing] = 0
        return np.asarray(scale_features(map, offsets))
    offsets = embed_rows(map, np.where(is_missing, 0, rows)) - embed_rows(map, codebook_rows)
    # An incomplete row has no norm to be scaled by.
    offsets[is_missing @ (get_feature_weights(map) > 0)] = 0
    return offsets


class Readout(NamedTuple):
    """The model of each output in each unit.

    Attributes
    ----------
    values : ndarray of shape (n_units, n_outputs)
        The prediction at each codebook vector.
    slopes : ndarray of shape (n_units, n_outputs, n_features), or None
        Its gradient, in the space of `embed_rows`.
    prior : ndarray of shape (n_outputs,)
        The prediction for a row without an observed value or a direction.
    """

    values: FloatArray
    slopes: FloatArray | None
    prior: FloatArray

    def predict_chunk(self, map: Map, backend: Backend, chunk: InputBatch) -> FloatArray:
        bmus = backend.run_inference("bmus", map, chunk)
        outputs = self.values.take(bmus, axis=0)
        if self.slopes is not None:
            for batch in split_into_batches(len(bmus), self.slopes[0].size):
                offsets = compute_offsets(map, chunk.values[batch], bmus[batch])
                slopes = self.slopes.take(bmus[batch], axis=0)
                outputs[batch] += np.einsum("nof,nf->no", slopes, offsets)
        outputs[find_unmapped_rows(map, chunk)] = self.prior
        return outputs
