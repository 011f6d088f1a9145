"""Weights whose squares are subnormal, which Intel CPUs process up to 70 times more slowly."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sensorimotor import SOM, MergeSOM

parametrize_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])
parametrize_methods = pytest.mark.parametrize(
    "create_map",
    [
        partial(SOM, method="batch"),
        partial(SOM, method="minibatch"),
        partial(SOM, method="online"),
        MergeSOM,
    ],
    ids=["batch", "minibatch", "online", "merge"],
)


def generate_sparse_rows(dtype):
    """Return rows with one of eight features nonzero, sorted so that the others decay."""
    values = np.random.default_rng(0).uniform(0.5, 1, (8000, 1))
    return (np.repeat(np.eye(8), 1000, axis=0) * values).astype(dtype)


def fit_sparse_rows(create_map, X):
    model = create_map((12, 12), epochs=3, sigma=(2, 0.5), learning_rate=0.5, shuffle=False)
    model.set_params(random_state=0).fit(X)
    return np.stack([model.weights_, getattr(model, "context_weights_", model.weights_)])


def count_subnormal_squares(weights):
    return np.sum((weights != 0) & (np.abs(weights) < np.sqrt(np.finfo(weights.dtype).tiny)))


@parametrize_dtypes
@parametrize_methods
def test_fit_weights_have_no_subnormal_squares(create_map, dtype):
    assert count_subnormal_squares(fit_sparse_rows(create_map, generate_sparse_rows(dtype))) == 0


@parametrize_methods
def test_fit_flush_threshold_scales_with_data(create_map):
    X, scale = generate_sparse_rows(np.float32), np.float32(2.0**-46)
    weights = fit_sparse_rows(create_map, scale * X)
    assert (weights.max(axis=(1, 2)) > 0.25 * scale).all()


@parametrize_dtypes
def test_assigned_weights_flushed_before_search(dtype):
    som = SOM((1, 2)).fit(np.eye(2, dtype=dtype))
    som.weights_ = np.array([[1, 1], [np.sqrt(np.finfo(dtype).tiny) / 4, 0]], dtype)
    assert som.transform(np.zeros((1, 2), dtype))[0, 1] == 0


@parametrize_dtypes
def test_stream_flush_matches_partial_fit(dtype):
    X = generate_sparse_rows(dtype)[::4]
    model = SOM((3, 3), init=np.ones((9, 8), dtype), learning_rate=0.05, sigma=5)
    stream = model.stream(learn=True)
    bmus = [stream.step(x) for x in X]
    assert len(set(bmus)) > 1
    assert_array_equal(stream.model.weights_, model.partial_fit(X).weights_)
