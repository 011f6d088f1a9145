from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from sensorimotor import MergeSOMRegressor, load

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved"


def generate_waves(seed):
    """Return noisy waves of several lengths, and their periods and amplitudes."""
    rng = np.random.default_rng(seed)
    y = rng.uniform([8, 1], [20, 3], (80, 2))
    phases = [2 * np.pi * np.arange(rng.integers(40, 70)) / period for period in y[:, 0]]
    X = [
        amplitude * np.sin(phase + rng.uniform(0, 7)) + rng.normal(0, 0.1, len(phase))
        for phase, amplitude in zip(phases, y[:, 1], strict=True)
    ]
    return X, y


X, Y = generate_waves(0)


def test_predict_recovers_each_target():
    X_test, y_test = generate_waves(1)
    predictions = MergeSOMRegressor(random_state=0).fit(X, Y).predict(X_test)
    assert r2_score(y_test, predictions, multioutput="raw_values").min() > 0.9


def test_fit_target_unit_invariance():
    expected = MergeSOMRegressor(4, random_state=0).fit(X, Y).predict(X)
    scaled = MergeSOMRegressor(4, random_state=0).fit(X, Y * [1e6, 1]).predict(X)
    assert_allclose(scaled / [1e6, 1], expected)


@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y], ids=["vector", "column", "matrix"])
def test_save_load_round_trip(y, tmp_path):
    model = MergeSOMRegressor(1, random_state=0).fit(X, y)
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict(X), model.predict(X), strict=True)


def test_load_version_2_outputs():
    predictions = load(SAVED_DIRECTORY / "regressor_v2.npz").predict([np.sin(np.arange(30) / 2)])
    assert_allclose(predictions, [2.09888], rtol=1e-4)


@pytest.mark.parametrize(
    ("y", "message"), [(Y[:5], r"shape \(80,\)"), (Y * np.nan, "NaN"), (["a"] * 80, "real numbers")]
)
def test_fit_invalid_target_error(y, message):
    with pytest.raises(ValueError, match=message):
        MergeSOMRegressor().fit(X, y)
