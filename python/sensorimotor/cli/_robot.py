"""Command-line options that select and configure a robot."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from sensorimotor.icub import Robot

Preset = Literal["icub", "gazebo", "icub-sim"]


@Parameter(name="*", group="Robot", negative=())
@dataclass(frozen=True, kw_only=True)
class Connection:
    """Options of the YARP connection.

    Parameters
    ----------
    port
        Override the port of the arm, torso, head, gaze or camera, as in arm=/icub2/right_arm.
        May be repeated.
    intrinsics
        Camera WIDTH HEIGHT FX FY CX CY in pixels. By default they are read from the gaze
        controller.
    timeout_s
        Timeout of a reply or an encoder sample in seconds.
    eye_convention
        Whether the version encoder reads the mean or the sum of the eyes' pan angles. By default
        it is measured at the first look.
    eye_control
        Select direct to move the eye joints without the gaze controller.
    """

    port: Annotated[list[str], Parameter(name="--port", show_default=False)] = field(
        default_factory=list
    )
    intrinsics: Annotated[
        tuple[int, int, float, float, float, float] | None, Parameter(name="--intrinsics")
    ] = None
    timeout_s: Annotated[float, Parameter(name="--timeout-s")] = 1.0
    eye_convention: Annotated[
        Literal["auto", "mean", "sum"], Parameter(name="--eye-convention")
    ] = "auto"
    eye_control: Annotated[Literal["auto", "direct"], Parameter(name="--eye-control")] = "auto"

    def build_arguments(self) -> dict[str, Any]:
        """Convert these options to keyword arguments of `YarpRobot`."""
        from sensorimotor.icub import Intrinsics

        for override in self.port:
            if "=" not in override:
                raise ValueError(f"--port takes PART=NAME, as in head=/icub/head, got {override!r}")
        intrinsics = None
        if self.intrinsics:
            width, height, focal_x, focal_y, center_x, center_y = self.intrinsics
            intrinsics = Intrinsics(width, height, (focal_x, focal_y), (center_x, center_y))
        return {
            "ports": dict(override.split("=", 1) for override in self.port),
            "intrinsics": intrinsics,
            "timeout_s": self.timeout_s,
            "eye_convention": self.eye_convention,
            "eye_control": self.eye_control,
        }


@Parameter(name="*", group="Robot", negative=())
@dataclass(frozen=True)
class RobotOptions(Connection):
    """Options that select a robot and limit its motion.

    Parameters
    ----------
    robot
        The embedded simulator, or a YARP preset: a physical iCub, Gazebo or iCub_SIM.
    allow_motion
        Allow a physical robot to move.
    speed_deg_s
        Peak speed of the fastest joint of a move in degrees per second.
    tolerance_deg
        Maximum final position error of a joint in degrees, multiplied by 5 for the hand.
    """

    robot: Annotated[Literal["simulator", Preset], Parameter(name="--robot")] = "simulator"
    allow_motion: Annotated[bool, Parameter(name="--allow-motion")] = False
    speed_deg_s: Annotated[float, Parameter(name="--speed-deg-s")] = 20.0
    tolerance_deg: Annotated[float, Parameter(name="--tolerance-deg")] = 1.0

    @property
    def is_simulated(self) -> bool:
        """Whether the robot is the embedded simulator, whose scene a command may set."""
        return self.robot == "simulator"

    def open_robot(self) -> Robot:
        """Open the selected robot as a context manager, and check that it may move."""
        from sensorimotor.icub import Simulator, YarpRobot

        arguments = self.build_arguments()
        if self.is_simulated:
            if self.port:
                raise ValueError(f"--port needs --robot icub, gazebo or icub-sim, got {self.robot}")
            return Simulator(arguments["intrinsics"])
        robot = YarpRobot(
            self.robot,
            allow_motion=self.allow_motion,
            speed_deg_s=self.speed_deg_s,
            tolerance_deg=self.tolerance_deg,
            **arguments,
        )
        try:
            robot.check_motion_allowed()
        except PermissionError:
            robot.close()
            raise
        return robot
