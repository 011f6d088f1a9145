"""A client of iKinGazeCtrl, which moves the eyes to a fixation point."""

import logging
import time

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.kinematics import (
    TILT,
    VERGENCE,
    VERSION,
    compute_gaze_angles,
    compute_left_eye_pose,
)
from sensorimotor.icub.robot import Joints, RobotError
from sensorimotor.icub.yarp._network.bindings import format_floats
from sensorimotor.icub.yarp._network.session import Session
from sensorimotor.icub.yarp.joints import YarpJoints

_logger = logging.getLogger(__name__)

_NECK_JOINT_NAMES = ("pitch", "roll", "yaw")
_STEREO_BASELINE_M = 0.068
_FIRST_TRAJECTORY_TIME_S = 0.75
# Several control periods of 10 ms.
_RESTART_DELAY_S = 0.05
_MAX_STOP_ATTEMPTS = 3


class GazeController:
    """The gaze controller at `prefix`, which must be connected to `head`.

    The controller's own angles are not used. They refer to the midpoint between the eyes, and the
    elevation that it accepts differs from the one that it reports.
    """

    def __init__(self, session: Session, prefix: str, head: YarpJoints, torso: Joints) -> None:
        self._head, self._torso = head, torso
        self._context_id: int | None = None
        self._saved_trajectory_time_s: float | None = None
        self._client = session.open_client(f"{prefix}/rpc", on_close=self._release_on_close)
        self.port_name = self._client.name
        if self._client.send_request("status")[1:] != ["running"]:
            raise RobotError(f"{prefix} is suspended or is not a gaze controller: restart it")
        # The controllers of simulated and physical robots have the same default name.
        clients = session.send_admin_request(head.port_name, "[list] [in]")
        if not any(str(client).startswith(f"{prefix}/") for client in clients):
            raise RobotError(
                f"{prefix} is not connected to {head.port_name}: was it started for this robot?"
            )

    def is_motion_done(self) -> bool:
        """Return whether the controller is inactive."""
        return bool(self._client.send_request("get done")[1])

    def find_bound_neck_joints(self) -> list[str]:
        """Return the neck joints whose range is bound to a single angle."""
        ranges_deg = {name: self._client.send_request(f"get {name}") for name in _NECK_JOINT_NAMES}
        return [name for name, (_, lower, upper) in ranges_deg.items() if upper - lower < 0.01]

    def start_look(self, eyes_deg: FloatArray) -> None:
        """Start moving the eyes to the encoder values `eyes_deg`: tilt, version and vergence."""
        if self._context_id is None:
            self._acquire_control()
        point_m = self._compute_fixation_point(eyes_deg)
        self._client.send_request(f"look 3D ({format_floats(point_m)})")

    def _acquire_control(self) -> None:
        """Save the controller's context, slow the eyes and bind the neck at its current angles."""
        send_request = self._client.send_request
        send_request("stop")
        self._context_id = send_request("store")[1]
        trajectory_time_s = self._saved_trajectory_time_s = send_request("get Teyes")[1]
        send_request(f"set Teyes {format_floats(max(trajectory_time_s, _FIRST_TRAJECTORY_TIME_S))}")
        # With the neck bound, eyes that another client has blocked would keep the azimuth at 0.
        for request in ("set track 0", "set sacc 0", "clear eyes"):
            send_request(request)
        neck_deg = self._head.angles_deg()[:TILT]
        for joint_name, angle_deg in zip(_NECK_JOINT_NAMES, neck_deg, strict=True):
            send_request(f"bind {joint_name} {format_floats([angle_deg, angle_deg])}")

    def restore_eye_speed(self) -> None:
        """End the slow motion of the first look."""
        if self._context_id is not None and self._saved_trajectory_time_s is not None:
            self._client.send_request(f"set Teyes {format_floats(self._saved_trajectory_time_s)}")
        self._saved_trajectory_time_s = None

    def _compute_fixation_point(self, eyes_deg: FloatArray) -> FloatArray:
        """Return the intersection of the optical axes in metres in the root frame, shape `(3,)`.

        It is computed in the controller's model, which has the "mean" eye convention.
        """
        head_deg = self._head.angles_deg()
        head_deg[[TILT, VERSION, VERGENCE]] = eyes_deg
        eye_pose = compute_left_eye_pose(head_deg, self._torso.angles_deg())
        left_azimuth_deg, _ = compute_gaze_angles(head_deg)
        right_azimuth_rad = np.radians(left_azimuth_deg - head_deg[VERGENCE])
        vergence_rad = np.radians(head_deg[VERGENCE])
        distance_m = _STEREO_BASELINE_M * np.cos(right_azimuth_rad) / np.sin(vergence_rad)
        return np.asarray(eye_pose[:3, 3] + distance_m * eye_pose[:3, 2])

    def stop_motion(self) -> None:
        """Stop the controller. One that has just finished a look ignores a stop and restarts."""
        for _ in range(_MAX_STOP_ATTEMPTS):
            self._client.send_request("stop")
            time.sleep(_RESTART_DELAY_S)
            if self.is_motion_done():
                return
        self._client.send_request("stop")

    def release_control(self) -> None:
        """Stop the controller and restore its context, if a look has changed it."""
        if self._context_id is not None:
            self.stop_motion()
            self._client.send_request(f"restore {self._context_id}")
            context_id, self._context_id = self._context_id, None
            self._client.send_request(f"del ({context_id})")

    def _release_on_close(self) -> None:
        try:
            self.release_control()
        except RobotError as error:
            # Raising would mask the exception that is closing the robot.
            _logger.warning("The gaze controller may still bind the neck: %s", error)
