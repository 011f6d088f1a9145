"""Tests for the `sensorimotor bench` command."""

import io
import json
import re
from contextlib import redirect_stdout
from typing import NamedTuple, get_args

import pytest
from PIL import Image

from sensorimotor.bench.real_data import REAL_DATASETS, RealDataset
from sensorimotor.cli import main
from sensorimotor.cli.bench import DataName

SMALL_RUN = ["bench", "--sides", "4", "--rows", "64", "--rounds", "1"]
FIND_SPEC = "sensorimotor.bench.som.find_spec"
FIND_DATASETS = "sensorimotor.bench.real_data.find_installed_datasets"


class CommandOutput(NamedTuple):
    exit_status: int
    stdout: str
    results: dict
    figure_width: int


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """Output of one small run with no peer library installed."""
    directory = tmp_path_factory.mktemp("bench")
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as stdout:
        patch.setattr(FIND_SPEC, lambda module: None)
        exit_status = main([*SMALL_RUN, "--out", str(directory)])
    results = json.loads((directory / "results.json").read_text())
    with Image.open(directory / "bench.png") as figure:
        return CommandOutput(exit_status, stdout.getvalue(), results, figure.width)


def get_record(output, task):
    return next(record for record in output.results["races"] if record["work"] == task)


def test_command_succeeds_without_peers(output):
    assert output.exit_status == 0


def test_command_lists_missing_peers(output):
    assert "Not installed: numbasom" in output.stdout


def test_command_writes_figure(output):
    assert output.figure_width > 500


def test_results_predict_baseline_without_peers(output):
    assert list(get_record(output, "Predict")["ratios"]) == ["scikit-learn"]


def test_results_fit_quantization_error_positive(output):
    assert get_record(output, "Batch fit")["quality"]["sensorimotor"]["quantization_error"] > 0


def test_results_keys_snapshot(output):
    results = output.results
    assert list(results) == ["settings", "machine", "versions", "races"]
    assert list(results["settings"]) == ["rows", "data", "threads", "seed", "device"]
    assert list(results["machine"]) == ["platform", "cores"]
    assert list(results["versions"]) == ["python", "sensorimotor", "numpy", "scikit-learn"]
    for record in results["races"]:
        assert list(record) == ["work", "size", "seconds", "ratios", "quality"]
    quality = get_record(output, "Online fit")["quality"]["sensorimotor"]
    assert list(quality) == ["quantization_error", "topographic_error"]


def test_results_labels_snapshot(output):
    labels = [(row["work"], row["size"], *row["seconds"]) for row in output.results["races"]]
    assert labels == [
        ("Online fit", "4x4x28", "sensorimotor"),
        ("Batch fit", "4x4x28", "sensorimotor"),
        ("Predict", "4x4x28", "sensorimotor", "scikit-learn"),
        ("Stream step", "4x4x28", "sensorimotor", "NumPy"),
        ("Learning step", "4x4x28", "sensorimotor", "NumPy"),
        ("Kernels loop", "4x4x28", "sensorimotor", "NumPy"),
    ]


def test_command_flags_snapshot(capsys):
    assert main(["bench", "--help"]) == 0
    assert set(re.findall(r"--[\w-]+", capsys.readouterr().out)) == {
        "--out",
        "--sides",
        "--rows",
        "--features",
        "--data",
        "--peers",
        "--rounds",
        "--threads",
        "--seed",
        "--device",
    }


def test_command_real_data_labels_snapshot(tmp_path, monkeypatch):
    monkeypatch.setattr(FIND_SPEC, lambda module: None)
    dataset = RealDataset(lambda n_samples, rng: rng.random((n_samples, 3), "float32"), "numpy")
    monkeypatch.setattr(FIND_DATASETS, lambda: ["pixels"])
    monkeypatch.setitem(REAL_DATASETS, "pixels", dataset)
    assert main([*SMALL_RUN, "--data", "real", "--out", str(tmp_path)]) == 0
    records = json.loads((tmp_path / "results.json").read_text())["races"]
    tasks = ["Default fit", "Online fit", "Batch fit", "Predict"]
    assert [(row["work"], row["size"]) for row in records] == [(t, "4x4x3 pixels") for t in tasks]


def test_command_offers_every_real_dataset():
    assert set(REAL_DATASETS) < set(get_args(DataName))


def test_command_rejects_missing_dataset(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(FIND_DATASETS, list)
    assert main([*SMALL_RUN, "--data", "mnist", "--out", str(tmp_path)]) == 1
    assert "mnist" in capsys.readouterr().err


def test_command_rejects_features_of_real_data(tmp_path, capsys):
    assert main(["bench", "--data", "tfidf", "--features", "5", "--out", str(tmp_path)]) == 1
    assert "--features" in capsys.readouterr().err


def test_command_rejects_missing_peer(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(FIND_SPEC, lambda module: None)
    assert main([*SMALL_RUN, "--out", str(tmp_path), "--peers", "XPySom"]) == 1
    assert "XPySom" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--sides", "--rows", "--features", "--rounds", "--threads"])
def test_command_error_names_invalid_flag(flag, tmp_path, capsys):
    assert main(["bench", flag, "0", "--out", str(tmp_path)]) == 1
    assert flag in capsys.readouterr().err
