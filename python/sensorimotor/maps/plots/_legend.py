"""The colors and the legend of any number of categories."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from sensorimotor._utils.validation import FloatArray
from sensorimotor.reports.palette import MAX_CATEGORIES, get_category_color

MAX_LEGEND_ENTRIES = 200
_MAX_FULL_SIZE_ENTRIES, _MAX_ROWS, _MAX_COLUMNS = 16, 26, 4
# In inches: the plot beside the legend, and the larger one that has room for many annotations.
_PLOT_WIDTH, _ANNOTATED_PLOT_WIDTH = 5.0, 6.5


def list_colors(count: int) -> list[str]:
    """Return a color per category. They repeat after `MAX_CATEGORIES`."""
    return [get_category_color(index % MAX_CATEGORIES, 1) for index in range(count)]


def measure_available_space(ax: Axes) -> FloatArray:
    """Return the width and height, in pixels, of the part of the figure that `ax` has to itself."""
    if (spec := ax.get_subplotspec()) is None:
        return np.array(ax.bbox.size)
    n_rows, n_cols = spec.get_gridspec().get_geometry()
    fractions = np.array([len(spec.colspan) / n_cols, len(spec.rowspan) / n_rows])
    return np.asarray(fractions * ax.figure.bbox.size)


def add_legend(
    ax: Axes, texts: Sequence[str], text_style: dict[str, Any], *, owns_figure: bool
) -> bool:
    """Add a legend beside `ax`, and return whether there was room for it.

    If `owns_figure`, the figure is resized to make that room.
    """
    if not 0 < len(texts) <= MAX_LEGEND_ENTRIES:
        return False
    is_long = len(texts) > _MAX_FULL_SIZE_ENTRIES
    legend = ax.legend(
        [Patch(color=color) for color in list_colors(len(texts))],
        texts,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=min(math.ceil(len(texts) / _MAX_ROWS), _MAX_COLUMNS),
        fontsize="small" if is_long else None,
        handlelength=1,
        columnspacing=1,
    )
    for text in legend.get_texts():
        text.set(**text_style)
    figure = ax.get_figure(root=True)
    assert figure is not None
    width, height = (size / figure.dpi for size in legend.get_window_extent().size)
    max_width, max_height = measure_available_space(ax) / figure.dpi
    if owns_figure:
        plot_width = _ANNOTATED_PLOT_WIDTH if is_long else _PLOT_WIDTH
        figure.set_size_inches(plot_width + width + 0.3, max(plot_width, height + 0.5))
        ax.set_anchor("N")
    elif is_long and (width > 0.65 * max_width or height > max_height):
        legend.remove()
        return False
    return True
