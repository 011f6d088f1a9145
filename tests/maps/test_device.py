"""Device selection without PyTorch. The CUDA backend's own tests are in `tests/cuda`."""

import sys

import numpy as np
import pytest

from sensorimotor import SOM, MergeSOM

X = np.eye(4)


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", 0, None])
@pytest.mark.parametrize("map_class", [SOM, MergeSOM])
def test_invalid_device_error(map_class, device):
    with pytest.raises(
        ValueError, match=f"device must be 'cpu', 'cuda' or 'cuda:N', got {device!r}"
    ):
        map_class(device=device).fit(X)


def test_missing_torch_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "sensorimotor._engine.cuda.backend", raising=False)
    with pytest.raises(ImportError, match=r"requires PyTorch and Triton.*\[cuda\] extra"):
        SOM(device="cuda").fit(X)
