"""The abstract robot interface, implemented by the embedded simulator and the YARP drivers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensorimotor._utils.validation import FloatArray, validate_finite_array, validate_integer


class RobotError(OSError):
    """A robot part is unreachable, unresponsive or stalled, or sends stale data."""


def validate_target(
    target_deg: ArrayLike, names: tuple[str, ...], limits_deg: FloatArray
) -> FloatArray:
    """Return a float64 copy of `target_deg`, which must have one in-range angle per name."""
    target = validate_finite_array("target_deg", target_deg, len(names))
    if target.ndim != 1:
        raise ValueError(f"target_deg must have shape ({len(names)},), got {target.shape}")
    for name, angle, (lower, upper) in zip(names, target, limits_deg, strict=True):
        if not lower <= angle <= upper:
            raise ValueError(f"{name} must be within {lower:g} to {upper:g} degrees, got {angle:g}")
    return target.copy()


class Joints(ABC):
    """The position-controlled joints of one robot part."""

    names: tuple[str, ...]
    """Joint names in encoder order."""

    limits_deg: FloatArray
    """Minimum and maximum angle of each joint in degrees, of shape `(n_joints, 2)`."""

    @abstractmethod
    def angles_deg(self) -> FloatArray:
        """Return the measured joint angles in degrees, of shape `(n_joints,)`."""

    def move_to(self, target_deg: ArrayLike) -> None:
        """Move the joints, and block until they reach the target.

        Parameters
        ----------
        target_deg : array-like of shape (n_joints,)
            Target angles in degrees.

        Raises
        ------
        ValueError
            If `target_deg` has the wrong shape, is not finite or is outside `limits_deg`.
            Targets are never clamped.
        """
        self._move_to(validate_target(target_deg, self.names, self.limits_deg))

    @abstractmethod
    def _move_to(self, target_deg: FloatArray) -> None:
        """Move to a validated target."""


class Gaze(ABC):
    """The direction of the left eye relative to the head. The neck does not move.

    The eye tilts by the elevation, positive up, and then pans by the azimuth, positive right.
    """

    limits_deg: FloatArray
    """Minimum and maximum of the azimuth and the elevation in degrees, of shape `(2, 2)`."""

    @abstractmethod
    def angles_deg(self) -> tuple[float, float]:
        """Return the measured azimuth and elevation in degrees."""

    def look_at(self, azimuth_deg: float, elevation_deg: float) -> None:
        """Rotate the eye, and block until it reaches the target.

        Parameters
        ----------
        azimuth_deg, elevation_deg : float
            Target direction in degrees.

        Raises
        ------
        ValueError
            If an angle is not finite or is outside `limits_deg`.
        """
        target_deg = validate_target(
            [azimuth_deg, elevation_deg], ("azimuth", "elevation"), self.limits_deg
        )
        self._look_at(*target_deg.tolist())

    @abstractmethod
    def _look_at(self, azimuth_deg: float, elevation_deg: float) -> None:
        """Rotate the eye to a validated target."""


@dataclass(frozen=True)
class Intrinsics:
    """Intrinsic parameters of a pinhole camera. The defaults are those of iCub_SIM.

    Parameters
    ----------
    width, height : int, default=320, 240
        Image size in pixels.
    focal_px : tuple of float, default=(257.34, 257.34)
        Focal lengths `(fx, fy)` in pixels.
    centre_px : tuple of float, default=(159.5, 119.5)
        Principal point `(cx, cy)`. Pixel centres have integer coordinates.
    """

    width: int = 320
    height: int = 240
    focal_px: tuple[float, float] = (257.34, 257.34)
    centre_px: tuple[float, float] = (159.5, 119.5)

    def __post_init__(self) -> None:
        validate_integer("width", self.width)
        validate_integer("height", self.height)
        validate_finite_array("centre_px", self.centre_px, 2)
        if validate_finite_array("focal_px", self.focal_px, 2).min() <= 0:
            raise ValueError(f"focal_px must be positive, got {self.focal_px}")

    def project(self, points_m: FloatArray, pose: FloatArray) -> FloatArray:
        """Project points onto the image plane.

        Parameters
        ----------
        points_m : ndarray of shape (..., 3)
            Positions in metres in the root frame.
        pose : ndarray of shape (4, 4)
            Camera pose in the root frame.

        Returns
        -------
        ndarray of shape (..., 2)
            Pixel coordinates `(column, row)`.
        """
        camera_points = (points_m - pose[:3, 3]) @ pose[:3, :3]
        normalized_points = camera_points[..., :2] / camera_points[..., 2:]
        return np.asarray(normalized_points * self.focal_px + self.centre_px)


class Camera(ABC):
    """The camera of the left eye."""

    intrinsics: Intrinsics
    """Image size, focal lengths and principal point."""

    @abstractmethod
    def image(self) -> NDArray[np.uint8]:
        """Return an RGB frame of shape `(height, width, 3)`, captured after this call began."""


class Robot(ABC):
    """An iCub's right arm and hand, torso, head, gaze and camera. Use it as a context manager."""

    arm: Joints
    torso: Joints
    head: Joints
    gaze: Gaze
    camera: Camera

    @abstractmethod
    def close(self) -> None:
        """Stop any motion and release the robot's resources."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
