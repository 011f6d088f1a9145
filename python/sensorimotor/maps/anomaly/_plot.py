"""The figure of `SOMAnomalyDetector.plot`."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensorimotor._utils.validation import FloatArray
from sensorimotor.maps.anomaly._events import AnomalyEvent
from sensorimotor.reports.palette import escape_label

_MAX_CHANNELS = 8
_MAX_POINTS = 4000
_EVENT_COLOR = "tab:red"


def plot_events(
    values: FloatArray,
    severities: FloatArray,
    events: list[AnomalyEvent],
    channel_names: Sequence[Any],
) -> Figure:
    """Plot a panel per channel above the anomaly score, and shade the events."""
    ranked_events = sorted(events, key=lambda event: -event.severity)
    responsible = [name for event in ranked_events for name in event.channels]
    shown_names = list(dict.fromkeys([*responsible, *channel_names]))[:_MAX_CHANNELS]
    channels = sorted(map(channel_names.index, shown_names))
    figure, axes = plt.subplots(
        len(channels) + 1, sharex=True, figsize=(9, 2 + 1.3 * len(channels)), layout="constrained"
    )
    for ax, channel in zip(axes, channels, strict=False):
        name = channel_names[channel]
        _plot_series(ax, values[:, channel], [event for event in events if name in event.channels])
        ax.set_ylabel(escape_label(name) if isinstance(name, str) else f"channel {name}")
    _plot_series(axes[-1], severities, events)
    axes[-1].axhline(1, color="0.3", linestyle="--", linewidth=1)
    axes[-1].set_yscale("symlog", linthresh=1)
    axes[-1].set(
        xlabel="step", ylabel="score / threshold", ylim=(0, 1.5 * severities.max(initial=1))
    )
    figure.align_ylabels()
    return figure


def _plot_series(ax: Axes, values: FloatArray, events: list[AnomalyEvent]) -> None:
    steps = np.arange(0, len(values), max(1, len(values) // _MAX_POINTS))
    # Each bin's extremes keep a one-step spike visible in a long series.
    extremes = np.column_stack([np.fmin.reduceat(values, steps), np.fmax.reduceat(values, steps)])
    ax.plot(steps.repeat(2), extremes.ravel(), linewidth=0.8)
    intervals = [(event.start - 0.5, event.stop - event.start) for event in events]
    ax.broken_barh(
        intervals, (0, 1), transform=ax.get_xaxis_transform(), color=_EVENT_COLOR, alpha=0.25
    )
    ax.margins(x=0)
