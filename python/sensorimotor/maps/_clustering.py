"""Clustering of a codebook. Units without hits only interpolate between groups, so they follow."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from sklearn.base import clone
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from sklearn.utils.validation import has_fit_parameter

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._linkage import cluster_hierarchically
from sensorimotor.maps._unit_graph import UnitGraph, compute_adjacency

# Online training forgets, so earlier hits decay: by half in this many steps per unit.
HIT_HALF_LIFE = 20
_MIN_HITS = 0.25
# The hierarchy takes quadratic time and memory, so adjacent units are first merged to this many.
_MAX_LEAVES = 1024


def decay_hits(hits: FloatArray, displacements: FloatArray, n_steps: int) -> FloatArray:
    """Return what remains of `hits` after `n_steps` of online training.

    A unit also loses its hits by moving away from their rows. `displacements` are the changes of
    the codebook, divided by the mean BMU distance.
    """
    n_half_lives = n_steps / (HIT_HALF_LIFE * len(hits)) + 2 * np.linalg.norm(displacements, axis=1)
    decayed = hits * 0.5**n_half_lives
    return np.where(decayed < _MIN_HITS, 0, decayed)


def _center_points(graph: UnitGraph) -> FloatArray:
    """Return the points without their offset, which would cancel in a matrix product."""
    return np.asarray(graph.points - graph.points.mean(axis=0, dtype=np.float64))


def _find_nearest_hit_units(graph: UnitGraph, hit_units: IndexArray, connected: bool) -> IndexArray:
    """Return each unit's nearest index into `hit_units`, along lattice edges if `connected`."""
    if connected:
        lengths = graph.compute_edge_lengths()
        sources = dijkstra(lengths, indices=hit_units, return_predecessors=True, min_only=True)[2]
        return np.searchsorted(hit_units, sources)
    points, nearest = _center_points(graph), np.full(len(graph.points), -1)
    nearest[hit_units] = np.arange(len(hit_units))
    if (is_empty := nearest < 0).any():
        nearest[is_empty] = pairwise_distances_argmin(
            points[is_empty], points[hit_units], metric=graph.metric
        )
    return nearest


def _compute_region_adjacency(graph: UnitGraph, regions: IndexArray) -> csr_array[np.bool_]:
    """Return whether each pair of regions has adjacent units, given each unit's region."""
    edges, indices = compute_adjacency(graph.lattice).tocoo(), regions.astype(np.int32)
    shape = (int(regions.max()) + 1,) * 2
    return csr_array((edges.data, (indices[edges.row], indices[edges.col])), shape=shape)


def cluster_by_default(
    graph: UnitGraph, hits: FloatArray | None, n_clusters: int | None, connected: bool
) -> IndexArray:
    """Return the cluster of every unit, numbered by decreasing hits."""
    if hits is None or np.count_nonzero(hits) < (n_clusters or 1):
        hits = np.ones(len(graph.points))
    hit_units = np.flatnonzero(hits)
    leaves = _find_nearest_hit_units(graph, hit_units, connected)
    points, sizes = _center_points(graph)[hit_units], hits[hit_units].astype(np.float64)
    n_leaves = max(_MAX_LEAVES, n_clusters or 0)
    if len(points) > n_leaves:
        # Only large maps need sklearn.cluster, which is slow to import.
        from sklearn.cluster import AgglomerativeClustering

        connectivity = _compute_region_adjacency(graph, leaves)
        merged = AgglomerativeClustering(n_leaves, connectivity=connectivity).fit_predict(points)
        members = csr_array((sizes, (merged, np.arange(len(merged)))))
        leaves, sizes = merged[leaves], members.sum(axis=1)
        points = members @ points / sizes[:, None]
    if len(points) == n_clusters:
        labels = leaves
    else:
        distances = pairwise_distances(points, metric=graph.metric)
        is_adjacent = np.ones(distances.shape, bool)
        if connected:
            is_adjacent = _compute_region_adjacency(graph, leaves).toarray()
        labels = cluster_hierarchically(distances, sizes, n_clusters, is_adjacent)[leaves]
    return np.argsort(np.argsort(-np.bincount(labels, hits), stable=True))[labels]


def cluster_with_estimator(
    clusterer: Any, graph: UnitGraph, hits: FloatArray | None, connected: bool
) -> IndexArray:
    """Fit a clone of `clusterer` to the units with `hits`, and return the cluster of every unit."""
    clusterer, points = clone(clusterer), graph.points
    if connected:
        if "connectivity" not in clusterer.get_params():
            raise ValueError(
                f"connected=True requires a connectivity parameter, which {clusterer!r} lacks"
            )
        clusterer.set_params(connectivity=compute_adjacency(graph.lattice))
    params = {key.rpartition("__")[2]: value for key, value in clusterer.get_params().items()}
    n_clusters = params.get("n_clusters") or params.get("n_components")
    if hits is None or np.count_nonzero(hits) < (n_clusters if isinstance(n_clusters, int) else 2):
        return np.asarray(clusterer.fit_predict(points))

    hit_units = np.flatnonzero(hits)
    nearest = _find_nearest_hit_units(graph, hit_units, connected)
    if hasattr(params.get("connectivity"), "shape"):
        # A connectivity matrix has a row for every unit, so none can be left out.
        return np.asarray(clusterer.fit_predict(points[hit_units[nearest]]))
    fit_params = {}
    if has_fit_parameter(clusterer, "sample_weight"):
        # With a mean of 1, parameters such as DBSCAN's min_samples still count units.
        fit_params["sample_weight"] = hits[hit_units] / hits[hit_units].mean()
    return np.asarray(clusterer.fit_predict(points[hit_units], **fit_params)[nearest])
