"""Tests that each script in examples/ produces the result that it describes."""

import runpy
from contextlib import chdir
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")


@pytest.fixture(scope="module")
def run_example(output_directory):
    """A function that runs an example once, in `output_directory`, and returns its globals."""

    @cache
    def run_script(name):
        with chdir(output_directory):
            return runpy.run_path(str(EXAMPLES_DIRECTORY / f"{name}.py"), run_name="__main__")

    yield run_script
    plt.close("all")


def test_examples_all_tested():
    examples = [path.stem for path in EXAMPLES_DIRECTORY.glob("*.py")]
    assert examples
    for example in examples:
        assert any(name.startswith(f"test_{example}_") for name in globals()), example


def test_map_digits_accuracy(run_example):
    assert run_example("map_digits")["accuracy"] > 0.9


def test_map_digits_figure_not_blank(run_example, output_directory):
    run_example("map_digits")
    assert plt.imread(output_directory / "digits.png").std() > 0.1


def test_live_anomaly_first_alarm_at_onset(run_example):
    namespace = run_example("live_anomaly")
    onset = namespace["ANOMALY_STEPS"].start
    assert onset <= namespace["alarm_steps"][0] < onset + 5


def test_live_anomaly_no_alarm_after_recovery(run_example):
    namespace = run_example("live_anomaly")
    assert namespace["alarm_steps"][-1] < namespace["ANOMALY_STEPS"].stop + 5


def test_classify_gestures_accuracy(run_example):
    namespace = run_example("classify_gestures")
    assert namespace["model"].score(namespace["X_test"], namespace["y_test"]) > 0.93


def test_merge_neural_gas_error_below_som(run_example):
    namespace = run_example("merge_neural_gas")
    assert namespace["gas_error"] < namespace["som_error"]


def test_imitate_actions_names_each_action(run_example):
    assert run_example("imitate_actions")["actions"] == ["point", "offer", "wave"]


def test_imitate_actions_error(run_example):
    assert max(run_example("imitate_actions")["errors_deg"]) < 10
