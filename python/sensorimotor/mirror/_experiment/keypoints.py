"""Plots of the visual input: keypoint trajectories in each camera image (Fig. 3 and 4)."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensorimotor._utils.validation import FloatArray
from sensorimotor.mirror.data import GraspData
from sensorimotor.reports import palette

MAX_GRID_SIZE = 6

_FIRST_VIEW_COLUMNS = 5

# Polylines of `hand_keypoints` indices: the forearm, then the wrist to each fingertip.
_SKELETON = ([0, 1], [1, 2, 3, 4, 5], [1, 6, 7, 8, 9], [1, 10, 11, 12, 13])


def plot_keypoints(data: GraspData, is_icub: bool) -> Figure:
    """Plot the first movement of each grasp (rows) from each view (columns).

    `is_icub` means that the coordinates are projected `hand_keypoints`, which form a skeleton.
    """
    if len(data.kinds) > MAX_GRID_SIZE:
        return _plot_first_view(data, is_icub)
    grasps, views = data.kinds, data.views[:MAX_GRID_SIZE]
    figure = Figure(figsize=(2.4 * len(views) + 0.4, 2.3 * len(grasps) + 0.3), layout="constrained")
    grid = figure.subplots(len(grasps), len(views), squeeze=False, sharex="col", sharey="col")
    for row, grasp in enumerate(grasps):
        sequences = data.visual[data.grasps.tolist().index(grasp)]
        grid[row, 0].set_ylabel(palette.escape_label(grasp))
        for column, view in enumerate(views):
            _draw_trajectories(
                grid[row, column], sequences[column], palette.get_color(row), is_icub
            )
            grid[0, column].set_title(f"view {palette.escape_label(view)}", fontsize="medium")
    if data.visual[0].shape[-1] % 2 == 0:
        for column_axes in grid.T:
            _set_square_limits(column_axes)
    return figure


def _plot_first_view(data: GraspData, is_icub: bool) -> Figure:
    """Plot one panel per action, for up to `palette.MAX_CATEGORIES` actions."""
    grasps = data.kinds[: palette.MAX_CATEGORIES]
    n_rows = math.ceil(len(grasps) / _FIRST_VIEW_COLUMNS)
    figure = Figure(figsize=(9, 1.95 * n_rows), layout="constrained")
    labels = palette.format_category_labels(grasps)
    for index, (grasp, label) in enumerate(zip(grasps, labels, strict=True)):
        axes = figure.add_subplot(n_rows, _FIRST_VIEW_COLUMNS, index + 1)
        sequence = data.visual[data.grasps.tolist().index(grasp)][0]
        _draw_trajectories(axes, sequence, palette.get_category_color(index, len(grasps)), is_icub)
        axes.set_title(label, fontsize=8)
        if sequence.shape[1] % 2 == 0:
            _set_square_limits([axes])
    return figure


def _set_square_limits(shared_axes: Sequence[Axes]) -> None:
    """Expand the limits that `shared_axes` have in common to a square."""
    limits = np.array([shared_axes[0].get_xlim(), shared_axes[0].get_ylim()])
    centers, spans = limits.mean(axis=1, keepdims=True), np.diff(limits)
    xlim, ylim = centers + np.sign(spans) * np.abs(spans).max() * [-0.5, 0.5]
    for axes in shared_axes:
        axes.set(xlim=xlim, ylim=ylim, aspect="equal")


def _draw_trajectories(axes: Axes, sequence: FloatArray, color: str, is_icub: bool) -> None:
    """Draw a `(n_steps, n_coordinates)` sequence, with its first and last frames marked."""
    axes.set(xticks=[], yticks=[])
    if sequence.shape[1] % 2:  # An odd width cannot be (x, y) pairs, so plot against time.
        axes.plot(sequence, color=color, linewidth=0.7)
        return
    points = sequence.reshape(len(sequence), -1, 2)
    axes.plot(points[..., 0], points[..., 1], color="0.85", linewidth=0.6)
    for frame, frame_color in (points[0], "0.6"), (points[-1], color):
        axes.plot(*frame.T, "o", color=frame_color, markersize=2.5)
        for polyline in _SKELETON if is_icub else ():
            axes.plot(*frame[polyline].T, color=frame_color)
    axes.yaxis.set_inverted(is_icub)
