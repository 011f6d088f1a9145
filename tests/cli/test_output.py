"""What the commands do to existing files, and when the terminal or a signal interferes."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

from sensorimotor.cli import main
from sensorimotor.cli._directory import MANIFEST_NAME, OutputDirectory
from sensorimotor.cli._output import print_table
from sensorimotor.reports import Table

NAMES = ("results.json", "model.npz")
SMALL_BENCH = ["bench", "--sides", "3", "--rows", "16", "--rounds", "1"]
COMMAND_FILES = {
    "mirror": ["results.json", "model.npz", "report.html"],
    "imagery": ["results.json", "model.npz", "corpus.npz", "report.html"],
    "study": ["results.json", "study.csv", "report.html"],
    "bench": ["results.json", "bench.png"],
}
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


def open_directory(path, command="mirror", seed=0):
    return OutputDirectory(path, command, NAMES, {"--seed": seed})


def write_output(directory, text):
    directory.write_files(dict.fromkeys(NAMES, text))


def read_texts(path):
    return [(path / name).read_text() for name in NAMES]


@pytest.fixture
def path(tmp_path):
    """A directory that holds the output of `mirror --seed 0`."""
    write_output(open_directory(tmp_path), "first")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "name"),
    [(command, name) for command, names in COMMAND_FILES.items() for name in names],
)
def test_command_rejects_foreign_file(tmp_path, capsys, command, name):
    (tmp_path / name).write_text("{}")
    assert main([command, "--out", str(tmp_path)]) == 1
    assert str(tmp_path / name) in capsys.readouterr().err
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["{}"]


def test_rerun_replaces_own_output(path):
    write_output(open_directory(path), "second")
    assert read_texts(path) == ["second"] * 2
    assert not (path / "previous").exists()


def test_rerun_restores_deleted_output(path):
    (path / "model.npz").unlink()
    write_output(open_directory(path), "second")
    assert read_texts(path) == ["second"] * 2


def test_rerun_accepts_partly_replaced_output(path):
    write_output(open_directory(path), "second")
    (path / "model.npz").write_text("first")
    write_output(open_directory(path), "third")
    assert read_texts(path) == ["third"] * 2


def test_other_options_preserve_earlier_output(path):
    for seed in 1, 2:
        write_output(open_directory(path, seed=seed), str(seed))
    directories = path / "previous" / "1", path / "previous" / "2", path
    assert [read_texts(directory) for directory in directories] == [
        [text] * 2 for text in ("first", "1", "2")
    ]


def test_other_command_is_rejected(path):
    with pytest.raises(FileExistsError, match=r"results\.json.*another --out"):
        open_directory(path, "imagery")


@requires_posix
@pytest.mark.parametrize("name", ["model.npz", MANIFEST_NAME])
@pytest.mark.parametrize(
    "modify",
    [
        lambda file: file.write_text("[1]"),
        lambda file: file.chmod(0o444),
        lambda file: file.symlink_to(file.rename(file.with_name("moved"))),
        lambda file: file.unlink() or os.mkfifo(file),
        lambda file: file.unlink() or file.mkdir(),
    ],
    ids=["edited", "write_protected", "symlink", "fifo", "directory"],
)
def test_modified_output_is_rejected(path, modify, name):
    modify(path / name)
    with pytest.raises(FileExistsError, match=name):
        open_directory(path)


def test_late_conflict_preserves_both_files(path):
    directory = open_directory(path)
    (path / "model.npz").write_text("edited")
    with pytest.raises(FileExistsError, match=r"model\.npz.*recovered.1"):
        write_output(directory, "second")
    assert read_texts(path) == ["first", "edited"]
    assert read_texts(path / "recovered" / "1") == ["second"] * 2


def test_directory_deleted_during_run_is_recreated(tmp_path):
    directory = open_directory(path := tmp_path / "out")
    path.rmdir()
    write_output(directory, "first")
    assert read_texts(path) == ["first"] * 2


@pytest.fixture
def release_path(tmp_path):
    """The output of `mirror` in 0.1.0, which has no manifest."""
    (tmp_path / "results.json").write_text(json.dumps({"mirror_units": 1, "f5_units": 2}))
    (tmp_path / "model.npz").write_text("old")
    return tmp_path


def test_release_output_is_preserved(release_path):
    expected = read_texts(release_path)
    write_output(open_directory(release_path), "new")
    assert read_texts(release_path / "previous" / "1") == expected


def test_release_output_of_other_command_is_rejected(release_path):
    with pytest.raises(FileExistsError, match=r"results\.json"):
        open_directory(release_path, "study")


def test_manifest_keys_snapshot(path):
    manifest = json.loads((path / ".sensorimotor.json").read_text())
    assert list(manifest) == ["command", "options", "sha256"]


def test_write_files_escapes_undecodable_filename(path):
    write_output(open_directory(path), "\udcff.csv")
    assert read_texts(path) == [r"\udcff.csv"] * 2


def test_print_table_escapes_unencodable_text():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as stdout:
        print_table(Table("Errors", ["Angle"], [["5°"]]))
    assert rb"5\xb0" in stdout.buffer.getvalue()


def test_command_writes_before_printing(tmp_path, monkeypatch):
    class FullStream(io.StringIO):
        def write(self, text):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("sensorimotor.bench.som.find_spec", lambda module: None)
    monkeypatch.setattr("sensorimotor.cli.bench._check_peers_installed", lambda peers: None)
    with redirect_stdout(FullStream()):
        assert main([*SMALL_BENCH, "--out", str(tmp_path)]) == 1
    assert (tmp_path / "bench.png").exists()


@requires_posix
def test_command_survives_closed_pipe(tmp_path):
    script = """
import sys
from sensorimotor.bench import som
from sensorimotor.cli import main
som.find_spec = lambda module: None
sys.exit(main())
"""
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", script, *SMALL_BENCH, "--out", tmp_path]
    with os.fdopen(writer, "wb") as stdout:
        completed = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE)
    assert (completed.returncode, completed.stderr) == (0, b"")
    assert (tmp_path / "bench.png").exists()


@requires_posix
def test_command_sigterm_removes_temporary_files(tmp_path):
    script = """
import os, signal, sys
from sensorimotor.bench import som
from sensorimotor.cli import main
som.find_spec = lambda module: None
os.fsync = lambda descriptor: signal.raise_signal(signal.SIGTERM)
sys.exit(main())
"""
    command = [sys.executable, "-c", script, *SMALL_BENCH, "--out", tmp_path]
    assert subprocess.run(command, capture_output=True).returncode == 128 + signal.SIGTERM
    assert not any(tmp_path.iterdir())
