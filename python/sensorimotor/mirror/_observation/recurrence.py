"""F5's response to one step of STSp's one-hot output, or to an occlusion."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from sensorimotor._engine import Map
from sensorimotor._utils.validation import FloatArray

# Indexes the last row of a context table, which is that of the zero context.
_NO_PREVIOUS_BMU = -1


class F5Recurrence:
    """F5's state in one sequence. A step depends only on unit indices, so it uses tables.

    Parameters
    ----------
    visual_map, motor_map : Map
        F5's two codebooks.
    link : ndarray of shape (n_stsp_units, n_f5_units)
        The Hebbian link.
    """

    def __init__(self, visual_map: Map, motor_map: Map, link: FloatArray) -> None:
        weights = visual_map.weights
        # |e - w|^2 for each one-hot vector e.
        input_distances = np.vecdot(weights, weights) - 2 * weights.T + 1
        self._input_terms = np.ascontiguousarray((1 - visual_map.alpha) * input_distances)
        self._context_terms = visual_map.alpha * _compute_context_terms(visual_map)
        self._motor_context_terms = _compute_context_terms(motor_map)
        self._linked_units: list[int] = link.argmax(axis=1).tolist()
        self.reset()

    def reset(self) -> None:
        self._visual_bmu = self._motor_bmu = _NO_PREVIOUS_BMU

    def step(self, stsp_bmu: int | None) -> tuple[int, FloatArray]:
        """Return F5's BMU and its distances (Eq. 5).

        With `stsp_bmu=None`, an occlusion, the distances are the motor map's context term. Their
        BMU is the unit that comes next when the action is executed.
        """
        if stsp_bmu is not None:
            distances = self._input_terms[stsp_bmu] + self._context_terms[self._visual_bmu]
            self._visual_bmu = int(distances.argmin())
            # Phase B's BMU can be a lattice neighbor that belongs to another action.
            self._motor_bmu = self._linked_units[stsp_bmu]
            return self._visual_bmu, distances
        distances = self._motor_context_terms[self._motor_bmu]
        bmu = int(distances.argmin())
        # An action starts only at its first visible frame.
        if self._motor_bmu != _NO_PREVIOUS_BMU:
            self._visual_bmu = self._motor_bmu = bmu
        return bmu, distances


def _compute_context_terms(native_map: Map) -> FloatArray:
    """Return `|context - c|^2` by previous BMU and unit, shape `(n_units + 1, n_units)`."""
    weights, context_weights, beta = native_map.weights, native_map.context_weights, native_map.beta
    assert context_weights is not None
    contexts = (1 - beta) * weights + beta * context_weights
    contexts = np.vstack([contexts, np.zeros_like(contexts[0])])
    return np.asarray(euclidean_distances(contexts, context_weights, squared=True))
