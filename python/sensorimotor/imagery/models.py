"""The forward model (state and Elman networks) and the inverse model (sections 2.2 and 2.3)."""

from abc import ABC, abstractmethod
from typing import Any, Self

import autograd.numpy as anp
import numpy as np

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.imagery.corpus.attributes import ShapeAttributes
from sensorimotor.imagery.corpus.dataset import Corpus, get_start_attributes
from sensorimotor.imagery.networks import (
    ACTIVATIONS,
    Tensor,
    Weights,
    forward_elman,
    forward_mlp,
    get_weight_shapes,
    initialize_glorot,
    log_softmax,
)
from sensorimotor.imagery.optimizers import Loss
from sensorimotor.imagery.recipes import Design, Recipe
from sensorimotor.imagery.shapes import World
from sensorimotor.imagery.shapes.geometry import EYE_RANGE_DEG

# Section 2.6 scales saccades like fixations, but a saccade can span the full elevation range.
SACCADE_RANGE_DEG = np.array([35.0, 24.0])

_UNIT_SIDE_DEG = 20.0  # Approximate side length of an object of size 1.
_MIN_INPUT_STD = 0.05
_SIZE_LOSS_WEIGHT = 10.0
_FIRST_SACCADE_LOSS_WEIGHT = 0.1
_SIZE_TUNING_START = 0.75  # As a fraction of training.
_SIZE_TUNING_TOLERANCE = 0.1


class BaseNetwork(ABC):
    """Base class: input standardization, training and serialization.

    Parameters
    ----------
    world : World
        Determines the input and output sizes.
    recipe : Recipe
        Determines the architecture, the optimizer and the input encoding.

    Attributes
    ----------
    weights : list of ndarray
        See `networks.forward_mlp` and `networks.forward_elman`.
    input_mean, input_spread : ndarray of shape (n_inputs,)
        Mean and standard deviation of the training inputs, or 0 and 1 with `paper_coding`.
    """

    # Pickled models store the instance attributes of these classes by name.
    recurrent = False
    weights: Weights
    input_mean: FloatArray
    input_spread: FloatArray

    def __init__(self, world: World, recipe: Recipe) -> None:
        self.world = world
        self.paper_coding = recipe.paper_coding
        self.design = self._get_design(recipe)

    @abstractmethod
    def _get_design(self, recipe: Recipe) -> Design:
        """Return this network's part of `recipe`."""

    @abstractmethod
    def _get_input_output_sizes(self) -> tuple[int, int]:
        """Return `(n_inputs, n_outputs)`."""

    @abstractmethod
    def build_dataset(self, corpus: Corpus) -> tuple[FloatArray, FloatArray]:
        """Return inputs (..., n_samples, n_inputs) and targets (..., n_samples, n_outputs)."""

    def build_loss(self, inputs: FloatArray, targets: FloatArray) -> Loss:
        """Return the training loss on the output of `build_dataset`."""

        def compute_loss(weights: Weights, rows: IndexArray | slice, progress: float) -> Tensor:
            return anp.mean((self._forward(weights, inputs[rows]) - targets[rows]) ** 2)

        return compute_loss

    def initialize_parameters(self, inputs: FloatArray, rng: np.random.Generator) -> None:
        """Set the input statistics from `inputs`, and draw the initial weights."""
        samples = inputs[0] if self.recurrent else inputs  # Later time steps contain padding.
        if self.paper_coding:
            self.input_mean = np.zeros(samples.shape[1])
            self.input_spread = np.ones(samples.shape[1])
        else:
            self.input_mean = samples.mean(axis=0)
            self.input_spread = np.maximum(samples.std(axis=0), _MIN_INPUT_STD)
        self.weights = initialize_glorot(self._get_weight_shapes(), self.design.start_gain, rng)

    def fit(self, corpus: Corpus, rng: np.random.Generator) -> Self:
        """Train on `corpus`. `rng` draws the initial weights and the batch order."""
        inputs, targets = self.build_dataset(corpus)
        self.initialize_parameters(inputs, rng)
        loss = self.build_loss(inputs, targets)
        self.weights = self.design.optimizer(loss, self.weights, inputs.shape[-2], rng)
        if not all(np.isfinite(array).all() for array in self.weights):
            raise ValueError(
                f"training of the {type(self).__name__} diverged with {self.design.optimizer}; "
                "lower its rate"
            )
        return self

    def to_state(self) -> dict[str, Any]:
        """Return the fitted arrays under their stored keys."""
        return {
            "weights": self.weights,
            "input_mean": self.input_mean,
            "input_spread": self.input_spread,
        }

    def load_state(self, state: dict[str, Any], name: str) -> Self:
        """Validate and set the output of `to_state`. `name` prefixes the error messages."""
        self.weights = state["weights"]
        self.input_mean = state["input_mean"]
        self.input_spread = state["input_spread"]

        arrays = [*self.weights, self.input_mean, self.input_spread]
        n_inputs, _ = self._get_input_output_sizes()
        expected_shapes = [*self._get_weight_shapes(), (n_inputs,), (n_inputs,)]
        if (shapes := [array.shape for array in arrays]) != expected_shapes:
            raise ValueError(f"{name} arrays must have shapes {expected_shapes}, got {shapes}")
        if not all(np.isfinite(array).all() for array in arrays):
            raise ValueError(f"{name} arrays contain NaN or infinity")
        if (min_std := self.input_spread.min()) <= 0:
            raise ValueError(f"{name}.input_spread must be above 0, got {min_std}")
        return self

    def _forward(self, weights: Weights, inputs: FloatArray) -> Tensor:
        forward = forward_elman if self.recurrent else forward_mlp
        return forward(
            weights,
            (inputs - self.input_mean) / self.input_spread,
            ACTIVATIONS[self.design.hidden_units],
            ACTIVATIONS[self.design.output_units],
        )

    def _get_weight_shapes(self) -> list[tuple[int, ...]]:
        n_inputs, n_outputs = self._get_input_output_sizes()
        return get_weight_shapes((n_inputs, *self.design.hidden, n_outputs), self.recurrent)


