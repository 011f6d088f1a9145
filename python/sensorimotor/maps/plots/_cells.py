"""The geometry of a lattice in a figure."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from scipy.spatial import KDTree

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.maps._base import BaseMap
from sensorimotor.maps._unit_graph import compute_period


def create_axes() -> Axes:
    return plt.subplots(layout="constrained")[1]


def get_cell_centers(map: BaseMap) -> FloatArray:
    """Return the `(x, y)` coordinates of the units, of shape `(n_units, 2)`."""
    return map.unit_positions_[:, ::-1]


def _compute_cell_corners(map: BaseMap) -> FloatArray:
    """Return the vertices of a square or a hexagon around the origin."""
    n_sides = 6 if map.topology == "hexagonal" else 4
    angles = (np.arange(n_sides) + 0.5) * 2 * np.pi / n_sides
    return np.asarray(
        np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / n_sides))
    )


def frame_points(ax: Axes, points: FloatArray) -> None:
    """Show exactly the bounding box of `points`, with y downward and without axis lines."""
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()


def draw_cells(map: BaseMap, ax: Axes, **style: Any) -> PolyCollection:
    """Draw a square or a hexagon for each unit."""
    vertices = get_cell_centers(map)[:, None] + _compute_cell_corners(map)
    cells = PolyCollection(list(vertices), **{"edgecolors": "face", "linewidths": 0.3, **style})
    ax.add_collection(cells)
    frame_points(ax, vertices.reshape(-1, 2))
    return cells


def prepare_overlay(map: BaseMap, ax: Axes | None) -> Axes:
    """Return `ax` if it holds a plot, and otherwise axes with blank cells."""
    ax = ax or create_axes()
    if not ax.has_data():
        draw_cells(map, ax, facecolors="0.96", edgecolors="0.8")
    return ax


def draw_borders(map: BaseMap, labels: IndexArray, ax: Axes, **style: Any) -> None:
    """Draw each cell side between two different `labels`, also across a periodic map's edges."""
    centers, corners = get_cell_centers(map), _compute_cell_corners(map)
    sides = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
    opposites = centers[:, None] + sides.sum(axis=1)
    period = compute_period(map._build_lattice())[::-1] if map.periodic else None
    distances, neighbors = KDTree(centers, boxsize=period).query(opposites)
    units = np.arange(len(centers))[:, None]
    is_wrapped = np.linalg.norm(centers[neighbors] - opposites, axis=-1) > 0.1
    is_drawn = (distances < 0.1) & (labels[neighbors] != labels[units])
    is_drawn &= is_wrapped | (units < neighbors)
    segments = (centers[:, None, None] + sides)[is_drawn]
    ax.add_collection(LineCollection(list(segments), capstyle="round", **style), autolim=False)


def connect_units(map: BaseMap, pairs: IndexArray) -> tuple[list[FloatArray], IndexArray]:
    """Return the shortest segments between `pairs` of units, and the index of each one's pair."""
    segments, indices = get_cell_centers(map)[pairs], np.arange(len(pairs))
    if not map.periodic:
        return list(segments), indices
    period, starts, ends = compute_period(map._build_lattice())[::-1], *segments.swapaxes(0, 1)
    shifts = np.round((ends - starts) / period) * period
    # A segment that wraps is drawn twice, once from each endpoint.
    is_wrapped = shifts.any(axis=1)
    from_starts = np.stack([starts, ends - shifts], axis=1)
    from_ends = np.stack([starts + shifts, ends], axis=1)[is_wrapped]
    return [*from_starts, *from_ends], np.concatenate([indices, indices[is_wrapped]])
