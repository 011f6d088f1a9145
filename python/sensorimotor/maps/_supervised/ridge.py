"""Weighted ridge regression whose penalty is chosen by the leave-one-out error.

Products of feature matrices have the features' dtype, and the factorizations are in float64.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_solve, cholesky, lapack

from sensorimotor._utils.validation import FloatArray, IndexArray

# Penalties per standardized feature. Each costs a factorization, so the search starts at
# _FIRST_ALPHA and stops at a step that reduces the error by less than _MIN_IMPROVEMENT.
_ALPHAS = np.logspace(-4, 3, 8)
_FIRST_ALPHA = 3
_MIN_IMPROVEMENT = 0.02
# Added to the penalty per unit of sample weight, to exceed the rounding of a float32 Gram matrix.
_JITTER = 1e-5
_FEATURE_STD_EPSILON = 1e-3
# A feature's relevance is R² / (_R_SQUARED_POLE - R²), plus a fraction of the mean of those.
_R_SQUARED_POLE = 1.05
_MIN_RELEVANCE_FRACTION = 0.2
# Relevance suppresses noisy features, so the refit needs a lower penalty. A penalty above the first
# one stays, because it indicates noisy targets, and the outputs would grow with its reduction.
_REFIT_ALPHA_FACTOR = 0.1


class RidgeSolution(NamedTuple):
    """The linear map from features to targets, and its leave-one-out predictions."""

    coef: FloatArray  # Shape (n_targets, n_features).
    intercept: FloatArray
    held_out_outputs: FloatArray  # Shape (n_validation_rows, n_targets).


# Maps a penalty to the solution's parameters, and the leave-one-out residuals.
type _Solver = Callable[[float], tuple[FloatArray, FloatArray]]


class RidgeProblem:
    """The regression of `targets` on standardized features.

    `features` are those of the rows `indices`, on which the exact leave-one-out error is measured.
    All other rows must be passed to `add_rows`, which does not store them.
    """

    def __init__(
        self, features: FloatArray, indices: IndexArray, targets: FloatArray, weights: FloatArray
    ) -> None:
        self._features, self._indices, self._weights = features, indices, weights
        self._total_weight = weights.sum()
        self._target_mean = weights @ targets / self._total_weight
        self._targets = targets - self._target_mean
        # Sums about an origin near the mean do not cancel when they are centered.
        fractions = weights[indices] / weights[indices].sum()
        self._origin = fractions.astype(features.dtype) @ features
        n_rows, n_features = features.shape
        self._is_dual = n_rows == len(targets) and n_rows <= n_features
        if not self._is_dual:
            self._sums = np.zeros(n_features)
            self._gram = np.zeros((n_features, n_features))
            self._cross_products = np.zeros((n_features, targets.shape[1]))
            self.add_rows(features, indices)

    def add_rows(self, features: FloatArray, indices: IndexArray) -> None:
        """Accumulate the `features` of the rows `indices`."""
        rows, roots = self._weight_rows(features, indices)
        self._sums += roots.astype(rows.dtype) @ rows
        self._gram += rows.T @ rows
        self._cross_products += rows.T @ (self._targets[indices] * roots[:, None]).astype(
            rows.dtype
        )

    def solve(self, use_relevance: bool = False) -> RidgeSolution:
        """Return the solution whose penalty is a local minimum of the leave-one-out error.

        With `use_relevance`, a refit divides each feature's penalty by its relevance to the
        targets. That depends on every row, so the held-out outputs remain those of the first fit.
        """
        solve = self._solve_dual if self._is_dual else self._solve_primal
        coef, mean, residuals = solve(use_relevance)
        held_out_outputs = self._targets[self._indices] + self._target_mean - residuals
        return RidgeSolution(coef, self._target_mean - coef @ mean, held_out_outputs)

    def _weight_rows(
        self, features: FloatArray, indices: IndexArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the offsets from the origin times the roots of their weights, and those roots."""
        rows, roots = features - self._origin, np.sqrt(self._weights[indices])
        rows *= roots.astype(rows.dtype)[:, None]
        return rows, roots

    def _solve_dual(self, use_relevance: bool) -> tuple[FloatArray, FloatArray, FloatArray]:
        rows, roots = self._weight_rows(self._features, self._indices)
        variances = np.einsum("ij,ij->j", rows, rows) / float(self._total_weight)
        std = np.sqrt(variances) + _FEATURE_STD_EPSILON
        rows /= std
        gram, targets = (rows @ rows.T).astype(np.float64), self._targets[self._indices]

        def solve_penalized(alpha: float) -> tuple[FloatArray, FloatArray]:
            factor = _invert_cholesky_factor(gram, alpha)
            # The intercept is unpenalized, so its direction is projected out of the inverse.
            direction = factor @ roots
            direction /= np.linalg.norm(direction)
            factor -= np.outer(direction, direction @ factor)
            duals = factor.T @ (factor @ (roots[:, None] * targets))
            diagonal = np.einsum("ij,ij->j", factor, factor).clip(1e-300)
            return duals, duals / (roots * diagonal)[:, None]

        refit_alpha, duals, residuals = self._search_penalty(solve_penalized)
        if use_relevance:
            weighted_targets = roots[:, None] * targets
            scales = self._compute_relevance_scales(rows.T @ weighted_targets.astype(rows.dtype))
            rows *= scales.astype(rows.dtype)
            std = std / scales
            gram = (rows @ rows.T).astype(np.float64)
            alpha = max(refit_alpha, _JITTER * gram.diagonal().max())
            duals = _solve_regularized(gram, alpha, weighted_targets)
        coef = (duals.T.astype(rows.dtype) @ rows / std).astype(np.float64)
        return coef, self._origin, residuals

    def _solve_primal(self, use_relevance: bool) -> tuple[FloatArray, FloatArray, FloatArray]:
        mean = self._origin + self._sums / self._total_weight
        gram = self._gram - np.outer(self._sums, self._sums / self._total_weight)
        std = np.sqrt(gram.diagonal().clip(0) / self._total_weight) + _FEATURE_STD_EPSILON
        gram /= np.outer(std, std)
        dtype, weights = self._features.dtype, self._weights[self._indices]
        rows = (self._features - mean.astype(dtype)) / std.astype(dtype)
        cross_products = self._cross_products / std[:, None]
        multiply_triangular = blas.get_blas_funcs("trmm", [rows])

        def solve_penalized(alpha: float) -> tuple[FloatArray, FloatArray]:
            factor = _invert_cholesky_factor(gram, alpha)
            coef = factor.T @ (factor @ cross_products)
            whitened = multiply_triangular(1, factor, rows.T, lower=True)
            leverages = weights * (
                np.einsum("ij,ij->j", whitened, whitened) + 1 / self._total_weight
            )
            residuals = self._targets[self._indices] - rows @ coef.astype(dtype)
            return coef, residuals / np.maximum(1 - leverages, 1e-7)[:, None]

        refit_alpha, coef, residuals = self._search_penalty(solve_penalized)
        if use_relevance:
            scales = self._compute_relevance_scales(cross_products)
            penalties = (refit_alpha / scales**2).clip(_JITTER * self._total_weight)
            coef = _solve_regularized(gram, penalties, cross_products)
        return coef.T / std, mean, residuals

    def _compute_relevance_scales(self, cross_products: FloatArray) -> FloatArray:
        """Return the root of each standardized feature's relevance, which has a mean of 1.

        For class labels, the relevance is a bounded ANOVA F statistic.
        """
        moments = self._targets.T @ (self._weights[:, None] * self._targets)
        precision = np.linalg.pinv(moments, rtol=1e-9, hermitian=True) / self._total_weight
        r_squared = np.vecdot(cross_products @ precision, cross_products).clip(1e-12, 1)
        relevance = r_squared / (_R_SQUARED_POLE - r_squared)
        relevance += _MIN_RELEVANCE_FRACTION * relevance.mean()
        return np.asarray(np.sqrt(relevance / relevance.mean()))

    def _search_penalty(self, solve_penalized: _Solver) -> tuple[float, FloatArray, FloatArray]:
        """Descend from the first penalty, and return a refit's penalty and the solver's result."""
        alphas = _ALPHAS * self._features.shape[1] + _JITTER * self._total_weight

        def evaluate_penalty(alpha: float) -> tuple[float, float, FloatArray, FloatArray]:
            parameters, residuals = solve_penalized(alpha)
            error = (self._weights[self._indices] @ residuals**2).sum()
            return error, alpha, parameters, residuals

        first = best = evaluate_penalty(alphas[_FIRST_ALPHA])
        for candidates in alphas[:_FIRST_ALPHA][::-1], alphas[_FIRST_ALPHA + 1 :]:
            for alpha in candidates:
                max_error = (1 - _MIN_IMPROVEMENT) * best[0]
                best = min(best, evaluate_penalty(alpha), key=itemgetter(0))
                if best[0] >= max_error:
                    break
            if best is not first:
                break
        _, alpha, parameters, residuals = best
        return alpha * (_REFIT_ALPHA_FACTOR if alpha <= first[1] else 1), parameters, residuals


def _factorize_regularized(gram: FloatArray, alpha: float | FloatArray) -> NDArray[np.float64]:
    """Return the lower Cholesky factor of `gram` with `alpha` added to its diagonal."""
    matrix = gram.copy().T  # LAPACK overwrites a matrix in Fortran order.
    np.fill_diagonal(matrix, gram.diagonal() + alpha)
    return np.asarray(cholesky(matrix, lower=True, overwrite_a=True, check_finite=False))


def _solve_regularized(gram: FloatArray, alpha: float | FloatArray, rhs: FloatArray) -> FloatArray:
    factor = _factorize_regularized(gram, alpha)
    return np.asarray(cho_solve((factor, True), rhs, check_finite=False))


def _invert_cholesky_factor(gram: FloatArray, alpha: float) -> FloatArray:
    """Return the lower triangular `F` for which `F.T @ F` is the inverse of `gram + alpha * I`."""
    factor = _factorize_regularized(gram, alpha)
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
