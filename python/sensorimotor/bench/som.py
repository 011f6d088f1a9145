"""Benchmarks of `SOM` against peer libraries.

Each library uses its default hyperparameters, except for the lattice shape and the epoch count.
"""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from sensorimotor._utils.validation import FloatArray
from sensorimotor.bench.metrics import compute_map_errors
from sensorimotor.bench.timing import SENSORIMOTOR, Benchmark, NamedFunctions
from sensorimotor.maps import SOM

BATCH_EPOCHS = 10
# The baseline that fits fastersom on this many rows per unit, and then labels all rows.
SUBSAMPLE_BASELINE, _SUBSAMPLE_ROWS_PER_UNIT = "fastersom, subsample", 50
# Peer library name -> module name.
PEER_MODULES = {
    "numbasom": "numbasom",
    "MiniSom": "minisom",
    "fastersom": "fastersom",
    "XPySom": "xpysom",
    "faiss": "faiss",
}


@dataclass(frozen=True)
class Workload:
    """Inputs shared by all implementations of a benchmark.

    Attributes
    ----------
    shape : tuple of int
        Lattice rows and columns.
    X : ndarray of shape (n_samples, n_features)
        Training and query data.
    seed : int
        Random seed for the libraries that accept one.
    n_threads : int
        `n_jobs` of `SOM`.
    device : str
        The device of `SOM` and fastersom, except in online training.
    """

    shape: tuple[int, int]
    X: FloatArray
    seed: int
    n_threads: int
    device: str = "cpu"


def find_installed_peers() -> list[str]:
    """Return the names of the peer libraries that can be imported."""
    return [name for name, module in PEER_MODULES.items() if find_spec(module)]


@cache
def _import_peer(name: str) -> Any:
    with redirect_stdout(io.StringIO()):  # XPySom prints a warning if there is no GPU.
        return import_module(PEER_MODULES[name])


def _fit_som(workload: Workload, **params: Any) -> SOM:
    som = SOM(
        workload.shape,
        progress=False,
        random_state=workload.seed,
        n_jobs=workload.n_threads,
        device=workload.device,
        **params,
    )
    return som.fit(workload.X)


def _create_fastersom(workload: Workload, **params: Any) -> Any:
    return _import_peer("fastersom").SOM(*workload.shape, device=workload.device, **params)


def _create_xpysom(workload: Workload) -> Any:
    return _import_peer("XPySom").XPySom(
        *workload.shape, workload.X.shape[1], random_seed=workload.seed, xp=np
    )


def _train_numbasom(workload: Workload) -> Any:
    with redirect_stdout(io.StringIO()):  # numbasom prints its training time.
        return _import_peer("numbasom").SOM(workload.shape).train(workload.X, len(workload.X))


def _train_minisom(workload: Workload) -> Any:
    n_samples, n_features = workload.X.shape
    som = _import_peer("MiniSom").MiniSom(*workload.shape, n_features, random_seed=workload.seed)
    som.train(workload.X, n_samples, random_order=True)
    return som.get_weights()


def _train_fastersom(workload: Workload) -> Any:
    som = _create_fastersom(workload, n_epochs=BATCH_EPOCHS, random_state=workload.seed)
    return som.fit(workload.X).weights_


def _train_fastersom_on_subsample(workload: Workload) -> Any:
    n_rows = min(_SUBSAMPLE_ROWS_PER_UNIT * math.prod(workload.shape), len(workload.X))
    indices = np.random.default_rng(workload.seed).choice(len(workload.X), n_rows, replace=False)
    som = _create_fastersom(workload, n_epochs=BATCH_EPOCHS, random_state=workload.seed)
    som.fit(workload.X[np.sort(indices)]).predict(workload.X)
    return som.weights_


def _train_xpysom(workload: Workload) -> Any:
    som = _create_xpysom(workload)
    som.train(workload.X, BATCH_EPOCHS)
    return som.get_weights()


