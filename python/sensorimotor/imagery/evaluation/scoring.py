"""Aggregation of trial outcomes into the scores of results.json."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np

from sensorimotor._utils.validation import RandomStateLike, create_rng, validate_integer
from sensorimotor.imagery import measures
from sensorimotor.imagery._parallel import run_jobs
from sensorimotor.imagery.corpus import Corpus
from sensorimotor.imagery.evaluation.trials import (
    ImaginedPath,
    Trial,
    compute_inverse_errors_deg,
    imagine_paths,
    run_object_trials,
    run_scene_trials,
)
from sensorimotor.imagery.memory import MemoryModule
from sensorimotor.imagery.shapes.worlds import CORNER_COUNTS
from sensorimotor.imagery.system import ImagerySystem

_OBJECTS_PER_JOB = 50
_SCENES_PER_JOB = 25


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    results : dict
        JSON-serializable scores, with 95% confidence intervals under "intervals".
    trials : list of Trial
        Tasks 1 and 2 on each held-out object.
    imagined_paths : list of ImaginedPath
        Task 3 on each traced held-out object.
    """

    results: dict[str, Any]
    trials: list[Trial]
    imagined_paths: list[ImaginedPath]


class _TaskScores(NamedTuple):
    """The scores of one task, and the 95% intervals of the main ones, by result key."""

    scores: dict[str, Any]
    intervals: dict[str, list[float]]


def evaluate(
    system: ImagerySystem,
    held_out: Corpus,
    n_scenes: int = 0,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score the three tasks on held-out objects, and optionally scene descriptions.

    Parameters
    ----------
    system : ImagerySystem
        A trained system.
    held_out : Corpus
        Test objects from the training world. Each is rendered again for tasks 1 and 2.
    n_scenes : int, default=0
        Number of random scenes of two or three objects.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the queries, the pixel noise and the scenes.
    n_jobs : int, optional
        Number of processes. It does not affect the result.

    Returns
    -------
    Evaluation
        Its `results` holds the scores, with 95% confidence intervals under "intervals".
    """
    memory, rng = system._get_memory(), create_rng(random_state)
    if held_out.world != memory.world or not held_out.traced.any():
        raise ValueError(
            f"held_out must have traced objects of the {memory.world.name} world, "
            f"got {held_out.traced.sum()} of the {held_out.world.name} world"
        )
    n_scenes = validate_integer("n_scenes", n_scenes, min_value=0)

    jobs = [
        partial(run_object_trials, system, held_out[np.array(rows)], *rng.spawn(1))
        for rows in batched(range(len(held_out)), _OBJECTS_PER_JOB, strict=False)
    ]
    trials = list(chain.from_iterable(run_jobs("Asking", jobs, n_jobs)))
    traced = held_out[held_out.traced]
    imagined_paths = imagine_paths(memory, traced)
    task_scores = [
        _score_identification(trials, memory.world.max_corners),
        _score_verification(trials),
        _score_imagination(imagined_paths),
        _score_inverse_model(memory, traced),
    ]
    if n_scenes:
        task_scores.append(_score_scenes(system, n_scenes, rng, n_jobs))

    results: dict[str, Any] = {
        "held_out_objects": len(held_out),
        "untraced_objects": len(held_out) - len(traced),
        "focus_px": system.recipe_.focus_px,
    }
    intervals: dict[str, list[float]] = {}
    for task in task_scores:
        results |= task.scores
        intervals |= task.intervals
    return Evaluation(results | {"intervals": intervals}, trials, imagined_paths)


def _score_proportions(outcomes: dict[str, list[bool]]) -> _TaskScores:
    return _TaskScores(
        {key: float(np.mean(values)) for key, values in outcomes.items()},
        {key: measures.compute_proportion_interval(values) for key, values in outcomes.items()},
    )


def _score_identification(trials: list[Trial], max_corners: int) -> _TaskScores:
    scores, intervals = _score_proportions(
        {
            "shape_accuracy": [trial.is_shape_correct for trial in trials],
            "size_accuracy": [trial.is_size_correct for trial in trials],
        }
    )
    # A path with fewer than `count` saccades contributes its final prediction.
    scores["shape_accuracy_by_saccade"] = [
        float(np.mean([trial.shapes_by_saccade[:count][-1:] == (trial.shape,) for trial in trials]))
        for count in range(1, max_corners + 1)
    ]
    return _TaskScores(scores, intervals)


def _score_verification(trials: list[Trial]) -> _TaskScores:
    y_true = np.repeat([True, False], len(trials))
    y_pred = [trial.true_positive for trial in trials] + [trial.false_positive for trial in trials]
    counts = measures.confusion(y_true, y_pred)
    reasons = Counter(trial.rejection_reason for trial in trials if not trial.false_positive)
    return _TaskScores(
        {"verification_f1": counts["f1"], "verification": counts, "rejections": dict(reasons)},
        {"verification_f1": measures.compute_f1_interval(counts)},
    )


def _score_imagination(paths: list[ImaginedPath]) -> _TaskScores:
    closures = np.array([path.closure for path in paths])
    shapes = np.array([path.shape for path in paths])
    samples = {
        "closure": closures.mean(axis=1),
        "fidelity": np.array([path.fidelity for path in paths]),
    }
    scores: dict[str, Any] = {key: float(values.mean()) for key, values in samples.items()}
    scores["closure_by_axis"] = {
        shape: closures[shapes == shape].mean(axis=0).tolist()
        for shape in CORNER_COUNTS
        if shape in shapes
    }
    intervals = {key: measures.compute_mean_interval(values) for key, values in samples.items()}
    return _TaskScores(scores, intervals)


def _score_inverse_model(memory: MemoryModule, corpus: Corpus) -> _TaskScores:
    # Normalized so that the mean over objects equals the mean over saccades.
    error_sums_deg = np.abs(compute_inverse_errors_deg(memory, corpus)).sum(axis=1)
    errors_deg = error_sums_deg / corpus.n_corners.mean()
    axis_errors_deg = errors_deg.mean(axis=0)
    worst_axis = axis_errors_deg.argmax()
    return _TaskScores(
        {
            "inverse_error_deg": float(axis_errors_deg[worst_axis]),
            "inverse_error_by_axis": axis_errors_deg.tolist(),
        },
        {"inverse_error_deg": measures.compute_mean_interval(errors_deg[:, worst_axis])},
    )


def _score_scenes(
    system: ImagerySystem, n_scenes: int, rng: np.random.Generator, n_jobs: int | None
) -> _TaskScores:
    jobs = [
        partial(run_scene_trials, system, len(batch), *rng.spawn(1))
        for batch in batched(range(n_scenes), _SCENES_PER_JOB, strict=False)
    ]
    outcomes = list(chain.from_iterable(run_jobs("Scenes", jobs, n_jobs)))
    scores, intervals = _score_proportions(
        {"relation_accuracy": [all(outcome.values()) for outcome in outcomes]}
    )
    scores["scenes"] = n_scenes
    scores["relations"] = {
        relation: float(np.mean([outcome[relation] for outcome in outcomes]))
        for relation in outcomes[0]
    }
    return _TaskScores(scores, intervals)
