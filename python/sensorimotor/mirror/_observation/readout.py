"""The Hebbian link from STSp to F5, and the evidence for each action that it carries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from sensorimotor._utils.validation import FloatArray, IndexArray

# Added to a probability before its logarithm, so that one frame cannot veto an action.
_PROBABILITY_FLOOR = 0.02
# A sequence is unknown if more than this fraction of its visible frames is novel.
_MAX_NOVEL_FRACTION = 0.15
# The threshold is a multiple of the novelty that this fraction of training sequences stays below.
_TRAINING_QUANTILE = 0.95
# The multiple grows with that novelty relative to the frames' standard deviation: the more the
# training movements vary, the more a new person differs from them.
_THRESHOLD_FACTOR, _THRESHOLD_SLOPE = 1.55, 2.0
# A lower bound relative to the standard deviation, in case STSp has memorized the training data.
_MIN_RELATIVE_THRESHOLD = 0.15


def compute_link(
    stsp_bmus: IndexArray, f5_bmus: IndexArray, stsp_weights: FloatArray, n_f5_units: int
) -> FloatArray:
    """Return how often each F5 unit is the motor BMU given STSp's BMU. Rows sum to 1.

    An STSp unit that is never a BMU gets the row of the nearest one that is.
    """
    counts = np.zeros((len(stsp_weights), n_f5_units))
    np.add.at(counts, (stsp_bmus, f5_bmus), 1)
    is_hit = counts.any(axis=1)
    if not is_hit.all():
        nearest = pairwise_distances_argmin(stsp_weights[~is_hit], stsp_weights[is_hit])
        counts[~is_hit] = counts[is_hit][nearest]
    return np.asarray(normalize(counts, "l1"))


def estimate_link(sts_weights: FloatArray) -> FloatArray:
    """Approximate the link from F5's visual codebook, for a version 1 model that lacks it."""
    # The power sharpens what phase B's neighborhood has smoothed.
    return np.asarray(softmax(8 * np.log(sts_weights.T.clip(1e-300)), axis=1))


def compute_novelty_threshold(bmu_distances: list[FloatArray], frames: FloatArray) -> float:
    """Return the STSp BMU distance above which a frame is novel, from the training data."""
    novelties = [np.quantile(distances, 1 - _MAX_NOVEL_FRACTION) for distances in bmu_distances]
    std = float(np.sqrt(frames.var(axis=0).sum())) or 1.0
    novelty = float(np.quantile(novelties, _TRAINING_QUANTILE)) / std
    factor = _THRESHOLD_FACTOR + _THRESHOLD_SLOPE * novelty
    return std * max(factor * novelty, _MIN_RELATIVE_THRESHOLD)


def compute_label_fractions(
    bmu_sequences: list[IndexArray], class_indices: IndexArray, n_units: int
) -> FloatArray:
    """Return each unit's class-balanced fractions of hits, or zeros for a unit without hits."""
    counts = np.zeros((n_units, class_indices.max() + 1))
    for bmus, class_index in zip(bmu_sequences, class_indices, strict=True):
        counts[:, class_index] += np.bincount(bmus, minlength=n_units)
    return np.asarray(normalize(counts / counts.sum(axis=0), "l1"))


class ActionReadout:
    """Sums evidence for each action over STSp's BMUs, and decides on an action or on none.

    Attributes
    ----------
    evidence : ndarray of shape (n_stsp_units, n_classes)
        The log probability of each action given STSp's BMU.
    novelty_threshold : float
        The BMU distance above which a frame is novel.
    """

    def __init__(
        self,
        link: FloatArray,
        label_fractions: FloatArray,
        classes: NDArray[Any],
        novelty_threshold: float | None,
    ) -> None:
        self.evidence = np.log(link @ label_fractions + _PROBABILITY_FLOOR)
        self.novelty_threshold = np.inf if novelty_threshold is None else novelty_threshold
        self._actions = classes.tolist()

    def select_action(self, total_evidence: FloatArray, n_frames: int, n_novel: int) -> Any:
        """Return the most probable action, or None if the frames are unknown or undecided."""
        if n_frames == 0 or n_novel > _MAX_NOVEL_FRACTION * n_frames:
            return None
        scores = total_evidence.tolist()
        best_score = max(scores)
        return self._actions[scores.index(best_score)] if scores.count(best_score) == 1 else None

    def compute_probabilities(
        self, total_evidence: FloatArray, n_frames: int, n_novel: int
    ) -> FloatArray:
        """Return a probability per action. They are uniform if `select_action` gives None."""
        if self.select_action(total_evidence, n_frames, n_novel) is None:
            return np.full(len(self._actions), 1 / len(self._actions))
        # Successive frames are correlated, so their sum would overstate the confidence.
        return np.asarray(softmax(total_evidence / np.sqrt(n_frames)))
