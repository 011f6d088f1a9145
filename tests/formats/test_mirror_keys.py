"""Snapshots of the keys, flags and pickled names, which users' files rely on."""

import csv
import json
import pickle
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from sensorimotor import load
from sensorimotor.cli import main
from sensorimotor.mirror import RECIPES, record_grasps, write_recordings
from sensorimotor.mirror.study import run_study

MAP_RECIPE_KEYS = {"shape", "alpha", "beta", "epochs", "learning_rate", "sigma"}
RECIPE_KEYS = {
    *("f5", "stsp", "alpha", "beta", "kappa", "steps", "learning_rate", "sigma", "blends"),
    *("steps_per_unit", "scale_per_view", "graded", "normalize", "max_map_steps"),
}
CENSUS_KEYS = {
    *("mirror_units", "invariant_units", "variant_units", "invariant_share", "grasp_selectivity")
}
QUALITY_KEYS = {"winner_distribution", "entropy_bits", "quantization_error"}
ESTIMATE_KEYS = {"mean", "low", "high", "least", "most", "n_seeds"}
VERSION_2_ATTRIBUTES = {
    *("_frame_precision", "link_", "novelty_threshold_", "classes_", "label_fractions_")
}
SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
RECORDING_FLAGS = {"--motor", "--visual", "--held-out"}


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module", autouse=True)
def _small_recipes():
    sizes = {"f5__shape": (6, 6), "stsp__shape": (8, 8), "f5__epochs": 3, "stsp__epochs": 3}
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, recipe in list(RECIPES.items()):
            monkeypatch.setitem(RECIPES, name, recipe.changed(steps=100, **sizes))
        yield


@pytest.fixture(scope="module")
def mirror_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mirror")
    motor, visual = str(directory / "motor.csv"), str(directory / "visual.csv")
    data = record_grasps(2, views=[0], random_state=0)
    write_recordings(data, motor, visual)
    assert main(["mirror", "--motor", motor, "--visual", visual, "--out", str(directory)]) == 0
    return directory


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    arguments = ["study", "--only", "conditions", "--seeds", "2", "--jobs", "1"]
    assert main([*arguments, "--out", str(directory)]) == 0
    return directory