def _encode_state_action(fixations_deg: FloatArray, saccades_deg: FloatArray) -> FloatArray:
    """Scale two (..., 2) arrays by their ranges and concatenate them to (..., 4)."""
    return np.concatenate([fixations_deg / EYE_RANGE_DEG, saccades_deg / SACCADE_RANGE_DEG], -1)


class StateNetwork(BaseNetwork):
    """Predicts the next fixation from a fixation and a saccade (Fig. 5)."""

    def _get_design(self, recipe: Recipe) -> Design:
        return recipe.state

    def _get_input_output_sizes(self) -> tuple[int, int]:
        return 4, 2

    def build_dataset(self, corpus: Corpus) -> tuple[FloatArray, FloatArray]:
        inputs = _encode_state_action(corpus.fixations_deg[:, :-1], corpus.saccades_deg)
        return inputs[corpus.made], corpus.fixations_deg[:, 1:][corpus.made] / EYE_RANGE_DEG

    def predict(self, fixations_deg: FloatArray, saccades_deg: FloatArray) -> FloatArray:
        """Predict the fixation after each saccade.

        Parameters
        ----------
        fixations_deg, saccades_deg : ndarray of shape (n_samples, 2)

        Returns
        -------
        ndarray of shape (n_samples, 2)
            Azimuth and elevation in degrees.
        """
        outputs = self._forward(self.weights, _encode_state_action(fixations_deg, saccades_deg))
        return np.asarray(outputs * EYE_RANGE_DEG)


