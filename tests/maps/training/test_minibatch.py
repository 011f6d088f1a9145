import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from sensorimotor import SOM
from sensorimotor.maps._training.minibatch import StratifiedSampler

SHAPE = (12, 12)


@pytest.fixture(scope="module")
def patches():
    image = load_sample_image("china.jpg").astype(np.float32) / 255
    return extract_patches_2d(image, (2, 2), max_patches=30_000, random_state=0).reshape(-1, 12)


@pytest.fixture(scope="module")
def som(patches):
    return SOM(SHAPE).fit(patches)


@pytest.mark.parametrize(
    ("n_rows", "params", "expected_method"),
    [(30_000, {}, "minibatch"), (30_000, {"epochs": 3}, "batch"), (2000, {}, "batch")],
)
def test_auto_method_selection(patches, n_rows, params, expected_method):
    expected = SOM(SHAPE, method=expected_method, **params).fit(patches[:n_rows])
    assert_array_equal(SOM(SHAPE, **params).fit(patches[:n_rows]).weights_, expected.weights_)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_minibatch_quantization_error_near_batch(patches, is_sorted):
    X = patches[np.argsort(patches.sum(axis=1))] if is_sorted else patches
    minibatch, batch = (
        SOM(SHAPE, method=method, sigma=(None, 0.8)).fit(X).quantization_error(X)
        for method in ("minibatch", "batch")
    )
    assert minibatch < 1.03 * batch


def test_minibatch_topographic_error_bounded(patches, som):
    assert som.topographic_error(patches) <= 0.1


def test_minibatch_labels_equal_predict(patches, som):
    assert_array_equal(som.labels_, som.predict(patches))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_minibatch_n_jobs_invariance(patches, som, n_jobs):
    assert_array_equal(SOM(SHAPE, n_jobs=n_jobs).fit(patches).weights_, som.weights_)


def test_minibatch_random_state_changes_sample(patches, som):
    assert not np.allclose(SOM(SHAPE, random_state=1).fit(patches).weights_, som.weights_)


def test_minibatch_dask_equals_numpy(patches, som):
    dask_som = SOM(SHAPE).fit(da.from_array(patches, chunks=(7000, 5)))
    assert_array_equal(dask_som.weights_, som.weights_)
    assert_array_equal(dask_som.labels_, som.labels_)


def test_minibatch_epochs_set_row_count(patches):
    som = SOM(SHAPE, method="minibatch", epochs=5).fit(patches)
    assert som.n_steps_ == pytest.approx(5 * len(patches), rel=0.01)


def test_minibatch_sample_weight_sets_mean():
    X = np.repeat([[0.0], [1.0], [50.0]], 10_000, axis=0)
    som = SOM((1, 1), method="minibatch").fit(X, sample_weight=np.repeat([1, 3, 0], 10_000))
    assert_allclose(som.weights_, 0.75, atol=0.005)


def test_minibatch_missing_values_near_complete(patches, som):
    incomplete = np.where(np.random.default_rng(0).random(patches.shape) < 0.1, np.nan, patches)
    error = SOM(SHAPE, allow_missing=True).fit(incomplete).quantization_error(patches)
    assert error < 1.1 * som.quantization_error(patches)


def test_minibatch_single_feature_uses_most_units(patches):
    X = patches.mean(axis=1, keepdims=True)
    assert SOM(SHAPE).fit(X).winner_distribution(X) > 0.9


def test_minibatch_invalid_value_error_has_row(patches):
    X = patches.copy()
    X[29_001, 3] = np.inf
    with pytest.raises(ValueError, match="row 29001, feature 3"):
        SOM(SHAPE).fit(X)


def test_stratified_sampler_unbiased_on_periodic_data():
    indices = StratifiedSampler(100_000, None, np.random.default_rng(0)).draw_indices(10_000)
    assert_allclose(np.bincount(indices % 10), 1000, rtol=0.15)
