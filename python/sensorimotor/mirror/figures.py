"""The paper's Fig. 6 to 8 for one fitted `MirrorSystem`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patches import Circle, Patch, Wedge

from sensorimotor._utils.validation import IndexArray
from sensorimotor.mirror._paper import MONKEY_INVARIANT_FRACTION, PAPER_UNIT_COUNTS
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.measures import MIN_HITS, Census, count_motor_hits, count_stsp_hits
from sensorimotor.mirror.system import MirrorSystem
from sensorimotor.reports import palette

_MAX_VIEW_BARS = 6
_MAX_NUMBERED_COLUMNS = 14
_MAP_FIGURE_WIDTH_IN, _LEGEND_ROW_HEIGHT_IN, _CHARACTER_WIDTH_IN = 10, 0.23, 0.085
_MIN_LABELED_PERCENT = 8
_EARLY_UNIT_RADIUS, _LATE_UNIT_RADIUS = 0.3, 0.47


def winner_maps(system: MirrorSystem, data: GraspData) -> Figure:
    """Plot the hit maps of phase A (Fig. 6): STSp by view and by grasp, and F5 by grasp.

    Parameters
    ----------
    system : MirrorSystem
        A fitted model.
    data : GraspData
        The movements whose hits are counted.
    """
    figure, (view_axes, grasp_axes, motor_axes) = _create_map_figure(3, data)
    stsp_hits, stsp_shape = count_stsp_hits(system, data), system.stsp_.shape_
    draw_hit_map(view_axes, stsp_hits.sum(axis=2), stsp_shape, [], "STSp by view")
    draw_hit_map(grasp_axes, stsp_hits.sum(axis=1), stsp_shape, [], "STSp by action")
    f5_hits = count_motor_hits(system, data).sum(axis=1)
    draw_hit_map(motor_axes, f5_hits, system.f5_.shape_, [], "F5 by action, from movement")
    return figure


def mirror_maps(system: MirrorSystem, census: Census, data: GraspData) -> Figure:
    """Plot F5's hit maps from visual input alone (Fig. 7), by view and by grasp.

    Parameters
    ----------
    system : MirrorSystem
        A fitted model.
    census : Census
        The hit counts of `system` on `data`.
    data : GraspData
        Supplies the names of the views and grasps.
    """
    figure, (view_axes, grasp_axes) = _create_map_figure(2, data)
    hits, shape = census.wins, system.f5_.shape_
    draw_hit_map(view_axes, hits.sum(axis=2), shape, [], "F5 by view, from vision")
    draw_hit_map(grasp_axes, hits.sum(axis=1), shape, [], "F5 by action, from vision")
    return figure


def view_preference(census: Census, views: Sequence[str]) -> Figure:
    """Plot mirror units by the views that they respond to, and the invariant fraction (Fig. 8).

    Parameters
    ----------
    census : Census
        F5's hit counts.
    views : sequence of str
        View names, in the order of the view axis of `census.wins`.
    """
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    count_axes, fraction_axes = figure.subplots(1, 2, width_ratios=(3, 2))
    _draw_view_counts(count_axes, census, views)
    _draw_invariant_fractions(fraction_axes, census)
    for axes in count_axes, fraction_axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def draw_hit_map(
    axes: Axes, hits: IndexArray, shape: tuple[int, int], labels: Sequence[str], title: str
) -> None:
    """Draw each unit with at least `MIN_HITS` hits as a pie chart of their categories.

    Parameters
    ----------
    axes : Axes
    hits : ndarray of shape (n_units, n_categories, 2)
        Hits in each half of a movement. A unit with more in the first half has a smaller pie.
    shape : tuple of int
        Lattice size, `(rows, cols)`.
    labels : sequence of str
        Category names for the legend. If empty, no legend is drawn.
    title : str
    """
    wedges, colors = [], []
    for unit in np.flatnonzero(hits.sum(axis=(1, 2)) >= MIN_HITS):
        n_early, n_late = hits[unit].sum(axis=0)
        angles = 90 + 360 * np.cumsum([0, *hits[unit].sum(axis=1)]) / (n_early + n_late)
        row, col = divmod(int(unit), shape[1])
        radius = _EARLY_UNIT_RADIUS if n_early > n_late else _LATE_UNIT_RADIUS
        for category in np.flatnonzero(np.diff(angles)):
            wedges.append(Wedge((col, row), radius, angles[category], angles[category + 1]))
            colors.append(to_rgba(palette.get_category_color(int(category), hits.shape[1])))
        if hits.shape[1] > len(palette.CATEGORIES) and shape[1] <= _MAX_NUMBERED_COLUMNS:
            _draw_unit_number(axes, (col, row), hits[unit].sum(axis=1))
    axes.add_collection(PatchCollection(wedges, facecolors=colors, edgecolors="none", zorder=0))
    axes.set(xlim=(-0.6, shape[1] - 0.4), ylim=(shape[0] - 0.4, -0.6), xticks=[], yticks=[])
    axes.set_aspect("equal")
    axes.set_title(title, fontsize="medium")
    if 0 < len(labels) <= palette.MAX_CATEGORIES:
        _draw_legend(axes, labels, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4)


def _draw_unit_number(axes: Axes, position: tuple[int, int], category_hits: IndexArray) -> None:
    """Write the 1-based number of a unit's most frequent category on a patch of its color."""
    category = int(category_hits.argmax())
    color = palette.get_category_color(category, len(category_hits))
    axes.add_patch(Circle(position, _EARLY_UNIT_RADIUS, facecolor=color))
    text_color = palette.get_contrast_color(color)
    axes.text(*position, str(category + 1), ha="center", va="center", size=6.5, color=text_color)


