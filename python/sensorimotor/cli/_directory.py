"""The `--out` directory, in which a command replaces only its own files."""

import hashlib
import io
import itertools
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sensorimotor._utils.files import is_write_protected, stage_files
from sensorimotor.cli._output import print_text, serialize_json

if TYPE_CHECKING:
    from sensorimotor.saving import Saveable

MANIFEST_NAME = ".sensorimotor.json"

# Version 0.1.0 wrote no manifest. These keys identify the command of its results.json.
_LEGACY_RESULT_KEYS = {
    "bench": ("races", "machine"),
    "imagery": ("held_out_objects", "verification_f1"),
    "mirror": ("mirror_units", "f5_units"),
    "study": ("claims", "conditions", "recordings"),
}


@dataclass
class _ExistingOutput:
    """The files of an earlier run of the command, and whether that run had the same options."""

    digests: dict[str, str] = field(default_factory=dict)
    is_replaceable: bool = True


class OutputDirectory:
    """The directory that receives `file_names` from one run of `command`.

    Create it before any long computation: it raises `OSError` if the files cannot be written.
    `options` holds the flags that determine the output. A manifest records them with the files'
    hashes, so that a later run can recognize the files.
    """

    def __init__(
        self, path: Path, command: str, file_names: Sequence[str], options: Mapping[str, object]
    ) -> None:
        self._path, self._command, self._file_names = path, command, file_names
        self._options = json.loads(json.dumps(options, default=str))
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"--out {path} is a file, not a directory")
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise PermissionError(f"--out {path} is not writable")
        try:
            self._inspect_files()
        except FileExistsError as error:
            raise FileExistsError(f"{error}; move it, or pass another --out") from None

    def write_files(self, contents: Mapping[str, str | bytes | Saveable]) -> None:
        """Write `contents`, keyed by file name. No file is replaced until all are written."""
        files = {name: _encode_content(contents[name]) for name in self._file_names}
        self._path.mkdir(parents=True, exist_ok=True)
        try:
            existing = self._inspect_files()
        except OSError as error:
            directory = self._create_subdirectory("recovered")
            with stage_files(self._add_manifest(directory, files, {})):
                pass
            raise FileExistsError(f"{error}; wrote this run to {directory} instead") from None
        replaced_digests = existing.digests if existing.is_replaceable else {}
        archive = None
        with stage_files(self._add_manifest(self._path, files, replaced_digests)):
            if existing.digests and not existing.is_replaceable:
                archive = self._create_subdirectory("previous")
                # results.json and the manifest identify the other files, so they move last.
                names = sorted(existing.digests, key=lambda name: name == "results.json")
                for name in *names, MANIFEST_NAME:
                    with suppress(FileNotFoundError):
                        (self._path / name).rename(archive / name)
        if archive:
            print_text(f"Moved the previous output to {archive}")
        print_text(f"Wrote {', '.join(files)} to {self._path}")

    def _inspect_files(self) -> _ExistingOutput:
        """Return the files to displace. Raise `FileExistsError` if one is not this command's."""
        digests = {
            name: _hash_regular_file(self._path / name)
            for name in (*self._file_names, MANIFEST_NAME)
            if (self._path / name).exists(follow_symlinks=False)
        }
        has_manifest = digests.pop(MANIFEST_NAME, None) is not None
        if not has_manifest and self._has_legacy_results():
            # These files may have been edited since, so they are moved rather than replaced.
            return _ExistingOutput(digests, is_replaceable=False)
        match _read_json(self._path / MANIFEST_NAME):
            case {"command": command, "options": options, "sha256": dict(recorded)}:
                pass
            case _ if has_manifest:
                raise FileExistsError(f"{self._path / MANIFEST_NAME} is not a valid manifest")
            case _:
                command, options, recorded = None, None, {}
        for name, digest in digests.items():
            path = self._path / name
            if command != self._command or name not in recorded:
                raise FileExistsError(f"{path} was not written by `sensorimotor {self._command}`")
            if digest not in recorded[name]:
                raise FileExistsError(f"{path} changed after `sensorimotor {command}` wrote it")
        return _ExistingOutput(digests, is_replaceable=options == self._options)

    def _has_legacy_results(self) -> bool:
        results = _read_json(self._path / "results.json")
        keys = _LEGACY_RESULT_KEYS.get(self._command)
        return (
            keys is not None and isinstance(results, dict) and all(key in results for key in keys)
        )

    def _add_manifest(
        self, directory: Path, files: Mapping[str, bytes], replaced_digests: Mapping[str, str]
    ) -> dict[Path, bytes]:
        """Return `files` keyed by path, followed by their manifest."""
        digests = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
        # The manifest is committed first. With both hashes, it is valid if the rest is interrupted.
        for name, digest in replaced_digests.items():
            digests[name].append(digest)
        manifest = {"command": self._command, "options": self._options, "sha256": digests}
        files = {**files, MANIFEST_NAME: serialize_json(manifest).encode()}
        return {directory / name: content for name, content in files.items()}

    def _create_subdirectory(self, parent_name: str) -> Path:
        """Create `parent_name/N` with the first unused N, and return it."""
        numbers = itertools.count(1)
        # A user's file can have the parent's name, in which case the number becomes a suffix.
        parent = self._path / parent_name
        separator = "-" if parent.exists(follow_symlinks=False) and not parent.is_dir() else "/"
        while True:
            with suppress(FileExistsError):
                (path := Path(f"{parent}{separator}{next(numbers)}")).mkdir(parents=True)
                return path


def _encode_content(content: str | bytes | Saveable) -> bytes:
    if isinstance(content, str):
        # A report can quote a file name that is not valid UTF-8.
        return content.encode(errors="backslashreplace")
    if isinstance(content, bytes):
        return content
    content._write(buffer := io.BytesIO())
    return buffer.getvalue()


def _hash_regular_file(path: Path) -> str:
    """Return the SHA-256 of `path`. Raise `FileExistsError` unless it is a writable file."""
    if not path.is_file(follow_symlinks=False):
        raise FileExistsError(f"{path} is not a regular file")
    if is_write_protected(path):
        raise FileExistsError(f"{path} is write-protected")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_json(path: Path) -> object:
    """Return the value in `path`, or None if the file is missing or is not JSON."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    return None
