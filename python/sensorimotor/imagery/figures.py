"""Matplotlib versions of the paper's figures. Each public function returns a new `Figure`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.evaluation.trials import ImaginedPath, Trial
from sensorimotor.imagery.eye import View
from sensorimotor.imagery.memory import Answer, Belief, SceneAnswer
from sensorimotor.imagery.shapes.worlds import CORNER_COUNTS, LARGE_SIZE_THRESHOLD
from sensorimotor.reports.palette import BLUE, GREY, ORANGE, RED, SKY, get_color, get_marker

_FIGURE_WIDTH = 9  # inches
_MAX_FRAMES = 7


def scan_paths(answers: Sequence[Answer]) -> Figure:
    """Plot the frame, the partial scan path and the belief at each fixation (Fig. 7).

    Parameters
    ----------
    answers : sequence of Answer
        Results of `ImagerySystem.identify`, one per row. A longer path is shown at 7 fixations.
    """
    n_columns = min(max(len(answer.scan_path_deg) for answer in answers), _MAX_FRAMES)
    figure, grid = _create_grid(len(answers), n_columns, len(answers) * (6.8 / n_columns + 0.45))
    for row, answer in zip(grid, answers, strict=True):
        path_deg = answer.scan_path_deg
        titles = ["first fixation", *map(_format_belief, answer.beliefs)]
        steps = np.linspace(0, len(titles) - 1, min(len(titles), n_columns)).round().astype(int)
        for axes, step in zip(row, steps, strict=False):
            distances = [np.hypot(*(view.gaze_deg - path_deg[step])) for view in answer.views]
            _draw_view(axes, answer.views[np.argmin(distances)], path_deg[: step + 1])
            axes.set_title(titles[step], fontsize=8)
        for axes in row[len(path_deg) :]:
            axes.set_axis_off()
    return figure


def plot_scenes(answers: Sequence[SceneAnswer]) -> Figure:
    """Plot the first frame of each scene with the scan paths of its objects.

    Parameters
    ----------
    answers : sequence of SceneAnswer
        Results of `ImagerySystem.describe`, one per column.
    """
    figure, (row,) = _create_grid(1, len(answers), 2.7)
    for axes, scene in zip(row, answers, strict=True):
        _draw_view(axes, scene.views[0], *(answer.scan_path_deg for answer in scene.objects))
        axes.set_title(", ".join(answer.shape or "?" for answer in scene.objects), fontsize=10)
    return figure


def size_predictions(trials: Sequence[Trial]) -> Figure:
    """Plot the accuracies, and predicted against true size, for each shape (Fig. 11 and 12).

    Parameters
    ----------
    trials : sequence of Trial
        See `Evaluation.trials`.
    """
    groups = _group_by_shape(trials)
    figure, grid = _create_grid(2, len(groups), 5.5)
    for (bar_axes, scatter_axes), (shape, group) in zip(grid.T, groups.items(), strict=True):
        accuracies = np.mean(
            [(trial.is_shape_correct, trial.is_size_correct) for trial in group], axis=0
        )
        bars = bar_axes.barh(["shape", "size label"], accuracies, color=[BLUE, GREY])
        bar_axes.bar_label(bars, fmt="{:.1%}", label_type="center", color="white")
        bar_axes.set(title=f"{len(group)} {shape}s", xlim=(0, 1), xlabel="accuracy", box_aspect=0.3)
        _draw_size_scatter(scatter_axes, group)
    grid[1, 0].legend(loc="upper left", fontsize=8)
    grid[0, 0].get_gridspec().set_height_ratios([1, 3])
    return figure


def imagined_paths(paths: Sequence[ImaginedPath]) -> Figure:
    """Plot the best, median and worst path of each shape, by fidelity (Fig. 13 to 16).

    Parameters
    ----------
    paths : sequence of ImaginedPath
        See `Evaluation.imagined_paths`.
    """
    groups = _group_by_shape(paths)
    figure, grid = _create_grid(len(groups), 3, 2.9 * len(groups) + 0.3)
    for row, (shape, group) in zip(grid, groups.items(), strict=True):
        ranked = sorted(group, key=lambda path: path.fidelity)
        examples = {"best": ranked[-1], "median": ranked[len(ranked) // 2], "worst": ranked[0]}
        for axes, (rank, path) in zip(row, examples.items(), strict=True):
            _draw_imagined_path(axes, path)
            axes.set_title(f"{rank} {shape}: fidelity {path.fidelity:.2f}", fontsize=10)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def closure_by_axis(
    paths: Sequence[ImaginedPath], paper_closure: Mapping[str, Sequence[float]]
) -> Figure:
    """Plot the mean and standard deviation of closure on each axis and overall (Fig. 17).

    Parameters
    ----------
    paths : sequence of ImaginedPath
        See `Evaluation.imagined_paths`.
    paper_closure : mapping of str to sequence of float
        Reference values by shape, for azimuth, elevation and their mean.
    """
    groups = _group_by_shape(paths)
    figure, (row,) = _create_grid(1, len(groups), 3)
    labels, positions = ["azimuth", "elevation", "both"], np.arange(3)
    for axes, (shape, group) in zip(row, groups.items(), strict=True):
        closures = np.array([(*path.closure, path.closure.mean()) for path in group])
        means, stds = closures.mean(axis=0), closures.std(axis=0)
        bars = axes.bar(positions - 0.2, means, 0.4, yerr=stds, color=BLUE, label="ours")
        axes.bar_label(bars, fmt="%.3f", label_type="center", color="white", rotation=90)
        if shape in paper_closure:
            bars = axes.bar(
                positions + 0.2, paper_closure[shape], 0.4, color=ORANGE, label="the paper"
            )
            axes.bar_label(bars, fmt="%.2f", label_type="center", rotation=90)
        axes.set_xticks(positions, labels)
        axes.set(title=shape, xlim=(-0.6, 2.6), ylim=(0, 1.05))
        axes.tick_params(labelsize=8)
    row[0].set_ylabel("closure")
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def learning_curve(points: Sequence[Mapping[str, float]]) -> Figure:
    """Plot the mean and range of errors and accuracies by training set size (Fig. 10 to 12).

    Parameters
    ----------
    points : sequence of dict
        Results of `learning_curve.compute_curve_point`, equally many for each size.
    """
    figure, ((error_axes, accuracy_axes),) = _create_grid(1, 2, 3.5)
    sizes = sorted({point["training_objects"] for point in points})
    groups = [[point for point in points if point["training_objects"] == size] for size in sizes]
    keys_by_axes = {
        error_axes: ("forward_error", "inverse_error", "combined_error"),
        accuracy_axes: ("shape_accuracy", "size_accuracy"),
    }
    for axes, keys in keys_by_axes.items():
        for index, key in enumerate(keys):
            scores = np.array([[point[key] for point in group] for group in groups])
            label, color, marker = key.partition("_")[0], get_color(index), get_marker(index)
            axes.plot(sizes, scores.mean(axis=1), marker=marker, color=color, label=label)
            axes.fill_between(sizes, scores.min(axis=1), scores.max(axis=1), color=color, alpha=0.2)
        axes.set_xlabel("training objects")
        axes.legend()
    error_axes.set(ylabel="held-out mean squared error", yscale="log")
    accuracy_axes.set_ylabel("held-out accuracy")
    return figure


def _format_belief(belief: Belief) -> str:
    text = f"{belief.shape} {belief.confidence:.0%}"
    return f"at {belief.corner}: {text}\nsize {belief.size:.2f}" if belief.corner else text


def _create_grid(n_rows: int, n_columns: int, height: float) -> tuple[Figure, Any]:
    """Return a figure `height` inches tall and its (n_rows, n_columns) array of axes."""
    figure = Figure(figsize=(_FIGURE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False)


def _group_by_shape[T: (Trial, ImaginedPath)](records: Sequence[T]) -> dict[str, list[T]]:
    """Return the non-empty groups of `records`, in order of corner count."""
    groups = {
        shape: [record for record in records if record.shape == shape] for shape in CORNER_COUNTS
    }
    return {shape: group for shape, group in groups.items() if group}


def _draw_view(axes: Axes, view: View, *paths_deg: FloatArray) -> None:
    """Draw a camera frame with scan paths and a cross at the principal point."""
    axes.imshow(view.image)
    axes.set(xticks=[], yticks=[])
    axes.set_autoscale_on(False)
    for path_deg in paths_deg:
        axes.plot(*view.to_pixels(path_deg).T, "o-", color=ORANGE, markersize=3, linewidth=1.5)
    axes.plot(*view.intrinsics.centre_px, "+", color=SKY, markersize=12, markeredgewidth=1.5)


def _draw_size_scatter(axes: Axes, trials: Sequence[Trial]) -> None:
    styles: dict[bool, dict[str, Any]] = {
        True: {"color": BLUE, "s": 5, "marker": "o", "label": "right label"},
        False: {"color": RED, "s": 30, "marker": "x", "label": "wrong label"},
    }
    axes.plot([0, 1], [0, 1], color="black", linewidth=0.8)
    for is_correct, style in styles.items():
        points = [
            (trial.size, trial.predicted_size)
            for trial in trials
            if trial.is_size_correct == is_correct
        ]
        axes.scatter(*np.array(points, float).reshape(-1, 2).T, **style)
    axes.axhline(LARGE_SIZE_THRESHOLD, color=GREY, linestyle=":")
    axes.axvline(LARGE_SIZE_THRESHOLD, color=GREY, linestyle=":")
    axes.set(xlabel="true size", ylabel="judged size")


def _draw_imagined_path(axes: Axes, path: ImaginedPath) -> None:
    executed_deg = np.cumsum([path.imagined_deg[0], *path.saccades_deg], axis=0)
    axes.plot(*path.true_deg.T, color=GREY, linewidth=5, alpha=0.3, label="real scan path")
    axes.plot(*path.imagined_deg.T, "o-", color=BLUE, markersize=4, label="imagined states")
    axes.plot(*executed_deg.T, "x--", color=ORANGE, label="saccades performed")
    corners_deg = path.imagined_deg[:-1]
    label_positions = 0.78 * corners_deg + 0.22 * corners_deg.mean(axis=0)
    for step, (x, y) in enumerate(label_positions):
        axes.text(x, y, str(step), ha="center", va="center")
    axes.set_aspect("equal", adjustable="datalim")
    axes.locator_params(nbins=4)
    axes.set(xlabel="azimuth (°)", ylabel="elevation (°)")
