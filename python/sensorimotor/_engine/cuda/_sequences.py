"""The Merge SOM's BMU search, which is serial within a sequence and parallel across sequences.

With fixed weights, a step's context is one of `n_units + 1` vectors, so the context term of Eq. 1
is a row of a table. The input term does not depend on earlier steps. That leaves one addition and
one argmin per step.
"""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray
from torch import Tensor

from sensorimotor._engine import Map
from sensorimotor._engine.cuda._device import move_to_device
from sensorimotor._engine.cuda._distances import compute_distances, compute_row_distances
from sensorimotor._engine.cuda._metric import DeviceMetric, EmbeddedRows
from sensorimotor._engine.cuda._selection import update_best_units
from sensorimotor._utils.validation import FloatArray

_MAX_BLOCK_UNITS = 2048


@triton.jit(do_not_specialize=["first_row", "row_count", "first_sequence", "last_position"])
def _sequence_kernel(
    input_terms: tl.tensor,
    context_terms: tl.tensor,
    factors: tl.tensor,
    sequence_offsets: tl.tensor,
    carried_bmu: tl.tensor,
    best_units: tl.tensor,
    best_distances: tl.tensor,
    distances: tl.tensor,
    states: tl.tensor,
    first_row: tl.tensor,
    row_count: tl.tensor,
    first_sequence: tl.tensor,
    last_position: tl.tensor,
    unit_count: tl.tensor,
    RANKS: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    """Process the steps that one sequence has in this chunk of rows.

    `distances` receives `d` of Eq. 1. `factors` holds the weight of the input term, then that of
    the context term at each position.
    """
    sequence = first_sequence + tl.program_id(0)
    sequence_start = tl.load(sequence_offsets + sequence) - first_row
    stop = tl.minimum(tl.load(sequence_offsets + sequence + 1) - first_row, row_count)
    previous_bmu = tl.where(sequence_start < 0, tl.load(carried_bmu), unit_count)
    input_factor = tl.load(factors)
    dtype = distances.dtype.element_ty
    row = tl.maximum(sequence_start, 0)
    while row < stop:
        position = tl.minimum(row - sequence_start, last_position)
        context_factor = tl.load(factors + 1 + position)
        best_distance = tl.full((1,), float("inf"), dtype)
        second_distance = tl.full((1,), float("inf"), dtype)
        best_unit, second_unit = tl.zeros((1,), tl.int32), tl.zeros((1,), tl.int32)
        for first_unit in range(0, unit_count, UNITS):
            units = first_unit + tl.arange(0, UNITS)[None, :]
            is_unit, offsets = units < unit_count, row * unit_count + units
            context_row = context_terms + previous_bmu.to(tl.int64) * unit_count
            total = input_factor * tl.load(input_terms + offsets, is_unit, 0.0)
            total += context_factor * tl.load(context_row + units, is_unit, 0.0)
            tl.store(distances + offsets, total, is_unit)
            total = tl.where(is_unit, total, float("inf"))
            best_distance, best_unit, second_distance, second_unit = update_best_units(
                total, units, best_distance, best_unit, second_distance, second_unit, RANKS
            )
        tl.store(states + 2 * row, previous_bmu)
        tl.store(states + 2 * row + 1, position)
        previous_bmu = tl.max(best_unit)
        tl.store(best_distances + row, tl.max(best_distance))
        tl.store(best_units + row * RANKS, previous_bmu)
        if RANKS == 2:
            tl.store(best_units + row * RANKS + 1, tl.max(second_unit))
        row += 1


class SequenceMatches(NamedTuple):
    """The results for a chunk of steps. The first two are those of `find_best_units`."""

    best_units: Tensor
    best_distances: Tensor
    distances: Tensor
    # Shape (n_steps, 2): indices into the search's `contexts` and `context_scales`.
    states: Tensor


class SequenceSearch:
    """Searches consecutive chunks of the steps that `sequence_offsets` splits into sequences.

    The arrays of `map` are on the device. `context_scales` are the factors on the context term at
    the first positions of a sequence, of which the last applies to all later ones.
    """

    def __init__(
        self,
        map: Map,
        metric: DeviceMetric,
        context_scales: FloatArray,
        sequence_offsets: NDArray[np.uintp],
    ) -> None:
        self._weights, weights, _ = metric.embed_rows(map.weights)
        context_weights, device = torch.as_tensor(map.context_weights), weights.device
        # Eq. 2 for each previous BMU, then the zero context of a first step.
        self.contexts = torch.nn.functional.pad(
            weights.lerp(context_weights, map.beta), (0, 0, 0, 1)
        )
        self.context_scales = move_to_device(context_scales.astype(np.float64), device)
        self._context_terms = compute_distances(
            metric.scale_features(self.contexts), metric.scale_features(context_weights)
        )
        factors = np.append(1 - map.alpha, map.alpha * context_scales.astype(np.float64))
        self._factors = move_to_device(factors, device).to(weights.dtype)
        self._host_offsets = sequence_offsets.astype(np.int64)
        self._offsets = move_to_device(self._host_offsets, device)
        self._carried_bmu = weights.new_zeros(1, dtype=torch.int32)

    def search_chunk(self, rows: slice, samples: EmbeddedRows, ranks: int) -> SequenceMatches:
        """Search `samples`, the steps at `rows`, which must follow those of the previous call."""
        input_terms = compute_row_distances(samples, self._weights)
        row_count, unit_count = input_terms.shape
        first, last = np.searchsorted(self._host_offsets, [rows.start, rows.stop - 1], "right") - 1
        matches = SequenceMatches(
            input_terms.new_empty((row_count, ranks), dtype=torch.int32),
            input_terms.new_empty(row_count),
            input_terms.new_empty((row_count, unit_count)),
            input_terms.new_empty((row_count, 2), dtype=torch.int32),
        )
        _sequence_kernel[(int(last - first) + 1,)](
            input_terms,
            self._context_terms,
            self._factors,
            self._offsets,
            self._carried_bmu,
            matches.best_units,
            matches.best_distances,
            matches.distances,
            matches.states,
            rows.start,
            row_count,
            int(first),
            len(self.context_scales) - 1,
            unit_count,
            RANKS=ranks,
            UNITS=min(triton.next_power_of_2(unit_count), _MAX_BLOCK_UNITS),
            enable_fp_fusion=True,
        )
        self._carried_bmu = matches.best_units[-1, :1].clone()
        return matches
