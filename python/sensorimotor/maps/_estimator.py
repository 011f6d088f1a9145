"""The base class of all estimators: atomic updates, feature names and serialization."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from sensorimotor._utils.files import FilePath
from sensorimotor.maps._data import Dataset, get_column_labels
from sensorimotor.saving import Saveable

_INVALID_VALUE_MESSAGE = re.compile(r"X has (\S+) at .*?feature (\d+)")


def update_atomically[Method: Callable[..., Any]](method: Method) -> Method:
    """Run a fitting `method` on a shallow copy, whose attributes then replace the estimator's.

    So an exception changes nothing, and other threads never see a partial fit. `method` may rebind
    attributes, but must not mutate them.
    """

    @wraps(method)
    def run_on_copy(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        copy = object.__new__(type(self))
        copy.__dict__ = self.__dict__.copy()
        try:
            method(copy, *args, **kwargs)
        except ValueError as error:
            copy._explain_invalid_value(error)
            raise
        self.__dict__ = copy.__dict__
        return self

    return cast("Method", run_on_copy)


def read_snapshot[Method: Callable[..., Any]](method: Method) -> Method:
    """Run a read-only `method` on the attributes at its start, which a refit does not change."""

    @wraps(method)
    def run_on_snapshot(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__
        try:
            return method(snapshot, *args, **kwargs)
        except ValueError as error:
            snapshot._explain_invalid_value(error)
            raise

    return cast("Method", run_on_snapshot)


def decode_params(params: dict[str, Any]) -> dict[str, Any]:
    """Return saved constructor arguments with their tuples, which JSON stores as lists."""
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in params.items()
    }


class SaveableEstimator(Saveable, BaseEstimator):
    """A scikit-learn estimator with a `save` method."""

    # The keys of "params" in a saved file, which are passed to the constructor on loading.
    _SAVED_PARAMS: ClassVar[tuple[str, ...]]

    n_features_in_: int
    feature_names_in_: Any
    # The labels of a training DataFrame, if scikit-learn ignores them because they are not strings.
    _column_labels: list[str] | None = None

    @read_snapshot
    def save(self, path: FilePath) -> None:
        """Save the model atomically: an interrupted call leaves an existing file unchanged.

        Parameters
        ----------
        path : str or path-like
            The file to write. No suffix is appended.
        """
        super().save(path)

    def _record_features(self, dataset: Dataset) -> None:
        """Store the feature count and names of the training data."""
        validate_data(self, dataset.feature_template, reset=True, skip_check_array=True)
        vars(self).pop("_column_labels", None)
        labels = get_column_labels(dataset.feature_template)
        if labels is not None and not hasattr(self, "feature_names_in_"):
            self._column_labels = labels

    def _validate_features(self, dataset: Dataset) -> None:
        """Check the feature count and names against those of `fit`."""
        template = dataset.feature_template
        # validate_data costs more than 1000 BMU searches, and unnamed features do not need it.
        is_unnamed = type(template) is np.ndarray and not hasattr(self, "feature_names_in_")
        if is_unnamed and dataset.n_features == getattr(self, "n_features_in_", None):
            return
        validate_data(self, template, reset=False, skip_check_array=True)
        expected = self._column_labels
        if expected is None or (labels := get_column_labels(template)) in (None, expected):
            return
        # pandas gives unnamed columns the labels 0, 1, 2 and so on, which match any others.
        default_labels = list(map(str, range(len(expected))))
        assert labels is not None
        if set(labels) == set(expected) or default_labels not in (labels, expected):
            index = next(i for i, label in enumerate(labels) if label != expected[i])
            raise ValueError(
                f"{dataset.name} must have the feature names of fit in the same order, "
                f"but its column {index} is {labels[index]}, expected {expected[index]}"
            )

    def _explain_invalid_value(self, error: ValueError) -> None:
        """Add the column's name and the remedy to the engine's `error` about a value of `X`."""
        match = _INVALID_VALUE_MESSAGE.match(message := str(error))
        if match is None or getattr(error, "is_explained", False):
            return
        names = getattr(self, "feature_names_in_", self._column_labels)
        if names is not None:
            message = f"{match[0]} (column {names[int(match[2])]!r}){message[match.end() :]}"
        if match[1] == "NaN":
            can_allow = hasattr(self, "allow_missing")
            message += "; set allow_missing=True to accept it" if can_allow else "; impute it first"
        error.args = (message,)
        vars(error)["is_explained"] = True

    def _dump_fitted_state(self) -> dict[str, Any]:
        """Return the fitted attributes under their keys in a saved file."""
        raise NotImplementedError

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        """Validate and set the attributes that `_dump_fitted_state` returned."""
        raise NotImplementedError

    def _to_state(self) -> dict[str, Any]:
        check_is_fitted(self)
        params = {key: getattr(self, key) for key in self._SAVED_PARAMS}
        if isinstance(params["random_state"], np.random.Generator | np.random.RandomState):
            params["random_state"] = None
        feature_names = list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        state = {"params": params, "feature_names": feature_names, **self._dump_fitted_state()}
        if self._column_labels is not None:
            state["column_labels"] = self._column_labels
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        estimator = cls(**decode_params(state["params"]))
        estimator._load_fitted_state(state)
        if state["feature_names"] is not None:
            estimator.feature_names_in_ = np.array(state["feature_names"], dtype=object)
        if (labels := state.get("column_labels")) is not None:
            estimator._column_labels = (
                np.array(labels, str).reshape(estimator.n_features_in_).tolist()
            )
        return estimator
