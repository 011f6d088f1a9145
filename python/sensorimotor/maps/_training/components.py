"""The mean and the first two principal components of weighted rows, dense or sparse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

from sensorimotor._utils.validation import FloatArray

# Above this order, Lanczos iteration is faster than forming and decomposing a Gram matrix.
_MAX_DENSE_ORDER = 128
_LANCZOS_VECTORS, _LANCZOS_TOLERANCE = 12, 1e-4


class _Factor(NamedTuple):
    """A matrix `A`, as its products `A @ v` and `A.T @ u`. `array` holds it if it is dense."""

    shape: tuple[int, int]
    multiply_right: Callable[[FloatArray], Any]
    multiply_left: Callable[[FloatArray], Any]
    compute_magnitude: Callable[[], float]
    array: FloatArray | None = None

    def transpose(self) -> _Factor:
        shape, array = (self.shape[1], self.shape[0]), self.array
        array = None if array is None else array.T
        return _Factor(
            shape, self.multiply_left, self.multiply_right, self.compute_magnitude, array
        )


def _center_dense(rows: FloatArray, probabilities: FloatArray) -> tuple[FloatArray, _Factor]:
    # Unlike BLAS, einsum rounds the same way on any number of threads.
    mean = np.einsum("i,ij->j", probabilities, rows)
    centered = rows - mean
    centered *= np.sqrt(probabilities)[:, None]
    return mean, _Factor(
        centered.shape,
        lambda vector: np.einsum("ij,j->i", centered, vector),
        lambda vector: np.einsum("i,ij->j", vector, centered),
        lambda: max(centered.max(), -centered.min()),
        centered,
    )


def _center_sparse(
    rows: Any, probabilities: FloatArray, excluded_axis: FloatArray
) -> tuple[FloatArray, _Factor]:
    columns, roots = rows.T, np.sqrt(probabilities)
    mean = columns @ probabilities

    def project_vector(vector: FloatArray) -> Any:
        return vector - excluded_axis * np.einsum("i,i", excluded_axis, vector)

    def multiply_right(vector: FloatArray) -> Any:
        vector = project_vector(vector)
        return roots * (rows @ vector - np.einsum("i,i", mean, vector))

    def multiply_left(vector: FloatArray) -> Any:
        vector = roots * vector
        return project_vector(columns @ vector - mean * vector.sum())

    def compute_magnitude() -> float:
        is_constant = (rows[1:] != rows[:-1]).nnz == 0
        return 0.0 if is_constant else float(np.abs(rows.data).max())

    return project_vector(mean), _Factor(
        rows.shape, multiply_right, multiply_left, compute_magnitude
    )


def _compute_top_eigenpairs(factor: _Factor) -> tuple[FloatArray, FloatArray]:
    """Return the two largest eigenvalues of `A.T @ A`, ascending, and their vectors."""
    order = factor.shape[1]
    if order <= _MAX_DENSE_ORDER:
        if factor.array is not None:
            gram = factor.array.T @ factor.array
        else:
            gram = np.array([factor.multiply_left(factor.multiply_right(v)) for v in np.eye(order)])
        values, vectors = eigh(gram, subset_by_index=(max(order - 2, 0), order - 1))
        return values, vectors
    if (scale := factor.compute_magnitude()) == 0:
        return np.zeros(2), np.zeros((order, 2))

    def multiply_vector(vector: FloatArray) -> Any:
        return factor.multiply_left(factor.multiply_right(vector / scale)) / scale

    operator = LinearOperator((order, order), multiply_vector, dtype=np.float64)
    values, vectors = eigsh(operator, 2, ncv=_LANCZOS_VECTORS, tol=_LANCZOS_TOLERANCE, rng=0)
    return values * scale**2, vectors


def compute_components(
    rows: Any, probabilities: FloatArray, excluded_axis: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return the mean, and up to two components whose norms are their standard deviations.

    Sparse rows cannot be centered beforehand, so the unit vector `excluded_axis` is projected out
    of them here.
    """
    if not isinstance(rows, np.ndarray):
        axis = np.zeros(rows.shape[1]) if excluded_axis is None else excluded_axis
        mean, factor = _center_sparse(rows, probabilities, axis)
    else:
        mean, factor = _center_dense(rows, probabilities)
    # Decompose the smaller of the Gram and covariance matrices.
    if rows.shape[1] > rows.shape[0]:
        vectors = _compute_top_eigenpairs(factor.transpose())[1]
        components = np.stack([factor.multiply_left(vector) for vector in vectors.T], 1)
    else:
        variances, vectors = _compute_top_eigenpairs(factor)
        components = vectors * np.sqrt(variances.clip(0))
    components = components.T[::-1]
    # An eigenvector's sign is arbitrary, so make its largest loading positive.
    max_loadings = np.take_along_axis(components, np.abs(components).argmax(1, keepdims=True), 1)
    return mean, np.where(max_loadings < 0, -components, components)
