"""Anomalous intervals, and the channels that cause them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.maps.anomaly._scoring import reduce_channels

# A channel is responsible if its peak is at least this fraction of the highest channel's.
_MIN_PEAK_FRACTION = 0.5


class AnomalyEvent(NamedTuple):
    """An anomalous interval `X[start:stop]`.

    Attributes
    ----------
    start, stop : int
        The first anomalous step, and the step after the last.
    peak : int
        The most anomalous step.
    severity : float
        The anomaly score at `peak`, as a multiple of the threshold. It is above 1.
    channels : tuple
        The responsible channels, most anomalous first. They are column names if `fit` had them,
        and otherwise indices.
    """

    start: int
    stop: int
    peak: int
    severity: float
    channels: tuple[Any, ...]


def extract_events(
    channel_scores: FloatArray, threshold: float, max_gap: int, channel_names: Sequence[Any]
) -> list[AnomalyEvent]:
    """Return the intervals above `threshold`, joining those at most `max_gap` steps apart."""
    scores = reduce_channels(channel_scores)
    steps = np.flatnonzero(scores > threshold)
    if not len(steps):
        return []
    events = []
    for group in np.split(steps, np.flatnonzero(np.diff(steps) > max_gap + 1) + 1):
        start, stop = int(group[0]), int(group[-1]) + 1
        peak = start + int(scores[start:stop].argmax())
        channels = _find_responsible_channels(channel_scores[..., start:stop], threshold)
        names = tuple(channel_names[channel] for channel in channels)
        events.append(AnomalyEvent(start, stop, peak, float(scores[peak] / threshold), names))
    return events


def _find_responsible_channels(channel_scores: FloatArray, threshold: float) -> list[int]:
    # A fault in one channel also breaks the relations of its healthy neighbors, so relations
    # count only if no channel is anomalous by itself.
    peaks = channel_scores[0].max(axis=1)
    if peaks.max() <= threshold:
        peaks = channel_scores.sum(axis=0).max(axis=1)
    order = np.argsort(-peaks, kind="stable")
    return [int(channel) for channel in order[peaks[order] >= _MIN_PEAK_FRACTION * peaks.max()]]
