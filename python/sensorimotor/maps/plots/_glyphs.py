"""A small chart for each unit, on the lattice or on the codebook's spanning tree."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike, NDArray

from sensorimotor._utils.validation import FloatArray, validate_choice, validate_integer
from sensorimotor.maps._base import BaseMap
from sensorimotor.maps.plots._cells import (
    connect_units,
    create_axes,
    frame_points,
    get_cell_centers,
    prepare_overlay,
)
from sensorimotor.maps.plots._legend import add_legend, list_colors
from sensorimotor.maps.plots._model import FeatureKeys, resolve_model
from sensorimotor.maps.plots._text import format_labels
from sensorimotor.maps.plots._tree import build_spanning_tree, compute_tree_layout
from sensorimotor.reports.palette import BLUE

_LAYOUTS = ("lattice", "tree")
# In multiples of the distance between adjacent cells.
_RADIUS = 0.45
_N_ARC_POINTS = 32
_MAX_STAR_FEATURES, _MAX_CURVE_POINTS = 64, 2**23


def _place_units(map: BaseMap, ax: Axes | None, layout: str) -> tuple[Axes, FloatArray]:
    """Return axes with the cells or the tree, unless they hold a plot, and the units' positions."""
    if validate_choice("layout", layout, _LAYOUTS) == "lattice":
        return prepare_overlay(map, ax), get_cell_centers(map)
    edges, lengths = build_spanning_tree(map._build_unit_graph())
    ax, positions = ax or create_axes(), compute_tree_layout(edges, lengths)
    if not ax.has_data():
        ax.add_collection(LineCollection(list(positions[edges]), colors="0.4", zorder=0.5))
        frame_points(ax, np.concatenate([positions - 1, positions + 1]))
    return ax, positions


def _draw_wedges(
    ax: Axes, centers: FloatArray, radii: Any, starts: Any, sweeps: Any, colors: Any
) -> None:
    """Draw a wedge per center. Its angles are fractions of a turn, clockwise from the top."""
    turns = np.reshape(starts, (-1, 1)) + np.outer(sweeps, np.linspace(0, 1, _N_ARC_POINTS))
    arcs = np.stack([np.sin(2 * np.pi * turns), -np.cos(2 * np.pi * turns)], axis=-1)
    arcs = centers[:, None] + np.reshape(radii, (-1, 1, 1)) * arcs
    vertices = np.concatenate([centers[:, None], arcs], axis=1)
    wedges = PolyCollection(vertices, facecolors=colors, linewidths=0)  # type: ignore[arg-type]
    ax.add_collection(wedges, autolim=False)


def _get_colors(count: int, indices: NDArray[Any]) -> FloatArray:
    """Return the RGBA color of each category index, and gray for -1."""
    return np.asarray(to_rgba_array([*list_colors(count), "0.6"])[indices])


def plot_pies(
    model: Any,
    X: Any = None,
    y: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    layout: str = "lattice",
) -> Axes:
    """Plot the class fractions of each unit's hits as a pie.

    Parameters
    ----------
    model : map or Pipeline
    X, y : array-like, optional
        As in `plot_labels`.
    ax : Axes, optional
        If it already holds a plot in the same layout, the pies are drawn over it.
    layout : {"lattice", "tree"}
        Whether the units are at their lattice cells or on the spanning tree.
    """
    plotted, owns_figure = resolve_model(model), ax is None
    classes, counts = plotted.count_classes(X, y)
    ax, positions = _place_units(plotted.map, ax, layout)
    units, indices = counts.tocoo().coords
    sweeps = counts.data / counts.sum(axis=1)[units]
    # Each unit's sweeps sum to a whole turn, so the next unit starts at the top again.
    stops = np.cumsum(sweeps)
    colors = _get_colors(len(classes), indices)
    _draw_wedges(ax, positions[units], _RADIUS, stops - sweeps, sweeps, colors)
    add_legend(ax, *format_labels(classes), owns_figure=owns_figure)
    return ax


