import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sensorimotor import SOM, MergeSOM
from support.strategies import parametrize_map_classes, rngs

X = np.random.default_rng(0).uniform((5, -9), (6, -7), size=(40, 2))
data_shapes = st.sampled_from([(200, 4), (50, 1), (3, 50)])


def get_initial_weights(map_class, shape, X, init="pca"):
    model = map_class(shape, init=init, learning_rate=0, random_state=0).partial_fit(X)
    return model.weights_


def generate_anisotropic_rows(rng, data_shape):
    n_features = data_shape[1]
    rotation = np.linalg.qr(rng.normal(size=(n_features, n_features)))[0]
    return 1000 + (rng.normal(size=data_shape) / 3.0 ** np.arange(n_features)) @ rotation


@parametrize_map_classes
@given(rng=rngs, data_shape=data_shapes, shape=st.sampled_from([(7, 3), (3, 7)]))
def test_pca_init_centered_on_mean(map_class, rng, data_shape, shape):
    X = generate_anisotropic_rows(rng, data_shape)
    assert_allclose(get_initial_weights(map_class, shape, X).mean(axis=0), X.mean(axis=0))


@parametrize_map_classes
@given(rng=rngs, data_shape=data_shapes, shape=st.sampled_from([(7, 3), (3, 7)]))
def test_pca_init_long_axis_spans_first_component(map_class, rng, data_shape, shape):
    X = generate_anisotropic_rows(rng, data_shape)
    grid = get_initial_weights(map_class, shape, X).reshape(*shape, -1)
    long_axis = (grid[-1, 0] if shape[0] > shape[1] else grid[0, -1]) - grid[0, 0]
    _, singular_values, components = np.linalg.svd(X - X.mean(axis=0))
    projection = abs(long_axis @ components[0])
    assert projection == pytest.approx(2 * singular_values[0] / np.sqrt(len(X)))
    assert projection == pytest.approx(np.linalg.norm(long_axis))


@pytest.mark.parametrize("data_shape", [(400, 150), (150, 400)])
@pytest.mark.parametrize("rank", [1, 150])
def test_pca_init_many_features_matches_svd(data_shape, rank):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(data_shape[0], rank)) / np.arange(1, rank + 1)
    X = 1e-9 * factors @ rng.normal(size=(rank, data_shape[1]))
    grid = get_initial_weights(SOM, (3, 2), X).reshape(3, 2, -1)
    axes = np.stack([grid[-1, 0] - grid[0, 0], grid[0, -1] - grid[0, 0]])
    _, singular_values, components = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = np.diag(2 * singular_values[:2] / np.sqrt(len(X)))
    assert_allclose(np.abs(axes @ components[:2].T), expected, atol=1e-3 * expected.max())


def test_pca_init_many_constant_features():
    assert_allclose(get_initial_weights(SOM, (3, 2), np.full((256, 200), 2.0)), 2.0)


def test_sample_init_draws_distinct_rows():
    weights = get_initial_weights(MergeSOM, (5, 5), X, init="sample")
    assert len({*map(tuple, weights)} & {*map(tuple, X)}) == 25


def test_random_init_spans_feature_ranges():
    weights = get_initial_weights(MergeSOM, (5, 5), X, init="random")
    assert ((X.min(axis=0) <= weights) & (weights <= X.max(axis=0))).all()
    assert (np.ptp(weights, axis=0) > 0.7 * np.ptp(X, axis=0)).all()


@parametrize_map_classes
def test_init_rejects_underflowing_scale(map_class):
    with pytest.raises(ValueError, match="underflow"):
        map_class().fit((X * 1e-25).astype(np.float32))


@pytest.mark.parametrize(("n_samples", "expected_side"), [(1, 2), (150, 8), (10_000, 22)])
def test_default_shape_grows_with_sample_count(n_samples, expected_side):
    X = np.random.default_rng(0).random((n_samples, 2))
    assert SOM(epochs=1).fit(X).shape_ == (expected_side, expected_side)


def test_default_shape_periodic_hexagonal_has_even_rows():
    X = np.random.default_rng(0).random((100, 2))
    assert SOM(topology="hexagonal", periodic=True).fit(X).shape_ == (8, 7)
