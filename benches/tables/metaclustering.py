"""Compare the default of `cluster_units` with other clusterers, by the adjusted Rand index (ARI).

Usage: python benches/tables/metaclustering.py FLOWSOM_TEST_DATA

The argument is `tests/data` of the `flowsom` package's source distribution.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from labeled_data import load_keel
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score

from sensorimotor import SOM

SEEDS = range(1000, 1005)
# The markers of FlowSOM's tutorial.
MARKER_COLUMNS = [8, 11, 13, 14, 15, 16, 17]


def iter_tables(flowsom_directory: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each table's name, features and classes, with -1 for a row that is not scored."""
    X = pd.read_csv(flowsom_directory / "fcs.csv").to_numpy()[:, MARKER_COLUMNS]
    gates = pd.read_csv(flowsom_directory / "gating_result.csv", header=None)[0]
    yield "FlowSOM", X, pd.factorize(gates.mask(gates == "Unlabeled"))[0]
    # Like FlowSOM's, this set was used to design the default. The others were not.
    yield "optdigits", *load_keel("optdigits")
    for name in ("heart", "led7digit", "movement_libras", "vowel", "texture", "letter"):
        yield name, *load_keel(name)
    for name in ("texture", "letter"):
        # The class sizes fall geometrically, to a thirtieth of the largest.
        X, y = load_keel(name)
        is_kept = np.random.default_rng(0).random(len(y)) < np.geomspace(1, 1 / 30, y.max() + 1)[y]
        yield f"{name}, unequal", X[is_kept], y[is_kept]


def score_clusterers(X: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    rows = np.random.default_rng(seed).permutation(len(X))[: len(X) * 9 // 10]
    som, y, n_classes = SOM(progress=False).fit(X[rows]), y[rows], y.max() + 1
    clusters = {
        "automatic": som.cluster_units(),
        "default": som.cluster_units(n_clusters=n_classes),
        "k-means": som.cluster_units(KMeans(n_classes, random_state=seed)),
        "Ward": som.cluster_units(AgglomerativeClustering(n_classes)),
        "average": som.cluster_units(AgglomerativeClustering(n_classes, linkage="average")),
    }
    bmus, y = som.labels_[y >= 0], y[y >= 0]
    scores = {name: adjusted_rand_score(y, labels[bmus]) for name, labels in clusters.items()}
    return {"classes": n_classes, "found": clusters["automatic"].max() + 1, **scores}


if __name__ == "__main__":
    results = pd.DataFrame(
        {"table": name, **score_clusterers(X, y, seed)}
        for name, X, y in iter_tables(Path(sys.argv[1]))
        for seed in SEEDS
    ).groupby("table", sort=False)
    print(f"Means\n{results.mean().round(2)}\nStandard deviations\n{results.std().round(2)}")
