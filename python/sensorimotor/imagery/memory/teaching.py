"""Teaching a shape: extraction of the examples' scan paths, and checks against the memory."""

import os
from collections.abc import Iterable, Sequence

import numpy as np

from sensorimotor.icub.robot import Robot
from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.eye import Eye
from sensorimotor.imagery.memory.perception import Source, observe_picture, observe_robot
from sensorimotor.imagery.memory.percepts import Percept, select_subject
from sensorimotor.imagery.memory.shape_memory import (
    MAX_EXAMPLES,
    LearnedShape,
    match_shapes,
)

_DUPLICATE_ERROR = 0.3  # In tolerances. Closer shapes would make each other's answers ambiguous.


def list_examples(examples: Source | Iterable[Source]) -> list[Source]:
    """Return `examples` as a list. An array is one picture unless its shape is that of a stack."""
    if isinstance(examples, np.ndarray):
        is_stack = examples.ndim == 4 or (examples.ndim == 3 and examples.shape[2] > 4)
        return list(examples) if is_stack else [examples]
    if isinstance(examples, str | bytes) or not isinstance(examples, Iterable):
        return [examples]
    return list(examples)


def learn_from_examples(
    name: str, examples: list[Source], previous: LearnedShape | None, others: Sequence[LearnedShape]
) -> LearnedShape:
    """Return the shape `name`, with the scan paths of `examples` added to those of `previous`.

    Raises
    ------
    ValueError
        If an example does not show one clear object, or all of them show one of `others`.
    """
    paths = [] if previous is None else list(previous.exemplars)
    if not 1 <= len(examples) <= MAX_EXAMPLES - len(paths):
        raise ValueError(
            f"examples must have at least 1 picture, and a shape at most {MAX_EXAMPLES}; "
            f"got {len(examples)} for {name!r}, which has {len(paths)}"
        )
    percepts = [_trace_example(example, index) for index, example in enumerate(examples)]
    if previous is None and (duplicate := _find_duplicate(percepts, others)):
        raise ValueError(
            f"the examples of {name!r} show the known shape {duplicate!r}; "
            "shapes that differ only in rotation, size or color cannot be told apart"
        )
    has_holes = any(p.has_holes for p in percepts) or (previous is not None and previous.has_holes)
    return LearnedShape.learn(name, paths + [percept.path for percept in percepts], has_holes)


def _trace_example(example: Source, index: int) -> Percept:
    try:
        if isinstance(example, Robot):
            eye = Eye(example)
            eye.move_gaze(np.zeros(2))
            eye.capture_view()
            observation = observe_robot(eye, None, ())
        else:
            observation = observe_picture(example, ())
        percept = select_subject(observation.scene)
        if percept.reason != Reason.UNKNOWN_CONTOUR:
            raise RecognitionError(percept.reason)
        if observation.eye is not None:
            observation.eye.follow_contour(observation.view.to_angles_deg(percept.fixations_px))
    except RecognitionError as error:
        label = example if isinstance(example, str | os.PathLike) else f"examples[{index}]"
        raise ValueError(f"{label} does not show one clear shape: {error}") from None
    return percept


def _find_duplicate(percepts: list[Percept], others: Sequence[LearnedShape]) -> str | None:
    """Return the name of the shape that predicts every example almost exactly, if any."""
    names = set()
    for percept in percepts:
        matches = match_shapes(others, percept.path, percept.region.resolution)
        is_close = bool(matches) and matches[0].error < _DUPLICATE_ERROR
        names.add(matches[0].shape.name if is_close else None)
    return names.pop() if len(names) == 1 else None
