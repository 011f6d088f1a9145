"""Benchmarks of the map estimators against other libraries, interleaved in one process."""

from sensorimotor.bench.suite import create_default_benchmarks, create_real_benchmarks
from sensorimotor.bench.timing import (
    SENSORIMOTOR,
    Benchmark,
    BenchmarkResult,
    run_benchmark,
    time_call,
    time_interleaved,
)

__all__ = [
    "SENSORIMOTOR",
    "Benchmark",
    "BenchmarkResult",
    "create_default_benchmarks",
    "create_real_benchmarks",
    "run_benchmark",
    "time_call",
    "time_interleaved",
]
