import copy

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, MergeSOM
from support.metric_reference import compute_distances, make_feature_weights, make_rows

METRIC_CASES = [
    ("euclidean", True),
    ("cosine", False),
    ("cosine", True),
    ("correlation", False),
    ("correlation", True),
]
parametrize_metrics = pytest.mark.parametrize(("metric", "is_weighted"), METRIC_CASES)


def create_params(metric, is_weighted, n_features=6):
    feature_weights = make_feature_weights(n_features)[::-1] if is_weighted else None
    return {"metric": metric, "feature_weights": feature_weights}


def make_rows_with_undirected(n_rows):
    """Row 3 is zero, and row 5 is constant, which leaves it no direction for the correlation."""
    X = make_rows(n_rows, 6)
    X[3], X[5] = 0, 0.1
    return X


def copy_to_cuda(model):
    return copy.deepcopy(model).set_params(device="cuda")


@parametrize_metrics
@pytest.mark.parametrize(("n_features", "dtype"), [(5, np.float64), (300, np.float32)])
def test_search_matches_scipy(metric, is_weighted, n_features, dtype):
    X, params = (
        make_rows(70, n_features).astype(dtype),
        create_params(metric, is_weighted, n_features),
    )
    som = copy_to_cuda(SOM((3, 5), epochs=2, sigma=1, **params).fit(X))
    expected = compute_distances(X, som.weights_, metric, params["feature_weights"])
    tolerance = 20 * np.finfo(dtype).eps
    assert_allclose(som.transform(X), expected, tolerance, tolerance)
    assert_allclose(
        expected[np.arange(70), som.predict(X)], expected.min(axis=1), tolerance, tolerance
    )


@pytest.mark.usefixtures("small_chunks")
@parametrize_metrics
@pytest.mark.parametrize("method", ["predict", "novelty", "transform", "topographic_error"])
def test_inference_on_undirected_rows_matches_cpu(metric, is_weighted, method):
    X = make_rows_with_undirected(50)
    som = SOM((3, 5), epochs=2, sigma=1, **create_params(metric, is_weighted)).fit(X)
    assert_allclose(getattr(copy_to_cuda(som), method)(X), getattr(som, method)(X), rtol=1e-10)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 2.0**-100), ("f4", 2.0**50), ("f8", 2.0**-900)]
)
def test_angular_novelty_scale_invariance(metric, dtype, scale):
    X = make_rows(20, 300).astype(dtype)
    som = copy_to_cuda(SOM((2, 2), metric=metric, epochs=2, sigma=1).fit(X))
    assert_array_equal(som.novelty(X * scale), som.novelty(X))


@parametrize_metrics
def test_weighted_fit_matches_cpu(metric, is_weighted):
    X, params = make_rows_with_undirected(120), create_params(metric, is_weighted)
    actual, expected = (
        SOM((4, 3), epochs=2, sigma=(2, 1.2), device=device, **params).fit(
            X, sample_weight=1 + np.arange(120) % 3
        )
        for device in ("cuda", "cpu")
    )
    for attribute in ("weights_", "labels_", "training_errors_"):
        assert_allclose(getattr(actual, attribute), getattr(expected, attribute), atol=1e-11)


@pytest.mark.parametrize("convert", [np.asarray, lambda X: da.from_array(X, chunks=(70, 6))])
def test_default_sigma_cosine_fit_matches_cpu(convert):
    X, params = make_rows_with_undirected(120), create_params("cosine", is_weighted=True)
    actual = SOM((3, 3), epochs=4, device="cuda", **params).fit(convert(X))
    assert_allclose(actual.weights_, SOM((3, 3), epochs=4, **params).fit(X).weights_, atol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
def test_merge_som_matches_cpu(metric):
    X = make_rows_with_undirected(24).reshape(6, 4, 6)
    params = create_params(metric, is_weighted=True) | {"method": "minibatch", "epochs": 2}
    actual, expected = (
        MergeSOM((3, 2), device=device, **params).fit(X) for device in ("cuda", "cpu")
    )
    assert_allclose(actual.weights_, expected.weights_, atol=1e-9)
    assert_allclose(actual.context_weights_, expected.context_weights_, atol=1e-9)
    assert_allclose(actual.transform(X), expected.transform(X), atol=1e-9)


def test_weighted_overflow_error():
    X = make_rows(20, 6).astype(np.float32)
    som = SOM((2, 2), feature_weights=np.full(6, 1e20), epochs=1, sigma=1).fit(X)
    with pytest.raises(ValueError, match=r"feature_weights .* overflow"):
        copy_to_cuda(som).predict(X * np.float32(1e15))


def test_fit_flushes_negligible_weights():
    X = np.zeros((40, 2), np.float32)
    X[:, 0], X[0, 1] = np.arange(40), 1
    som = SOM((1, 20), init=X[::2], epochs=1, sigma=1, device="cuda").fit(X)
    magnitudes = np.abs(som.weights_[:, 1])
    assert 1e-19 < magnitudes[magnitudes > 0].min() < 1e-10
