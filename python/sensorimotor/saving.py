"""The model file format: an `.npz` archive of numeric arrays and a JSON header."""

import json
import math
import os
import textwrap
import zipfile
from importlib import import_module
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.files import FilePath, write_atomically

FORMAT = "sensorimotor"
VERSION = 3

# The classes that a file may name, and their modules. The keys are stored in files.
MODELS = {
    "SOM": "sensorimotor.maps",
    "MergeSOM": "sensorimotor.maps",
    "MergeSOMClassifier": "sensorimotor.maps",
    "MergeSOMRegressor": "sensorimotor.maps",
    "SOMClassifier": "sensorimotor.maps",
    "SOMRegressor": "sensorimotor.maps",
    "Stream": "sensorimotor.maps",
    "SOMAnomalyDetector": "sensorimotor.maps",
    "AnomalyStream": "sensorimotor.maps",
    "TableEncoder": "sensorimotor.maps",
    "TableMap": "sensorimotor.tabular",
    "MirrorSystem": "sensorimotor.mirror",
    "Corpus": "sensorimotor.imagery",
    "ImagerySystem": "sensorimotor.imagery",
}

# Files are written uncompressed. These limit the expansion of a file compressed afterwards.
_MAX_COMPRESSION_RATIO, _BASE_LIMIT_BYTES = 20, 64 << 20
# Parsed JSON needs many times the memory of its text, so the header has a lower limit.
_BASE_HEADER_LIMIT_BYTES = 4 << 20
# A zero-byte array can declare any length, which a model would use to allocate memory.
_MAX_EMPTY_LENGTH = 1 << 16
# With other methods, `zipfile` decompresses without limit, whatever a member's declared size.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Saveable:
    """Base class of the models that `save` writes and `load` reads.

    A model's state is a nested structure of JSON values, numeric arrays and other `Saveable`
    objects. Tuples are loaded as lists.
    """

    def _to_state(self) -> dict[str, Any]:
        """Return the state to save. Its keys are part of the file format."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a model from `state`, and raise an exception if `state` is inconsistent."""
        raise NotImplementedError

    def save(self, path: FilePath) -> None:
        """Save the model atomically: an interrupted call leaves an existing file unchanged.

        Parameters
        ----------
        path : str or path-like
            The file to write. No suffix is appended.
        """
        with write_atomically(path) as file:
            self._write(file)

    def _write(self, file: IO[bytes]) -> None:
        arrays: dict[str, Any] = {}
        header = {"format": FORMAT, "version": VERSION, **_encode_value(self, "", arrays)}
        text = json.dumps(header, allow_nan=False)
        np.savez(file, header=np.array(text), **arrays)


