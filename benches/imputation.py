"""Compare the RMSE of `SOM.impute` with those of `KNNImputer` and of the column means.

Usage: python benches/imputation.py
"""

import numpy as np
from sklearn import datasets
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import scale

from sensorimotor import SOM

MISSING_FRACTIONS = (0.1, 0.3, 0.5)
SEEDS = (11, 12, 13)
# KNNImputer takes quadratic time, so only this many rows are imputed.
MAX_SCORED_ROWS = 400


def compute_error_ratios(X: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Return the map's RMSE divided by that of `KNNImputer`, and by that of the column means."""
    rng = np.random.default_rng(seed)
    X = rng.permutation(X)
    incomplete = np.where(rng.random(X.shape) < fraction, np.nan, X)
    imputers = (
        SOM(allow_missing=True).fit(incomplete).impute,
        KNNImputer().fit(incomplete).transform,
        SimpleImputer().fit(incomplete).transform,
    )
    rows, expected = incomplete[:MAX_SCORED_ROWS], X[:MAX_SCORED_ROWS]
    errors = np.array([np.linalg.norm(impute(rows) - expected) for impute in imputers])
    return errors[0] / errors[1:]


def main() -> None:
    print(f"RMSE / KNNImputer's, RMSE / column means', at {MISSING_FRACTIONS} missing")
    for name in ("iris", "wine", "diabetes", "breast_cancer", "digits"):
        X = scale(getattr(datasets, f"load_{name}")().data)
        ratios = [
            np.mean([compute_error_ratios(X, fraction, seed) for seed in SEEDS], axis=0)
            for fraction in MISSING_FRACTIONS
        ]
        print(f"{name:15}", *("{:.2f}, {:.2f}  ".format(*pair) for pair in ratios), flush=True)


if __name__ == "__main__":
    main()
