import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, MergeSOM, _core
from sensorimotor._utils import parallel
from sensorimotor.maps._data import dask as dask_data
from support.cluster import start_local_cluster

X = np.random.default_rng(0).normal(size=(6000, 5))
SAMPLE_WEIGHT = np.random.default_rng(1).random(len(X))
# The chunks are uneven, one is empty, and they split the features and the sequences.
DASK_X = da.from_array(X, chunks=((1000, 0, 2500, 2500), (2, 3)))
SEQUENCES = X.reshape(-1, 20, 5)
DASK_SEQUENCES = da.from_array(SEQUENCES, chunks=(70, 7, 5))


@pytest.fixture(scope="module", autouse=True)
def client():
    with start_local_cluster() as cluster, Client(cluster) as client:
        yield client


def fit_som(X):
    return SOM((5, 4), epochs=4).fit(X, sample_weight=SAMPLE_WEIGHT)


def fit_merge_som(X):
    return MergeSOM((4, 4), epochs=1, random_state=0).fit(X)


def count_executed_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_dask_batch_fit_matches_numpy():
    actual, expected = fit_som(DASK_X), fit_som(X)
    assert_allclose(actual.weights_, expected.weights_, rtol=0, atol=1e-12)
    assert_array_equal(actual.labels_, expected.labels_)


@pytest.mark.parametrize("metric", ["correlation", "manhattan"])
def test_dask_metric_fit_matches_numpy(metric):
    som = SOM((3, 2), metric=metric, feature_weights=[1, 2, 0, 3, 1], epochs=2, sigma=1)
    expected = som.fit(X, sample_weight=SAMPLE_WEIGHT).weights_
    assert_allclose(som.fit(DASK_X, sample_weight=SAMPLE_WEIGHT).weights_, expected, atol=1e-12)


def test_dask_batch_fit_runs_on_workers(client):
    initial_count = count_executed_tasks(client)
    fit_som(DASK_X)
    assert count_executed_tasks(client) - initial_count > 12


@pytest.mark.parametrize("method", ["predict", "transform"])
def test_dask_lazy_output_matches_numpy(method):
    infer = getattr(fit_som(X), method)
    assert_allclose(infer(DASK_X).compute(), infer(X))


@pytest.mark.parametrize(
    ("method", "rtol"), [("hits", 0), ("topographic_error", 0), ("quantization_error", 1e-6)]
)
def test_dask_measure_matches_numpy(method, rtol):
    compute_measure = getattr(fit_som(X), method)
    assert_allclose(compute_measure(DASK_X), compute_measure(X), rtol=rtol)


def test_dask_sequence_predict_matches_numpy():
    model = fit_merge_som(SEQUENCES)
    assert_array_equal(model.predict(DASK_SEQUENCES).compute(), model.predict(SEQUENCES))


def test_dask_sequence_fit_matches_numpy():
    assert_array_equal(fit_merge_som(DASK_SEQUENCES).weights_, fit_merge_som(SEQUENCES).weights_)


def test_dask_sequence_minibatch_fit_matches_numpy():
    actual, expected = (MergeSOM((20, 20)).fit(X) for X in (DASK_SEQUENCES, SEQUENCES))
    assert_array_equal(actual.context_weights_, expected.context_weights_)


def test_dask_sequence_impute_matches_numpy():
    incomplete = np.where(SEQUENCES > 1.5, np.nan, SEQUENCES)[:30]
    model = MergeSOM((4, 4), allow_missing=True).fit(incomplete)
    actual = model.impute(da.from_array(incomplete, chunks=(20, 7, 5))).compute()
    assert_allclose(actual, model.impute(incomplete), rtol=0, atol=1e-6, equal_nan=False)


def test_dask_error_reports_global_index():
    invalid_X = X.copy()
    invalid_X[4321, 2] = np.inf
    with pytest.raises(ValueError, match="infinity at row 4321, feature 2"):
        SOM().fit(da.from_array(invalid_X, chunks=1000))


@pytest.mark.parametrize("shape", [(400_000, 2), (4000, 100, 2)])
def test_dask_transform_chunks_are_bounded(shape):
    map_class = SOM if len(shape) == 2 else MergeSOM
    output = map_class((40, 40), epochs=1).fit(X[:50, :2]).transform(da.zeros(shape, chunks=-1))
    assert np.prod(output.chunksize) * output.itemsize <= 128 << 20


def test_dask_split_output_matches_numpy():
    som = fit_som(X)
    with dask.config.set({"array.chunk-size": "100kB"}):
        assert_allclose(som.transform(DASK_X).compute(), som.transform(X))


def test_dask_impute_matches_numpy():
    incomplete = np.where(X[:300] > 1, np.nan, X[:300])
    dask_X = da.from_array(incomplete, chunks=150)
    som = SOM((3, 3), epochs=2, allow_missing=True).fit(dask_X)
    assert_allclose(som.impute(dask_X).compute(), som.impute(incomplete))


@pytest.mark.parametrize(
    ("scheduler", "n_chunks", "n_jobs", "expected"),
    [("threads", 8, None, 1), ("threads", 2, -1, 4), ("sync", 8, None, 8), ("threads", 8, 3, 3)],
)
def test_dask_tasks_share_cores(scheduler, n_chunks, n_jobs, expected, monkeypatch):
    som, thread_counts = fit_som(X).set_params(n_jobs=n_jobs), []
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for module in (parallel, dask_data):
        monkeypatch.setattr(module, "get_cpu_count", lambda: 8)
    bmus = som.predict(da.from_array(X, chunks=(len(X) // n_chunks, -1)))

    def record_thread_count(kind, map, batch, n_threads):
        thread_counts.append(n_threads)
        return np.zeros(len(batch.values), np.int64)

    monkeypatch.setattr(_core, "run_inference", record_thread_count)
    bmus.compute(scheduler=scheduler)
    assert thread_counts == [expected] * n_chunks


def test_dask_worker_keeps_thread_limit(client):
    assert set(client.run(parallel.resolve_thread_count, None).values()) == {1}
