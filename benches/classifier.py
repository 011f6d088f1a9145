"""Compare `MergeSOMClassifier` and `MergeSOMRegressor` with aeon's MiniRocket, on one thread.

All use default hyperparameters. A directory holds NAME_TRAIN.ts and NAME_TEST.ts pairs, or NAME.npz
files with `X_train` (n_sequences, n_steps, n_channels), `y_train`, `X_test` and `y_test`. Without a
directory, the datasets are those bundled with aeon.

Usage: python benches/classifier.py [DIRECTORY ...] [--regression | --scaling | --hydra --ablation]
"""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import aeon.datasets
import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from aeon.regression.convolution_based import MiniRocketRegressor
from scipy.stats import gmean
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from sensorimotor import MergeSOMClassifier, MergeSOMRegressor
from sensorimotor.bench import SENSORIMOTOR

BASELINE = "MiniRocket"
FIRST_SEED = 11
N_INTERVAL_FEATURES = 2048
CLASSIFICATION_DATASETS = (
    "ACSF1",
    "ArrowHead",
    "BasicMotions",
    "GunPoint",
    "ItalyPowerDemand",
    "JapaneseVowels_eq",
    "OSULeaf",
    "PickupGestureWiimoteZ_eq",
)
REGRESSION_DATASETS = ("CardanoSentiment", "Covid3Month")
CASE_COUNTS = (100, 1_000, 3_000, 10_000, 50_000, 200_000)
# MiniRocket stores 40 kB of features per case, and a Gram matrix of all cases.
MAX_BASELINE_CASES = 3_000


def find_training_files(directories: list[Path], bundled: tuple[str, ...]) -> dict[str, Path]:
    """Return the path of each training split, sorted by dataset name."""
    root = Path(aeon.datasets.__file__).parent / "data"
    paths = [root / name.removesuffix("_eq") / f"{name}_TRAIN.ts" for name in bundled]
    if directories:
        patterns = "*_TRAIN.ts", "*.npz"
        paths = [path for item in directories for glob in patterns for path in item.rglob(glob)]
    return dict(sorted((path.stem.removesuffix("_TRAIN"), path) for path in paths))


def load_split(train_path: Path, split: str):
    """Return `X` in aeon's layout and `y`, of the split "train" or "test"."""
    if train_path.suffix == ".npz":
        with np.load(train_path) as data:
            return data[f"X_{split}"].transpose(0, 2, 1).astype(float, "C"), data[f"y_{split}"]
    path = train_path.with_name(train_path.name.replace("_TRAIN.ts", f"_{split.upper()}.ts"))
    return aeon.datasets.load_from_ts_file(str(path))


def convert_to_channels_last(X):
    """Transpose each sequence from aeon's (n_channels, n_steps) to (n_steps, n_channels)."""
    if isinstance(X, list):
        return [np.ascontiguousarray(sequence.T) for sequence in X]
    return np.ascontiguousarray(X.transpose(0, 2, 1))


def predict_with_aeon(model_type, X_train, y_train, X_test, seed: int):
    return model_type(random_state=seed, n_jobs=1).fit(X_train, y_train).predict(X_test)


def predict_with_sensorimotor(model_type, X_train, y_train, X_test, seed: int):
    model = model_type(random_state=seed, n_jobs=1).fit(convert_to_channels_last(X_train), y_train)
    return model.predict(convert_to_channels_last(X_test))


def predict_with_columns(columns: slice, X_train, y_train, X_test, seed: int):
    """Fit one ridge classifier to some columns of the classifier's features."""
    transformer = MergeSOMClassifier(random_state=seed, n_jobs=1)
    features = transformer.fit_transform(convert_to_channels_last(X_train), y_train)[:, columns]
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-1, 6, 15)))
    model.fit(features.astype(float), y_train)
    return model.predict(transformer.transform(convert_to_channels_last(X_test))[:, columns])


def choose_methods(arguments):
    model_type = MergeSOMRegressor if arguments.regression else MergeSOMClassifier
    baseline_type = MiniRocketRegressor if arguments.regression else MiniRocketClassifier
    methods = {
        SENSORIMOTOR: partial(predict_with_sensorimotor, model_type),
        BASELINE: partial(predict_with_aeon, baseline_type),
    }
    if arguments.hydra:
        methods["MultiRocket-Hydra"] = partial(predict_with_aeon, MultiRocketHydraClassifier)
    if arguments.ablation:
        methods["maps only"] = partial(predict_with_columns, slice(-N_INTERVAL_FEATURES))
        methods["intervals only"] = partial(predict_with_columns, slice(-N_INTERVAL_FEATURES, None))
    return methods


