"""The two conventions of the version encoder, and their measurement from a pair of images.

With left and right pan angles L and R, the vergence encoder reads L - R. The version encoder reads
(L + R) / 2 in the "mean" convention, and L + R in the "sum" convention of Gazebo Classic and of
old CAN firmware. No request to the robot tells them apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.kinematics import VERSION, compute_left_eye_pose
from sensorimotor.icub.robot import Intrinsics

# Pan of each eye per degree of the version encoder.
VERSION_GAINS = {"mean": 1.0, "sum": 0.5}

# Factors on the gain, which allow for backlash and for an inexact focal length.
_GAIN_ERRORS = np.linspace(0.85, 1.15, 13)
_MIN_CORRELATION = 0.7
_MIN_CORRELATION_MARGIN = 0.3
_BLUR_STD_PX = 1.5
# In grey levels per pixel. Sensor noise stays below it after the blur.
_MIN_EDGE_GRADIENT = 4.0


class View(NamedTuple):
    """An RGB image of shape `(height, width, 3)` and the head encoders of shape `(6,)`."""

    image: NDArray[np.uint8]
    head_deg: FloatArray


def convert_head_angles(head_deg: FloatArray, version_gain: float) -> FloatArray:
    """Return a copy of the head encoders with the version in the "mean" convention."""
    converted_deg = head_deg.copy()
    converted_deg[VERSION] *= version_gain
    return converted_deg


def compute_camera_rotation(
    first_head_deg: FloatArray, second_head_deg: FloatArray, version_gain: float
) -> FloatArray:
    """Return the `(3, 3)` rotation from the first camera frame to the second."""
    first, second = (
        compute_left_eye_pose(convert_head_angles(head_deg, version_gain))[:3, :3]
        for head_deg in (first_head_deg, second_head_deg)
    )
    return np.asarray(second.T @ first)


def _compute_horizontal_gradient(image: NDArray[np.uint8]) -> FloatArray:
    from scipy.ndimage import gaussian_filter

    blurred = gaussian_filter(image.mean(axis=2, dtype=np.float32), _BLUR_STD_PX, mode="mirror")
    return np.asarray(np.gradient(blurred, axis=1))


def locate_vertical_edges(image: NDArray[np.uint8]) -> float | None:
    """Return the mean column of the edges that a pan displaces, or None if there are none."""
    _, columns = np.nonzero(np.abs(_compute_horizontal_gradient(image)) > _MIN_EDGE_GRADIENT)
    return float(columns.mean()) if columns.size else None


def identify_convention(first: View, second: View, intrinsics: Intrinsics) -> str | None:
    """Return the convention that explains the image motion between two views of a static scene.

    A camera rotation maps one image to the other by a homography, at any depth. Each convention
    is scored by the correlation of the warped first image's gradient with the second's. The
    result is None unless exactly one convention fits.
    """
    from skimage.transform import warp

    (focal_x, focal_y), (center_x, center_y) = intrinsics.focal_px, intrinsics.centre_px
    camera_matrix = np.array([[focal_x, 0, center_x], [0, focal_y, center_y], [0, 0, 1]])
    source, observed = (_compute_horizontal_gradient(view.image) for view in (first, second))

    def compute_correlation(version_gain: float) -> float:
        rotation = compute_camera_rotation(first.head_deg, second.head_deg, version_gain)
        homography = camera_matrix @ rotation @ np.linalg.inv(camera_matrix)
        predicted, coverage = (
            warp(array, np.linalg.inv(homography), order=1, clip=False, preserve_range=True)
            for array in (source, np.ones_like(source))
        )
        overlap = observed * coverage
        norm = np.sqrt(np.sum(predicted**2) * np.sum(overlap**2))
        return float(np.sum(predicted * overlap) / norm) if norm else 0.0

    (worst_score, _), (best_score, convention) = sorted(
        (max(map(compute_correlation, gain * _GAIN_ERRORS)), name)
        for name, gain in VERSION_GAINS.items()
    )
    is_conclusive = best_score > max(_MIN_CORRELATION, worst_score + _MIN_CORRELATION_MARGIN)
    return convention if is_conclusive else None
