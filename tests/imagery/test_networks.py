import numpy as np
import pytest

from sensorimotor.imagery.networks import forward_elman, identity, steep_sigmoid


def test_steep_sigmoid_slope():
    assert steep_sigmoid(0.1) == pytest.approx(1 / (1 + np.exp(-2)))


def test_forward_elman_known_values():
    weights = [np.array(values, float) for values in ([[2]], [1], [[10]], [0.5], [[3]])]
    outputs = forward_elman(weights, np.array([[[1.0]], [[0.0]]]), identity, identity)
    assert outputs.ravel().tolist() == [30.5, 100.5]  # Hidden states: 2 + 1, then 3 * 3 + 1.
