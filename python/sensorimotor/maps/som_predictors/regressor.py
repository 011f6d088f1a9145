"""Regression on table rows with a self-organizing map."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from sensorimotor._utils.validation import FloatArray, validate_finite_array, validate_float_array
from sensorimotor.maps._estimator import read_snapshot, update_atomically
from sensorimotor.maps._labels import convert_labels, is_missing_label
from sensorimotor.maps.som_predictors._base import SOMPredictor, TargetGroup
from sensorimotor.maps.som_predictors._readout import Readout

# The squares of the targets must be summable.
_MAX_TARGET = 1e140


def _clip_outputs(target_range: FloatArray, outputs: FloatArray) -> FloatArray:
    """Return `outputs` within `target_range`, and without their last axis if it has none."""
    return np.asarray(outputs.reshape(-1, *target_range.shape[1:]).clip(*target_range))


class SOMRegressor(MultiOutputMixin, RegressorMixin, SOMPredictor):
    """A regressor that predicts from the best matching unit (BMU) of a `SOM`.

    The map is trained on all rows, with or without a target. Each unit then gets a value and a
    slope from the targets in and near it. Predictions stay within the range of the targets. It
    takes the parameters of `SOMClassifier`, except `unlabeled`.

    Attributes
    ----------
    som_ : SOM
        The fitted map.
    unit_means_ : ndarray of shape (n_units,) or (n_units, n_outputs)
        The weighted mean target of each unit's rows, or NaN if it has none.
    unit_predictions_ : ndarray of shape (n_units,) or (n_units, n_outputs)
        The prediction at each codebook vector.

    Examples
    --------
    >>> X = np.linspace(0, 6, 400)[:, None]
    >>> regressor = SOMRegressor().fit(X, np.sin(X[:, 0]))
    >>> regressor.predict([[1.0], [4.0]]).round(1)
    array([ 0.8, -0.8])
    """

    unit_means_: FloatArray
    # The minimum and the maximum, of shape (2,) or (2, n_outputs).
    _target_range: FloatArray

    @property
    def unit_predictions_(self) -> FloatArray:
        """The prediction at each codebook vector, shape `(n_units,)` or `(n_units, n_outputs)`."""
        check_is_fitted(self)
        return _clip_outputs(self._target_range, self._readout.values)

    @update_atomically
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the map and fit its units. An error or interrupt leaves the estimator unchanged.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Input in any form that `SOM.fit` accepts.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets, with NaN or None for each unknown one.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights. Integers whose smallest positive one is 1 count as repeated rows.
        """
        data = self._prepare_training_data(X, y, sample_weight)
        y = self._validate_target(data.y)
        targets = y.reshape(len(y), -1)
        weights = ~np.isnan(targets) * (data.weights / data.weights.max())[:, None]
        is_known = weights > 0
        if not is_known.any(axis=0).all():
            raise ValueError(
                "y must have a target of nonzero weight for each output, "
                f"got none for output {is_known.any(axis=0).argmin()}"
            )
        # Standardized outputs count equally in the choice of the bandwidth.
        targets = np.where(is_known, targets, 0)
        centers = np.average(targets, axis=0, weights=weights)
        scales = np.sqrt(np.average((targets - centers) ** 2, axis=0, weights=weights))
        scales[scales == 0] = 1
        standardized = (targets - centers) / scales
        if (is_known == is_known[:, :1]).all():
            groups = [TargetGroup(standardized, is_known[:, 0])]
        else:
            groups = list(map(TargetGroup, standardized.T[:, :, None], is_known.T, strict=True))
        means = self._fit_groups(data, groups)

        self.unit_means_ = (means * scales + centers).reshape(-1, *y.shape[1:])
        values, slopes, prior = self._readout
        slopes = None if slopes is None else slopes * scales[:, None]
        self._readout = Readout(values * scales + centers, slopes, prior * scales + centers)
        known = np.where(is_known.reshape(y.shape), y, np.nan)
        self._target_range = np.array([np.nanmin(known, axis=0), np.nanmax(known, axis=0)])
        return self

    @read_snapshot
    def predict(self, X: Any) -> Any:
        """Predict the targets of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        check_is_fitted(self)
        return self._predict_outputs(X, partial(_clip_outputs, self._target_range))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute R² on the known targets, averaged over outputs. See `fit` for the parameters."""
        predictions, y = np.asarray(self.predict(X)), self._validate_target(y)
        check_consistent_length(predictions, y, sample_weight)
        predictions, y = predictions.reshape(len(y), -1), y.reshape(len(y), -1)
        if y.shape != predictions.shape:
            raise ValueError(f"y must have {predictions.shape[1]} outputs, got {y.shape[1]}")
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(expected[is_known], actual[is_known], sample_weight=weights[is_known])
            for expected, actual, is_known in zip(y.T, predictions.T, ~np.isnan(y.T), strict=True)
        ]
        return float(np.mean(scores))

    def _validate_target(self, y: Any) -> FloatArray:
        y = convert_labels(y)
        if y.dtype.hasobject:
            y = np.where(np.vectorize(is_missing_label, [bool])(y), np.nan, y)
        targets = validate_float_array("y", y, np.float64)
        if targets.ndim not in (1, 2) or not targets.size:
            raise ValueError(
                f"y must have shape (n_samples,) or (n_samples, n_outputs), got {targets.shape}"
            )
        if (is_invalid := np.abs(targets) > _MAX_TARGET).any():
            index = np.argwhere(is_invalid)[0]
            raise ValueError(
                f"y must be at most {_MAX_TARGET} in magnitude, "
                f"got {targets[tuple(index)]} at row {index[0]}"
            )
        return targets

    def _dump_fitted_state(self) -> dict[str, Any]:
        state = {"unit_means": self.unit_means_, "target_range": self._target_range}
        return super()._dump_fitted_state() | state

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        super()._load_fitted_state(state)
        (n_units, n_outputs), means = self._readout.values.shape, state["unit_means"]
        output_shape = () if means.ndim == 1 and n_outputs == 1 else (n_outputs,)
        self.unit_means_ = validate_float_array("unit_means", means).reshape(n_units, *output_shape)
        target_range = validate_finite_array("target_range", state["target_range"].T, 2).T
        self._target_range = target_range.reshape(2, *output_shape)
