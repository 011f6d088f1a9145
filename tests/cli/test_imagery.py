import io
import json
import shutil
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image, ImageDraw

from sensorimotor import load
from sensorimotor.cli import main
from sensorimotor.imagery import learning_curve, recipes
from sensorimotor.imagery.optimizers import LBFGS, Adam
from support.drawings import draw_shape

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
MODEL_PATH = SAVED_DIRECTORY / "imagery-upright.npz"
SCORE_KEYS = ("shape_accuracy", "size_accuracy", "verification_f1", "closure", "fidelity")
CURVE_OPTIONS = ("--objects", 100, "--learning-curve", "--runs", 1)


def run_command(*arguments):
    return main(["imagery", *map(str, arguments)])


@contextmanager
def shorten_training(training_fractions=(0.15, 0.7)):
    default = recipes.DEFAULT
    recipe = replace(
        default,
        state=replace(default.state, optimizer=LBFGS(60)),
        elman=replace(default.elman, optimizer=Adam(150, 32, 0.02)),
        inverse=replace(default.inverse, optimizer=LBFGS(60)),
    )
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(recipes.RECIPES, "default", recipe)
        monkeypatch.setattr(learning_curve, "TRAINING_FRACTIONS", training_fractions)
        yield


def run_experiment(output_directory, *options):
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        status = run_command("--out", output_directory, "--jobs", 1, *options)
    return SimpleNamespace(
        status=status,
        stdout=stdout.getvalue(),
        stderr=stderr.getvalue(),
        directory=output_directory,
        results=json.loads((output_directory / "results.json").read_text()),
        report=(output_directory / "report.html").read_text(encoding="utf-8"),
    )


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.iterdir()}


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("imagery") / "missing" / "parent"
    with shorten_training():
        return run_experiment(output_directory, "--scenes", 2, *CURVE_OPTIONS)


@pytest.fixture(scope="module")
def failed_experiment(tmp_path_factory):
    """An experiment in which the run with a training fraction of 0 raises."""
    with shorten_training(training_fractions=(0.0, 0.7)):
        return run_experiment(tmp_path_factory.mktemp("imagery"), *CURVE_OPTIONS)


def test_experiment_exit_status(experiment):
    assert experiment.status == 0


def test_experiment_prints_paper_scores(experiment):
    assert "0.93 at 30 px" in experiment.stdout


def test_experiment_records_settings(experiment):
    assert (experiment.results["held_out_objects"], experiment.results["focus_px"]) == (30, 5)


@pytest.mark.parametrize("key", SCORE_KEYS)
def test_experiment_score_range(experiment, key):
    assert 0.5 < experiment.results[key] <= 1


@pytest.mark.parametrize("key", SCORE_KEYS)
def test_experiment_interval_contains_score(experiment, key):
    lower, upper = experiment.results["intervals"][key]
    assert lower <= experiment.results[key] <= upper


def test_experiment_saves_model(experiment):
    system = load(experiment.directory / "model.npz")
    assert system.imagine("square", size=0.3, random_state=0).shape == "square"


def test_experiment_report_embeds_images(experiment):
    assert experiment.report.count('src="data:image/png') == experiment.report.count("src=") == 6


def test_experiment_corner_counting_control(experiment):
    scores = experiment.results["controls"]["corner_count"]
    assert (scores["shape_accuracy"], scores["distractors_rejected"]) == (1, 0)


def test_experiment_untrained_control(experiment):
    assert experiment.results["controls"]["untrained"]["verification_f1"] < 0.2


def test_experiment_rejects_distractors(experiment):
    assert experiment.results["controls"]["trained"]["distractors_rejected"] == 1


@pytest.mark.parametrize("title", ["Controls", "Failures in tasks 1 and 2"])
def test_experiment_report_sections(experiment, title):
    assert title in experiment.report


def test_experiment_saved_corpus_reproduces_results(experiment, tmp_path):
    # Write to a copy of the first run, to also cover overwriting its files.
    shutil.copytree(experiment.directory, tmp_path, dirs_exist_ok=True)
    with shorten_training():
        rerun = run_experiment(tmp_path, "--scenes", 2, "--corpus", tmp_path / "corpus.npz")
    expected = {key: value for key, value in experiment.results.items() if key != "learning_curve"}
    assert (rerun.status, rerun.results) == (0, expected)


def test_learning_curve_training_sizes(experiment):
    points = experiment.results["learning_curve"]
    assert [point["training_objects"] for point in points] == [15, 70]


def test_learning_curve_error_decreases(experiment):
    smallest, largest = experiment.results["learning_curve"]
    assert largest["inverse_error"] < smallest["inverse_error"]


