"""Snapshots of the names that imagery's saved files, pickles, results and commands expose."""

import io
import json
import pickle
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from sensorimotor import load
from sensorimotor.cli import main
from sensorimotor.imagery import recipes
from sensorimotor.imagery._reasons import Reason
from sensorimotor.imagery.networks import ACTIVATIONS
from sensorimotor.imagery.optimizers import LBFGS, Adam
from support.drawings import draw_shape

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"

NETWORK_ATTRIBUTES = "world paper_coding design input_mean input_spread weights"
# The instance attributes of each class in a pickle, by its version 1 path.
PICKLED_ATTRIBUTES = {
    "system.ImagerySystem": "recipe random_state n_jobs recipe_ memory_",
    "memory.MemoryModule": "world state elman inverse taught",
    "models.StateNetwork": NETWORK_ATTRIBUTES,
    "models.InverseModel": NETWORK_ATTRIBUTES,
    "models.ElmanNetwork": (
        f"{NETWORK_ATTRIBUTES} shape_units clockwise_unit corner_units size_unit"
    ),
    "recipes.Recipe": "name state elman inverse focus_px paper_coding",
    "recipes.Design": "hidden hidden_units output_units optimizer start_gain",
    "optimizers.Momentum": "epochs batch rate momentum nesterov",
    "optimizers.Adam": "steps batch rate",
    "optimizers.LBFGS": "iterations",
    "shapes.World": "name radii_m rotated pixel_noise",
    "corpus.Corpus": (
        "world n_corners traced sizes clockwise start_corners bearings_deg fixations_deg "
        "true_corners_m"
    ),
}
# The keys of each object in results.json, by the key of that object.
RESULT_KEYS = {
    "": (
        "held_out_objects untraced_objects focus_px shape_accuracy size_accuracy "
        "shape_accuracy_by_saccade verification_f1 verification rejections closure fidelity "
        "closure_by_axis inverse_error_deg inverse_error_by_axis relation_accuracy scenes "
        "relations intervals world recipe seed training_objects controls learning_curve "
        "failures"
    ),
    "verification": (
        "true_positives false_negatives false_positives true_negatives precision recall accuracy f1"
    ),
    "controls": "objects distractors trained corner_count untrained",
    "closure_by_axis": "triangle square",
    "relations": "count shapes larger left",
    "intervals": (
        "shape_accuracy size_accuracy verification_f1 closure fidelity inverse_error_deg "
        "relation_accuracy"
    ),
    "learning_curve": (
        "training_share run training_objects forward_error inverse_error combined_error "
        "shape_accuracy size_accuracy"
    ),
    "failures": "world recipe n_objects seed training_share run error",
}
REJECTION_KEYS = {
    "the picture is all one colour",
    "the shape is cut by the edge of the picture",
    "the picture has one shape inside another",
    "the object is cut by the edge of my view",
    "the object is too small, or its lines too thin",
    "the object has no clear corners to follow",
    "the object is not a filled shape with straight edges",
    "the object is not a convex shape with clear corners",
    "the object is round",
    "I see nothing",
    "I see {} patches, and follow at most {}",
    "I see {} objects, and do not know which you mean",
    "the object moved or changed while I looked",
    "I lost sight of the object",
    "the object reaches out of my eye's range",
    "the object has {} corners, but is unlike the shapes I learned",
    "I see no shape that I learned",
    "there is no corner where I imagined one",
    "the saccade I imagined does not follow an edge",
    "the saccades feel like a {}'s",
    "the path I imagined does not close",
    "no whole shape stands out from the background",
    "the contour that I followed is unlike the shapes I learned",
    "the contour fits both the {} and the {}",
    "too much of the contour borders on another object",
    "the path I imagined does not trace the {}",
    "its contour is that of {}",
    "its contour is far from the one I imagined",
    "the contour is like the {} I learned in some ways, but not in all",
    "the contour strays from the one I imagined by more than my focus",
    "the object has a {}'s {} corners, but {}",
}
QUERY_FLAGS = (
    "model seed trace robot allow-motion speed-deg-s tolerance-deg port intrinsics timeout-s"
)
FLAGS = {
    "": "out seed recipe world objects corpus scenes learning-curve runs jobs scheduler",
    "identify": f"{QUERY_FLAGS} picture show",
    "verify": f"{QUERY_FLAGS} shape picture show focus-px",
    "imagine": f"{QUERY_FLAGS} shape size rotation-deg",
    "learn": "out robot allow-motion",
    "describe": f"{QUERY_FLAGS} picture show",
}


