import numpy as np

from sensorimotor.mirror.study._topography import compute_explained_variance

LABELS = np.arange(600) % 3


def test_explained_variance_of_separated_groups():
    assert compute_explained_variance(np.column_stack([LABELS, -LABELS]), LABELS) == 1


def test_explained_variance_of_noise():
    coordinates = np.random.default_rng(0).normal(size=(600, 2))
    assert abs(compute_explained_variance(coordinates, LABELS)) < 0.02
