"""Compare `SOMClassifier` and `SOMRegressor` with k-nearest neighbors (KNN), all at defaults.

Usage: python benches/tables/supervised_maps.py {targets,tables,partial,speed}
"""

import sys
import time
from functools import partial

import numpy as np
from labeled_data import load_keel
from sklearn import datasets
from sklearn.model_selection import ShuffleSplit, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.semi_supervised import LabelSpreading

from sensorimotor import SOMClassifier, SOMRegressor
from sensorimotor.bench.timing import time_interleaved

CLASSIFIERS = SOMClassifier(progress=False), KNeighborsClassifier()
REGRESSORS = SOMRegressor(progress=False), KNeighborsRegressor()
SEED = 1000


def compare_scores(name: str, data: tuple, models: tuple, n_splits: int) -> None:
    splits = ShuffleSplit(n_splits, test_size=0.25, random_state=SEED)
    ours, baseline = (cross_val_score(model, *data, cv=splits) for model in models)
    gains = ours - baseline
    print(
        f"{name:12} map {ours.mean():.3f}  KNN {baseline.mean():.3f}  "
        f"difference {gains.mean():+.3f} ± {gains.std():.3f}, worst {gains.min():+.3f}",
        flush=True,
    )


def compare_targets() -> None:
    compare_scores("digits", datasets.load_digits(return_X_y=True), CLASSIFIERS, 30)
    compare_scores(
        "moons", datasets.make_moons(2000, noise=0.3, random_state=SEED), CLASSIFIERS, 30
    )
    compare_scores("diabetes", datasets.load_diabetes(return_X_y=True), REGRESSORS, 30)


def compare_tables() -> None:
    for name in ("wdbc", "vowel", "segment", "spambase", "texture", "letter", "magic"):
        compare_scores(name, load_keel(name), CLASSIFIERS, 3)
    X, y = datasets.make_friedman3(5000, noise=0.1, random_state=SEED)
    compare_scores("friedman3", (X / X.std(axis=0), y), REGRESSORS, 3)


def compare_partial_labels(n_labels: int = 100) -> None:
    for name in ("wdbc", "segment", "texture", "optdigits"):
        scores = []
        for seed in range(SEED, SEED + 3):
            X, X_test, y, y_test = train_test_split(*load_keel(name), random_state=seed)
            y[n_labels:] = -1
            models = (
                SOMClassifier(unlabeled=-1, progress=False).fit(X, y),
                KNeighborsClassifier().fit(X[:n_labels], y[:n_labels]),
                LabelSpreading("knn").fit(X, y),
            )
            scores.append([model.score(X_test, y_test) for model in models])
        means = np.mean(scores, axis=0)
        print(f"{name:12} map {means[0]:.3f}  KNN {means[1]:.3f}  LabelSpreading {means[2]:.3f}")


def compare_speed(n_rows: int = 100_000) -> None:
    rng = np.random.default_rng(SEED)
    for name, n_queries in (("banana", 50_000), ("magic", 2000), ("optdigits", 2000)):
        # Jittered copies of real rows.
        X, y = load_keel(name)
        indices = rng.integers(len(X), size=n_rows + n_queries)
        X, y = rng.normal(X[indices], 0.1), y[indices]
        for model, baseline in (CLASSIFIERS, REGRESSORS):
            start_s = time.perf_counter()
            model.set_params(n_jobs=1).fit(X[:n_rows], y[:n_rows])
            fit_s = time.perf_counter() - start_s
            baseline.fit(X[:n_rows], y[:n_rows])
            calls = {"map": model.predict, "KNN": baseline.predict}
            calls = {key: partial(predict, X[n_rows:]) for key, predict in calls.items()}
            times_s, _ = time_interleaved(calls, 3, warm_up=False)
            ours, theirs = (1e6 * min(times_s[key]) / n_queries for key in calls)
            print(
                f"{type(model).__name__:14} {X.shape[1]:2} features: fit {fit_s:.1f} s, "
                f"predict {ours:.2f} µs per row, KNN {theirs:.2f}, speedup {theirs / ours:.0f}",
                flush=True,
            )


if __name__ == "__main__":
    {
        "targets": compare_targets,
        "tables": compare_tables,
        "partial": compare_partial_labels,
        "speed": compare_speed,
    }[sys.argv[1]]()
