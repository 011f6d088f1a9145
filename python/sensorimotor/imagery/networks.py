"""Forward functions of the feedforward and Elman networks. `autograd` derives their gradients."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import autograd.numpy as anp
import numpy as np

from sensorimotor._utils.validation import FloatArray

type Tensor = Any  # An ndarray, or an autograd `ArrayBox` during differentiation.
type Activation = Callable[[Tensor], Tensor]
type Weights = list[FloatArray]


def identity(x: Tensor) -> Tensor:
    return x


def sigmoid(x: Tensor) -> Tensor:
    """The logistic function, computed with tanh to avoid overflow."""
    return 0.5 + 0.5 * anp.tanh(0.5 * x)


def steep_sigmoid(x: Tensor) -> Tensor:
    """The logistic function with the paper's slope of 20 (section 3.2)."""
    return sigmoid(20 * x)


def relu(x: Tensor) -> Tensor:
    return anp.maximum(x, 0.0)


def log_softmax(logits: Tensor) -> Tensor:
    """Log-probabilities along the last axis."""
    # autograd's `logsumexp` is slower on arrays this small, and imports most of SciPy.
    shifted = logits - anp.max(logits, axis=-1, keepdims=True)
    return shifted - anp.log(anp.sum(anp.exp(shifted), axis=-1, keepdims=True))


# The keys are stored in saved models.
ACTIVATIONS: dict[str, Activation] = {
    "linear": identity,
    "tanh": anp.tanh,
    "sigmoid": sigmoid,
    "steep_sigmoid": steep_sigmoid,
    "relu": relu,
}


def forward_mlp(
    weights: Weights,
    inputs: FloatArray,
    hidden_activation: Activation,
    output_activation: Activation,
) -> Tensor:
    """Evaluate a multilayer perceptron.

    Parameters
    ----------
    weights : list of ndarray
        The matrix and the bias of each layer, alternating.
    inputs : ndarray of shape (n_samples, n_inputs)
    hidden_activation, output_activation : callable

    Returns
    -------
    ndarray of shape (n_samples, n_outputs)
    """
    activations = inputs
    for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        activations = hidden_activation(anp.dot(activations, matrix) + bias)
    return output_activation(anp.dot(activations, weights[-2]) + weights[-1])


def forward_elman(
    weights: Weights,
    inputs: FloatArray,
    hidden_activation: Activation,
    output_activation: Activation,
) -> Tensor:
    """Evaluate an Elman network from a zero hidden state.

    Parameters
    ----------
    weights : list of ndarray
        The matrix and the bias of each layer, then the recurrent matrix of the first layer.
    inputs : ndarray of shape (n_steps, n_samples, n_inputs)
    hidden_activation, output_activation : callable

    Returns
    -------
    ndarray of shape (n_steps, n_samples, n_outputs)
    """
    input_matrix, hidden_bias, *readout_weights, recurrent_matrix = weights
    state = np.zeros((inputs.shape[1], len(hidden_bias)))
    states = []
    for step_inputs in inputs:
        state = hidden_activation(
            anp.dot(step_inputs, input_matrix) + anp.dot(state, recurrent_matrix) + hidden_bias
        )
        states.append(state)
    outputs = forward_mlp(
        readout_weights, anp.concatenate(states), hidden_activation, output_activation
    )
    return anp.reshape(outputs, (*inputs.shape[:2], -1))


def get_weight_shapes(layer_sizes: tuple[int, ...], recurrent: bool) -> list[tuple[int, ...]]:
    """Return the shapes of the `weights` of `forward_mlp`, or of `forward_elman` if `recurrent`."""
    shapes: list[tuple[int, ...]] = []
    for fan_in, fan_out in pairwise(layer_sizes):
        shapes += [(fan_in, fan_out), (fan_out,)]
    if recurrent:
        shapes.append((layer_sizes[1], layer_sizes[1]))
    return shapes


def initialize_glorot(
    shapes: list[tuple[int, ...]], gain: float, rng: np.random.Generator
) -> Weights:
    """Return Glorot-uniform matrices scaled by `gain`, and zero biases."""
    return [
        gain * np.sqrt(6 / sum(shape)) * rng.uniform(-1, 1, shape) * (len(shape) == 2)
        for shape in shapes
    ]
