"""The default clustering of a codebook: hierarchical, and weighted by hits.

The distance between two clusters is a power mean, with a negative exponent, of the distances
between their rows, each represented by its BMU. Like average linkage, it keeps populations of very
different sizes whole. Like single linkage, it follows elongated ones. Both spend clusters on
outliers, so the distance is discounted for a cluster with few hits.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import BoolArray, FloatArray, IndexArray

_EXPONENT = -3
# Relative to the largest distance. It keeps the powers and ratios of distances finite.
_MIN_DISTANCE = 1e-12
_MAX_AUTOMATIC_CLUSTERS = 40
# A balanced partition must score this many times as high as the one that keeps rare groups.
_MIN_BALANCED_RATIO = 1.15


def _build_hierarchy(
    distances: FloatArray, hits: FloatArray, is_adjacent: BoolArray, outlier_size: float
) -> tuple[IndexArray, FloatArray]:
    """Return the `(kept, absorbed)` pair and the cost of each merge, in order.

    The cost is discounted for a cluster with fewer hits than `outlier_size`.
    """
    n_points, sizes, is_adjacent = len(hits), hits.copy(), is_adjacent.copy()
    means = distances**_EXPONENT
    np.fill_diagonal(is_adjacent, False)

    def compute_costs(index: int) -> FloatArray:
        discounts = np.sqrt(np.minimum(sizes, min(sizes[index], outlier_size)))
        return np.where(is_adjacent[index], means[index] ** (1 / _EXPONENT) * discounts, np.inf)

    # A merge can lower a cost, which rules out the nearest-neighbor chain algorithm.
    costs = np.array([compute_costs(index) for index in range(n_points)])
    nearest, indices = costs.argmin(axis=1), np.arange(n_points)
    pairs, merge_costs = np.empty((n_points - 1, 2), np.int64), np.empty(n_points - 1)
    for step in range(n_points - 1):
        kept = int(costs[indices, nearest].argmin())
        absorbed = int(nearest[kept])
        pair = pairs[step] = [kept, absorbed]
        merge_costs[step] = costs[kept, absorbed]
        means[kept] = means[:, kept] = sizes[pair] @ means[pair] / sizes[pair].sum()
        sizes[kept] += sizes[absorbed]
        is_adjacent[kept] = is_adjacent[:, kept] = is_adjacent[kept] | is_adjacent[absorbed]
        is_adjacent[:, absorbed] = is_adjacent[kept, kept] = False
        costs[kept] = costs[:, kept] = compute_costs(kept)
        costs[absorbed] = costs[:, absorbed] = np.inf
        is_adjacent[absorbed] = is_adjacent[kept, absorbed] = False
        nearest[absorbed] = absorbed
        # Other rows may miss a lower cost to `kept`, but the row of `kept` has it.
        is_stale = ((nearest == kept) | (nearest == absorbed)) & (nearest != indices)
        nearest[is_stale] = costs[is_stale].argmin(axis=1)
    return pairs, merge_costs


def _cut_hierarchy(pairs: IndexArray, n_clusters: int) -> IndexArray:
    roots = np.arange(len(pairs) + 1)
    for kept, absorbed in pairs[: len(roots) - n_clusters][::-1].tolist():
        roots[absorbed] = roots[kept]
    return np.unique(roots, return_inverse=True)[1]


def _compute_silhouette(distances: FloatArray, hits: FloatArray, labels: IndexArray) -> float:
    """Return the mean silhouette of the rows. scikit-learn's takes no weights."""
    is_member = labels[:, None] == np.arange(labels.max() + 1)
    member_hits = is_member * hits[:, None]
    mean_distances = distances @ (member_hits / member_hits.sum(axis=0))
    own, other = mean_distances[is_member], np.where(is_member, np.inf, mean_distances).min(axis=1)
    return float(np.average((other - own) / np.maximum(own, other), weights=hits))


def _compute_impurity(hits: FloatArray, labels: IndexArray) -> float:
    """Return the Gini impurity of the cluster sizes, which is near 0 if only outliers split off."""
    return max(1 - float(np.sum((np.bincount(labels, hits) / hits.sum()) ** 2)), 0)


def _select_partition(
    distances: FloatArray, hits: FloatArray, pairs: IndexArray, merge_costs: FloatArray
) -> IndexArray:
    """Return the cut whose clusters are compact, well separated and not mere outliers."""

    def compute_score(count: int) -> float:
        labels = _cut_hierarchy(pairs, count)
        cost_ratio = float(merge_costs[1 - count] / merge_costs[-count])
        silhouette = _compute_silhouette(distances, hits, labels)
        return silhouette * cost_ratio**3 * math.sqrt(_compute_impurity(hits, labels))

    max_count = min(_MAX_AUTOMATIC_CLUSTERS, len(hits) - 1, math.isqrt(int(hits.sum())))
    return _cut_hierarchy(pairs, max(range(2, max_count + 1), key=compute_score, default=2))


def cluster_hierarchically(
    distances: NDArray[Any], hits: FloatArray, n_clusters: int | None, is_adjacent: BoolArray
) -> IndexArray:
    """Return the cluster of each point, given square matrices and positive `hits`.

    Only clusters with adjacent points merge, so the graph `is_adjacent` must be connected.
    """
    if n_clusters == 1 or (n_clusters is None and not distances.any()):
        return np.zeros(len(hits), np.int64)
    distances = np.maximum(distances / (distances.max() or 1), _MIN_DISTANCE)
    # Rows with the same BMU are not identical. Without this, single units would look ideal.
    np.fill_diagonal(distances, np.inf)
    np.fill_diagonal(distances, distances.min(axis=1) / 2)
    pairs, merge_costs = _build_hierarchy(distances, hits, is_adjacent, math.sqrt(hits.sum()))
    if n_clusters is None:
        return _select_partition(distances, hits, pairs, merge_costs)

    # Heavy tails can use up a given count. A discount up to the mean cluster size avoids that.
    balanced_pairs, _ = _build_hierarchy(distances, hits, is_adjacent, math.fsum(hits) / n_clusters)
    partitions = [_cut_hierarchy(candidate, n_clusters) for candidate in (pairs, balanced_pairs)]
    score, balanced_score = (
        _compute_silhouette(distances, hits, labels) * _compute_impurity(hits, labels) ** 0.25
        for labels in partitions
    )
    return partitions[1 if balanced_score > _MIN_BALANCED_RATIO * score else 0]
