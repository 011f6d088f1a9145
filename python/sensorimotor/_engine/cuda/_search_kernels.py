"""Triton kernels of the exact BMU search. `_search` explains the method and derives its bound."""

import triton
import triton.language as tl

from sensorimotor._engine.cuda._selection import update_best_units


@triton.jit(do_not_specialize=["row_count"])
def split_kernel(
    values: tl.tensor,
    normalization: tl.tensor,
    operand: tl.tensor,
    norms: tl.tensor,
    row_count: tl.tensor,
    FEATURES: tl.constexpr,
    WIDTH: tl.constexpr,
    TOLERANCE: tl.constexpr,
    BUCKET_SIZE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Write the float16 `operand` of the matrix product, and lower bounds on the squared `norms`.

    Samples (`BUCKET_SIZE` 0) become `[low, high, high]`. Units become `-2 [high, low, high]`, in
    the order that `bound_kernel` reads: the units of a bucket are 128 positions apart.
    """
    positions = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    rows = positions
    if BUCKET_SIZE > 0:
        tiles = positions // 128
        rows = (tiles // BUCKET_SIZE * 128 + positions % 128) * BUCKET_SIZE + tiles % BUCKET_SIZE
    scale = tl.load(normalization + FEATURES)
    squares = tl.zeros((ROWS, COLUMNS), tl.float64)
    for start in range(0, WIDTH, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        part, features = (columns // FEATURES)[None, :], (columns % FEATURES)[None, :]
        mask = (rows < row_count)[:, None] & (part < 3)
        value = tl.load(values + rows[:, None] * FEATURES + features, mask, 0.0)
        value = (value - tl.load(normalization + features)) * scale
        mask &= value == value  # The caller reports a NaN after the search.
        value = tl.where(mask, tl.minimum(tl.maximum(value, -16384.0), 16384.0), 0.0).to(tl.float32)
        squares += tl.where(part == 0, value * value, 0.0).to(tl.float64)
        if BUCKET_SIZE > 0:
            value *= -2.0
        high = value.to(tl.float16)
        low = (value - high.to(tl.float32)).to(tl.float16)
        is_low = part == (1 if BUCKET_SIZE > 0 else 0)
        tl.store(operand + positions[:, None] * WIDTH + columns, tl.where(is_low, low, high))
    norm = tl.sum(squares, 1).to(tl.float32)
    norm -= TOLERANCE * norm + FEATURES * 2.0**-27
    tl.store(norms + positions, tl.where(rows < row_count, norm, float("inf")))


@triton.jit
def bound_kernel(
    samples: tl.tensor,
    units: tl.tensor,
    unit_norms: tl.tensor,
    bounds: tl.tensor,
    WIDTH: tl.constexpr,
    GROUPS: tl.constexpr,
    BUCKET_SIZE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Write `bounds[row, bucket]`, the minimum of `|w|^2 - 2 x.w` over the bucket's units.

    A program handles `ROWS` rows and one group of 128 buckets.
    """
    group = tl.program_id(0) % GROUPS
    rows = (tl.program_id(0) // GROUPS).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    lanes, columns = tl.arange(0, 128), tl.arange(0, COLUMNS)
    sample_pointers = samples + rows[:, None] * WIDTH + columns[None, :]
    minima = tl.full((ROWS, 128), float("inf"), tl.float32)
    for tile in range(BUCKET_SIZE):
        positions = (group * BUCKET_SIZE + tile) * 128 + lanes
        unit_pointers = units + positions[None, :] * WIDTH + columns[:, None]
        products = tl.zeros((ROWS, 128), tl.float32)
        for start in range(0, WIDTH, COLUMNS):
            products = tl.dot(
                tl.load(sample_pointers + start), tl.load(unit_pointers + start), products
            )
        minima = tl.minimum(minima, products + tl.load(unit_norms + positions)[None, :])
    tl.store(bounds + (rows[:, None] * GROUPS + group) * 128 + lanes[None, :], minima)


@triton.jit(do_not_specialize=["row_count"])
def refine_kernel(
    samples: tl.tensor,
    has_direction: tl.tensor,
    weights: tl.tensor,
    normalization: tl.tensor,
    sample_norms: tl.tensor,
    bounds: tl.tensor,
    best_units: tl.tensor,
    best_distances: tl.tensor,
    row_count: tl.tensor,
    unit_count: tl.tensor,
    FEATURES: tl.constexpr,
    TOLERANCE: tl.constexpr,
    BUCKET_COUNT: tl.constexpr,
    BUCKET_SIZE: tl.constexpr,
    RANKS: tl.constexpr,
    ROWS: tl.constexpr,
    BUCKETS: tl.constexpr,
    UNITS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Search buckets by direct differences, lowest bound first, until none can improve a row."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    is_pending = rows < row_count
    if has_direction is not None:
        is_directed = tl.load(has_direction + rows, is_pending, 0) != 0
        is_pending &= is_directed
    buckets = tl.arange(0, BUCKETS)[None, :]
    remaining = tl.load(
        bounds + rows[:, None] * BUCKET_COUNT + buckets,
        is_pending[:, None] & (buckets < BUCKET_COUNT),
        float("inf"),
    )
    scale, norm = tl.load(normalization + FEATURES), tl.load(sample_norms + rows, is_pending, 0.0)
    dtype = weights.dtype.element_ty
    best_distance = tl.full((ROWS,), float("inf"), dtype)
    second_distance = tl.full((ROWS,), float("inf"), dtype)
    best_unit, second_unit = tl.zeros((ROWS,), tl.int32), tl.zeros((ROWS,), tl.int32)

    bucket = tl.argmin(remaining, 1).to(tl.int32)
    while tl.max(is_pending.to(tl.int32)) > 0:
        for first_member in range(0, BUCKET_SIZE, UNITS):
            members = first_member + tl.arange(0, UNITS)[None, :]
            units = bucket[:, None] * BUCKET_SIZE + members
            is_candidate = is_pending[:, None] & (members < BUCKET_SIZE) & (units < unit_count)
            squares = tl.zeros((ROWS, UNITS, COLUMNS), dtype)
            for start in range(0, FEATURES, COLUMNS):
                features = start + tl.arange(0, COLUMNS)[None, None, :]
                sample = tl.load(
                    samples + rows[:, None, None] * FEATURES + features,
                    is_pending[:, None, None] & (features < FEATURES),
                    0.0,
                )
                weight = tl.load(
                    weights + units[:, :, None] * FEATURES + features,
                    is_candidate[:, :, None] & (features < FEATURES),
                    0.0,
                )
                squares += (sample - weight) * (sample - weight)
            distances = tl.where(is_candidate, tl.sum(squares, 2), float("inf"))
            best_distance, best_unit, second_distance, second_unit = update_best_units(
                distances, units, best_distance, best_unit, second_distance, second_unit, RANKS
            )
        remaining = tl.where(buckets == bucket[:, None], float("inf"), remaining)
        bound, bucket = tl.min(remaining, 1), tl.argmin(remaining, 1).to(tl.int32)
        limit = (second_distance if RANKS == 2 else best_distance) * scale * scale
        is_pending &= (bound < float("inf")) & (bound + norm <= limit + TOLERANCE * limit)

    if has_direction is not None:
        # Without a direction, all units tie at distance 1.
        best_distance = tl.where(is_directed, best_distance, 1.0)
        best_unit = tl.where(is_directed, best_unit, 0)
        second_unit = tl.where(is_directed, second_unit, tl.minimum(unit_count - 1, 1))
    tl.store(best_distances + rows, best_distance, rows < row_count)
    tl.store(best_units + rows * RANKS, best_unit, rows < row_count)
    if RANKS == 2:
        tl.store(best_units + rows * RANKS + 1, second_unit, rows < row_count)
