"""Supervised baselines, which get the labels and the model's preprocessing and blends."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.mirror._preprocessing import FeatureScaler
from sensorimotor.mirror._training_data import interpolate_steps, prepare_visual
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.measures import count_prefix_steps, repeat_labels
from sensorimotor.mirror.recipes import Recipe


class Baselines:
    """Nearest-neighbor classifiers of visual sequences.

    Parameters
    ----------
    train : GraspData
        Labeled training movements.
    recipe : Recipe
        Sets the normalization, scaling and blends.
    seed : int
        Seeds the blends.
    """

    def __init__(self, train: GraspData, recipe: Recipe, seed: int) -> None:
        movements, self._normalizer, feature_range = prepare_visual(
            train.visual, recipe, np.random.default_rng(seed)
        )
        self._scaler = FeatureScaler(feature_range)
        self._sequences = [sequence for views in movements for sequence in views]
        self._movement_indices = np.arange(len(train)).repeat(len(movements[0]))
        self._labels = train.grasps

    def find_nearest_movements(self, test: GraspData, prefix_fraction: float) -> IndexArray:
        """Match the last frame of each prefix with the training frames at the same relative time.

        Returns
        -------
        indices : ndarray of shape (n_views * n_movements,)
            The nearest training movement, in the order of `repeat_labels(test)`.
        """
        test_frames, train_frames = (
            [sequence[count_prefix_steps(len(sequence), prefix_fraction) - 1] for sequence in side]
            for side in (self._prepare_sequences(test), self._sequences)
        )
        nearest = pairwise_distances_argmin(np.array(test_frames), np.array(train_frames))
        return np.asarray(self._movement_indices[nearest])

    def score_nearest_frame(self, test: GraspData, prefix_fraction: float = 1) -> float:
        """Return the accuracy of `find_nearest_movements`."""
        predicted = self._labels[self.find_nearest_movements(test, prefix_fraction)]
        return float(np.mean(predicted == repeat_labels(test)))

    def score_dtw(self, test: GraspData) -> float:
        """Return the accuracy of the nearest whole sequence by dynamic time warping."""
        labels = self._labels[self._movement_indices]
        predicted = predict_dtw(self._sequences, labels, self._prepare_sequences(test))
        return float(np.mean(predicted == repeat_labels(test)))

    def count_dtw_operations(self, test: GraspData) -> int:
        """Return the number of coordinate differences that `score_dtw` computes."""
        n_test_frames = len(test.views) * sum(map(len, test.motor))
        return n_test_frames * sum(sequence.size for sequence in self._sequences)

    def _prepare_sequences(self, data: GraspData) -> list[FloatArray]:
        """Return the scaled sequences view by view, with missing values filled in."""
        movements = []
        for views in map(np.asarray, data.visual):
            if self._normalizer:
                views = np.array(list(map(self._normalizer.normalize_sequence, views)))
            movements.append(self._scaler.scale(views))
        return [
            np.nan_to_num(interpolate_steps(views[view]))
            for view in range(len(data.views))
            for views in movements
        ]


def predict_dtw(
    train_sequences: Sequence[FloatArray], labels: NDArray[Any], sequences: Sequence[FloatArray]
) -> NDArray[Any]:
    """Return the label of each sequence's nearest training sequence by dynamic time warping.

    The cost is the sum of Euclidean distances along the path, divided by the sum of the lengths.
    """
    from dtaidistance import dtw_ndim

    series = [np.ascontiguousarray(item, np.float64) for item in (*sequences, *train_sequences)]
    lengths, n_test = np.array(list(map(len, series))), len(sequences)
    block = (0, n_test), (n_test, len(series))
    costs = dtw_ndim.distance_matrix_fast(
        series, block=block, compact=True, parallel=False, inner_dist="euclidean"
    )
    costs = np.reshape(costs, (n_test, -1)) / np.add.outer(lengths[:n_test], lengths[n_test:])
    return np.asarray(labels[costs.argmin(axis=1)])
