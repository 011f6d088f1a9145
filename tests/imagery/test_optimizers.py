import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.imagery.optimizers import LBFGS, Adam, Momentum


def compute_quadratic_loss(weights, rows, progress):
    return ((weights[0] - 3) ** 2).sum() + ((weights[1] + 1) ** 2).sum()


@pytest.mark.parametrize("optimizer", [Momentum(150, 1, 0.05, 0.8), Adam(400, 1, 0.1), LBFGS(20)])
def test_optimizer_converges(optimizer):
    weights = [np.zeros((2, 2)), np.zeros(2)]
    matrix, bias = optimizer(compute_quadratic_loss, weights, 1, np.random.default_rng(0))
    assert_allclose(matrix, 3, atol=1e-3)
    assert_allclose(bias, -1, atol=1e-3)


@pytest.mark.parametrize(("nesterov", "expected"), [(False, 1.38), (True, 1.68)])
def test_momentum_known_values(nesterov, expected):
    # Classical steps: 0.6, then 0.3 + 0.48. Nesterov steps: 0.3 + 0.6, then 0.36 + 0.42.
    optimizer = Momentum(2, 1, 0.1, 0.5, nesterov)
    weights = [np.zeros(1), np.zeros(1)]
    result, _ = optimizer(compute_quadratic_loss, weights, 1, np.random.default_rng(0))
    assert result[0] == pytest.approx(expected)