def iter_results(methods, metric, train_path: Path, n_seeds: int):
    """Yield the test score and the CPU time of `fit` plus `predict`, for each seed and method."""
    X_train, y_train = load_split(train_path, "train")
    X_test, y_test = load_split(train_path, "test")
    for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
        for method, fit_and_predict in methods.items():
            # aeon's models require sequences of equal length.
            if fit_and_predict.func is predict_with_aeon and isinstance(X_train, list):
                continue
            start_s = time.process_time()
            predictions = fit_and_predict(X_train, y_train, X_test, seed)
            time_s = time.process_time() - start_s
            score = metric(y_test, predictions)
            yield {"method": method, "seed": seed, "score": score, "time_s": time_s}


def print_summary(results: pd.DataFrame) -> None:
    """Compare the methods on the datasets that all of them support."""
    scores = results.pivot_table("score", ["dataset", "seed"], "method").dropna()
    times_s = results.pivot_table("time_s", "dataset", "method", "min").dropna()
    print(scores.mean().round(4).to_string())
    for method in scores.columns.drop(SENSORIMOTOR):
        leads = (scores[SENSORIMOTOR] - scores[method]).unstack()
        by_dataset, speedups = leads.mean(axis=1), times_s[method] / times_s[SENSORIMOTOR]
        print(
            f"Against {method}: {by_dataset.mean():+.4f} ± {by_dataset.sem():.4f} (SE over "
            f"datasets), ± {leads.mean().std():.4f} (std over seeds); higher on "
            f"{(by_dataset > 1e-9).sum()} and lower on {(by_dataset < -1e-9).sum()} of "
            f"{len(by_dataset)}; speedup {gmean(speedups):.1f} "
            f"({speedups.min():.1f}-{speedups.max():.1f})"
        )


def compare_methods(arguments) -> None:
    methods, tables = choose_methods(arguments), []
    metric = r2_score if arguments.regression else accuracy_score
    bundled = REGRESSION_DATASETS if arguments.regression else CLASSIFICATION_DATASETS
    print(f"Test {metric.__name__} (mean ± std over seeds) and minimum time:", ", ".join(methods))
    for dataset, path in find_training_files(arguments.directories, bundled).items():
        tables.append(pd.DataFrame(iter_results(methods, metric, path, arguments.seeds)))
        tables[-1]["dataset"] = dataset
        cells = (
            f"{rows.score.mean():.3f} ± {rows.score.std(ddof=0):.3f} {rows.time_s.min():7.3f} s  "
            for _, rows in tables[-1].groupby("method", sort=False)
        )
        print(f"{dataset:26}", *cells, flush=True)
    print_summary(pd.concat(tables))


def time_case_counts(model_type, max_count: int) -> None:
    """Print the CPU time of `fit` on noisy waves of 20 steps, and the process's peak memory."""
    rng = np.random.default_rng(0)
    for n_cases in (count for count in CASE_COUNTS if count <= max_count):
        y = rng.integers(2, size=n_cases)
        X = np.sin(np.arange(20) / (2 + y[:, None]) + rng.uniform(0, 7, (n_cases, 1)))
        X += rng.normal(0, 0.5, X.shape)
        model_type().fit(X[:20], y[:20])  # Compiles MiniRocket.
        start_s = time.process_time()
        model_type(random_state=FIRST_SEED, n_jobs=1).fit(X, y)
        time_s = time.process_time() - start_s
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{model_type.__name__} {n_cases:7} {time_s:6.2f} s, {peak_mb:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds")
    parser.add_argument("--hydra", action="store_true", help="add MultiRocket-Hydra, with PyTorch")
    parser.add_argument("--ablation", action="store_true", help="add each kind of feature alone")
    parser.add_argument("--regression", action="store_true", help="compare the regressors")
    parser.add_argument(
        "--scaling", nargs="?", type=int, const=max(CASE_COUNTS), help="time up to this many cases"
    )
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.scaling:
            time_case_counts(MergeSOMClassifier, arguments.scaling)
            time_case_counts(MiniRocketClassifier, min(arguments.scaling, MAX_BASELINE_CASES))
        else:
            compare_methods(arguments)


if __name__ == "__main__":
    main()
