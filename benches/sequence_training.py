"""Time the default `MergeSOM.fit` against the Numba baseline at 200 steps per unit.

Both run on one thread in float32. Held-out errors are compared with those of the online rule.

Usage: python benches/sequence_training.py [--sides 24 48] FILE.npz ... (requires numba)

A file holds `X_train` and `X_test` of shape (n_sequences, n_steps, n_features), or motion capture
as `points_mm`, with the `lengths` and the `subject` of each movement.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from numba_baseline import FINAL_SIGMA, LEARNING_RATE, run_feature_major, run_unit_major
from threadpoolctl import threadpool_limits

from sensorimotor import MergeSOM
from sensorimotor.bench import SENSORIMOTOR, time_interleaved

# The baseline takes equal-length sequences, and changes its schedule once per epoch.
BASELINE_SEQUENCE_LENGTH, BASELINE_EPOCHS, STEPS_PER_UNIT = 20, 20, 200


def load_split(path: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the standardized training and test sequences."""
    with np.load(path) as archive:
        if "X_train" in archive:
            train, test = list(archive["X_train"]), list(archive["X_test"])
        else:
            points, subjects = archive["points_mm"], archive["subject"]
            movements = np.split(points.reshape(len(points), -1), archive["lengths"].cumsum()[:-1])
            is_train = subjects <= np.median(np.unique(subjects))
            train = [movements[index] for index in np.flatnonzero(is_train)]
            test = [movements[index] for index in np.flatnonzero(~is_train)]
    steps = np.concatenate(train, dtype=float)
    mean, std = steps.mean(axis=0), steps.std(axis=0) + 1e-9
    train, test = ([((x - mean) / std).astype(np.float32) for x in part] for part in (train, test))
    return train, test


def time_fits(model: MergeSOM, train: list[np.ndarray], side: int) -> tuple[float, float]:
    """Return the minimum seconds of `model.fit`, and of the baseline's faster layout."""
    steps, rng = np.concatenate(train), np.random.default_rng(0)
    n_sequences = STEPS_PER_UNIT * side**2 // (BASELINE_SEQUENCE_LENGTH * BASELINE_EPOCHS)
    starts = rng.integers(len(steps) - BASELINE_SEQUENCE_LENGTH, size=(n_sequences, 1))
    X = steps[starts + np.arange(BASELINE_SEQUENCE_LENGTH)]
    weights = steps[rng.integers(len(steps), size=side**2)]
    rates = np.linspace(*LEARNING_RATE, BASELINE_EPOCHS)
    sigmas = np.linspace(side / 2, FINAL_SIGMA, BASELINE_EPOCHS)
    args = (side, side, X, rates, sigmas, np.empty(X.shape[:2], np.int64))
    implementations = {
        SENSORIMOTOR: partial(model.fit, train),
        "unit-major": lambda: run_unit_major(weights.copy(), weights.copy(), *args),
        "feature-major": lambda: run_feature_major(weights.T.copy(), weights.T.copy(), *args),
    }
    times_s, _ = time_interleaved(implementations, n_rounds=2)
    return min(times_s[SENSORIMOTOR]), min(times_s["unit-major"] + times_s["feature-major"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--sides", type=int, nargs="+", default=[24, 48])
    arguments, speedups = parser.parse_args(), []
    for path in arguments.paths:
        train, test = load_split(path)
        for side in arguments.sides:
            create_map = partial(MergeSOM, (side, side), progress=False, random_state=0, n_jobs=1)
            model, online = create_map(), create_map(method="online").fit(train)
            time_s, baseline_s = time_fits(model, train, side)
            speedups.append(baseline_s / time_s)
            error_ratio = model.quantization_error(test) / online.quantization_error(test)
            print(
                f"{path.stem:20} {side}x{side} x {model.n_features_in_:<3} {1e3 * time_s:6.0f} ms "
                f"{speedups[-1]:5.1f}x   "
                f"QE ratio {error_ratio:.2f}   "
                f"TE {model.topographic_error(test):.2f}, "
                f"online {online.topographic_error(test):.2f}",
                flush=True,
            )
    print(f"geometric mean {geometric_mean(speedups):.1f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
