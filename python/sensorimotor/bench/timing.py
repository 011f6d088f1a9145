"""Wall-clock timing. Calls are interleaved so that CPU speed drift affects them equally."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from threadpoolctl import threadpool_limits

from sensorimotor.bench.metrics import MapErrors

# Name of the implementation that speedups refer to. All others are baselines.
SENSORIMOTOR = "sensorimotor"

# Repeat short calls for this long, to amortize the cache misses caused by the previous function.
_MIN_MEASUREMENT_S = 0.05

type NamedFunctions = Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Benchmark:
    """Several implementations of one task.

    Attributes
    ----------
    task : str
        Task label, such as "Batch fit".
    size : str
        Problem size label, such as "16x16x28".
    implementations : mapping of str to callable
        Functions without arguments, keyed by library name.
    scorer : callable, optional
        Computes the map errors from an implementation's return value.
    warm_up : bool
        Whether each implementation is first called without timing.
    """

    task: str
    size: str
    implementations: NamedFunctions
    scorer: Callable[[Any], MapErrors] | None = None
    warm_up: bool = True


@dataclass(frozen=True)
class BenchmarkResult:
    """Measurements of one `Benchmark`.

    Attributes
    ----------
    task, size : str
        The benchmark's labels.
    times_s : dict of str to list of float
        Seconds per call of each implementation, one value per round.
    errors : dict of str to MapErrors
        Map errors of each implementation. Empty if the benchmark has no scorer.
    """

    task: str
    size: str
    times_s: dict[str, list[float]]
    errors: dict[str, MapErrors]

    @property
    def baselines(self) -> list[str]:
        """Baseline names in ascending order of median time."""
        names = (name for name in self.times_s if name != SENSORIMOTOR)
        return sorted(names, key=lambda name: median(self.times_s[name]))

    def compute_speedups(self, baseline: str) -> list[float]:
        """Return the time of `baseline` divided by sensorimotor's, for each round."""
        pairs = zip(self.times_s[baseline], self.times_s[SENSORIMOTOR], strict=True)
        return [baseline_s / sensorimotor_s for baseline_s, sensorimotor_s in pairs]


def time_call(function: Callable[[], Any], min_duration_s: float = 0.0) -> float:
    """Return the mean seconds per call, calling at least once and for at least `min_duration_s`."""
    n_calls, start = 0, time.perf_counter()
    while (elapsed_s := time.perf_counter() - start) < min_duration_s or not n_calls:
        function()
        n_calls += 1
    return elapsed_s / n_calls


def time_interleaved(
    functions: NamedFunctions, n_rounds: int, n_threads: int = 1, warm_up: bool = True
) -> tuple[dict[str, list[float]], dict[str, Any]]:
    """Time each function once per round, after a warm-up call that excludes JIT compilation.

    Parameters
    ----------
    functions : mapping of str to callable
        Functions without arguments, called in mapping order.
    n_rounds : int
        Number of measurements per function.
    n_threads : int, default=1
        Thread limit for the BLAS and OpenMP libraries that are already loaded.
    warm_up : bool, default=True
        Whether to make the warm-up calls.

    Returns
    -------
    times_s : dict of str to list of float
        Seconds per call, one value per round.
    outputs : dict of str to object
        Return values of the last calls.
    """
    times_s: dict[str, list[float]] = {name: [] for name in functions}
    outputs: dict[str, Any] = {}

    def call_function(name: str) -> None:
        outputs[name] = functions[name]()

    with threadpool_limits(n_threads):
        for name in functions if warm_up else ():
            call_function(name)
        for _ in range(n_rounds):
            for name in functions:
                times_s[name].append(time_call(partial(call_function, name), _MIN_MEASUREMENT_S))
    return times_s, outputs


def run_benchmark(benchmark: Benchmark, n_rounds: int = 5, n_threads: int = 1) -> BenchmarkResult:
    """Time the implementations with `time_interleaved` and score their outputs."""
    times_s, outputs = time_interleaved(
        benchmark.implementations, n_rounds, n_threads, benchmark.warm_up
    )
    scorer = benchmark.scorer
    errors = {name: scorer(output) for name, output in outputs.items()} if scorer else {}
    return BenchmarkResult(benchmark.task, benchmark.size, times_s, errors)
