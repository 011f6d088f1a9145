"""The update of each metric, in every training method."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from sensorimotor import SOM, MergeSOM, load
from sensorimotor._engine.backend import CpuBackend
from support import metric_reference as reference
from support.metric_reference import ANGULAR_METRICS, METRICS, make_feature_weights, make_rows

SCHEDULE = {"shape": (3, 5), "learning_rate": (0.5, 0.1), "sigma": (2, 0.6)}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("missing_fraction", [0, 0.3])
@pytest.mark.parametrize(
    "lattice",
    [
        {"shape": (3, 5), "sigma": 1.3},
        {"shape": (4, 3), "sigma": 0.4, "topology": "hexagonal", "periodic": True},
        {"shape": (5, 4), "sigma": 1.0, "neighborhood": "bubble"},
    ],
)
def test_batch_epoch_matches_reference(metric, missing_fraction, lattice):
    X, w = make_rows(300, 9, missing_fraction=missing_fraction), make_feature_weights(9)
    X[:, 4], X[:, 5] = X[:, 4].round(), X[:, 5].clip(0)  # Ties, and many zeros.
    init = make_rows(np.prod(lattice["shape"]), 9, seed=1)
    sample_weight = np.random.default_rng(2).integers(4, size=len(X))
    som = SOM(
        metric=metric,
        feature_weights=w,
        init=init,
        epochs=1,
        allow_missing=missing_fraction > 0,
        **lattice,
    )
    som.fit(X, sample_weight=sample_weight)
    weights, error = reference.run_batch_epoch(X, init, metric, w, sample_weight, **lattice)
    assert_allclose(som.weights_, weights, atol=1e-12)
    assert_allclose(som.training_errors_, [error])


@pytest.mark.parametrize("scale", [1e-12, 1, 1e130])
def test_manhattan_epoch_exact_on_heavy_tails(scale):
    X = scale * np.random.default_rng(0).standard_cauchy((1500, 4)) ** [1, 1, 2, 3]
    init, lattice = X[:6], {"shape": (2, 3), "sigma": 0.8}
    expected, _ = reference.run_batch_epoch(
        X, init, "manhattan", np.ones(4), np.ones(len(X)), **lattice
    )
    assert_array_equal(
        SOM(metric="manhattan", init=init, epochs=1, **lattice).fit(X).weights_, expected
    )


@pytest.mark.parametrize("n_rows", [1, 2, 1000, 1001])
def test_single_manhattan_unit_is_the_median(n_rows):
    X = make_rows(n_rows, 3).astype(np.float32)
    assert_array_equal(SOM((1, 1), metric="manhattan").fit(X).weights_[0], np.median(X, axis=0))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("has_zero", "missing_fraction"), [(False, 0), (True, 0), (True, 0.3)])
def test_online_training_matches_reference(metric, has_zero, missing_fraction):
    X = make_rows(80, 6, missing_fraction=missing_fraction)
    init, w = make_rows(15, 6, seed=1), make_feature_weights(6, has_zero)
    som = SOM(metric=metric, feature_weights=w, init=init, total_steps=len(X), **SCHEDULE)
    som.set_params(method="online", epochs=1, shuffle=False, allow_missing=missing_fraction > 0)
    expected, _ = reference.run_online(X, init, metric, w, **SCHEDULE)
    stream = som.stream(learn=True)
    novelties = [(stream.step(x), stream.novelty)[1] for x in X]
    for model in (
        clone(som).fit(X),
        clone(som).partial_fit(X[:30]).partial_fit(X[30:]),
        stream.model,
    ):
        assert_allclose(model.weights_, expected, atol=1e-10)
        assert_allclose(model.training_errors_, novelties)


@pytest.mark.parametrize("metric", METRICS[:3])
@pytest.mark.parametrize("has_zero", [False, True])
def test_merge_som_online_training_matches_reference(metric, has_zero):
    X, init, w = make_rows(80, 6), make_rows(15, 6, seed=1), make_feature_weights(6, has_zero)
    model = MergeSOM(metric=metric, feature_weights=w, init=init, epochs=1, **SCHEDULE).fit(X)
    expected = reference.run_online(X, init, metric, w, alpha=0.3, beta=0.6, **SCHEDULE)
    assert_allclose((model.weights_, model.context_weights_), expected, atol=1e-10)


@pytest.mark.parametrize("metric", ANGULAR_METRICS)
def test_merge_som_minibatch_matches_online_quality(metric):
    X = np.sin(np.arange(600)[:, None] / 5 + np.arange(4)) + 0.5
    X *= np.random.default_rng(0).uniform(0.1, 10, (600, 1))
    online, minibatch = (
        MergeSOM((5, 5), metric=metric, method=method, sigma=(2, 0.5), random_state=0).fit(X)
        for method in ("online", "minibatch")
    )
    assert_allclose(np.linalg.norm(minibatch.weights_, axis=1), 1)
    assert minibatch.quantization_error(X) < 1.5 * online.quantization_error(X)


@pytest.mark.parametrize("method", ["minibatch", "online"])
def test_manhattan_converges_to_weighted_median_despite_outliers(method):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(4000, 2)) * [1, 1000]
    sample_weight = np.where(X[:, 0] > 2, 3.0, 1.0)
    X[::200] *= 1e6
    som = SOM((1, 1), metric="manhattan", method=method, epochs=5, learning_rate=(0.3, 0.001))
    som.set_params(random_state=0).fit(X, sample_weight=sample_weight)
    expected = [reference.compute_median(column, sample_weight) for column in X.T]
    assert_allclose(som.weights_[0], expected, rtol=0.15)


@pytest.mark.parametrize(
    ("model_class", "method"),
    [
        (SOM, "batch"),
        (SOM, "minibatch"),
        (SOM, "online"),
        (MergeSOM, "minibatch"),
        (MergeSOM, "online"),
    ],
)
def test_feature_weights_equal_scaled_columns(model_class, method):
    X, w = make_rows(200, 5), make_feature_weights(5)
    scales, model = np.sqrt(w[:-1]), model_class((4, 4), method=method, random_state=0)
    expected = clone(model).fit(X[:, :-1] * scales).weights_ / scales
    assert_allclose(
        model.set_params(feature_weights=w).fit(X).weights_[:, :-1], expected, atol=1e-9
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("init", ["pca", "sample"])
def test_zero_weight_feature_is_unit_mean_and_changes_nothing(metric, init):
    X, passive = make_rows(150, 5), np.random.default_rng(3).normal(5e6, 1e6, 150)
    som = SOM((1, 4), metric=metric, init=init, random_state=0)
    expected = clone(som).fit(X).weights_
    som.set_params(feature_weights=[0, 1, 1, 1, 1, 1]).fit(np.column_stack([passive, X]))
    assert_allclose(som.weights_[:, 1:], expected, atol=1e-9)
    means = np.bincount(som.labels_, passive) / np.bincount(som.labels_)
    assert_allclose(som.weights_[:, 0], means, rtol=1e-4)


@pytest.mark.parametrize("metric", METRICS)
def test_pca_initialization_is_in_metric_space(metric):
    X, w = make_rows(200, 5), make_feature_weights(5, has_zero=False)
    som = SOM((3, 1), metric=metric, feature_weights=w, learning_rate=0).partial_fit(X)
    scales = w if metric == "manhattan" else np.sqrt(w)
    points = reference.normalize_rows(X, metric, w) * scales
    variances, vectors = np.linalg.eigh(np.cov(points.T, bias=True))
    axis = vectors[:, -1] * np.sign(max(vectors[:, -1], key=abs)) * np.sqrt(variances[-1])
    expected = (points.mean(axis=0) + np.outer([-1, 0, 1], axis)) / scales
    assert_allclose(som.weights_, reference.normalize_rows(expected, metric, w))


@pytest.mark.parametrize("metric", METRICS[1:])
def test_restarts_find_separated_clusters(metric):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(7), [150, 100, 20, 20, 20, 20, 20])
    X = rng.normal(size=(7, 12))[labels] + rng.normal(0, 0.05, (len(labels), 12))
    assert adjusted_rand_score(labels, SOM((1, 7), metric=metric).fit_predict(X)) == 1


@pytest.mark.parametrize("metric", METRICS[1:])
def test_rare_group_gets_a_unit(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(3, 0.4, (4000, 8)) * np.arange(1, 9)
    X[:25] = rng.normal(0, 0.1, (25, 8)) - 9 * np.arange(1, 9)
    if metric in ANGULAR_METRICS:
        X[-300:] = 0
    som = SOM((6, 6), metric=metric, epochs=10).fit(X)
    assert np.median(som.novelty(X[:25])) < np.median(som.novelty(X))
    assert_array_equal(som.labels_, som.predict(X))


@pytest.mark.parametrize("metric", METRICS[1:])
def test_tuned_sigma_bounds_topographic_error(metric):
    X = make_rows(600, 6)
    assert SOM((8, 8), metric=metric).fit(X).topographic_error(X) <= 0.09


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", ["batch", "minibatch"])
def test_fit_n_jobs_invariance(metric, method):
    X, w = make_rows(3000, 24).astype(np.float32), make_feature_weights(24)
    single, multiple = (
        SOM((9, 9), metric=metric, feature_weights=w, method=method, epochs=2, n_jobs=n_jobs).fit(X)
        for n_jobs in (1, 3)
    )
    assert_array_equal(single.weights_, multiple.weights_)
    assert_array_equal(single.transform(X), multiple.transform(X))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", ["batch", "minibatch"])
def test_chunked_input_matches_in_memory(metric, method, tmp_path, monkeypatch):
    X = make_rows(300, 5)
    np.save(tmp_path / "rows.npy", X)
    som = SOM(
        (3, 4), metric=metric, feature_weights=make_feature_weights(5), method=method, epochs=3
    )
    expected = clone(som).fit(X)
    monkeypatch.setattr(CpuBackend, "max_chunk_values", 1000)
    for rows in np.load(tmp_path / "rows.npy", mmap_mode="r"), da.from_array(X, chunks=110):
        som.set_params(sigma=expected.sigma_)
        assert_allclose(clone(som).fit(rows).weights_, clone(som).fit(X).weights_, atol=1e-12)
        assert_array_equal(expected.predict(rows), expected.labels_)


def test_manhattan_batch_rejects_dask_array_too_large_to_load():
    with pytest.raises(ValueError, match="use method='minibatch'"):
        SOM((2, 2), metric="manhattan", method="batch").fit(da.zeros((10**8, 100)))


@pytest.mark.parametrize(
    ("model_class", "metric"), [*((SOM, metric) for metric in METRICS), (MergeSOM, "cosine")]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_saved_learning_stream_resumes_bitwise(model_class, metric, dtype, tmp_path):
    X = make_rows(400, 20).astype(dtype)
    model = model_class(
        (3, 5), metric=metric, feature_weights=make_feature_weights(20), random_state=0
    )
    stream = model.partial_fit(X[:50]).stream(learn=True)
    for x in X[50:100]:
        stream.step(x)
    stream.save(tmp_path / "stream.npz")
    copies = [load(tmp_path / "stream.npz"), pickle.loads(pickle.dumps(stream))]
    expected = [stream.step(x) for x in X[100:]]
    for copy in copies:
        assert [copy.step(x) for x in X[100:]] == expected
        assert_array_equal(copy.model.weights_, stream.model.weights_)
