"""The dataset of paired motor and visual sequences."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray, RandomStateLike, create_rng, validate_number


@dataclass(frozen=True, eq=False)
class GraspData:
    """Paired motor and visual recordings, with one entry per movement.

    Attributes
    ----------
    motor : list of ndarray of shape (n_steps, n_joints)
        Joint values. `n_steps` may differ between movements.
    visual : list of ndarray of shape (n_views, n_steps, n_coordinates)
        Image coordinates from each view.
    grasps : ndarray of str of shape (n_movements,)
        Class labels, used for splitting and evaluation but not for training.
    views : tuple of str
        View names, in the order of the first axis of each `visual` entry.
    subjects : ndarray of str of shape (n_movements,), optional
        Who performed each movement. `split` then keeps each subject on one side.
    """

    motor: list[FloatArray]
    visual: list[FloatArray]
    grasps: NDArray[np.str_]
    views: tuple[str, ...]
    subjects: NDArray[np.str_] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "grasps", np.asarray(self.grasps, dtype=str))
        if not len(self.motor) == len(self.visual) == len(self.grasps):
            raise ValueError(
                "motor, visual and grasps must have equal lengths, got "
                f"{len(self.motor)}, {len(self.visual)} and {len(self.grasps)}"
            )
        if self.subjects is not None:
            object.__setattr__(self, "subjects", np.asarray(self.subjects, dtype=str))
            if self.subjects.shape != self.grasps.shape:
                raise ValueError(
                    f"subjects must have shape {self.grasps.shape}, got {self.subjects.shape}"
                )

    def __len__(self) -> int:
        return len(self.motor)

    @property
    def kinds(self) -> list[str]:
        """The sorted unique class labels."""
        return sorted(set(self.grasps.tolist()))

    def select(self, movements: Iterable[int]) -> GraspData:
        """Return the subset at the indices `movements`, in that order."""
        indices = list(movements)
        motor = [self.motor[index] for index in indices]
        visual = [self.visual[index] for index in indices]
        subjects = None if self.subjects is None else self.subjects[indices]
        return GraspData(motor, visual, self.grasps[indices], self.views, subjects)

    def halves(self) -> tuple[GraspData, GraspData]:
        """Split into the first and second half, without shuffling.

        `record_grasps` cycles through the classes, so both halves of its output are balanced.
        """
        midpoint = len(self) // 2
        return self.select(range(midpoint)), self.select(range(midpoint, len(self)))

    def split(
        self, held_out: float = 0.3, random_state: RandomStateLike = None
    ) -> tuple[GraspData, GraspData]:
        """Split into a training set and a test set, stratified by class.

        With two or more `subjects`, whole subjects are held out instead, as many as come closest
        to `held_out` while every class stays in the training set.

        Parameters
        ----------
        held_out : float, default=0.3
            Fraction of movements in the test set, in (0, 1). The count is rounded up, but every
            class keeps at least one training movement.
        random_state : int, Generator or RandomState, optional
            Controls which movements are held out.

        Returns
        -------
        train, test : GraspData
        """
        if not 0 < validate_number("held_out", held_out) < 1:
            raise ValueError(f"held_out must be above 0 and below 1, got {held_out}")
        rng = create_rng(random_state)
        if self.subjects is not None and len(set(self.subjects)) > 1:
            return self._split_subjects(self.subjects, held_out, rng)
        # Rank each movement by its quantile within its class, so that any prefix is stratified.
        # One movement per class keeps an infinite rank and is never held out.
        ranks = np.full(len(self), np.inf)
        for label in self.kinds:
            indices = rng.permutation(np.flatnonzero(self.grasps == label))
            ranks[indices[1:]] = (np.arange(len(indices) - 1) + 0.5) / len(indices)
        n_test = min(math.ceil(round(held_out * len(self), 9)), np.isfinite(ranks).sum())
        if n_test == 0:
            raise ValueError(
                f"held_out={held_out} gives an empty test set for {len(self)} movements of "
                f"{len(self.kinds)} grasps; at least one grasp must have 2 or more movements"
            )
        order = np.argsort(ranks, kind="stable")
        return self.select(np.sort(order[n_test:])), self.select(np.sort(order[:n_test]))

    def _split_subjects(
        self, subjects: NDArray[np.str_], held_out: float, rng: np.random.Generator
    ) -> tuple[GraspData, GraspData]:
        is_test = np.zeros(len(self), bool)
        for subject in rng.permutation(np.unique(subjects)):
            candidate = is_test | (subjects == subject)
            is_closer = abs(candidate.mean() - held_out) < abs(is_test.mean() - held_out)
            keeps_classes = len(set(self.grasps[~candidate])) == len(self.kinds)
            if keeps_classes and (is_closer or not is_test.any()):
                is_test = candidate
        if not is_test.any():
            raise ValueError(
                "no subject can be held out, because each is the only one to perform some grasp; "
                "remove the subjects to split by movement"
            )
        return self.select(np.flatnonzero(~is_test)), self.select(np.flatnonzero(is_test))

    def shuffled(self, random_state: RandomStateLike = None) -> GraspData:
        """Return a copy with `visual` permuted across movements, which breaks the pairing.

        Each visual entry is resampled to the length of its new motor sequence.

        Parameters
        ----------
        random_state : int, Generator or RandomState, optional
            Controls the permutation.
        """
        permutation = create_rng(random_state).permutation(len(self))
        visual = []
        for motor, source_index in zip(self.motor, permutation, strict=True):
            views = np.asarray(self.visual[source_index])
            step_indices = np.linspace(0, views.shape[1] - 1, len(motor)).round().astype(int)
            visual.append(views[:, step_indices])
        return replace(self, visual=visual)
