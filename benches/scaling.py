"""Measure how time and peak memory scale with samples, units, features and threads.

Usage: python benches/scaling.py [threads] [features] [sizes] (requires Linux, for /proc/self)
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from copy import copy
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensorimotor import SOM
from sensorimotor._utils.parallel import get_cpu_count
from sensorimotor.bench import time_call, time_interleaved
from sensorimotor.bench.datasets import make_table
from sensorimotor.bench.real_data import sample_patches
from sensorimotor.bench.report import format_median_range

N_FEATURES = 32
INFERENCE_METHODS = ("predict", "quantization_error", "topographic_error")
OPERATIONS = ("batch", "online", *INFERENCE_METHODS)


class ProblemSize(NamedTuple):
    shape: tuple[int, int]
    n_samples: int


def read_memory_mb(field: str) -> float:
    """Return `field` of /proc/self/status, such as "VmRSS", in megabytes."""
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def measure_time_and_memory(operation: str, size: ProblemSize) -> tuple[float, float]:
    """Run one of `OPERATIONS` three times on one thread.

    Returns
    -------
    time_s : float
        Minimum time of a call.
    memory_mb : float
        Increase in peak resident memory, excluding the input and output arrays.
    """
    X = make_table("trajectories", size.n_samples, N_FEATURES, seed=11)
    method, epochs = ("online", 1) if operation == "online" else ("batch", 5)
    som = SOM(size.shape, method=method, epochs=epochs, n_jobs=1, random_state=0)
    function = (
        getattr(som.fit(X[:20_000]), operation) if operation in INFERENCE_METHODS else som.fit
    )
    output_mb = 0.0

    def run_operation() -> None:
        nonlocal output_mb
        output_mb = getattr(function(X), "nbytes", 0) / 1e6

    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM, the peak resident set size.
    initial_mb = read_memory_mb("VmRSS")
    time_s = min(time_call(run_operation) for _ in range(3))
    return time_s, max(read_memory_mb("VmHWM") - initial_mb - output_mb, 0)


def print_size_scaling(small: ProblemSize, large: ProblemSize) -> None:
    for operation in OPERATIONS:
        # One process per measurement, so that the allocator cannot reuse freed memory.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            small_s, small_mb = pool.submit(measure_time_and_memory, operation, small).result()
            large_s, large_mb = pool.submit(measure_time_and_memory, operation, large).result()
        times = f"{small_s:.3f} to {large_s:.3f} s ({large_s / small_s:.1f}x)"
        print(f"  {operation:20}{times:30}{small_mb:.0f} to {large_mb:.0f} MB", flush=True)


def run_concurrent_calls(som: SOM, method: str, X: np.ndarray, n_calls: int) -> None:
    """Run independent calls, whose throughput is the upper bound for as many threads."""
    with ThreadPoolExecutor(n_calls) as pool:
        list(pool.map(lambda _: getattr(copy(som), method)(X), range(n_calls)))


def print_thread_scaling(shape: tuple[int, int], X: np.ndarray) -> None:
    """Print the speedup of all cores over one, and assert that their results are identical."""
    n_threads = get_cpu_count()
    parallel_som = SOM(shape, n_jobs=n_threads, random_state=0, progress=False)
    serial_som = SOM(shape, n_jobs=1, random_state=0, progress=False)
    label = f"{shape[0]}x{shape[1]}, {X.shape}, {n_threads} threads"
    for method in ("fit", "predict"):
        calls = {
            "parallel": partial(getattr(parallel_som, method), X),
            "serial": partial(getattr(serial_som, method), X),
            "concurrent": partial(run_concurrent_calls, serial_som, method, X, n_threads),
        }
        times_s, _ = time_interleaved(calls, n_rounds=3)
        serial_s = np.array(times_s["serial"])
        speedup = format_median_range(serial_s / times_s["parallel"])
        upper_bound = format_median_range(n_threads * serial_s / times_s["concurrent"])
        print(f"  {method:8}{label}: {speedup}; upper bound {upper_bound}", flush=True)
    np.testing.assert_array_equal(parallel_som.weights_, serial_som.weights_)
    np.testing.assert_array_equal(parallel_som.labels_, serial_som.labels_)


def print_feature_scaling(n_samples: int, n_features: int) -> None:
    """Print how much longer a default fit takes on ten times `n_features`."""
    X = make_table("trajectories", n_samples, 10 * n_features, seed=11)
    som = SOM((10, 10), n_jobs=1, random_state=0, progress=False)
    calls = {"few": partial(som.fit, X[:, :n_features].copy()), "many": partial(som.fit, X)}
    times_s, _ = time_interleaved(calls, n_rounds=3)
    ratio = format_median_range(np.divide(times_s["many"], times_s["few"]))
    print(f"  {n_samples} samples, {n_features} to {10 * n_features} features: {ratio}", flush=True)


def print_size_scalings() -> None:
    print("200,000 to 2 million samples, 50x50 units")
    print_size_scaling(ProblemSize((50, 50), 200_000), ProblemSize((50, 50), 2_000_000))
    print("25x20 to 100x50 units, 100,000 samples")
    print_size_scaling(ProblemSize((25, 20), 100_000), ProblemSize((100, 50), 100_000))


def main(parts: list[str]) -> None:
    if "threads" in parts:
        print("Speedup of all cores over one on image patches, with bitwise identical results")
        rng = np.random.default_rng(11)
        for n_samples, patch_side in (2_000_000, 3), (500_000, 8):
            print_thread_scaling((30, 30), sample_patches(n_samples, rng, patch_side))
    if "features" in parts:
        print("Time ratio of ten times the features, 10x10 units")
        print_feature_scaling(1000, 2000)
        print_feature_scaling(20_000, 100)
    if "sizes" in parts:
        print_size_scalings()


if __name__ == "__main__":
    main(sys.argv[1:] or ["threads", "features", "sizes"])
