"""Feature extraction for `MergeSOMClassifier` and `MergeSOMRegressor`.

A view is a sliding window and a small Merge SOM trained on that window's vectors. Pickles of
versions 1 and 2 refer to `View` in this module.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Lattice, Map, SamplingOptions, TrainingSchedule, Window
from sensorimotor._utils.validation import FloatArray, IndexArray

_ALPHA = 0.2
_BETAS = (0.3, 0.7)
_LEARNING_RATE = (0.3, 0.02)
_SIGMA = (1.5, 0.4)
_STEPS_PER_UNIT = 20
# Short training segments let a short fit sample many sequences.
_SEGMENT_LENGTH = 32

_TAP_COUNTS = (9, 13, 17)
_MAX_CHANNELS = 3
_MAX_LEVEL_WINDOW_SIZE = 24
# The stride as a fraction of the tap spacing. A smaller one gives near-duplicate windows.
_HOP_FRACTION = 2 / 3
# The offset of the normalization divisor, as a fraction of the mean RMS. It keeps the noise of a
# constant interval from being amplified.
_RMS_FLOOR_FRACTION = 0.03


class _Preprocessing(NamedTuple):
    """The operations applied to each window, in order."""

    difference: bool = False
    center: bool = False
    normalize: bool = False


_SLOPE = _Preprocessing(difference=True, normalize=True)
_SHAPE = _Preprocessing(center=True, normalize=True)
_DEVIATION = _Preprocessing(center=True)
_LEVEL = _Preprocessing()
_DIFFERENCE = _Preprocessing(difference=True)
_CURVATURE = _Preprocessing(difference=True, center=True, normalize=True)
_PREPROCESSING_CYCLE = (_SLOPE, _SHAPE, _DIFFERENCE, _LEVEL, _SLOPE, _DEVIATION, _CURVATURE, _LEVEL)


class View(NamedTuple):
    """A sliding window and the Merge SOM that quantizes its vectors."""

    window: Window
    map: Map
    # Shape (n_units,): a contrast of each unit on the training data. A model that was saved without
    # them has no contrast features.
    thresholds: FloatArray | None = None

    @property
    def n_features(self) -> int:
        return len(self.map.weights) * (2 if self.thresholds is None else 4)

    def to_state(self) -> dict[str, Any]:
        """Return this view as an item of "maps" in a saved file."""
        window, map, lattice = self.window, self.map, self.map.lattice
        return {
            "channels": window.channels,
            "taps": window.taps,
            "spacing": window.spacing,
            "hop": window.hop,
            "slopes": window.slopes,
            "centred": window.centred,
            "floor": window.floor,
            "lattice": {
                "rows": lattice.rows,
                "cols": lattice.cols,
                "topology": lattice.topology,
                "periodic": lattice.periodic,
            },
            "weights": map.weights,
            "context_weights": map.context_weights,
            "alpha": map.alpha,
            "beta": map.beta,
            "thresholds": self.thresholds,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Invert `to_state`."""
        window_keys = ("channels", "taps", "spacing", "hop", "slopes", "centred", "floor")
        lattice_keys = ("rows", "cols", "topology", "periodic")
        map_keys = ("weights", "context_weights", "alpha", "beta")
        window = Window(*(state[key] for key in window_keys))
        lattice = Lattice(*(state["lattice"][key] for key in lattice_keys))
        map = Map(lattice, *(state[key] for key in map_keys))
        return cls(window, map, state.get("thresholds"))


def extract_map_features(views: list[View], batch: InputBatch, n_threads: int) -> FloatArray:
    """Return the features of each view in turn, with a row per sequence.

    A view's features have shape `(4, n_units)`: each unit's minimum distance to the windows, the
    square root of the fraction of windows whose BMU it is, its maximum contrast, and the fraction
    of its contrasts above its threshold. A contrast is the dot product of a window with the
    difference from the unit to the next. Views without thresholds have only the first two.
    """
    if views[0].thresholds is None:
        return np.hstack([_summarize_distances(view, batch, n_threads) for view in views])
    parameters = [
        (window, map.weights, map.context_weights, map.alpha, map.beta, thresholds)
        for window, map, thresholds in views
    ]
    return _engine.pool_map_responses(parameters, batch, n_threads)


def _summarize_distances(view: View, batch: InputBatch, n_threads: int) -> FloatArray:
    windows = _extract_windows(view.window, batch)
    summaries = _engine.run_inference("summaries", view.map, windows, n_threads)
    window_counts = np.diff(get_sequence_offsets(windows)).astype(np.float32)
    summaries[:, len(view.map.weights) :] /= window_counts[:, None]
    return np.asarray(np.sqrt(summaries))


def get_sequence_offsets(batch: InputBatch) -> NDArray[np.uintp]:
    """Return the offsets, of shape `(n_sequences + 1,)`, of a batch that holds sequences."""
    assert batch.sequence_offsets is not None
    return batch.sequence_offsets


