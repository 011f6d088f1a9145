"""Cross-fitting: each half of the training data trains maps, and calibrates those of the other."""

import warnings
from typing import NamedTuple

import numpy as np

from sensorimotor import _engine
from sensorimotor._engine import (
    ChannelModel,
    InputBatch,
    Lattice,
    Map,
    SamplingOptions,
    ScoredWindow,
    TrainingSchedule,
)
from sensorimotor._utils.validation import BoolArray, FloatArray
from sensorimotor.maps.anomaly._scoring import get_max_span
from sensorimotor.maps.anomaly._windows import (
    MAX_WINDOW,
    MIN_WINDOW,
    RELATION_SIGNALS,
    choose_window_length,
    create_windows,
)

_LEARNING_RATE = (0.5, 0.1)
_SIGMA = (1.0, 0.2)
_STEPS_PER_UNIT = 12
# Few training vectors need neither the full lattice nor a second epoch.
_MIN_VECTORS_PER_UNIT = 4
_MAPPED_SIGNALS = ("value", "roughness")
_MAX_SAMPLED_WINDOWS = 4096
# Longer training data is sampled in segments, which bounds the time and memory of a fit.
_MAX_TRAINING_VALUES = 1 << 22
_MIN_TRAINING_STEPS, _MAX_TRAINING_STEPS = 1 << 15, 1 << 19
_SEGMENT_LENGTH = 4 * MAX_WINDOW
_MAX_FOLD_BLOCK_PAIRS = 4
_TAIL_FRACTION = 0.005
_N_PEAK_BLOCKS = 8
# The minimum score scales, in standard deviations of the channel and in repeated steps.
_MIN_DISTANCE_SCALE = 0.01
_MIN_RUN_SCALE = 2.0
# A short series holds few independent windows, so their peak understates later ones.
_MEDIAN_SCALE_FRACTION = 0.25
# A broken relation may show in one window, whereas a fault in a channel shows in several.
_RELATION_WEIGHT = 2
_RIDGE_PENALTY = 1e-4


class TrainedModel(NamedTuple):
    """The result of `train_model`."""

    channel_model: ChannelModel
    windows: list[ScoredWindow]
    window_lengths: list[int]
    # Shape (n_windows, n_steps): each training step's scores from maps that did not train on it.
    held_out_scores: FloatArray
    is_observed: BoolArray


