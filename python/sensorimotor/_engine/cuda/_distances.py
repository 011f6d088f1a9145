"""Squared distances to every unit, by direct differences."""

import triton
import triton.language as tl
from torch import Tensor

from sensorimotor._engine.cuda._metric import EmbeddedRows

_BLOCK_ROWS, _BLOCK_UNITS = 32, 128


@triton.jit(do_not_specialize=["row_count", "feature_count"])
def _distance_kernel(
    samples: tl.tensor,
    transposed_weights: tl.tensor,
    distances: tl.tensor,
    row_count: tl.tensor,
    unit_count: tl.tensor,
    feature_count: tl.tensor,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    block_count = tl.cdiv(unit_count, UNITS)
    rows = (tl.program_id(0) // block_count).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    units = tl.program_id(0) % block_count * UNITS + tl.arange(0, UNITS)
    sample_pointers, weight_pointers = samples + rows * feature_count, transposed_weights + units
    sums = tl.zeros((ROWS, UNITS), distances.dtype.element_ty)
    for _ in range(feature_count):
        sample = tl.load(sample_pointers, rows < row_count, 0.0)
        difference = sample[:, None] - tl.load(weight_pointers, units < unit_count, 0.0)[None, :]
        sums += difference * difference
        sample_pointers += 1
        weight_pointers += unit_count
    mask = (rows < row_count)[:, None] & (units < unit_count)[None, :]
    tl.store(distances + rows[:, None] * unit_count + units[None, :], sums, mask)


def compute_distances(samples: Tensor, weights: Tensor) -> Tensor:
    """Return the squared distances from `samples` to `weights`: `(n_rows, n_units)`."""
    (row_count, feature_count), unit_count = samples.shape, len(weights)
    distances = samples.new_empty((row_count, unit_count))
    grid = (triton.cdiv(row_count, _BLOCK_ROWS) * triton.cdiv(unit_count, _BLOCK_UNITS),)
    _distance_kernel[grid](
        samples,
        weights.T.contiguous(),
        distances,
        row_count,
        unit_count,
        feature_count,
        ROWS=_BLOCK_ROWS,
        UNITS=_BLOCK_UNITS,
        enable_fp_fusion=True,
    )
    return distances


def compute_row_distances(samples: EmbeddedRows, weights: Tensor) -> Tensor:
    """Return the metric's distances from `samples` to the embedded `weights`."""
    distances = compute_distances(samples.points, weights)
    if samples.has_direction is not None:
        distances.masked_fill_(~samples.has_direction[:, None], 1)
    return distances