def test_learning_curve_reuses_cached_runs(experiment):
    cache_directory = experiment.directory / "runs"
    modification_times = get_modification_times(cache_directory)
    with shorten_training():
        runs = learning_curve.learning_curve(
            n_objects=100, n_runs=1, keep_in=cache_directory, n_jobs=1
        )
    assert [run.result for run in runs] == experiment.results["learning_curve"]
    assert get_modification_times(cache_directory) == modification_times


def test_failed_run_exits_with_error(failed_experiment):
    assert failed_experiment.status == 1
    assert "1 run failed" in failed_experiment.stderr


def test_failed_run_listed_in_results(failed_experiment):
    assert [run["training_share"] for run in failed_experiment.results["failures"]] == [0]


def test_failed_run_listed_in_report(failed_experiment):
    assert "Runs that failed" in failed_experiment.report


def test_failed_run_preserves_other_runs(failed_experiment):
    points = failed_experiment.results["learning_curve"]
    assert [point["training_share"] for point in points] == [0.7]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["identify", MODEL_PATH, "--show", "triangle"], " triangle.\n"),
        (["verify", MODEL_PATH, "square", "--show", "square", "--trace"], "Azimuth"),
        (["verify", MODEL_PATH, "square", "--show", "triangle"], "No, this is not a square"),
        (["imagine", MODEL_PATH, "triangle", "--size", 0.2], "I imagined a small triangle."),
        (["describe", MODEL_PATH, "--show", "square", "--show", "triangle"], "I see two objects"),
    ],
)
def test_query_simulator_output(arguments, expected, capsys):
    assert run_command(*arguments) == 0
    assert expected in capsys.readouterr().out


def test_query_picture_output(tmp_path, capsys):
    picture = Image.new("RGB", (300, 200), "navy")
    ImageDraw.Draw(picture).rectangle((40, 40, 140, 140), "white")
    picture.save(tmp_path / "a.png")
    assert run_command("identify", MODEL_PATH, tmp_path / "a.png") == 0
    assert run_command("verify", MODEL_PATH, "square", tmp_path / "a.png") == 0
    assert capsys.readouterr().out == "This is a square.\nYes, this is a square.\n"


@pytest.fixture
def star_path(tmp_path):
    draw_shape("star").save(tmp_path / "star.png")
    return tmp_path / "star.png"


def test_learn_updates_model(tmp_path, star_path, capsys):
    shutil.copy(MODEL_PATH, tmp_path / "model.npz")
    assert run_command("learn", tmp_path, "star", star_path) == 0
    assert run_command("verify", tmp_path, "star", star_path) == 0
    assert capsys.readouterr().out.endswith("Yes, this is a star.\n")


def test_learn_out_preserves_model(tmp_path, star_path):
    model_path = shutil.copy(MODEL_PATH, tmp_path / "a.npz")
    assert run_command("learn", model_path, "star", star_path, "--out", tmp_path / "b.npz") == 0
    assert model_path.read_bytes() == MODEL_PATH.read_bytes()
    assert "star" in load(tmp_path / "b.npz").shape_names


def test_learn_out_preserves_other_file(tmp_path, star_path):
    model_path, content = shutil.copy(MODEL_PATH, tmp_path / "a.npz"), star_path.read_bytes()
    assert run_command("learn", model_path, "star", star_path, "--out", star_path) == 1
    assert star_path.read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["imagine", MODEL_PATH, "circle"], "'triangle' or 'square'"),
        (["learn", MODEL_PATH, "star"], "one or more PICTURE"),
        (["identify", MODEL_PATH], "exactly one of PICTURE"),
        (["identify", MODEL_PATH, "a.png", "--show", "square"], "exactly one of PICTURE"),
        (["identify", MODEL_PATH, MODEL_PATH], "not a PNG or JPEG"),
        (["identify", SAVED_DIRECTORY / "imagery-corpus.npz", "a.png"], "holds a saved Corpus"),
        (["describe", MODEL_PATH, *["--show", "square"] * 4], "at most 3"),
        (["--corpus", MODEL_PATH], "holds a saved ImagerySystem"),
        (
            ["--corpus", SAVED_DIRECTORY / "imagery-corpus.npz", "--world", "polygons"],
            "cannot be combined",
        ),
        (["--scheduler", "tcp://127.0.0.1:1"], "requires --learning-curve"),
        (["--objects", 5], "--objects must be at least 100"),
        (["--jobs", 0], "--jobs"),
        (["--out", MODEL_PATH], "is a file"),
    ],
)
def test_invalid_arguments_one_line_error(arguments, message, capsys):
    assert run_command(*arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
