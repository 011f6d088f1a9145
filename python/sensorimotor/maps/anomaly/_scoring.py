"""The reduction of window scores to a score per step and channel."""

from collections.abc import Iterator

import numpy as np

from sensorimotor import _engine
from sensorimotor._engine import ChannelModel, ScoredWindow
from sensorimotor._utils.validation import FloatArray
from sensorimotor.maps.anomaly._windows import RELATION_SIGNALS

_CHUNK_SCORES = 1 << 19


def get_max_span(windows: list[ScoredWindow]) -> int:
    """Return the number of steps in the longest window."""
    return max(window.taps * window.spacing for window in windows)


def iter_channel_scores(
    model: ChannelModel, windows: list[ScoredWindow], sequence: FloatArray, look_ahead: bool
) -> Iterator[FloatArray]:
    """Yield the result of `sum_window_scores` for consecutive chunks of `sequence`."""
    scorer = _engine.WindowScorer(model, windows)
    n_ahead = get_max_span(windows) if look_ahead else 0
    chunk_length = max(_CHUNK_SCORES // len(windows), 4 * n_ahead, 1)
    pending = np.empty((len(windows), 0), np.float32)
    for start in range(0, len(sequence), chunk_length):
        values = sequence[start + pending.shape[1] : start + chunk_length + n_ahead]
        new_scores = scorer.compute_scores(np.require(values, np.float64, ["C", "A"]))
        scores = np.hstack([pending, new_scores])
        yield sum_window_scores(windows, scores, look_ahead)[..., :chunk_length]
        pending = scores[:, chunk_length:]


def sum_window_scores(
    windows: list[ScoredWindow], scores: FloatArray, look_ahead: bool
) -> FloatArray:
    """Reduce causal `scores` `(n_windows, n_steps)` to the shape `(2, n_channels, n_steps)`.

    Item 0 sums the windows of the channel alone, and item 1 those of its relations to the others.
    """
    n_channels = max(window.channel for window in windows) + 1
    sums = np.zeros((2, n_channels, scores.shape[1]), np.float32)
    max_span = get_max_span(windows)
    for window, row in zip(windows, scores, strict=True):
        if not look_ahead:
            step_scores = np.fmax(row, 0)
        elif window.signal == "run_length":
            step_scores = _backfill_runs(np.fmax(row, 0), max_span)
        else:
            step_scores = _average_covering_windows(row, window.taps * window.spacing)
        sums[int(window.signal in RELATION_SIGNALS), window.channel] += step_scores
    return sums


def reduce_channels(channel_scores: FloatArray) -> FloatArray:
    """Return each step's anomaly score: that of its most anomalous channel."""
    return np.asarray((channel_scores[0] + channel_scores[1]).max(axis=0), np.float64)


def _average_covering_windows(scores: FloatArray, span: int) -> FloatArray:
    """Return the mean of `scores[t : t + span]` for each `t`, ignoring NaN, or else 0."""
    n_steps = len(scores)
    totals = np.zeros((2, n_steps + span))
    totals[0, 1 : n_steps + 1], totals[1, 1 : n_steps + 1] = np.fmax(scores, 0), ~np.isnan(scores)
    totals.cumsum(axis=1, out=totals)
    sums, counts = totals[:, span:] - totals[:, :n_steps]
    return np.asarray(sums / np.maximum(counts, 1))


def _backfill_runs(scores: FloatArray, max_steps: int) -> FloatArray:
    """Give each step of a run the score at its end, or `max_steps` later if that is sooner."""
    steps = np.arange(len(scores))
    is_run_end = np.append(scores[1:] == 0, True)
    run_ends = np.minimum.accumulate(np.where(is_run_end, steps, len(scores))[::-1])[::-1]
    return np.asarray(scores[np.minimum(run_ends, steps + max_steps)])
