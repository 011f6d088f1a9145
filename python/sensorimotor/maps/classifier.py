"""Time series classification with Merge SOM features and a ridge classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from sensorimotor._utils.validation import FloatArray, IndexArray, RandomStateLike
from sensorimotor.maps._estimator import read_snapshot, update_atomically
from sensorimotor.maps._supervised.base import (
    SupervisedMergeSOM,
    count_sequences,
    validate_sample_weight,
)
from sensorimotor.maps._supervised.calibration import fit_calibration


class MergeSOMClassifier(ClassifierMixin, SupervisedMergeSOM):
    """A classifier for multivariate time series of variable length.

    Each of `n_maps` small Merge SOMs quantizes a sliding window over the standardized series,
    with its own tap spacing, and its units' responses are pooled over the sequence. Statistics of
    fixed intervals of the series, its differences and its spectrum complete the features. Ridge
    regressions, regularized and weighted by leave-one-out cross-validation, map them to class
    scores, and their leave-one-out outputs calibrate the probabilities.

    Parameters
    ----------
    n_maps : int
        The number of maps. More maps are slower, and usually slightly more accurate.
    shape : (int, int)
        The rows and columns of each map.
    class_weight : "balanced" or dict, optional
        A factor for the sample weights of each class. "balanced" equalizes the classes' totals.
        Probabilities then refer to the weighted class frequencies.
    random_state : int, Generator or RandomState, optional
        The seed for channel selection, initialization and shuffling.
    n_jobs : int, optional
        The number of threads, by default all cores. Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    coef_ : ndarray of shape (n_classes, n_features_out)
    intercept_ : ndarray of shape (n_classes,)
        With `coef_`, the linear map from the features of `transform` to logits.

    Examples
    --------
    >>> import numpy as np
    >>> def make_wave(period, n_steps):
    ...     return np.sin(2 * np.pi * np.arange(n_steps) / period)
    >>> X = [make_wave(period, n_steps) for period in (8, 20) for n_steps in (40, 50, 60)]
    >>> model = MergeSOMClassifier(random_state=0).fit(X, ["fast"] * 3 + ["slow"] * 3)
    >>> model.predict([make_wave(19, 45), make_wave(8, 70)]).tolist()
    ['slow', 'fast']
    """

    _SAVED_PARAMS = (*SupervisedMergeSOM._SAVED_PARAMS, "class_weight")

    classes_: NDArray[Any]

    def __init__(
        self,
        n_maps: int = 16,
        *,
        shape: tuple[int, int] = (8, 8),
        class_weight: str | Mapping[Any, float] | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_maps, shape=shape, random_state=random_state, n_jobs=n_jobs)
        self.class_weight = class_weight

    @update_atomically
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the maps and the ridge classifier.

        Parameters
        ----------
        X : array-like of shape (n_sequences, n_steps, n_channels), or list of array-like
            Training sequences. Those in a list have shape (n_steps, n_channels) and may differ in
            length. For univariate series, the channel axis may be omitted. Final steps that are
            NaN in every channel are padding.
        y : array-like of shape (n_sequences,)
            Class labels.
        sample_weight : array-like of shape (n_sequences,), optional
            Non-negative weights. Only their ratios matter.
        """
        batch = self._validate_sequences(X, reset=True)
        labels = self._encode_labels(y, count_sequences(batch))
        weights = self._apply_class_weight(
            labels, validate_sample_weight(sample_weight, len(labels))
        )
        targets = np.where(labels[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        solution, indices, held_out_weights = self._fit_linear_model(batch, targets, weights)
        priors = np.bincount(labels, weights) / weights.sum()
        scale, biases = fit_calibration(
            solution.held_out_outputs, labels[indices], held_out_weights, priors
        )
        self.coef_, self.intercept_ = scale * solution.coef, scale * solution.intercept + biases
        return self

    @read_snapshot
    def decision_function(self, X: Any) -> FloatArray:
        """Compute the class scores of each sequence.

        Parameters
        ----------
        X : array-like or list of array-like
            Sequences, as for `fit`.

        Returns
        -------
        scores : ndarray of shape (n_sequences, n_classes) or (n_sequences,)
            Logits, or for two classes the log-odds of `classes_[1]`.
        """
        logits = self._compute_outputs(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    @read_snapshot
    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each sequence.

        Parameters
        ----------
        X : array-like or list of array-like
            Sequences, as for `fit`.

        Returns
        -------
        y : ndarray of shape (n_sequences,)
        """
        class_indices = self._compute_outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    @read_snapshot
    def predict_proba(self, X: Any) -> FloatArray:
        """Estimate the class probabilities of each sequence.

        Parameters
        ----------
        X : array-like or list of array-like
            Sequences, as for `fit`.

        Returns
        -------
        probabilities : ndarray of shape (n_sequences, n_classes)
            Columns are in the order of `classes_`.
        """
        return np.asarray(softmax(self._compute_outputs(X), axis=1))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 1 pickles lack class_weight.
        super().__setstate__({"class_weight": None} | state)

    def _encode_labels(self, y: ArrayLike | None, n_sequences: int) -> IndexArray:
        """Set `classes_`, and return the index in it of each label."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        labels = column_or_1d(y, warn=True)
        if len(labels) != n_sequences:
            raise ValueError(f"y has {len(labels)} labels, but X has {n_sequences} sequences")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must have at least two classes, got one class, {self.classes_[0]}")
        return class_indices

    def _apply_class_weight(self, labels: IndexArray, weights: FloatArray) -> FloatArray:
        if self.class_weight is None:
            return weights
        # A class whose sample weights are all 0 has no balanced weight.
        is_weighted = weights > 0
        present = np.unique(labels[is_weighted])
        factors = np.zeros(len(self.classes_))
        if isinstance(self.class_weight, Mapping):
            present = np.arange(len(self.classes_))
            is_weighted[:] = True
        factors[present] = compute_class_weight(
            self.class_weight,
            classes=self.classes_[present],
            y=self.classes_[labels[is_weighted]],
            sample_weight=weights[is_weighted],
        )
        weights = weights * factors[labels]
        if not (np.isfinite(factors).all() and factors.min() >= 0 and weights.any()):
            raise ValueError(
                "class_weight must be finite, non-negative and not all zero, "
                f"got {self.class_weight}"
            )
        return weights

    def _to_state(self) -> dict[str, Any]:
        state = super()._to_state()
        if isinstance(self.class_weight, Mapping):
            # JSON keys are strings, but labels need not be.
            state["params"]["class_weight"] = list(self.class_weight.items())
        return state

    def _dump_fitted_state(self) -> dict[str, Any]:
        classes = self.classes_.tolist() if self.classes_.dtype.hasobject else self.classes_
        return {"classes": classes, **super()._dump_fitted_state()}

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        super()._load_fitted_state(state)
        classes = state["classes"]
        self.classes_ = np.array(classes, dtype=object) if isinstance(classes, list) else classes
        if self.intercept_.shape != (len(classes),):
            raise ValueError(
                f"intercept must have shape ({len(classes)},), got {self.intercept_.shape}"
            )
        if isinstance(pairs := state["params"].get("class_weight"), list):
            self.class_weight = dict(pairs)
