"""Running each task on test objects and recording the outcomes."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery import measures
from sensorimotor.imagery.corpus.dataset import Corpus, get_start_attributes
from sensorimotor.imagery.memory import MemoryModule, SceneAnswer
from sensorimotor.imagery.memory.replies import parse_reason
from sensorimotor.imagery.shapes.worlds import get_size_label
from sensorimotor.imagery.staging import SceneObject, SceneSimulator, random_scene
from sensorimotor.imagery.system import ImagerySystem


@dataclass(frozen=True)
class Trial:
    """The outcome of tasks 1 and 2 on one object.

    An inconclusive answer counts as a misclassification in task 1 and as a no in task 2.

    Attributes
    ----------
    shape, size : str and float
        The ground truth.
    predicted_shape, predicted_size : str and float, or None
        The result of `identify`.
    shapes_by_saccade : tuple of str
        The predicted shape after each saccade.
    true_positive, false_positive : bool
        Whether `verify` accepted the true shape, and whether it accepted another one.
    rejection_reason : str
        The formatted `Reason` for not accepting the other shape.
    """

    shape: str
    size: float
    predicted_shape: str | None
    predicted_size: float | None
    shapes_by_saccade: tuple[str, ...]
    true_positive: bool
    false_positive: bool
    rejection_reason: str

    @property
    def is_shape_correct(self) -> bool:
        return self.predicted_shape == self.shape

    @property
    def is_size_correct(self) -> bool:
        if self.predicted_size is None:
            return False
        return get_size_label(self.predicted_size) == get_size_label(self.size)


@dataclass(frozen=True)
class ImaginedPath:
    """The outcome of task 3, conditioned on the attributes of one recorded object.

    Attributes
    ----------
    shape : str
    true_deg, imagined_deg : ndarray of shape (n_corners + 1, 2)
        The recorded and the imagined fixations.
    saccades_deg : ndarray of shape (n_corners, 2)
        The outputs of the inverse model.
    """

    shape: str
    true_deg: FloatArray
    imagined_deg: FloatArray
    saccades_deg: FloatArray

    @property
    def closure(self) -> FloatArray:
        return measures.closure(self.imagined_deg)

    @property
    def fidelity(self) -> float:
        return measures.compute_fidelity(self.imagined_deg, self.true_deg)


def run_object_trials(
    system: ImagerySystem, corpus: Corpus, rng: np.random.Generator
) -> list[Trial]:
    """Render each object, identify it, and verify its true shape and one random other shape."""
    world = corpus.world
    simulator = SceneSimulator(world)
    trials = []
    for row in range(len(corpus)):
        scene_object = corpus.scene_object(row)
        true_shape = scene_object.shape
        simulator.set_objects([scene_object], rng)
        other_shape = str(rng.choice([shape for shape in world.shapes if shape != true_shape]))
        identification = system.identify(simulator, random_state=rng)
        congruent = system.verify(true_shape, simulator, random_state=rng)
        incongruent = system.verify(other_shape, simulator, random_state=rng)
        trials.append(
            Trial(
                shape=true_shape,
                size=world.compute_size(true_shape, scene_object.outline.area),
                predicted_shape=identification.shape,
                predicted_size=identification.size,
                shapes_by_saccade=tuple(belief.shape for belief in identification.beliefs),
                true_positive=congruent.verdict is True,
                false_positive=incongruent.verdict is True,
                rejection_reason=parse_reason(incongruent.text),
            )
        )
    return trials


def imagine_paths(memory: MemoryModule, corpus: Corpus) -> list[ImaginedPath]:
    """Run task 3 with the shape, size, first fixation and direction of each object."""
    paths_deg, saccades_deg = memory.predict_paths(
        corpus.fixations_deg[:, 0], get_start_attributes(corpus)
    )
    return [
        ImaginedPath(
            shape=corpus.scene_object(row).shape,
            true_deg=corpus.fixations_deg[row, : n_corners + 1],
            imagined_deg=paths_deg[row, : n_corners + 1],
            saccades_deg=saccades_deg[row, :n_corners],
        )
        for row, n_corners in enumerate(corpus.n_corners)
    ]


def compute_inverse_errors_deg(memory: MemoryModule, corpus: Corpus) -> FloatArray:
    """Return predicted minus recorded saccades, zero-padded to (n_objects, max_corners, 2)."""
    start = get_start_attributes(corpus)
    predicted_deg = [
        memory.inverse.predict(corpus.fixations_deg[:, step], start.advance_fixation(step))
        for step in range(corpus.world.max_corners)
    ]
    return (np.stack(predicted_deg, axis=1) - corpus.saccades_deg) * corpus.made[..., None]


def run_scene_trials(
    system: ImagerySystem, n_scenes: int, rng: np.random.Generator
) -> list[dict[str, bool]]:
    """Describe random scenes of two or three objects. Return which relations are correct."""
    world = system.memory_.world
    simulator = SceneSimulator(world)
    outcomes = []
    for _ in range(n_scenes):
        scene = random_scene(int(rng.integers(2, 4)), world.name, rng)
        simulator.set_objects(scene, rng)
        outcomes.append(_check_relations(scene, system.describe(simulator, random_state=rng)))
    return outcomes


def _check_relations(scene: list[SceneObject], answer: SceneAnswer) -> dict[str, bool]:
    """Compare `answer` with `scene`, which is sorted from left to right."""
    if len(answer.objects) != len(scene) or not all(item.beliefs for item in answer.objects):
        return {"count": False, "shapes": False, "larger": False, "left": False}

    # Match answers to objects by scan path, so that the order of the answers is tested too.
    outlines = [scene_object.outline for scene_object in scene]
    path_centers_deg = np.array([item.scan_path_deg[1:].mean(axis=0) for item in answer.objects])
    matches = [
        int(np.hypot(*(path_centers_deg - outline.center_deg).T).argmin()) for outline in outlines
    ]
    pairs = list(combinations(range(len(scene)), 2))
    return {
        "count": True,
        "shapes": all(
            answer.objects[match].shape == scene_object.shape
            for match, scene_object in zip(matches, scene, strict=True)
        ),
        "larger": all(
            answer.is_larger(matches[i], matches[j])
            == (outlines[i].area_at_rest > outlines[j].area_at_rest)
            for i, j in pairs
        ),
        "left": all(answer.is_left_of(matches[i], matches[j]) for i, j in pairs),
    }
