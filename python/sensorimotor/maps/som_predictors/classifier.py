"""Classification of table rows with a self-organizing map."""

import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from sensorimotor._utils.validation import (
    FloatArray,
    IndexArray,
    RandomStateLike,
    validate_float_array,
)
from sensorimotor.maps._estimator import read_snapshot, update_atomically
from sensorimotor.maps._labels import encode_labels
from sensorimotor.maps._trainable import Endpoints, OptionalEndpoints
from sensorimotor.maps.som_predictors._base import MAP_PARAMS, SOMPredictor, TargetGroup


def _normalize_scores(scores: FloatArray) -> FloatArray:
    """Return probabilities for `scores`, which sum to 1 but can be negative because of a slope."""
    scores = np.maximum(scores, 0)
    return np.asarray(scores / (scores @ np.ones(scores.shape[1]))[:, None])


def _select_classes(classes: NDArray[Any], scores: FloatArray) -> NDArray[Any]:
    return classes.take(scores.argmax(axis=1))


def _find_marker(labels: NDArray[Any], marker: Any) -> NDArray[np.bool_]:
    """Return which of the distinct `labels` is `marker`. Among strings, -1 has become "-1"."""
    marker = str(marker) if labels.dtype.kind in "UT" else marker
    return np.array([label == marker for label in labels.tolist()], bool)


