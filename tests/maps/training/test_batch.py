import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sensorimotor import SOM
from support import reference
from support.strategies import generate_codebook, generate_rows, rngs, training_params

X, INIT = np.split(np.random.default_rng(0).normal(size=(330, 4)), [300])


@given(rngs, training_params(), st.integers(1, 20), st.sampled_from([0, 0.3]), st.booleans())
def test_batch_epoch_matches_reference(rng, params, n_features, missing_fraction, is_weighted):
    X = generate_rows(rng, 60, n_features, missing_fraction)
    init = generate_codebook(rng, params["shape"], n_features)
    sample_weight = rng.random(60) if is_weighted else None
    params["sigma"] = (rng.choice([0.5, 1, 2, rng.uniform(0.5, 6)]),) * 2
    del params["learning_rate"]
    som = SOM(init=init, epochs=1, allow_missing=missing_fraction > 0, **params)
    expected = reference.fit_batch(X, init, sample_weight if is_weighted else 1, epochs=1, **params)
    assert_allclose(som.fit(X, sample_weight=sample_weight).weights_, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("schedule", ["linear", "exponential"])
def test_batch_schedule_matches_reference(schedule):
    params = {"shape": (5, 6), "sigma": (3, 0.6), "epochs": 7, "schedule": schedule}
    som = SOM(init=INIT, **params).fit(X)
    assert_allclose(som.weights_, reference.fit_batch(X, INIT, 1, **params), rtol=0, atol=1e-9)


@pytest.mark.parametrize(("epochs", "expected_count"), [(7, 7), (256, 256), (300, 256)])
def test_batch_training_errors_one_per_stage(epochs, expected_count):
    assert len(SOM((5, 6), epochs=epochs).fit(X).training_errors_) == expected_count


def test_batch_training_errors_start_at_initial_error():
    expected = np.sqrt(reference.transform(X, INIT).min(axis=1)).mean()
    assert SOM((5, 6), init=INIT, epochs=7).fit(X).training_errors_[0] == pytest.approx(expected)


def test_batch_sample_weight_equals_repetition():
    rng = np.random.default_rng(0)
    X, repeats = rng.normal(size=(80, 3)), rng.integers(4, size=80)
    weighted = SOM((4, 4)).fit(X, sample_weight=1000 * repeats)
    assert_allclose(weighted.weights_, SOM((4, 4)).fit(X.repeat(repeats, axis=0)).weights_)
