"""Benchmark `SOM` against peer libraries on more sizes and datasets than `sensorimotor bench`.

Also times the per-step Merge SOM loops against NumPy.

Usage: python benches/som_libraries.py [SEED]
"""

import sys
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits

from sensorimotor.bench import merge_som, report, run_benchmark, som
from sensorimotor.bench.datasets import make_table, make_trajectories
from sensorimotor.cli._output import print_table

N_SAMPLES = 20_000
DEFAULT_SEED = 11
# (lattice shape, n_features). The odd shapes leave padding lanes in the SIMD tiles.
SIZES = (((16, 16), 28), ((19, 23), 7), ((27, 27), 100), ((40, 40), 32), ((48, 48), 12))


def generate_datasets(seed: int) -> Iterator[tuple[str, tuple[int, int], np.ndarray]]:
    """Yield (label suffix, lattice shape, X) for each case."""
    for shape, n_features in SIZES:
        yield "", shape, make_table("trajectories", N_SAMPLES, n_features, seed)
    yield " digits", (20, 20), load_digits().data / 16
    for shape, n_features in (SIZES[0], SIZES[3]):
        yield " noise", shape, make_table("noise", N_SAMPLES, n_features, seed)


def main(seed: int) -> None:
    # MiniSom is never the fastest baseline and would dominate the run time.
    peers = [peer for peer in som.find_installed_peers() if peer != "MiniSom"]
    benchmarks = []
    for suffix, shape, X in generate_datasets(seed):
        size = f"{shape[0]}x{shape[1]}x{X.shape[1]}{suffix}"
        benchmarks += som.create_benchmarks(som.Workload(shape, X, seed, n_threads=1), size, peers)
    sequences = make_trajectories(250, 16, 28, seed)
    for dtype in ("float32", "float64"):
        size = f"16x16x28 {dtype}"
        benchmarks += merge_som.create_benchmarks((16, 16), sequences.astype(dtype), size)
    benchmarks.sort(key=lambda benchmark: benchmark.task)
    results = [run_benchmark(benchmark, n_rounds=3) for benchmark in benchmarks]
    print_table(report.build_table(results))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else DEFAULT_SEED)
