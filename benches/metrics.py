"""Benchmark each metric against fastersom, and sparse input against a SciPy batch loop.

Usage: python benches/metrics.py {fit,epochs,predict,sparse,memory} [--rounds N] [--side N]
           [--rows N] [--metric NAME ...] [--data NAME_OR_PATH ...]

It compares CPU time on one thread and in float32. `fit` runs default fits, `epochs` 10 batch epochs
each, and `predict` one codebook. `sparse` runs 10 epochs of the same rule from one codebook.
`memory` reports what a default 8x8 fit adds to the peak resident memory, on Linux.
A dataset is a key of `REAL_DATASETS` or a 2-D .npy file, which is repeated if it has too few rows.
"""

import argparse
import re
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from sensorimotor import SOM
from sensorimotor.bench import SENSORIMOTOR
from sensorimotor.bench.real_data import REAL_DATASETS, sample_sparse_tfidf
from sensorimotor.bench.report import format_median_range

SEED, N_EPOCHS, N_HELD_OUT_ROWS = 11, 10, 500
SPARSE_FEATURES, SPARSE_DENSITY = 30_000, 0.001


def load_rows(name: str, n_rows: int) -> np.ndarray:
    rng = np.random.default_rng(SEED)
    if name in REAL_DATASETS:
        return REAL_DATASETS[name].sample_rows(n_rows, rng)
    rows = np.load(name)
    return rows[np.resize(rng.permutation(len(rows)), n_rows)].astype(np.float32)


def report_speedup(label: str, functions: dict[str, Any], n_rounds: int) -> dict[str, Any]:
    """Print the speedup over the other of two `functions`, and return their outputs."""
    times_s, outputs = {name: list[float]() for name in functions}, {}
    with threadpool_limits(1):
        for name in list(functions) * n_rounds:
            start_s = time.process_time()
            outputs[name] = functions[name]()
            times_s[name].append(time.process_time() - start_s)
    own_times_s, baseline_times_s = times_s.values()
    speedups = format_median_range(np.divide(baseline_times_s, own_times_s).tolist())
    print(f"  {label}: {1e3 * median(own_times_s):.1f} ms, {speedups}", end="")
    return outputs


def create_som(side: int, metric: str, **params: Any) -> SOM:
    return SOM((side, side), metric=metric, n_jobs=1, progress=False, **params)


def compare_with_fastersom(rows: np.ndarray, metric: str, options: argparse.Namespace) -> None:
    X, held_out, side = rows[N_HELD_OUT_ROWS:], rows[:N_HELD_OUT_ROWS], options.side
    create_peer = partial(import_module("fastersom").SOM, side, side, metric=metric, device="cpu")
    som = create_som(side, metric, epochs=N_EPOCHS if options.task == "epochs" else None)
    if options.task == "predict":
        peer = create_peer(n_epochs=0, init=som.fit(X).weights_).fit(X[:100])
        functions = {SENSORIMOTOR: partial(som.predict, X), "peer": partial(peer.predict, X)}
        own_bmus, peer_bmus = report_speedup(metric, functions, options.rounds).values()
        has_bmu = np.asarray(peer_bmus) >= 0  # fastersom gives -1 to a row without a direction.
        print(f", {np.mean((own_bmus == peer_bmus)[has_bmu]):.2%} equal BMUs", flush=True)
        return
    peer = create_peer(n_epochs=N_EPOCHS, random_state=SEED)
    report_speedup(
        metric, {SENSORIMOTOR: partial(som.fit, X), "peer": partial(peer.fit, X)}, options.rounds
    )
    # Both codebooks are scored alike: the quantization error by scikit-learn.
    errors = []
    held_out = held_out[np.ptp(held_out, axis=1) > 0]
    for weights in som.weights_, np.asarray(peer.weights_).reshape(side**2, -1):
        som.weights_ = weights
        distances = pairwise_distances_argmin_min(held_out, weights, metric=metric)[1]
        errors.append((np.mean(distances), som.topographic_error(held_out)))
    (qe, te), (peer_qe, peer_te) = errors
    print(f", QE {qe / peer_qe - 1:+.1%}, TE {te:.3f} against {peer_te:.3f}", flush=True)


