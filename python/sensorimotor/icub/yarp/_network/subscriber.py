"""A subscriber that reads the latest sample of a streaming port."""

from contextlib import suppress
from typing import Any

from sensorimotor.icub.robot import RobotError
from sensorimotor.icub.yarp._network.session import Session


class Subscriber:
    """A connection from a remote output port to a local `BufferedPort`.

    Parameters
    ----------
    session : Session
        Registers the local port, and closes it.
    name : str
        Name of the remote port.
    port : yarp.BufferedPort
        An unopened port of the sample type.

    Attributes
    ----------
    timestamp_s : float or None
        Timestamp of the last sample on the publisher's clock, or None if it is missing or 0.
    """

    def __init__(self, session: Session, name: str, port: Any) -> None:
        self.name = name
        self.timestamp_s: float | None = None
        self._session, self._port = session, port
        self._sample_id: tuple[float, int] | None = None
        remote_address = session.resolve_name(name)
        self._local_name, self._local_address = session.register_port()
        host, port_number = self._local_address
        if not port.open(session.yarp.Contact(self._local_name, "tcp", host, port_number), False):
            raise RobotError(f"cannot listen at {host}:{port_number} for {name}")
        session.add_close_callback(self._close)
        reply = session.send_admin_request(name, f'[add] "{self._local_name}" tcp', remote_address)
        if reply[:1] != [0]:
            raise RobotError(f"{name} cannot connect to this process at {host}:{port_number}")

    def poll_sample(self) -> Any:
        """Return the latest unread sample, or None if there is none or its stamp repeats."""
        sample = self._port.read(False)  # A blocking read ignores Ctrl-C.
        if sample is None:
            return None
        stamp = self._session.yarp.Stamp()
        if not (self._port.getEnvelope(stamp) and stamp.isValid()):
            return sample
        self.timestamp_s = stamp.getTime() or None
        # The count advances in a paused simulator too, so it is used only where the time stays 0,
        # as in gz-sim-yarp-plugins 0.5.3.
        sample_id = (self.timestamp_s, 0) if self.timestamp_s else (0.0, stamp.getCount())
        previous_id, self._sample_id = self._sample_id, sample_id
        return None if previous_id in (None, sample_id) else sample

    def wait_for_sample(self, description: str, timeout_s: float) -> Any:
        """Return a sample that arrives after this call begins. It is valid until the next read.

        Raises `RobotError` after `timeout_s` seconds, with `description` as the sample's name.
        """
        self._session.check_open()
        self.poll_sample()
        for _ in self._session.poll_until_timeout(timeout_s):
            if (sample := self.poll_sample()) is not None:
                return sample
        raise RobotError(
            f"{self.name} sent no new {description} for {timeout_s:g} s: "
            "its process has exited, is unresponsive or paused, or is unreachable"
        )

    def _close(self) -> None:
        # Closing a port with an input connection contacts the name server and the publisher,
        # without a timeout, so disconnect first.
        with suppress(RobotError):
            for source in self._send_local_request("[list] [in]"):
                if source.startswith("/"):
                    self._send_local_request(f'[del] "{source}"')
        self._port.close()

    def _send_local_request(self, request: str) -> list[Any]:
        return self._session.send_admin_request(self._local_name, request, self._local_address)
