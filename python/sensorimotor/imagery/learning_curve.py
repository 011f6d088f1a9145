"""Held-out error as a function of the training set size (Fig. 10 to 12)."""

from functools import lru_cache
from typing import Any

import numpy as np

from sensorimotor._utils.files import FilePath
from sensorimotor._utils.validation import validate_integer
from sensorimotor.imagery._parallel import limit_to_one_thread
from sensorimotor.imagery.corpus import Corpus, collect_corpus
from sensorimotor.imagery.evaluation.trials import compute_inverse_errors_deg, imagine_paths
from sensorimotor.imagery.memory import MemoryModule
from sensorimotor.imagery.models import SACCADE_RANGE_DEG
from sensorimotor.imagery.shapes.geometry import EYE_RANGE_DEG
from sensorimotor.imagery.shapes.worlds import LARGE_SIZE_THRESHOLD
from sensorimotor.imagery.system import ImagerySystem
from sensorimotor.runs import Run, run_all

TRAINING_FRACTIONS = (0.15, 0.2, 0.25, 0.33, 0.4, 0.5, 0.6, 0.7)


def learning_curve(
    *,
    world: str = "upright",
    recipe: str = "default",
    n_objects: int = 2500,
    seed: int = 0,
    n_runs: int = 3,
    keep_in: FilePath | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Run]:
    """Train and score a system at each of the paper's training fractions.

    Parameters
    ----------
    world : {"upright", "polygons"}, default="upright"
    recipe : {"default", "paper"}, default="default"
    n_objects : int, default=2500
        Size of the corpus. Its last 30% is the test set of every run.
    seed : int, default=0
        Seeds the corpus, the training subsets and the training.
    n_runs : int, default=3
        Number of runs for each fraction.
    keep_in, n_jobs, scheduler
        Passed to `sensorimotor.runs.run_all`.

    Returns
    -------
    list of Run
        Ordered by fraction, then by run. Each result is that of `compute_curve_point`.
    """
    common_settings = {"world": world, "recipe": recipe, "n_objects": n_objects, "seed": seed}
    settings = [
        common_settings | {"training_fraction": fraction, "run_index": run_index}
        for fraction in TRAINING_FRACTIONS
        for run_index in range(validate_integer("n_runs", n_runs))
    ]
    return run_all(
        compute_curve_point,
        settings,
        keep_in=keep_in,
        n_jobs=n_jobs,
        scheduler=scheduler,
        description="Learning curve",
    )


def serialize_failure(run: Run) -> dict[str, Any]:
    """Return a failed run of `learning_curve` as an element of "failures" in results.json."""
    return {
        "world": run.settings["world"],
        "recipe": run.settings["recipe"],
        "n_objects": run.settings["n_objects"],
        "seed": run.settings["seed"],
        "training_share": run.settings["training_fraction"],
        "run": run.settings["run_index"],
        "error": run.error,
    }


def compute_curve_point(
    *, world: str, recipe: str, n_objects: int, seed: int, training_fraction: float, run_index: int
) -> dict[str, Any]:
    """Train on a random `training_fraction` of the corpus, and score on its last 30%."""
    with limit_to_one_thread():
        corpus = _get_cached_corpus(n_objects, world, seed)
        candidates, held_out = corpus.split(max(TRAINING_FRACTIONS))
        rng = np.random.default_rng([seed, run_index, round(100 * training_fraction)])
        n_training = round(training_fraction * n_objects)
        training = candidates[rng.permutation(len(candidates))[:n_training]]
        memory = ImagerySystem(recipe, rng).fit(training).memory_
    return {
        "training_share": training_fraction,
        "run": run_index,
        "training_objects": len(training),
        **_score_networks(memory, held_out[held_out.traced]),
    }


@lru_cache(maxsize=1)
def _get_cached_corpus(n_objects: int, world: str, seed: int) -> Corpus:
    return collect_corpus(n_objects, world, seed)


def _score_networks(memory: MemoryModule, corpus: Corpus) -> dict[str, float]:
    """Return accuracies, and mean squared errors of outputs scaled to their ranges.

    The combined error is that of complete imagined paths.
    """
    elman, saccade_mask, fixations_deg = memory.elman, corpus.made, corpus.fixations_deg

    outputs = elman.predict(fixations_deg)
    targets = elman.build_dataset(corpus)[1].swapaxes(0, 1)
    predicted_deg = memory.state.predict(
        fixations_deg[:, :-1][saccade_mask], corpus.saccades_deg[saccade_mask]
    )
    state_errors = (predicted_deg - fixations_deg[:, 1:][saccade_mask]) / EYE_RANGE_DEG
    forward_errors = np.hstack([state_errors, (outputs - targets)[saccade_mask]])
    inverse_errors = compute_inverse_errors_deg(memory, corpus)[saccade_mask] / SACCADE_RANGE_DEG
    path_errors_deg = np.vstack(
        [(path.imagined_deg - path.true_deg)[1:] for path in imagine_paths(memory, corpus)]
    )

    final_outputs = outputs[np.arange(len(corpus)), corpus.n_corners - 1]
    predicted_shapes = final_outputs[:, elman.shape_units].argmax(axis=1)
    predicted_large = final_outputs[:, elman.size_unit] > LARGE_SIZE_THRESHOLD
    return {
        "forward_error": float(np.square(forward_errors).mean()),
        "inverse_error": float(np.square(inverse_errors).mean()),
        "combined_error": float(np.square(path_errors_deg / EYE_RANGE_DEG).mean()),
        "shape_accuracy": float(np.mean(predicted_shapes == corpus.shape_indices)),
        "size_accuracy": float(np.mean(predicted_large == (corpus.sizes > LARGE_SIZE_THRESHOLD))),
    }
