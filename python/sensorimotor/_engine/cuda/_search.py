"""Exact BMU search: a matrix product bounds the distances, and direct differences decide.

Units are grouped into buckets of consecutive indices. Tensor cores compute a lower bound on each
bucket's smallest squared distance. A row then searches buckets by direct differences, in order of
their bounds, until the next bound exceeds its best distance. The result is that of an exhaustive
search by direct differences, provided that the bounds hold.

Derivation of the bound
-----------------------
Let `x` and `w` be a row and a unit after centering, scaling by a power of two and clamping to
+-2^14. Clamping is a projection onto a convex set, so it can only reduce their distance. With
`u = 2^-24`, `d` features and `N = |x|^2 + |w|^2 >= 2 sum(|x_i w_i|)`, the computed value of
`|x|^2 + |w|^2 - 2 x.w` differs from the true one by at most the sum of these terms:

- Centering and rounding to float32, at most `2u` per value: `8 u N`.
- The float16 split `v = high + low + e`, where `|low| <= 2^-11 |v|` and `|e| <= 4u |v| + 2^-25`.
  The product omits `e` and `low * low`: `12 u N`, plus `4 u N + d 2^-27` for underflow.
- Accumulation. Tensor cores may truncate, so each addition is allowed `2u` times the running sum of
  magnitudes. The `2d` low products come first, while that sum is under `2^-10 N`: `d u N / 256`.
  The `d` high products, in instructions of 16 terms, add `2u (17/16) (d + 32) N`.
- The norms, summed in float64, and the float32 additions that combine all terms: `12 u N`.

The total is below `(2.25 d + 112) u N + d 2^-27`, which `split_kernel` subtracts from the norms.
The same relative tolerance covers the rounding of a direct distance, at most `(d + 2) u`.

The center and the scale affect only how tight the bounds are, never the result.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
import triton
from torch import Tensor

from sensorimotor._engine.cuda._device import is_interpreted
from sensorimotor._engine.cuda._metric import EmbeddedRows
from sensorimotor._engine.cuda._search_kernels import bound_kernel, refine_kernel, split_kernel
from sensorimotor._utils.validation import FloatArray

_TILE_SIZE = 128
_MAX_GROUPS = 8


def compute_normalization(units: FloatArray) -> FloatArray:
    """Return `[*center, scale]`, which maps a typical unit's largest feature to about 16.

    Medians keep the bounds tight if some units are outliers.
    """
    middle = len(units) // 2
    center = np.sort(units, axis=0)[middle]
    radii = np.sort(np.abs(units - center).max(axis=1))
    exponent = 4 - math.frexp(radii[middle] or radii[-1])[1]
    scale = 2.0 ** min(exponent, np.finfo(units.dtype).maxexp - 1)
    return np.append(center, scale).astype(units.dtype)


@dataclass(frozen=True)
class SearchIndex:
    """A codebook of shape `(n_units, n_features)`, prepared for `find_best_units`."""

    weights: Tensor
    normalization: Tensor
    operand: Tensor
    norms: Tensor
    group_count: int
    bucket_size: int


def _compute_tolerance(feature_count: int) -> float:
    return (2.25 * feature_count + 112) * 2.0**-24


def _split_values(
    values: Tensor, normalization: Tensor, padded_rows: int, bucket_size: int
) -> tuple[Tensor, Tensor]:
    """Return the float16 operand and the norms of `values`. See `split_kernel`."""
    row_count, feature_count = values.shape
    columns = min(max(triton.next_power_of_2(3 * feature_count), 16), 64)
    width = triton.cdiv(3 * feature_count, columns) * columns
    operand = values.new_empty((padded_rows, width), dtype=torch.float16)
    norms = values.new_empty(padded_rows, dtype=torch.float32)
    rows = _TILE_SIZE if is_interpreted() else 32
    split_kernel[(padded_rows // rows,)](
        values,
        normalization,
        operand,
        norms,
        row_count,
        FEATURES=feature_count,
        WIDTH=width,
        TOLERANCE=_compute_tolerance(feature_count),
        BUCKET_SIZE=bucket_size,
        ROWS=rows,
        COLUMNS=columns,
        enable_fp_fusion=True,
    )
    return operand, norms


def build_index(weights: Tensor, normalization: Tensor) -> SearchIndex:
    """Return the search index of `weights`, given the result of `compute_normalization`."""
    unit_count, feature_count = weights.shape
    tile_count = triton.cdiv(unit_count, _TILE_SIZE)
    # This size balances the memory traffic for the bounds against that for searching one bucket.
    target_size = math.ceil(math.sqrt(2 * unit_count / feature_count))
    group_count = min(triton.cdiv(tile_count, target_size), _MAX_GROUPS)
    bucket_size = triton.cdiv(tile_count, group_count)
    padded_rows = group_count * bucket_size * _TILE_SIZE
    operand, norms = _split_values(weights, normalization, padded_rows, bucket_size)
    return SearchIndex(weights, normalization, operand, norms, group_count, bucket_size)


def compute_bounds(index: SearchIndex, samples: Tensor) -> tuple[Tensor, Tensor]:
    """Return `bounds` of shape `(n_padded_rows, n_buckets)`, and `norms` per row.

    `bounds[i, j] + norms[i]` is at most the scaled squared distance from row `i` to bucket `j`.
    """
    block_count = triton.cdiv(len(samples), _TILE_SIZE)
    bucket_count = index.group_count * _TILE_SIZE
    operand, norms = _split_values(samples, index.normalization, block_count * _TILE_SIZE, 0)
    bounds = norms.new_empty((len(norms), bucket_count))
    width = operand.shape[1]
    bound_kernel[(block_count * index.group_count,)](
        operand,
        index.operand,
        index.norms,
        bounds,
        WIDTH=width,
        GROUPS=index.group_count,
        BUCKET_SIZE=index.bucket_size,
        ROWS=_TILE_SIZE,
        COLUMNS=min(width, 64),
        num_warps=8,
        enable_fp_fusion=True,
    )
    return bounds, norms


def find_best_units(
    index: SearchIndex, embedded: EmbeddedRows, ranks: int = 1
) -> tuple[Tensor, Tensor]:
    """Search the rows of `embedded` for the `ranks` (1 or 2) nearest units.

    Returns
    -------
    best_units : int32 tensor of shape (n_rows, ranks)
        Ties go to the lowest unit.
    best_distances : tensor of shape (n_rows,)
        The distance `d` to the BMU.
    """
    samples = embedded.points
    row_count, feature_count = samples.shape
    bounds, norms = compute_bounds(index, samples)
    bucket_count = bounds.shape[1]
    best_units = samples.new_empty((row_count, ranks), dtype=torch.int32)
    best_distances = samples.new_empty(row_count)
    units = min(triton.next_power_of_2(index.bucket_size), 16)
    # The interpreter's time is proportional to the number of programs.
    rows = _TILE_SIZE if is_interpreted() else 1
    refine_kernel[(triton.cdiv(row_count, rows),)](
        samples,
        embedded.has_direction,
        index.weights,
        index.normalization,
        norms,
        bounds,
        best_units,
        best_distances,
        row_count,
        len(index.weights),
        FEATURES=feature_count,
        TOLERANCE=_compute_tolerance(feature_count),
        BUCKET_COUNT=bucket_count,
        BUCKET_SIZE=index.bucket_size,
        RANKS=ranks,
        ROWS=rows,
        BUCKETS=triton.next_power_of_2(bucket_count),
        UNITS=units,
        COLUMNS=min(triton.next_power_of_2(feature_count), 1024 // units),
        num_warps=1,
        enable_fp_fusion=True,
    )
    return best_units, best_distances