def _create_map_figure(n_maps: int, data: GraspData) -> tuple[Figure, list[Axes]]:
    """Return a row of axes above legends of the views and actions, which set the height."""
    legends = []
    for title, labels in ("view", data.views), ("action", data.kinds):
        if len(labels) <= palette.MAX_CATEGORIES:
            max_length = max(map(len, palette.format_category_labels(labels)))
            n_columns = int(_MAP_FIGURE_WIDTH_IN / (0.45 + _CHARACTER_WIDTH_IN * max_length))
            height_in = _LEGEND_ROW_HEIGHT_IN * (1.4 + math.ceil(len(labels) / n_columns))
            legends.append((title, labels, n_columns, height_in))
    heights_in = [_MAP_FIGURE_WIDTH_IN / n_maps + 0.1, *(legend[-1] for legend in legends)]
    figure = Figure(figsize=(_MAP_FIGURE_WIDTH_IN, sum(heights_in) + 0.4), layout="constrained")
    grid = figure.add_gridspec(len(heights_in), n_maps, height_ratios=heights_in)
    map_axes = [figure.add_subplot(grid[0, column]) for column in range(n_maps)]
    for row, (title, labels, n_columns, _) in enumerate(legends, 1):
        axes = figure.add_subplot(grid[row, :])
        axes.set_axis_off()
        # A legend in the layout would shrink the maps to make room for itself.
        _draw_legend(axes, labels, title=title, loc="center", ncols=n_columns).set_in_layout(False)
    return figure, map_axes


def _draw_legend(axes: Axes, labels: Sequence[str], **options: Any) -> Legend:
    colors = [palette.get_category_color(index, len(labels)) for index in range(len(labels))]
    return axes.legend(
        [Patch(color=color) for color in colors],
        palette.format_category_labels(labels),
        frameon=False,
        handlelength=0.9,
        columnspacing=0.9,
        handletextpad=0.4,
        **options,
    )


def _draw_view_counts(axes: Axes, census: Census, views: Sequence[str]) -> None:
    """Draw the number of units that respond to one view, several views and all views."""
    views_per_unit = census.views.sum(axis=1)
    is_variant = views_per_unit < len(views)
    single_view_counts = census.views[(views_per_unit == 1) & is_variant].sum(axis=0)
    if len(views) > _MAX_VIEW_BARS:
        bars = [("one view", single_view_counts.sum())]
    else:
        bars = [
            (f"only\n{palette.escape_label(view)}", count)
            for view, count in zip(views, single_view_counts, strict=True)
        ]
    bars += [
        ("several\nviews", np.sum((views_per_unit > 1) & is_variant)),
        ("all\nviews", census.invariant_units),
    ]
    labels, heights = zip(*bars, strict=True)
    colors = [palette.SKY] * (len(bars) - 1) + [palette.BLUE]
    axes.bar_label(axes.bar(range(len(bars)), heights, color=colors, tick_label=labels))
    axes.set_ylabel("mirror units")


def _draw_invariant_fractions(axes: Axes, census: Census) -> None:
    """Draw the invariant and variant percentages next to the published ones."""
    paper_fraction = PAPER_UNIT_COUNTS["invariant_units"] / PAPER_UNIT_COUNTS["mirror_units"]
    percents = 100 * np.array([census.invariant_share, paper_fraction, MONKEY_INVARIANT_FRACTION])
    sources = ["this run", "the paper", "monkeys"]
    lower_bars = axes.bar(sources, percents, color=palette.BLUE, label="invariant")
    upper_bars = axes.bar(
        sources, 100 - percents, bottom=percents, color=palette.SKY, label="variant"
    )
    for bars, text_color in (lower_bars, "white"), (upper_bars, "black"):
        heights = [bar.get_height() for bar in bars]
        labels = [f"{height:.0f}%" if height >= _MIN_LABELED_PERCENT else "" for height in heights]
        axes.bar_label(bars, labels, label_type="center", color=text_color)
    axes.set_ylabel("% of mirror units")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