def _encode_value(value: Any, key: str, arrays: dict[str, Any]) -> Any:
    """Return `value` as JSON values, and add its arrays to `arrays` under their dotted paths."""
    if isinstance(value, Saveable):
        # A subclass is saved as the class that it extends, even if it has the name of another.
        bases = (cls for cls in type(value).__mro__ if cls.__module__.startswith("sensorimotor."))
        name = next(cls.__name__ for cls in bases if cls.__name__ in MODELS)
        return {"$model": name, "state": _encode_value(value._to_state(), key, arrays)}
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            raise TypeError(f"cannot save {key[1:]}, which is an array of Python objects")
        arrays[key[1:]] = value
        return {"$array": key[1:]}
    if isinstance(value, dict):
        return {name: _encode_value(item, f"{key}.{name}", arrays) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode_value(item, f"{key}.{index}", arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


class _UnsupportedFileError(Exception):
    """The file is intact, but this release cannot read it."""


class _ArchiveReader:
    """Reads the arrays of an `.npz` archive, with memory use bounded by the file size."""

    def __init__(self, archive: zipfile.ZipFile, file_bytes: int) -> None:
        self._archive = archive
        self._read_members: set[str] = set()
        members = archive.infolist()
        if any(member.compress_type not in _COMPRESSION_METHODS for member in members):
            raise _UnsupportedFileError("is damaged, or compressed by another method than NumPy's")
        uncompressed_bytes = sum(member.file_size for member in members)
        header_bytes = sum(
            member.file_size for member in members if member.filename == "header.npy"
        )
        if (
            uncompressed_bytes > _BASE_LIMIT_BYTES + _MAX_COMPRESSION_RATIO * file_bytes
            or header_bytes > _BASE_HEADER_LIMIT_BYTES + file_bytes
        ):
            raise _UnsupportedFileError(
                f"would inflate to {uncompressed_bytes:,} bytes; store it uncompressed"
            )
        # Otherwise NumPy would parse a corrupt array header before the checksum is verified.
        if (corrupt_member := archive.testzip()) is not None:
            raise ValueError(f"{corrupt_member} fails its checksum")

    def read_array(self, name: str) -> NDArray[Any]:
        """Return the array `name`. Each array can be read once, which bounds the memory."""
        member = self._archive.getinfo(f"{name}.npy")
        if member.filename in self._read_members:
            raise ValueError(f"its header names {name} twice")
        self._read_members.add(member.filename)
        with self._archive.open(member) as file:
            # NumPy allocates the declared shape before it reads the data.
            if np.lib.format.read_magic(file) != (1, 0):
                raise ValueError(f"{name} is not in version 1.0 of NumPy's format")
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            n_bytes = math.prod(shape) * dtype.itemsize
            is_oversized_empty = n_bytes == 0 and math.prod(filter(None, shape)) > _MAX_EMPTY_LENGTH
            if is_oversized_empty or file.tell() + n_bytes != member.file_size:
                raise ValueError(f"{name} claims a shape {shape} that its data does not have")
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)


def _decode_value(value: Any, reader: _ArchiveReader) -> Any:
    """Invert `_encode_value`: replace array and model references in `value` with their objects."""
    if isinstance(value, list):
        return [_decode_value(item, reader) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return reader.read_array(value["$array"])
    if "$model" in value:
        name = value["$model"]
        if name not in MODELS:
            raise _UnsupportedFileError(
                f"holds a {name!r:.60}, which this release does not have; upgrade it"
            )
        model_class = getattr(import_module(MODELS[name]), name)
        return model_class._from_state(_decode_value(value["state"], reader))
    return {name: _decode_value(item, reader) for name, item in value.items()}


def _read_model(file: IO[bytes]) -> Any:
    with zipfile.ZipFile(file) as archive:
        reader = _ArchiveReader(archive, os.fstat(file.fileno()).st_size)
        header = None
        if "header.npy" in archive.namelist():
            header = json.loads(reader.read_array("header").item())
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise _UnsupportedFileError(
                "is not a sensorimotor model: it has no sensorimotor header"
            )
        if header["version"] > VERSION:
            raise _UnsupportedFileError(
                f"has format version {header['version']}, which is newer than version {VERSION} "
                "of this release; upgrade sensorimotor"
            )
        return _decode_value({"$model": header["$model"], "state": header["state"]}, reader)


def load(path: FilePath) -> Any:
    """Load a model written by its `save` method. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    model : object
        An instance of the saved model's class.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, is too large, or has a newer format version.
    """
    with Path(path).open("rb") as file:
        try:
            return _read_model(file)
        except _UnsupportedFileError as error:
            raise ValueError(f"{path} {error}") from None
        except ImportError, Warning:
            raise
        except MemoryError as error:
            raise ValueError(f"{path} is damaged or is too large to open: {error}") from error
        except Exception as error:  # zipfile, JSON, NumPy and the models raise different types
            reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            # Some errors include the corrupt bytes in full.
            reason = textwrap.shorten(reason, 300) or type(error).__name__
            message = f"{path} is damaged or is not a sensorimotor model: {reason}"
            raise ValueError(message) from error
