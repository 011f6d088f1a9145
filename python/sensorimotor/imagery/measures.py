"""Evaluation metrics and their confidence intervals."""

import numpy as np
from numpy.typing import ArrayLike

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.shapes.geometry import EYE_RANGE_DEG


def closure(path_deg: FloatArray) -> FloatArray:
    """Compute `1 - |end - start| / range` of a scan path on each axis (Fig. 17).

    A stationary eye scores 1, so interpret this together with `compute_fidelity`.

    Parameters
    ----------
    path_deg : ndarray of shape (n_fixations, 2)

    Returns
    -------
    ndarray of shape (2,)
        The scores for azimuth and elevation.
    """
    return np.asarray(1 - np.abs(path_deg[-1] - path_deg[0]) / EYE_RANGE_DEG)


def compute_fidelity(imagined_deg: FloatArray, true_deg: FloatArray) -> float:
    """Compute `1 - max fixation error / mean side length`, clipped at 0.

    Parameters
    ----------
    imagined_deg, true_deg : ndarray of shape (n_fixations, 2)
        The imagined and the recorded scan path. The latter gives the side length.

    Returns
    -------
    float
    """
    mean_side_deg = np.hypot(*np.diff(true_deg, axis=0).T).mean()
    max_error_deg = np.hypot(*(imagined_deg - true_deg).T).max()
    return float(max(0, 1 - max_error_deg / mean_side_deg))


def confusion(y_true: ArrayLike, y_pred: ArrayLike) -> dict[str, float]:
    """Compute the binary confusion matrix and its derived scores (Tables 1 and 2).

    Parameters
    ----------
    y_true : array-like of shape (n_queries,)
        Whether the queried shape was the true shape.
    y_pred : array-like of shape (n_queries,)
        Whether the answer was yes.

    Returns
    -------
    dict
        The four counts, precision, recall, accuracy and F1. An undefined score is 0.
    """
    from sklearn import metrics

    y_true, y_pred = np.asarray(y_true, bool), np.asarray(y_pred, bool)
    matrix = metrics.confusion_matrix(y_true, y_pred, labels=[False, True])
    (true_negatives, false_positives), (false_negatives, true_positives) = matrix.tolist()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y_true, y_pred, average="binary", zero_division=0
    )
    return {
        "true_positives": true_positives,
        "false_negatives": false_negatives,
        "false_positives": false_positives,
        "true_negatives": true_negatives,
        "precision": float(precision),
        "recall": float(recall),
        "accuracy": float(metrics.accuracy_score(y_true, y_pred)),
        "f1": float(f1),
    }


def compute_proportion_interval(outcomes: ArrayLike) -> list[float]:
    """Return the 95% Wilson interval of boolean `outcomes`. It is valid at 0 and 1 too."""
    from scipy.stats import binomtest

    test = binomtest(int(np.count_nonzero(outcomes)), np.size(outcomes))
    return [float(bound) for bound in test.proportion_ci(method="wilson")]


def compute_f1_interval(counts: dict[str, float]) -> list[float]:
    """Return the 95% interval of F1, given the output of `confusion`.

    F1 is `2j / (1 + j)`, where the Jaccard index `j = TP / (TP + FN + FP)` is a proportion.
    """
    error_count = counts["false_negatives"] + counts["false_positives"]
    outcomes = np.repeat([True, False], [int(counts["true_positives"]), int(error_count)])
    return [2 * jaccard / (1 + jaccard) for jaccard in compute_proportion_interval(outcomes)]


def compute_mean_interval(values: FloatArray) -> list[float]:
    """Return the 95% normal interval of the mean of `values`, of shape (n_objects,)."""
    margin = 1.96 * values.std() / np.sqrt(max(len(values) - 1, 1))
    return [float(values.mean() - margin), float(values.mean() + margin)]
