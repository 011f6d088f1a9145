"""These tests run the real kernels: on a GPU, or on CPU tensors if TRITON_INTERPRET=1."""

import os

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def ignore_interpreter_overflow():
    # The interpreter computes with NumPy, which warns about the infinities that pad a block.
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="session")
def tensor_device():
    return "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("sensorimotor._engine.cuda._device._MAX_CHUNK_ROWS", 37)
