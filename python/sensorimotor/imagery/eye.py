"""Active vision on any `Robot`, using only its gaze controller and camera."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.robot import Gaze, Intrinsics, Robot
from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.outline import Outline
from sensorimotor.imagery.shapes.geometry import (
    EYE_RANGE_DEG,
    angles_to_pixels,
    angles_to_plane,
    pixels_to_angles,
)
from sensorimotor.imagery.vision import Blob, find_blobs, find_corners

MAX_VISIBLE_OBJECTS = 12
_RANGE_TOLERANCE_DEG = 0.5
_MAX_ATTEMPTS = 3  # Noise can corrupt one frame, but rarely several in a row.
_MAX_DRIFT_DEG = 3.0
_MIN_MARK_AREA_PX2 = 14


@dataclass(frozen=True)
class View:
    """A camera frame and the gaze at which it was captured.

    Attributes
    ----------
    image : ndarray of shape (height, width, 3)
    gaze_deg : ndarray of shape (2,)
        Measured azimuth and elevation.
    intrinsics : Intrinsics
    """

    image: NDArray[np.uint8] = field(repr=False)
    gaze_deg: FloatArray
    intrinsics: Intrinsics

    def to_pixels(self, angles_deg: FloatArray) -> FloatArray:
        """Project eye angles of shape (..., 2) to pixels of `image`."""
        return angles_to_pixels(angles_deg, self.gaze_deg, self.intrinsics)

    def to_angles_deg(self, pixels: FloatArray) -> FloatArray:
        """Return the eye angles that fixate `pixels` of shape (..., 2)."""
        return pixels_to_angles(pixels, self.gaze_deg, self.intrinsics)


def get_gaze_bounds_deg(gaze: Gaze | None) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper angles within both the training range and `gaze`'s limits."""
    if gaze is None:
        return -EYE_RANGE_DEG, EYE_RANGE_DEG
    lower_deg, upper_deg = gaze.limits_deg.T
    return np.maximum(lower_deg, -EYE_RANGE_DEG), np.minimum(upper_deg, EYE_RANGE_DEG)


def sample_scan_start(outline: Outline, rng: np.random.Generator) -> tuple[int, bool]:
    """Return a random start corner of `outline`, and whether to scan clockwise."""
    return int(rng.integers(len(outline))), bool(rng.integers(2))


def get_single_outline(outlines: list[Outline]) -> Outline:
    """Return the only element of `outlines`, or raise `RecognitionError` if there are several."""
    if len(outlines) > 1:
        raise RecognitionError(Reason.MULTIPLE_OBJECTS.format(object_count=len(outlines)))
    return outlines[0]


