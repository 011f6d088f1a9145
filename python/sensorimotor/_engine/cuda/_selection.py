"""Selection of the two best matching units, shared by the search kernels."""

import triton
import triton.language as tl


@triton.jit
def _find_minimum(distances: tl.tensor, units: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Return each row's smallest distance, and the lowest unit that has it."""
    minimum = tl.min(distances, 1)
    return minimum, tl.min(tl.where(distances == minimum[:, None], units, 2**30), 1)


@triton.jit
def update_best_units(
    distances: tl.tensor,
    units: tl.tensor,
    best_distance: tl.tensor,
    best_unit: tl.tensor,
    second_distance: tl.tensor,
    second_unit: tl.tensor,
    RANKS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """Merge candidates of shape `(rows, candidates)` into each row's `RANKS` (1 or 2) best units.

    Ties go to the lowest unit. An infinite or NaN distance never replaces a finite one.
    """
    distances = tl.where(distances == distances, distances, float("inf"))
    for _ in tl.static_range(RANKS):
        distance, unit = _find_minimum(distances, units)
        is_best = (distance < best_distance) | ((distance == best_distance) & (unit < best_unit))
        if RANKS == 2:
            is_second = (distance < second_distance) | (
                (distance == second_distance) & (unit < second_unit)
            )
            second_distance = tl.where(is_second, distance, second_distance)
            second_distance = tl.where(is_best, best_distance, second_distance)
            second_unit = tl.where(is_best, best_unit, tl.where(is_second, unit, second_unit))
            distances = tl.where(units == unit[:, None], float("inf"), distances)
        best_distance = tl.where(is_best, distance, best_distance)
        best_unit = tl.where(is_best, unit, best_unit)
    return best_distance, best_unit, second_distance, second_unit
