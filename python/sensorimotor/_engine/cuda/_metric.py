"""The reduction of cosine, correlation and weighted distances to the squared Euclidean distance."""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from sensorimotor._engine import Map
from sensorimotor._engine.cuda._device import is_interpreted, move_to_device

_BLOCK_VALUES, _MAX_BLOCK_COLUMNS = 1024, 256
_INTERPRETER_BLOCK_ROWS = 128


@triton.jit
def _load_deviations(
    pointers: tl.tensor,
    is_row: tl.tensor,
    center: tl.tensor,
    feature_weights: tl.tensor,
    features: tl.tensor,
    FEATURES: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Return `value - center` in float64, or 0 for a feature of weight 0, and the weights."""
    weights = tl.load(feature_weights + features, features < FEATURES, 0.0)
    is_active = is_row & (weights > 0)
    values = tl.load(pointers + features, is_active, 0.0).to(tl.float64)
    return tl.where(is_active, values - center, 0.0), weights


@triton.jit(do_not_specialize=["row_count", "pivot_feature"])
def _normalize_kernel(
    values: tl.tensor,
    feature_weights: tl.tensor,
    normalized: tl.tensor,
    has_direction: tl.tensor,
    row_count: tl.tensor,
    pivot_feature: tl.tensor,
    FEATURES: tl.constexpr,
    IS_CENTERED: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Normalize each row. Unlike PyTorch's reductions, it rounds the same in any size of chunk.

    `feature_weights` holds the weights, followed by their sum.
    """
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, COLUMNS)[None, :]
    pointers, is_row = values + rows * FEATURES, rows < row_count
    center = tl.zeros((ROWS, 1), tl.float64)
    if IS_CENTERED:
        # Differences from one of its values make a constant row exactly zero.
        center = tl.load(pointers + pivot_feature, is_row, 0.0).to(tl.float64)
        weight_sum, sums = tl.load(feature_weights + FEATURES), tl.zeros((ROWS, 1), tl.float64)
        for start in range(0, FEATURES, COLUMNS):
            deviations, weights = _load_deviations(
                pointers, is_row, center, feature_weights, start + columns, FEATURES
            )
            sums += tl.sum(weights / weight_sum * deviations, 1)[:, None]
        center += sums

    # Dividing by the largest magnitude so far keeps the squares from underflowing.
    magnitude, squares = tl.zeros((ROWS, 1), tl.float64), tl.zeros((ROWS, 1), tl.float64)
    factor = tl.zeros((ROWS, 1), tl.float64)
    for start in range(0, FEATURES, COLUMNS):
        deviations, weights = _load_deviations(
            pointers, is_row, center, feature_weights, start + columns, FEATURES
        )
        new_magnitude = tl.maximum(magnitude, tl.max(tl.abs(deviations), 1)[:, None])
        factor = tl.where(new_magnitude > 0, 1 / new_magnitude, 0.0)
        squares *= (magnitude * factor) * (magnitude * factor)
        squares += tl.sum(weights * (deviations * factor) * (deviations * factor), 1)[:, None]
        magnitude = new_magnitude
    scale = factor / tl.sqrt(squares)
    is_directed = scale < float("inf")
    tl.store(has_direction + rows, is_directed, is_row)

    for start in range(0, FEATURES, COLUMNS):
        features = start + columns
        mask = is_row & (features < FEATURES)
        is_active = tl.load(feature_weights + features, features < FEATURES, 0.0) > 0
        value = tl.load(pointers + features, mask, 0.0).to(tl.float64)
        value = tl.where(is_active, tl.where(is_directed, (value - center) * scale, 0.0), value)
        tl.store(normalized + rows * FEATURES + features, value, mask)


class EmbeddedRows(NamedTuple):
    """Rows of shape `(n_rows, n_features)`, prepared for a metric."""

    # The coordinates in which the metric's distance is the squared Euclidean one.
    points: Tensor
    # What the batch rule averages: the original rows, normalized if the metric is angular.
    targets: Tensor
    # Shape (n_rows,), for an angular metric. A row without one is at distance 1 from every unit.
    has_direction: Tensor | None


class DeviceMetric:
    """The metric of `map`, which the core has validated, on `device`."""

    def __init__(self, map: Map, device: torch.device) -> None:
        self.is_angular = map.metric != "euclidean"
        self._is_centered = map.metric == "correlation"
        weights = map.feature_weights
        # Whether embedding can make valid values too large for squared distances.
        self.can_overflow = not self.is_angular and weights is not None and weights.max() > 1
        self._scales: Tensor | None = None
        if weights is None and not self.is_angular:
            return
        weights = np.ones(map.weights.shape[1]) if weights is None else weights
        self._pivot_feature = int(np.argmax(weights > 0))
        self._feature_weights = move_to_device(np.append(weights, weights.sum()), device)
        # For unit vectors, 1 - cos is half the squared Euclidean distance.
        scales = np.sqrt(weights / 2 if self.is_angular else weights)
        self._scales = move_to_device(scales.astype(map.weights.dtype), device)

    def embed_rows(self, values: Tensor) -> EmbeddedRows:
        targets, has_direction = self._normalize_rows(values) if self.is_angular else (values, None)
        return EmbeddedRows(self.scale_features(targets), targets, has_direction)

    def scale_features(self, values: Tensor) -> Tensor:
        """Return the points of `values`, which need no normalization."""
        return values if self._scales is None else values * self._scales

    def normalize_codebook(self, means: Tensor, previous: Tensor) -> Tensor:
        """Return `means`, normalized if angular. One without a direction is as in `previous`."""
        if not self.is_angular:
            return means
        normalized, has_direction = self._normalize_rows(means)
        is_updated = has_direction[:, None] | (self._feature_weights[:-1] == 0)
        return torch.where(is_updated, normalized, previous)

    def _normalize_rows(self, values: Tensor) -> tuple[Tensor, Tensor]:
        row_count, feature_count = values.shape
        normalized = torch.empty_like(values)
        has_direction = values.new_empty(row_count, dtype=torch.bool)
        columns = min(triton.next_power_of_2(feature_count), _MAX_BLOCK_COLUMNS)
        rows = _INTERPRETER_BLOCK_ROWS if is_interpreted() else _BLOCK_VALUES // columns
        _normalize_kernel[(triton.cdiv(row_count, rows),)](
            values,
            self._feature_weights,
            normalized,
            has_direction,
            row_count,
            self._pivot_feature,
            FEATURES=feature_count,
            IS_CENTERED=self._is_centered,
            ROWS=rows,
            COLUMNS=columns,
            enable_fp_fusion=True,
        )
        return normalized, has_direction