class ElmanNetwork(BaseNetwork):
    """Predicts shape, direction, current corner and size from a saccade sequence (Fig. 5).

    Attributes
    ----------
    shape_units, corner_units : slice
        Output columns of the shape and corner scores.
    clockwise_unit, size_unit : int
        Output columns of the direction and the size.
    """

    recurrent = True

    def __init__(self, world: World, recipe: Recipe) -> None:
        super().__init__(world, recipe)
        n_shapes = len(world.shapes)
        self.shape_units = slice(n_shapes)
        self.clockwise_unit = n_shapes
        self.corner_units = slice(n_shapes + 1, -1)
        self.size_unit = -1

    def _get_design(self, recipe: Recipe) -> Design:
        return recipe.elman

    def _get_input_output_sizes(self) -> tuple[int, int]:
        return 4 if self.paper_coding else 5, len(self.world.shapes) + self.world.max_corners + 2

    def _encode_inputs(self, fixations_deg: FloatArray, saccades_deg: FloatArray) -> FloatArray:
        """Encode two (n_objects, n_steps, 2) arrays as (n_steps, n_objects, n_inputs)."""
        inputs = _encode_state_action(fixations_deg, saccades_deg)
        if not self.paper_coding:
            # Supply the amplitude, because tanh units learn a Euclidean norm slowly.
            amplitudes = np.linalg.norm(saccades_deg, axis=-1, keepdims=True) / _UNIT_SIDE_DEG
            inputs = np.concatenate([inputs, amplitudes], axis=-1)
        return inputs.swapaxes(0, 1)

    def fit(self, corpus: Corpus, rng: np.random.Generator) -> Self:
        return super().fit(corpus if self.paper_coding else corpus.replayed(), rng)

    def build_dataset(self, corpus: Corpus) -> tuple[FloatArray, FloatArray]:
        """Return time-major inputs and targets. The targets of padding steps are zero."""
        inputs = self._encode_inputs(corpus.fixations_deg[:, :-1], corpus.saccades_deg)
        start, max_corners = get_start_attributes(corpus), self.world.max_corners
        one_hot_shapes = np.eye(len(self.world.shapes))[corpus.shape_indices]
        targets = []
        for step in range(max_corners):
            one_hot_corners = np.eye(max_corners)[start.advance_fixation(step + 1).corners]
            targets.append(
                np.column_stack([one_hot_shapes, start.clockwise, one_hot_corners, start.sizes])
            )
        return inputs, np.array(targets) * corpus.made.T[..., None]

    def build_loss(self, inputs: FloatArray, targets: FloatArray) -> Loss:
        loss_weights = targets[..., self.shape_units].sum(axis=-1)  # Zero on padding steps.
        if not self.paper_coding:
            # The first saccade is often ambiguous, and its loss would dominate the later steps.
            loss_weights[0] *= _FIRST_SACCADE_LOSS_WEIGHT

        def compute_loss(weights: Weights, rows: IndexArray | slice, progress: float) -> Tensor:
            outputs = self._forward(weights, inputs[:, rows])
            if self.paper_coding:
                losses = self._compute_squared_error(outputs, targets[:, rows], progress)
            else:
                losses = self._compute_multitask_loss(outputs, targets[:, rows])
            return anp.sum(losses * loss_weights[:, rows]) / loss_weights[:, rows].sum()

        return compute_loss

    def _compute_squared_error(
        self, outputs: Tensor, targets: FloatArray, progress: float
    ) -> Tensor:
        errors = outputs - targets
        if progress >= _SIZE_TUNING_START:
            # Section 3.2: the final epochs ignore small errors on all outputs except the size.
            error_mask = anp.abs(errors) >= _SIZE_TUNING_TOLERANCE
            error_mask[..., self.size_unit] = True
            errors = errors * error_mask
        return anp.mean(errors**2, axis=-1)

    def _compute_multitask_loss(self, outputs: Tensor, targets: FloatArray) -> Tensor:
        """Return the cross-entropy of direction, shape and corner, plus the weighted size loss."""
        logits = outputs[..., self.clockwise_unit]
        losses = anp.logaddexp(0, logits) - logits * targets[..., self.clockwise_unit]
        for units in (self.shape_units, self.corner_units):
            losses = losses - anp.sum(targets[..., units] * log_softmax(outputs[..., units]), -1)
        # A smoothed L1 loss, whose gradient stays large for small errors.
        size_errors = outputs[..., self.size_unit] - targets[..., self.size_unit]
        return losses + _SIZE_LOSS_WEIGHT * anp.sqrt(size_errors**2 + 1e-4)

    def predict(self, fixations_deg: FloatArray) -> FloatArray:
        """Predict the shape attributes after each saccade.

        Parameters
        ----------
        fixations_deg : ndarray of shape (n_objects, n_saccades + 1, 2)

        Returns
        -------
        ndarray of shape (n_objects, n_saccades, n_outputs)
            Scores from 0 to 1 for shape, direction and corner, followed by the size.
        """
        inputs = self._encode_inputs(fixations_deg[:, :-1], np.diff(fixations_deg, axis=1))
        outputs = np.array(self._forward(self.weights, inputs)).swapaxes(0, 1)
        if not self.paper_coding:
            for units in (self.shape_units, self.corner_units):
                outputs[..., units] = np.exp(log_softmax(outputs[..., units]))
            logits = outputs[..., self.clockwise_unit]
            outputs[..., self.clockwise_unit] = np.exp(-np.logaddexp(0, -logits))
        return outputs


