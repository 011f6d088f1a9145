"""The default last sigma of a SOM: the narrowest that keeps the topographic error (TE) low.

A narrower neighborhood lowers the quantization error but folds the map, at a width that depends on
the data. So the last stages of a fit measure the TE, and adjust sigma toward a target.
"""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from sensorimotor._engine import Map, OutputKind
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._training.batch import BatchTrainer
from sensorimotor.maps._training.minibatch import StratifiedSampler

# At this width, a unit's neighbors have a weight of 1.5e-5, and the rule is that of k-means.
MIN_SIGMA = 0.3
# Tuning starts here. Online training, which is not tuned, ends here.
SMOOTH_SIGMA = 1.0

_MAX_VALIDATION_ROWS = 4096
_TUNING_FRACTION = 0.4
_MAX_ERROR, _TARGET_ERROR = 0.09, 0.083
# TE falls with about the third power of sigma, and lags it by a few stages.
_FEEDBACK_EXPONENT, _MAX_FACTOR = 0.2, 1.15
# Widening is abandoned at this multiple of the quantization error at SMOOTH_SIGMA. Nearly
# one-dimensional data, such as an unscaled table, has a high TE at any width.
_MAX_QUANTIZATION_RATIO = 1.25
# If no width meets _MAX_ERROR, a narrower one is preferred up to this multiple of the lowest TE.
_MAX_ERROR_RATIO = 1.1
# If even the lowest TE is this high, the map is folded anyway, and the narrowest width is used.
_FOLDED_ERROR = 0.25


class _Checkpoint(NamedTuple):
    sigma: float
    error: float
    map: Map


def draw_validation_rows(dataset: Dataset) -> Dataset:
    """Return all of a small `dataset`, or else a fixed sample of its rows."""
    if dataset.n_steps <= _MAX_VALIDATION_ROWS and dataset.is_local:
        return dataset
    sampler = StratifiedSampler(dataset.n_steps, dataset.sample_weight, np.random.default_rng(0))
    return next(dataset.take_subsets([sampler.draw_indices(_MAX_VALIDATION_ROWS)]))


def _measure_mean(kind: OutputKind, map: Map, rows: Dataset) -> float:
    values = rows.map_steps(partial(rows.backend.run_inference, kind, map))
    return float(np.average(values, weights=rows.sample_weight))


def _select_checkpoint(checkpoints: list[_Checkpoint]) -> _Checkpoint:
    """Return the narrowest checkpoint with an acceptable TE, and the latest of equal ones."""
    min_error = min(checkpoint.error for checkpoint in checkpoints)
    if min_error <= _MAX_ERROR:
        limit = _MAX_ERROR
    else:
        limit = _MAX_ERROR_RATIO * min_error if min_error < _FOLDED_ERROR else 1.0
    acceptable = (checkpoint for checkpoint in checkpoints[::-1] if checkpoint.error <= limit)
    return min(acceptable, key=lambda checkpoint: checkpoint.sigma)


def train_with_tuned_sigma(trainer: BatchTrainer, validation_rows: Dataset) -> float:
    """Run all stages of `trainer`, leave it at the best one's map, and return that one's sigma."""
    trainer.anneal_sigma(math.ceil((1 - _TUNING_FRACTION) * trainer.plan.n_stages))
    sigma = initial_sigma = trainer.schedule.sigma[1]
    measure_quantization = partial(_measure_mean, "bmu_distances", rows=validation_rows)
    initial_map, can_widen = trainer.map, True
    measure_initial = cache(partial(measure_quantization, initial_map))
    checkpoints: list[_Checkpoint] = []
    while True:
        if (
            can_widen
            and sigma > initial_sigma
            and measure_quantization(trainer.map) > _MAX_QUANTIZATION_RATIO * measure_initial()
        ):
            sigma, can_widen = initial_sigma, False
            trainer.replace_map(initial_map)
        error = _measure_mean("topographic_errors", trainer.map, validation_rows)
        checkpoints.append(_Checkpoint(sigma, error, trainer.map))
        best = _select_checkpoint(checkpoints)
        if best.error <= _MAX_ERROR:
            checkpoints = [best]  # The others cannot be selected later, and each holds a codebook.
        if not trainer.n_remaining:
            trainer.replace_map(best.map)
            return best.sigma
        factor = (error / _TARGET_ERROR) ** _FEEDBACK_EXPONENT if can_widen else 0
        sigma *= min(max(factor, 1 / _MAX_FACTOR), _MAX_FACTOR)
        sigma = min(max(sigma, MIN_SIGMA), max(trainer.map.lattice[:2]) / 2)
        trainer.run_stage(sigma)
