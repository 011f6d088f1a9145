import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sensorimotor._utils.files import stage_files, write_atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")
requires_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    return path


def write_new(path):
    with write_atomically(path) as file:
        file.write(b"new")


def inject_error(monkeypatch, function_name, error_number):
    def raise_error(*_, **__):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(os, function_name, raise_error)


def run_script(path, setup="", during="", after=""):
    """Run a program that executes `during` while it writes `path` and a second file."""
    script = f"""
import faulthandler, resource, signal, sys
from sensorimotor._utils.files import stage_files
{setup}
with stage_files({{sys.argv[1]: b"new", sys.argv[1] + "2": b""}}):
    {during or "pass"}
{after}
"""
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)


def test_write_preserves_mode(path):
    path.chmod(0o666)
    write_new(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o666


@requires_root
def test_write_preserves_owner(path):
    os.chown(path, 1234, 5678)
    write_new(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize("function_name", ["chmod", "chown"])
def test_write_tolerates_unsupported_metadata(path, monkeypatch, function_name):
    path.chmod(0o600)
    inject_error(monkeypatch, function_name, errno.ENOTSUP)
    write_new(path)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)


def test_write_rejects_write_protected_file(path):
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=path.name):
        write_new(path)
    assert path.read_bytes() == b"old"


def test_write_follows_symlink(path):
    (link := path.with_name("link")).symlink_to(path)
    write_new(link)
    assert (link.is_symlink(), path.read_bytes()) == (True, b"new")


def test_write_sends_content_to_fifo(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_new(fifo)
        assert (reader.read(), fifo.is_fifo()) == (b"new", True)


def test_write_preserves_device():
    controller, terminal = os.openpty()
    with os.fdopen(controller, "rb", buffering=0) as reader, os.fdopen(terminal, "wb"):
        write_new(device := Path(os.ttyname(terminal)))
        assert (reader.read(3), device.is_char_device()) == (b"new", True)


def test_write_disk_full_error_names_path(path, monkeypatch):
    inject_error(monkeypatch, "fsync", errno.ENOSPC)
    with pytest.raises(OSError, match=r"No space left.*model\.npz'"):
        write_new(path)


def test_write_works_outside_main_thread(path):
    with ThreadPoolExecutor(1) as executor:
        executor.submit(write_new, path).result()
    assert path.read_bytes() == b"new"


def test_write_restores_signal_handler(path):
    handler = signal.getsignal(signal.SIGTERM)
    write_new(path)
    assert signal.getsignal(signal.SIGTERM) == handler


def test_stage_files_error_names_failed_file(path):
    completed = run_script(path, setup="resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))")
    assert completed.stderr.endswith(f"File too large: '{path}'\n")


def test_stage_files_error_replaces_nothing(path):
    with pytest.raises(FileNotFoundError), stage_files({path: b"", path.parent / "a" / "b": b""}):
        pass
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_termination_removes_temporary_files(path, name):
    setup = f"signal.signal(signal.{name}, signal.SIG_DFL)"
    completed = run_script(path, setup, during=f"signal.raise_signal(signal.{name})")
    assert completed.returncode == -getattr(signal, name)
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    "setup",
    [
        "signal.signal(signal.SIGTERM, lambda *_: None)",
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)",
        "faulthandler.register(signal.SIGTERM)",
    ],
    ids=["python", "ignored", "native"],
)
def test_write_preserves_host_signal_handler(path, setup):
    terminate = "signal.raise_signal(signal.SIGTERM)"
    completed = run_script(path, setup, during=terminate, after=terminate)
    assert (completed.returncode, path.read_bytes()) == (0, b"new")
