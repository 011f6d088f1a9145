import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

from sensorimotor import SOM, MergeSOM
from support import reference
from support.strategies import (
    context_params,
    generate_random_walks,
    generate_rows,
    parametrize_training_rules,
    rngs,
    training_params,
)

IRIS = load_iris().data
missing_fractions = st.sampled_from([0, 0.3])


def generate_offset_rows(rng, offset):
    """Return float32 rows on which expanding `|x - w|^2` into dot products loses all precision."""
    return rng.normal(offset, 0.01, size=(300, 6)).astype(np.float32)


@given(rngs, training_params(), st.integers(1, 20), missing_fractions)
def test_som_transform_matches_reference(rng, params, n_features, missing_fraction):
    X = generate_rows(rng, 150, n_features, missing_fraction)
    som = SOM(method="online", epochs=1, allow_missing=True, random_state=rng, **params).fit(X)
    assert_allclose(som.transform(X), reference.transform(X, som.weights_), rtol=0, atol=1e-9)


def fit_merge_som_on_walks(rng, params, n_features, missing_fraction):
    X = generate_random_walks(rng, 5, n_features, missing_fraction=missing_fraction)
    for sequence in X:
        sequence[:, 0] = rng.normal(size=len(sequence))  # A step that is all NaN can give ties.
    model = MergeSOM(alpha=0.4, beta=0.7, epochs=2, init="random", random_state=rng, **params)
    return model.set_params(allow_missing=missing_fraction > 0).fit(X), X


@given(rngs, training_params(), context_params, st.integers(1, 11), missing_fractions)
def test_merge_som_transform_matches_reference(rng, params, context, n_features, missing_fraction):
    model, X = fit_merge_som_on_walks(rng, params, n_features, missing_fraction)
    w, c = model.set_params(**context).weights_, model.context_weights_
    for sequence, distances in zip(X, model.transform(X), strict=True):
        expected = reference.transform(sequence, w, c, 0.4, **context)
        assert_allclose(distances, expected, rtol=0, atol=1e-9)


@given(rngs, training_params(), st.integers(1, 11), missing_fractions)
def test_predict_equals_transform_argmin(rng, params, n_features, missing_fraction):
    model, X = fit_merge_som_on_walks(rng, params, n_features, missing_fraction)
    for bmus, distances in zip(model.predict(X), model.transform(X), strict=True):
        assert_array_equal(bmus, distances.argmin(axis=1))


def test_predict_tie_selects_lowest_index():
    model = MergeSOM((6, 9), epochs=1).fit(np.eye(2))
    model.weights_[:], model.context_weights_[:] = 5, 0
    model.weights_[[9, 8, 40]] = 0  # Unit 40 is in a different SIMD tile.
    assert model.predict(np.zeros((1, 2))).tolist() == [8]


@parametrize_training_rules
@given(rng=rngs, offset=st.sampled_from([10_000, -3000]))
def test_predict_float32_exact_far_from_origin(create_map, rng, offset):
    X = generate_offset_rows(rng, offset)
    model = create_map((5, 5), epochs=2, random_state=rng).fit(X)
    if isinstance(model, MergeSOM):
        model.set_params(alpha=0)
    assert_array_equal(model.predict(X), reference.transform(X, model.weights_).argmin(axis=1))


@pytest.mark.parametrize("method", ["batch", "online"])
@given(rng=rngs, offset=st.sampled_from([10_000, -3000]))
def test_labels_equal_predict(method, rng, offset):
    X = generate_offset_rows(rng, offset)
    som = SOM((5, 5), method=method, epochs=2, random_state=rng).fit(X)
    assert_array_equal(som.labels_, som.predict(X))


def test_transform_dtype_follows_input():
    X = IRIS.astype(np.float32)
    model = MergeSOM((3, 3), epochs=1).fit(X)
    assert model.weights_.dtype == model.transform(X).dtype == np.float32
    assert model.transform(X.astype(int)).dtype == np.float64


def test_novelty_detects_reversed_interval():
    sawtooth = np.tile(np.linspace(-1, 1, 20), 30)[:, None]
    model = MergeSOM((6, 6), random_state=0).fit(sawtooth)
    anomalous = sawtooth[:200].copy()
    anomalous[100:120] = anomalous[100:120][::-1]
    novelty = model.novelty(anomalous)
    assert novelty[100:120].mean() > 5 * novelty[20:100].mean()


@pytest.mark.parametrize("method", ["predict", "transform"])
def test_inverse_transform_returns_bmu_weights(method):
    som = SOM((3, 4)).fit(IRIS)
    assert_array_equal(som.inverse_transform(getattr(som, method)(IRIS)), som.weights_[som.labels_])


@pytest.mark.parametrize("bmus", [[12], [-1], [0.5]])
def test_inverse_transform_rejects_invalid_index(bmus):
    with pytest.raises(ValueError, match="X must"):
        SOM((3, 4)).fit(IRIS).inverse_transform(bmus)


@pytest.mark.parametrize("map_class", [SOM, MergeSOM])
class TestImpute:
    X = np.sin(np.linspace(0, 60, 1500)[:, None] + np.arange(5))
    IS_MISSING = np.random.default_rng(0).random(X.shape) < 0.2
    X_MISSING = np.where(IS_MISSING, np.nan, X)

    @pytest.fixture
    def model(self, map_class):
        return map_class((8, 8), allow_missing=True, random_state=0).fit(self.X_MISSING)

    def test_impute_preserves_observed_values(self, model):
        assert_array_equal(model.impute(self.X_MISSING)[~self.IS_MISSING], self.X[~self.IS_MISSING])

    def test_impute_error_below_mean_imputation(self, model):
        error = np.abs(model.impute(self.X_MISSING) - self.X)[self.IS_MISSING].mean()
        assert error < 0.25 * np.abs(self.X)[self.IS_MISSING].mean()

    def test_impute_masked_array_equals_nan(self, model):
        masked = np.ma.masked_array(self.X, self.IS_MISSING)
        assert_array_equal(model.impute(masked), model.impute(self.X_MISSING))


def test_impute_all_missing_row_gets_feature_means():
    som = SOM((3, 3), allow_missing=True).fit(IRIS)
    assert_allclose(som.impute([[np.nan] * 4])[0], IRIS.mean(axis=0))


def test_cluster_units_recovers_blobs():
    X, y = make_blobs(600, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    som = SOM((8, 8)).fit(X)
    unit_labels = som.cluster_units(KMeans(3, n_init=3, random_state=0))
    assert adjusted_rand_score(y, unit_labels[som.labels_]) > 0.98
