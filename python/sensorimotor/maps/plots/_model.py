"""The `model` argument of the plots: a map, a supervised map, or a pipeline with either."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from sensorimotor._utils.validation import IndexArray, validate_choice, validate_integer
from sensorimotor.maps._base import BaseMap
from sensorimotor.maps._data import materialize_iterator
from sensorimotor.maps._labels import convert_labels, encode_labels
from sensorimotor.maps._measures import expand_to_steps
from sensorimotor.maps._metric import ANGULAR_METRICS
from sensorimotor.maps.plots._features import (
    Feature,
    flatten_steps,
    invert_steps,
    list_names,
    rename_features,
)
from sensorimotor.maps.som_predictors import SOMClassifier, SOMRegressor

type FeatureKeys = Sequence[int | str] | int | None


class PlottedModel(NamedTuple):
    """A fitted map, the estimator that is or holds it, and the pipeline steps before that."""

    map: BaseMap
    estimator: Any
    steps: list[Any]

    def transform_input(self, X: Any) -> Any:
        X = materialize_iterator(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def align_with_bmus(
        self, X: Any, name: str, values: Any, convert: Callable[[Any], NDArray[Any]]
    ) -> tuple[IndexArray, NDArray[Any]]:
        """Return each step's BMU, or -1 if it has no observed value, and its entry of `values`."""
        bmus, weights, dataset = self.map._infer_weighted_steps(
            "bmus", self.transform_input(X), None
        )
        return np.where(weights > 0, bmus, -1), expand_to_steps(name, values, dataset, convert)

    def count_classes(self, X: Any, y: Any) -> tuple[NDArray[Any], Any]:
        """Return the classes, and their sparse frequencies, of shape `(n_units, n_classes)`."""
        if X is None and y is None and isinstance(self.estimator, SOMClassifier):
            fractions = np.nan_to_num(self.estimator.class_fractions_)
            return self.estimator.classes_, csr_array(fractions, dtype=np.float64)
        if X is None or y is None:
            raise TypeError("X and y are both required, unless a SOMClassifier gets neither")
        bmus, labels = self.align_with_bmus(X, "y", y, convert_labels)
        classes, indices = encode_labels("y", labels)
        is_counted, shape = (bmus >= 0) & (indices >= 0), (len(self.map.weights_), len(classes))
        cells = bmus[is_counted], indices[is_counted]
        return classes, csr_array((np.ones(len(cells[0])), cells), shape)

    def encode_unit_labels(self, labels: Any) -> tuple[NDArray[Any], IndexArray]:
        """Return the classes of per-unit `labels`, and each unit's class index, or -1."""
        classes, indices = encode_labels("labels", labels)
        return classes, self.map._flatten_units("labels", indices)

    def select_features(self, keys: FeatureKeys) -> list[Feature]:
        """Return the codebook's features with the names or indices `keys`, in original units."""
        weights = self.map.inverse_transform(np.arange(len(self.map.weights_)))
        features = [Feature(f"feature {i}", values, i) for i, values in enumerate(weights.T)]
        features = rename_features(features, getattr(self.map, "feature_names_in_", None))
        if self.map.metric in ANGULAR_METRICS:
            # A normalized codebook has lost the scale that the inverses expect.
            features = rename_features(features, list_names(self.steps)[-1])
        else:
            features = invert_steps(self.steps, features)
        if keys is None:
            return features
        names = [feature.name for feature in features]
        return [
            features[names.index(validate_choice("features", key, names))]
            if isinstance(key, str)
            else features[validate_integer("features", key, 0, len(features) - 1)]
            for key in ([keys] if isinstance(keys, str | int | numbers.Integral) else keys)
        ]


def resolve_model(model: Any) -> PlottedModel:
    """Find the last map in `model`."""
    steps = flatten_steps(model)
    for index, step in reversed(list(enumerate(steps))):
        if isinstance(step, BaseMap | SOMClassifier | SOMRegressor):
            check_is_fitted(step)
            return PlottedModel(
                step if isinstance(step, BaseMap) else step.som_, step, steps[:index]
            )
    raise TypeError(
        "model must be a SOM, MergeSOM, SOMClassifier or SOMRegressor, or a Pipeline with one, "
        f"got {type(model).__name__}"
    )
