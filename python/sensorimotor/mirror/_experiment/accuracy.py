"""Plots of recognition: the confusion matrix, and accuracy against the frames seen."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from sensorimotor.reports import palette

_CURVE_LABELS = {
    "model": "this model",
    "no_context": "no context",
    "nearest_neighbour": "nearest neighbour",
}
_MAX_ANNOTATED_CLASSES = 30


def plot_confusion_matrix(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> Figure:
    """Plot `counts`, of shape `(n_classes, n_classes + 1)`, as percentages of each row."""
    totals = np.sum(counts, axis=1, keepdims=True)
    percents = 100 * np.array(counts) / totals.clip(1)
    labels = palette.format_category_labels(classes)
    margin_in = 0.9 + 0.075 * max(map(len, [*labels, "unknown"]))
    side_in = np.clip(0.45 * len(classes), 2, 7)
    figure = Figure(figsize=(side_in + margin_in + 0.5, side_in + margin_in), layout="constrained")
    axes = figure.subplots()
    axes.imshow(percents, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    axes.set(xlabel="predicted", ylabel="actual")
    if len(classes) > _MAX_ANNOTATED_CLASSES:
        return figure
    font_size = 10 if len(classes) <= 15 else 7.5
    axes.set_xticks(range(len(labels) + 1), [*labels, "unknown"], rotation=90, size=font_size)
    axes.set_yticks(range(len(labels)), labels, size=font_size)
    axes.axvline(len(labels) - 0.5, color=palette.GREY, linewidth=1)
    for row, column in np.argwhere(percents):
        percent = percents[row, column]
        text = f"{percent:.0f}" if percent >= 1 else "<1"
        color = "white" if percent > 55 else "black"
        axes.text(column, row, text, ha="center", va="center", size=font_size, color=color)
    return figure


def plot_accuracy_curves(curves: Mapping[str, Sequence[float]], chance: float) -> Figure:
    """Plot each classifier's accuracy against `curves["frames"]`."""
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for index, (key, label) in enumerate(_CURVE_LABELS.items()):
        color, marker = palette.get_color(index), palette.get_marker(index)
        axes.plot(curves["frames"], curves[key], marker=marker, ms=4, color=color, label=label)
    axes.axhline(chance, color=palette.GREY, linestyle="--", label="chance")
    axes.set(xlabel="frames seen, on average", ylabel="accuracy", xlim=(0, None), ylim=(0, 1.03))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
