"""The accumulate and update steps of batch training.

Accumulators are float64. A unit has one row for its inputs, and another for any contexts:
`[*feature_sums, weight_sum, distance_sum, total_weight]`. Only the last two include the rows that
have no direction under an angular metric.
"""

from functools import lru_cache

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray
from torch import Tensor

from sensorimotor import _engine
from sensorimotor._engine import Lattice
from sensorimotor._engine.cuda._device import move_to_device

# Below this sum of weights, a feature sum may already have underflowed.
_MIN_WEIGHT_SUM = 1e-200
_BLOCK_VALUES, _MAX_BLOCK_COLUMNS = 2048, 64


@triton.jit(do_not_specialize=["row_count", "feature_count"])
def _segment_sum_kernel(
    values: tl.tensor,
    distances: tl.tensor,
    sample_weight: tl.tensor,
    has_direction: tl.tensor,
    sorted_bmus: tl.tensor,
    order: tl.tensor,
    sums: tl.tensor,
    row_count: tl.tensor,
    feature_count: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Sum the rows of one unit in a fixed order. Atomic additions would not be reproducible."""
    unit = tl.program_id(0)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    # A search with ROWS probes per step finds the first row of the unit, or up to ROWS before it.
    start, span = row_count * 0, row_count
    while span > ROWS:
        span = tl.cdiv(span, ROWS)
        probes = start + (tl.arange(0, ROWS) + 1) * span
        is_before = tl.load(sorted_bmus + probes, probes < row_count, unit) < unit
        start += span * tl.sum(is_before.to(tl.int32))

    totals = tl.zeros((ROWS, COLUMNS), tl.float64)
    has_more = start < row_count
    while has_more:
        positions = start + tl.arange(0, ROWS)
        bmus = tl.load(sorted_bmus + positions, positions < row_count, 2**30)
        is_member = bmus == unit
        rows = tl.load(order + positions, is_member, 0)
        mask = is_member[:, None] & (columns < feature_count)[None, :]
        terms = tl.load(values + rows[:, None] * feature_count + columns[None, :], mask, 0.0)
        distance = tl.load(distances + rows, is_member, 0.0).to(tl.float64)
        if has_direction is None:
            distance = tl.sqrt(distance)
        terms = tl.where((columns >= feature_count)[None, :] & is_member[:, None], 1.0, terms)
        terms = tl.where((columns == feature_count + 1)[None, :], distance[:, None], terms)
        if has_direction is not None:
            is_directed = tl.load(has_direction + rows, is_member, 0) != 0
            terms = tl.where(is_directed[:, None] | (columns > feature_count)[None, :], terms, 0.0)
        if sample_weight is not None:
            terms *= tl.load(sample_weight + rows, is_member, 0.0)[:, None]
        totals += terms
        start += ROWS
        has_more = tl.max(bmus) <= unit
    width = feature_count + 3
    tl.store(sums + unit.to(tl.int64) * width + columns, tl.sum(totals, 0), columns < width)


def sum_by_unit(
    values: Tensor,
    bmus: Tensor,
    distances: Tensor,
    unit_count: int,
    sample_weight: Tensor | None = None,
    has_direction: Tensor | None = None,
) -> Tensor:
    """Return the accumulators of `values`, given each row's BMU and its distance `d`.

    An angular metric passes `has_direction`. Otherwise the sum of distances is that of `sqrt(d)`.
    """
    row_count, feature_count = values.shape
    width = feature_count + 3
    sums = values.new_empty((unit_count, width), dtype=torch.float64)
    sorted_bmus, order = torch.sort(bmus, stable=True)
    columns = min(triton.next_power_of_2(width), _MAX_BLOCK_COLUMNS)
    _segment_sum_kernel[(unit_count, triton.cdiv(width, columns))](
        values,
        distances,
        sample_weight,
        has_direction,
        sorted_bmus,
        order,
        sums,
        row_count,
        feature_count,
        ROWS=_BLOCK_VALUES // columns,
        COLUMNS=columns,
        enable_fp_fusion=True,
    )
    return sums


@lru_cache(maxsize=4)
def _compute_offsets(
    lattice: Lattice,
) -> tuple[NDArray[np.intp], list[tuple[NDArray[np.bool_], NDArray[np.intp]]]]:
    """Return the absolute offsets between lattice rows, and the groups of pairs of rows.

    A group has one relative shift (three occur on a hexagonal lattice). It is a mask over the
    pairs of rows, and the whole columns between any two columns of such a pair.
    """
    rows, cols = np.arange(lattice.rows), np.arange(lattice.cols)
    shifts = _engine.compute_unit_positions(lattice)[:: lattice.cols, 1]
    relative_shifts = shifts[:, None] - shifts
    groups = [
        (relative_shifts == shift, np.abs(cols[:, None] - cols + shift).astype(np.intp))
        for shift in np.unique(relative_shifts)
    ]
    return np.abs(rows[:, None] - rows), groups


def smooth_sums(sums: Tensor, lattice: Lattice, neighborhood: str, sigma: float) -> Tensor:
    """Return `h @ sums`, where `h` is the neighborhood between all pairs of units.

    `h` is a sum of Kronecker products of a row matrix and a column matrix. A Gaussian needs one
    term per group of rows, and a bubble one per row offset within its radius.
    """
    table = _engine.neighborhood(lattice, neighborhood, 0, sigma, False).reshape(lattice[:2])
    row_offsets, groups = _compute_offsets(lattice)
    grid, smoothed = sums.view(lattice.rows, lattice.cols, -1), None
    for mask, col_offsets in groups:
        if neighborhood == "gaussian":
            terms = [(mask, row_offsets[mask].min())]
        else:
            terms = [(mask & (row_offsets == k), k) for k in np.unique(row_offsets[mask])]
        for term_mask, offset in terms:
            if (pivot := table[offset, 0]) > _MIN_WEIGHT_SUM:
                row_matrix = np.where(term_mask, table[row_offsets, 0] / pivot, 0)
                partial = move_to_device(table[offset, col_offsets], sums.device) @ grid
                term = move_to_device(row_matrix, sums.device) @ partial.view(lattice.rows, -1)
                smoothed = term if smoothed is None else smoothed + term
    assert smoothed is not None
    return smoothed.view_as(sums)


def compute_means(weights: Tensor, sums: Tensor, min_magnitude: float) -> Tensor:
    """Return the means of the accumulators `sums`, or `weights` for a unit that has no rows.

    Means up to `min_magnitude` become zero, because subnormal weights would slow down a CPU.
    """
    weight_sums = sums[:, -3:-2]
    means = torch.hardshrink((sums[:, :-3] / weight_sums).to(weights.dtype), min_magnitude)
    return torch.where(weight_sums > _MIN_WEIGHT_SUM, means, weights)