def estimate_peak(values: FloatArray) -> float:
    """Return a typical maximum of `values`, robust to anomalies in two of eight blocks."""
    n_blocks = min(_N_PEAK_BLOCKS, len(values))
    maxima = np.maximum.reduceat(values, np.arange(n_blocks) * len(values) // n_blocks)
    return float(np.sort(maxima)[(3 * n_blocks - 1) // 4])


def train_model(
    sequences: list[FloatArray], window: int | None, lattice: Lattice, rng: np.random.Generator
) -> TrainedModel:
    """Train and calibrate the windows of every channel. `window=None` chooses their lengths."""
    n_channels = sequences[0].shape[1]
    max_length = _get_max_window_length(sequences, window)
    sequences = _sample_segments(sequences, rng)
    values = np.concatenate(sequences, dtype=np.float64)
    means, stds, bounds = _estimate_scales(values)
    window_lengths = [
        window or choose_window_length(z_scores, max_length)
        for z_scores in (values.clip(*bounds) - means).T / stds[:, None]
    ]
    windows = [
        channel_window
        for channel, length in enumerate(window_lengths)
        for channel_window in create_windows(channel, length, has_relations=n_channels > 1)
        # Any run of a constant channel is normal.
        if channel_window.signal != "run_length" or bounds[0, channel] < bounds[1, channel]
    ]
    span = get_max_span(windows)
    if len(sequences) > 1:
        # A gap keeps each window within one sequence.
        gap = np.full((span, n_channels), np.nan)
        values = np.concatenate([part for sequence in sequences for part in (gap, sequence)][1:])
    z_scores = (values.clip(*bounds) - means) / stds
    is_observed = ~np.isnan(values).all(axis=1)
    is_first_fold = _assign_folds(is_observed, span)
    folds = [is_first_fold, ~is_first_fold]

    fold_values = [np.where(fold[:, None], values, np.nan) for fold in folds]
    scaling = ChannelModel(means, stds)
    fold_models = [_fit_relations(scaling, z_scores[fold], lattice, rng) for fold in folds]
    fold_windows = [_train_maps(scaling, windows, part, lattice, rng) for part in fold_values]
    first_distances, second_distances = (
        _engine.WindowScorer(model, trained).compute_scores(held_out)
        for model, trained, held_out in zip(
            fold_models[::-1], fold_windows[::-1], fold_values, strict=True
        )
    )
    distances = np.where(is_first_fold, first_distances, second_distances)

    calibrated, scores = [], []
    for first, second, row in zip(*fold_windows, distances, strict=True):
        is_untrained = first.weights is None or second.weights is None
        if (is_untrained and first.signal in _MAPPED_SIGNALS) or np.isnan(row).all():
            continue
        merged = _calibrate_window(first, row[~np.isnan(row)])
        calibrated.append(merged._replace(weights=_stack_codebooks(first.weights, second.weights)))
        scores.append(np.maximum(row - merged.offset, 0) / merged.scale)
    mapped_channels = {window.channel for window in calibrated if window.weights is not None}
    if unmapped_channels := set(range(n_channels)) - mapped_channels:
        raise ValueError(
            f"X has too many missing values in feature {min(unmapped_channels)}: "
            "each half of the training data needs a window without a gap"
        )
    channel_model = scaling._replace(
        residual_matrix=_fit_residual_matrix(z_scores),
        joint_weights=_stack_codebooks(*(model.joint_weights for model in fold_models)),
    )
    return TrainedModel(channel_model, calibrated, window_lengths, np.array(scores), is_observed)


def _get_max_window_length(sequences: list[FloatArray], window: int | None) -> int:
    """Return the longest window that `sequences` can train, which must be at least `window`."""
    lengths = np.sort([len(sequence) for sequence in sequences])
    n_steps = int(lengths.sum())
    # The length of the sequence that holds the median step.
    typical_length = int(lengths[np.searchsorted(lengths.cumsum(), n_steps / 2)])
    max_length, min_length = min(n_steps // 4, typical_length // 2), window or 2
    if max_length < min_length:
        raise ValueError(
            f"a window of {min_length} steps needs {4 * min_length} training steps, in sequences "
            f"of at least {2 * min_length}, but X has {n_steps} samples in sequences of "
            f"{typical_length}. Its shape must be (steps, features)"
        )
    if max_length < MIN_WINDOW:
        warnings.warn(
            f"X is too short for reliable scores: {n_steps} steps in sequences of "
            f"{typical_length}. Its shape must be (steps, features)",
            stacklevel=5,
        )
    return max_length


def _sample_segments(sequences: list[FloatArray], rng: np.random.Generator) -> list[FloatArray]:
    """Return `sequences`, or if they are too long, segments that are spread evenly over them."""
    n_steps = sum(map(len, sequences))
    max_steps = _MAX_TRAINING_VALUES // sequences[0].shape[1]
    max_steps = min(max(max_steps, _MIN_TRAINING_STEPS), _MAX_TRAINING_STEPS)
    if n_steps <= max_steps:
        return sequences
    segments = [
        segment
        for sequence in sequences
        for segment in np.array_split(sequence, max(1, len(sequence) // _SEGMENT_LENGTH))
    ]
    # One random segment per stratum: a fixed stride could alias with a cycle in the data.
    strata = np.array_split(np.arange(len(segments)), max(1, len(segments) * max_steps // n_steps))
    return [segments[rng.choice(stratum)] for stratum in strata]


def _estimate_scales(values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each channel's mean and standard deviation within bounds that exclude its outliers."""
    means, stds = np.empty((2, values.shape[1]))
    bounds = np.empty((2, values.shape[1]))
    for channel, column in enumerate(values.T):
        observed = np.sort(column[~np.isnan(column)])
        if not len(observed):
            raise ValueError(f"X must have an observed value in feature {channel}, got only NaN")
        n_tail = int(_TAIL_FRACTION * len(observed))
        if observed[n_tail] == observed[-1 - n_tail]:
            n_tail = 0
        bounds[:, channel] = low, high = observed[n_tail], observed[-1 - n_tail]
        if low == high:
            means[channel], stds[channel] = low, abs(low) or 1.0
        else:
            unit_values = (observed.clip(low, high) - low) / (high - low)
            means[channel] = low + (high - low) * unit_values.mean()
            stds[channel] = (high - low) * unit_values.std()
    return means, stds, bounds


def _assign_folds(is_observed: BoolArray, span: int) -> BoolArray:
    """Return the mask of the first fold. Blocks alternate, so that both folds see each regime."""
    ranks = np.cumsum(is_observed) - 1
    n_observed = int(ranks[-1]) + 1
    n_blocks = 2 * min(max(n_observed // (8 * span), 1), _MAX_FOLD_BLOCK_PAIRS)
    return np.asarray(ranks * n_blocks // n_observed % 2 == 0)


def _fit_relations(
    scaling: ChannelModel, z_scores: FloatArray, lattice: Lattice, rng: np.random.Generator
) -> ChannelModel:
    if z_scores.shape[1] == 1:
        return scaling
    return scaling._replace(
        residual_matrix=_fit_residual_matrix(z_scores),
        joint_weights=_train_codebook(z_scores, lattice, rng),
    )


def _fit_residual_matrix(z_scores: FloatArray) -> FloatArray | None:
    """Return the matrix whose row `i` gives the error of predicting channel `i` from the others."""
    n_channels = z_scores.shape[1]
    if n_channels == 1:
        return None
    complete = z_scores[~np.isnan(z_scores).any(axis=1)]
    if len(complete) <= 2 * n_channels:
        return None
    moments = complete.T @ complete / len(complete)
    precision = np.linalg.inv(moments + _RIDGE_PENALTY * np.eye(n_channels))
    return np.ascontiguousarray(precision / np.diag(precision)[:, None], np.float32)


def _train_maps(
    scaling: ChannelModel,
    windows: list[ScoredWindow],
    values: FloatArray,
    lattice: Lattice,
    rng: np.random.Generator,
) -> list[ScoredWindow]:
    """Return `windows` with a codebook for each that has a map and a complete training vector."""
    is_selected = ~np.isnan(values).all(axis=1)
    is_selected &= rng.random(len(values)) * is_selected.sum() < _MAX_SAMPLED_WINDOWS
    vectors = _engine.WindowScorer(scaling, windows).collect_windows(values, is_selected)
    offsets = np.cumsum([window.taps for window in windows])
    columns = np.split(vectors.reshape(-1, offsets[-1]), offsets[:-1], axis=1)
    return [
        window._replace(weights=_train_codebook(rows, lattice, rng))
        if window.signal in _MAPPED_SIGNALS
        else window
        for window, rows in zip(windows, columns, strict=True)
    ]


def _train_codebook(
    rows: FloatArray, lattice: Lattice, rng: np.random.Generator
) -> FloatArray | None:
    """Train a SOM on the rows without NaN, and return its codebook, or None if there is no row."""
    rows = np.ascontiguousarray(rows[~np.isnan(rows).any(axis=1)], np.float32)
    if not len(rows):
        return None
    max_rows = -(-len(rows) // (_MIN_VECTORS_PER_UNIT * lattice.cols))
    lattice = lattice._replace(rows=min(lattice.rows, max_rows))
    n_units = lattice.rows * lattice.cols
    n_steps = min(_STEPS_PER_UNIT * n_units, len(rows))
    return _engine.train_online(
        Map(lattice, rows[rng.integers(len(rows), size=n_units)]),
        InputBatch("X", rows),
        TrainingSchedule(_LEARNING_RATE, _SIGMA, n_steps),
        SamplingOptions(0, n_steps, int(rng.integers(2**63))),
        None,
    )[0]


def _stack_codebooks(*codebooks: FloatArray | None) -> FloatArray | None:
    trained = [codebook for codebook in codebooks if codebook is not None]
    return np.concatenate(trained) if trained else None


def _calibrate_window(window: ScoredWindow, distances: FloatArray) -> ScoredWindow:
    """Map the median of the held-out `distances` to a score of 0, and scale by their peak."""
    peak = estimate_peak(distances)
    if window.signal == "run_length":
        return window._replace(scale=peak + _MIN_RUN_SCALE)
    median = float(np.partition(distances, len(distances) // 2)[len(distances) // 2])
    scale = max(peak - median, 0) + _MEDIAN_SCALE_FRACTION * median + _MIN_DISTANCE_SCALE
    weight = _RELATION_WEIGHT if window.signal in RELATION_SIGNALS else 1
    return window._replace(offset=median, scale=scale / weight)