def train_with_scipy(X: Any, weights: np.ndarray, side: int, sigmas: Any, metric: str) -> Any:
    """Return the codebook of a batch SOM on SciPy's sparse products, and the rows' BMUs."""
    positions = np.indices((side, side)).reshape(2, -1).T
    squared_distances = ((positions[:, None] - positions) ** 2).sum(axis=2).astype(np.float32)
    X, n_rows = normalize(X) if metric == "cosine" else X, X.shape[0]
    ones, offsets = np.ones(n_rows, np.float32), np.arange(n_rows + 1, dtype=np.int32)
    # Features by units, which is the layout that the sparse product reads without a copy.
    weights = np.ascontiguousarray(weights.T)

    def find_bmus() -> Any:
        squared_norms = np.einsum("ij,ij->j", weights, weights)
        if metric == "cosine":
            return ((X @ weights) / np.sqrt(squared_norms)).argmax(axis=1)
        return (squared_norms / 2 - X @ weights).argmin(axis=1)

    for sigma in sigmas:
        bmus = find_bmus()
        members = sparse.csc_array((ones, bmus.astype(np.int32), offsets), (side**2, n_rows))
        h = np.exp(-squared_distances / np.float32(sigma**2))
        h[h < 1e-20] = 0  # Subnormal numbers would slow the product.
        totals = h @ np.bincount(bmus, minlength=side**2).astype(np.float32)
        weights = (members.tocsr() @ X).toarray().T @ (h / np.maximum(totals, 1e-30))
    return weights.T, find_bmus()


def iter_sparse_datasets(n_rows: int) -> Iterator[tuple[str, Any]]:
    shape = (n_rows, SPARSE_FEATURES)
    yield (
        "uniform",
        sparse.random_array(
            shape, density=SPARSE_DENSITY, format="csr", dtype=np.float32, rng=SEED
        ),
    )
    yield (
        "tfidf",
        sparse.csr_array(sample_sparse_tfidf(n_rows, np.random.default_rng(SEED), SPARSE_FEATURES)),
    )


def compare_with_scipy(X: Any, metric: str, options: argparse.Namespace) -> None:
    side, sigma = options.side, (options.side / 2, 1.0)
    init = create_som(side, metric, epochs=1, sigma=sigma[0]).fit(X).weights_
    som = create_som(side, metric, init=init, epochs=N_EPOCHS, sigma=sigma)
    baseline = partial(train_with_scipy, X, init, side, np.linspace(*sigma, N_EPOCHS), metric)
    functions = {SENSORIMOTOR: partial(som.fit, X), "SciPy": baseline}
    _, (_, bmus) = report_speedup(metric, functions, options.rounds).values()
    print(f", {np.mean(bmus == som.labels_):.2%} equal BMUs", flush=True)


def read_memory_mb(key: str) -> float:
    return (
        int(re.findall(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    )


def report_memory(n_rows: int, metrics: list[str]) -> None:
    _, X = next(iter_sparse_datasets(n_rows))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    initial_mb = read_memory_mb("VmRSS")
    for metric in metrics:
        SOM((8, 8), metric=metric, progress=False).fit(X).predict(X)
        print(f"peak after {metric}: +{read_memory_mb('VmHWM') - initial_mb:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", choices=["fit", "epochs", "predict", "sparse", "memory"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--side", type=int, default=12)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--metric", nargs="+")
    parser.add_argument("--data", nargs="+", default=["patches-3", "patches-8", "tfidf", "mnist"])
    options = parser.parse_args()
    metrics = options.metric or ["cosine", "correlation", "manhattan"]
    if options.task == "memory":
        report_memory(options.rows, options.metric or ["euclidean", *metrics])
    elif options.task == "sparse":
        for name, X in iter_sparse_datasets(options.rows):
            print(f"{name}, {X.shape[1]} features, {X.nnz / X.shape[0]:.0f} stored per row")
            for metric in options.metric or ["euclidean", "cosine"]:
                compare_with_scipy(X, metric, options)
    else:
        for name in options.data:
            rows = load_rows(name, options.rows + N_HELD_OUT_ROWS)
            print(f"{Path(name).stem}, {rows.shape[1]} features")
            for metric in metrics:
                compare_with_fastersom(rows, metric, options)


if __name__ == "__main__":
    main()
