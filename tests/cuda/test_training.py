import dask.array as da
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM
from sensorimotor._engine.cuda import _device, _training
from sensorimotor._engine.cuda.backend import CudaBackend

X = np.random.default_rng(0).normal(size=(150, 3))
PARAMS = {"shape": (4, 3), "epochs": 2, "sigma": (2, 1.2)}


@pytest.fixture(scope="module")
def som():
    return SOM(device="cuda", **PARAMS).fit(X)


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble"])
@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("periodic", [False, True])
def test_batch_fit_matches_cpu(neighborhood, topology, periodic):
    params = PARAMS | {"neighborhood": neighborhood, "topology": topology, "periodic": periodic}
    params |= {"shape": (6, 5), "init": X[:30], "epochs": 1}
    expected = SOM(**params).fit(X)
    assert_allclose(SOM(device="cuda", **params).fit(X).weights_, expected.weights_, atol=1e-12)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("attribute", ["weights_", "labels_", "training_errors_"])
def test_weighted_fit_attributes_match_cpu(attribute):
    sample_weight = np.arange(len(X)) % 3
    actual, expected = (
        getattr(SOM(device=device, **PARAMS).fit(X, sample_weight=sample_weight), attribute)
        for device in ("cuda", "cpu")
    )
    assert type(actual) is np.ndarray
    assert_allclose(actual, expected, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "params",
    [{"shape": (3, 3), "method": "minibatch", "epochs": 8}, {"shape": (1, 3), "epochs": 5}],
    ids=str,
)
def test_default_sigma_fit_matches_cpu(params):
    actual, expected = (SOM(device=device, **params).fit(X).weights_ for device in ("cuda", "cpu"))
    assert_allclose(actual, expected, atol=1e-10)


def test_float32_large_offset_fit_matches_cpu():
    data = (X + 1e4).astype(np.float32)
    expected = SOM(**PARAMS).fit(data).weights_
    assert_allclose(
        SOM(device="cuda", **PARAMS).fit(data).weights_, expected, rtol=1e-7, strict=True
    )


@pytest.mark.parametrize(("n_rows", "n_features"), [(1, 1), (3000, 70)])
def test_sum_by_unit_matches_numpy(n_rows, n_features, tensor_device):
    rng = np.random.default_rng(0)
    values, distances = rng.normal(size=(n_rows, n_features)), rng.random(n_rows)
    bmus = rng.choice([1, 2, 5, 6], n_rows, p=[0.01, 0.6, 0.38, 0.01]).astype(np.int32)
    expected = np.zeros((8, n_features + 3))
    ones = np.ones(n_rows)
    np.add.at(expected, bmus, np.column_stack([values, ones, np.sqrt(distances), ones]))
    tensors = (torch.tensor(array, device=tensor_device) for array in (values, bmus, distances))
    assert_allclose(_training.sum_by_unit(*tensors, 8).cpu(), expected, atol=1e-10)


def test_fit_is_reproducible(som):
    assert_array_equal(SOM(device="cuda", **PARAMS).fit(X).weights_, som.weights_)


def test_data_larger_than_device_memory(som, monkeypatch):
    monkeypatch.setattr(_device, "get_free_bytes", lambda device: X.nbytes)
    monkeypatch.setattr(_device, "start_upload", None)
    monkeypatch.setattr(CudaBackend, "max_chunk_values", 500)
    assert_allclose(SOM(device="cuda", **PARAMS).fit(X).weights_, som.weights_, atol=1e-12)


def create_memmap(tmp_path, tensor_device):
    np.save(tmp_path / "X.npy", X)
    return np.load(tmp_path / "X.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "convert",
    [
        create_memmap,
        lambda *_: np.asfortranarray(X).astype(">f8"),
        lambda *_: da.from_array(X, chunks=(80, 3)),
        lambda _, device: torch.tensor(X, device=device, requires_grad=True),
        lambda _, device: torch.tensor(X.T.copy(), device=device).T,
    ],
    ids=["memmap", "fortran_big_endian", "dask", "tensor", "transposed_tensor"],
)
def test_input_type_invariance(som, convert, tmp_path, tensor_device):
    data = convert(tmp_path, tensor_device)
    fitted = SOM(device="cuda", **PARAMS).fit(data)
    assert_allclose(fitted.weights_, som.weights_, atol=1e-12)
    assert_array_equal(fitted.predict(data), som.labels_)


def test_tensor_input_is_not_copied(som, tensor_device, monkeypatch):
    tensor, pointers, upload_chunk = (
        torch.tensor(X, device=tensor_device),
        [],
        _device._upload_chunk,
    )

    def record_pointer(*args):
        chunk = upload_chunk(*args)
        pointers.append(chunk.data_ptr())
        return chunk

    monkeypatch.setattr(_device, "_upload_chunk", record_pointer)
    SOM(device="cuda", **PARAMS).fit(tensor).predict(tensor)
    assert set(pointers) == {tensor.data_ptr()}


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (torch.OutOfMemoryError("CUDA out of memory."), MemoryError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_failed_fit_leaves_estimator_unchanged(raised, expected, monkeypatch):
    som = SOM(device="cuda", **PARAMS).fit(X[:20])
    weights = som.weights_.copy()

    def raise_error(*args):
        raise raised

    monkeypatch.setattr(_training, "compute_means", raise_error)
    with pytest.raises(expected):
        som.fit(X)
    assert_array_equal(som.weights_, weights)
