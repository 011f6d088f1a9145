"""The last pass over the rows, which labels them and gives rare, distant groups their own units.

A neighborhood wide enough to keep the map unfolded pulls a unit away from a small group, toward its
neighbors' many rows. A mini-batch sample may also miss the group. So a unit is moved onto such a
group if that lowers the total squared error.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sensorimotor._engine import InputBatch, Lattice, Map
from sensorimotor._engine.backend import CpuBackend
from sensorimotor._utils.parallel import limit_blas_threads
from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._metric import (
    ANGULAR_METRICS,
    densify_rows,
    normalize_codebook,
    normalize_rows,
    rescale_estimates,
)

_MIN_GROUP_ROWS = 5
# A moved unit's rows may become topographic errors, so their total is limited.
_MAX_ROW_FRACTION = 0.01
_MIN_CANDIDATES, _MAX_CANDIDATES, _N_SEEDS = 256, 4096, 64
# A lattice with this many rows fills the SIMD lanes of the core.
_TILE_ROWS = 4
# A candidate's squared distance to its BMU is at least this many times the mean.
_MIN_DISTANCE_RATIO = 3
# A member is this many times closer to its group than to its BMU, in squared distance, and so are
# all members together. The second ratio excludes the continuous tails of a distribution.
_MIN_MEMBER_RATIO, _MIN_GROUP_RATIO = 3, 6
# In multiples of the squared error of an average unit's rows. A group of fewer than
# _LARGE_GROUP_ROWS must gain a whole one.
_MIN_GAIN, _LARGE_GROUP_ROWS = 0.2, 20
_HOST_BACKEND = CpuBackend(n_threads=1)


def _find_bmus(map: Map, dataset: Dataset) -> tuple[IndexArray, FloatArray]:
    bmus, distances = np.empty(dataset.n_steps, np.int64), np.empty(dataset.n_steps, dataset.dtype)
    start = 0
    for chunk_bmus, chunk_distances in dataset.map_chunks(partial(dataset.backend.find_bmus, map)):
        if len(chunk_bmus) == dataset.n_steps:
            return chunk_bmus, chunk_distances
        chunk = slice(start, start := start + len(chunk_bmus))
        bmus[chunk], distances[chunk] = chunk_bmus, chunk_distances
    return bmus, distances


def _square_distances(map: Map, distances: FloatArray) -> FloatArray:
    """Return the distances `d` as squares of ones that satisfy the triangle inequality."""
    return np.square(distances, dtype=np.float64) if map.metric == "manhattan" else distances


def _create_point_map(map: Map, points: FloatArray) -> Map:
    """Return a map with the metric of `map`, whose units are `points` and then repeat them."""
    n_cols = math.ceil(len(points) / _TILE_ROWS)
    weights = points[np.resize(np.arange(len(points)), _TILE_ROWS * n_cols)]
    return map._replace(lattice=Lattice(_TILE_ROWS, n_cols), weights=weights)


def _compute_distances(map: Map, points: FloatArray, rows: Any) -> FloatArray:
    """Return the squared distances in the metric of `map`, of shape `(n_points, n_rows)`."""
    point_map = _create_point_map(map, normalize_codebook(map, points.astype(rows.dtype)))
    distances = _HOST_BACKEND.run_inference("distances", point_map, InputBatch("X", rows))
    return _square_distances(map, distances[:, : len(points)].T).astype(np.float64, order="C")


def _compute_center(map: Map, rows: Any, row_weights: FloatArray) -> FloatArray:
    """Return the metric's mean or median of `rows`, of shape `(1, n_features)`."""
    if map.metric == "euclidean" and not issparse(rows):
        return np.asarray(np.average(rows.astype(np.float64), axis=0, weights=row_weights))[None]
    first_row = normalize_codebook(map, densify_rows(rows[:1]))
    map = map._replace(lattice=Lattice(1, 1), weights=first_row)
    sums, _ = _HOST_BACKEND.accumulate(map, InputBatch("X", rows, sample_weight=row_weights))
    return _HOST_BACKEND.update(map, sums, "gaussian", 1.0).weights


def _iter_groups(
    map: Map, rows: Any, distances: FloatArray, row_weights: FloatArray, unit_error: float
) -> Iterator[tuple[IndexArray, FloatArray, float]]:
    """Yield the members, the center and the gain of each compact group of `rows`, best first.

    `distances` are squared, from each row to its BMU. The gain is their reduction by a unit at the
    center. `unit_error` is their sum over the rows of an average unit.
    """
    cumulative = np.cumsum(distances * row_weights)
    seeds = np.searchsorted(cumulative, (np.arange(_N_SEEDS) + 0.5) * cumulative[-1] / _N_SEEDS)
    to_seeds = _compute_distances(map, densify_rows(rows[seeds]), rows)
    # A seed is itself off the center, which doubles the squared distances to it.
    residuals = to_seeds / 2
    member_weights = (_MIN_MEMBER_RATIO * residuals < distances) * row_weights

    def is_eligible(n_rows: Any, before: Any, after: Any) -> Any:
        min_gain = np.where(n_rows < _LARGE_GROUP_ROWS, unit_error, _MIN_GAIN * unit_error)
        is_compact = before > _MIN_GROUP_RATIO * after
        return (n_rows >= _MIN_GROUP_ROWS) & is_compact & (before - after > min_gain)

    errors, remainders = member_weights @ distances, np.vecdot(member_weights, residuals)
    is_promising = is_eligible(np.count_nonzero(member_weights, axis=1), errors, remainders)
    for seed in np.argsort(remainders - errors):
        if not is_promising[seed] or len(members := np.flatnonzero(member_weights[seed])) == 0:
            continue
        weights = row_weights[members]
        center = _compute_center(map, rows[members], weights)
        before = weights @ distances[members]
        after = weights @ _compute_distances(map, center, rows[members])[0]
        if is_eligible(len(members), before, after):
            member_weights[:, members] = 0
            yield members, center, float(before - after)


