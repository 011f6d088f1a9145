"""Atomic file writes."""

import errno
import io
import os
import secrets
import signal
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FrameType
from typing import BinaryIO

from sensorimotor._utils.signals import handle_termination

type FilePath = str | os.PathLike[str]

_temporary_paths: set[Path] = set()


def is_write_protected(path: Path) -> bool:
    """Return whether the existing `path` is read-only. Root also respects the mode bits."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


@contextmanager
def write_atomically(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` when the block exits without an exception.

    A FIFO or a device is written to instead of replaced. An `OSError` names `path`.
    """
    target = Path(path).resolve()
    temporary_path = target.parent / f".{target.name[:32]}.{secrets.token_hex(6)}.part"
    try:
        if Path(path).exists() and not Path(path).is_file():
            # Zip archives need working seeks, which a device may only pretend to support.
            yield (buffer := io.BytesIO())
            Path(path).write_bytes(buffer.getvalue())
            return
        if target.exists() and is_write_protected(target):
            raise PermissionError(errno.EACCES, "File is write-protected")
        with _remove_on_exit(temporary_path):
            with _create_replacement(temporary_path, target) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise


@contextmanager
def stage_files[P: FilePath](contents: Mapping[P, bytes]) -> Iterator[None]:
    """Write `contents` to temporary files, run the block, then replace the paths in reverse."""
    with ExitStack() as stack:
        for path, content in contents.items():
            file = stack.enter_context(write_atomically(path))
            file.write(content)
            file.flush()
        yield


def _create_replacement(path: Path, target: Path) -> BinaryIO:
    """Create `path` with the mode, group and owner of `target`, as far as the system permits."""
    try:
        status = target.stat()
    except FileNotFoundError:
        # `tempfile` would create the file with mode 0600 instead of applying the umask.
        return path.open("xb")
    mode = stat.S_IMODE(status.st_mode)
    file = open(path, "xb", opener=partial(os.open, mode=mode))  # noqa: SIM115
    if sys.platform != "win32":
        # Separate calls, since a user may be permitted to set the group but not the owner.
        for owner in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(file.fileno(), *owner)
        with suppress(OSError):
            os.chmod(file.fileno(), mode)  # noqa: PTH101
    return file


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Remove `path` when the block exits, or when a signal terminates the process."""
    with handle_termination(_clean_up_and_terminate):
        _temporary_paths.add(path)
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
            _temporary_paths.discard(path)


def _clean_up_and_terminate(signal_number: int, _frame: FrameType | None) -> None:
    for path in _temporary_paths.copy():
        with suppress(OSError):
            path.unlink()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
