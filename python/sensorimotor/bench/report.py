"""Formatting of benchmark results as a table, a JSON document and a bar chart."""

import os
import platform
from collections.abc import Sequence
from importlib.metadata import packages_distributions, version
from statistics import median
from typing import TYPE_CHECKING, Any

from sensorimotor.bench.som import PEER_MODULES, find_installed_peers
from sensorimotor.bench.timing import SENSORIMOTOR, BenchmarkResult
from sensorimotor.reports import Table, palette

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def format_median_range(values: Sequence[float]) -> str:
    """Format `values` as "median (min-max)"."""
    return f"{median(values):.1f} ({min(values):.1f}-{max(values):.1f})"


def build_table(results: Sequence[BenchmarkResult]) -> Table:
    """Build a table with one row per benchmark and implementation."""
    rows = []
    for result in results:
        for name in [SENSORIMOTOR, *result.baselines]:
            if name == SENSORIMOTOR:
                task, size, speedup = result.task, result.size, ""
            else:
                task, size, speedup = "", "", format_median_range(result.compute_speedups(name))
            time_ms = f"{1e3 * median(result.times_s[name]):.4g}"
            errors = [f"{error:.3f}" for error in result.errors.get(name, ())] or ["", ""]
            rows.append((task, size, name, time_ms, speedup, *errors))
    columns = ("Task", "Map", "Library", "ms", "Speedup", "QE", "TE")
    return Table("Median time, speedup of sensorimotor (min-max) and map errors", columns, rows)


def serialize_results(results: Sequence[BenchmarkResult]) -> dict[str, Any]:
    """Return the platform, package versions and measurements as stored in results.json."""
    versions = {package: version(package) for package in ("sensorimotor", "numpy", "scikit-learn")}
    if modules := [PEER_MODULES[peer] for peer in find_installed_peers()]:
        distributions = packages_distributions()  # The module faiss comes from faiss-cpu.
        versions |= {module: version(distributions.get(module, [module])[0]) for module in modules}
    return {
        "machine": {"platform": platform.platform(), "cores": os.cpu_count()},
        "versions": {"python": platform.python_version(), **versions},
        "races": [_serialize_result(result) for result in results],
    }


def _serialize_result(result: BenchmarkResult) -> dict[str, Any]:
    return {
        "work": result.task,
        "size": result.size,
        "seconds": result.times_s,
        "ratios": {name: result.compute_speedups(name) for name in result.baselines},
        "quality": {
            name: {
                "quantization_error": errors.quantization_error,
                "topographic_error": errors.topographic_error,
            }
            for name, errors in result.errors.items()
        },
    }


def plot_speedups(results: Sequence[BenchmarkResult]) -> Figure:
    """Plot the speedup over the fastest baseline, skipping results that have no baseline."""
    from matplotlib.figure import Figure

    results = [result for result in results if result.baselines]
    figure = Figure(figsize=(8, 0.8 + 0.35 * len(results)), layout="constrained")
    axes = figure.subplots()
    for row, result in enumerate(results):
        baseline = result.baselines[0]
        speedups = result.compute_speedups(baseline)
        median_speedup = median(speedups)
        error_bar = [[median_speedup - min(speedups)], [max(speedups) - median_speedup]]
        axes.barh(row, median_speedup, xerr=error_bar, color=palette.SKY)
        axes.text(max(speedups), row, f"  {median_speedup:.1f}x {baseline}", va="center")
    axes.axvline(1, color=palette.GREY)
    axes.set_yticks(range(len(results)), [f"{result.task}, {result.size}" for result in results])
    axes.invert_yaxis()
    axes.margins(x=0.35)
    axes.set_xlabel("Speedup over the fastest baseline: median and range")
    return figure
