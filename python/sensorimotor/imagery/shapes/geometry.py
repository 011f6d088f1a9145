"""Conversions between eye angles, rays and pixels, and polygon geometry.

Angles are `(azimuth, elevation)` in degrees. Rays are `(right, down, forward)` in the frame of the
eye at rest. Coordinates are on the last axis of an array.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.icub.robot import Intrinsics

# Largest absolute azimuth and elevation of a fixation.
EYE_RANGE_DEG = np.array([35.0, 12.0])


def angles_to_rays(angles_deg: FloatArray) -> FloatArray:
    """Convert eye angles of shape (..., 2) to unit rays of shape (..., 3)."""
    azimuth, elevation = np.radians(angles_deg).T
    cos_azimuth = np.cos(azimuth)
    return np.array(
        [np.sin(azimuth), -cos_azimuth * np.sin(elevation), cos_azimuth * np.cos(elevation)]
    ).T


def rays_to_angles(rays: FloatArray) -> FloatArray:
    """Convert rays of shape (..., 3) to eye angles of shape (..., 2)."""
    right, down, forward = rays.T
    angles = np.array([np.arctan2(right, np.hypot(down, forward)), np.arctan2(-down, forward)])
    return np.asarray(np.degrees(angles).T)


def compute_eye_rotation(gaze_deg: FloatArray) -> FloatArray:
    """Return the (3, 3) matrix whose columns are the eye's axes at `gaze_deg`."""
    sin_pan, sin_tilt = (math.sin(math.radians(angle)) for angle in gaze_deg)
    cos_pan, cos_tilt = (math.cos(math.radians(angle)) for angle in gaze_deg)
    return np.array(
        [
            [cos_pan, 0, sin_pan],
            [sin_pan * sin_tilt, cos_tilt, -cos_pan * sin_tilt],
            [-sin_pan * cos_tilt, sin_tilt, cos_pan * cos_tilt],
        ]
    )


def angles_to_plane(angles_deg: FloatArray, gaze_deg: FloatArray | None = None) -> FloatArray:
    """Project eye angles to `(right, up)` on the image plane at unit distance.

    The plane is normal to `gaze_deg`, by default the gaze at rest.
    """
    rays = angles_to_rays(angles_deg)
    if gaze_deg is not None:
        rays = rays @ compute_eye_rotation(gaze_deg)
    return np.asarray(rays[..., :2] / rays[..., 2:] * (1, -1))


def plane_to_angles(points: FloatArray) -> FloatArray:
    """Invert `angles_to_plane` for the gaze at rest."""
    right, up = points.T
    return rays_to_angles(np.array([right, -up, np.ones_like(up)]).T)


def angles_to_pixels(
    angles_deg: FloatArray, gaze_deg: FloatArray, intrinsics: Intrinsics
) -> FloatArray:
    """Project eye angles to `(x, y)` pixels of an image captured at `gaze_deg`."""
    points = angles_to_plane(angles_deg, gaze_deg) * (1, -1)
    return np.asarray(points * intrinsics.focal_px + intrinsics.centre_px)


def pixels_to_angles(
    pixels: FloatArray, gaze_deg: FloatArray, intrinsics: Intrinsics
) -> FloatArray:
    """Return the eye angles that fixate `pixels` of an image captured at `gaze_deg`."""
    rotation = compute_eye_rotation(gaze_deg)
    points = (pixels - intrinsics.centre_px) / intrinsics.focal_px
    return rays_to_angles(points @ rotation[:, :2].T + rotation[:, 2])


def get_corner_offset(n_steps: ArrayLike, clockwise: ArrayLike) -> IndexArray:
    """Return the signed index offset of `n_steps` corners. Indices increase counterclockwise."""
    return np.where(clockwise, np.negative(n_steps), n_steps)


def advance_corner(
    corner: ArrayLike, n_steps: ArrayLike, clockwise: ArrayLike, n_corners: ArrayLike
) -> IndexArray:
    """Return the index of the corner `n_steps` after `corner`. The arguments broadcast."""
    return np.asarray(np.mod(np.add(corner, get_corner_offset(n_steps, clockwise)), n_corners))


def roll_to_next(values: FloatArray) -> FloatArray:
    """Return the cyclic successor of each row: a faster `np.roll(values, -1, axis=0)`."""
    return np.concatenate([values[1:], values[:1]])


def compute_polygon_area(corners: FloatArray) -> float:
    """Return the area enclosed by `corners` of shape (n_corners, 2), by the shoelace formula."""
    (x, y), (next_x, next_y) = corners.T, roll_to_next(corners).T
    return abs(float(x @ next_y - y @ next_x)) / 2
