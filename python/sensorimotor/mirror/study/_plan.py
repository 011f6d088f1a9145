"""The study's conditions and parameter grids, and their expansion into runs."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from sensorimotor._utils.files import FilePath
from sensorimotor._utils.validation import validate_choice, validate_integer
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.recipes import NO_CONTEXT_CHANGES, RECIPES
from sensorimotor.mirror.study.results import Results, Row
from sensorimotor.mirror.study.trials import run_trial
from sensorimotor.runs import run_all

EXPERIMENTS = ("conditions", "f5", "stsp", "phase-b", "kappa", "occlusion")

PHASE_A_GRID = [step / 10 for step in range(1, 10)]
PHASE_B_ALPHAS = [0.1, 0.3, 0.5, 0.7, 0.9]
PHASE_B_BETAS = [0.2, 0.4, 0.6, 0.8]
KAPPAS = [0.0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1.0]

# Values of the `condition` column.
FULL_MODEL = "whole model"
NO_BLENDS = "no blends"
KAPPA_ZERO = "kappa 0"
GRADED_OUTPUT = "graded STSp output"
SHUFFLED_PAIRS = "shuffled pairs"
BASELINE = "nearest neighbour"
BASELINE_NO_BLENDS = "nearest neighbour, no blends"

# The arguments of `Recipe.changed` for each condition.
CONDITION_OVERRIDES: dict[str, dict[str, Any]] = {
    FULL_MODEL: {},
    NO_BLENDS: {"blends": 0},
    KAPPA_ZERO: {"kappa": 0.0},
    "kappa 1": {"kappa": 1.0},
    GRADED_OUTPUT: {"graded": True},
    "no context": NO_CONTEXT_CHANGES,
    SHUFFLED_PAIRS: {},
    BASELINE: {},
    BASELINE_NO_BLENDS: {"blends": 0},
}
_DEFAULT_RECIPE_CONDITIONS = (NO_BLENDS, BASELINE, BASELINE_NO_BLENDS)
CURVE_CONDITIONS = (FULL_MODEL, *_DEFAULT_RECIPE_CONDITIONS)
_RECORDING_CONDITIONS = (*CURVE_CONDITIONS, SHUFFLED_PAIRS)
OCCLUSION_CONDITIONS = (FULL_MODEL, SHUFFLED_PAIRS, BASELINE)


class _RunSpec(NamedTuple):
    """The arguments of `run_trial`, before the experiment and seed are added to `factors`."""

    trial: str
    factors: Row
    arguments: dict[str, Any]


def _plan_conditions(split: tuple[GraspData, GraspData] | None = None) -> Iterator[_RunSpec]:
    """Yield a run per recipe and applicable condition, on `split` or on simulated movements."""
    for recipe_name, condition in product(RECIPES, CONDITION_OVERRIDES):
        is_default = recipe_name == "default"
        if condition in _DEFAULT_RECIPE_CONDITIONS and not is_default:
            continue
        if split and condition not in _RECORDING_CONDITIONS:
            continue
        arguments = {
            "recipe": RECIPES[recipe_name].changed(**CONDITION_OVERRIDES[condition]),
            "shuffled": condition == SHUFFLED_PAIRS,
            "baseline": condition in (BASELINE, BASELINE_NO_BLENDS),
            "curves": is_default and condition in CURVE_CONDITIONS,
            "split": split,
        }
        yield _RunSpec("condition", {"recipe": recipe_name, "condition": condition}, arguments)


def _plan_phase_a_search(is_motor: bool) -> Iterator[_RunSpec]:
    """Yield a run per alpha, each of which covers every beta."""
    map_recipe = RECIPES["paper"].f5 if is_motor else RECIPES["paper"].stsp
    for alpha in PHASE_A_GRID:
        recipe = replace(map_recipe, alpha=alpha)
        arguments = {"is_motor": is_motor, "recipe": recipe, "betas": PHASE_A_GRID}
        yield _RunSpec("phase_a", {"recipe": "paper", "alpha": alpha}, arguments)


def _plan_phase_b_search(grid: Iterable[dict[str, float]]) -> Iterator[_RunSpec]:
    """Yield a run per set of parameters in `grid`."""
    for parameters in grid:
        recipe = RECIPES["paper"].changed(**parameters)
        yield _RunSpec("phase_b", {"recipe": "paper", **parameters}, {"recipe": recipe})


def _plan_occlusion() -> Iterator[_RunSpec]:
    for condition in OCCLUSION_CONDITIONS:
        arguments = {
            "recipe": RECIPES["default"],
            "shuffled": condition == SHUFFLED_PAIRS,
            "baseline": condition == BASELINE,
        }
        yield _RunSpec("occlusion", {"recipe": "default", "condition": condition}, arguments)


def _plan_experiment(experiment: str) -> Iterator[_RunSpec]:
    match experiment:
        case "conditions":
            return _plan_conditions()
        case "occlusion":
            return _plan_occlusion()
        case "f5" | "stsp":
            return _plan_phase_a_search(is_motor=experiment == "f5")
        case "phase-b":
            pairs = product(PHASE_B_ALPHAS, PHASE_B_BETAS)
            return _plan_phase_b_search({"alpha": alpha, "beta": beta} for alpha, beta in pairs)
        case _:
            return _plan_phase_b_search({"kappa": kappa} for kappa in KAPPAS)


def run_study(
    seeds: Iterable[int] = range(10),
    experiments: Collection[str] = EXPERIMENTS,
    *,
    recordings: GraspData | None = None,
    held_out: float = 0.3,
    keep_in: FilePath | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Run the selected experiments once per seed.

    Parameters
    ----------
    seeds : iterable of int, default=range(10)
        Each seed determines both the data and the training.
    experiments : collection of str, default=EXPERIMENTS
        Any of "conditions", "f5", "stsp", "phase-b", "kappa" and "occlusion".
    recordings : GraspData, optional
        Additional data on which to run both recipes and their controls.
    held_out : float, default=0.3
        Fraction of `recordings` in the test set.
    keep_in, n_jobs, scheduler
        Cache directory, process count and Dask address, as in `sensorimotor.runs.run_all`.

    Returns
    -------
    Results
        A run that raises is listed in `failures`, and does not stop the others.
    """
    for experiment in experiments:
        validate_choice("experiments", experiment, EXPERIMENTS)
    settings = []
    for seed in seeds:
        seed = validate_integer("seeds", seed, min_value=0)
        plans = {name: _plan_experiment(name) for name in EXPERIMENTS if name in experiments}
        if recordings is not None:
            plans["recordings"] = _plan_conditions(recordings.split(held_out, seed))
        for experiment, specs in plans.items():
            for trial, factors, arguments in specs:
                factors = {"experiment": experiment, **factors, "seed": seed}
                settings.append({"trial": trial, "factors": factors, "arguments": arguments})
    runs = run_all(
        run_trial,
        settings,
        keep_in=keep_in,
        n_jobs=n_jobs,
        scheduler=scheduler,
        description="Study",
    )
    return Results(
        [row for run in runs if run.error is None for row in run.result],
        [run.settings["factors"] | {"error": run.error} for run in runs if run.error is not None],
    )
