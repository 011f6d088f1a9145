"""Snapshots of the keys that the maps write in format version 3."""

import json

import numpy as np
import pandas as pd
import pytest

from sensorimotor import (
    SOM,
    MergeSOM,
    MergeSOMClassifier,
    MergeSOMRegressor,
    SOMAnomalyDetector,
    SOMClassifier,
    SOMRegressor,
)

SIGNAL = np.sin(np.arange(12)[:, None] * [0.5, 0.9])
CREATE_MODEL = {
    "SOM": lambda: SOM((2, 2), allow_missing=True).fit(SIGNAL),
    "MergeSOM": lambda: MergeSOM((2, 2)).fit(SIGNAL),
    "MergeSOMClassifier": lambda: MergeSOMClassifier(2).fit([SIGNAL, -SIGNAL], [0, 1]),
    "MergeSOMRegressor": lambda: MergeSOMRegressor(2).fit([SIGNAL, -SIGNAL], [0, 1]),
    "SOMAnomalyDetector": lambda: SOMAnomalyDetector().fit(SIGNAL.repeat(4, axis=0)),
    "AnomalyStream": lambda: SOMAnomalyDetector().fit(SIGNAL.repeat(4, axis=0)).stream(),
    "SOMClassifier": lambda: SOMClassifier().fit(SIGNAL, SIGNAL[:, 0] > 0),
    "SOMRegressor": lambda: SOMRegressor().fit(SIGNAL, SIGNAL),
    "Stream": lambda: MergeSOM((2, 2)).fit(SIGNAL).stream(),
}

MAP_STATE = (
    "params feature_names shape weights sigma n_steps total_steps curve hits "
    "unobserved_features transform_output"
)
MAP_PARAMS = (
    "allow_missing epochs init learning_rate n_jobs neighborhood periodic progress random_state "
    "schedule shape shuffle sigma topology total_steps method device metric feature_weights"
)
CLASSIFIER_STATE = (
    "params feature_names classes centre spread coef intercept maps intervals ranges step_labels"
)
PREDICTOR_STATE = "params feature_names som values slopes prior"
DETECTOR_STATE = "params feature_names channels windows window_lengths offsets has_look_ahead"
DETECTOR_PARAMS = "contamination look_ahead margin random_state shape window"
SCORED_WINDOW = "signal channel taps spacing hop subtract_mean weights offset scale"
VIEW = "channels taps spacing hop slopes centred floor lattice weights context_weights alpha beta"


def save_and_read_header(model, directory):
    model.save(directory / "model.npz")
    with np.load(directory / "model.npz") as archive:
        return json.loads(archive["header"].item())


@pytest.mark.parametrize("name", CREATE_MODEL)
def test_saved_model_name_unchanged(name, tmp_path):
    assert save_and_read_header(CREATE_MODEL[name](), tmp_path)["$model"] == name


@pytest.mark.parametrize(
    ("name", "key_path", "expected_keys"),
    [
        ("SOM", [], f"{MAP_STATE} labels imputer"),
        ("SOM", ["imputer"], "counts centers loadings noise means scales slopes n_steps"),
        ("SOM", ["params"], f"{MAP_PARAMS}"),
        ("MergeSOM", [], f"{MAP_STATE} context_weights history"),
        ("MergeSOM", ["params"], f"{MAP_PARAMS} alpha beta initial_context"),
        ("MergeSOMClassifier", [], CLASSIFIER_STATE),
        ("MergeSOMClassifier", ["params"], "class_weight n_jobs n_maps random_state shape"),
        ("MergeSOMRegressor", [], CLASSIFIER_STATE.replace("classes", "")),
        ("MergeSOMRegressor", ["params"], "n_jobs n_maps random_state shape"),
        ("SOMAnomalyDetector", [], DETECTOR_STATE),
        ("SOMAnomalyDetector", ["params"], DETECTOR_PARAMS),
        ("SOMAnomalyDetector", ["channels"], "means stds residual_matrix joint_weights"),
        ("SOMAnomalyDetector", ["windows", 0], SCORED_WINDOW),
        ("AnomalyStream", [], "detector position history last_values run_lengths scores"),
        ("MergeSOMClassifier", ["maps", 0], f"{VIEW} thresholds"),
        (
            "MergeSOMClassifier",
            ["intervals", 0],
            "n_differences fft_length channels bounds columns",
        ),
        ("MergeSOMClassifier", ["ranges"], "starts scales"),
        ("MergeSOMClassifier", ["maps", 0, "lattice"], "rows cols topology periodic"),
        ("SOMClassifier", [], f"{PREDICTOR_STATE} classes class_fractions"),
        ("SOMRegressor", [], f"{PREDICTOR_STATE} unit_means target_range"),
        ("Stream", [], "model learn previous_winner position novelty"),
    ],
)
def test_saved_keys_unchanged(name, key_path, expected_keys, tmp_path):
    state = save_and_read_header(CREATE_MODEL[name](), tmp_path)["state"]
    for key in key_path:
        state = state[key]
    assert set(state) == set(expected_keys.split())


@pytest.mark.parametrize(
    "name", ["SOM", "MergeSOM", "MergeSOMClassifier", "SOMClassifier", "SOMRegressor"]
)
def test_saved_params_cover_constructor(name, tmp_path):
    model = CREATE_MODEL[name]()
    assert set(save_and_read_header(model, tmp_path)["state"]["params"]) == set(model.get_params())


def test_saved_column_labels_unchanged(tmp_path):
    model = SOM((2, 2)).fit(pd.DataFrame(SIGNAL, columns=[4, 7]))
    assert save_and_read_header(model, tmp_path)["state"]["column_labels"] == ["4", "7"]
