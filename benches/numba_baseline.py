"""Benchmark `MergeSOM` against an optimized Numba implementation.

No maintained package implements a Merge SOM on a lattice, so speed targets refer to this baseline.
It has two codebook layouts, and each case is compared with the faster one.

Usage: python benches/numba_baseline.py [--data FILE.npz] [--cases INDEX ...] (requires numba)

The default data are synthetic trajectories. A file holds motion capture as `points_mm`, with the
`lengths` of its movements. Cases with more features or steps than it has are skipped.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from numba import njit

from sensorimotor import MergeSOM
from sensorimotor.bench import SENSORIMOTOR, time_interleaved
from sensorimotor.bench.datasets import make_trajectories

ALPHA, BETA = 0.4, 0.8
LEARNING_RATE = (0.3, 0.02)
FINAL_SIGMA = 0.7
MIN_STEP_SIZE = 1e-7
MIN_BMU_AGREEMENT = 0.98


class Case(NamedTuple):
    n_rows: int
    n_cols: int
    n_features: int
    n_sequences: int
    n_steps: int
    n_epochs: int


CASES = (
    Case(9, 13, 3, 100, 20, 20),
    Case(11, 14, 18, 100, 20, 20),
    Case(12, 12, 16, 30, 16, 100),  # F5 map of the mirror neuron paper
    Case(13, 17, 1, 4, 5_000, 5),
    Case(14, 19, 7, 150, 20, 20),
    Case(16, 16, 28, 120, 16, 30),  # STSp map of the mirror neuron paper
    Case(18, 15, 30, 150, 20, 20),
    Case(23, 21, 40, 200, 20, 10),
    Case(32, 32, 12, 200, 20, 10),
    Case(32, 32, 256, 50, 32, 3),
    Case(64, 64, 48, 100, 20, 4),
)

# A function of (n_sequences, n_steps, n_features) that returns float32 sequences of that shape.
type SequenceSource = Callable[[int, int, int], np.ndarray]


class MotionCapture:
    """Random windows of recorded movements, with standardized coordinates in a random order."""

    def __init__(self, path: Path, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        with np.load(path) as archive:
            points, self.lengths = archive["points_mm"], archive["lengths"]
        steps = self.rng.permutation(points.reshape(len(points), -1), axis=1)
        steps = steps[:, steps.std(axis=0) > 0]
        self.steps = ((steps - steps.mean(axis=0)) / steps.std(axis=0)).astype(np.float32)

    def supports_case(self, case: Case) -> bool:
        return case.n_features <= self.steps.shape[1] and case.n_steps <= self.lengths.max()

    def sample_windows(self, n_sequences: int, n_steps: int, n_features: int) -> np.ndarray:
        movement_ends = np.repeat(self.lengths.cumsum(), self.lengths)
        valid_starts = np.flatnonzero(np.arange(len(self.steps)) + n_steps <= movement_ends)
        starts = self.rng.choice(valid_starts, size=(n_sequences, 1))
        return np.ascontiguousarray(self.steps[starts + np.arange(n_steps), :n_features])


@njit(fastmath=True, inline="always")
def fill_step_size_table(table, rate, sigma):
    """Set `table[row, col]` to the step size of a unit at that lattice offset from the BMU."""
    for row in range(table.shape[0]):
        for col in range(table.shape[1]):
            step_size = rate * np.exp(-(row * row + col * col) / sigma**2)
            table[row, col] = step_size if step_size > MIN_STEP_SIZE else 0


@njit(fastmath=True)
def run_unit_major(weights, context_weights, n_rows, n_cols, X, rates, sigmas, bmus):
    """Train a Merge SOM in place, with one contiguous weight vector per unit.

    Parameters
    ----------
    weights, context_weights : ndarray of shape (n_units, n_features), dtype float32
        Codebook, updated in place.
    n_rows, n_cols : int
        Lattice shape.
    X : ndarray of shape (n_sequences, n_steps, n_features), dtype float32
        Input sequences.
    rates, sigmas : ndarray of shape (n_epochs,)
        Learning rate and neighborhood radius of each epoch. A rate of 0 skips the update.
    bmus : ndarray of shape (n_sequences, n_steps)
        Output buffer for the BMU indices of the last epoch.
    """
    alpha, beta, one = np.float32(ALPHA), np.float32(BETA), np.float32(1)
    context = np.zeros(weights.shape[1], np.float32)
    table = np.empty((n_rows, n_cols), np.float32)
    bmu = 0
    for epoch in range(len(rates)):
        fill_step_size_table(table, rates[epoch], sigmas[epoch])
        for sequence in range(X.shape[0]):
            for t in range(X.shape[1]):
                x = X[sequence, t]
                for k in range(len(context)):
                    context[k] = (
                        (one - beta) * weights[bmu, k] + beta * context_weights[bmu, k] if t else 0
                    )
                min_distance = np.float32(3e38)
                for unit in range(len(weights)):
                    input_distance, context_distance = np.float32(0), np.float32(0)
                    for k in range(len(context)):
                        dx, dc = x[k] - weights[unit, k], context[k] - context_weights[unit, k]
                        input_distance += dx * dx
                        context_distance += dc * dc
                    distance = (one - alpha) * input_distance + alpha * context_distance
                    if distance < min_distance:
                        min_distance, bmu = distance, unit
                bmus[sequence, t] = bmu
                if rates[epoch] == 0:
                    continue
                bmu_row, bmu_col = bmu // n_cols, bmu % n_cols
                for row in range(n_rows):
                    for col in range(n_cols):
                        step_size = table[abs(row - bmu_row), abs(col - bmu_col)]
                        if step_size > 0:
                            unit = row * n_cols + col
                            for k in range(len(context)):
                                weights[unit, k] += step_size * (x[k] - weights[unit, k])
                                context_weights[unit, k] += step_size * (
                                    context[k] - context_weights[unit, k]
                                )


@njit(fastmath=True)
def run_feature_major(weights, context_weights, n_rows, n_cols, X, rates, sigmas, bmus):
    """Same as `run_unit_major`, for a codebook of shape (n_features, n_units)."""
    alpha, beta, one = np.float32(ALPHA), np.float32(BETA), np.float32(1)
    context = np.zeros(weights.shape[0], np.float32)
    table = np.empty((n_rows, n_cols), np.float32)
    distances = np.empty(n_rows * n_cols, np.float32)
    step_sizes = np.empty(n_rows * n_cols, np.float32)
    bmu = 0
    for epoch in range(len(rates)):
        fill_step_size_table(table, rates[epoch], sigmas[epoch])
        for sequence in range(X.shape[0]):
            for t in range(X.shape[1]):
                for k in range(len(context)):
                    context[k] = (
                        (one - beta) * weights[k, bmu] + beta * context_weights[k, bmu] if t else 0
                    )
                distances[:] = 0
                for k in range(len(context)):
                    x_k, context_k = X[sequence, t, k], context[k]
                    w_k, c_k = weights[k], context_weights[k]
                    for unit in range(len(distances)):
                        dx, dc = x_k - w_k[unit], context_k - c_k[unit]
                        distances[unit] += (one - alpha) * dx * dx + alpha * dc * dc
                bmu = np.argmin(distances)
                bmus[sequence, t] = bmu
                if rates[epoch] == 0:
                    continue
                bmu_row, bmu_col = bmu // n_cols, bmu % n_cols
                for row in range(n_rows):
                    for col in range(n_cols):
                        step_sizes[row * n_cols + col] = table[
                            abs(row - bmu_row), abs(col - bmu_col)
                        ]
                for k in range(len(context)):
                    x_k, context_k = X[sequence, t, k], context[k]
                    w_k, c_k = weights[k], context_weights[k]
                    for unit in range(len(step_sizes)):
                        w_k[unit] += step_sizes[unit] * (x_k - w_k[unit])
                    for unit in range(len(step_sizes)):
                        c_k[unit] += step_sizes[unit] * (context_k - c_k[unit])


def compare_with_numba(
    function: Callable[[], object],
    case: Case,
    codebook: tuple[np.ndarray, np.ndarray],
    X: np.ndarray,
    schedule: tuple[np.ndarray, np.ndarray],
) -> tuple[float, np.ndarray]:
    """Return the speedup of `function` over the faster layout, and the baseline's BMUs.

    `codebook` is (weights, context_weights) and `schedule` is (rates, sigmas), as described in
    `run_unit_major`. The speedup is a ratio of minimum times over three rounds.
    """
    weights, context_weights = codebook
    bmus = np.empty(X.shape[:2], np.int64)
    args = (case.n_rows, case.n_cols, X, *schedule, bmus)
    implementations = {
        SENSORIMOTOR: function,
        "unit-major": lambda: run_unit_major(weights.copy(), context_weights.copy(), *args),
        "feature-major": lambda: run_feature_major(
            weights.T.copy(), context_weights.T.copy(), *args
        ),
    }
    times_s, _ = time_interleaved(implementations, n_rounds=3)
    baseline_s = min(times_s["unit-major"] + times_s["feature-major"])
    return baseline_s / min(times_s[SENSORIMOTOR]), bmus


def measure_speedups(
    case: Case, sample_sequences: SequenceSource, seed: int
) -> tuple[float, float]:
    """Return the single-threaded speedups of `fit` and `predict` over the baseline."""
    X_train = sample_sequences(case.n_sequences, case.n_steps, case.n_features)
    samples = X_train.reshape(-1, case.n_features)
    rng = np.random.default_rng(seed)
    initial_weights = samples[rng.integers(len(samples), size=case.n_rows * case.n_cols)]
    sigma = (max(case.n_rows, case.n_cols) / 2, FINAL_SIGMA)
    model = MergeSOM(
        shape=(case.n_rows, case.n_cols),
        alpha=ALPHA,
        beta=BETA,
        initial_context="zero",
        epochs=case.n_epochs,
        learning_rate=LEARNING_RATE,
        sigma=sigma,
        schedule="linear",
        init=initial_weights,
        shuffle=False,
        n_jobs=1,
    )
    codebook = initial_weights, np.zeros_like(initial_weights)
    schedule = np.linspace(*LEARNING_RATE, case.n_epochs), np.linspace(*sigma, case.n_epochs)
    fit = partial(model.fit, X_train)
    fit_speedup, _ = compare_with_numba(fit, case, codebook, X_train, schedule)

    n_test_sequences = case.n_sequences * min(case.n_epochs, 20)
    X_test = sample_sequences(n_test_sequences, case.n_steps, case.n_features)
    codebook = np.array(model.weights_), np.array(model.context_weights_)
    schedule = np.zeros(1), np.ones(1)
    predict = partial(model.predict, X_test)
    predict_speedup, expected_bmus = compare_with_numba(predict, case, codebook, X_test, schedule)

    agreement = np.mean(np.asarray(predict()) == expected_bmus)
    if agreement < MIN_BMU_AGREEMENT:
        raise AssertionError(
            f"{case}: {agreement:.1%} of BMUs match the baseline, "
            f"expected at least {MIN_BMU_AGREEMENT:.0%}"
        )
    return fit_speedup, predict_speedup


def print_row(label: str, fit_speedup: float, predict_speedup: float) -> None:
    print(f"{label:22} fit {fit_speedup:5.1f}x   predict {predict_speedup:5.1f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cases", type=int, nargs="+", choices=range(len(CASES)))
    parser.add_argument("--seed", type=int, default=0)
    arguments, speedups = parser.parse_args(), []
    cases = [CASES[index] for index in arguments.cases or range(len(CASES))]
    sample_sequences = partial(make_trajectories, seed=arguments.seed)
    if arguments.data:
        recordings = MotionCapture(arguments.data, arguments.seed)
        cases = list(filter(recordings.supports_case, cases))
        sample_sequences = recordings.sample_windows
    if not cases:
        parser.error(f"{arguments.data} has too few features or steps for every selected case")
    for case in cases:
        speedups.append(measure_speedups(case, sample_sequences, arguments.seed))
        print_row(f"{case.n_rows}x{case.n_cols}, {case.n_features} features", *speedups[-1])
    print_row("geometric mean", *map(geometric_mean, zip(*speedups, strict=True)))


if __name__ == "__main__":
    main()
