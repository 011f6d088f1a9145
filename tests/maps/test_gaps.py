"""`MergeSOM.impute`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import MergeSOM, load
from support.strategies import generate_random_walks, generate_sine, rngs


def fit_map(X, **params):
    return MergeSOM(allow_missing=True, random_state=0, **params).fit(X)


def remove_values(signal, key):
    incomplete = signal.copy()
    incomplete[key] = np.nan
    return incomplete


def compute_rmse(imputed, signal, key):
    return np.sqrt(np.mean((imputed - signal)[key] ** 2))


@pytest.fixture(scope="module")
def sine_map():
    return fit_map(generate_sine(2000))


@pytest.mark.parametrize("gap", [np.s_[40:70], np.s_[10:190], np.s_[:60], np.s_[20:]], ids=str)
def test_impute_continues_periodic_signal(sine_map, gap):
    signal = generate_sine(200)
    assert compute_rmse(sine_map.impute(remove_values(signal, gap)), signal, gap) < 0.1


def test_impute_fills_training_data():
    signal, gap = generate_sine(2000), np.arange(2000) % 200 > 170
    gap |= np.random.default_rng(0).random(2000) < 0.1
    incomplete = remove_values(signal, gap)
    assert compute_rmse(fit_map(incomplete).impute(incomplete), signal, gap) < 0.1


def test_impute_without_history_uses_own_sequence():
    signal, gap = generate_sine(2000), np.s_[1000:1030]
    model = MergeSOM(random_state=0).fit(signal).set_params(allow_missing=True)
    assert compute_rmse(model.impute(remove_values(signal, gap)), signal, gap) < 0.1


def test_impute_after_partial_fit_continues_periodic_signal():
    model, signal, gap = MergeSOM((8, 8), allow_missing=True), generate_sine(100), np.s_[30:]
    for part in np.split(generate_sine(30_000), 100):
        model.partial_fit(part)
    assert compute_rmse(model.impute(remove_values(signal, gap)), signal, gap) < 0.3


@pytest.mark.parametrize("gap", [np.s_[50:350, 1], np.s_[:, 1]], ids=str)
def test_impute_follows_observed_channel(gap):
    phases = np.random.default_rng(0).exponential(0.2, 3400).cumsum()
    train, signal = np.split(np.column_stack([np.sin(phases), np.sin(phases) ** 3]), [3000])
    assert compute_rmse(fit_map(train).impute(remove_values(signal, gap)), signal, gap) < 0.15


@pytest.mark.parametrize("gap_length", [1, 5, 30])
@pytest.mark.parametrize("noise_std", [0, 3])
def test_impute_beats_last_value_on_random_walk(gap_length, noise_std):
    rng = np.random.default_rng(0)
    walk = rng.normal(size=(6000, 1)).cumsum(axis=0) + rng.normal(0, noise_std, (6000, 1))
    train, signal = np.split(walk, 2)
    gap = np.arange(3000) % 60 >= 60 - gap_length
    incomplete = remove_values(signal, gap)
    baseline = compute_rmse(pd.DataFrame(incomplete).ffill().to_numpy(), signal, gap)
    assert compute_rmse(fit_map(train).impute(incomplete), signal, gap) < 0.95 * baseline


@settings(max_examples=20)
@given(rngs, st.integers(1, 4), st.sampled_from([0.1, 0.5, 0.95]), st.booleans())
def test_impute_batch_invariance(rng, n_features, missing_fraction, has_history):
    train = generate_random_walks(rng, 6, n_features)
    model = MergeSOM((3, 4), allow_missing=has_history, random_state=0).fit(train)
    X = generate_random_walks(rng, 4, n_features, missing_fraction=missing_fraction)
    for sequence, imputed in zip(X, model.set_params(allow_missing=True).impute(X), strict=True):
        assert_allclose(imputed, model.impute(sequence), rtol=0, atol=1e-6, equal_nan=False)


def test_impute_keeps_observed_values(sine_map):
    incomplete = remove_values(generate_sine(100, 0.1), np.s_[::3])
    is_observed = ~np.isnan(incomplete)
    assert_array_equal(sine_map.impute(incomplete)[is_observed], incomplete[is_observed])


def test_impute_skips_unobserved_feature():
    signal = remove_values(np.tile(generate_sine(300), 2), np.s_[:, 1])
    imputed = fit_map(signal).impute(remove_values(signal, np.s_[100:110]))
    assert_array_equal(np.isnan(imputed), np.isnan(signal))


def test_impute_rejects_infinity(sine_map):
    with pytest.raises(ValueError, match="infinity"):
        sine_map.impute([[0.0], [np.inf], [np.nan]])


def test_impute_unchanged_by_save(sine_map, tmp_path):
    incomplete = remove_values(generate_sine(60), np.s_[20:])
    sine_map.save(tmp_path / "map.npz")
    assert_array_equal(load(tmp_path / "map.npz").impute(incomplete), sine_map.impute(incomplete))
