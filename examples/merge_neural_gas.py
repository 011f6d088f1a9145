"""Implement a custom learning rule with `kernels`: merge neural gas.

The neighborhood function depends on each unit's distance rank instead of its lattice position.
Without a lattice topology to preserve, no unit is left between clusters.
"""

import numpy as np
from numpy.typing import NDArray

from sensorimotor import MergeSOM, kernels

type Array = NDArray[np.floating]
ALPHA, BETA, SIDE_LENGTH = 0.3, 0.5, 6
rng = np.random.default_rng(0)


def sample_random_walk(n_steps: int) -> Array:
    """Return a noisy series of shape (n_steps, 5) that advances 1 or 2 of 8 states per step."""
    states = np.random.default_rng(1).normal(size=(8, 5))
    state_indices = np.cumsum(rng.integers(1, 3, n_steps)) % len(states)
    return np.asarray(states[state_indices] + rng.normal(0, 0.05, (n_steps, 5)))


def fit_neural_gas(series: Array, n_units: int) -> tuple[Array, Array]:
    """Train for one epoch. Return weights and context weights, of shape (n_units, n_features)."""
    weights = rng.choice(series, n_units)
    context_weights, context = np.zeros_like(weights), np.zeros_like(series[0])
    rates, radii = np.geomspace([0.5, n_units / 2], [0.02, 0.05], len(series)).T
    for x, rate, radius in zip(series, rates, radii, strict=True):
        distances = kernels.merge_distances(x, context, weights, context_weights, ALPHA)
        ranks = distances.argsort().argsort()
        kernels.update(x, context, weights, context_weights, np.exp(-ranks / radius), rate)
        context = kernels.merge_context(weights, context_weights, distances.argmin(), BETA)
    return weights, context_weights


X_train, X_test = sample_random_walk(8000), sample_random_walk(2000)
som = MergeSOM((SIDE_LENGTH, SIDE_LENGTH), alpha=ALPHA, beta=BETA, epochs=1, random_state=0)
som.fit(X_train)
som_error = som.quantization_error(X_test)

# A fitted map reads its weight attributes at each call, so it can score any codebook.
som.weights_, som.context_weights_ = fit_neural_gas(X_train, SIDE_LENGTH * SIDE_LENGTH)
gas_error = som.quantization_error(X_test)
print(f"Test quantization error: Merge SOM {som_error:.3f}, neural gas {gas_error:.3f}")
