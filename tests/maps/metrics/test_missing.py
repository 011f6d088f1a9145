"""Missing values with each metric."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, MergeSOM
from support.metric_reference import ANGULAR_METRICS, METRICS, make_feature_weights, make_rows


@pytest.mark.parametrize("metric", METRICS)
def test_impute_beats_feature_means(metric):
    complete, X = make_rows(400, 12), make_rows(400, 12)
    X[np.random.default_rng(1).random(X.shape) < 0.2] = np.nan
    som = SOM((5, 5), metric=metric, feature_weights=make_feature_weights(12), allow_missing=True)
    imputed, is_missing = som.fit(X).impute(X), np.isnan(X)
    assert_array_equal(imputed[~is_missing], X[~is_missing])
    errors = [
        np.std((values - complete)[is_missing]) for values in (imputed, np.nanmean(X, axis=0))
    ]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize(("metric", "offset"), [("cosine", 0), ("correlation", 50)])
def test_angular_impute_restores_row_units(metric, offset):
    X = make_rows(100, 8, missing_fraction=0.2)
    som = SOM((4, 4), metric=metric, allow_missing=True).fit(X)
    assert_allclose(som.impute(1000 * X + offset), 1000 * som.impute(X) + offset, rtol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
def test_row_with_only_zero_weight_values_is_empty(metric):
    X, empty_row = make_rows(50, 4), [np.nan, np.nan, np.nan, 1e6]
    som = SOM((2, 3), metric=metric, feature_weights=[1, 1, 1, 0], allow_missing=True)
    som.fit(np.vstack([X, empty_row]))
    stream = som.stream()
    stream.step(empty_row)
    assert np.isnan([stream.novelty, *som.novelty([empty_row])]).all()
    assert som.hits([empty_row]).sum() == 0
    assert np.abs(som.weights_).max() < 10
    assert np.isfinite(som.impute([empty_row])).all()


@pytest.mark.parametrize("metric", METRICS[1:])
def test_unobserved_feature_is_ignored_until_observed(metric):
    complete = make_rows(80, 5)
    X = np.where(np.arange(5) == 4, np.nan, complete)
    som = SOM((2, 3), metric=metric, allow_missing=True).fit(X)
    expected = SOM((2, 3), metric=metric).fit(X[:, :4]).transform(X[:, :4])
    assert_allclose(som.transform(complete), expected, atol=1e-9)
    assert np.isnan(som.impute(X)[:, 4]).all()
    assert np.isfinite(som.partial_fit(complete).impute(X)).all()
    if metric in ANGULAR_METRICS:
        assert_allclose(np.linalg.norm(som.weights_, axis=1), 1)


def test_weighted_merge_som_imputes_gaps():
    complete = np.sin(np.arange(400)[:, None] / 5 + [0, 1]) * [1, 100]
    X = complete.copy()
    X[200:210] = np.nan
    model = MergeSOM((6, 6), feature_weights=[1, 1e-4], allow_missing=True, random_state=0).fit(X)
    assert np.abs((model.impute(X) - complete) / [1, 100]).max() < 0.25
