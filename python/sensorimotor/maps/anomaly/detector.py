"""The scikit-learn estimator for anomaly detection in time series."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sensorimotor import _engine
from sensorimotor._engine import ChannelModel, Lattice, ScoredWindow
from sensorimotor._utils.validation import (
    FloatArray,
    IndexArray,
    RandomStateLike,
    create_rng,
    validate_bool,
    validate_finite_array,
    validate_integer,
    validate_number,
    validate_shape,
)
from sensorimotor.maps._data import (
    Dataset,
    create_sequence_dataset,
    is_sequence_collection,
    materialize_iterator,
)
from sensorimotor.maps._estimator import SaveableEstimator, read_snapshot, update_atomically
from sensorimotor.maps.anomaly._events import AnomalyEvent, extract_events
from sensorimotor.maps.anomaly._scoring import (
    get_max_span,
    iter_channel_scores,
    reduce_channels,
    sum_window_scores,
)
from sensorimotor.maps.anomaly._stream import AnomalyStream
from sensorimotor.maps.anomaly._training import estimate_peak, train_model
from sensorimotor.maps.anomaly._windows import MAX_WINDOW, MIN_WINDOW

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CHANNELS = 1000
# A window scores about 1 at its own held-out peak, so a lower threshold would be noise.
_MIN_PEAK = 1.0
_MIN_THRESHOLD = 1e-3
# The saved keys, in the order of the fields of ChannelModel and ScoredWindow.
_CHANNEL_KEYS = ("means", "stds", "residual_matrix", "joint_weights")
_WINDOW_KEYS = (
    *("signal", "channel", "taps", "spacing", "hop", "subtract_mean"),
    *("weights", "offset", "scale"),
)


class SOMAnomalyDetector(OutlierMixin, SaveableEstimator):
    """An anomaly detector for time series, trained on mostly healthy data.

    Small SOMs learn each channel's sliding windows at three lengths. A step's anomaly score sums
    the distances from its windows to their best matching units, and terms for frozen values and
    for the relations between channels. Held-out training data calibrates each term and the
    threshold. The input needs no scaling, and NaN is a missing value.

    `X` is one series of shape `(n_steps, n_features)`, or several in a list or a 3-D array.
    Results have one value per step, in the same container. Rows must be in time order.

    Parameters
    ----------
    window : int, optional
        The longest window, from 8 to 4096 steps. By default it is each channel's period, at least
        100 steps and at most a quarter of the training data.
    shape : (int, int)
        The rows and columns of each map. Larger maps represent more varied normal behavior.
        A map with fewer than four training windows per unit has fewer rows.
    margin : float
        The threshold, as a multiple of the typical peak score of held-out training data. A lower
        one finds more events and raises more false alarms.
    contamination : "auto" or float
        A number in (0, 0.5] replaces `margin`: the threshold is then the score that this fraction
        of the held-out steps exceeds.
    look_ahead : bool
        Whether a step's score averages all windows that contain it, and so depends on up to
        `max(window_)` later steps. If False, scores equal those of `stream`.
    random_state : int, Generator or RandomState, optional
        The seed for initialization and shuffling.

    Attributes
    ----------
    window_ : ndarray of shape (n_features,)
        The longest window of each channel, in steps.
    offset_ : float
        `decision_function` is `score_samples` minus `offset_`.
    stream_offset_ : float
        The offset of a stream, which is calibrated without look-ahead.

    Examples
    --------
    >>> import numpy as np
    >>> series = np.sin(np.arange(3000) / 5)[:, None]
    >>> detector = SOMAnomalyDetector(random_state=0).fit(series[:2000])
    >>> series[2500] = 3
    >>> [event.peak for event in detector.find_events(series)]
    [2500]
    """

    _SAVED_PARAMS = ("contamination", "look_ahead", "margin", "random_state", "shape", "window")

    window_: IndexArray
    offset_: float
    stream_offset_: float

    _channel_model: ChannelModel
    _windows: list[ScoredWindow]
    # The value of look_ahead for which offset_ was calibrated.
    _has_look_ahead: bool

    def __init__(
        self,
        window: int | None = None,
        *,
        shape: tuple[int, int] = (8, 8),
        margin: float = 2.0,
        contamination: float | str = "auto",
        look_ahead: bool = True,
        random_state: RandomStateLike = None,
    ) -> None:
        self.window = window
        self.shape = shape
        self.margin = margin
        self.contamination = contamination
        self.look_ahead = look_ahead
        self.random_state = random_state

    @update_atomically
    def fit(self, X: Any, y: None = None) -> Self:
        """Choose the windows, train the maps and calibrate the threshold.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_features), or list of array-like
            Mostly healthy data. It should cover every normal regime twice.
        y : None
            Ignored.
        """
        window = self.window
        if window is not None:
            window = validate_integer("window", window, MIN_WINDOW, MAX_WINDOW)
        self._has_look_ahead = validate_bool("look_ahead", self.look_ahead)
        self._validate_threshold_params()
        dataset = create_sequence_dataset(X, allow_missing=True)
        self._record_features(dataset)
        validate_integer("the number of features of X", dataset.n_features, 1, _MAX_CHANNELS)
        lattice = Lattice(*validate_shape(self.shape))
        # Apply the engine's size limit to all codebooks together.
        _engine.validate_lattice(lattice, 256 * dataset.n_features)

        model = train_model(
            _load_sequences(dataset), window, lattice, create_rng(self.random_state)
        )
        self._channel_model, self._windows = model.channel_model, model.windows
        self.window_ = np.array(model.window_lengths, np.int64)

        def calibrate_offset(look_ahead: bool) -> float:
            channel_scores = sum_window_scores(model.windows, model.held_out_scores, look_ahead)
            return -self._compute_threshold(reduce_channels(channel_scores)[model.is_observed])

        self.offset_ = calibrate_offset(self._has_look_ahead)
        self.stream_offset_ = calibrate_offset(look_ahead=False)
        return self

    @read_snapshot
    def score_samples(self, X: Any) -> Any:
        """Score each step. Scores are at most 0, and higher is more normal.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_features), or list of array-like

        Returns
        -------
        scores : ndarray of shape (n_steps,), or list of ndarray
        """
        dataset = self._prepare_dataset(X)
        return dataset.restore_shape(self._compute_scores(dataset))

    @read_snapshot
    def decision_function(self, X: Any) -> Any:
        """Return `score_samples(X) - offset_`, which is negative for an anomaly."""
        dataset = self._prepare_dataset(X)
        return dataset.restore_shape(self._compute_scores(dataset) - self.offset_)

    @read_snapshot
    def predict(self, X: Any) -> Any:
        """Return -1 for each anomalous step of `X`, and 1 for each normal one."""
        dataset = self._prepare_dataset(X)
        return dataset.restore_shape(np.where(self._compute_scores(dataset) < self.offset_, -1, 1))

    def fit_predict(self, X: Any, y: None = None, **kwargs: Any) -> Any:
        """Call `fit` and `predict` on `X`. The maps may learn its anomalies, and miss them."""
        X = materialize_iterator(X)
        return self.fit(X, **kwargs).predict(X)

    @read_snapshot
    def find_events(self, X: Any) -> Any:
        """Find the anomalous intervals. Those less than half a window apart are joined.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_features), or list of array-like

        Returns
        -------
        events : list of AnomalyEvent, or a list of them for each series
            In time order.
        """
        X = materialize_iterator(X)
        sequences = _load_sequences(self._prepare_dataset(X))
        events = [self._extract_events(self._score_channels(sequence)) for sequence in sequences]
        return events if is_sequence_collection(X) else events[0]

    @read_snapshot
    def plot(self, X: Any) -> "Figure":  # noqa: UP037 (inspect.signature would evaluate it)
        """Plot one series above its anomaly score, with events shaded in the responsible channels.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_features)
            At most eight channels are drawn, chosen by the severity of their events.

        Returns
        -------
        figure : matplotlib.figure.Figure
        """
        from sensorimotor.maps.anomaly._plot import plot_events

        sequences = _load_sequences(self._prepare_dataset(X))
        if len(sequences) != 1:
            raise ValueError(f"X must be one series, got {len(sequences)}")
        channel_scores = self._score_channels(sequences[0])
        severities = reduce_channels(channel_scores) / -self.offset_
        events = self._extract_events(channel_scores)
        return plot_events(sequences[0], severities, events, self._get_channel_names())

    def stream(self) -> AnomalyStream:
        """Return a stream that scores a live series step by step, with no look-ahead."""
        check_is_fitted(self)
        return AnomalyStream(self)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _validate_threshold_params(self) -> None:
        if not 0 < validate_number("margin", self.margin) < np.inf:
            raise ValueError(f"margin must be positive and finite, got {self.margin}")
        value = self.contamination
        if value != "auto" and (
            isinstance(value, str) or not 0 < validate_number("contamination", value) <= 0.5
        ):
            raise ValueError(f"contamination must be 'auto' or in (0, 0.5], got {value!r}")

    def _compute_threshold(self, held_out_scores: FloatArray) -> float:
        if isinstance(self.contamination, str):
            return float(self.margin * max(estimate_peak(held_out_scores), _MIN_PEAK))
        return max(float(np.quantile(held_out_scores, 1 - self.contamination)), _MIN_THRESHOLD)

    def _prepare_dataset(self, X: Any) -> Dataset:
        check_is_fitted(self)
        dataset = create_sequence_dataset(X, allow_missing=True)
        self._validate_features(dataset)
        return dataset

    def _create_scorer(self) -> _engine.WindowScorer:
        return _engine.WindowScorer(self._channel_model, self._windows)

    def _compute_scores(self, dataset: Dataset) -> FloatArray:
        """Return the scores of all steps of `dataset`, concatenated."""
        model = self._channel_model, self._windows
        return np.concatenate(
            [
                -reduce_channels(chunk)
                for sequence in _load_sequences(dataset)
                for chunk in iter_channel_scores(*model, sequence, self._has_look_ahead)
            ]
        )

    def _score_channels(self, sequence: FloatArray) -> FloatArray:
        model = self._channel_model, self._windows
        return np.concatenate([*iter_channel_scores(*model, sequence, self._has_look_ahead)], -1)

    def _extract_events(self, channel_scores: FloatArray) -> list[AnomalyEvent]:
        max_gap = get_max_span(self._windows) // 2
        return extract_events(channel_scores, -self.offset_, max_gap, self._get_channel_names())

    def _get_channel_names(self) -> list[Any]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _dump_fitted_state(self) -> dict[str, Any]:
        return {
            "channels": dict(zip(_CHANNEL_KEYS, self._channel_model, strict=True)),
            "windows": [dict(zip(_WINDOW_KEYS, window, strict=True)) for window in self._windows],
            "window_lengths": self.window_,
            "offsets": [self.offset_, self.stream_offset_],
            "has_look_ahead": self._has_look_ahead,
        }

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        self._channel_model = ChannelModel(*(state["channels"][key] for key in _CHANNEL_KEYS))
        self._windows = [
            ScoredWindow(*(window[key] for key in _WINDOW_KEYS)) for window in state["windows"]
        ]
        means = self._channel_model.means
        self.n_features_in_ = validate_integer("len(means)", len(means), 1, _MAX_CHANNELS)
        validate_finite_array("means", means, self.n_features_in_)
        self.window_ = state["window_lengths"].reshape(self.n_features_in_)
        self.offset_, self.stream_offset_ = validate_finite_array(
            "offsets", state["offsets"], 2
        ).tolist()
        self._has_look_ahead = validate_bool("has_look_ahead", state["has_look_ahead"])
        validate_integer("taps * spacing", get_max_span(self._windows), 1, MAX_WINDOW)
        if {window.channel for window in self._windows} != set(range(self.n_features_in_)):
            raise ValueError(f"windows must cover each of the {self.n_features_in_} channels")
        self._create_scorer()  # The engine validates the windows and the codebooks.


def _load_sequences(dataset: Dataset) -> list[FloatArray]:
    """Validate `dataset`, and return its series as views of shape `(n_steps, n_features)`."""
    batch = dataset.load_all()
    _engine.validate_batch(batch)
    assert batch.sequence_offsets is not None
    return [batch.values[start:stop] for start, stop in pairwise(batch.sequence_offsets.tolist())]
