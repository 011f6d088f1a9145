"""SciPy sparse input gives the results of its dense form, without becoming dense."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from sensorimotor import SOM, MergeSOM
from sensorimotor._engine.backend import CpuBackend
from support import metric_reference as reference
from support.metric_reference import METRICS, make_feature_weights, make_rows


def make_sparse_rows(n_rows, n_features):
    """Return a dense array that is mostly zero, with a zero row and a full one."""
    X = make_rows(n_rows, n_features)
    X[np.abs(X) < 1] = 0
    X[3], X[4] = 0, 0.7
    return X


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("shape", "params"),
    [
        ((120, 9), {}),
        ((140, 300), {"epochs": 4, "feature_weights": make_feature_weights(300)}),
        ((40, 150), {"shape": (1, 4)}),
        ((120, 9), {"method": "minibatch", "feature_weights": make_feature_weights(9)}),
        ((120, 9), {"method": "online", "epochs": 2}),
        (
            (120, 9),
            {"init": "sample", "epochs": 3, "neighborhood": "bubble", "topology": "hexagonal"},
        ),
    ],
)
def test_sparse_fit_matches_dense(metric, shape, params):
    X = make_sparse_rows(*shape)
    sample_weight = np.random.default_rng(0).uniform(0, 2, len(X))
    som = SOM((3, 5), metric=metric, random_state=0).set_params(**params)
    expected = clone(som).fit(X, sample_weight=sample_weight)
    rows = sparse.csr_array(X)
    som.fit(rows, sample_weight=sample_weight)
    assert_allclose(som.weights_, expected.weights_, atol=1e-9)
    assert_allclose(som.training_errors_, expected.training_errors_)
    assert_allclose(som.transform(rows), expected.transform(X), atol=1e-9)
    assert_allclose(som.novelty(rows), expected.novelty(X), atol=1e-9)
    assert_array_equal(som.predict(rows), som.transform(rows).argmin(axis=1))
    assert_array_equal(
        som.hits(rows).ravel(), np.bincount(som.labels_, minlength=len(som.weights_))
    )
    assert som.topographic_error(rows) == pytest.approx(som.topographic_error(X), abs=0.03)


@pytest.mark.parametrize(
    "container",
    ["csr_matrix", "csc_array", "coo_matrix", "coo_array", "lil_array", "dok_array", "bsr_array"],
)
@pytest.mark.parametrize("dtype", [np.float32, np.int16, bool])
def test_formats_and_dtypes_match_csr(container, dtype):
    X = make_sparse_rows(30, 6).astype(dtype)
    som = SOM((2, 3), epochs=2).fit(getattr(sparse, container)(X))
    assert som.weights_.dtype == (np.float32 if dtype is np.float32 else np.float64)
    assert_array_equal(som.weights_, clone(som).fit(sparse.csr_array(X)).weights_)
    assert_allclose(som.transform(sparse.csr_array(X)), som.transform(X), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
def test_stream_accepts_sparse_rows(container):
    X = container(make_sparse_rows(20, 6))
    som = SOM((2, 3), metric="cosine").fit(X)
    stream = som.stream()
    assert_array_equal([stream.step(row) for row in X], som.labels_)


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
@pytest.mark.parametrize("metric", METRICS)
def test_unsorted_duplicate_entries_are_summed_without_modifying_input(metric, index_dtype):
    rng = np.random.default_rng(0)
    data, indices = rng.normal(size=200), rng.integers(7, size=200, dtype=index_dtype)
    data[::9] = 0
    X = sparse.csr_array((data.copy(), indices.copy(), np.arange(0, 201, 5, index_dtype)), (40, 7))
    som = SOM((2, 3), metric=metric, sigma=(1, 0.5)).fit(X)
    assert_allclose(som.weights_, clone(som).fit(X.toarray()).weights_, atol=1e-9)
    assert_array_equal(X.data, data)
    assert_array_equal(X.indices, indices)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e5), (np.float64, 1e12)])
def test_sparse_distances_exact_with_large_offset(metric, dtype, offset):
    X = (make_sparse_rows(50, 8) + offset * (np.arange(8) == 2)).astype(dtype)
    som = SOM((3, 3), metric=metric).fit(sparse.csr_array(X))
    expected = reference.compute_distances(X, som.weights_, metric)
    assert_allclose(som.transform(sparse.csr_array(X)), expected, rtol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
def test_sparse_fit_n_jobs_and_chunk_invariance(metric, monkeypatch):
    X = sparse.random_array((3000, 400), density=0.05, rng=0, dtype=np.float32)
    single, multiple = (SOM((8, 8), metric=metric, epochs=2, n_jobs=n).fit(X) for n in (1, 3))
    assert_array_equal(single.weights_, multiple.weights_)
    monkeypatch.setattr(CpuBackend, "max_chunk_values", 8000)
    assert_allclose(clone(single).fit(X).weights_, single.weights_, atol=1e-6)
    assert_array_equal(single.predict(X), single.labels_)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("init", ["pca", "sample", "random"])
def test_fit_allocates_no_dense_rows(metric, init):
    X = sparse.random_array((2000, 20_000), density=3e-4, rng=0, format="csr")
    tracemalloc.start()
    try:
        SOM((2, 2), metric=metric, init=init, epochs=5, random_state=0).fit(X).partial_fit(X[:20])
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 0.1 * 8 * np.prod(X.shape)


@pytest.mark.parametrize("metric", METRICS)
def test_sparse_rare_group_gets_a_unit(metric):
    rng = np.random.default_rng(0)
    X = np.zeros((4000, 30))
    X[25:, :6], X[:25, 20:] = rng.normal(3, 0.3, (3975, 6)), rng.normal(30, 0.05, (25, 10))
    som = SOM((6, 6), metric=metric, epochs=10).fit(sparse.csr_array(X))
    assert som.novelty(X[:25]).mean() < som.quantization_error(X)
    assert_array_equal(som.labels_, som.predict(sparse.csr_array(X)))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(5, 3), (200, 300)])
def test_fit_accepts_matrix_without_stored_values(metric, shape):
    assert np.isfinite(SOM((3, 3), metric=metric).fit(sparse.csr_array(shape)).weights_).all()


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (SOM(), sparse.csr_array([[0, 1], [0, 0], [2, np.inf]]), "infinity at row 2, feature 1"),
        (SOM(), sparse.csr_array([[0, 1], [np.nan, 0]]), "NaN at row 1, feature 0"),
        (SOM(), sparse.csr_array((0, 3)), "non-empty"),
        (SOM(), sparse.coo_array(np.ones(3)), r"shaped \(samples, features\)"),
        (SOM(), sparse.csr_array([[1j]]), "real numbers"),
        (SOM(), sparse.csr_array(([1.0], [5], [0, 1]), (1, 3)), "indices must be < 3"),
        (SOM(), da.eye(3).map_blocks(sparse.csr_matrix), "Dask array of sparse chunks"),
        (SOM(allow_missing=True), sparse.eye_array(3), "set allow_missing=False"),
        (MergeSOM(), sparse.eye_array(3), "a sequence must be dense"),
    ],
)
def test_fit_rejects_invalid_sparse_input(model, X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X)
