"""Platt scaling of ridge outputs, for any number of classes."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from sensorimotor._utils.validation import FloatArray, IndexArray

# A scale of 1 matches the slope of a linear probability model. Leave-one-out outputs of very small
# classes are biased against the true class, so the lower bound keeps the ridge's ranking.
_SCALE_BOUNDS = (0.5, 100.0)
_MIN_PRIOR = 1e-12


def fit_calibration(
    outputs: FloatArray, labels: IndexArray, weights: FloatArray, priors: FloatArray
) -> tuple[float, FloatArray]:
    """Return the `scale` and `biases` of least log loss for the logits `scale * outputs + biases`.

    `outputs` are held-out, of shape `(n_rows, n_classes)`. The biases are the log `priors` plus a
    fitted multiple of the log class counts, so they do not change a balanced problem's predictions.
    """
    n_rows, n_classes = outputs.shape
    counts = np.bincount(labels, minlength=n_classes)
    log_counts, log_priors = np.log(np.maximum(counts, 1)), np.log(priors.clip(_MIN_PRIOR))
    log_counts -= log_counts.mean()
    # Leaving out the only member of a class says nothing about the fitted model.
    weights = np.where(counts[labels] > 1, weights / weights.mean(), 0)[:, None]
    # Laplace smoothing keeps the scale finite if the outputs separate the classes.
    targets = (n_rows * np.eye(n_classes)[labels] + 2 * priors) / (n_rows + 2)

    def compute_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        scale, count_factor = parameters
        logits = scale * outputs + count_factor * log_counts + log_priors
        log_probabilities = log_softmax(logits, axis=1)
        errors = weights * (np.exp(log_probabilities) - targets)
        loss = count_factor**2 / 2 - (weights * targets * log_probabilities).sum()
        gradient = [(errors * outputs).sum(), errors.sum(axis=0) @ log_counts + count_factor]
        return float(loss), np.array(gradient)

    bounds = [_SCALE_BOUNDS, (None, None)]
    scale, count_factor = minimize(compute_loss, [2.0, 0.0], jac=True, bounds=bounds).x
    return float(scale), count_factor * log_counts + log_priors
