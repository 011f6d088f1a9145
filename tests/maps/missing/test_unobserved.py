"""Steps and features without any observed value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, load
from support.strategies import parametrize_map_classes

X = np.random.default_rng(0).normal(50, 1, (200, 4))
WITHOUT_FEATURE = X * [1, 1, np.nan, 1]
WITH_EMPTY_ROWS = np.vstack([X, np.full_like(X, np.nan)])


def fit_map(map_class, X, **params):
    return map_class((4, 4), allow_missing=True, random_state=0, **params).fit(X)


@parametrize_map_classes
def test_impute_leaves_unobserved_feature_missing(map_class):
    assert np.isnan(fit_map(map_class, WITHOUT_FEATURE).impute(WITHOUT_FEATURE)[:, 2]).all()


@parametrize_map_classes
def test_impute_preserves_values_of_unobserved_feature(map_class):
    assert_array_equal(fit_map(map_class, WITHOUT_FEATURE).impute(X), X)


@parametrize_map_classes
def test_novelty_ignores_unobserved_feature(map_class, tmp_path):
    model = fit_map(map_class, WITHOUT_FEATURE)
    model.save(tmp_path / "map.npz")
    assert_array_equal(load(tmp_path / "map.npz").novelty(X), model.novelty(WITHOUT_FEATURE))


@parametrize_map_classes
def test_partial_fit_learns_new_feature(map_class):
    model = fit_map(map_class, WITHOUT_FEATURE).partial_fit(X[:20])
    assert_allclose(model.impute(WITHOUT_FEATURE)[:, 2], 50, atol=3)


def test_fit_initializes_feature_missing_from_subsample():
    sparse = np.tile(WITHOUT_FEATURE, (100, 1))
    sparse[7, 2] = 50
    assert_allclose(fit_map(SOM, sparse, method="online", epochs=1).weights_[:, 2], 50)


@parametrize_map_classes
@pytest.mark.parametrize("measure", ["hits", "quantization_error", "topographic_error"])
def test_measure_excludes_empty_steps(map_class, measure):
    compute_measure = getattr(fit_map(map_class, X), measure)
    assert_allclose(compute_measure(WITH_EMPTY_ROWS), compute_measure(X))


@parametrize_map_classes
def test_novelty_of_empty_step_is_nan(map_class):
    novelty = fit_map(map_class, X).novelty(WITH_EMPTY_ROWS)
    assert_array_equal(np.isnan(novelty), np.isnan(WITH_EMPTY_ROWS[:, 0]))


@pytest.mark.parametrize("attribute", ["weights_", "sigma_", "training_errors_"])
def test_batch_fit_excludes_empty_rows(attribute):
    actual, expected = (getattr(fit_map(SOM, table), attribute) for table in (WITH_EMPTY_ROWS, X))
    assert_allclose(actual, expected)


def test_fit_rejects_table_without_values():
    with pytest.raises(ValueError, match="observed value"):
        fit_map(SOM, X * np.nan)


@parametrize_map_classes
def test_list_of_masked_rows_keeps_masks(map_class):
    masked = np.ma.masked_greater(X, 51)
    expected = fit_map(map_class, masked.filled(np.nan)).weights_
    assert_array_equal(fit_map(map_class, list(masked)).weights_, expected)


@parametrize_map_classes
def test_impute_returns_frame_for_frame(map_class):
    frame = pd.DataFrame(X, columns=[*"abcd"], index=range(400, 0, -2))
    incomplete = frame.where(frame < 51)
    imputed = fit_map(map_class, incomplete).impute(incomplete)
    pd.testing.assert_frame_equal(imputed.where(frame < 51), incomplete)
