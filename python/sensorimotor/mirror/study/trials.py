"""The trial functions. Each fits models for one seed and returns rows of the results table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import stats

from sensorimotor.icub import hand_keypoints
from sensorimotor.mirror._baselines import Baselines
from sensorimotor.mirror._preprocessing import FeatureScaler, compute_feature_range
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.grasps import record_grasps
from sensorimotor.mirror.measures import census, compute_accuracy, compute_map_quality, recognition
from sensorimotor.mirror.recipes import MapRecipe, Recipe
from sensorimotor.mirror.study._occlusion import (
    VISIBLE_FRACTIONS,
    create_baseline_scorer,
    create_model_scorer,
)
from sensorimotor.mirror.study._topography import measure_topography, measure_unit_types
from sensorimotor.mirror.study.results import Row
from sensorimotor.mirror.system import MirrorSystem
from sensorimotor.mirror.views import project

_INSTANCES_PER_SPLIT = 10
_MIDPOINT_VIEWS_DEG = (45, 135, 225, 315)
_CURVE_VIEWS_DEG = range(0, 360, 15)
_CURVE_PREFIX_FRACTIONS = [step / 16 for step in range(1, 17)]

# (test set, visible fraction of each sequence) -> accuracy
type _Scorer = Callable[[GraspData, float], float]


def condition(
    seed: int,
    recipe: Recipe,
    shuffled: bool = False,
    baseline: bool = False,
    curves: bool = False,
    split: tuple[GraspData, GraspData] | None = None,
) -> list[Row]:
    """Fit and evaluate one experimental condition.

    Parameters
    ----------
    seed : int
        Seeds the simulated movements and the training.
    recipe : Recipe
        The model's hyperparameters.
    shuffled : bool, default=False
        Whether to train on randomly paired motor and visual sequences.
    baseline : bool, default=False
        Whether to evaluate the nearest-neighbor baseline, with `recipe`'s input, instead.
    curves : bool, default=False
        Whether to add accuracy against the azimuth and against the visible fraction.
    split : tuple of GraspData, optional
        Training and test sets to use instead of simulated movements. Measures that depend on the
        simulator's cameras are then omitted.

    Returns
    -------
    rows : list of dict
        Each has a `measure` and its `value`. Points of a curve also have `view_deg` or `seen`.
    """
    train, test = split or _simulate_split(seed)
    measures: dict[str, float] = {}
    scorer: _Scorer
    if baseline:
        scorer = Baselines(train, recipe, seed).score_nearest_frame
        score_accuracy: Callable[[GraspData], float] = scorer
    else:
        system = _fit_system(recipe, train, seed, shuffled)
        unit_census = census(system, train)
        measures = unit_census.summary()
        if split is None:
            measures |= measure_topography(system, train)
            measures |= measure_unit_types(system, unit_census, train)
        scorer = partial(recognition, system, train)
        score_accuracy = partial(compute_accuracy, system)
    measures |= {"recognition": scorer(test, 1), "accuracy": score_accuracy(test)}
    if split:
        return _build_rows(measures)
    between_views = _reproject_views(test, _MIDPOINT_VIEWS_DEG)
    measures["recognition_between_views"] = scorer(between_views, 1)
    measures["accuracy_between_views"] = score_accuracy(between_views)
    return _build_rows(measures) + (_compute_accuracy_curves(scorer, test) if curves else [])


def evaluate_phase_a(seed: int, is_motor: bool, recipe: MapRecipe, betas: list[float]) -> list[Row]:
    """Return WD, ENT and QE of the motor or visual map for each of `betas`.

    Each view is scaled separately, as in the paper's recipe.
    """
    train, _ = _simulate_split(seed)
    # Shape (n_views, n_movements, n_steps, n_features), where the motor data is a single view.
    views = np.array([train.motor]) if is_motor else np.swapaxes(train.visual, 0, 1)
    X = np.concatenate(
        [FeatureScaler(compute_feature_range(view, (0, 1))).scale(view) for view in views]
    )
    rows = []
    for beta in betas:
        map_recipe = replace(recipe, beta=beta)
        som = map_recipe.create_map(progress=False, random_state=seed, n_jobs=1).fit(X)
        rows += _build_rows(compute_map_quality(som, X), {"beta": beta})
    return rows


def evaluate_phase_b(seed: int, recipe: Recipe) -> list[Row]:
    """Return F5's unit statistics, WD, ENT, QE and accuracy from visual input alone."""
    train, test = _simulate_split(seed)
    system = _fit_system(recipe, train, seed)
    unit_census = census(system, train)
    unit_hits = unit_census.wins.sum(axis=(1, 2, 3))
    quantization_errors = [
        np.sqrt(system.distances(visual=sequence, view=view).min(axis=1)).mean()
        for views in train.visual
        for view, sequence in enumerate(views)
    ]
    return _build_rows(
        {
            **unit_census.summary(),
            "winner_distribution": float(np.mean(unit_hits > 0)),
            "entropy_bits": float(stats.entropy(unit_hits, base=2)),
            "quantization_error": float(np.mean(quantization_errors)),
            "recognition": recognition(system, train, test),
        }
    )


