"""The joint driver, which commands a YARP control board."""

import logging
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.kinematics import JOINTS
from sensorimotor.icub.robot import Joints, RobotError
from sensorimotor.icub.yarp._clock import RobotClock
from sensorimotor.icub.yarp._motion import MotionOptions, stop_on_error
from sensorimotor.icub.yarp._network.bindings import format_floats
from sensorimotor.icub.yarp._network.session import Session
from sensorimotor.icub.yarp._network.subscriber import Subscriber
from sensorimotor.icub.yarp._trajectory import MotionMonitor, Sample, compute_reference_speeds

_logger = logging.getLogger(__name__)

_FIRST_MOVE_SPEED_DEG_S = 10.0
# The hand joints are tendon-driven and have a larger steady-state error.
_FIRST_HAND_JOINT_INDEX = 7
_HAND_TOLERANCE_FACTOR = 5

# Other controllers leave joints in these modes. gz-sim ignores targets in mixed mode.
_SWITCHABLE_MODES = ("mix", "posd", "vel")
MODE_NAMES = {"pos": "position", "mix": "mixed", "posd": "position direct", "vel": "velocity"}
_MODE_DESCRIPTIONS = {"idl": "idle", "hwf": "in hardware fault", "torq": "under torque control"}


def _reject_yarp4(session: Session, prefix: str) -> None:
    """Raise `RobotError` if the control board at `prefix` has the RPC port name of YARP 4."""
    port_name = f"{prefix}/nws/rpc:i"
    if session.is_registered(port_name):
        raise RobotError(
            f"{prefix} is a YARP 4 control board: it serves {port_name} instead of {prefix}/rpc:i, "
            "with a protocol that these drivers do not support. Run the robot with YARP 3"
        ) from None