class SOMClassifier(ClassifierMixin, SOMPredictor):
    """A classifier that predicts from the best matching unit (BMU) of a `SOM`.

    The map is trained on all rows, labeled or not. Each unit then gets class probabilities and
    their slopes from the labeled rows in and near it. It takes the parameters of `SOM`, except
    `total_steps`. Those below are new or have a different default.

    Parameters
    ----------
    shape : (int, int), optional
        By default a square of about `32 sqrt(n_samples)` units, but at most `0.8 n_samples`,
        `400 n_features` and 64x64.
    unlabeled : "auto", None or label
        The label of rows without a class, besides NaN and None. "auto" is -1, unless `y` has only
        one other label or another negative one. For the ambiguous labels -1, 0 and 1, it warns.

    Attributes
    ----------
    som_ : SOM
        The fitted map.
    classes_ : ndarray of shape (n_classes,)
    class_fractions_ : ndarray of shape (n_units, n_classes)
        The weighted class fractions of each unit's labeled rows, or NaN if it has none.
    unit_probabilities_ : ndarray of shape (n_units, n_classes)
        The predicted probabilities at each codebook vector.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = SOMClassifier().fit(X[::2], y[::2])
    >>> classifier.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _SAVED_PARAMS: ClassVar[tuple[str, ...]] = (*MAP_PARAMS, "unlabeled")

    classes_: NDArray[Any]
    class_fractions_: FloatArray

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        unlabeled: Any = "auto",
        metric: str = "euclidean",
        feature_weights: Any = None,
        method: str = "auto",
        epochs: int | None = None,
        learning_rate: Endpoints = (0.6, 0.1),
        sigma: OptionalEndpoints = None,
        schedule: str = "linear",
        neighborhood: str = "gaussian",
        init: Any = "pca",
        topology: str = "rectangular",
        periodic: bool = False,
        allow_missing: bool = False,
        shuffle: bool = True,
        progress: bool = True,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            shape,
            metric=metric,
            feature_weights=feature_weights,
            method=method,
            epochs=epochs,
            learning_rate=learning_rate,
            sigma=sigma,
            schedule=schedule,
            neighborhood=neighborhood,
            init=init,
            topology=topology,
            periodic=periodic,
            allow_missing=allow_missing,
            shuffle=shuffle,
            progress=progress,
            random_state=random_state,
            n_jobs=n_jobs,
            device=device,
        )
        self.unlabeled = unlabeled

    @property
    def unit_probabilities_(self) -> FloatArray:
        """The predicted probabilities at each codebook vector, shape `(n_units, n_classes)`."""
        check_is_fitted(self)
        return _normalize_scores(self._readout.values)

    @update_atomically
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the map and label its units. An error or interrupt leaves the estimator unchanged.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Input in any form that `SOM.fit` accepts.
        y : array-like of shape (n_samples,)
            The classes, with NaN, None or `unlabeled` for a row without one.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights. Integers whose smallest positive one is 1 count as repeated rows.
        """
        data = self._prepare_training_data(X, y, sample_weight)
        labels, label_indices = self._encode_target(data.y)
        is_class = ~_find_marker(labels, self._resolve_marker(labels))
        if not is_class.any():
            raise ValueError("y must have a labeled row, got only missing labels")
        self.classes_ = labels[is_class]
        is_labeled = (label_indices >= 0) & is_class[label_indices]
        class_indices = (np.cumsum(is_class) - 1)[label_indices[is_labeled]]
        indicators = csr_array(
            (np.ones(len(class_indices)), (np.flatnonzero(is_labeled), class_indices)),
            shape=(len(is_labeled), len(self.classes_)),
        )
        self.class_fractions_ = self._fit_groups(data, [TargetGroup(indicators, is_labeled)])
        return self

    @read_snapshot
    def predict(self, X: Any) -> Any:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        return self._predict_outputs(X, partial(_select_classes, self.classes_))

    @read_snapshot
    def predict_proba(self, X: Any) -> Any:
        """Estimate the class probabilities of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        return self._predict_outputs(X, _normalize_scores)

    @read_snapshot
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy on the labeled rows. The parameters are those of `fit`."""
        predictions = np.asarray(self.predict(X))
        labels, label_indices = self._encode_target(y)
        check_consistent_length(predictions, label_indices, sample_weight)
        marker = -1 if self.unlabeled == "auto" else self.unlabeled
        is_class = ~_find_marker(labels, marker) | _find_marker(self.classes_, marker).any()
        is_labeled = np.append(is_class, False)[label_indices]
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_labeled]
        expected = labels[label_indices[is_labeled]]
        return float(accuracy_score(expected, predictions[is_labeled], sample_weight=weights))

    def _encode_target(self, y: Any) -> tuple[NDArray[Any], IndexArray]:
        """Return the distinct labels, and the index in them of each row's, or -1 if missing."""
        labels, label_indices = encode_labels("y", y)
        label_indices = column_or_1d(label_indices, warn=True)
        if labels.dtype.kind in "fc":
            is_integer = np.isfinite(labels) & (labels == labels.real.round())
            if not is_integer.all():
                raise ValueError(
                    "Unknown label type: continuous. y must hold integers or strings, "
                    f"got {labels[~is_integer][0]}"
                )
        return labels, label_indices

    def _resolve_marker(self, labels: NDArray[Any]) -> Any:
        """Return the label that marks a row without a class, given the distinct `labels` of `y`."""
        if not isinstance(self.unlabeled, str) or self.unlabeled != "auto":
            return self.unlabeled
        if len(labels) <= 2 or (labels.dtype.kind in "if" and labels[0] < -1):
            return None if len(labels) > 1 else -1
        if labels.tolist() in ([-1, 0, 1], ["-1", "0", "1"]):
            warnings.warn(
                "y has the labels -1, 0 and 1, and -1 is read as unlabeled; set unlabeled=None "
                "if it is a class, or unlabeled=-1 to confirm",
                stacklevel=4,
            )
        return -1

    def _dump_fitted_state(self) -> dict[str, Any]:
        classes = self.classes_.tolist() if self.classes_.dtype.hasobject else self.classes_
        state = {"classes": classes, "class_fractions": self.class_fractions_}
        return super()._dump_fitted_state() | state

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        super()._load_fitted_state(state)
        self.classes_ = np.reshape(state["classes"], self._readout.prior.shape)
        fractions = validate_float_array("class_fractions", state["class_fractions"])
        self.class_fractions_ = fractions.reshape(self._readout.values.shape)
