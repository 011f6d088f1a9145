"""Classify simulated pen gestures that vary in length, speed, scale and rotation.

The two circles contain the same points, so only the temporal order distinguishes them.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

from sensorimotor import MergeSOMClassifier

# Curves in the complex plane, parameterized by an angle from 0 to 2 pi.
GESTURES = {
    "clockwise": lambda angle: np.exp(-1j * angle),
    "anticlockwise": lambda angle: np.exp(1j * angle),
    "eight": lambda angle: np.cos(angle) + 1j * np.sin(2 * angle),
    "wave": lambda angle: angle / np.pi - 1 + 0.6j * np.sin(3 * angle),
    "spiral": lambda angle: (1 - angle / 8) * np.exp(2j * angle),
}
rng = np.random.default_rng(0)


def sample_gesture(label: str) -> NDArray[np.float64]:
    """Return a randomly warped, noisy instance of gesture `label`, of shape (n_steps, 2)."""
    phase = np.linspace(0, 1, rng.integers(30, 90)) ** rng.uniform(0.6, 1.6)
    scale_and_rotation = rng.uniform(0.6, 1.4) * np.exp(1j * rng.normal(0, 0.4))
    path = scale_and_rotation * GESTURES[label](2 * np.pi * phase)
    return np.asarray(rng.normal(np.column_stack([path.real, path.imag]), 0.15))


y = list(GESTURES) * 40
X = [sample_gesture(label) for label in y]
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=50, stratify=y, random_state=0)

model = MergeSOMClassifier(random_state=0).fit(X_train, y_train)
print(classification_report(y_test, model.predict(X_test)))
