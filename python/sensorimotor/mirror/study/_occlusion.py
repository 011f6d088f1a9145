"""The occlusion experiment, after Umiltà et al. (2001): the end of each grasp is hidden."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.mirror._baselines import Baselines
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.measures import (
    apply_per_view,
    compute_accuracy,
    count_prefix_steps,
    hide_steps,
)
from sensorimotor.mirror.system import MirrorSystem

# The first frame is the same in every grasp.
VISIBLE_FRACTIONS = [n_frames / 16 for n_frames in (2, 3, 4, 5, 6, 7, 8, 10, 12, 16)]

# visible fraction -> measures
type OcclusionScorer = Callable[[float], dict[str, float]]


def create_model_scorer(system: MirrorSystem, test: GraspData) -> OcclusionScorer:
    """Score a labeled `system`, and the control that holds its last visible posture."""

    def score(fraction: float) -> dict[str, float]:
        hidden = hide_steps(test, fraction)
        imitations = list(chain.from_iterable(apply_per_view(system.imitate, hidden)))
        held = [joints[count_prefix_steps(len(joints), fraction) - 1] for joints in imitations]
        return {
            "accuracy": compute_accuracy(system, hidden),
            "end_posture_rms_deg": _compute_end_error([joints[-1] for joints in imitations], test),
            "held_posture_rms_deg": _compute_end_error(held, test),
        }

    return score


def create_baseline_scorer(
    baselines: Baselines, train: GraspData, test: GraspData
) -> OcclusionScorer:
    """Score the label and end posture of the nearest training movement."""

    def score(fraction: float) -> dict[str, float]:
        nearest = baselines.find_nearest_movements(test, fraction)
        postures = [train.motor[index][-1] for index in nearest]
        return {
            "accuracy": baselines.score_nearest_frame(test, fraction),
            "end_posture_rms_deg": _compute_end_error(postures, test),
        }

    return score


def _compute_end_error(postures: list[FloatArray], test: GraspData) -> float:
    expected = [joints[-1] for joints in test.motor] * len(test.views)
    return float(np.sqrt(np.mean(np.subtract(postures, expected) ** 2)))
