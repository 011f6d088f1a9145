import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
from sklearn.preprocessing import scale

from sensorimotor import SOM, MergeSOM, load

parametrize_tables = pytest.mark.parametrize(
    "X",
    [scale(load().data) for load in (load_breast_cancer, load_diabetes, load_iris, load_wine)],
    ids=["breast_cancer", "diabetes", "iris", "wine"],
)
NOISE = np.random.default_rng(0).normal(size=(2000, 3))


@parametrize_tables
@pytest.mark.parametrize(
    "params", [{}, {"epochs": 10}, {"topology": "hexagonal"}, {"method": "online"}], ids=str
)
def test_default_sigma_topographic_error_bounded(X, params):
    assert SOM(random_state=0, **params).fit(X).topographic_error(X) <= 0.1


@parametrize_tables
def test_default_sigma_quantization_error_near_narrowest(X):
    fits = (SOM(sigma=(None, last)).fit(X) for last in np.arange(0.3, 2, 0.05))
    narrowest = next(som for som in fits if som.topographic_error(X) <= 0.1)
    assert SOM().fit(X).quantization_error(X) < 1.1 * narrowest.quantization_error(X)


def test_default_sigma_widens_for_high_dimensional_noise():
    X = np.random.default_rng(0).normal(size=(6000, 12))
    som = SOM((8, 8)).fit(X)
    assert som.sigma_[1] > 1
    assert som.topographic_error(X) <= 0.1


def test_default_sigma_stays_narrow_for_unscaled_table():
    X = load_wine().data  # One feature has 99.8% of the variance, so no width unfolds the map.
    smooth = SOM(sigma=(None, 1)).fit(X)
    assert SOM().fit(X).quantization_error(X) < smooth.quantization_error(X)


@pytest.mark.parametrize(("map_class", "first"), [(SOM, 2), (MergeSOM, 6)])
def test_sigma_none_selects_default_first(map_class, first):
    partial = map_class((12, 12), sigma=(None, 0.7), random_state=0).fit(NOISE[:300])
    explicit = map_class((12, 12), sigma=(first, 0.7), random_state=0).fit(NOISE[:300])
    assert partial.sigma_ == (first, 0.7)
    assert_array_equal(partial.weights_, explicit.weights_)


def test_sigma_default_first_not_below_last():
    assert SOM((6, 6), sigma=(None, 2.5)).fit(NOISE).sigma_ == (2.5, 2.5)


def continue_with_partial_fit(som, tmp_path):
    return som.partial_fit(NOISE)


def continue_with_stream(som, tmp_path):
    stream = som.stream(learn=True)
    for row in NOISE:
        stream.step(row)
    return stream.model


def continue_after_load(som, tmp_path):
    som.save(tmp_path / "som.npz")
    return load(tmp_path / "som.npz").partial_fit(NOISE)


def continue_after_unpickling(som, tmp_path):
    return pickle.loads(pickle.dumps(som)).partial_fit(NOISE)


@pytest.mark.parametrize(
    "continue_training",
    [
        continue_with_partial_fit,
        continue_with_stream,
        continue_after_load,
        continue_after_unpickling,
    ],
)
def test_continued_training_keeps_last_sigma(continue_training, tmp_path):
    som = SOM((30, 30)).fit(NOISE)
    error = som.quantization_error(NOISE)
    assert continue_training(som, tmp_path).quantization_error(NOISE) < 1.03 * error


@pytest.mark.parametrize("map_class", [SOM, MergeSOM])
def test_partial_fit_single_row_default_shape(map_class):
    assert map_class().partial_fit(NOISE[:1]).shape_ == (10, 10)
