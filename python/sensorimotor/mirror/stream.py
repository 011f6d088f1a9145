"""Observation of a movement, one frame at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from sensorimotor._utils.validation import FloatArray, validate_float_array
from sensorimotor.maps import MergeSOM
from sensorimotor.mirror._observation import (
    ActionReadout,
    F5Recurrence,
    FrameNormalizer,
    Origin,
)
from sensorimotor.mirror._preprocessing import (
    FeatureScaler,
    copy_allowing_missing,
    validate_sequences,
)

_NOT_LABELED_MESSAGE = "the stream has no action names; call label_units before stream"
# Below this magnitude no distance overflows, so a frame needs no further validation.
_MAX_SAFE_MAGNITUDE = 1e100


class MirrorStream:
    """A stateful copy of a `MirrorSystem` that observes one movement, until `reset`.

    Create one with `MirrorSystem.stream`.
    """

    def __init__(
        self,
        stsp: MergeSOM,
        normalizer: FrameNormalizer | None,
        scaler: FeatureScaler,
        recurrence: F5Recurrence,
        readout: ActionReadout | None,
    ) -> None:
        self._stsp = copy_allowing_missing(stsp).stream()
        self._normalizer, self._scaler = normalizer, scaler
        self._recurrence, self._readout = recurrence, readout
        self._occluded_frame = np.full(stsp.n_features_in_, np.nan)
        self.reset()

    def reset(self) -> None:
        """Start a new movement: clear the contexts and the evidence."""
        self._stsp.reset()
        self._origin: Origin | None = None
        self._recurrence.reset()
        self._n_frames = self._n_novel = 0
        self._evidence = np.zeros(self._readout.evidence.shape[1] if self._readout else 0)

    def step(self, frame: ArrayLike) -> int:
        """Observe the next frame.

        Parameters
        ----------
        frame : array-like of shape (n_coordinates,)
            Unscaled image coordinates. NaN marks a lost keypoint, and all NaN an occlusion. If the
            frame is invalid, the error leaves the stream unchanged.

        Returns
        -------
        bmu : int
            F5's best matching unit, as `MirrorSystem.observe` gives it.
        """
        values = self._prepare_frame(frame)
        stsp_bmu = None
        if values is not None:
            stsp_bmu = self._stsp.step(values)
            self._n_frames += 1
            if readout := self._readout:
                self._evidence += readout.evidence[stsp_bmu]
                self._n_novel += (self._stsp.novelty or 0) > readout.novelty_threshold
        elif self._n_frames:
            self._stsp.step(self._occluded_frame)
        return self._recurrence.step(stsp_bmu)[0]

    @property
    def action(self) -> Any:
        """What `MirrorSystem.predict` gives for the frames so far: an action, or None."""
        return self._get_readout().select_action(self._evidence, self._n_frames, self._n_novel)

    @property
    def probabilities(self) -> FloatArray:
        """What `MirrorSystem.predict_proba` gives for the frames so far."""
        readout = self._get_readout()
        return readout.compute_probabilities(self._evidence, self._n_frames, self._n_novel)

    def _get_readout(self) -> ActionReadout:
        if self._readout is None:
            raise NotFittedError(_NOT_LABELED_MESSAGE)
        return self._readout

    def _prepare_frame(self, frame: ArrayLike) -> FloatArray | None:
        """Return STSp's input, or None for an occlusion."""
        values = validate_float_array("frame", frame, np.float64)
        if values.shape != self._occluded_frame.shape:
            raise ValueError(
                f"frame must have shape {self._occluded_frame.shape}, got {values.shape}"
            )
        magnitude = np.fmax.reduce(abs(values))
        if math.isnan(magnitude):
            return None
        if magnitude > _MAX_SAFE_MAGNITUDE:
            validate_sequences("frame", values[None], allow_missing=True)
        if self._normalizer:
            if (result := self._normalizer.normalize_frame(values, self._origin)) is None:
                return None
            values, self._origin = result
        return self._scaler.scale(values)
