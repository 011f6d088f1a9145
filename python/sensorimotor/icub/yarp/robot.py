"""`YarpRobot`, which combines the joint, gaze and camera drivers."""

import atexit
from collections.abc import Mapping
from functools import cached_property

from sensorimotor._utils.validation import validate_bool, validate_choice, validate_number
from sensorimotor.icub.robot import Intrinsics, Robot
from sensorimotor.icub.yarp._eye_convention import VERSION_GAINS
from sensorimotor.icub.yarp._gaze_controller import GazeController
from sensorimotor.icub.yarp._motion import MotionOptions
from sensorimotor.icub.yarp._network.session import Session
from sensorimotor.icub.yarp._network.signals import termination_handler
from sensorimotor.icub.yarp.camera import YarpCamera, read_intrinsics
from sensorimotor.icub.yarp.gaze import YarpGaze
from sensorimotor.icub.yarp.joints import YarpJoints
from sensorimotor.icub.yarp.ports import resolve_ports


def _validate_range(name: str, value: object, min_value: float, max_value: float) -> float:
    number = validate_number(name, value)
    if not min_value <= number <= max_value:
        raise ValueError(f"{name} must be within {min_value:g} to {max_value:g}, got {number:g}")
    return number


class YarpRobot(Robot):
    """An iCub controlled over YARP: a physical robot, Gazebo or iCub_SIM.

    Use it as a context manager, from one thread. Each part connects on first access, so
    recording grasps needs no camera. While a robot is open, SIGTERM and SIGHUP raise `SystemExit`,
    unless the program handles or ignores them itself.

    Parameters
    ----------
    preset : {"icub", "gazebo", "icub-sim"}
        Selects the default port names.
    ports : mapping of str to str, optional
        Overrides the port names of "arm", "torso", "head", "gaze" or "camera".
    allow_motion : bool, default=False
        Allow motion when a control board is outside /icubSim, so the robot may be physical.
    intrinsics : Intrinsics, optional
        Parameters of the left camera. By default they are read from the gaze controller.
    speed_deg_s : float, default=20.0
        Peak speed of the fastest joint of a move in degrees per second, from 1 to 100. The first
        move of each part is limited to 10.
    tolerance_deg : float, default=1.0
        Maximum final position error of a joint in degrees, from 0.01 to 10. It is multiplied by
        5 for the hand joints.
    timeout_s : float, default=1.0
        Timeout of a reply or an encoder sample in seconds, from 0.05 to 60. It is doubled for
        images.
    eye_convention : {"auto", "mean", "sum"}, default="auto"
        Whether the version encoder reads the mean or the sum of the eyes' pan angles. "auto"
        measures it at the first look, from the image motion during a pan of 8 degrees.
    eye_control : {"auto", "direct"}, default="auto"
        "direct" moves the eye joints in position mode, without the gaze controller. "auto" uses
        the controller, except in a simulator where it cannot move the eyes.

    Raises
    ------
    ImportError
        If robotology's `yarp` module is not installed.
    RobotError
        If the name server does not reply. A part raises it when it is unreachable, unresponsive
        or stalled.
    """

    def __init__(
        self,
        preset: str,
        *,
        ports: Mapping[str, str] | None = None,
        allow_motion: bool = False,
        intrinsics: Intrinsics | None = None,
        speed_deg_s: float = 20.0,
        tolerance_deg: float = 1.0,
        timeout_s: float = 1.0,
        eye_convention: str = "auto",
        eye_control: str = "auto",
    ) -> None:
        self.ports = resolve_ports(preset, ports)
        self._intrinsics = intrinsics
        validate_choice("eye_convention", eye_convention, ("auto", *VERSION_GAINS))
        self._eye_convention = None if eye_convention == "auto" else eye_convention
        self._eye_control = validate_choice("eye_control", eye_control, ("auto", "direct"))
        self._options = MotionOptions(
            is_simulator=not self.ports.may_be_physical,
            allow_motion=validate_bool("allow_motion", allow_motion),
            speed_deg_s=_validate_range("speed_deg_s", speed_deg_s, 1, 100),
            tolerance_deg=_validate_range("tolerance_deg", tolerance_deg, 0.01, 10),
        )
        self._session = Session(_validate_range("timeout_s", timeout_s, 0.05, 60))
        self.name_server = self._session.server_name
        atexit.register(self.close)
        termination_handler.add_owner(self)

    def check_motion_allowed(self) -> None:
        """Raise `PermissionError` if the robot may be physical and `allow_motion` is False."""
        self._options.check_allowed()

    @cached_property
    def arm(self) -> YarpJoints:  # type: ignore[override]
        return YarpJoints(self._session, "arm", self.ports.arm, self._options)

    @cached_property
    def torso(self) -> YarpJoints:  # type: ignore[override]
        return YarpJoints(self._session, "torso", self.ports.torso, self._options)

    @cached_property
    def head(self) -> YarpJoints:  # type: ignore[override]
        return YarpJoints(self._session, "head", self.ports.head, self._options, self._release_gaze)

    @cached_property
    def gaze(self) -> YarpGaze:  # type: ignore[override]
        controller = None
        if self._eye_control == "auto" and not self._is_gz_sim():
            controller = GazeController(self._session, self.ports.gaze, self.head, self.torso)
        return YarpGaze(
            self._session,
            self.head,
            controller,
            lambda: self.camera,
            self._eye_convention,
            self._options,
        )

    def _is_gz_sim(self) -> bool:
        """Return whether the encoder time stays 0, as in gz-sim, which has no mixed mode."""
        self.head.angles_deg()
        return self._options.is_simulator and self.head.encoders.timestamp_s is None

    @cached_property
    def camera(self) -> YarpCamera:  # type: ignore[override]
        intrinsics = self._intrinsics or read_intrinsics(self._session, self.ports.gaze)
        return YarpCamera(self._session, self.ports.camera, intrinsics, self.head)

    def _release_gaze(self) -> None:
        if "gaze" in vars(self):
            self.gaze.release_controller()

    def close(self) -> None:
        """Stop any motion, restore the gaze controller's settings and close the ports."""
        self._session.close()
        atexit.unregister(self.close)
        termination_handler.remove_owner(self)
