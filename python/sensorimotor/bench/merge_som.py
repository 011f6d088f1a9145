"""Benchmarks of per-step Merge SOM loops.

No maintained library implements a Merge SOM, so the baseline is a NumPy loop. Each loop takes a
fitted model, which it does not modify, and a time series of shape (n_steps, n_features), and
returns the BMU index of every step.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sensorimotor import kernels
from sensorimotor._utils.validation import FloatArray
from sensorimotor.bench.timing import SENSORIMOTOR, Benchmark
from sensorimotor.maps import MergeSOM

ALPHA = 0.4
BETA = 0.8
LEARNING_RATE = 0.1
SIGMA = 2.0


def run_numpy_loop(model: MergeSOM, series: FloatArray, learn: bool) -> list[int]:
    """Find the BMUs in NumPy. If `learn` is true, update a copy of the codebook at each step."""
    weights, context_weights = model.weights_.copy(), model.context_weights_.copy()
    if learn:
        positions = model.unit_positions_.astype(weights.dtype)
        squared_lattice_distances = ((positions[:, None] - positions) ** 2).sum(axis=-1)
    context, bmus = np.zeros_like(series[0]), []
    for x in series:
        input_diff, context_diff = x - weights, context - context_weights
        distances = (1 - ALPHA) * np.einsum("ij,ij->i", input_diff, input_diff)
        distances += ALPHA * np.einsum("ij,ij->i", context_diff, context_diff)
        bmu = int(distances.argmin())
        if learn:
            step_sizes = LEARNING_RATE * np.exp(
                squared_lattice_distances[bmu, :, None] / -(SIGMA**2)
            )
            weights += step_sizes * input_diff
            context_weights += step_sizes * context_diff
        context = (1 - BETA) * weights[bmu] + BETA * context_weights[bmu]
        bmus.append(bmu)
    return bmus


def run_kernels_loop(model: MergeSOM, series: FloatArray) -> list[int]:
    """Find the BMUs and update a copy of the codebook with `sensorimotor.kernels`."""
    weights, context_weights = model.weights_.copy(), model.context_weights_.copy()
    context, bmus = np.zeros_like(series[0]), []
    for x in series:
        bmu = int(kernels.merge_distances(x, context, weights, context_weights, ALPHA).argmin())
        neighborhood = kernels.neighborhood(model.shape_, bmu, SIGMA, dtype=weights.dtype)
        kernels.update(x, context, weights, context_weights, neighborhood, LEARNING_RATE)
        context = kernels.merge_context(weights, context_weights, bmu, BETA)
        bmus.append(bmu)
    return bmus


def run_stream_loop(model: MergeSOM, series: FloatArray, learn: bool) -> list[int]:
    """Find the BMUs with `model.stream(learn=learn)`."""
    step = model.stream(learn=learn).step
    return [step(x) for x in series]


def create_benchmarks(
    shape: tuple[int, int], sequences: FloatArray, size: str
) -> Iterator[Benchmark]:
    """Yield the stream inference, stream training and kernels benchmarks.

    Parameters
    ----------
    shape : tuple of int
        Lattice rows and columns.
    sequences : ndarray of shape (n_sequences, n_steps, n_features)
        Training data for the initial codebook. The loops run on its concatenation.
    size : str
        Problem size label.
    """
    model = MergeSOM(
        shape, alpha=ALPHA, beta=BETA, initial_context="zero", progress=False, random_state=0
    ).fit(sequences)
    # The stream must train with the same constants as the other loops.
    model.learning_rate, model.sigma = LEARNING_RATE, SIGMA
    series = np.concatenate(sequences)
    for task, learn, loop in (
        ("Stream step", False, partial(run_stream_loop, learn=False)),
        ("Learning step", True, partial(run_stream_loop, learn=True)),
        ("Kernels loop", True, run_kernels_loop),
    ):
        baseline = partial(run_numpy_loop, model, series, learn)
        yield Benchmark(task, size, {SENSORIMOTOR: partial(loop, model, series), "NumPy": baseline})
