"""Gradient-based optimizers. `autograd.misc` lacks Nesterov momentum and rate schedules.

An optimizer is called as `optimizer(loss, weights, n_samples, rng)` and returns new weights.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from autograd import grad, value_and_grad

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.imagery.networks import Tensor, Weights

# loss(weights, rows, progress): `rows` selects the batch, and `progress` runs from 0 to 1.
type Loss = Callable[[Weights, IndexArray | slice, float], Tensor]
type Optimizer = Momentum | Adam | LBFGS


@dataclass(frozen=True)
class Momentum:
    """Stochastic gradient descent with momentum.

    Parameters
    ----------
    epochs : int
        Number of passes over the data.
    batch : int
        Batch size.
    rate : float
        Learning rate.
    momentum : float
        Decay factor of the velocity.
    nesterov : bool, default=False
        Whether to use Nesterov momentum.
    """

    epochs: int
    batch: int
    rate: float
    momentum: float
    nesterov: bool = False

    def __call__(
        self, loss: Loss, weights: Weights, n_samples: int, rng: np.random.Generator
    ) -> Weights:
        compute_gradient = grad(loss)
        parameters = _flatten_weights(weights)
        weights = _unflatten_weights(parameters, weights)
        velocity = np.zeros_like(parameters)
        for rows, progress in _generate_batches(n_samples, self.epochs, self.batch, rng):
            step = -self.rate * _flatten_weights(compute_gradient(weights, rows, progress))
            velocity = self.momentum * velocity + step
            parameters += self.momentum * velocity + step if self.nesterov else velocity
        return weights


@dataclass(frozen=True)
class Adam:
    """Adam with betas (0.9, 0.99) and cosine decay of the learning rate.

    Parameters
    ----------
    steps : int
        Number of updates, rounded up to whole epochs. Unlike an epoch count, it also lets a
        small corpus converge.
    batch : int
        Batch size.
    rate : float
        Initial learning rate.
    """

    steps: int
    batch: int
    rate: float

    def __call__(
        self, loss: Loss, weights: Weights, n_samples: int, rng: np.random.Generator
    ) -> Weights:
        compute_gradient = grad(loss)
        parameters = _flatten_weights(weights)
        weights = _unflatten_weights(parameters, weights)
        first_moment, second_moment = np.zeros_like(parameters), np.zeros_like(parameters)
        n_epochs = math.ceil(self.steps / math.ceil(n_samples / self.batch))
        batches = _generate_batches(n_samples, n_epochs, self.batch, rng)
        for step, (rows, progress) in enumerate(batches, start=1):
            gradient = _flatten_weights(compute_gradient(weights, rows, progress))
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient**2 - second_moment)
            learning_rate = self.rate * (1 + math.cos(math.pi * progress)) / 2
            denominator = np.sqrt(second_moment / (1 - 0.99**step)) + 1e-8
            parameters -= learning_rate * first_moment / (1 - 0.9**step) / denominator
        return weights


@dataclass(frozen=True)
class LBFGS:
    """Full-batch L-BFGS, by `scipy.optimize.minimize`.

    Parameters
    ----------
    iterations : int
        Maximum number of iterations. The convergence tolerances are zero.
    """

    iterations: int

    def __call__(
        self, loss: Loss, weights: Weights, n_samples: int, rng: np.random.Generator
    ) -> Weights:
        from scipy.optimize import minimize

        compute_loss_and_gradient = value_and_grad(loss)

        def compute_objective(parameters: FloatArray) -> tuple[float, FloatArray]:
            current_weights = _unflatten_weights(parameters, weights)
            value, gradient = compute_loss_and_gradient(current_weights, slice(None), 0.0)
            return float(value), _flatten_weights(gradient)

        result = minimize(
            compute_objective,
            _flatten_weights(weights),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": self.iterations, "maxcor": 30, "ftol": 0.0, "gtol": 0.0},
        )
        return _unflatten_weights(result.x, weights)


def _generate_batches(
    n_samples: int, n_epochs: int, batch_size: int, rng: np.random.Generator
) -> Iterator[tuple[IndexArray, float]]:
    """Yield the row indices of each shuffled batch, and the completed fraction of training."""
    from sklearn.utils import gen_batches

    for epoch in range(n_epochs):
        order = rng.permutation(n_samples)
        for batch in gen_batches(n_samples, batch_size):
            yield order[batch], (epoch + batch.start / n_samples) / n_epochs


def _flatten_weights(weights: Weights) -> FloatArray:
    return np.concatenate([array.ravel() for array in weights])


def _unflatten_weights(parameters: FloatArray, template: Weights) -> Weights:
    """Return views of `parameters` with the shapes of `template`, so in-place updates apply."""
    segments = np.split(parameters, np.cumsum([array.size for array in template])[:-1])
    return [segment.reshape(array.shape) for segment, array in zip(segments, template, strict=True)]
