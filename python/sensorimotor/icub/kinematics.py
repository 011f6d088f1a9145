"""Forward kinematics of the version 2 iCub, from the Denavit-Hartenberg tables of iKin.

Positions are in metres in the root frame: x backward, y to the robot's right, z up.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from sensorimotor._utils.validation import FloatArray, validate_finite_array

# Joint names of each part in encoder order, with the (min, max) limits of iCub_SIM in degrees.
JOINTS: dict[str, dict[str, tuple[float, float]]] = {
    "torso": {"torso_yaw": (-50, 50), "torso_roll": (-30, 30), "torso_pitch": (-10, 70)},
    "arm": {
        "r_shoulder_pitch": (-95, 10),
        "r_shoulder_roll": (0, 160.8),
        "r_shoulder_yaw": (-37, 80),
        "r_elbow": (15.5, 106),
        "r_wrist_prosup": (-90, 90),
        "r_wrist_pitch": (-90, 0),
        "r_wrist_yaw": (-20, 40),
        "r_hand_finger": (0, 60),
        "r_thumb_oppose": (10, 90),
        "r_thumb_proximal": (0, 90),
        "r_thumb_distal": (0, 180),
        "r_index_proximal": (0, 90),
        "r_index_distal": (0, 180),
        "r_middle_proximal": (0, 90),
        "r_middle_distal": (0, 180),
        "r_pinky": (0, 270),
    },
    "head": {
        "neck_pitch": (-40, 30),
        "neck_roll": (-70, 60),
        "neck_yaw": (-55, 55),
        "eyes_tilt": (-35, 15),
        "eyes_version": (-50, 52),
        "eyes_vergence": (0, 90),
    },
}
FINGERS = ("thumb", "index", "middle", "ring", "little")

# Indices of the eye joints in the head's encoder vector.
TILT, VERSION, VERGENCE = 3, 4, 5

# (chain name, frame index) of each keypoint. Frame 0 is the base and frame n follows link n.
KEYPOINTS = (
    ("right_arm", 6),  # elbow
    ("right_arm", 8),  # wrist
    *(("thumb", frame_index) for frame_index in (2, 3, 4, 5)),
    *(("index", frame_index) for frame_index in (1, 2, 3, 4)),
    *(("middle", frame_index) for frame_index in (0, 1, 2, 3)),
)

_X_AXIS_PLANE, _Z_AXIS_PLANE = (1, 2), (0, 1)


@dataclass(frozen=True)
class Chain:
    """A serial kinematic chain.

    Attributes
    ----------
    base : ndarray of shape (4, 4)
        Homogeneous transform from the parent frame to frame 0.
    links : tuple of ndarray of shape (4, 4)
        Transform of each link at a joint angle of zero.
    is_revolute : tuple of bool
        Whether each link is preceded by a joint that rotates about z.
    """

    base: FloatArray
    links: tuple[FloatArray, ...]
    is_revolute: tuple[bool, ...]

    def compute_frames(self, angles_deg: FloatArray) -> list[FloatArray]:
        """Return the base frame and the frame after each link, each of shape `(..., 4, 4)`.

        `angles_deg` has shape `(..., n_revolute_joints)`.
        """
        joint_angles = iter(np.moveaxis(angles_deg, -1, 0))
        frames = [np.broadcast_to(self.base, (*angles_deg.shape[:-1], 4, 4))]
        for link, is_revolute in zip(self.links, self.is_revolute, strict=True):
            if is_revolute:
                link = _build_rotation(next(joint_angles), _Z_AXIS_PLANE) @ link
            frames.append(frames[-1] @ link)
        return frames


def _build_rotation(angle_deg: ArrayLike, plane: tuple[int, int]) -> FloatArray:
    """Return homogeneous rotations of shape `(..., 4, 4)` in the plane of two coordinate axes."""
    angle_rad, (i, j) = np.radians(angle_deg), plane
    rotation = np.tile(np.eye(4), (*np.shape(angle_rad), 1, 1))
    rotation[..., i, i] = rotation[..., j, j] = np.cos(angle_rad)
    rotation[..., j, i], rotation[..., i, j] = np.sin(angle_rad), -np.sin(angle_rad)
    return rotation


def _build_link_transform(link: dict[str, float]) -> FloatArray:
    """Return `Rz(offset) Tz(d) Tx(a) Rx(alpha)` for one row of a Denavit-Hartenberg table."""
    translation = np.eye(4)
    translation[0, 3], translation[2, 3] = link["a"], link["d"]
    return (
        _build_rotation(link["offset_deg"], _Z_AXIS_PLANE)
        @ translation
        @ _build_rotation(link["alpha_deg"], _X_AXIS_PLANE)
    )


@cache
def load_chains() -> dict[str, Chain]:
    """Load the chains by name. The arm and eyes start at the root, and the fingers at the palm."""
    tables = json.loads(files(__package__).joinpath("chains.json").read_bytes())
    return {
        name: Chain(
            base=np.array(table["base"]),
            links=tuple(_build_link_transform(link) for link in table["links"]),
            is_revolute=tuple(not link["fixed"] for link in table["links"]),
        )
        for name, table in tables.items()
    }


def compute_arm_chain_angles(arm_deg: FloatArray, torso_deg: FloatArray) -> dict[str, FloatArray]:
    """Convert encoder values to the joint angles of the arm and finger chains.

    `arm_deg` has shape `(..., 16)` and `torso_deg` has shape `(..., 3)`. Coupled finger joints
    divide the angle of their motor equally.
    """
    q = list(np.moveaxis(arm_deg, -1, 0))
    abduction, flexion = (60 - q[7]) / 3, q[15] / 3
    chain_angles = {
        "right_arm": [*np.moveaxis(torso_deg, -1, 0)[::-1], *q[:7]],
        "thumb": [q[8], q[9], q[10] / 2, q[10] / 2],
        "index": [abduction, q[11], q[12] / 2, q[12] / 2],
        "middle": [q[13], q[14] / 2, q[14] / 2],
        "ring": [abduction, flexion, flexion, flexion],
        "little": [abduction, flexion, flexion, flexion],
    }
    return {
        name: np.stack(np.broadcast_arrays(*angles), axis=-1)
        for name, angles in chain_angles.items()
    }


def compute_gaze_angles(head_deg: FloatArray) -> tuple[float, float]:
    """Return the left eye's azimuth and elevation in degrees, from head angles of shape `(6,)`."""
    return float(head_deg[VERSION] + head_deg[VERGENCE] / 2), float(head_deg[TILT])


