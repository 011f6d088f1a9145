import io
import json
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sensorimotor import load
from sensorimotor.cli import main
from sensorimotor.mirror import MirrorSystem, record_grasps, write_recordings


def run_command(output_directory, *arguments):
    """Run `sensorimotor mirror`, which must succeed, and collect its output."""
    with redirect_stdout(io.StringIO()) as stdout:
        assert main(["mirror", "--out", str(output_directory), *arguments]) == 0
    return SimpleNamespace(
        directory=output_directory,
        stdout=stdout.getvalue(),
        results=json.loads((output_directory / "results.json").read_text()),
        report=(output_directory / "report.html").read_text(encoding="utf-8"),
    )


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture(scope="module")
def simulator_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulator") / "missing" / "parents"
    return run_command(directory, "--recipe", "paper", "--instances", "3")


@pytest.fixture(scope="module")
def recording_arguments(tmp_path_factory):
    """Tables with markup in their labels and filename, and an odd number of coordinates."""
    data = record_grasps(2, (0, 90), random_state=0)
    labels = {"power": "<script>", "precision": "$\\frac$", "side": "[bold]"}
    data = replace(
        data,
        grasps=[labels[grasp] for grasp in data.grasps],
        visual=[views[..., :5] for views in data.visual],
    )
    directory = tmp_path_factory.mktemp("recordings")
    motor, visual = str(directory / "<b>.csv"), str(directory / "visual.csv")
    write_recordings(data, motor, visual)
    return ["--motor", motor, "--visual", visual]


@pytest.fixture(scope="module")
def recording_run(tmp_path_factory, recording_arguments):
    return run_command(tmp_path_factory.mktemp("output"), *recording_arguments, "--held-out", "0.5")


def test_mirror_accuracy_exceeds_control(simulator_run):
    results = simulator_run.results
    assert results["recognition"] > 0.8 > results["shuffled_recognition"]


def test_mirror_prints_counts_next_to_paper(simulator_run):
    assert f"{simulator_run.results['mirror_units']} (" in simulator_run.stdout
    assert "88 (61%)" in simulator_run.stdout


def test_mirror_saves_model_of_selected_recipe(simulator_run):
    assert load(simulator_run.directory / "model.npz").stsp_.shape_ == (16, 16)


def test_mirror_report_embeds_all_images(simulator_run):
    report = simulator_run.report
    assert report.count('src="data:image/') == report.count("src=") == 8


def test_mirror_applies_held_out_fraction(recording_run):
    assert recording_run.results["held_out_movements"] == 3


def test_mirror_confusion_counts_every_sequence(recording_run):
    assert [sum(row) for row in recording_run.results["confusion"]] == [2, 2, 2]


@pytest.mark.parametrize("label", ["DTW", "Nearest neighbour", "no context"])
def test_mirror_prints_baselines(recording_run, label):
    assert label in recording_run.stdout


def test_mirror_saves_action_names(recording_run):
    classes = load(recording_run.directory / "model.npz").classes_
    assert classes.tolist() == recording_run.results["grasps"]


def test_mirror_report_escapes_filenames(recording_run):
    assert "&lt;b&gt;.csv" in recording_run.report


def test_mirror_interrupt_preserves_previous_output(
    recording_run, recording_arguments, tmp_path, monkeypatch
):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    directory = shutil.copytree(recording_run.directory, tmp_path / "output")
    monkeypatch.setattr(MirrorSystem, "_write", raise_interrupt)
    assert (
        main(["mirror", *recording_arguments, "--recipe", "paper", "--out", str(directory)]) == 130
    )
    assert read_files(directory) == read_files(recording_run.directory)


# expected text in the error -> arguments
INVALID_ARGUMENTS = {
    "--recipe": ["--recipe", "best"],
    "--seed": ["--seed", "-1"],
    "--color": ["--color"],
    "--visual": ["--motor", __file__],
    "missing.csv": ["--motor", "missing.csv", "--visual", "missing.csv"],
    "test_mirror.py": ["--motor", __file__, "--visual", __file__],
    "is a file": ["--out", __file__],
}


@pytest.mark.parametrize("expected", INVALID_ARGUMENTS)
def test_mirror_invalid_argument_prints_one_line(expected, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["mirror", *INVALID_ARGUMENTS[expected]]) != 0
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert expected in output.err


@pytest.mark.parametrize("arguments", INVALID_ARGUMENTS.values(), ids=INVALID_ARGUMENTS)
def test_mirror_invalid_argument_creates_no_files(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["mirror", *arguments])
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "extra_forbidden_modules"),
    [
        ("from sensorimotor import SOM, MergeSOM, kernels, load", set()),
        ("from sensorimotor.cli import main; main(['--help'])", {"sklearn", "scipy"}),
    ],
)
def test_heavy_imports_are_lazy(code, extra_forbidden_modules):
    script = f"{code}; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8").split()
    assert not set(modules) & {"mujoco", "skimage", "matplotlib", "torch", *extra_forbidden_modules}
