"""Lines: cluster borders and trajectories over another plot, and the training curve."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from sensorimotor.maps.plots._cells import (
    connect_units,
    create_axes,
    draw_borders,
    get_cell_centers,
    prepare_overlay,
)
from sensorimotor.maps.plots._model import resolve_model
from sensorimotor.reports.palette import RED


def plot_borders(model: Any, labels: ArrayLike | None = None, ax: Any = None, **style: Any) -> Any:
    """Draw the borders between clusters.

    Parameters
    ----------
    model : map or Pipeline
    labels : array-like of shape (n_units,) or (n_rows, n_cols), optional
        The cluster of each unit, by default from `cluster_units()`.
    ax : Axes or array-like of Axes, optional
        The plots to draw over, such as the result of `plot_components`.
    **style
        Any property of a `LineCollection`, such as `color` and `linewidth`.
    """
    plotted = resolve_model(model)
    labels = plotted.map.cluster_units() if labels is None else labels
    _, class_indices = plotted.encode_unit_labels(labels)
    style = {"linewidth": 2, "zorder": 2.5, **normalize_kwargs(style, LineCollection)}
    if not style.keys() & {"color", "edgecolor"}:
        style["color"] = RED  # It stands out from dark and from light cells.
    ax = create_axes() if ax is None else ax
    for target in np.ravel(ax):
        draw_borders(plotted.map, class_indices, prepare_overlay(plotted.map, target), **style)
    return ax


def plot_path(model: Any, sequence: Any, ax: Axes | None = None) -> Axes:
    """Plot the BMU trajectory of one sequence, from dark to light.

    On a periodic map, a segment that crosses an edge continues from the opposite edge.

    Parameters
    ----------
    model : map or Pipeline
    sequence : array-like of shape (n_steps, n_features)
    ax : Axes, optional
        If it already holds a plot, the trajectory is drawn over it.
    """
    plotted = resolve_model(model)
    bmus = plotted.map.predict(plotted.transform_input(sequence))
    if isinstance(bmus, list) or bmus.ndim != 1:
        raise ValueError(
            "sequence must be one sequence, shaped (steps, features), "
            f"got a collection of {len(bmus)}"
        )
    ax, bmus = prepare_overlay(plotted.map, ax), np.asarray(bmus)
    points = get_cell_centers(plotted.map)[bmus]
    segments, times = connect_units(plotted.map, np.column_stack([bmus[:-1], bmus[1:]]))
    color_scale: dict[str, Any] = {"cmap": "plasma", "norm": Normalize(0, len(points))}
    ax.add_collection(LineCollection(segments, array=times, **color_scale), autolim=False)
    ax.scatter(points[:, 0], points[:, 1], 18, np.arange(len(points)), zorder=3, **color_scale)
    return ax


def plot_training(model: Any, ax: Axes | None = None) -> Axes:
    """Plot `training_errors_`, the quantization error of each schedule stage.

    Parameters
    ----------
    model : map or Pipeline
    ax : Axes, optional
    """
    errors = resolve_model(model).map.training_errors_
    ax = ax or create_axes()
    ax.plot(np.arange(1, len(errors) + 1), errors, marker="." if len(errors) < 50 else "")
    ax.set(xlabel="stage of training", ylabel="quantization error")
    return ax
