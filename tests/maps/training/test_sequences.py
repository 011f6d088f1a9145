"""The start of a sequence, and the segments of a long one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import MergeSOM, _engine
from support import reference
from support.strategies import generate_random_walks, generate_sine


def generate_level_shifts(n_steps):
    return generate_sine(n_steps) + np.repeat([-4.5, -1.5, 1.5, 4.5], n_steps // 4)[:, None]


@pytest.mark.parametrize("initial_context", ["missing", "zero"])
@pytest.mark.parametrize("beta", [0, 0.1, 0.5, 0.6, 0.9, 1])
def test_context_scales_match_reference(beta, initial_context):
    weights = np.zeros((1, 1))
    map = _engine.Map(_engine.Lattice(1, 1), weights, weights, 0.3, beta, initial_context)
    scales = _engine.compute_context_scales(map)
    expected = [reference.compute_context_scale(t, beta, initial_context) for t in range(20)]
    assert_allclose(np.pad(scales, (0, 20 - len(scales)), "edge"), expected)


@pytest.mark.parametrize("method", ["online", "minibatch"])
def test_fit_offset_invariance(method):
    X = generate_random_walks(np.random.default_rng(0), 20, 3)
    shifted_X = [sequence + 100 for sequence in X]
    model, shifted_model = (MergeSOM((4, 5), method=method, random_state=0) for _ in range(2))
    expected = np.concatenate(model.fit(X).novelty(X))
    assert_allclose(np.concatenate(shifted_model.fit(shifted_X).novelty(shifted_X)), expected)


@pytest.mark.parametrize("offset", [0, 2, 20, 1e6])
def test_novelty_finds_anomaly_at_any_offset(offset):
    signal = generate_sine(2000)
    model = MergeSOM((8, 8), random_state=0).fit(signal + offset)
    signal[1500] *= -1
    assert model.novelty(signal + offset).argmax() == 1500


@pytest.mark.parametrize("seed", range(5))
def test_novelty_low_at_sequence_start(seed):
    signal = generate_sine(3000, noise_std=0.01, seed=seed)
    model = MergeSOM((8, 8), random_state=0).fit(signal)
    threshold = 1.5 * model.novelty(signal)[20:].max()
    windows = [signal[start : start + 50] for start in range(100, 1100, 10)]
    assert sum((novelty > threshold).any() for novelty in model.novelty(windows)) <= 5


@pytest.mark.parametrize("method", ["online", "minibatch"])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (1, 1), (0.3, 0), (0.3, 1)])
def test_fit_extreme_parameters_match_reference_inference(alpha, beta, method):
    signal = generate_sine(40)
    model = MergeSOM((3, 3), alpha=alpha, beta=beta, method=method, random_state=0).fit(signal)
    w, c = model.weights_, model.context_weights_
    expected = reference.transform(signal, w, c, alpha, beta, "missing")
    assert_allclose(model.transform(signal), expected, atol=1e-12, equal_nan=False)


def test_fit_rejects_unknown_initial_context():
    with pytest.raises(ValueError, match=r"initial_context must be .*'mean'"):
        MergeSOM(initial_context="mean").fit(generate_sine(10))


@pytest.mark.parametrize("shape", [(16, 16), None])
def test_fit_covers_long_recording(shape):
    signal = generate_level_shifts(200_000)
    novelty = MergeSOM(shape, random_state=0).fit(signal).novelty(signal)
    assert np.median(novelty.reshape(4, -1), axis=1).max() < 0.2


@pytest.mark.parametrize("n_recordings", [1, 4])
def test_fit_long_recordings_as_accurate_as_short_sequences(n_recordings):
    signal = generate_level_shifts(40_000)

    def measure_error(X):
        models = (MergeSOM((10, 10), method="online", random_state=seed) for seed in range(4))
        return np.mean([model.fit(X).quantization_error(signal) for model in models])

    expected = measure_error(np.split(signal, 400))
    assert measure_error(np.split(signal, n_recordings)) < 1.05 * expected


@pytest.mark.parametrize(
    ("n_steps", "params"),
    [(1000, {}), (1200, {"shuffle": False}), (1200, {"initial_context": "zero"})],
)
def test_fit_unsegmented_matches_reference(n_steps, params):
    rng = np.random.default_rng(0)
    signal, init = rng.normal(size=(n_steps, 2)), rng.normal(size=(6, 2))
    rule = {"shape": (2, 3), "alpha": 0.3, "beta": 0.6, "learning_rate": (0.1, 0.01)}
    rule |= {"sigma": (1, 0.5), "initial_context": params.get("initial_context", "missing")}
    model = MergeSOM(init=init, epochs=1, random_state=0, **rule | params).fit(signal)
    assert_allclose(model.weights_, reference.fit_online([signal], init, **rule)[0], atol=1e-9)


def test_fit_segments_visit_each_step_once_per_epoch():
    # Step t alone has feature t, so its weight is nonzero if and only if it was visited.
    signal = np.eye(1100)
    params = {"epochs": 1, "learning_rate": 1e-3, "init": np.zeros((1, 1100)), "random_state": 0}
    weights = MergeSOM((1, 1), **params).fit(signal).weights_[0]
    assert_array_equal(weights > 0, True)
