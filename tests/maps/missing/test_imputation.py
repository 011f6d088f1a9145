"""The accuracy of `SOM.impute`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import scale

from sensorimotor import SOM, load

WINE = scale(load_wine().data)


def hide_values(X, fraction):
    return np.where(np.random.default_rng(0).random(X.shape) < fraction, np.nan, X)


def compute_error(imputed, X):
    return np.linalg.norm(imputed - X)


def impute_with_som(incomplete):
    return SOM(allow_missing=True).fit(incomplete).impute(incomplete)


@pytest.mark.parametrize("load_table", [load_wine, load_breast_cancer, load_diabetes])
@pytest.mark.parametrize("fraction", [0.1, 0.5])
def test_impute_error_relative_to_baselines(load_table, fraction):
    X = scale(load_table().data[:300])
    incomplete = hide_values(X, fraction)
    knn_error = compute_error(KNNImputer().fit_transform(incomplete), X)
    mean_error = compute_error(SimpleImputer().fit_transform(incomplete), X)
    assert compute_error(impute_with_som(incomplete), X) < min(1.15 * knn_error, mean_error)


def test_impute_of_independent_features_matches_mean():
    X = np.random.default_rng(1).normal(size=(600, 5))
    incomplete = hide_values(X, 0.2)
    mean_error = compute_error(SimpleImputer().fit_transform(incomplete), X)
    assert compute_error(impute_with_som(incomplete), X) < 1.01 * mean_error


def test_impute_follows_partial_fit():
    som = SOM(allow_missing=True).fit(WINE)
    for _ in range(40):
        som.partial_fit(WINE[np.random.default_rng(0).permutation(len(WINE))] + 1)
    incomplete = hide_values(WINE + 1, 0.2)
    mean_error = compute_error(SimpleImputer().fit_transform(incomplete), WINE + 1)
    assert compute_error(som.impute(incomplete), WINE + 1) < 0.85 * mean_error


def test_impute_affine_invariance():
    incomplete = hide_values(WINE, 0.2)
    imputed = impute_with_som(1e-3 * incomplete + 1e3)
    assert_allclose((imputed - 1e3) * 1e3, impute_with_som(incomplete), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 3), (2, 40), (30, 2)])
def test_impute_of_constant_table_is_constant(shape):
    som = SOM(allow_missing=True).fit(np.full(shape, 7.0))
    assert_allclose(som.impute(hide_values(np.full(shape, 7.0), 0.5)), 7)


def test_impute_preserved_by_save(tmp_path):
    incomplete = hide_values(WINE, 0.2)
    som = SOM(allow_missing=True).fit(incomplete)
    som.save(tmp_path / "map.npz")
    assert_array_equal(load(tmp_path / "map.npz").impute(incomplete), som.impute(incomplete))
