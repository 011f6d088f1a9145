"""The labeled units nearest to each unit, in the space of the data."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

from sensorimotor._utils.validation import BoolArray, FloatArray, IndexArray
from sensorimotor.maps._unit_graph import UnitGraph

_N_NEIGHBORS = 48
# A path's edges are raised to this power, so that it prefers many short ones in a dense region.
_N_PATH_NEIGHBORS, _PATH_EXPONENT = 8, 4
_MAX_PATHS = 2**22


class Neighbors(NamedTuple):
    """Unit indices and squared distances, of shape `(n_units, n_neighbors)`, nearest first."""

    units: IndexArray
    distances: FloatArray


def _compute_path_distances(
    points: FloatArray, metric: str, labeled_units: IndexArray, hit_units: IndexArray
) -> FloatArray:
    """Return the distance from each unit to each labeled one, along a path through hit units."""
    n_neighbors = min(_N_PATH_NEIGHBORS, len(hit_units) - 1)
    search = NearestNeighbors(n_neighbors=n_neighbors, algorithm="brute", metric=metric)
    edges = search.fit(points[hit_units]).kneighbors_graph(mode="distance")
    edges.data = edges.data**_PATH_EXPONENT + np.finfo(float).tiny
    lengths = dijkstra(edges, directed=False, indices=np.searchsorted(hit_units, labeled_units)).T
    lengths = lengths[search.kneighbors(points, 1, return_distance=False)[:, 0]]
    # Units without a path between them rank last, by their direct distance.
    direct_lengths = pairwise_distances(points, points[labeled_units], metric) ** _PATH_EXPONENT
    has_path = np.isfinite(lengths)
    lengths = np.where(has_path, lengths, lengths[has_path].max() + direct_lengths)
    return np.asarray(lengths ** (1 / _PATH_EXPONENT))


def find_labeled_neighbors(graph: UnitGraph, is_labeled: BoolArray, is_hit: BoolArray) -> Neighbors:
    """Return the neighbors. If most hit units lack labels, distances follow the data's shape."""
    points, labeled_units = graph.points - graph.points.mean(axis=0), np.flatnonzero(is_labeled)
    points /= np.abs(points).max() or 1
    n_labeled, hit_units = len(labeled_units), np.flatnonzero(is_hit)
    n_neighbors = min(_N_NEIGHBORS, n_labeled)
    if 2 * n_labeled < len(hit_units) and n_labeled * len(points) <= _MAX_PATHS:
        distances = _compute_path_distances(points, graph.metric, labeled_units, hit_units)
        indices = distances.argsort(axis=1, stable=True)[:, :n_neighbors]
        distances = np.take_along_axis(distances, indices, axis=1)
    else:
        search = NearestNeighbors(n_neighbors=n_neighbors, algorithm="brute", metric=graph.metric)
        distances, indices = search.fit(points[labeled_units]).kneighbors(points)
    return Neighbors(labeled_units[indices], distances**2)
