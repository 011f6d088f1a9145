import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import MergeSOM

RNG = np.random.default_rng(0)
SEQUENCES = [RNG.normal(size=(length, 3)).cumsum(axis=0) for length in (1, 45, 7, 20)]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("initial_context", ["missing", "zero"])
@pytest.mark.parametrize("method", ["predict", "novelty", "transform", "topographic_error"])
def test_inference_matches_cpu(method, initial_context):
    model = MergeSOM((3, 5), initial_context=initial_context, random_state=0).fit(SEQUENCES)
    actual = getattr(copy.deepcopy(model).set_params(device="cuda"), method)(SEQUENCES)
    expected = getattr(model, method)(SEQUENCES)
    if method != "topographic_error":
        actual, expected = np.concatenate(actual), np.concatenate(expected)
    assert_allclose(actual, expected, rtol=1e-9)


def test_predict_with_several_unit_blocks_matches_cpu(tensor_device, monkeypatch):
    monkeypatch.setattr("sensorimotor._engine.cuda._sequences._MAX_BLOCK_UNITS", 8)
    X = np.stack([SEQUENCES[1][:6], SEQUENCES[3][:6]]).astype(np.float32)
    model = MergeSOM((3, 7), epochs=1, init="random", sigma=1, random_state=0).fit(X)
    expected = model.predict(X)
    model.set_params(device="cuda")
    assert_array_equal(model.predict(torch.tensor(X, device=tensor_device)), expected)


@pytest.mark.parametrize("initial_context", ["missing", "zero"])
def test_minibatch_fit_matches_cpu(initial_context):
    X = np.random.default_rng(1).normal(size=(6, 4, 2))
    params = {"method": "minibatch", "epochs": 3, "initial_context": initial_context}
    actual, expected = (
        MergeSOM((2, 2), device=device, **params).fit(X) for device in ("cuda", "cpu")
    )
    assert_allclose(actual.weights_, expected.weights_, atol=1e-9)
    assert_allclose(actual.context_weights_, expected.context_weights_, atol=1e-9)
