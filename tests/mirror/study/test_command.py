import csv
import io
import json
import shutil
from contextlib import redirect_stderr
from types import SimpleNamespace

import pytest

from sensorimotor.cli import main
from sensorimotor.mirror import record_grasps, write_recordings
from sensorimotor.mirror.study import EXPERIMENTS, _plan

pytestmark = pytest.mark.usefixtures("_small_study")


def run_command(output_directory, *arguments):
    return main(
        ["study", "--seeds", "2", "--jobs", "1", "--out", str(output_directory), *arguments]
    )


def read_rows(directory):
    return list(csv.DictReader((directory / "study.csv").read_text().splitlines()))


def read_results(directory):
    return json.loads((directory / "results.json").read_text())


@pytest.fixture(scope="module")
def recording_arguments(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")
    motor, visual = str(directory / "motor.csv"), str(directory / "visual.csv")
    write_recordings(record_grasps(3, random_state=0), motor, visual)
    return ["--motor", motor, "--visual", visual]


@pytest.fixture(scope="module")
def output_directory(_small_study, tmp_path_factory, recording_arguments):
    directory = tmp_path_factory.mktemp("study")
    assert run_command(directory, *recording_arguments) == 0
    return directory


@pytest.fixture(scope="module")
def failed_study(_small_study, tmp_path_factory):
    """A kappa search in which one of two values is invalid."""
    directory = tmp_path_factory.mktemp("failed")
    with pytest.MonkeyPatch.context() as monkeypatch, redirect_stderr(io.StringIO()) as stderr:
        monkeypatch.setattr(_plan, "KAPPAS", [0.9, 7.0])
        exit_code = run_command(directory, "--only", "kappa")
    return SimpleNamespace(directory=directory, exit_code=exit_code, stderr=stderr.getvalue())


def test_study_csv_covers_all_experiments(output_directory):
    experiments = {row["experiment"] for row in read_rows(output_directory)}
    assert experiments == {*EXPERIMENTS, "recordings"}


def test_study_csv_keys_are_unique(output_directory):
    keys = [tuple(row.values())[:-1] for row in read_rows(output_directory)]
    assert len(set(keys)) == len(keys)


def test_study_results_include_claims(output_directory):
    assert len(read_results(output_directory)["claims"]) >= 16


def test_study_report_figure_count(output_directory):
    assert (output_directory / "report.html").read_text(encoding="utf-8").count("<img") == 6


def test_study_resume_reproduces_csv(output_directory, recording_arguments, tmp_path):
    cache_directory = shutil.copytree(output_directory / "runs", tmp_path / "runs")
    for path in sorted(cache_directory.iterdir())[:5]:
        path.unlink()
    assert run_command(tmp_path, *recording_arguments) == 0
    assert (tmp_path / "study.csv").read_text() == (output_directory / "study.csv").read_text()


def test_study_failure_is_reported(failed_study):
    assert failed_study.exit_code == 1
    assert "2 runs failed" in failed_study.stderr


def test_study_failure_records_factors_and_error(failed_study):
    failure = read_results(failed_study.directory)["failures"][0]
    assert (failure["kappa"], failure["seed"]) == (7, 0)
    assert "kappa must be between 0 and 1" in failure["error"]


def test_study_failure_preserves_other_runs(failed_study):
    assert {row["kappa"] for row in read_rows(failed_study.directory)} == {"0.9"}
