"""Benchmark `SOM` against peer libraries on real data, on one thread and in float32.

Usage: python benches/real_data.py {fit,predict,epochs} [--rounds N] [--data NAME_OR_PATH ...]

`fit` compares default fits, and requires fastersom. `epochs` compares equal numbers of epochs.
`--data` takes names of packaged datasets and paths of 2-D .npy files. A file is repeated if it has
too few rows, in which case the held-out errors of `fit` are training errors. `--features N ...`
repeats the comparison on N random columns of each dataset.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from sensorimotor.bench import SENSORIMOTOR, Benchmark, BenchmarkResult, run_benchmark, som
from sensorimotor.bench.real_data import REAL_DATASETS, find_installed_datasets
from sensorimotor.bench.report import format_median_range

SEED = 11
N_FIT_ROWS, N_HELD_OUT_ROWS, N_QUERY_ROWS, N_EPOCH_ROWS = 200_000, 5_000, 20_000, 10_000
# Multiples of fastersom's last sigma to try if the default fit misses its errors.
SIGMA_FACTORS = (1.0, 0.8, 0.6)
MAX_QE_RATIO, MAX_TE_EXCESS = 1.02, 0.03

type Speedups = Iterator[tuple[str, float]]


def load_rows(source: str, n_rows: int) -> np.ndarray:
    """Return float32 rows of a packaged dataset or a .npy file."""
    rng = np.random.default_rng(SEED)
    if source in REAL_DATASETS:
        return REAL_DATASETS[source].sample_rows(n_rows, rng)
    rows = np.load(source, mmap_mode="r")
    return rows[np.resize(rng.permutation(len(rows)), n_rows)].astype(np.float32)


def iter_datasets(
    sources: list[str], n_rows: int, feature_counts: list[int]
) -> Iterator[tuple[str, np.ndarray]]:
    for source in sources or find_installed_datasets():
        rows = load_rows(source, n_rows)
        columns = np.random.default_rng(SEED).permutation(rows.shape[1])
        for n_features in feature_counts or [rows.shape[1]]:
            yield Path(source).stem, rows.take(np.sort(columns[:n_features]), axis=1)


def compute_fastersom_last_sigma(side: int) -> float:
    """Return the width of fastersom's last epoch, in the convention `exp(-d² / sigma²)`."""
    first = side / 2
    decay = min(0.1 * first, 1) / first
    return math.sqrt(2) * first * decay ** (1 - 1 / som.BATCH_EPOCHS)


def format_errors(result: BenchmarkResult, name: str, baseline: str) -> str:
    (qe, te), (baseline_qe, baseline_te) = result.errors[name], result.errors[baseline]
    return f"QE {qe / baseline_qe - 1:+.1%}, TE {te - baseline_te:+.3f}"


def has_matching_errors(result: BenchmarkResult, name: str, baseline: str) -> bool:
    (qe, te), (baseline_qe, baseline_te) = result.errors[name], result.errors[baseline]
    return qe <= MAX_QE_RATIO * baseline_qe and te <= baseline_te + MAX_TE_EXCESS


def compare_fits(rows: np.ndarray, n_rounds: int) -> Speedups:
    X, held_out = rows[:N_FIT_ROWS], rows[N_FIT_ROWS:]
    # The larger map would take fastersom minutes with many features.
    for side in (20, 40) if X.shape[1] < 100 else (20,):
        workload = som.Workload((side, side), X, SEED, n_threads=1)
        benchmark = som.create_default_fit_benchmark(workload, held_out, "", ["fastersom"])
        fits = {"default": benchmark.implementations[SENSORIMOTOR]}
        for factor in SIGMA_FACTORS:
            sigma = None, round(factor * compute_fastersom_last_sigma(side), 2)
            variant = som.create_default_fit_benchmark(workload, held_out, "", [], sigma=sigma)
            fits[f"sigma={sigma}"] = variant.implementations[SENSORIMOTOR]
        baselines = {n: f for n, f in benchmark.implementations.items() if n != SENSORIMOTOR}
        result = run_benchmark(replace(benchmark, implementations=baselines | fits), n_rounds)
        times_s = {name: median(times_s) for name, times_s in result.times_s.items()}
        for baseline in baselines:
            matching = [name for name in fits if has_matching_errors(result, name, baseline)]
            for kind, name in ("default", "default"), ("matched", next(iter(matching), None)):
                if name is None:
                    errors = [format_errors(result, name, baseline) for name in fits]
                    print(f"  {side}x{side}, no sigma matches {baseline}: {errors}")
                    continue
                speedup = times_s[baseline] / times_s[name]
                print(
                    f"  {side}x{side}, {kind} ({name}) against {baseline}: {times_s[name]:.3f} s, "
                    f"{speedup:.1f}x, {format_errors(result, name, baseline)}"
                )
                yield f"{kind} against {baseline}", speedup


def report_speedup(result: BenchmarkResult) -> tuple[str, float]:
    """Print the speedup over the fastest baseline, and return the task and its median."""
    baseline = result.baselines[0]
    speedups = result.compute_speedups(baseline)
    errors = format_errors(result, SENSORIMOTOR, baseline) if result.errors else ""
    time_ms = 1e3 * median(result.times_s[SENSORIMOTOR])
    label = f"{result.size}, {result.task} against {baseline}"
    print(f"  {label}: {time_ms:.1f} ms, {format_median_range(speedups)} {errors}")
    return result.task, median(speedups)


def compare_predictions(X: np.ndarray, n_rounds: int) -> Speedups:
    peers = [peer for peer in som.find_installed_peers() if peer in ("faiss", "fastersom")]
    for side in (14, 20, 30):
        predictors = som.create_predictors(som.Workload((side, side), X, SEED, 1), peers)
        benchmark = Benchmark("Predict", f"{side}x{side}", predictors)
        yield report_speedup(run_benchmark(benchmark, n_rounds))


def compare_epochs(X: np.ndarray, n_rounds: int) -> Speedups:
    peers = [peer for peer in som.find_installed_peers() if peer in ("numbasom", "fastersom")]
    for benchmark in som.create_benchmarks(som.Workload((18, 18), X, SEED, 1), "18x18", peers):
        if benchmark.scorer and len(benchmark.implementations) > 1:
            yield report_speedup(run_benchmark(benchmark, n_rounds))


COMPARISONS = {
    "fit": (compare_fits, N_FIT_ROWS + N_HELD_OUT_ROWS),
    "predict": (compare_predictions, N_QUERY_ROWS),
    "epochs": (compare_epochs, N_EPOCH_ROWS),
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", choices=COMPARISONS, nargs="?", default="predict")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--data", nargs="+", default=[])
    parser.add_argument("--features", type=int, nargs="+", default=[])
    arguments = parser.parse_args()
    if arguments.task == "fit" and "fastersom" not in som.find_installed_peers():
        parser.error("fit requires fastersom: pip install --group bench-torch")
    compare, n_rows = COMPARISONS[arguments.task]
    speedups = defaultdict(list)
    for name, rows in iter_datasets(arguments.data, n_rows, arguments.features):
        print(f"{name}, {rows.shape[1]} features", flush=True)
        for label, speedup in compare(rows, arguments.rounds):
            speedups[label].append(speedup)
    for label, values in speedups.items():
        summary = f"{geometric_mean(values):.1f} ({min(values):.1f}-{max(values):.1f})"
        print(f"{label}: geometric mean {summary} over {len(values)} cases")


if __name__ == "__main__":
    main()
