"""The training curve: for each schedule stage, the sums of BMU distances and sample weights."""

import numpy as np

from sensorimotor._utils.validation import FloatArray

# The engine divides a schedule into at most this many stages of constant rate and sigma.
MAX_STAGES = 256
CURVE_SHAPE = (MAX_STAGES, 2)


def compute_stage_errors(curve: FloatArray) -> FloatArray:
    """Return the mean BMU distance of each stage that has samples."""
    distance_sums, weight_sums = curve[curve[:, 1] > 0].T
    return np.asarray(distance_sums / weight_sums)