def read_archive(path):
    with np.load(path) as archive:
        return set(archive), json.loads(archive["header"].item()) | {"version": None}


@pytest.fixture(scope="module")
def pickled_instances():
    """An instance of each class that pickling the saved models visits."""
    instances = {}

    class RecordingPickler(pickle.Pickler):
        def reducer_override(self, value):
            instances[type(value)] = value
            return NotImplemented

    for path in SAVED_DIRECTORY.glob("imagery-*.npz"):
        RecordingPickler(io.BytesIO()).dump(load(path))
    return instances


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The results.json of a minimal experiment with scenes, a curve point and a failed run."""
    output_directory = tmp_path_factory.mktemp("imagery")
    recipe = replace(
        recipes.DEFAULT,
        state=replace(recipes.DEFAULT.state, optimizer=LBFGS(20)),
        elman=replace(recipes.DEFAULT.elman, optimizer=Adam(60, 32, 0.02)),
        inverse=replace(recipes.DEFAULT.inverse, optimizer=LBFGS(20)),
    )
    options = ["--objects=100", "--jobs=1", "--scenes=1", "--learning-curve", "--runs=1"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(recipes.RECIPES, "default", recipe)
        monkeypatch.setattr("sensorimotor.imagery.learning_curve.TRAINING_FRACTIONS", (0.0, 0.7))
        monkeypatch.setattr("sensorimotor.imagery._experiment.report.render_report", lambda _: "")
        main(["imagery", "--out", str(output_directory), *options])
    return json.loads((output_directory / "results.json").read_text())


@pytest.mark.parametrize("name", ["upright", "paper", "polygons", "corpus"])
def test_saved_keys_match_version_1(name, tmp_path):
    original_path = SAVED_DIRECTORY / f"imagery-{name}.npz"
    load(original_path).save(tmp_path / "saved.npz")
    assert read_archive(tmp_path / "saved.npz") == read_archive(original_path)


def test_taught_shape_keys_snapshot():
    system = load(SAVED_DIRECTORY / "imagery-upright.npz").learn_shape("star", draw_shape("star"))
    (state,) = system._to_state()["shapes"]
    assert list(state) == ["name", "scan_paths", "tolerances", "has_holes"]


def test_version_1_pickle_without_taught_shapes():
    system = load(SAVED_DIRECTORY / "imagery-upright.npz")
    del vars(system.memory_)["taught"]
    assert pickle.loads(pickle.dumps(system)).identify(draw_shape("square")).shape == "square"


def test_activation_keys_snapshot():
    assert set(ACTIVATIONS) == {"linear", "tanh", "sigmoid", "steep_sigmoid", "relu"}


@pytest.mark.parametrize("class_path", PICKLED_ATTRIBUTES)
def test_pickled_attributes_snapshot(pickled_instances, class_path):
    module_name, class_name = class_path.split(".")
    cls = getattr(import_module(f"sensorimotor.imagery.{module_name}"), class_name)
    assert set(vars(pickled_instances[cls])) == set(PICKLED_ATTRIBUTES[class_path].split())


@pytest.mark.parametrize("parent_key", RESULT_KEYS)
def test_result_keys_snapshot(results, parent_key):
    value = results[parent_key] if parent_key else results
    record = value[0] if isinstance(value, list) else value
    assert list(record) == RESULT_KEYS[parent_key].split()


def test_reason_values_snapshot():
    assert {re.sub(r"\{\w+\}", "{}", reason) for reason in Reason} == REJECTION_KEYS


def test_rejection_keys_are_reasons(results):
    assert results["rejections"]
    assert set(results["rejections"]) <= REJECTION_KEYS


@pytest.mark.parametrize("command", FLAGS)
def test_cli_flags_snapshot(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    main(["imagery", *command.split(), "--help"])
    flags = set(re.findall(r"--([a-z][a-z-]*)", capsys.readouterr().out))
    assert flags >= set(FLAGS[command].split())
