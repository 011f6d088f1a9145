"""Plots of one class per unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.csgraph import connected_components

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._base import BaseMap
from sensorimotor.maps.plots._cells import create_axes, draw_borders, draw_cells, get_cell_centers
from sensorimotor.maps.plots._legend import add_legend, list_colors, measure_available_space
from sensorimotor.maps.plots._model import resolve_model
from sensorimotor.maps.plots._text import format_labels, measure_width
from sensorimotor.reports.palette import CATEGORIES

# Longer names are replaced on the map by their numbers in the legend.
_MAX_ANNOTATION_WIDTH = 3
_MAX_ANNOTATED_REGIONS = 400
# The rest of a subplot's space is margins.
_USABLE_FRACTION = 0.8
# In points.
_FONT_SIZE, _CHARACTER_WIDTH, _LINE_HEIGHT = 7, 4.9, 9.5


def plot_labels(
    model: Any, X: Any = None, y: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Color each unit by the majority class of its hits.

    The opacity is the majority's fraction of the hits. Units without hits are white. Missing
    labels and steps without an observed value are left out.

    Parameters
    ----------
    model : map or Pipeline
    X : array-like of shape (..., n_features), or list of sequences
    y : array-like of shape (len(X),)
        The class of each row or sequence of `X`. Without `X` and `y`, a `SOMClassifier` shows its
        `class_fractions_`.
    ax : Axes, optional
    """
    plotted = resolve_model(model)
    classes, counts = plotted.count_classes(X, y)
    totals = counts.sum(axis=1)
    if not totals.any():
        return draw_classes(plotted.map, classes, np.full(len(totals), -1), ax)
    opacities = counts.max(axis=1).toarray() / np.where(totals > 0, totals, 1)
    majorities = np.where(totals > 0, counts.argmax(axis=1), -1)
    return draw_classes(plotted.map, classes, majorities, ax, opacities)


def plot_clusters(model: Any, labels: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Color each unit by its cluster.

    Parameters
    ----------
    model : map or Pipeline
    labels : array-like of shape (n_units,) or (n_rows, n_cols), optional
        The cluster of each unit, by default from `cluster_units()`. A missing label is white.
    ax : Axes, optional
    """
    plotted = resolve_model(model)
    labels = plotted.map.cluster_units() if labels is None else labels
    return draw_classes(plotted.map, *plotted.encode_unit_labels(labels), ax)


def draw_classes(
    map: BaseMap,
    classes: NDArray[Any],
    class_indices: IndexArray,
    ax: Axes | None,
    opacities: FloatArray | float = 1.0,
) -> Axes:
    """Color each unit by its index into `classes`, or not at all for -1."""
    owns_figure, ax = ax is None, ax or create_axes()
    colors = to_rgba_array([*list_colors(len(classes)), "none"])[class_indices]
    colors[:, 3] *= opacities
    draw_cells(map, ax, facecolors=colors, edgecolors="0.8")
    names, text_style = format_labels(classes)
    # Beyond the colorblind-safe palette, color alone does not distinguish the classes.
    is_annotated = len(classes) > len(CATEGORIES)
    annotations = entries = names
    if is_annotated and any(measure_width(name) > _MAX_ANNOTATION_WIDTH for name in names):
        annotations = [str(number) for number in range(1, len(names) + 1)]
        entries = [f"{number}. {name}" for number, name in enumerate(names, 1)]
    has_legend = add_legend(ax, entries, text_style, owns_figure=owns_figure)
    if is_annotated:
        draw_borders(map, class_indices, ax, colors="0.15", linewidths=0.6)
        _annotate_regions(map, class_indices, annotations if has_legend else names, ax, text_style)
    return ax


def _list_regions(map: BaseMap, class_indices: IndexArray) -> list[IndexArray]:
    """Return the units of each connected region of a class, with each class's largest one first."""
    edges = map.adjacency_matrix().tocoo()
    edges.data &= class_indices[edges.row] == class_indices[edges.col]
    edges.eliminate_zeros()
    region_indices = connected_components(edges.astype(np.float64))[1]
    stops = np.cumsum(np.bincount(region_indices))
    regions = np.split(region_indices.argsort(stable=True), stops[:-1])
    regions = sorted((units for units in regions if class_indices[units[0]] >= 0), key=len)
    largest = {class_indices[units[0]]: units for units in regions}
    others = [units for units in regions[::-1] if largest[class_indices[units[0]]] is not units]
    # Small regions have the fewest positions to choose from.
    return sorted(largest.values(), key=len) + others


def _estimate_points_per_cell(ax: Axes) -> float:
    """Return the scale of `ax` once the figure's layout has made room for the legend."""
    space = _USABLE_FRACTION * measure_available_space(ax)
    if (legend := ax.get_legend()) is not None:
        space[0] = max(space[0] - legend.get_window_extent().width, space[0] / 4)
    spans = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    return float(np.min(space / spans) * 72 / ax.figure.dpi)


def _annotate_regions(
    map: BaseMap, class_indices: IndexArray, texts: Sequence[str], ax: Axes, style: dict[str, Any]
) -> None:
    """Write each region's text on its most central cell where it overlaps no other text."""
    centers, scale = get_cell_centers(map), _estimate_points_per_cell(ax)
    bbox = {"boxstyle": "round,pad=0.08", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
    style = {"ha": "center", "va": "center", "size": _FONT_SIZE, "bbox": bbox, **style}
    left, right = ax.get_xlim()
    placed_centers, placed_sizes = np.empty((0, 2)), np.empty((0, 2))
    for units in _list_regions(map, class_indices)[:_MAX_ANNOTATED_REGIONS]:
        text, cells = texts[class_indices[units[0]]], centers[units]
        size = np.array([_CHARACTER_WIDTH * measure_width(text) + 1, _LINE_HEIGHT]) / scale
        # A wide text moves inward rather than being cut off at the figure's edge.
        cells[:, 0] = cells[:, 0].clip(left + size[0] / 2, right - size[0] / 2)
        overlaps = np.abs(cells[:, None] - placed_centers) < (size + placed_sizes) / 2
        free_cells = cells[~overlaps.all(axis=2).any(axis=1)]
        if len(free_cells):
            center = free_cells[np.hypot(*(free_cells - np.median(cells, axis=0)).T).argmin()]
            ax.text(center[0], center[1], text, in_layout=False, **style)
            placed_centers = np.vstack([placed_centers, center])
            placed_sizes = np.vstack([placed_sizes, size])
