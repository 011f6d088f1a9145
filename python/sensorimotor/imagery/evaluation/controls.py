"""Controls for the paper's tasks: corner counting, untrained networks and distractors."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from sensorimotor.icub import Robot
from sensorimotor.imagery import measures
from sensorimotor.imagery._parallel import limit_to_one_thread
from sensorimotor.imagery._reasons import RecognitionError
from sensorimotor.imagery.corpus import Corpus
from sensorimotor.imagery.evaluation.scoring import evaluate
from sensorimotor.imagery.eye import Eye
from sensorimotor.imagery.models import BaseNetwork
from sensorimotor.imagery.shapes.worlds import CORNER_COUNTS
from sensorimotor.imagery.staging import SceneObject, SceneSimulator, place_object
from sensorimotor.imagery.system import ImagerySystem

_MAX_OBJECTS = 100
_OBJECTS_PER_DISTRACTOR = 2.5
_UNTRAINED_KEYS = ("shape_accuracy", "size_accuracy", "verification_f1", "fidelity")
# A rectangle, a rhombus, a trapezoid and a kite.
_DISTRACTORS = np.array(
    [
        [-1 - 0.7j, 1 - 0.7j, 1 + 0.7j, -1 + 0.7j],
        [-1j, 0.7, 1j, -0.7],
        [-1 - 0.8j, 1 - 0.8j, 0.55 + 0.8j, -0.55 + 0.8j],
        [-1.2j, 0.8 + 0.2j, 0.8j, -0.8 + 0.2j],
    ]
)


def score_controls(
    system: ImagerySystem, training: Corpus, held_out: Corpus, seed: int
) -> dict[str, Any]:
    """Return the "controls" of results.json, for up to 100 objects of `held_out`."""
    rng, objects = np.random.default_rng(seed), held_out[:_MAX_OBJECTS]
    untrained = _reinitialize_networks(system, training, rng)
    untrained_results = evaluate(untrained, objects, random_state=rng).results
    simulator, world = SceneSimulator(objects.world), objects.world
    shapes_by_count = {CORNER_COUNTS[shape]: shape for shape in world.shapes}

    counted, other_shapes, rejections = [], [], []
    true_shapes = [world.shapes[index] for index in objects.shape_indices]
    with limit_to_one_thread():
        for row, shape in enumerate(true_shapes):
            simulator.set_objects([objects.scene_object(row)], rng)
            counted.append(shapes_by_count.get(_count_corners(simulator)))
            other_shapes.append(rng.choice([other for other in world.shapes if other != shape]))
        for index in range(int(len(objects) / _OBJECTS_PER_DISTRACTOR) + len(_DISTRACTORS)):
            simulator.set_objects([_create_distractor(index, world.name, rng)], rng)
            rejections.append(
                [
                    not system.identify(simulator).sure,
                    _count_corners(simulator) not in shapes_by_count,
                    not untrained.identify(simulator).sure,
                ]
            )

    verdicts = np.array(counted) == np.array([true_shapes, other_shapes], object)
    confusion = measures.confusion(np.repeat([True, False], len(objects)), verdicts.ravel())
    trained_rate, counting_rate, untrained_rate = np.mean(rejections, axis=0).tolist()
    return {
        "objects": len(objects),
        "distractors": len(rejections),
        "trained": {"distractors_rejected": trained_rate},
        "corner_count": {
            "shape_accuracy": float(verdicts[0].mean()),
            "verification_f1": confusion["f1"],
            "distractors_rejected": counting_rate,
        },
        "untrained": {key: untrained_results[key] for key in _UNTRAINED_KEYS}
        | {"distractors_rejected": untrained_rate},
    }


def _reinitialize_networks(
    system: ImagerySystem, training: Corpus, rng: np.random.Generator
) -> ImagerySystem:
    """Return a copy of `system` whose networks have fresh initial weights."""

    def reinitialize[T: BaseNetwork](network: T) -> T:
        network = copy(network)
        network.initialize_parameters(network.build_dataset(training[training.traced])[0], rng)
        return network

    untrained, memory = copy(system), system.memory_
    untrained.memory_ = replace(
        memory,
        state=reinitialize(memory.state),
        elman=reinitialize(memory.elman),
        inverse=reinitialize(memory.inverse),
    )
    return untrained


def _count_corners(robot: Robot) -> int:
    try:
        return len(Eye(robot).detect_single_object())
    except RecognitionError:
        return 0


def _create_distractor(index: int, world: str, rng: np.random.Generator) -> SceneObject:
    """Return a quadrilateral at the distance and position of a random square."""
    center_deg = rng.uniform(-20, 20), rng.uniform(-1, 1)
    center_m = place_object("square", rng.uniform(0.2, 0.7), center_deg, 0, world).corners_m.mean(0)
    corners = _DISTRACTORS[index % len(_DISTRACTORS)] * 0.11 * np.exp(2j * np.pi * rng.random())
    offsets_m = np.column_stack([corners.real, -corners.imag, np.zeros(4)])
    return SceneObject("distractor", center_m + offsets_m)
