"""Inference and online training on a time series, one step at a time."""

import copy
import math
from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix

from sensorimotor import _engine
from sensorimotor._engine import Map, TrainingResult, TrainingSchedule
from sensorimotor._utils.validation import (
    BoolArray,
    FloatArray,
    validate_bool,
    validate_float_array,
    validate_integer,
)
from sensorimotor.saving import Saveable


class StreamableMap(Protocol):
    """The members of a fitted `SOM` or `MergeSOM` that a `Stream` uses."""

    metric: str
    allow_missing: bool
    n_steps_: int
    total_steps_: int
    _unobserved_features: BoolArray | None
    _column_labels: list[str] | None
    _step_scales: FloatArray | None

    def _build_map(self) -> Map: ...
    def _copy_step_scales(self) -> FloatArray | None: ...
    def _build_schedule(self, total_steps: int) -> TrainingSchedule: ...
    def _set_fitted_state(self, result: TrainingResult, n_steps: int) -> None: ...


def align_features(x: Any, feature_names: list[str] | None) -> Any:
    """Return the values of `x`, in the order of `feature_names` if they have labels."""
    if isinstance(x, Mapping):
        if feature_names is None:
            raise ValueError(
                f"x has the keys {list(x)}, but the map has no feature names; "
                "fit it on a DataFrame, or pass an array"
            )
        labels, values = list(map(str, x)), list(x.values())
    elif feature_names is not None and hasattr(x, "iloc") and x.ndim == 1:
        labels, values = list(map(str, x.index)), x
        # pandas gives unnamed values the labels 0, 1, 2 and so on, which match any others.
        default_labels = list(map(str, range(len(labels))))
        if default_labels in (labels, feature_names) and set(labels) != set(feature_names):
            return x
    elif feature_names is not None and set(getattr(x, "_fields", ())) == set(feature_names):
        labels, values = list(x._fields), x
    else:
        return x
    if labels == feature_names:
        return values
    values_by_label = dict(zip(labels, values, strict=True))
    if values_by_label.keys() != set(feature_names) or len(labels) != len(values_by_label):
        raise ValueError(f"x must have the feature names {feature_names}, got {labels}")
    return [values_by_label[name] for name in feature_names]


class Stream(Saveable):
    """A stateful copy of a map that processes one sequence step by step, until `reset`.

    Create one with the map's `stream` method. A stream can be saved or pickled in mid-sequence,
    and resumes with bitwise identical results.

    Parameters
    ----------
    model : SOM or MergeSOM
        A fitted map. It is copied and never modified.
    learn : bool
        Whether each step also trains the copy.

    Examples
    --------
    >>> import numpy as np
    >>> from sensorimotor import MergeSOM
    >>> signal = np.sin(np.arange(200) / 4)[:, None]
    >>> model = MergeSOM((4, 4), random_state=0).fit(signal)
    >>> stream = model.stream()
    >>> [stream.step(x) for x in signal] == model.predict(signal).tolist()
    True
    """

    def __init__(self, model: StreamableMap, *, learn: bool = False) -> None:
        self._initial_model = copy.deepcopy(model)
        self._learn = learn
        names = getattr(model, "feature_names_in_", model._column_labels)
        self._feature_names = None if names is None else list(names)
        # As in `predict`, a feature that training never observed has no weights to compare with.
        self._ignored_features = (
            model._unobserved_features if model.allow_missing and not learn else None
        )
        self._native = _engine.Stream(
            self._initial_model._build_map(),
            validate_bool("allow_missing", model.allow_missing),
            model._build_schedule(model.total_steps_) if learn else None,
            model.n_steps_,
            model._copy_step_scales(),
        )

    def step(self, x: ArrayLike | Mapping[Any, float]) -> int:
        """Process the next step of the sequence.

        Parameters
        ----------
        x : array-like of shape (n_features,), sparse row, or dict
            The sample. If the map was fitted on a DataFrame, a Series, dict or named tuple is
            aligned with its columns. If `x` is invalid, the error leaves the stream unchanged.

        Returns
        -------
        bmu : int
            The index of the best matching unit.
        """
        if type(x) is np.ndarray and self._ignored_features is None:
            return self._native.step(x)
        return self._native.step(self._prepare_sample(x))

    def _prepare_sample(self, x: Any) -> Any:
        if not isinstance(x, float | list):
            x = align_features(x, self._feature_names)
            if isinstance(x, sparray | spmatrix):
                row: Any = x
                x = row.toarray().ravel() if math.prod(row.shape) == row.shape[-1] else row
        if self._ignored_features is not None:
            x = validate_float_array("x", x)
            if x.size == len(self._ignored_features):
                x = np.where(self._ignored_features, np.nan, x)
        return x

    @property
    def novelty(self) -> float | None:
        """The last step's `novelty` score, or `None` before a sequence's first step.

        It is NaN if all features of that step were missing.
        """
        return self._native.bmu_distance

    def reset(self) -> None:
        """Start a new sequence: clear the context and keep the codebook."""
        self._native.set_sequence_state(None, 0)
        self._native.bmu_distance = None

    @property
    def model(self) -> Any:
        """A fitted copy of the map, including all updates made by this stream."""
        model = copy.deepcopy(self._initial_model)
        if (training_state := self._native.get_training_state()) is not None:
            n_steps, result = training_state
            model._set_fitted_state(result, n_steps)
            if model.metric == "manhattan":
                model._step_scales = np.array(self._native.get_step_scales())
        return model

    def _to_state(self) -> dict[str, Any]:
        previous_bmu, position = self._native.get_sequence_state()
        novelty = self.novelty
        return {
            "model": self.model,
            "learn": self._learn,
            "previous_winner": previous_bmu,
            "position": position,
            # JSON has no NaN.
            "novelty": "nan" if novelty is not None and math.isnan(novelty) else novelty,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        stream = cls(state["model"], learn=state["learn"])
        # Version 1 has no position, and its zero initial context does not depend on one.
        position = validate_integer("position", state.get("position", 0), min_value=0)
        stream._native.set_sequence_state(state["previous_winner"], position)
        stream._native.bmu_distance = math.nan if state["novelty"] == "nan" else state["novelty"]
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        # The native stream is not picklable. Version 1 pickles refer to _from_state by name.
        return self._from_state, (self._to_state(),)