@pytest.fixture(scope="module")
def condition_rows(study_directory):
    return list(csv.DictReader((study_directory / "study.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def saved_state(mirror_directory):
    with np.load(mirror_directory / "model.npz") as archive:
        return json.loads(archive["header"].item())["state"]


def test_saved_system_keys(saved_state):
    assert saved_state.keys() == {
        *("params", "feature_names", "recipe", "n_views", "motor_range", "visual_range"),
        *("f5", "stsp", "sts_weights", "sts_context_weights"),
        *("frame_precision", "link", "novelty_threshold", "classes", "label_fractions"),
    }
    assert saved_state["params"].keys() == {"recipe", "progress", "random_state"}


def test_saved_recipe_keys(saved_state):
    recipe = saved_state["recipe"]
    assert recipe.keys() == RECIPE_KEYS
    assert recipe["f5"].keys() == recipe["stsp"].keys() == MAP_RECIPE_KEYS


@pytest.mark.parametrize(
    ("module", "class_name"),
    [
        ("system", "MirrorSystem"),
        ("recipes", "Recipe"),
        ("recipes", "MapRecipe"),
        ("data", "GraspData"),
        ("measures", "Census"),
        ("study.results", "Results"),
    ],
)
def test_pickled_class_paths(module, class_name):
    assert hasattr(import_module(f"sensorimotor.mirror.{module}"), class_name)


def test_pickled_attribute_names(mirror_directory):
    system = load(mirror_directory / "model.npz")
    assert vars(system).keys() == {
        *("recipe", "progress", "random_state", "recipe_", "n_views_", "f5_", "stsp_"),
        *("_motor_range", "_visual_range", "sts_weights_", "sts_context_weights_"),
        *VERSION_2_ATTRIBUTES,
    }
    assert vars(system.recipe_).keys() == RECIPE_KEYS
    assert vars(system.recipe_.f5).keys() == MAP_RECIPE_KEYS


@pytest.fixture(params=["npz", "pkl"])
def version_1_system(request):
    path = SAVED_DIRECTORY / f"mirror_system_v1.{request.param}"
    return load(path) if request.param == "npz" else pickle.loads(path.read_bytes())


def test_version_1_has_every_attribute(version_1_system):
    assert vars(version_1_system).keys() >= VERSION_2_ATTRIBUTES


def test_version_1_recipe_keeps_raw_input(version_1_system):
    assert (version_1_system.recipe_.normalize, version_1_system.recipe_.max_map_steps) == (
        False,
        0,
    )


def test_version_1_labels_survive_saving(version_1_system, tmp_path):
    signal = np.sin(np.arange(12)[:, None] * [0.5, 0.9])
    version_1_system.label_units([signal, -signal], ["a", "b"]).save(tmp_path / "model.npz")
    np.testing.assert_array_equal(
        load(tmp_path / "model.npz").predict_proba([signal], view=0),
        version_1_system.predict_proba([signal], view=0),
    )


@pytest.mark.parametrize(
    ("filename", "expected"),
    [
        ("motor.csv", "instance,grasp,step,joint_0,"),
        ("visual.csv", "instance,grasp,view,step,coordinate_0,"),
    ],
)
def test_recording_headers(mirror_directory, filename, expected):
    assert (mirror_directory / filename).read_text().startswith(expected)


def test_mirror_result_keys(mirror_directory):
    results = read_json(mirror_directory / "results.json")
    assert results.keys() == CENSUS_KEYS | {
        *("data", "recipe", "seed", "training_movements", "held_out_movements", "grasps", "views"),
        *("f5_units", "recognition", "shuffled_recognition", "shuffled_recognition_runs"),
        *("chance", "f5", "stsp", "settings", "held_out_subjects", "confusion"),
        *("accuracy", "no_context_accuracy", "shuffled_accuracy", "accuracy_by_frames"),
        *("nearest_neighbour_accuracy", "dtw_accuracy", "dtw_movements"),
    }
    assert results["f5"].keys() == results["stsp"].keys() == QUALITY_KEYS
    assert results["settings"].keys() == RECIPE_KEYS


def test_study_result_keys(study_directory):
    results = read_json(study_directory / "results.json")
    assert results.keys() == {"claims", "conditions", "recordings", "occlusion", "failures"}
    claim, estimates = results["claims"][0], results["conditions"]["default: whole model"]
    assert claim.keys() == {"claim", "measure", "estimate", "rule", "reproduced", "verdict"}
    assert estimates.keys() == {
        *("mirror_units", "invariant_share", "grasp_selectivity"),
        *("recognition", "recognition_between_views", "accuracy", "accuracy_between_views"),
    }
    assert claim["estimate"].keys() == estimates["recognition"].keys() == ESTIMATE_KEYS


def test_study_csv_columns(condition_rows):
    assert list(condition_rows[0]) == [
        *("experiment", "recipe", "condition", "alpha", "beta", "kappa", "view_deg", "seen"),
        *("seed", "measure", "value"),
    ]


def test_study_condition_names(condition_rows):
    assert {row["condition"] for row in condition_rows} == {
        *("whole model", "no blends", "kappa 0", "kappa 1", "graded STSp output", "no context"),
        *("shuffled pairs", "nearest neighbour", "nearest neighbour, no blends"),
    }


def test_study_condition_measures(condition_rows):
    assert {row["measure"] for row in condition_rows} == CENSUS_KEYS | {
        *("stsp_by_view", "stsp_by_grasp", "stsp_by_grasp_within_view", "f5_by_grasp"),
        *("grasps_with_invariant_units", "opposite_share_of_two_view_units"),
        *("invariant_share_of_reaching_units", "recognition", "recognition_between_views"),
        *("recognition_at_view", "recognition_so_far", "accuracy", "accuracy_between_views"),
    }


@pytest.mark.parametrize(
    ("experiment", "factors", "measures"),
    [
        ("f5", {"alpha", "beta"}, QUALITY_KEYS),
        ("kappa", {"kappa"}, QUALITY_KEYS | CENSUS_KEYS | {"recognition"}),
    ],
)
def test_study_search_row_keys(experiment, factors, measures):
    rows = run_study([0], [experiment], n_jobs=1).rows
    assert rows[0].keys() == factors | {"experiment", "recipe", "seed", "measure", "value"}
    assert {row["measure"] for row in rows} == measures


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("mirror", {"--out", "--seed", "--recipe", "--instances"}),
        ("study", {"--out", "--seeds", "--seed", "--only", "--jobs", "--scheduler"}),
    ],
)
def test_command_flags(command, expected, capsys):
    main([command, "--help"])
    assert set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) >= expected | RECORDING_FLAGS
