"""Makes frames of interleaved x, y keypoints independent of image position and size."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from sensorimotor._utils.validation import FloatArray

_MIN_KEYPOINTS = 3
# Weight of the centroid's displacement, relative to the posture. Tuned on UI-PRMD and the iCub.
_DISPLACEMENT_WEIGHT = 0.2
# Keypoints coincide if their radius is below this fraction of the centroid's magnitude.
_COINCIDENT_RTOL = 1e-12
_RELATIVE_RIDGE = 1e-3


class Origin(NamedTuple):
    """The centroid `x + iy` and the RMS radius of a sequence's first visible frame."""

    centroid: complex
    radius: float


class FrameNormalizer:
    """Centers each frame on its centroid and divides it by its RMS radius.

    The centroid's displacement since the first visible frame is added back, so that actions which
    differ only in their path stay distinct.

    Parameters
    ----------
    precision : ndarray of shape (n_coordinates, n_coordinates)
        The inverse second moment of normalized postures, which estimates lost keypoints.
    """

    def __init__(self, precision: FloatArray) -> None:
        self.precision = precision
        self._n_keypoints = len(precision) // 2
        self._mean_weights = np.full(self._n_keypoints, 1 / self._n_keypoints, np.complex128)
        self._max_missing = len(precision) - max(2 * _MIN_KEYPOINTS, len(precision) // 4)

    @staticmethod
    def supports(n_coordinates: int) -> bool:
        """Return whether a frame can be enough x, y pairs to have a posture."""
        return n_coordinates % 2 == 0 and n_coordinates >= 2 * _MIN_KEYPOINTS

    @classmethod
    def fit(cls, frames: FloatArray) -> Self:
        """Estimate `precision` from the complete rows of `frames`."""
        identity = np.eye(frames.shape[1])
        _, offsets, radii = cls(identity)._decompose(np.ascontiguousarray(frames))
        postures = (offsets[radii > 0] / radii[radii > 0, None]).view(np.float64)
        moment = postures.T @ postures / max(len(postures), 1)
        # Projecting out both translations makes the estimate move with the visible keypoints.
        n_keypoints = len(identity) // 2
        centering = np.kron(np.eye(n_keypoints) - 1 / n_keypoints, np.eye(2))
        return cls(centering @ np.linalg.inv(moment + _RELATIVE_RIDGE * identity) @ centering)

    def find_collapsed(self, frames: FloatArray) -> NDArray[np.bool_]:
        """Mask the frames whose keypoints coincide, as when a tracker writes 0 or -999."""
        centroids, _, radii = self._decompose(
            np.ascontiguousarray(frames).reshape(-1, len(self.precision))
        )
        return np.reshape(radii <= _COINCIDENT_RTOL * abs(centroids), frames.shape[:-1])

    def complete(self, frame: FloatArray) -> FloatArray:
        """Replace each NaN with its conditional mean, unless too few coordinates are visible."""
        missing = np.isnan(frame).nonzero()[0]
        # Without any x or any y, the position is undetermined.
        n_missing_y = sum(index % 2 for index in missing.tolist())
        has_both_axes = max(n_missing_y, len(missing) - n_missing_y) < self._n_keypoints
        if not (has_both_axes and 0 < len(missing) <= self._max_missing):
            return frame
        completed = frame.copy()
        completed[missing] = 0
        rows: Any = self.precision.take(missing, axis=0)
        # LAPACK directly, because the overhead of `linalg.solve` would dominate a stream's step.
        _, estimates, _ = dposv(rows.take(missing, axis=1), rows @ completed)
        completed[missing] = -estimates
        return completed

    def normalize_frame(
        self, frame: FloatArray, origin: Origin | None
    ) -> tuple[FloatArray, Origin] | None:
        """Return a normalized frame and the sequence's origin, or None for an occlusion."""
        centroid, offsets, radius = self._decompose(frame)
        if math.isnan(radius):
            centroid, offsets, radius = self._decompose(self.complete(frame))
        if not radius > _COINCIDENT_RTOL * abs(centroid):
            return None
        origin = origin or Origin(centroid, radius)
        return _compose(centroid, offsets, radius, origin), origin

    def normalize_sequence(self, frames: FloatArray) -> FloatArray:
        """Normalize `frames`, of shape `(n_steps, n_coordinates)`. Occluded frames become NaN."""
        frames = np.array(frames, order="C")
        for step in np.flatnonzero(np.isnan(frames).any(axis=1)):
            frames[step] = self.complete(frames[step])
        centroids, offsets, radii = self._decompose(frames)
        visible = np.flatnonzero(radii > _COINCIDENT_RTOL * abs(centroids))
        normalized = np.full_like(frames, np.nan)
        if len(visible):
            origin = Origin(centroids[visible[0]], radii[visible[0]])
            normalized[visible] = _compose(
                centroids[visible, None], offsets[visible], radii[visible, None], origin
            )
        return normalized

    def _decompose(self, frames: FloatArray) -> tuple[Any, Any, Any]:
        """Return the centroid, the keypoints' offsets from it, and their RMS radius."""
        keypoints = frames.view(np.complex128)
        centroids = keypoints @ self._mean_weights
        offsets = (keypoints.T - centroids).T
        return centroids, offsets, (np.vecdot(offsets, offsets).real / self._n_keypoints) ** 0.5


def _compose(centroids: Any, offsets: Any, radii: Any, origin: Origin) -> FloatArray:
    displacements = (centroids - origin.centroid) * (_DISPLACEMENT_WEIGHT / origin.radius)
    return np.ascontiguousarray(offsets / radii + displacements).view(np.float64)