class InverseModel(BaseNetwork):
    """Predicts the saccade from one corner of an imagined object to the next (Fig. 6)."""

    def _get_design(self, recipe: Recipe) -> Design:
        return recipe.inverse

    def _get_input_output_sizes(self) -> tuple[int, int]:
        n_shape_inputs = len(self.world.shapes) - 1
        n_corner_inputs = 2 if self.world.rotated else self.world.max_corners
        return 4 + n_shape_inputs + n_corner_inputs, 2

    def _encode_inputs(self, fixations_deg: FloatArray, attributes: ShapeAttributes) -> FloatArray:
        """Encode (n_objects, 2) fixations and their attributes as (n_objects, n_inputs)."""
        if self.world.rotated:
            # Under rotation, the corner index does not determine the direction of the saccade.
            bearings = np.radians(attributes.bearings_deg)
            corners = (1 + np.column_stack([np.cos(bearings), np.sin(bearings)])) / 2
        else:
            corners = np.eye(self.world.max_corners)[attributes.corners]
        shape_indices = self.world.get_shape_indices(attributes.n_corners)
        shapes = np.eye(len(self.world.shapes))[shape_indices, 1:]
        sizes = attributes.sizes if self.paper_coding else np.sqrt(attributes.sizes)
        states = (1 + fixations_deg / EYE_RANGE_DEG) / 2
        return np.column_stack([states, shapes, attributes.clockwise, corners, sizes])

    def _get_output_scale_deg(self, attributes: ShapeAttributes) -> FloatArray:
        if self.paper_coding:
            return SACCADE_RANGE_DEG
        return np.asarray(_UNIT_SIDE_DEG * np.sqrt(attributes.sizes)[:, None])

    def build_dataset(self, corpus: Corpus) -> tuple[FloatArray, FloatArray]:
        start = get_start_attributes(corpus)
        inputs = [
            self._encode_inputs(corpus.fixations_deg[:, step], start.advance_fixation(step))
            for step in range(self.world.max_corners)
        ]
        targets = corpus.saccades_deg.swapaxes(0, 1) / self._get_output_scale_deg(start)
        return np.array(inputs)[corpus.made.T], targets[corpus.made.T]

    def predict(self, fixations_deg: FloatArray, attributes: ShapeAttributes) -> FloatArray:
        """Predict the saccade to the next corner.

        Parameters
        ----------
        fixations_deg : ndarray of shape (n_objects, 2)
        attributes : ShapeAttributes
            The attributes of each object at that fixation.

        Returns
        -------
        ndarray of shape (n_objects, 2)
            Change of azimuth and elevation in degrees.
        """
        outputs = self._forward(self.weights, self._encode_inputs(fixations_deg, attributes))
        return np.asarray(outputs * self._get_output_scale_deg(attributes))
