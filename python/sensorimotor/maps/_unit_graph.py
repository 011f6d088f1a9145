"""The units of a map as a graph: lattice adjacency and distances between codebook vectors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from sklearn.metrics.pairwise import paired_distances
from sklearn.utils import gen_batches

from sensorimotor import _engine
from sensorimotor._engine import Lattice
from sensorimotor._utils.validation import FloatArray

_MAX_BATCH_VALUES = 2**22


def compute_period(lattice: Lattice) -> FloatArray:
    """Return the `(vertical, horizontal)` distances after which a periodic lattice repeats."""
    row_pitch = math.sqrt(3) / 2 if lattice.topology == "hexagonal" else 1.0
    return np.array([lattice.rows * row_pitch, lattice.cols])


def compute_adjacency(lattice: Lattice) -> csr_array[np.bool_]:
    """Return whether each pair of units is adjacent, as the topographic error defines it."""
    positions = _engine.compute_unit_positions(lattice)
    tree = KDTree(positions, boxsize=compute_period(lattice) if lattice.periodic else None)
    # The radius includes the diagonals of a rectangular lattice, but no second ring of hexagons.
    pairs = tree.query_pairs(1.5, output_type="ndarray").astype(np.int32)
    rows, columns = np.concatenate([pairs, pairs[:, ::-1]]).T
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(len(positions),) * 2)


@dataclass(frozen=True)
class UnitGraph:
    """A lattice, and a point per unit such that scikit-learn's `metric` is the map's."""

    lattice: Lattice
    points: FloatArray
    metric: str = "euclidean"

    def compute_edge_lengths(self) -> csr_array[np.float64]:
        """Return the adjacency matrix, with the positive distance of each pair as its value."""
        edges = compute_adjacency(self.lattice).tocoo().astype(np.float64)
        batch_size = math.ceil(_MAX_BATCH_VALUES / self.points.shape[1])
        for batch in gen_batches(edges.nnz, batch_size) if edges.nnz else ():
            starts, ends = self.points[edges.row[batch]], self.points[edges.col[batch]]
            edges.data[batch] = paired_distances(starts, ends, metric=self.metric)
        # SciPy's graph routines read a zero as no edge.
        edges.data += np.finfo(np.float64).tiny
        return edges.tocsr()
