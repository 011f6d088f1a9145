"""Pickles written by the first release keep loading, so their module paths and attributes stay."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import load

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
EXPECTED = json.loads((SAVED_DIRECTORY / "map_pickles_v1.json").read_text())
SIGNAL = np.sin(np.arange(12)[:, None] * [0.5, 0.9])
INPUTS = {"som": pd.DataFrame(SIGNAL, columns=["x", "y"]), "merge_som": SIGNAL}
COMPUTE_OUTPUT = {
    "som": lambda model: model.transform(INPUTS["som"]),
    "merge_som": lambda model: model.transform(SIGNAL),
    "stream": lambda stream: [(stream.step(x), stream.novelty) for x in SIGNAL],
    "classifier": lambda model: model.decision_function([SIGNAL, -SIGNAL[:7]]),
}


def load_pickle(name):
    return pickle.loads((SAVED_DIRECTORY / f"{name}_v1.pkl").read_bytes())


def assert_expected_output(name, model):
    # The classifier computes in float32.
    assert_allclose(COMPUTE_OUTPUT[name](model), EXPECTED[name]["output"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", COMPUTE_OUTPUT)
def test_pickle_output_unchanged(name):
    assert_expected_output(name, load_pickle(name))


@pytest.mark.parametrize("name", COMPUTE_OUTPUT)
def test_pickle_save_round_trip(name, tmp_path):
    load_pickle(name).save(tmp_path / "model.npz")
    assert_expected_output(name, load(tmp_path / "model.npz"))


@pytest.mark.parametrize("name", INPUTS)
def test_pickle_training_errors_unchanged(name):
    assert_allclose(load_pickle(name).training_errors_[:3], EXPECTED[name]["training_errors"])


@pytest.mark.parametrize("name", INPUTS)
def test_pickle_partial_fit_resumes_schedule(name):
    model = load_pickle(name).partial_fit(INPUTS[name])
    assert_allclose(model.weights_, EXPECTED[name]["weights_after_partial_fit"])


def test_pickle_feature_names_unchanged():
    assert_array_equal(load_pickle("som").feature_names_in_, ["x", "y"])


@pytest.mark.parametrize(
    ("name", "fit_args"),
    [
        ("som", [INPUTS["som"]]),
        ("merge_som", [SIGNAL]),
        ("classifier", [[SIGNAL, -SIGNAL], [0, 1]]),
    ],
)
def test_pickle_attributes_match_new_fit(name, fit_args):
    model = load_pickle(name)
    refitted = type(model)(**model.get_params()).fit(*fit_args)
    assert sorted(vars(refitted)) == sorted(vars(model))
    assert set(vars(model)) >= set(EXPECTED[name]["attributes"])