def plot_codebook(
    model: Any,
    features: FeatureKeys = None,
    ax: Axes | None = None,
    *,
    kind: str = "curves",
    layout: str = "lattice",
) -> Axes:
    """Plot each codebook vector, in the original units of a pipeline's numeric columns.

    Parameters
    ----------
    model : map or Pipeline
    features : int, str or sequence of these, optional
        Feature indices or names, at most 64 for stars. By default all features.
    ax : Axes, optional
        If it already holds a plot in the same layout, the vectors are drawn over it.
    kind : {"curves", "stars"}
        "curves" have one vertical scale for all features, as suits spectra and time series. "stars"
        have a wedge per feature, whose radius spans the range of that feature, given in the legend.
    layout : {"lattice", "tree"}
        Whether the units are at their lattice cells or on the spanning tree.
    """
    plotted, owns_figure = resolve_model(model), ax is None
    is_star = validate_choice("kind", kind, ("curves", "stars")) == "stars"
    selected = [
        feature
        for feature in plotted.select_features(features)
        if feature.values.dtype.kind == "f" and not np.isnan(feature.values).all()
    ]
    n_units = len(plotted.map.weights_)
    max_count = _MAX_STAR_FEATURES if is_star else _MAX_CURVE_POINTS // n_units
    count = validate_integer("the number of numeric features", len(selected), max_value=max_count)
    values = np.column_stack([feature.values for feature in selected])
    axis = 0 if is_star else None
    lows, highs = np.nanmin(values, axis=axis), np.nanmax(values, axis=axis)
    heights = (values - lows) / np.where(highs > lows, highs - lows, 1)
    ax, positions = _place_units(plotted.map, ax, layout)
    if not is_star:
        # A single feature becomes a horizontal line.
        xs = np.broadcast_to(np.linspace(-0.4, 0.4, max(count, 2)), (n_units, max(count, 2)))
        offsets = np.stack(np.broadcast_arrays(xs, 0.33 - 0.66 * heights), axis=-1)
        curves = LineCollection(list(positions[:, None] + offsets), colors=BLUE, linewidths=0.9)
        ax.add_collection(curves, autolim=False)
        return ax
    _draw_wedges(ax, positions, _RADIUS + 0.03, 0, 1, "0.7")
    _draw_wedges(ax, positions, _RADIUS, 0, 1, "white")
    units, indices = np.indices(values.shape).reshape(2, -1)
    radii, colors = _RADIUS * heights.ravel(), _get_colors(count, indices)
    _draw_wedges(ax, positions[units], radii, indices / count, 1 / count, colors)
    names, text_style = format_labels(feature.name for feature in selected)
    entries = [
        f"{name}: {low:.4g} to {high:.4g}"
        for name, low, high in zip(names, lows, highs, strict=True)
    ]
    add_legend(ax, entries, text_style, owns_figure=owns_figure)
    return ax


def plot_spanning_tree(
    model: Any, labels: ArrayLike | None = None, ax: Axes | None = None, *, layout: str = "tree"
) -> Axes:
    """Plot the minimum spanning tree of the codebook under the map's metric.

    A node's area grows with the unit's training hits.

    Parameters
    ----------
    model : map or Pipeline
    labels : array-like of shape (n_units,) or (n_rows, n_cols), optional
        The cluster of each unit, which gives its node's color.
    ax : Axes, optional
        If it already holds a plot in the same layout, the tree is drawn over it.
    layout : {"lattice", "tree"}
        Whether the units are at their lattice cells or on the spanning tree.
    """
    plotted, owns_figure = resolve_model(model), ax is None
    map, n_units = plotted.map, len(plotted.map.weights_)
    classes, indices = plotted.encode_unit_labels([None] * n_units if labels is None else labels)
    ax, positions = _place_units(map, ax, layout)
    if layout == "lattice":
        segments, _ = connect_units(map, build_spanning_tree(map._build_unit_graph())[0])
        ax.add_collection(LineCollection(segments, colors="0.4", zorder=1), autolim=False)
    hits = np.ones(n_units) if map._hit_counts is None else map._hit_counts
    max_radius = 0.35 if layout == "lattice" else 0.65
    radii = max_radius * np.sqrt(0.1 + 0.9 * hits / (hits.max() or 1))
    _draw_wedges(ax, positions, radii, 0, 1, _get_colors(len(classes), indices))
    add_legend(ax, *format_labels(classes), owns_figure=owns_figure)
    return ax
