"""Codebook quality metrics, implemented independently of the SOM libraries that they score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neighbors import NearestNeighbors

from sensorimotor._utils.validation import FloatArray


class MapErrors(NamedTuple):
    quantization_error: float
    topographic_error: float


def compute_map_errors(codebook: ArrayLike, *, shape: tuple[int, int], X: FloatArray) -> MapErrors:
    """Compute the quantization and topographic errors on a rectangular lattice.

    Parameters
    ----------
    codebook : array-like of shape (n_units, n_features) or (*shape, n_features)
        Weight vectors in row-major lattice order.
    shape : tuple of int
        Lattice rows and columns.
    X : ndarray of shape (n_samples, n_features)
        Evaluation data.

    Returns
    -------
    errors : MapErrors
        The mean distance to the BMU, and the fraction of samples whose first and second BMUs
        are not adjacent. Diagonal neighbors count as adjacent.
    """
    weights = np.asarray(codebook, float).reshape(-1, X.shape[1])
    index = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(weights)
    distances, bmus = index.kneighbors(X.astype(float))
    coordinates = np.array(np.unravel_index(bmus, shape))
    chebyshev_distances = np.abs(coordinates[..., 0] - coordinates[..., 1]).max(axis=0)
    return MapErrors(float(distances[:, 0].mean()), float(np.mean(chebyshev_distances > 1)))
