"""The minimum spanning tree of a codebook, and a layout of it in the plane."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from sensorimotor._utils.validation import FloatArray, IndexArray, validate_integer
from sensorimotor.maps._unit_graph import UnitGraph

# The tree takes quadratic time, and so does each iteration that refines its layout.
_MAX_UNITS, _MAX_REFINED_UNITS = 2**14, 1024
_N_ITERATIONS = 100
# Relative to the median edge. The limits keep nodes apart and outliers within the figure.
_MIN_EDGE_LENGTH, _MAX_EDGE_LENGTH = 0.9, 1.6


def build_spanning_tree(graph: UnitGraph) -> tuple[IndexArray, FloatArray]:
    """Return the `(parent, child)` edges, parents first, and their lengths.

    This is Prim's algorithm, since SciPy's needs the whole distance matrix.
    """
    n_units = validate_integer("the number of units", len(graph.points), max_value=_MAX_UNITS)
    metric = "cityblock" if graph.metric == "manhattan" else "euclidean"
    edges, lengths = np.empty((n_units - 1, 2), np.int64), np.empty(n_units - 1)
    parents, costs = np.zeros(n_units, np.int64), np.full(n_units, np.inf)
    unit, is_outside = 0, np.arange(n_units) > 0
    for index in range(n_units - 1):
        distances = cdist(graph.points[[unit]], graph.points, metric)[0]  # type: ignore[call-overload]
        is_closer = is_outside & (distances < costs)
        parents[is_closer], costs[is_closer] = unit, distances[is_closer]
        unit = int(costs.argmin())
        edges[index], lengths[index] = (parents[unit], unit), costs[unit]
        is_outside[unit], costs[unit] = False, np.inf
    return edges, lengths


def _compute_equal_angle_layout(edges: IndexArray, lengths: FloatArray) -> FloatArray:
    """Give each subtree a sector in proportion to its size, so that no edges cross."""
    n_nodes = len(edges) + 1
    sizes = np.ones(n_nodes)
    for parent, child in edges[::-1].tolist():
        sizes[parent] += sizes[child]
    # Each node's position as a complex number, and the start of the unused part of its sector.
    positions, angles = np.zeros(n_nodes, complex), np.zeros(n_nodes)
    for (parent, child), length in zip(edges.tolist(), lengths, strict=True):
        sector = 2 * np.pi * sizes[child] / n_nodes
        angles[child], angles[parent] = angles[parent], angles[parent] + sector
        positions[child] = positions[parent] + length * np.exp(1j * (angles[child] + sector / 2))
    return np.column_stack([positions.real, positions.imag])


def compute_tree_layout(edges: IndexArray, lengths: FloatArray) -> FloatArray:
    """Return the `(x, y)` coordinates of the nodes, in multiples of the median edge length."""
    if not len(edges):
        return np.zeros((1, 2))
    lengths = np.clip(lengths / (np.median(lengths) or 1), _MIN_EDGE_LENGTH, _MAX_EDGE_LENGTH)
    positions = _compute_equal_angle_layout(edges, lengths)
    if len(positions) > _MAX_REFINED_UNITS:
        return positions
    # Stress majorization of Kamada and Kawai's energy, which scikit-learn's MDS cannot weight.
    tree = csr_array((lengths, tuple(edges.T)), shape=(len(positions),) * 2)
    path_lengths = shortest_path(tree, directed=False)
    np.fill_diagonal(path_lengths, np.inf)
    weights = path_lengths**-2
    inverse_laplacian = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1)
    for _ in range(_N_ITERATIONS):
        ratios = 1 / (path_lengths * np.maximum(cdist(positions, positions), 1e-9))
        positions = inverse_laplacian @ (
            ratios.sum(axis=1)[:, None] * positions - ratios @ positions
        )
    return positions
