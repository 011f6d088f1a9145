"""An RPC client whose requests time out."""

from typing import Any

from sensorimotor.icub.robot import RobotError
from sensorimotor.icub.yarp._network.bindings import decode_bottle, load_yarp

type Address = tuple[str, int]

_FAILURE_TOKENS = (["fail"], ["nack"], ["nak"])


class RpcClient:
    """A client of one YARP port.

    It connects lazily and by address, so it can reconnect after Ctrl-C without the name server.

    Parameters
    ----------
    name : str
        Name of the remote port, for error messages.
    address : tuple of (str, int)
        Host and TCP port number.
    timeout_s : float
        Timeout of each request in seconds.
    admin : bool, default=False
        Send administrative requests, which the port handles instead of its owner.
    carrier : str, default="tcp"
        YARP carrier of the connection.
    """

    def __init__(
        self,
        name: str,
        address: Address,
        timeout_s: float,
        *,
        admin: bool = False,
        carrier: str = "tcp",
    ) -> None:
        self.name = name
        self._yarp = load_yarp()
        self._contact = self._yarp.Contact(carrier, *address)
        self._timeout_s = timeout_s
        self._port = self._yarp.Port()
        # A connection copies its port's timeout on creation, so set the timeout first.
        self._port.setTimeout(timeout_s)
        self._port.setAdminMode(admin)
        self._port.openFake("sensorimotor")

    def send_request(self, request: str) -> list[Any]:
        """Send `request`, in the text syntax of a `Bottle`, and return the decoded reply.

        Raises `RobotError` on a timeout, a lost connection or a failure reply.
        """
        request_bottle, reply_bottle = self._yarp.Bottle(), self._yarp.Bottle()
        request_bottle.fromString(request)
        is_connected = self._port.getOutputCount() > 0 or self._port.addOutput(self._contact)
        if not (is_connected and self._port.write(request_bottle, reply_bottle)):
            raise RobotError(
                f"{self.name} did not reply within timeout_s={self._timeout_s:g}: "
                "its process has exited, is unresponsive or is unreachable"
            )
        reply = decode_bottle(reply_bottle)
        if reply[:1] in _FAILURE_TOKENS or reply[-1:] in _FAILURE_TOKENS:
            raise RobotError(f"{self.name} rejected the request `{request}`")
        return reply

    def close(self) -> None:
        """Close the connection."""
        self._port.close()
