"""The paper's experiment: split the corpus, train and evaluate."""

from dataclasses import dataclass

from sensorimotor._utils.validation import create_rng
from sensorimotor.imagery.corpus import Corpus
from sensorimotor.imagery.evaluation import Evaluation, evaluate
from sensorimotor.imagery.evaluation.controls import score_controls
from sensorimotor.imagery.recipes import Recipe
from sensorimotor.imagery.system import ImagerySystem

_TRAINING_FRACTION = 0.7  # As for the paper's best model.


@dataclass(frozen=True)
class Experiment:
    """A trained system, its test set and its scores."""

    system: ImagerySystem
    held_out: Corpus
    evaluation: Evaluation


def run_experiment(
    corpus: Corpus,
    recipe: str | Recipe = "default",
    seed: int = 0,
    n_scenes: int = 0,
    n_jobs: int | None = None,
) -> Experiment:
    """Train on 70% of `corpus`, and evaluate on the remainder and on `n_scenes` scenes."""
    training, held_out = corpus.split(_TRAINING_FRACTION)
    # Draw the seeds: spawning would repeat the streams of a corpus collected with the same seed.
    training_seed, evaluation_seed = create_rng(seed).integers(2**62, size=2).tolist()
    system = ImagerySystem(recipe, training_seed, n_jobs).fit(training)
    evaluation = evaluate(system, held_out, n_scenes, evaluation_seed, n_jobs)
    evaluation.results.update(
        {
            "world": corpus.world.name,
            "recipe": system.recipe_.name,
            "seed": seed,
            "training_objects": int(training.traced.sum()),
            "controls": score_controls(system, training, held_out, evaluation_seed),
        }
    )
    return Experiment(system, held_out, evaluation)
