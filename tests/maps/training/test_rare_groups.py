import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sensorimotor import SOM

GROUP_SIZE = 50


def generate_table(n_features, distance, n_groups=1, seed=0):
    """Return 100,000 Gaussian rows whose first rows form distant groups, and their centers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100_000, n_features)).astype(np.float32)
    directions = rng.normal(size=(n_groups, n_features))
    centers = distance * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    X[: n_groups * GROUP_SIZE] += centers.repeat(GROUP_SIZE, axis=0)
    return X, centers


@pytest.mark.parametrize("params", [{}, {"epochs": 10}, {"sigma": (None, 1.5)}], ids=str)
@pytest.mark.parametrize(("n_features", "distance"), [(2, 10), (8, 15), (30, 25), (8, 1000)])
def test_rare_group_gets_own_unit(params, n_features, distance):
    X, (center,) = generate_table(n_features, distance)
    som = SOM((10, 10), **params).fit(X)
    units = np.unique(som.labels_[:GROUP_SIZE])
    assert np.isin(som.labels_, units).sum() == GROUP_SIZE
    assert np.linalg.norm(som.weights_[units] - center, axis=1).min() < 0.15 * distance


@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_labels_equal_predict_after_moving_units(missing_fraction):
    X, centers = generate_table(8, 25, n_groups=3)
    X[np.random.default_rng(1).random(X.shape) < missing_fraction] = np.nan
    som = SOM((10, 10), allow_missing=missing_fraction > 0).fit(X)
    assert (som.novelty(centers) < 5).all()
    assert_array_equal(som.labels_, som.predict(X))


def test_zero_weight_group_gets_no_unit():
    X, centers = generate_table(8, 25)
    som = SOM((10, 10)).fit(X, sample_weight=np.arange(len(X)) >= GROUP_SIZE)
    assert som.novelty(centers)[0] > 20


def test_rare_group_does_not_displace_large_cluster():
    X, _ = generate_table(2, 12)
    X[50_000:] += 8
    assert np.bincount(SOM((1, 2)).fit_predict(X)).min() > 49_000
