"""Virtual cameras on a circle around the object, and interpolation between their views."""

from collections.abc import Iterable

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub import Intrinsics
from sensorimotor.mirror.postures import OBJECT_CENTER_M

CAMERA_DISTANCE_M = 0.8
CAMERA_ELEVATION_DEG = 30


def camera_pose(view_deg: float) -> FloatArray:
    """Compute the pose of a camera that points at the object.

    Parameters
    ----------
    view_deg : float
        Azimuth in degrees: 0 is on the robot's side of the object, and 90 is on the robot's right.

    Returns
    -------
    pose : ndarray of shape (4, 4)
        Transform from the camera frame to the robot's root frame.
    """
    azimuth, elevation = np.radians([view_deg, CAMERA_ELEVATION_DEG])
    horizontal = np.cos(elevation)
    outward = np.array(
        [horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)]
    )
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    pose = np.eye(4)
    pose[:3, :3] = np.column_stack([right, np.cross(right, outward), -outward])
    pose[:3, 3] = OBJECT_CENTER_M + CAMERA_DISTANCE_M * outward
    return pose


def project(keypoints_m: FloatArray, views_deg: Iterable[float]) -> FloatArray:
    """Project 3D keypoints into the image of each camera.

    Parameters
    ----------
    keypoints_m : ndarray of shape (n_steps, n_points, 3)
        Positions in the robot's root frame, in meters.
    views_deg : iterable of float
        Camera azimuths, as in `camera_pose`.

    Returns
    -------
    pixels : ndarray of shape (n_views, n_steps, 2 * n_points)
        Interleaved x and y coordinates.
    """
    pixels = np.array([Intrinsics().project(keypoints_m, camera_pose(view)) for view in views_deg])
    return pixels.reshape(*pixels.shape[:2], -1)


def augment_views(views: FloatArray, n_blends: int, rng: np.random.Generator) -> FloatArray:
    """Append `n_blends` random interpolations between each view and the next.

    An image coordinate is approximately sinusoidal in the azimuth. With four views, a blend is
    `mean + cos(a) (view - mean) + sin(a) (next - mean)`, for an angle `a` up to 90 degrees.

    Parameters
    ----------
    views : ndarray of shape (n_views, n_steps, n_coordinates)
        Views of one movement, evenly spaced and ordered by azimuth.
    n_blends : int
        Number of blends per pair of adjacent views.
    rng : Generator
        Draws the angles.

    Returns
    -------
    augmented : ndarray of shape ((1 + n_blends) * n_views, n_steps, n_coordinates)
        With fewer than three views, which do not determine a circle, `views` itself.
    """
    if n_blends == 0 or len(views) < 3:
        return views
    spacing = 2 * np.pi / len(views)
    angles = rng.uniform(0, spacing, (n_blends, len(views), 1, 1))
    mean = views.mean(axis=0)
    centered = views - mean
    blends = np.sin(spacing - angles) * centered + np.sin(angles) * np.roll(centered, -1, axis=0)
    return np.concatenate([views, *(mean + blends / np.sin(spacing))])