def _find_undirected_rows(
    map: Map, dataset: Dataset, bmus: IndexArray, distances: FloatArray
) -> IndexArray:
    """Return the rows without a direction, which no unit can come closer to."""
    if map.metric not in ANGULAR_METRICS:
        return np.empty(0, np.int64)
    suspects = np.flatnonzero((distances == 1) & (bmus == 0))
    if not (parts := _split_indices(suspects, dataset)):
        return suspects
    masks = [normalize_rows(map, dataset.take_steps(part))[1] for part in parts]
    return suspects[~np.concatenate(masks)]


def _split_indices(indices: IndexArray, dataset: Dataset) -> list[IndexArray]:
    """Return `indices` in non-empty parts whose rows fit in a chunk."""
    n_parts = math.ceil(len(indices) * dataset.n_features / dataset.backend.max_chunk_values)
    return np.array_split(indices, min(n_parts, len(indices))) if n_parts else []


@limit_blas_threads()
def _move_units(map: Map, dataset: Dataset, bmus: IndexArray, distances: FloatArray) -> FloatArray:
    """Return a copy of the weights in which a unit is at the center of each rare group."""
    weights, sample_weight = map.weights.copy(), dataset.sample_weight
    n_rows, n_units = len(bmus), len(weights)
    row_budget = int(_MAX_ROW_FRACTION * n_rows)
    if row_budget < _MIN_GROUP_ROWS or n_units == 1:
        return weights
    if len(undirected_rows := _find_undirected_rows(map, dataset, bmus, distances)):
        distances = distances.copy()
        distances[undirected_rows] = 0
    if sample_weight is None:
        total_error = float(distances.sum(dtype=np.float64))
        is_candidate = distances > _MIN_DISTANCE_RATIO * total_error / n_rows
    else:
        total_error = float((distances * sample_weight).sum())
        is_candidate = distances > _MIN_DISTANCE_RATIO * total_error / sample_weight.sum()
        is_candidate &= sample_weight > 0
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) < _MIN_GROUP_ROWS:
        return weights
    count = min(max(n_rows // n_units, _MIN_CANDIDATES), _MAX_CANDIDATES, len(candidates))
    candidates = np.sort(candidates[np.argpartition(distances[candidates], -count)[-count:]])

    rows = dataset.take_steps(candidates).astype(weights.dtype)
    if dataset.allow_missing:
        estimates = rescale_estimates(map, weights[bmus[candidates]], rows)
        rows = np.where(np.isnan(rows), estimates, rows).astype(weights.dtype)
    row_weights = np.ones(count) if sample_weight is None else sample_weight[candidates]
    unit_error = total_error / n_units
    hits, moved_units = None, list[int]()
    groups = _iter_groups(
        map, rows, distances[candidates].astype(np.float64), row_weights, unit_error
    )
    for members, center, gain in groups:
        if len(members) > row_budget or len(moved_units) == n_units:
            continue
        if hits is None:
            hits = np.bincount(bmus, sample_weight, n_units)
        to_center = _compute_distances(map, center, weights)[0]
        to_center[moved_units] = np.inf
        unit = int(to_center.argmin())
        # The unit's other rows go to the unit nearest to it.
        other_hits = hits[unit] - row_weights[members][bmus[candidates[members]] == unit].sum()
        loss = other_hits * np.partition(_compute_distances(map, weights[[unit]], weights)[0], 1)[1]
        if gain > loss:
            weights[unit] = center[0]
            moved_units.append(unit)
            row_budget -= len(members)
    return weights


def label_rows(map: Map, dataset: Dataset, *, move_units: bool) -> tuple[FloatArray, IndexArray]:
    """Return the final weights, and the BMU of each row of `dataset` among them.

    `map` is on the host, and is not modified. If `move_units` is false, its weights are final.
    """
    bmus, distances = _find_bmus(map, dataset)
    if not move_units:
        return map.weights, bmus
    distances = _square_distances(map, distances)
    weights = _move_units(map, dataset, bmus, distances)
    moved_units = np.flatnonzero((weights != map.weights).any(axis=1))
    if len(moved_units) == 0:
        return map.weights, bmus

    # By the triangle inequality, a row can switch to a moved unit only if that unit is within
    # twice the row's distance of the row's BMU. The factor is 4.1, not 4, to allow for rounding.
    to_moved = _compute_distances(map, weights[moved_units], map.weights).min(axis=0)
    to_moved[moved_units] = 0
    indices = np.flatnonzero(distances >= (to_moved / 4.1)[bmus])
    map = map._replace(weights=weights)
    # The inequality does not hold for distances over a subset of the features.
    if dataset.allow_missing or len(indices) > dataset.n_steps // 16:
        # A map of only the moved units is much faster to search than the whole map.
        new_distances = _find_bmus(_create_point_map(map, weights[moved_units]), dataset)[1]
        new_distances = _square_distances(map, new_distances)
        indices = np.flatnonzero((new_distances <= 1.001 * distances) | np.isin(bmus, moved_units))
    if len(indices) > dataset.n_steps // 16:
        return weights, _find_bmus(map, dataset)[0]
    if parts := _split_indices(indices, dataset):
        for part, rows in zip(parts, dataset.take_subsets(parts), strict=True):
            bmus[part] = _find_bmus(map, rows)[0]
    return weights, bmus
