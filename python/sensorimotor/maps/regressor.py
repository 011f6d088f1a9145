"""Time series regression with Merge SOM features and a ridge regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import assert_all_finite

from sensorimotor._utils.validation import FloatArray, validate_float_array
from sensorimotor.maps._estimator import read_snapshot, update_atomically
from sensorimotor.maps._supervised.base import (
    SupervisedMergeSOM,
    count_sequences,
    validate_sample_weight,
)


class MergeSOMRegressor(MultiOutputMixin, RegressorMixin, SupervisedMergeSOM):
    """A regressor that predicts one or more numbers for each time series.

    It has the features and the parameters of `MergeSOMClassifier`, except `class_weight`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features_out,) or (n_targets, n_features_out)
    intercept_ : ndarray of shape () or (n_targets,)
        With `coef_`, the linear map from the features of `transform` to the targets.

    Examples
    --------
    >>> import numpy as np
    >>> periods = np.linspace(8, 20, 40)
    >>> X = np.sin(2 * np.pi * np.arange(60) / periods[:, None])
    >>> model = MergeSOMRegressor(random_state=0).fit(X[::2], periods[::2])
    >>> model.score(X[1::2], periods[1::2]) > 0.95
    True
    """

    # Extreme targets need extreme features.
    _MAX_FEATURE_Z_SCORE = 6

    @update_atomically
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the maps and the ridge regression.

        Parameters
        ----------
        X : array-like of shape (n_sequences, n_steps, n_channels), or list of array-like
            Training sequences, as for `MergeSOMClassifier.fit`.
        y : array-like of shape (n_sequences,) or (n_sequences, n_targets)
        sample_weight : array-like of shape (n_sequences,), optional
            Non-negative weights. Only their ratios matter.
        """
        batch = self._validate_sequences(X, reset=True)
        n_sequences = count_sequences(batch)
        values = _validate_targets(y, n_sequences)
        weights = validate_sample_weight(sample_weight, n_sequences)
        targets = values.reshape(n_sequences, -1)
        # The targets share one penalty, which their units must not influence.
        scales = np.ptp(targets[weights > 0], axis=0)
        scales[scales == 0] = 1
        solution, _, _ = self._fit_linear_model(batch, targets / scales, weights)
        self.coef_ = (solution.coef * scales[:, None]).reshape(*values.shape[1:], -1)
        self.intercept_ = (solution.intercept * scales).reshape(values.shape[1:])
        return self

    @read_snapshot
    def predict(self, X: Any) -> FloatArray:
        """Predict the targets of each sequence.

        Parameters
        ----------
        X : array-like or list of array-like
            Sequences, as for `fit`.

        Returns
        -------
        y : ndarray of shape (n_sequences,) or (n_sequences, n_targets)
        """
        return self._compute_outputs(X)


def _validate_targets(y: ArrayLike | None, n_sequences: int) -> FloatArray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    values = validate_float_array("y", y, np.float64)
    if values.ndim > 2 or values.shape[:1] != (n_sequences,) or not values.size:
        raise ValueError(
            f"y must have shape ({n_sequences},) or ({n_sequences}, n_targets), got {values.shape}"
        )
    assert_all_finite(values, input_name="y")
    return values
