"""Scoring of the study's hyperparameter grids."""

import numpy as np

from sensorimotor.mirror.recipes import RECIPES
from sensorimotor.mirror.study.results import Results, ValuesBySeed

# (kappa,) in the "kappa" experiment, and (alpha, beta) in the others.
type GridPoint = tuple[float, ...]
type Grid = dict[GridPoint, ValuesBySeed]

# QE is excluded: it decreases with alpha regardless of map quality, so it cannot select alpha.
_SCORED_MEASURES = ("winner_distribution", "entropy_bits", "grasp_selectivity")


def average_seeds(values: ValuesBySeed) -> float:
    return float(np.mean(list(values.values())))


def _normalize_grid(grid: Grid) -> Grid:
    """Divide every value by the best point's mean over seeds."""
    best_mean = max(map(average_seeds, grid.values())) or 1
    return {
        point: {seed: value / best_mean for seed, value in values.items()}
        for point, values in grid.items()
    }


def score_grid(results: Results, experiment: str) -> Grid:
    """Return the mean of normalized WD, ENT and, in phase B, selectivity per point and seed."""
    factors = ("kappa",) if experiment == "kappa" else ("alpha", "beta")
    grids = [
        _normalize_grid(grid)
        for measure in _SCORED_MEASURES
        if (grid := results.grouped(factors, experiment=experiment, measure=measure))
    ]
    if not grids:
        return {}
    return {
        point: {seed: float(np.mean([grid[point][seed] for grid in grids])) for seed in seeds}
        for point, seeds in grids[0].items()
    }


def find_best_point(scores: Grid) -> GridPoint:
    """Return the point with the highest mean score."""
    return max(scores, key=lambda point: average_seeds(scores[point]))


def get_paper_point(experiment: str) -> GridPoint:
    """Return the point that the paper selects in `experiment`."""
    paper = RECIPES["paper"]
    return {
        "f5": (paper.f5.alpha, paper.f5.beta),
        "stsp": (paper.stsp.alpha, paper.stsp.beta),
        "phase-b": (paper.alpha, paper.beta),
        "kappa": (paper.kappa,),
    }[experiment]


def compute_alpha_sensitivity(results: Results) -> ValuesBySeed:
    """Return the range of F5's WD over alpha minus its range over beta, per complete seed."""
    grid = results.grouped(("alpha", "beta"), experiment="f5", measure="winner_distribution")
    complete_seeds = set.intersection(*map(set, grid.values())) if grid else set()
    n_alphas = len({alpha for alpha, _ in grid})
    sensitivity = {}
    for seed in sorted(complete_seeds):
        matrix = np.reshape([values[seed] for values in grid.values()], (n_alphas, -1))
        sensitivity[seed] = float(np.ptp(matrix.mean(axis=1)) - np.ptp(matrix.mean(axis=0)))
    return sensitivity