def select_sequences(batch: InputBatch, indices: IndexArray) -> InputBatch:
    """Return a copy of the sequences `indices` of `batch`, in that order."""
    offsets = get_sequence_offsets(batch)
    starts = offsets[indices].astype(np.int64)
    lengths = offsets[indices + 1].astype(np.int64) - starts
    stops = np.cumsum(lengths)
    # For each output row, its index in `batch` minus its index in the output.
    shifts = np.repeat(starts - stops + lengths, lengths)
    values = batch.values.take(shifts + np.arange(len(shifts)), axis=0)
    return InputBatch(batch.name, values, np.append(0, stops).astype(np.uintp))


def sample_sequences(batch: InputBatch, min_steps: int, rng: np.random.Generator) -> IndexArray:
    """Draw distinct indices until their sequences total `min_steps`, or all are drawn."""
    lengths = np.diff(get_sequence_offsets(batch))
    order = rng.permutation(len(lengths))
    return order[: np.searchsorted(lengths[order].cumsum(), min_steps) + 1]


def fit_views(
    batch: InputBatch,
    lattice: Lattice,
    n_views: int,
    informative_channels: list[int],
    rng: np.random.Generator,
) -> list[View]:
    """Train `n_views` views of increasing tap spacing on standardized float32 sequences.

    If there are `informative_channels`, three of every four views read only those.
    """
    median_length = int(np.median(np.diff(get_sequence_offsets(batch))))
    all_channels = list(range(batch.values.shape[1]))
    n_steps = _STEPS_PER_UNIT * lattice.rows * lattice.cols
    views = []
    for index in range(n_views):
        preprocessing = _PREPROCESSING_CYCLE[index % len(_PREPROCESSING_CYCLE)]
        channels = all_channels if index % 4 == 3 else informative_channels or all_channels
        window = _choose_window(preprocessing, index, n_views, median_length, channels, rng)
        indices = sample_sequences(batch, max(n_steps * window.hop, 16 * median_length), rng)
        windows = _extract_windows(window, select_sequences(batch, indices))
        if preprocessing.normalize:
            window = window._replace(floor=_normalize_in_place(windows.values))
        map = _train_map(windows, lattice, n_steps, rng)
        samples = windows.values[rng.integers(len(windows.values), size=len(map.weights))]
        directions = np.diff(map.weights, axis=0, append=np.float32(0))
        views.append(View(window, map, np.vecdot(samples, directions)))
    return views


def _choose_window(
    preprocessing: _Preprocessing,
    index: int,
    n_views: int,
    sequence_length: int,
    channels: list[int],
    rng: np.random.Generator,
) -> Window:
    """Return the window of view `index`.

    The tap spacing grows geometrically with `index`, from 1 to the spacing at which the window
    spans `sequence_length`.
    """
    n_taps = min(_TAP_COUNTS[index % len(_TAP_COUNTS)], max(3, sequence_length // 2))
    max_spacing = max(1, (sequence_length - 1) / (n_taps - 1))
    spacing = round(max_spacing ** ((index + 0.5) / n_views))
    if preprocessing == _LEVEL:
        n_taps = max(1, min(n_taps, _MAX_LEVEL_WINDOW_SIZE // len(channels)))
    else:
        channels = rng.permutation(channels)[: rng.integers(_MAX_CHANNELS) + 1].tolist()
    return Window(
        channels=channels,
        taps=n_taps - preprocessing.difference,
        spacing=spacing,
        hop=max(1, round(_HOP_FRACTION * spacing)),
        slopes=preprocessing.difference,
        centred=preprocessing.center,
        floor=None,
    )


def _extract_windows(window: Window, batch: InputBatch) -> InputBatch:
    """Return a batch with the same sequences, whose steps are the window vectors."""
    offsets = get_sequence_offsets(batch)
    window_offsets = np.zeros_like(offsets)
    np.cumsum((np.diff(offsets) - 1) // window.hop + 1, out=window_offsets[1:])
    return InputBatch(batch.name, _engine.extract_windows(window, batch), window_offsets)


def _normalize_in_place(vectors: FloatArray) -> float:
    """Divide each row by its RMS plus a floor estimated from all rows, and return the floor."""
    rms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors) / vectors.shape[1])
    floor = max(_RMS_FLOOR_FRACTION * float(rms.mean()), 1e-6)
    vectors /= (rms + np.float32(floor))[:, None]
    return floor


def _train_map(
    windows: InputBatch, lattice: Lattice, n_steps: int, rng: np.random.Generator
) -> Map:
    """Train a Merge SOM for `n_steps` on shuffled segments of the sequences in `windows`."""
    n_windows = len(windows.values)
    segment_starts = np.arange(0, n_windows, _SEGMENT_LENGTH, dtype=np.uintp)
    segment_offsets = np.union1d(get_sequence_offsets(windows), segment_starts)
    weights = windows.values[rng.integers(n_windows, size=lattice.rows * lattice.cols)]
    map = Map(lattice, weights, np.zeros_like(weights), _ALPHA, _BETAS[rng.integers(len(_BETAS))])
    weights, context_weights, _ = _engine.train_online(
        map,
        windows._replace(sequence_offsets=segment_offsets),
        TrainingSchedule(_LEARNING_RATE, _SIGMA, n_steps),
        SamplingOptions(0, n_steps, int(rng.integers(2**63))),
        None,
    )
    return map._replace(weights=weights, context_weights=context_weights)
