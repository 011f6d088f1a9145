import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM
from sensorimotor._engine.cuda import _search


def create_soms(weights, shape, **params):
    """Return a CPU and a CUDA map with the codebook `weights`."""
    som = SOM(shape, init=weights, epochs=1, sigma=1, **params).fit(weights[:1])
    som.weights_ = weights
    return som, copy.deepcopy(som).set_params(device="cuda")


def generate_gaussian(rng, n_rows, n_units, n_features):
    return rng.normal(size=(n_rows, n_features)), rng.normal(size=(n_units, n_features))


def generate_offset(rng, *sizes):
    return [values + 1e5 for values in generate_gaussian(rng, *sizes)]


def generate_tiny(rng, *sizes):
    return [values * 1e-14 for values in generate_gaussian(rng, *sizes)]


def generate_outliers(rng, *sizes):
    X, weights = generate_gaussian(rng, *sizes)
    X[::17] *= 1e7
    weights[::29] *= 1e7
    return X, weights


def generate_tight_clusters(rng, *sizes):
    """The distances within a cluster are far below the rounding error of the matrix product."""
    centers = 1000 * rng.normal(size=(3, sizes[-1]))
    return [0.1 * v + centers[rng.integers(3, size=len(v))] for v in generate_gaussian(rng, *sizes)]


def generate_ties(rng, n_rows, n_units, n_features):
    return rng.integers(3, size=(n_rows, n_features)), rng.integers(3, size=(n_units, n_features))


parametrize_data = pytest.mark.parametrize(
    "generate",
    [generate_gaussian, generate_offset, generate_tiny, generate_outliers, generate_tight_clusters],
)
parametrize_sizes = pytest.mark.parametrize(
    ("n_rows", "shape", "n_features"), [(1, (1, 1), 1), (131, (3, 5), 3), (61, (13, 23), 45)]
)


@parametrize_data
@parametrize_sizes
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predict_exact_to_rounding(generate, n_rows, shape, n_features, dtype):
    X, weights = generate(np.random.default_rng(0), n_rows, shape[0] * shape[1], n_features)
    cpu_som, cuda_som = create_soms(weights.astype(dtype), shape)
    distances = cpu_som.transform(X.astype(dtype).astype(np.float64))
    found = distances[np.arange(n_rows), cuda_som.predict(X.astype(dtype))]
    assert_allclose(found, distances.min(axis=1), rtol=(n_features + 2) * np.finfo(dtype).eps)


@pytest.mark.parametrize(("shape", "n_features"), [((3, 5), 2), ((37, 41), 3), ((13, 23), 45)])
def test_ties_go_to_lowest_unit(shape, n_features):
    X, weights = generate_ties(np.random.default_rng(0), 50, shape[0] * shape[1], n_features)
    cpu_som, cuda_som = create_soms(weights.astype(np.float32), shape)
    assert_array_equal(cuda_som.predict(X), cpu_som.predict(X))
    assert cuda_som.topographic_error(X) == cpu_som.topographic_error(X)


@parametrize_data
@pytest.mark.parametrize("n_features", [3, 45, 700])
def test_bounds_below_true_distances(generate, n_features, tensor_device):
    # One unit per bucket, so that each bound belongs to one distance.
    X, weights = (
        v.astype(np.float32) for v in generate(np.random.default_rng(0), 64, 128, n_features)
    )
    X[1:33] = weights[1:33]
    normalization = _search.compute_normalization(weights)
    index = _search.build_index(
        *(torch.tensor(v, device=tensor_device) for v in (weights, normalization))
    )
    bounds, norms = _search.compute_bounds(index, torch.tensor(X, device=tensor_device))
    differences = (X[:, None].astype(np.float64) - weights) * normalization[-1]
    assert ((bounds + norms[:, None]).cpu().numpy()[:64] <= (differences**2).sum(axis=2)).all()


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("method", ["transform", "novelty", "hits", "score", "topographic_error"])
@pytest.mark.parametrize("params", [{}, {"topology": "hexagonal", "periodic": True}], ids=str)
def test_inference_matches_cpu(method, params):
    X, weights = generate_gaussian(np.random.default_rng(0), 90, 140, 3)
    cpu_som, cuda_som = create_soms(weights, (10, 14), **params)
    assert_allclose(getattr(cuda_som, method)(X), getattr(cpu_som, method)(X), rtol=1e-12)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e30])
@pytest.mark.parametrize("method", ["predict", "transform", "fit"])
def test_invalid_value_error_has_index(value, method):
    X, weights = (
        v.astype(np.float32) for v in generate_gaussian(np.random.default_rng(0), 90, 15, 3)
    )
    X[77, 1] = value
    with pytest.raises(ValueError, match="row 77, feature 1"):
        getattr(create_soms(weights, (3, 5))[1], method)(X)
