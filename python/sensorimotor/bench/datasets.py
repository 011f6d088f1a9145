"""Synthetic datasets for the benchmarks."""

import math
from typing import Literal

import numpy as np

from sensorimotor._utils.validation import FloatArray

type Distribution = Literal["trajectories", "noise"]

_N_PROTOTYPES = 12
_TABLE_SEQUENCE_LENGTH = 32


def make_trajectories(n_sequences: int, n_steps: int, n_features: int, seed: int) -> FloatArray:
    """Generate time series by perturbing 12 smooth prototype trajectories.

    Returns
    -------
    sequences : ndarray of shape (n_sequences, n_steps, n_features), dtype float32
    """
    rng = np.random.default_rng(seed)
    t = np.linspace(0, 1, n_steps)[:, None]
    n_cycles = max(1, n_steps // 50)
    basis = np.hstack([np.ones_like(t), t, np.sin(3 * n_cycles * t), np.cos(5 * n_cycles * t)])
    prototypes = rng.normal(size=(_N_PROTOTYPES, basis.shape[1], n_features))
    coefficients = prototypes[rng.integers(_N_PROTOTYPES, size=n_sequences)]
    coefficients += 0.15 * rng.normal(size=coefficients.shape)
    noiseless = np.tanh(0.5 * basis @ coefficients)
    return np.asarray(noiseless + 0.02 * rng.normal(size=noiseless.shape), np.float32)


def make_table(
    distribution: Distribution, n_samples: int, n_features: int, seed: int
) -> FloatArray:
    """Generate tabular data.

    Parameters
    ----------
    distribution : {"trajectories", "noise"}
        Shuffled time steps of `make_trajectories`, or standard normal samples.
    n_samples, n_features : int
        Shape of the output.
    seed : int
        Random seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features), dtype float32
    """
    rng = np.random.default_rng(seed)
    if distribution == "noise":
        return rng.standard_normal((n_samples, n_features), np.float32)
    n_sequences = math.ceil(n_samples / _TABLE_SEQUENCE_LENGTH)
    sequences = make_trajectories(n_sequences, _TABLE_SEQUENCE_LENGTH, n_features, seed)
    return rng.permutation(sequences.reshape(-1, n_features))[:n_samples]
