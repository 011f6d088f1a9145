"""Compare the map errors of `SOM` and MiniSom with default hyperparameters.

MiniSom gets the lattice shape and the number of training steps that `SOM` selects.

Usage: python benches/map_quality.py (requires minisom)
"""

from collections import defaultdict

import numpy as np
from minisom import MiniSom
from sklearn.datasets import load_digits, load_iris
from sklearn.preprocessing import scale

from sensorimotor import SOM
from sensorimotor.bench import SENSORIMOTOR
from sensorimotor.bench.datasets import make_trajectories
from sensorimotor.bench.metrics import compute_map_errors

SEEDS = (11, 12, 13)


def load_datasets(seed: int) -> dict[str, np.ndarray]:
    """Return arrays of shape (n_samples, n_features), keyed by dataset name."""
    sequences = make_trajectories(n_sequences=120, n_steps=16, n_features=28, seed=seed)
    return {
        "iris": scale(load_iris().data),
        "digits": load_digits().data / 16,
        "trajectories": sequences.reshape(-1, 28).astype(float),
    }


def train_minisom(reference: SOM, X: np.ndarray, init: str, seed: int) -> np.ndarray:
    """Return a MiniSom codebook trained with the shape, method and step count of `reference`.

    `init` is "sample" or "pca".
    """
    som = MiniSom(*reference.shape_, X.shape[1], random_seed=seed)
    initializers = {"sample": som.random_weights_init, "pca": som.pca_weights_init}
    initializers[init](X)
    if reference.method == "batch":
        som.train_batch_offline(X, reference.n_steps_ // len(X))
    else:
        som.train(X, reference.n_steps_, random_order=True)
    return som.get_weights()


def print_map_errors(dataset: str, method: str) -> None:
    """Print the mean and standard deviation over `SEEDS` of each implementation's errors."""
    errors = defaultdict(list)
    for seed in SEEDS:
        X = load_datasets(seed)[dataset]
        som = SOM(method=method, random_state=seed).fit(X)
        codebooks = {SENSORIMOTOR: som.weights_}
        for init in ("sample", "pca"):
            codebooks[f"MiniSom, {init} init"] = train_minisom(som, X, init, seed)
        for name, codebook in codebooks.items():
            errors[name].append(compute_map_errors(codebook, shape=som.shape_, X=X))
    size = "{}x{}".format(*som.shape_)
    for name, seed_errors in errors.items():
        qe_mean, te_mean = np.mean(seed_errors, axis=0)
        qe_std, te_std = np.std(seed_errors, axis=0)
        summary = f"QE {qe_mean:.3f} ± {qe_std:.3f}   TE {te_mean:.3f} ± {te_std:.3f}"
        print(f"{dataset:13}{size:7}{method:8}{name:23}{summary}", flush=True)


def main() -> None:
    print(f"Quantization and topographic error: mean ± std over seeds {SEEDS}")
    for dataset in load_datasets(seed=0):
        for method in ("online", "batch"):
            print_map_errors(dataset, method)


if __name__ == "__main__":
    main()
