"""Heat maps of one number per unit."""

import math
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from sensorimotor._utils.validation import validate_float_array, validate_integer
from sensorimotor.maps._base import BaseMap
from sensorimotor.maps.plots._cells import create_axes, draw_cells
from sensorimotor.maps.plots._classes import draw_classes
from sensorimotor.maps.plots._model import FeatureKeys, resolve_model
from sensorimotor.maps.plots._text import format_labels
from sensorimotor.reports.palette import escape_label

_MAX_PLANES, _MAX_TITLE_WIDTH = 256, 28


def plot_units(
    model: Any, values: ArrayLike, ax: Axes | None = None, *, label: str = "", **style: Any
) -> Axes:
    """Plot one value per unit as a heat map with a color bar.

    Parameters
    ----------
    model : map or Pipeline
    values : array-like of shape (n_units,) or (n_rows, n_cols)
    ax : Axes, optional
    label : str
        The label of the color bar.
    **style
        `vmin`, `vmax` and `norm` as in `imshow`, and any property of a `PolyCollection`.
    """
    return _draw_values(resolve_model(model).map, values, ax or create_axes(), None, label, **style)


def _draw_values(
    map: BaseMap,
    values: ArrayLike,
    ax: Axes,
    colorbar_ax: Axes | None,
    label: str = "",
    **style: Any,
) -> Axes:
    array = map._flatten_units("values", validate_float_array("values", values))
    vmin, vmax = style.pop("vmin", None), style.pop("vmax", None)
    cells = draw_cells(map, ax, array=array, **style)
    cells.set_clim(vmin, vmax)
    colorbar = ax.figure.colorbar(cells, colorbar_ax, ax, shrink=0.8)
    # The label is the caller's own, so it may hold mathtext.
    [text], text_style = format_labels([label], max_width=len(str(label)) * 2)
    colorbar.set_label(text, fontfamily=text_style["fontfamily"])
    return ax


def plot_u_matrix(model: Any, ax: Axes | None = None, **style: Any) -> Axes:
    """Plot the U-matrix. Dark cells mark the boundaries between clusters.

    Parameters
    ----------
    model : map or Pipeline
    ax : Axes, optional
    **style
        Passed to `plot_units`.
    """
    style = {"cmap": "bone_r", "label": "distance to neighbours", **style}
    return plot_units(model, resolve_model(model).map.u_matrix(), ax, **style)


def plot_hits(model: Any, X: Any, ax: Axes | None = None, **style: Any) -> Axes:
    """Plot the number of steps for which each unit is the best matching unit (BMU).

    Parameters
    ----------
    model : map or Pipeline
    X : array-like of shape (..., n_features), or list of sequences
    ax : Axes, optional
    **style
        Passed to `plot_units`.
    """
    plotted = resolve_model(model)
    hits = plotted.map.hits(plotted.transform_input(X))
    return plot_units(model, hits, ax, **{"cmap": "Blues", "label": "hits", **style})


def plot_variable(
    model: Any, X: Any, values: ArrayLike, ax: Axes | None = None, **style: Any
) -> Axes:
    """Plot the mean of a variable over each unit's hits. A unit without a value is white.

    Parameters
    ----------
    model : map or Pipeline
    X : array-like of shape (..., n_features), or list of sequences
    values : array-like of shape (len(X),)
        A number for each row or sequence of `X`, which the map need not have been trained on. NaN
        is left out. The name of a Series labels the color bar.
    ax : Axes, optional
    **style
        Passed to `plot_units`.
    """
    plotted = resolve_model(model)
    convert = partial(validate_float_array, "values")
    bmus, numbers = plotted.align_with_bmus(X, "values", values, convert)
    is_counted, n_units = (bmus >= 0) & ~np.isnan(numbers), len(plotted.map.weights_)
    counts = np.bincount(bmus[is_counted], minlength=n_units)
    sums = np.bincount(bmus[is_counted], numbers[is_counted], n_units)
    label = escape_label(getattr(values, "name", None) or "mean")
    return plot_units(
        model, sums / np.where(counts, counts, np.nan), ax, **{"label": label, **style}
    )


def plot_components(
    model: Any,
    features: FeatureKeys = None,
    axes: Any = None,
    **style: Any,
) -> NDArray[Any]:
    """Plot component planes: one heat map of the codebook per feature.

    A pipeline's steps are inverted, so the planes show its input columns in their own units.

    Parameters
    ----------
    model : map or Pipeline
    features : int, str or sequence of these, optional
        Feature indices or names, at most 256. By default all features.
    axes : Axes or array-like of Axes, optional
        At least one per feature.
    **style
        Passed to `plot_units`.

    Returns
    -------
    axes : ndarray of Axes, of shape (n_planes,)
    """
    plotted = resolve_model(model)
    planes = plotted.select_features(features)
    n_planes = validate_integer("the number of features", len(planes), max_value=_MAX_PLANES)
    plane_axes = np.ravel(_create_axes_grid(n_planes) if axes is None else axes)[:n_planes]
    if len(plane_axes) < n_planes:
        raise ValueError(f"axes must hold {n_planes} axes, got {len(plane_axes)}")
    titles, text_style = format_labels((plane.name for plane in planes), _MAX_TITLE_WIDTH)
    has_legends = any(plane.values.dtype.kind != "f" for plane in planes)
    for ax, plane, title in zip(plane_axes, planes, titles, strict=True):
        if plane.values.dtype.kind == "f":
            # The layout would align a free color bar with the far side of another row's legend.
            colorbar_ax = ax.inset_axes((1.05, 0, 0.05, 1)) if has_legends else None
            _draw_values(plotted.map, plane.values, ax, colorbar_ax, **style)
        else:
            draw_classes(plotted.map, *plotted.encode_unit_labels(plane.values), ax)
        ax.set_title(title, **text_style)
    return plane_axes


def _create_axes_grid(n_axes: int) -> NDArray[Any]:
    n_cols = math.ceil(math.sqrt(n_axes))
    n_rows = math.ceil(n_axes / n_cols)
    figure = plt.figure(figsize=(3 * n_cols, 2.5 * n_rows), layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_cols, index + 1) for index in range(n_axes)])