class YarpJoints(Joints):
    """The joints of one control board.

    The driver sends RPC requests directly, because `remote_controlboard` has no timeout.

    Parameters
    ----------
    session : Session
        Owner of the connections.
    part : {"arm", "torso", "head"}
        Selects the expected joints.
    prefix : str
        Prefix of the control board's port names.
    options : MotionOptions
        Permission, speed and tolerance.
    before_move : callable, optional
        Called before each move.
    """

    def __init__(
        self,
        session: Session,
        part: str,
        prefix: str,
        options: MotionOptions,
        before_move: Callable[[], None] = lambda: None,
    ) -> None:
        self.names = tuple(JOINTS[part])
        self.port_name = f"{prefix}/rpc:i"
        self._session, self._options, self._before_move = session, options, before_move
        self._is_moving = False
        self._has_moved = np.zeros(len(self.names), bool)
        self._tolerance_deg = np.full(len(self.names), options.tolerance_deg)
        self._tolerance_deg[_FIRST_HAND_JOINT_INDEX:] *= _HAND_TOLERANCE_FACTOR
        try:
            self._board = session.open_client(self.port_name, on_close=self._stop_on_close)
            self.limits_deg = self._read_limits(part)
        except RobotError:
            _reject_yarp4(session, prefix)
            raise
        self.encoders = Subscriber(session, f"{prefix}/state:o", session.yarp.BufferedPortVector())
        self.clock = RobotClock(session, self.encoders)

    def _read_limits(self, part: str) -> FloatArray:
        axis_counts = self._board.send_request("[get] [axes]")[2:3]
        if axis_counts != [len(self.names)]:
            raise RobotError(
                f"{self.port_name} is not an iCub {part}: it has "
                f"{axis_counts[0] if axis_counts else 'no'} joints, expected {len(self.names)}"
            )
        replies = [
            self._board.send_request(f"[get] [llim] {index}") for index in range(len(self.names))
        ]
        limits_deg = np.array([reply[2:4] for reply in replies], np.float64)
        for name, (lower, upper) in zip(self.names, limits_deg, strict=True):
            if not -np.inf < lower <= upper < np.inf:
                raise RobotError(
                    f"{self.port_name} reports invalid limits for {name}: {lower:g} to {upper:g}"
                )
        return limits_deg

    def angles_deg(self) -> FloatArray:
        vector = self.encoders.wait_for_sample("encoder values", self._session.timeout_s)
        angles_deg = np.array([vector.get(index) for index in range(vector.size())], np.float64)
        if len(angles_deg) != len(self.names) or not np.isfinite(angles_deg).all():
            raise RobotError(
                f"{self.encoders.name} sent the encoder values {angles_deg.tolist()}, "
                f"expected {len(self.names)} finite numbers"
            )
        return angles_deg

    def read_sample(self) -> Sample:
        """Return new encoder values together with their time."""
        angles_deg, time_s = self.angles_deg(), self.clock.read_time_s()
        return Sample(angles_deg, time_s, has_robot_clock=self.clock.source_name is not None)

    def check_control_modes(self) -> list[str]:
        """Return each joint's control mode. Raise `RobotError` if one needs an operator's reset."""
        modes: list[str] = self._board.send_request("[get] [icmd] [cmds]")[2]
        for name, mode in zip(self.names, modes, strict=True):
            if mode not in MODE_NAMES:
                description = _MODE_DESCRIPTIONS.get(mode, f"in the control mode [{mode}]")
                raise RobotError(
                    f"{name} of {self.port_name} is {description}: "
                    "set position mode with yarpmotorgui"
                )
        return modes

    def stop_motion(self) -> None:
        """Stop all joints of the control board."""
        try:
            self._board.send_request("[set] [stos]")
        except RobotError:
            # `close` would only repeat the timeout.
            self._is_moving = False
            raise
        self._is_moving = False

    def _stop_on_close(self) -> None:
        # A signal handler of the host program may close the robot in the middle of a move.
        if self._is_moving:
            try:
                self.stop_motion()
            except RobotError as error:
                _logger.warning("The robot may still be moving: %s", error)

    def _move_to(self, target_deg: FloatArray) -> None:
        self._session.check_open()
        self._options.check_allowed()
        self._before_move()
        with stop_on_error(self.stop_motion):
            self.move_joints(list(range(len(self.names))), target_deg, self._tolerance_deg)

    def move_joints(
        self, indices: list[int], target_deg: FloatArray, tolerance_deg: FloatArray | float
    ) -> None:
        """Move the joints `indices` to `target_deg`, and block until they are at rest.

        The caller validates the target, checks the permission and stops the joints on an error.
        """

        def read_sample() -> Sample:
            sample = self.read_sample()
            return sample._replace(angles_deg=sample.angles_deg[indices])

        distances_deg = np.abs(target_deg - read_sample().angles_deg)
        modes = self.check_control_modes()
        for index in indices:
            if modes[index] in _SWITCHABLE_MODES:
                self._board.send_request(f"[set] [icmd] [cmod] {index} [pos]")
        peak_speed_deg_s = self._options.speed_deg_s
        if not self._has_moved[indices].all():
            peak_speed_deg_s = min(peak_speed_deg_s, _FIRST_MOVE_SPEED_DEG_S)
        speeds_deg_s = compute_reference_speeds(distances_deg, peak_speed_deg_s)
        self._send_values("vel", indices, speeds_deg_s)
        self._is_moving = True
        self._send_values("pos", indices, target_deg)

        durations_s = distances_deg / speeds_deg_s
        monitor = MotionMonitor(
            read_sample(), target_deg, tolerance_deg, durations_s, self._is_trajectory_done
        )
        monitor.wait_until_finished(read_sample)
        if monitor.is_stalled.any():
            relative_errors = np.abs(monitor.angles_deg - target_deg) / tolerance_deg
            worst = int(np.argmax(relative_errors * monitor.is_stalled))
            raise RobotError(
                f"{self.names[indices[worst]]} stalled at {monitor.angles_deg[worst]:.1f} degrees, "
                f"expected {target_deg[worst]:.1f}: "
                "it is obstructed, or another process controls it"
            )
        self._is_moving = False
        self._has_moved[indices] = True

    def _send_values(self, quantity: str, indices: list[int], values: FloatArray) -> None:
        """Set the reference speeds ("vel") or the targets ("pos") of the joints `indices`."""
        if len(indices) == len(self.names):
            selection = f"[{quantity}s]"
        else:
            selection = f"[{quantity}g] {len(indices)} ({' '.join(map(str, indices))})"
        self._board.send_request(f"[set] {selection} ({format_floats(values)})")

    def _is_trajectory_done(self) -> bool:
        # Not every control board implements the flag.
        with suppress(RobotError):
            return bool(self._board.send_request("[get] [dons]")[2])
        return False
