"""The benchmark suites of `sensorimotor bench`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sensorimotor.bench import merge_som, som
from sensorimotor.bench.datasets import Distribution, make_table, make_trajectories
from sensorimotor.bench.real_data import REAL_DATASETS
from sensorimotor.bench.timing import Benchmark

_N_REAL_TASKS = 4
_N_HELD_OUT_ROWS = 5000
# Per-epoch times are linear in the rows, so more would only lengthen the run.
_MAX_EQUAL_WORK_ROWS = 20_000
_MAX_SERIES_STEPS = 4000
_SEQUENCE_LENGTH = 16


def create_default_benchmarks(
    side_lengths: Sequence[int] = (16, 32),
    n_samples: int = 20_000,
    n_features: int = 28,
    distribution: Distribution = "trajectories",
    seed: int = 0,
    n_threads: int = 1,
    peers: Sequence[str] | None = None,
    device: str = "cpu",
) -> Iterator[Benchmark]:
    """Yield the `SOM` benchmarks for each lattice, then the Merge SOM benchmarks for the first.

    Parameters
    ----------
    side_lengths : sequence of int, default=(16, 32)
        Units per side of each square lattice.
    n_samples : int, default=20_000
        Number of samples. The Merge SOM loops use at most 4,000.
    n_features : int, default=28
        Number of features.
    distribution : {"trajectories", "noise"}, default="trajectories"
        Data for the `SOM` benchmarks. The Merge SOM loops always use trajectories.
    seed : int, default=0
        Random seed.
    n_threads : int, default=1
        `n_jobs` of `SOM`.
    peers : sequence of str, optional
        Peer libraries to compare with. By default, all that are installed.
    device : str, default="cpu"
        The device of `SOM` and fastersom.
    """
    if peers is None:
        peers = som.find_installed_peers()
    X = make_table(distribution, n_samples, n_features, seed)
    for side in side_lengths:
        workload = som.Workload((side, side), X, seed, n_threads, device)
        yield from som.create_benchmarks(workload, f"{side}x{side}x{n_features}", peers)

    n_sequences = math.ceil(min(n_samples, _MAX_SERIES_STEPS) / _SEQUENCE_LENGTH)
    sequences = make_trajectories(n_sequences, _SEQUENCE_LENGTH, n_features, seed)
    side = side_lengths[0]
    yield from merge_som.create_benchmarks((side, side), sequences, f"{side}x{side}x{n_features}")


def create_real_benchmarks(
    dataset_names: Sequence[str],
    side_lengths: Sequence[int] = (16, 32),
    n_samples: int = 200_000,
    seed: int = 0,
    n_threads: int = 1,
    peers: Sequence[str] | None = None,
    device: str = "cpu",
) -> Iterator[Benchmark]:
    """Yield the `SOM` benchmarks for each of `dataset_names`, which are keys of `REAL_DATASETS`.

    The default fit uses `n_samples` rows, and the other tasks at most 20,000. One dataset is in
    memory at a time. See `create_default_benchmarks` for the other parameters.
    """
    if peers is None:
        peers = som.find_installed_peers()
    for name in dataset_names:
        rng = np.random.default_rng(seed)
        rows = REAL_DATASETS[name].sample_rows(n_samples + _N_HELD_OUT_ROWS, rng)
        X, held_out = rows[:n_samples], rows[n_samples:]
        for side in side_lengths:
            size = f"{side}x{side}x{X.shape[1]} {name}"
            workload = som.Workload((side, side), X, seed, n_threads, device)
            yield som.create_default_fit_benchmark(workload, held_out, size, peers)
            workload = replace(workload, X=X[:_MAX_EQUAL_WORK_ROWS])
            yield from som.create_benchmarks(workload, size, peers)


def count_real_benchmarks(dataset_names: Sequence[str], side_lengths: Sequence[int]) -> int:
    """Return the number of benchmarks that `create_real_benchmarks` yields."""
    return _N_REAL_TASKS * len(dataset_names) * len(side_lengths)
