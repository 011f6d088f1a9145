"""Tests for interleaved timing and speedup computation."""

from dataclasses import replace
from functools import partial

import pytest

from sensorimotor.bench import SENSORIMOTOR, Benchmark, BenchmarkResult, run_benchmark, timing

RESULT = BenchmarkResult("task", "size", {SENSORIMOTOR: [1, 2], "slow": [9, 9], "fast": [3, 4]}, {})


@pytest.fixture
def call_log():
    return []


@pytest.fixture
def logging_benchmark(call_log, monkeypatch):
    """A benchmark that is called once per measurement and appends each call to `call_log`."""
    monkeypatch.setattr(timing, "_MIN_MEASUREMENT_S", 0)
    implementations = {name: partial(call_log.append, name) for name in (SENSORIMOTOR, "baseline")}
    return Benchmark("task", "size", implementations)


def test_run_benchmark_interleaves_calls(logging_benchmark, call_log):
    run_benchmark(logging_benchmark, n_rounds=2)
    assert call_log == [SENSORIMOTOR, "baseline"] * 3


def test_run_benchmark_excludes_warm_up(logging_benchmark):
    result = run_benchmark(logging_benchmark, n_rounds=2)
    assert [len(times_s) for times_s in result.times_s.values()] == [2, 2]


def test_run_benchmark_without_warm_up(logging_benchmark, call_log):
    run_benchmark(replace(logging_benchmark, warm_up=False), n_rounds=2)
    assert call_log == [SENSORIMOTOR, "baseline"] * 2


def test_baselines_sorted_by_time():
    assert RESULT.baselines == ["fast", "slow"]


def test_compute_speedups_per_round():
    assert RESULT.compute_speedups("fast") == [3, 2]
