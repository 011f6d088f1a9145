"""`load` rejects corrupt files of every model class, in bounded time and memory."""

import io
import json
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensorimotor import load
from sensorimotor.saving import MODELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")

SAVED_PATHS = sorted((Path(__file__).parents[1] / "saved").glob("*.npz"))
MAX_BYTES, MAX_CPU_S = 200 << 20, 5.0
HUGE_SIZES = st.sampled_from([10**5, 2**24, 2**31, 10**12, 2**63, 10**30])
parametrize_saved_paths = pytest.mark.parametrize(
    "original", SAVED_PATHS, ids=lambda path: path.stem
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    for original in SAVED_PATHS:  # Exclude import costs from the limits.
        load(original)
    return tmp_path_factory.mktemp("damaged") / "model.npz"


@contextmanager
def limit_resources():
    """Limit memory with RLIMIT_DATA, which also covers Rust's allocations, and check CPU time."""
    process = psutil.Process()
    original_limit = process.rlimit(psutil.RLIMIT_DATA)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + MAX_BYTES, original_limit[1]))
    start_s = time.thread_time()
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, original_limit)
    assert time.thread_time() - start_s < MAX_CPU_S


def try_load(path):
    """Return the loaded model, or the error message if `load` rejects the file."""
    with limit_resources():
        try:
            return load(path)
        except ValueError as error:
            message, cause = str(error), error.__cause__
    # A MemoryError must come from a documented size limit, not from RLIMIT_DATA.
    assert not isinstance(cause, MemoryError) or "limit" in str(cause)
    assert message.startswith(f"{path} ")
    assert len(message) < len(str(path)) + 400
    return message


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path, members, compression=zipfile.ZIP_STORED):
    """Write `members` with valid checksums, so that only content validation can reject them."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def encode_npy(value):
    np.save(file := io.BytesIO(), value)
    return file.getvalue()


def encode_npy_header(shape, dtype):
    description = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), description)
    return file.getvalue()


def read_header(original):
    with np.load(original) as archive:
        return json.loads(archive["header"].item())


def replace_header(original, header):
    return read_members(original) | {"header.npy": encode_npy(json.dumps(header))}


def iter_json_items(value):
    """Yield each `(container, key)` in a JSON value, recursively."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_json_items(value[key])


def resave_members(model, path):
    model.save(path)
    return read_members(path)


def test_saved_files_cover_all_models():
    assert {read_header(original)["$model"] for original in SAVED_PATHS} == set(MODELS)


def test_memory_limit_is_enforced():
    with pytest.raises(MemoryError), limit_resources():
        np.empty(2 * MAX_BYTES, np.uint8)


@parametrize_saved_paths
@given(data=st.data())
def test_load_rejects_truncated_file(path, original, data):
    content = original.read_bytes()
    path.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    assert "damaged" in try_load(path)


@parametrize_saved_paths
@given(random=st.randoms(use_true_random=True), count=st.integers(1, 4))
def test_load_detects_corruption(path, original, random, count):
    content = bytearray(original.read_bytes())
    for _ in range(count):
        content[random.randrange(len(content))] ^= random.randrange(1, 256)
    path.write_bytes(content)
    if not isinstance(outcome := try_load(path), str):
        assert resave_members(outcome, path) == resave_members(load(original), path)


@parametrize_saved_paths
@given(data=st.data(), size=HUGE_SIZES)
def test_load_rejects_oversized_array_shape(path, original, data, size):
    content = read_members(original)
    name = data.draw(st.sampled_from(sorted(content)))
    # The last four occupy zero bytes, whatever their length.
    declarations = [((size,), "<f8"), ((size, size), "<f4"), ((size**2, 0), "<f8")]
    declarations += [((0, size**2), "<f8"), ((size**2,), "<U0"), ((size**2,), "|V0")]
    write_archive(
        path, content | {name: encode_npy_header(*data.draw(st.sampled_from(declarations)))}
    )
    assert "claims a shape" in try_load(path)


@parametrize_saved_paths
@given(
    random=st.randoms(use_true_random=True),
    value=HUGE_SIZES
    | HUGE_SIZES.map(lambda size: [size, size])
    | st.sampled_from([-1, None, {}, "x" * 999]),
)
def test_load_edited_header_within_limits(path, original, random, value):
    header = read_header(original)
    container, key = random.choice(list(iter_json_items(header)))
    container[key] = value
    write_archive(path, replace_header(original, header))
    outcome = try_load(path)
    assert isinstance(outcome, str) or type(outcome).__name__ == header["$model"]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("som_v1", ["shape"]),
        ("merge_som_v1", ["shape"]),
        ("stream_v1", ["model", "state", "shape"]),
        ("mirror_system_v1", ["f5", "state", "shape"]),
        ("mirror_system_v1", ["n_views"]),
        ("classifier_v1", ["maps", 0, "taps"]),
        ("classifier_v1", ["maps", 0, "lattice", "rows"]),
        ("imagery-upright", ["recipe", "elman", "hidden"]),
    ],
)
@given(size=HUGE_SIZES)
def test_load_rejects_oversized_model(path, name, keys, size):
    original = SAVED_PATHS[0].with_stem(name)
    header = read_header(original)
    container = header["state"]
    for key in keys[:-1]:
        container = container[key]
    old = container[keys[-1]]
    container[keys[-1]] = [size] * len(old) if isinstance(old, list) else size
    write_archive(path, replace_header(original, header))
    assert "damaged" in try_load(path)


def test_load_rejects_mismatched_lattice(path):
    original = SAVED_PATHS[0].with_stem("som_v1")
    header = read_header(original)
    header["state"]["shape"] = [4096, 4096]
    write_archive(path, replace_header(original, header))
    assert "weights must be" in try_load(path)


@parametrize_saved_paths
def test_load_accepts_deflate(path, original):
    write_archive(path, read_members(original), zipfile.ZIP_DEFLATED)
    assert resave_members(try_load(path), path) == resave_members(load(original), path)


@pytest.mark.parametrize(
    ("compression", "message"),
    [(zipfile.ZIP_DEFLATED, "damaged"), (zipfile.ZIP_BZIP2, "compressed")],
    ids=["deflate", "bzip2"],
)
def test_load_rejects_zip_bomb_with_false_size(path, compression, message):
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        archive.writestr("header.npy", bytes(MAX_BYTES + (20 << 20)))
        archive.getinfo("header.npy").file_size = 1000
    assert message in try_load(path)


def test_load_rejects_zip_bomb_with_declared_size(path):
    bomb = {"weights.npy": encode_npy(np.zeros(10**7))}
    write_archive(path, read_members(SAVED_PATHS[0]) | bomb, zipfile.ZIP_DEFLATED)
    assert "would inflate" in try_load(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [(lambda: f"[{'[],' * 4_000_000}[]]", "would inflate"), (lambda: "[" * 100_000, "damaged")],
    ids=["wide", "deep"],
)
def test_load_rejects_oversized_header(path, text, message):
    write_archive(path, {"header.npy": encode_npy(text())}, zipfile.ZIP_DEFLATED)
    assert message in try_load(path)


def test_load_rejects_repeated_array_reference(path):
    header = read_header(SAVED_PATHS[0])
    header["state"]["copies"] = [{"$array": "large"}] * 1000
    write_archive(
        path, replace_header(SAVED_PATHS[0], header) | {"large.npy": encode_npy(np.zeros(10**6))}
    )
    assert "names large twice" in try_load(path)
