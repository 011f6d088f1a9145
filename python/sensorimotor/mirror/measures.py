"""Evaluation of a fitted `MirrorSystem`: hit counts, mirror units and recognition accuracy.

A hit, or win, is a step at which a unit is the best matching unit (BMU).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sensorimotor._utils.validation import FloatArray, IndexArray, RandomStateLike
from sensorimotor.maps import MergeSOM
from sensorimotor.mirror._preprocessing import copy_allowing_missing
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.system import MirrorSystem

MIN_HITS = 3
SELECTIVITY_THRESHOLD = 0.9

_NO_MAJORITY = -1


@dataclass(frozen=True, eq=False)
class Census:
    """Hit counts of F5 from visual input alone, and the unit statistics derived from them.

    Attributes
    ----------
    wins : ndarray of shape (n_units, n_views, n_classes, 2)
        How often each unit is the BMU, by view, grasp class and half of the movement.
    """

    wins: IndexArray

    @property
    def mirror(self) -> NDArray[np.bool_]:
        """Mask of shape `(n_units,)`: the mirror units, which have at least three hits."""
        return np.asarray(self.wins.sum(axis=(1, 2, 3)) >= MIN_HITS)

    @property
    def views(self) -> NDArray[np.bool_]:
        """Mask of shape `(n_units, n_views)`: the views in which each mirror unit has a hit."""
        return np.asarray(self.wins.any(axis=(2, 3)) & self.mirror[:, None])

    @property
    def mirror_units(self) -> int:
        """Number of mirror units."""
        return int(self.mirror.sum())

    @property
    def invariant_units(self) -> int:
        """Number of mirror units with a hit in every view."""
        return int(self.views.all(axis=1).sum())

    @property
    def invariant_share(self) -> float:
        """Fraction of mirror units that are invariant, or 0 if there are none."""
        return self.invariant_units / max(self.mirror_units, 1)

    @property
    def grasp_selectivity(self) -> float:
        """Fraction of units with at least 90% of their hits in one grasp class.

        Only hits in the second half of a movement count, and only units with at least three.
        """
        late_hits = self.wins[..., 1].sum(axis=1)
        late_hits = late_hits[late_hits.sum(axis=1) >= MIN_HITS]
        is_selective = late_hits.max(axis=1) / late_hits.sum(axis=1) >= SELECTIVITY_THRESHOLD
        return float(is_selective.sum() / max(len(late_hits), 1))

    def summary(self) -> dict[str, float]:
        """Return the scalar statistics by name."""
        return {
            "mirror_units": self.mirror_units,
            "invariant_units": self.invariant_units,
            "variant_units": self.mirror_units - self.invariant_units,
            "invariant_share": self.invariant_share,
            "grasp_selectivity": self.grasp_selectivity,
        }


def census(system: MirrorSystem, data: GraspData) -> Census:
    """Count F5's hits from visual input alone.

    Parameters
    ----------
    system : MirrorSystem
        A fitted model.
    data : GraspData
        The movements to observe from every view, usually the training set.

    Returns
    -------
    Census
    """
    return Census(_count_hits(apply_per_view(system.observe, data), data, system.f5_))


def recognition(
    system: MirrorSystem, train: GraspData, test: GraspData, seen: float = 1.0
) -> float:
    """Compute the accuracy with which F5 classifies grasps from visual input alone.

    Each unit is labeled with the class of most of its hits on the motor sequences of `train`.
    A visual sequence is classified by a majority vote of the BMUs in its second half. A tied or
    empty vote counts as an error.

    Parameters
    ----------
    system : MirrorSystem
        A fitted model.
    train : GraspData
        The movements that label the units.
    test : GraspData
        The movements to classify, once per view.
    seen : float, default=1.0
        Leading fraction of each test sequence to use, in (0, 1].

    Returns
    -------
    accuracy : float
    """
    if not 0 < seen <= 1:
        raise ValueError(f"seen must be above 0 and at most 1, got {seen}")
    classes = train.kinds
    unit_labels = _find_majority(count_motor_hits(system, train).sum(axis=(1, 3)))
    is_correct = []
    for bmu_sequences in apply_per_view(system.observe, test):
        for bmus, expected in zip(bmu_sequences, test.grasps, strict=True):
            votes = unit_labels[get_second_half(bmus[: count_prefix_steps(len(bmus), seen)])]
            vote_counts = np.bincount(votes[votes != _NO_MAJORITY], minlength=len(classes))
            predicted = _find_majority(vote_counts)
            is_correct.append(predicted != _NO_MAJORITY and classes[predicted] == expected)
    return float(np.mean(is_correct))


def compute_accuracy(system: MirrorSystem, data: GraspData) -> float:
    """Return the fraction of `data`'s sequences that `predict` names correctly. None is wrong."""
    return float(np.mean(predict_views(system, data) == repeat_labels(data)))


