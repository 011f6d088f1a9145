import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from sensorimotor import kernels
from support import reference
from support.strategies import LAYOUTS, lattice_params, rngs

TOLERANCES = {np.float32: 1e-5, np.float64: 1e-12}
dtypes = st.sampled_from(list(TOLERANCES))
fractions = st.floats(0, 1)


@st.composite
def kernel_inputs(draw):
    """Draw `(x, context, weights, context_weights)` of one dtype."""
    rng, dtype = draw(rngs), draw(dtypes)
    n_units, n_features = draw(st.integers(1, 40)), draw(st.integers(1, 70))
    x, q = rng.normal(size=(2, n_features)).astype(dtype)
    w, c = rng.normal(size=(2, n_units, n_features)).astype(dtype)
    return x, q, w, c


def assert_close_in_dtype(actual, expected, dtype):
    assert actual.dtype == dtype
    tolerance = TOLERANCES[actual.dtype.type]
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@given(kernel_inputs(), fractions)
def test_merge_distances_matches_reference(inputs, alpha):
    x, q, w, c = inputs
    expected = reference.compute_distances(x, q, w.astype(float), c.astype(float), alpha)
    assert_close_in_dtype(kernels.merge_distances(x, q, w, c, alpha), expected, w.dtype)


@given(kernel_inputs(), fractions)
def test_merge_context_matches_reference(inputs, beta):
    _, _, w, c = inputs
    bmu = len(w) - 1
    expected = reference.compute_context(w.astype(float), c.astype(float), bmu, beta)
    assert_close_in_dtype(kernels.merge_context(w, c, bmu, beta), expected, w.dtype)


@given(kernel_inputs(), fractions, rngs)
def test_update_matches_reference(inputs, rate, rng):
    x, q, w, c = inputs
    expected_w, expected_c, h = w.astype(float), c.astype(float), rng.random(len(w))
    kernels.update(x, q, w, c, h, rate)
    reference.update_weights(expected_w, expected_c, x, q, rate * h)
    assert_close_in_dtype(w, expected_w, x.dtype)
    assert_close_in_dtype(c, expected_c, x.dtype)


@given(rngs, lattice_params(), st.sampled_from(["gaussian", "bubble"]), dtypes)
def test_neighborhood_matches_reference(rng, lattice, kind, dtype):
    squared_distances = reference.compute_squared_lattice_distances(**lattice)
    sigma, bmu = rng.choice([1, 2, rng.uniform(0.1, 5)]), rng.integers(len(squared_distances))
    h = kernels.neighborhood(winner=bmu, sigma=sigma, dtype=dtype, kind=kind, **lattice)
    expected = reference.compute_neighborhood(squared_distances[bmu], sigma, kind)
    assert_close_in_dtype(h, expected, dtype)


@given(rngs, fractions, dtypes)
def test_mirror_distances_matches_definition(rng, kappa, dtype):
    motor, visual = rng.random((2, 3, 17)).astype(dtype)
    expected = kappa * motor + (1 - kappa) * visual
    assert_close_in_dtype(kernels.mirror_distances(motor, visual, kappa), expected, dtype)


@given(rngs, dtypes)
def test_activation_matches_definition(rng, dtype):
    distances = rng.random((3, 17)).astype(dtype)
    centered = distances - distances.mean(axis=1, keepdims=True, dtype=float)
    assert_close_in_dtype(kernels.activation(distances), expit(-10 * centered), dtype)


def test_activation_saturates_without_overflow():
    assert kernels.activation(np.float32([0, 1e30])).tolist() == [1, 0]


@pytest.mark.parametrize("convert_layout", LAYOUTS.values(), ids=LAYOUTS)
def test_merge_distances_layout_invariance(convert_layout):
    x, q, w, c = np.arange(3.0), np.ones(3), *np.arange(24.0).reshape(2, 4, 3)
    expected = reference.compute_distances(x, q, w, c, 0.25)
    assert_array_equal(kernels.merge_distances(*map(convert_layout, (x, q, w, c)), 0.25), expected)


