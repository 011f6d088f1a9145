"""Saved classifiers and regressors keep their outputs, with or without interval features."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor import load

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved"
EXPECTED = json.loads((SAVED_DIRECTORY / "supervised_v2.json").read_text())
SIGNAL = np.sin(np.arange(12)[:, None] * [0.5, 0.9])
X = [SIGNAL, -SIGNAL[:7]]


def load_sample(file_name):
    path = SAVED_DIRECTORY / file_name
    return load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize(
    "file_name", ["classifier_v2.npz", "classifier_v2.pkl", "regressor_v2.pkl"]
)
def test_version_2_outputs_unchanged(file_name, tmp_path):
    expected = EXPECTED[file_name.split("_")[0]]
    load_sample(file_name).save(tmp_path / "resaved")
    for model in load_sample(file_name), load(tmp_path / "resaved"):
        outputs = getattr(model, "decision_function", model.predict)(X)
        assert_allclose(outputs, expected["output"], rtol=1e-4, atol=1e-5)
        assert_allclose(model.transform(X)[:, ::7], expected["features"], rtol=1e-4, atol=1e-5)


def test_refit_of_version_2_pickle_has_all_features():
    model = load_sample("regressor_v2.pkl").fit(X, [0, 1])
    assert model.transform(X).shape == (2, 4 * 4 * 6 + 2048)


def test_interval_model_outputs_unchanged():
    outputs = load_sample("classifier_v3.npz").decision_function(X)
    assert_allclose(outputs, [-0.6406, -0.2372], atol=1e-3)
