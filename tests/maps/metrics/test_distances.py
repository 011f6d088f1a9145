"""Inference with each metric, against SciPy's `cdist`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, MergeSOM
from sensorimotor.maps._metric import embed_rows
from support import metric_reference as reference
from support.metric_reference import ANGULAR_METRICS, METRICS, make_feature_weights, make_rows
from support.reference import compute_adjacency, compute_context, compute_context_scale

TOLERANCES = {np.float32: {"rtol": 1e-4, "atol": 3e-6}, np.float64: {"rtol": 1e-9, "atol": 1e-13}}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("dtype", "n_features", "is_weighted", "missing_fraction"),
    [
        (np.float32, 5, True, 0),
        (np.float32, 37, False, 0),
        (np.float32, 21, True, 0.3),
        (np.float64, 16, True, 0),
        (np.float64, 6, False, 0.3),
    ],
)
def test_outputs_match_scipy(metric, dtype, n_features, is_weighted, missing_fraction):
    X = make_rows(101, n_features, missing_fraction=missing_fraction).astype(dtype)
    w = make_feature_weights(n_features) if is_weighted else None
    som = SOM(
        (5, 7), metric=metric, feature_weights=w, epochs=3, allow_missing=missing_fraction > 0
    ).fit(X)
    expected = reference.compute_distances(X, som.weights_, metric, w)
    distances = som.transform(X)
    assert som.weights_.dtype == distances.dtype == dtype
    assert_allclose(distances, expected, **TOLERANCES[dtype])

    first, second = distances.argsort(axis=1, kind="stable").T[:2]
    errors = reference.compute_errors(distances.min(axis=1), metric)
    assert_array_equal(som.predict(X), first)
    assert_array_equal(som.labels_, first)
    assert_array_equal(som.novelty(X), errors)
    assert som.quantization_error(X) == pytest.approx(errors.mean())
    assert som.topographic_error(X) == np.mean(~compute_adjacency((5, 7))[first, second])

    stream = som.stream()
    bmus, novelties = zip(*[(stream.step(x), stream.novelty) for x in X], strict=True)
    assert_allclose(novelties, errors, **TOLERANCES[dtype])
    assert_allclose(distances[np.arange(len(X)), bmus], distances.min(axis=1), **TOLERANCES[dtype])


@pytest.mark.parametrize("metric", METRICS)
def test_unit_distances_match_scipy(metric):
    w = make_feature_weights(6)
    som = SOM((3, 4), metric=metric, feature_weights=w, topology="hexagonal").fit(make_rows(80, 6))
    distances = reference.compute_distances(som.weights_, som.weights_, metric, w)
    expected, adjacency = (
        reference.compute_errors(distances, metric),
        compute_adjacency((3, 4), "hexagonal"),
    )
    points = embed_rows(som._build_map(), som.weights_)
    point_metric = "manhattan" if metric == "manhattan" else "euclidean"
    assert_allclose(
        reference.compute_distances(points, points, point_metric), distances, atol=1e-12
    )
    assert_allclose(som.u_matrix().ravel(), expected.mean(axis=1, where=adjacency))


@pytest.mark.parametrize("metric", METRICS[:3])
@pytest.mark.parametrize("n_features", [4, 80])
def test_pruned_and_filtered_search_match_exhaustive(metric, n_features):
    X = make_rows(2500, n_features).astype(np.float32)
    X[::100] = 0
    w = make_feature_weights(n_features)
    som = SOM((24, 24), metric=metric, feature_weights=w, epochs=2).fit(X)
    assert_array_equal(som.predict(X), som.transform(X).argmin(axis=1))


@pytest.mark.parametrize("metric", METRICS[:3])
def test_merge_som_distances_match_reference(metric):
    X, w = make_rows(60, 5), make_feature_weights(5)
    if metric != "euclidean":
        X[20] = 0
    model = MergeSOM((3, 4), metric=metric, feature_weights=w, random_state=0).fit(X)
    weights, bmu, expected = (model.weights_, model.context_weights_), None, []
    for step, x in enumerate(X):
        q, scale = compute_context(*weights, bmu, 0.6), compute_context_scale(step, 0.6, "missing")
        expected.append(reference.compute_merge_distances(x, q, *weights, metric, w, 0.3, scale))
        bmu = expected[-1].argmin()
    stream = model.stream()
    assert_allclose(model.transform(X), expected)
    assert_allclose(model.novelty(X), reference.compute_errors(np.min(expected, axis=1), metric))
    assert_array_equal(model.predict(X), np.argmin(expected, axis=1))
    assert_array_equal([stream.step(x) for x in X], np.argmin(expected, axis=1))


@pytest.mark.parametrize("metric", ANGULAR_METRICS)
@pytest.mark.parametrize("n_features", [4, 19])
@pytest.mark.parametrize(
    ("dtype", "exponents"), [(np.float32, (-34, 16)), (np.float64, (-300, 150))]
)
def test_angular_fit_row_scale_invariance(metric, n_features, dtype, exponents):
    X = make_rows(60, n_features).astype(dtype)
    scaled = (X * np.logspace(*exponents, len(X))[:, None]).astype(dtype)
    som, scaled_som = (SOM((2, 5), metric=metric).fit(rows) for rows in (X, scaled))
    assert_allclose(scaled_som.weights_, som.weights_, atol=1e-5)
    assert_allclose(som.transform(scaled), som.transform(X), atol=1e-5)


def test_correlation_row_offset_invariance():
    X = make_rows(60, 20)
    som = SOM((2, 5), metric="correlation").fit(X)
    assert_allclose(som.transform(X + np.logspace(0, 8, 60)[:, None]), som.transform(X), atol=1e-7)


@pytest.mark.parametrize(("metric", "value"), [("cosine", 0), ("correlation", 0.1)])
@pytest.mark.parametrize("method", ["batch", "online"])
def test_row_without_direction_is_at_distance_one_and_trains_nothing(metric, value, method):
    X, undirected = make_rows(40, 19), np.full((3, 19), value)
    params = {"method": method, "sigma": 1, "learning_rate": 0.2, "epochs": 2, "shuffle": False}
    som = SOM((3, 3), metric=metric, **params).fit(np.vstack([undirected, X]))
    assert_allclose(som.weights_, SOM((3, 3), metric=metric, **params).fit(X).weights_, atol=1e-12)
    assert_array_equal(som.transform(undirected), 1)
    assert_array_equal(som.novelty(undirected), 1)
    assert_array_equal(som.predict(undirected), 0)


@pytest.mark.parametrize("method", ["batch", "online"])
@pytest.mark.parametrize("X", [np.zeros((6, 2)), np.array([[1.0, 0], [-1, 0]])])
def test_cosine_units_keep_unit_norm_if_rows_cancel(method, X):
    som = SOM((1, 1), metric="cosine", method=method, learning_rate=0.5, shuffle=False).fit(X)
    assert np.linalg.norm(som.weights_) == pytest.approx(1)


def test_edited_weights_need_only_a_direction():
    X = make_rows(30, 4)
    som = SOM((2, 2), metric="cosine").fit(X)
    expected = som.transform(X)
    som.weights_ *= [[2], [1e-6], [1], [1e6]]
    assert_allclose(som.transform(X), expected)
    som.weights_[2] = 0
    with pytest.raises(ValueError, match="no direction in row 2"):
        som.predict(X)


@pytest.mark.parametrize(
    "feature_weights", [{"c": 0, "a": 2}, pd.Series({"c": 0, "b": 1, "a": 2}), pd.Series([2, 1, 0])]
)
def test_feature_weights_align_with_columns(feature_weights):
    X = pd.DataFrame(make_rows(30, 3), columns=list("abc"))
    expected = SOM((2, 2), feature_weights=[2, 1, 0]).fit(X).transform(X)
    assert_array_equal(SOM((2, 2), feature_weights=feature_weights).fit_transform(X), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SOM(metric="cityblock"), "metric must be 'euclidean' or"),
        (SOM(feature_weights=[1, 1]), r"must have shape \(3,\)"),
        (SOM(feature_weights=[1, -1, 1]), "got -1.0 at index 1"),
        (SOM(feature_weights=[1, 1, np.nan]), "got nan at index 2"),
        (SOM(feature_weights=[0, 0, 0]), "all zero"),
        (SOM(feature_weights={"a": 1}), "X has no feature names"),
        (SOM(feature_weights=[1, 1e40, 1]), "from 1e-30 to 1e30"),
        (SOM(feature_weights=[1, 1e30, 1]), "not to overflow"),
        (SOM(feature_weights=[0, 1e30, 1], method="online"), "not to overflow"),
        (
            SOM(metric="correlation", feature_weights=[0, 1, 0]),
            "at least 2 for metric='correlation'",
        ),
        (MergeSOM(metric="manhattan"), "context is a mean"),
        (MergeSOM(metric="cosine", allow_missing=True), "incomplete step has no norm"),
    ],
)
def test_fit_rejects_invalid_metric_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(1e9 * make_rows(20, 3).astype(np.float32))


def test_fit_rejects_unknown_feature_weight_key():
    with pytest.raises(ValueError, match=r"\['z'\], which are not columns"):
        SOM(feature_weights={"z": 1}).fit(pd.DataFrame({"a": [1, 2]}))


def test_fit_rejects_weighted_underflow():
    with pytest.raises(ValueError, match="with feature_weights varies by only"):
        SOM(feature_weights=[1e-30] * 3).fit(1e-9 * make_rows(20, 3).astype(np.float32))


@pytest.mark.parametrize("metric", METRICS[1:])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_predict_reports_invalid_value(metric, value):
    X = make_rows(200, 4)
    som = SOM((2, 2), metric=metric).fit(X)
    X[150, 2] = value
    with pytest.raises(ValueError, match="row 150, feature 2"):
        som.predict(X)
