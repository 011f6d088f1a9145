"""Motion permission and stop-on-error, shared by the joint and gaze drivers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sensorimotor.icub.robot import RobotError


@dataclass(frozen=True)
class MotionOptions:
    """The validated motion parameters of a `YarpRobot`."""

    is_simulator: bool
    allow_motion: bool
    speed_deg_s: float
    tolerance_deg: float

    def check_allowed(self) -> None:
        """Raise `PermissionError` unless the robot may move."""
        if not (self.is_simulator or self.allow_motion):
            raise PermissionError(
                "this may be a physical robot, so motion requires --allow-motion "
                "(allow_motion=True). Clear its workspace and hold the emergency stop first."
            )


@contextmanager
def stop_on_error(stop_motion: Callable[[], object]) -> Iterator[None]:
    """Call `stop_motion` if the block raises, and report a failed stop in the exception."""
    try:
        yield
    except BaseException as error:
        try:
            stop_motion()
        except RobotError:
            warning = "The stop command was not acknowledged, so the robot may still be moving."
            if isinstance(error, RobotError):
                raise RobotError(f"{error}. {warning}") from error
            error.add_note(warning)
        raise