@pytest.mark.parametrize("name", ["fortran", "negative strides", "strided", "misaligned"])
def test_update_in_place_for_any_layout(name):
    w, c = np.arange(24.0).reshape(2, 4, 3)
    updated_w, updated_c = LAYOUTS[name](w), LAYOUTS[name](c)
    kernels.update(np.ones(3), np.zeros(3), updated_w, updated_c, np.ones(4), 0.5)
    assert_array_equal(updated_w, (w + 1) / 2)
    assert_array_equal(updated_c, c / 2)


def test_update_allows_input_aliasing_weights():
    w, c = np.array([[0.0], [8.0]]), np.array([[4.0], [0.0]])
    kernels.update(w[1], c[0], w, c, [1, 1], 0.5)
    assert (w.tolist(), c.tolist()) == ([[4], [8]], [[4], [2]])


W = np.zeros((4, 3))


@pytest.mark.parametrize(
    ("overrides", "error", "message"),
    [
        ({"x": [0, np.nan, 0]}, ValueError, "x has NaN at index 1"),
        ({"x": [0, 0]}, ValueError, r"x must be of shape \(3,\)"),
        ({"x": ["a"] * 3}, ValueError, "x must be an array of real numbers"),
        ({"context": [0, 0, np.inf]}, ValueError, "context has infinity"),
        ({"context_weights": np.zeros((3, 4))}, ValueError, "context_weights must be of shape"),
        ({"context_weights": W + np.nan}, ValueError, "context_weights has NaN at row 0"),
        ({"context_weights": W.astype("f4")}, TypeError, "context_weights must be float64"),
        ({"context_weights": W.astype(int)}, TypeError, "context_weights .* got int64"),
        ({"context_weights": LAYOUTS["read-only"](W)}, ValueError, "must be writable"),
        ({"context_weights": W}, ValueError, "share no memory"),
        ({"neighborhood": np.ones(5)}, ValueError, "neighborhood must be of shape"),
        ({"rate": 1.5}, ValueError, "rate must be between 0 and 1"),
        ({"rate": "fast"}, TypeError, "rate must be a number"),
    ],
)
def test_update_invalid_argument_fails_atomically(overrides, error, message):
    arguments = {"x": np.ones(3), "context": np.ones(3), "weights": W, "context_weights": W.copy()}
    with pytest.raises(error, match=message):
        kernels.update(**arguments | {"neighborhood": np.ones(4), "rate": 0.5} | overrides)
    assert not W.any()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kernels.merge_context(W, W, 4, 0.5), ValueError, "winner must be below 4"),
        (lambda: kernels.merge_context(W, W, -1, 0.5), ValueError, "winner must be at least 0"),
        (lambda: kernels.merge_context(W[:0], W[:0], 0, 0.5), ValueError, "weights must be"),
        (lambda: kernels.merge_distances([], [], W[:, :0], W[:, :0], 0), ValueError, "weights"),
        (lambda: kernels.merge_distances(W[0], W[0], W, W, np.nan), ValueError, "alpha"),
        (lambda: kernels.neighborhood((0, 3), 0, 1), ValueError, "shape"),
        (lambda: kernels.neighborhood((10**6, 10**6), 0, 1), MemoryError, "shape"),
        (lambda: kernels.neighborhood((2, 2), 0, 0), ValueError, "sigma"),
        (lambda: kernels.neighborhood((2, 2), 0, 1, int), ValueError, "dtype"),
        (lambda: kernels.neighborhood((2, 2), 0, 1, kind="x"), ValueError, "'gaussian' or"),
        (lambda: kernels.mirror_distances([1], [1, 2], 0.5), ValueError, "visual must be"),
        (lambda: kernels.mirror_distances([np.nan], [1], 0.5), ValueError, "motor has NaN"),
        (lambda: kernels.activation([]), ValueError, "distances"),
        (lambda: kernels.activation([1], k=-1), ValueError, "k must be positive"),
    ],
)
def test_invalid_argument_error_message(call, error, message):
    with pytest.raises(error, match=message):
        call()
