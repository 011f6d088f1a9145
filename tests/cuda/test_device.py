import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from sensorimotor import SOM, MergeSOM, load
from sensorimotor._engine.cuda import _device

X = np.random.default_rng(0).normal(size=(40, 3))


@pytest.fixture(scope="module")
def som():
    return SOM((2, 5), epochs=1, device="cuda").fit(X)


def hide_gpus(monkeypatch):
    monkeypatch.setattr(_device, "is_interpreted", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: SOM(method="online", device="cuda").fit(X), "online training"),
        (lambda: MergeSOM(epochs=1, device="cuda").fit(X), "online training"),
        (lambda: SOM(device="cuda").partial_fit(X), "partial_fit"),
        (lambda: SOM(allow_missing=True, device="cuda").fit(X), "allow_missing"),
        (lambda: SOM(metric="manhattan", device="cuda").fit(X), "metric='manhattan'"),
        (lambda: SOM(device="cuda").fit(csr_array(X)), "sparse input"),
        (lambda: SOM().fit(X).set_params(device="cuda").stream(), "streams"),
    ],
)
def test_unsupported_feature_error(call, reason):
    with pytest.raises(ValueError, match=f"device='cuda' does not support {reason}.*device='cpu'"):
        call()


def test_missing_gpu_error(monkeypatch):
    hide_gpus(monkeypatch)
    with pytest.raises(RuntimeError, match=r"device='cuda' is unavailable: .* use device='cpu'"):
        SOM(device="cuda").fit(X)


def test_missing_device_index_error(monkeypatch):
    monkeypatch.setattr(_device, "is_interpreted", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(RuntimeError, match=r"'cuda:2' does not exist.*'cuda:1'"):
        SOM(device="cuda:2").fit(X)


def test_load_keeps_available_device(som, tmp_path):
    som.save(tmp_path / "som.npz")
    assert load(tmp_path / "som.npz").device == "cuda"


@pytest.mark.parametrize("use_pickle", [False, True])
def test_load_without_gpu_predicts_on_cpu(som, use_pickle, tmp_path, monkeypatch):
    som.save(tmp_path / "som.npz")
    hide_gpus(monkeypatch)
    with pytest.warns(RuntimeWarning, match="loaded map has device='cpu'"):
        loaded = pickle.loads(pickle.dumps(som)) if use_pickle else load(tmp_path / "som.npz")
    assert_array_equal(loaded.predict(X), som.labels_)