def compute_left_eye_chain_angles(head_deg: FloatArray, torso_deg: FloatArray) -> FloatArray:
    """Convert head angles `(6,)` and torso angles `(3,)` to the left eye chain's angles `(8,)`."""
    azimuth_deg, elevation_deg = compute_gaze_angles(head_deg)
    return np.array([*torso_deg[::-1], *head_deg[:TILT], elevation_deg, azimuth_deg])


def compute_left_eye_pose(head_degrees: ArrayLike, torso: ArrayLike = (0, 0, 0)) -> FloatArray:
    """Compute the pose of the left camera in the root frame.

    Parameters
    ----------
    head_degrees : array-like of shape (6,)
        Head joint angles in degrees, in encoder order.
    torso : array-like of shape (3,), default=(0, 0, 0)
        Torso yaw, roll and pitch in degrees.

    Returns
    -------
    ndarray of shape (4, 4)
        Homogeneous transform. x points right in the image, y down and z along the optical axis.
    """
    head_deg = validate_finite_array("head_degrees", head_degrees, 6)
    torso_deg = validate_finite_array("torso", torso, 3)
    chain_angles = compute_left_eye_chain_angles(head_deg, torso_deg)
    return load_chains()["left_eye"].compute_frames(chain_angles)[-1]


def hand_keypoints(arm_degrees: ArrayLike, torso: ArrayLike = (0, 0, 0)) -> FloatArray:
    """Compute the positions of 14 keypoints of the right arm and hand.

    The keypoints are the elbow, the wrist, and the last four frames of the thumb, the index
    finger and the middle finger.

    Parameters
    ----------
    arm_degrees : array-like of shape (..., 16)
        Right arm joint angles in degrees, in encoder order.
    torso : array-like of shape (..., 3), default=(0, 0, 0)
        Torso yaw, roll and pitch in degrees. Leading axes broadcast with those of `arm_degrees`.

    Returns
    -------
    ndarray of shape (..., 14, 3)
        Positions in metres in the root frame.

    Examples
    --------
    >>> hand_keypoints(np.zeros((5, 16))).shape
    (5, 14, 3)
    """
    arm_deg = validate_finite_array("arm_degrees", arm_degrees, 16)
    torso_deg = validate_finite_array("torso", torso, 3)
    try:
        np.broadcast_shapes(arm_deg.shape[:-1], torso_deg.shape[:-1])
    except ValueError:
        raise ValueError(
            f"torso of shape {torso_deg.shape} does not broadcast with "
            f"arm_degrees of shape {arm_deg.shape}"
        ) from None
    chain_angles = compute_arm_chain_angles(arm_deg, torso_deg)
    frames = {
        name: load_chains()[name].compute_frames(chain_angles[name]) for name in dict(KEYPOINTS)
    }
    palm_pose = frames["right_arm"][-1]
    poses = [
        frames[name][index] if name == "right_arm" else palm_pose @ frames[name][index]
        for name, index in KEYPOINTS
    ]
    return np.stack([pose[..., :3, 3] for pose in poses], axis=-2)
