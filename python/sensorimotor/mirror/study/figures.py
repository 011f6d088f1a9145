"""Contour plots and curves of the study's results."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensorimotor.mirror.grasps import VIEWS_DEG
from sensorimotor.mirror.study._grid_search import (
    average_seeds,
    find_best_point,
    get_paper_point,
    score_grid,
)
from sensorimotor.mirror.study._plan import CURVE_CONDITIONS, OCCLUSION_CONDITIONS
from sensorimotor.mirror.study.results import Estimate, Results, ValuesBySeed
from sensorimotor.reports import palette

_CONTOUR_TITLES = {
    "quantization_error": "QE",
    "winner_distribution": "WD",
    "entropy_bits": "ENT (bits)",
    "grasp_selectivity": "grasp selectivity",
}
_KAPPA_MEASURES = ("recognition", "grasp_selectivity", "winner_distribution", "invariant_share")


def contours(results: Results, experiment: str) -> Figure | None:
    """Plot the mean of each measure against alpha and beta (Fig. 5).

    A star marks the paper's choice, and a dot marks the best-scoring point.

    Parameters
    ----------
    results : Results
        The output of `run_study`.
    experiment : {"f5", "stsp", "phase-b"}
        The grid search to plot.

    Returns
    -------
    Figure or None
        None if the grid has fewer than two alphas or two betas.
    """
    grids = {
        title: grid
        for measure, title in _CONTOUR_TITLES.items()
        if (grid := results.grouped(("alpha", "beta"), experiment=experiment, measure=measure))
    }
    points = list(next(iter(grids.values()), ()))
    alphas, betas = sorted({alpha for alpha, _ in points}), sorted({beta for _, beta in points})
    if min(len(alphas), len(betas)) < 2:
        return None
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    markers = [
        (get_paper_point(experiment), "*", 13),
        (find_best_point(score_grid(results, experiment)), "o", 8),
    ]
    for axes, (title, grid) in zip(figure.subplots(1, len(grids)), grids.items(), strict=True):
        means = {point: average_seeds(values) for point, values in grid.items()}
        matrix = [[means.get((alpha, beta), np.nan) for beta in betas] for alpha in alphas]
        figure.colorbar(axes.contourf(betas, alphas, matrix, levels=10), ax=axes)
        for (alpha, beta), marker, size in markers:
            axes.plot(beta, alpha, marker, ms=size, mec="black", mfc="white", clip_on=False)
        axes.set(title=title, xlabel="beta", ylabel="alpha")
    return figure


def plot_kappa_curves(results: Results) -> Figure | None:
    """Plot F5's measures against kappa, or return None if that experiment has no results."""
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    for index, measure in enumerate(_KAPPA_MEASURES):
        groups = results.grouped(("kappa",), experiment="kappa", measure=measure)
        _draw_curve(axes, groups, index, label=measure.replace("_", " "))
    axes.axvline(*get_paper_point("kappa"), color=palette.GREY, linestyle=":")
    axes.set(xlabel="kappa", ylim=(0, 1.03))
    return _add_legend(figure)


def plot_generalization(results: Results) -> Figure | None:
    """Plot accuracy against the azimuth and the visible fraction, or return None without data."""
    figure = Figure(figsize=(11, 3.9), layout="constrained")
    view_axes, prefix_axes = figure.subplots(1, 2, sharey=True)
    for axes, factor, measure in (
        (view_axes, "view_deg", "recognition_at_view"),
        (prefix_axes, "seen", "recognition_so_far"),
    ):
        for index, condition in enumerate(CURVE_CONDITIONS):
            groups = results.grouped(
                (factor,), experiment="conditions", condition=condition, measure=measure
            )
            _draw_curve(axes, groups, index, label=condition)
    for view_deg in VIEWS_DEG:
        view_axes.axvline(view_deg, color=palette.GREY, linestyle=":")
    for axes in view_axes, prefix_axes:
        axes.axhline(1 / 3, color=palette.GREY, linestyle="--")
    view_axes.set(
        xlabel="view (degrees)", ylabel="recognition", xticks=range(0, 361, 45), ylim=(0, 1.03)
    )
    prefix_axes.set(xlabel="share of the movement seen")
    return _add_legend(figure)


def plot_occlusion(results: Results) -> Figure | None:
    """Plot accuracy and the end posture's error against the visible fraction, or return None."""
    figure = Figure(figsize=(11, 3.9), layout="constrained")
    accuracy_axes, error_axes = figure.subplots(1, 2, sharex=True)
    for axes, measure in (accuracy_axes, "accuracy"), (error_axes, "end_posture_rms_deg"):
        for index, condition in enumerate(OCCLUSION_CONDITIONS):
            groups = results.grouped(
                ("seen",), experiment="occlusion", condition=condition, measure=measure
            )
            _draw_curve(axes, groups, index, label=condition)
        axes.set(xlabel="share of the movement seen")
    accuracy_axes.set(ylabel="accuracy", ylim=(0, 1.03))
    error_axes.set(ylabel="end posture error (degrees RMS)", ylim=(0, None))
    return _add_legend(figure)


def _draw_curve(
    axes: Axes, groups: dict[tuple[Any, ...], ValuesBySeed], style_index: int, label: str
) -> None:
    """Draw the mean and confidence band of `groups`, which is keyed by one factor."""
    points = [
        (x, estimate.mean, estimate.low, estimate.high)
        for (x,), values in groups.items()
        if (estimate := Estimate.from_seeds(values))
    ]
    if points:
        x, mean, low, high = np.array(points).T
        color, marker = palette.get_color(style_index), palette.get_marker(style_index)
        axes.plot(x, mean, marker=marker, ms=4, color=color, label=label)
        axes.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0)


def _add_legend(figure: Figure) -> Figure | None:
    """Return `figure` with a legend of its first axes, or None if that has no curves."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if not handles:
        return None
    figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False)
    return figure
