"""Maps saved or pickled before `metric` and `feature_weights` existed open whole."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone

from sensorimotor import SOM, load

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
SIGNAL = np.sin(np.arange(12)[:, None] * [0.5, 0.9])
INCOMPLETE = np.where(np.arange(24).reshape(12, 2) % 7 == 3, np.nan, SIGNAL)
FRAME = pd.DataFrame(INCOMPLETE, columns=["x", "y"])


def describe_map(model, X):
    """Return outputs that together depend on all of the fitted state."""
    return [
        model.transform(X),
        model.impute(X),
        model.training_errors_,
        model._hit_counts,
        [*model.sigma_, model.n_steps_, model.total_steps_],
        getattr(model, "labels_", []),
        model.partial_fit(X).weights_,
    ]


COMPUTE_OUTPUTS = {
    "som": lambda model: describe_map(model, FRAME),
    "merge_som": lambda model: describe_map(model, INCOMPLETE),
    "stream": lambda stream: [
        [(stream.step(x), stream.novelty) for x in SIGNAL],
        stream.model.weights_,
    ],
}


def open_sample(name, suffix):
    path = SAVED_DIRECTORY / f"{name}_v2.{suffix}"
    return load(path) if suffix == "npz" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize("name", COMPUTE_OUTPUTS)
@pytest.mark.parametrize("suffix", ["npz", "pkl"])
def test_version_2_outputs_unchanged(name, suffix, tmp_path):
    expected = json.loads((SAVED_DIRECTORY / "maps_v2.json").read_text())[name]
    open_sample(name, suffix).save(tmp_path / "resaved.npz")
    for model in open_sample(name, suffix), load(tmp_path / "resaved.npz"):
        for output, values in zip(COMPUTE_OUTPUTS[name](model), expected, strict=True):
            assert_allclose(output, values, atol=1e-9)


@pytest.mark.parametrize(("name", "X"), [("som", FRAME), ("merge_som", INCOMPLETE)])
@pytest.mark.parametrize("suffix", ["npz", "pkl"])
def test_version_2_attributes_match_new_fit(name, X, suffix):
    model = open_sample(name, suffix)
    refitted = clone(model).fit(X)
    assert (model.metric, model.feature_weights) == ("euclidean", None)
    assert sorted(vars(model)) == sorted(vars(refitted))
    assert_allclose(model.weights_, refitted.weights_, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan"])
def test_metric_parameters_round_trip(metric, tmp_path):
    X = FRAME.assign(z=np.arange(12), label=np.arange(12) % 2)
    model = SOM((2, 3), metric=metric, feature_weights={"z": 0.1, "label": 0}, allow_missing=True)
    model.fit(X).partial_fit(X).save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert_array_equal(loaded.feature_weights, [1, 1, 0.1, 0])
    assert_equal(vars(loaded) | {"feature_weights": model.feature_weights}, vars(model))
    assert_array_equal(loaded.transform(X), model.transform(X))
