"""The robot's clock, which runs slower than the wall clock in a loaded simulator."""

import time
from contextlib import suppress
from functools import cached_property

from sensorimotor.icub.robot import RobotError
from sensorimotor.icub.yarp._network.bindings import decode_bottle
from sensorimotor.icub.yarp._network.session import Session
from sensorimotor.icub.yarp._network.subscriber import Subscriber

_CLOCK_PORT_NAME = "/clock"


class RobotClock:
    """A monotonic clock that follows the best available time source.

    The sources are, in order: the timestamps of `encoders`, Gazebo's /clock port, and the wall
    clock.

    Attributes
    ----------
    source_name : str or None
        The port that gave the last reading, or None for the wall clock.
    """

    def __init__(self, session: Session, encoders: Subscriber) -> None:
        self.source_name: str | None = None
        self._session, self._encoders = session, encoders
        self._time_s = 0.0
        self._source_time_s = time.monotonic()

    @cached_property
    def _clock_port(self) -> Subscriber | None:
        with suppress(RobotError):
            return Subscriber(
                self._session, _CLOCK_PORT_NAME, self._session.yarp.BufferedPortBottle()
            )
        return None

    def read_time_s(self) -> float:
        """Return the time of the last encoder sample in seconds, from an arbitrary origin."""
        source_name, source_time_s = self._read_source()
        if source_name == self.source_name:
            # Resetting a simulation sets its time back.
            self._time_s += max(source_time_s - self._source_time_s, 0)
        self.source_name, self._source_time_s = source_name, source_time_s
        return self._time_s

    def _read_source(self) -> tuple[str | None, float]:
        if self._encoders.timestamp_s is not None:
            return self._encoders.name, self._encoders.timestamp_s
        if self._clock_port is None:
            return None, time.monotonic()
        bottle = self._clock_port.wait_for_sample("time", self._session.timeout_s)
        match decode_bottle(bottle):
            case [int(seconds), int(nanoseconds)]:
                return _CLOCK_PORT_NAME, seconds + 1e-9 * nanoseconds
            case values:
                raise RobotError(
                    f"{_CLOCK_PORT_NAME} sent {values}, expected seconds and nanoseconds"
                )