class Eye:
    """Gaze control and image capture for one query.

    A physical eye has a positioning error. A fixation is therefore recorded as the direction of
    the corner, computed from the measured gaze and the corner's pixel coordinates.

    Methods raise `RecognitionError` if the image does not contain the expected polygons.

    Parameters
    ----------
    robot : Robot

    Attributes
    ----------
    views : list of View
        Every frame captured so far.
    """

    def __init__(self, robot: Robot) -> None:
        self._gaze = robot.gaze
        self._camera = robot.camera
        self.views: list[View] = []

    def move_gaze(self, angles_deg: FloatArray) -> None:
        """Move to `angles_deg` of shape (2,), clipped to the joint limits."""
        self._gaze.look_at(*angles_deg.clip(*self._gaze.limits_deg.T).tolist())

    def can_reach(self, angles_deg: FloatArray) -> bool:
        """Return whether all (n_points, 2) `angles_deg` are within the eye's range."""
        clipped_deg = angles_deg.clip(*get_gaze_bounds_deg(self._gaze))
        return bool(np.abs(angles_deg - clipped_deg).max() <= _RANGE_TOLERANCE_DEG)

    def capture_view(self) -> View:
        """Capture a frame at the current gaze, and append it to `views`."""
        image = self._camera.image()
        self.views.append(View(image, np.array(self._gaze.angles_deg()), self._camera.intrinsics))
        return self.views[-1]

    def follow_contour(self, path_deg: FloatArray) -> None:
        """Saccade to each of the (n_fixations, 2) angles, which were planned from one frame."""
        for target_deg in path_deg:
            self.move_gaze(target_deg)

    def detect_objects(self) -> list[Outline]:
        """Return the outline of each object visible from the rest position, from left to right."""
        self.move_gaze(np.zeros(2))
        return self._measure_outlines(*self._capture_blobs())

    def _measure_outlines(self, view: View, blobs: list[Blob]) -> list[Outline]:
        if not blobs:
            raise RecognitionError(Reason.NO_OBJECT)
        if len(blobs) > MAX_VISIBLE_OBJECTS:
            raise RecognitionError(
                Reason.TOO_MANY_BLOBS.format(blob_count=len(blobs), max_count=MAX_VISIBLE_OBJECTS)
            )
        outlines = [self._measure_outline(view, blob) for blob in blobs]
        return sorted(outlines, key=lambda outline: outline.center_deg[0])

    def detect_plain_polygons(self) -> list[Outline] | None:
        """Return `detect_objects()` if the view holds only polygons of one color, else None."""
        self.move_gaze(np.zeros(2))
        view = self.capture_view()
        blobs = find_blobs(view.image, _MIN_MARK_AREA_PX2)
        try:
            if all(blob.has_one_color() for blob in blobs):
                return self._measure_outlines(view, blobs)
        except RecognitionError as error:
            if error.args == (Reason.OUT_OF_RANGE,):
                raise
        return None

    def detect_single_object(self) -> Outline:
        """Return the outline of the only visible object."""
        return get_single_outline(self.detect_objects())

    def execute_saccade(self, target_deg: FloatArray, previous: Outline) -> Outline:
        """Move to `target_deg` and return a new measurement of the `previous` outline."""
        self.move_gaze(target_deg)
        for _ in range(_MAX_ATTEMPTS):
            view, blob = self._capture_nearest_blob(previous.center_deg)
            if blob.truncated:
                # From one corner, a narrow field of view excludes the far side of a large object.
                return previous
            try:
                outline = _extract_outline(view, blob)
            except RecognitionError:
                continue
            drift_deg = np.abs(outline.center_deg - previous.center_deg).max()
            if len(outline) == len(previous) and drift_deg < _MAX_DRIFT_DEG:
                return outline
        raise RecognitionError(Reason.OBJECT_CHANGED)

    def trace(self, outline: Outline, start: int, clockwise: bool) -> FloatArray:
        """Fixate each corner in turn with salience-driven saccades (Fig. 7).

        Parameters
        ----------
        outline : Outline
            The object to trace.
        start : int
            Index of the first and last corner.
        clockwise : bool
            Direction of the scan path.

        Returns
        -------
        ndarray of shape (n_corners + 1, 2)
            Azimuth and elevation of each fixation.
        """
        target_deg = outline.corners_deg[start]
        fixations_deg = []
        for _ in range(len(outline) + 1):
            outline = self.execute_saccade(target_deg, outline)
            corner = outline.find_nearest_corner(target_deg)
            fixations_deg.append(outline.corners_deg[corner])
            target_deg = outline.corners_deg[outline.get_next_corner(corner, clockwise)]
        return np.array(fixations_deg)

    def execute_microsaccade(
        self, target_deg: FloatArray, outline: Outline, focus_px: float
    ) -> int | None:
        """Fixate the nearest corner within `focus_px` of `target_deg`. Return its index, if any."""
        offsets = angles_to_plane(outline.corners_deg, target_deg)
        distances_px = np.hypot(*(offsets * self._camera.intrinsics.focal_px).T)
        corner = int(distances_px.argmin())
        if distances_px[corner] > focus_px:
            return None
        self.move_gaze(outline.corners_deg[corner])
        return corner

    def _measure_outline(self, view: View, blob: Blob) -> Outline:
        """Return the outline of `blob`. On failure, fixate its center and retry."""
        for attempts_left in reversed(range(_MAX_ATTEMPTS)):
            try:
                outline = _extract_outline(view, blob)
                break
            except RecognitionError:
                if not attempts_left:
                    raise
            center_deg = view.to_angles_deg(blob.center_px)
            self.move_gaze(center_deg)
            view, blob = self._capture_nearest_blob(center_deg)
        if not self.can_reach(outline.corners_deg):
            raise RecognitionError(Reason.OUT_OF_RANGE)
        return outline

    def _capture_blobs(self) -> tuple[View, list[Blob]]:
        view = self.capture_view()
        return view, find_blobs(view.image)

    def _capture_nearest_blob(self, center_deg: FloatArray) -> tuple[View, Blob]:
        view, blobs = self._capture_blobs()
        if not blobs:
            raise RecognitionError(Reason.OBJECT_LOST)
        expected_px = view.to_pixels(center_deg)
        return view, min(blobs, key=lambda blob: np.hypot(*(blob.center_px - expected_px)))


def _extract_outline(view: View, blob: Blob) -> Outline:
    return Outline.from_corners(view.to_angles_deg(find_corners(blob)))