def compute_confusion_matrix(system: MirrorSystem, data: GraspData) -> IndexArray:
    """Count `predict`'s answers by actual and predicted class. The last column counts None."""
    assert system.classes_ is not None
    indices = {label: index for index, label in enumerate([*system.classes_.tolist(), None])}
    counts = np.zeros((len(indices) - 1, len(indices)), np.int64)
    for expected, actual in zip(repeat_labels(data), predict_views(system, data), strict=True):
        counts[indices[expected], indices[actual]] += 1
    return counts


def predict_views(system: MirrorSystem, data: GraspData) -> NDArray[np.object_]:
    """Return `predict`'s answers for all movements of the first view, then of the second, etc."""
    return np.array(apply_per_view(system.predict, data), dtype=object).ravel()


def repeat_labels(data: GraspData) -> NDArray[np.str_]:
    """Return the labels in the order of `predict_views`."""
    return np.tile(data.grasps, len(data.views))


def hide_steps(data: GraspData, visible_fraction: float) -> GraspData:
    """Return a copy whose visual frames are NaN after the leading `visible_fraction`."""
    visual: list[FloatArray] = [np.array(views, dtype=np.float64) for views in data.visual]
    for views in visual:
        views[:, count_prefix_steps(views.shape[1], visible_fraction) :] = np.nan
    return replace(data, visual=visual)


def shuffled_control(
    system: MirrorSystem, train: GraspData, test: GraspData, random_state: RandomStateLike = None
) -> float:
    """Compute the `recognition` of a clone of `system` fitted on randomly paired sequences.

    Parameters
    ----------
    system : MirrorSystem
        The model to clone. It is not modified.
    train, test : GraspData
        As in `recognition`. The clone is fitted on `train.shuffled(random_state)`.
    random_state : int, Generator or RandomState, optional
        Controls the pairing.

    Returns
    -------
    accuracy : float
    """
    shuffled = train.shuffled(random_state)
    return recognition(clone(system).fit(shuffled.motor, shuffled.visual), train, test)


def compute_map_quality(som: MergeSOM, sequences: Any) -> dict[str, float]:
    """Return the paper's WD, ENT and QE of `som` on scaled `sequences`."""
    som = copy_allowing_missing(som)
    return {
        "winner_distribution": som.winner_distribution(sequences),
        "entropy_bits": som.entropy(sequences),
        "quantization_error": som.quantization_error(sequences),
    }


def count_motor_hits(system: MirrorSystem, data: GraspData) -> IndexArray:
    """Count F5's hits from motor input alone, with shape `(n_units, 1, n_classes, 2)`."""
    return _count_hits([system.execute(data.motor)], data, system.f5_)


def count_stsp_hits(system: MirrorSystem, data: GraspData) -> IndexArray:
    """Count STSp's hits, with shape `(n_units, n_views, n_classes, 2)`."""
    return _count_hits(apply_per_view(system.perceive, data), data, system.stsp_)


def apply_per_view[T](function: Callable[[list[FloatArray], int], T], data: GraspData) -> list[T]:
    """Call `function(sequences, view_index)` on all movements of each view of `data`."""
    return [
        function([views[view_index] for views in data.visual], view_index)
        for view_index in range(len(data.visual[0]))
    ]


def get_second_half(bmus: IndexArray) -> IndexArray:
    """Return the steps from the midpoint on, where the grasp classes differ most."""
    return bmus[len(bmus) // 2 :]


def count_prefix_steps(n_steps: int, fraction: float) -> int:
    """Return the length of the leading `fraction` of a sequence, which is at least 1."""
    return max(1, round(fraction * n_steps))


def _count_hits(
    bmus_by_view: Sequence[list[IndexArray]], data: GraspData, som: MergeSOM
) -> IndexArray:
    """Histogram `bmus_by_view[view][movement]` into shape `(n_units, n_views, n_classes, 2)`."""
    n_units = len(som.weights_)
    classes, class_indices = np.unique(data.grasps, return_inverse=True)
    hits = np.zeros((n_units, len(bmus_by_view), len(classes), 2), np.int64)
    for view_index, bmu_sequences in enumerate(bmus_by_view):
        for bmus, class_index in zip(bmu_sequences, class_indices, strict=True):
            for half, half_bmus in enumerate(np.split(bmus, [len(bmus) // 2])):
                hits[:, view_index, class_index, half] += np.bincount(half_bmus, minlength=n_units)
    return hits


def _find_majority(counts: IndexArray) -> IndexArray:
    """Return the argmax over the last axis, or `_NO_MAJORITY` for a tie or all zeros."""
    max_counts = counts.max(axis=-1, keepdims=True)
    is_unique = ((counts == max_counts).sum(axis=-1) == 1) & (max_counts[..., 0] > 0)
    return np.where(is_unique, counts.argmax(axis=-1), _NO_MAJORITY)