def evaluate_occlusion(seed: int, recipe: Recipe, shuffled: bool, baseline: bool) -> list[Row]:
    """Return the accuracy and the end posture's error for each visible fraction of the grasps."""
    train, test = _simulate_split(seed)
    if baseline:
        score = create_baseline_scorer(Baselines(train, recipe, seed), train, test)
    else:
        score = create_model_scorer(_fit_system(recipe, train, seed, shuffled), test)
    return [
        row
        for fraction in VISIBLE_FRACTIONS
        for row in _build_rows(score(fraction), {"seen": fraction})
    ]


_TRIALS: dict[str, Callable[..., list[Row]]] = {
    "phase_a": evaluate_phase_a,
    "phase_b": evaluate_phase_b,
    "condition": condition,
    "occlusion": evaluate_occlusion,
}


def run_trial(trial: str, factors: Row, arguments: dict[str, Any]) -> list[Row]:
    """Call the function named `trial` with `arguments`, and add `factors` to each of its rows."""
    return [factors | row for row in _TRIALS[trial](factors["seed"], **arguments)]


@lru_cache(maxsize=64)
def _simulate_split(seed: int) -> tuple[GraspData, GraspData]:
    """Return the training and test sets that `sensorimotor mirror` uses for `seed`."""
    return record_grasps(2 * _INSTANCES_PER_SPLIT, random_state=seed).halves()


def _fit_system(recipe: Recipe, data: GraspData, seed: int, shuffled: bool = False) -> MirrorSystem:
    pairs = data.shuffled(np.random.default_rng([seed, 1])) if shuffled else data
    system = MirrorSystem(recipe, progress=False, random_state=seed).fit(pairs.motor, pairs.visual)
    return system.label_units(data.motor, data.grasps)


def _reproject_views(data: GraspData, views_deg: Sequence[float]) -> GraspData:
    """Return simulated `data` as recorded by cameras at the azimuths `views_deg`."""
    visual = [project(keypoints, views_deg) for keypoints in hand_keypoints(data.motor)]
    return replace(data, visual=visual, views=tuple(map(str, views_deg)))


def _compute_accuracy_curves(scorer: _Scorer, test: GraspData) -> list[Row]:
    """Return the accuracy at each azimuth, then at each visible fraction of the sequences."""
    rows = []
    for view_deg in _CURVE_VIEWS_DEG:
        accuracy = scorer(_reproject_views(test, [view_deg]), 1)
        rows += _build_rows({"recognition_at_view": accuracy}, {"view_deg": view_deg})
    for fraction in _CURVE_PREFIX_FRACTIONS:
        rows += _build_rows({"recognition_so_far": scorer(test, fraction)}, {"seen": fraction})
    return rows


def _build_rows(measures: dict[str, float], factors: Row | None = None) -> list[Row]:
    return [(factors or {}) | {"measure": name, "value": value} for name, value in measures.items()]
