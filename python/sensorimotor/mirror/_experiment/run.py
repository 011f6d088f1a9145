"""Trains and evaluates one `MirrorSystem` and its shuffled controls."""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from sensorimotor._utils.progress import show_progress
from sensorimotor._utils.validation import validate_integer
from sensorimotor.mirror._baselines import Baselines
from sensorimotor.mirror._training_data import mask_outliers
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.measures import (
    Census,
    apply_per_view,
    census,
    compute_accuracy,
    compute_confusion_matrix,
    compute_map_quality,
    count_prefix_steps,
    hide_steps,
    recognition,
)
from sensorimotor.mirror.recipes import NO_CONTEXT_CHANGES, Recipe, resolve_recipe
from sensorimotor.mirror.system import MirrorSystem

# One control has high variance, because a pairing gets entire classes right or wrong.
_CONTROL_COUNT = 5
_MAX_CURVE_POINTS = 16
# DTW is quadratic in the data. This is about 30 s on one core.
_MAX_DTW_OPERATIONS = 6e10


@dataclass(frozen=True)
class Experiment:
    """A fitted model with its data and metrics. `results` is written to results.json."""

    system: MirrorSystem
    train: GraspData
    test: GraspData
    census: Census
    results: dict[str, Any]


def run_experiment(
    train: GraspData, test: GraspData, recipe: str | Recipe = "default", seed: int = 0
) -> Experiment:
    """Fit a model on `train`, count its mirror units, and score it and its controls on `test`."""
    seed = validate_integer("seed", seed, min_value=0)
    settings = resolve_recipe(recipe)
    if settings.normalize:
        # Once here, so that each control does not repeat the warning.
        motor, visual = mask_outliers("motor", train.motor), mask_outliers("visual", train.visual)
        train = replace(train, motor=motor, visual=visual)
    system = _fit_system(recipe, train, train, seed)
    unit_census = census(system, train)
    no_context_system = _fit_system(settings.changed(**NO_CONTEXT_CHANGES), train, train, seed)
    baselines = Baselines(train, settings, seed)
    curves = _compute_accuracy_curves(system, no_context_system, baselines, test)
    dtw_test = _sample_dtw_movements(baselines, test, seed)
    results = {
        "recipe": recipe if isinstance(recipe, str) else "custom",
        "seed": seed,
        "training_movements": len(train),
        "held_out_movements": len(test),
        "held_out_subjects": None if test.subjects is None else sorted(set(test.subjects.tolist())),
        "grasps": train.kinds,
        "views": list(train.views),
        "f5_units": len(unit_census.wins),
        **unit_census.summary(),
        "accuracy": curves["model"][-1],
        "no_context_accuracy": curves["no_context"][-1],
        "nearest_neighbour_accuracy": curves["nearest_neighbour"][-1],
        "dtw_accuracy": baselines.score_dtw(dtw_test) if len(dtw_test) else None,
        "dtw_movements": len(dtw_test),
        "confusion": compute_confusion_matrix(system, test).tolist(),
        "accuracy_by_frames": curves,
        "recognition": recognition(system, train, test),
        **_run_controls(recipe, train, test, seed),
        "chance": 1 / len(train.kinds),
        **_compute_phase_a_quality(system, train),
        "settings": system.recipe_.to_dict(),
    }
    return Experiment(system, train, test, unit_census, results)


def _fit_system(
    recipe: str | Recipe, pairs: GraspData, labeled: GraspData, seed: int
) -> MirrorSystem:
    system = MirrorSystem(recipe, random_state=seed).fit(pairs.motor, pairs.visual)
    return system.label_units(labeled.motor, labeled.grasps)


def _run_controls(
    recipe: str | Recipe, train: GraspData, test: GraspData, seed: int
) -> dict[str, Any]:
    """Return the scores of `_CONTROL_COUNT` models fitted on randomly paired sequences."""
    rng = np.random.default_rng([seed, _CONTROL_COUNT])
    accuracies, recognitions = [], []
    with show_progress("Shuffled control", _CONTROL_COUNT, unit="run") as report_progress:
        for _ in range(_CONTROL_COUNT):
            system = _fit_system(recipe, train.shuffled(rng), train, seed)
            accuracies.append(compute_accuracy(system, test))
            recognitions.append(recognition(system, train, test))
            report_progress(len(accuracies))
    return {
        "shuffled_accuracy": float(np.mean(accuracies)),
        "shuffled_recognition": float(np.mean(recognitions)),
        "shuffled_recognition_runs": recognitions,
    }


def _compute_accuracy_curves(
    system: MirrorSystem, no_context_system: MirrorSystem, baselines: Baselines, test: GraspData
) -> dict[str, list[float]]:
    """Return the mean number of frames seen and each accuracy, up to the whole movement."""
    lengths = list(map(len, test.motor))
    n_points = min(max(lengths), _MAX_CURVE_POINTS)
    curves = defaultdict(list)
    for fraction in np.arange(1, n_points + 1) / n_points:
        hidden = hide_steps(test, fraction)
        curves["frames"].append(fmean(count_prefix_steps(length, fraction) for length in lengths))
        curves["model"].append(compute_accuracy(system, hidden))
        curves["no_context"].append(compute_accuracy(no_context_system, hidden))
        curves["nearest_neighbour"].append(baselines.score_nearest_frame(test, fraction))
    return dict(curves)


def _sample_dtw_movements(baselines: Baselines, test: GraspData, seed: int) -> GraspData:
    """Return `test`, or a random subset within `_MAX_DTW_OPERATIONS`, which may be empty."""
    n_movements = int(len(test) * _MAX_DTW_OPERATIONS / baselines.count_dtw_operations(test))
    return test.select(np.random.default_rng(seed).permutation(len(test))[:n_movements])


def _compute_phase_a_quality(system: MirrorSystem, data: GraspData) -> dict[str, dict[str, float]]:
    scaled_views = apply_per_view(lambda visual, view: system.scale(visual=visual, view=view), data)
    visual_sequences = [sequence for sequences in scaled_views for sequence in sequences]
    return {
        "f5": compute_map_quality(system.f5_, system.scale(motor=data.motor)),
        "stsp": compute_map_quality(system.stsp_, visual_sequences),
    }
