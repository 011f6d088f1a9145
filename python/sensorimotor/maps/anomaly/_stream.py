"""Anomaly scores of a live series, one step at a time."""

import copy
from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from sensorimotor import _engine
from sensorimotor._utils.validation import FloatArray, validate_integer
from sensorimotor.maps.stream import align_features
from sensorimotor.saving import Saveable


class StreamableDetector(Protocol):
    """The members of a fitted `SOMAnomalyDetector` that an `AnomalyStream` uses."""

    stream_offset_: float
    _column_labels: list[str] | None

    def _create_scorer(self) -> _engine.WindowScorer: ...


class AnomalyStream(Saveable):
    """Scores one series step by step, with no look-ahead.

    Create one with `SOMAnomalyDetector.stream`. It can be saved or pickled in mid-series, and
    resumes with bitwise identical results.

    Parameters
    ----------
    detector : SOMAnomalyDetector
        A fitted detector. A later fit does not affect the stream.
    """

    def __init__(self, detector: StreamableDetector) -> None:
        self._detector = copy.copy(detector)
        self._offset = self._detector.stream_offset_
        names = getattr(detector, "feature_names_in_", detector._column_labels)
        self._feature_names = None if names is None else list(names)
        self.reset()

    def step(self, x: ArrayLike | Mapping[Any, float]) -> float:
        """Process the next step of the series.

        Parameters
        ----------
        x : array-like of shape (n_features,), or dict
            The sample, with NaN for a missing value. After a fit on a DataFrame, labels are aligned
            with its columns. If `x` is invalid, the error leaves the stream unchanged.

        Returns
        -------
        decision : float
            Negative for an anomaly. It equals `decision_function` with `look_ahead=False`.
        """
        sample = x if type(x) is np.ndarray else align_features(x, self._feature_names)
        return -self._scorer.step(sample) - self._offset

    @property
    def channel_scores(self) -> FloatArray:
        """Each channel's last score, of shape `(n_features,)`. Higher is more normal."""
        return -np.array(self._scorer.compute_channel_scores())

    def reset(self) -> None:
        """Start a new series."""
        self._scorer = self._detector._create_scorer()

    def _to_state(self) -> dict[str, Any]:
        position, history, last_values, run_lengths, scores = self._scorer.get_state()
        return {
            "detector": self._detector,
            "position": position,
            "history": np.array(history, np.float32),
            "last_values": np.array(last_values, np.float64),
            "run_lengths": np.array(run_lengths, np.uint64),
            "scores": np.array(scores, np.float32),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        stream = cls(state["detector"])
        position = validate_integer("position", state["position"], min_value=0)
        history, last_values, run_lengths, scores = (
            state[key].tolist() for key in ("history", "last_values", "run_lengths", "scores")
        )
        stream._scorer.set_state((position, history, last_values, run_lengths, scores))
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        # The native scorer is not picklable.
        return self._from_state, (self._to_state(),)