# Library name -> function that trains a map and returns its codebook.
_ONLINE_TRAINERS: dict[str, Callable[[Workload], Any]] = {
    SENSORIMOTOR: lambda workload: _fit_som(workload, method="online", epochs=1).weights_,
    "numbasom": _train_numbasom,
    "MiniSom": _train_minisom,
}
_BATCH_TRAINERS: dict[str, Callable[[Workload], Any]] = {
    SENSORIMOTOR: lambda workload: _fit_som(workload, epochs=BATCH_EPOCHS).weights_,
    "fastersom": _train_fastersom,
    "XPySom": _train_xpysom,
}


def create_predictors(workload: Workload, peers: Sequence[str]) -> NamedFunctions:
    """Return one BMU search per library, all on one codebook, which has no subnormal weight."""
    X, som = workload.X, _fit_som(workload, epochs=BATCH_EPOCHS)
    predictors: dict[str, Callable[[], Any]] = {
        SENSORIMOTOR: partial(som.predict, X),
        "scikit-learn": partial(pairwise_distances_argmin, X, som.weights_),
    }
    if "fastersom" in peers:
        fastersom = _create_fastersom(workload, n_epochs=0, init=som.weights_).fit(X)
        predictors["fastersom"] = partial(fastersom.predict, X)
    if "faiss" in peers:
        index = _import_peer("faiss").IndexFlatL2(X.shape[1])
        index.add(som.weights_)
        predictors["faiss"] = lambda: index.search(X, 1)[1][:, 0]
    if "XPySom" in peers:
        xpysom = _create_xpysom(workload)
        xpysom._weights = som.weights_.reshape(*workload.shape, -1)
        predictors["XPySom"] = partial(xpysom.winner, X)
    return predictors


def create_default_fit_benchmark(
    workload: Workload, held_out: FloatArray, size: str, peers: Sequence[str], **params: Any
) -> Benchmark:
    """Return the benchmark of `SOM.fit` with its defaults, or with `params`.

    Every implementation also labels all rows. The codebooks are scored on `held_out`.
    """
    trainers: dict[str, Callable[[], Any]] = {
        SENSORIMOTOR: lambda: _fit_som(workload, **params).weights_
    }
    if "fastersom" in peers:
        _import_peer("fastersom")
        trainers["fastersom"] = partial(_train_fastersom, workload)
        trainers[SUBSAMPLE_BASELINE] = partial(_train_fastersom_on_subsample, workload)
    scorer = partial(compute_map_errors, shape=workload.shape, X=held_out)
    # Nothing is compiled on the CPU, where a warm-up call of fastersom can take a minute.
    return Benchmark("Default fit", size, trainers, scorer, warm_up=workload.device != "cpu")


def create_benchmarks(workload: Workload, size: str, peers: Sequence[str]) -> Iterator[Benchmark]:
    """Yield the online fit (1 epoch, float64), batch fit and predict (float32) benchmarks.

    Parameters
    ----------
    workload : Workload
        Lattice shape, data, seed and thread count.
    size : str
        Problem size label.
    peers : sequence of str
        Keys of `PEER_MODULES`. Each peer is a baseline for the tasks that it implements.
    """
    for peer in peers:
        _import_peer(peer)  # threadpoolctl only limits libraries that are already loaded.
    scorer = partial(compute_map_errors, shape=workload.shape, X=workload.X)
    float64_workload = replace(workload, X=workload.X.astype(np.float64), device="cpu")
    float32_workload = replace(workload, X=workload.X.astype(np.float32))
    for task, task_workload, trainers in (
        ("Online fit", float64_workload, _ONLINE_TRAINERS),
        ("Batch fit", float32_workload, _BATCH_TRAINERS),
    ):
        names = [name for name in (SENSORIMOTOR, *peers) if name in trainers]
        implementations = {name: partial(trainers[name], task_workload) for name in names}
        yield Benchmark(task, size, implementations, scorer)
    yield Benchmark("Predict", size, create_predictors(float32_workload, peers))
