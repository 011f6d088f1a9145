"""The stages between a visual frame and an action, shared by batch inference and streams."""

from sensorimotor.mirror._observation.frames import FrameNormalizer, Origin
from sensorimotor.mirror._observation.readout import (
    ActionReadout,
    compute_label_fractions,
    compute_link,
    compute_novelty_threshold,
    estimate_link,
)
from sensorimotor.mirror._observation.recurrence import F5Recurrence

__all__ = [
    "ActionReadout",
    "F5Recurrence",
    "FrameNormalizer",
    "Origin",
    "compute_label_fractions",
    "compute_link",
    "compute_novelty_threshold",
    "estimate_link",
]
