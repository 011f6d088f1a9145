"""A client session on a YARP network: name resolution, port registration, polling and cleanup.

YARP's own lookup, registration and connection calls block indefinitely on an unresponsive peer
and ignore Ctrl-C. The session sends the equivalent requests through `RpcClient`, which times out.
"""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Thread
from typing import Any

from sensorimotor.icub.robot import RobotError
from sensorimotor.icub.yarp._network.bindings import load_yarp, parse_properties
from sensorimotor.icub.yarp._network.rpc import Address, RpcClient
from sensorimotor.icub.yarp._network.signals import termination_handler

_POLL_INTERVAL_S = 0.002
_HEARTBEAT_INTERVAL_S = 0.5


@contextmanager
def run_in_background(callback: Callable[[], None]) -> Iterator[None]:
    """Run `callback` in a thread, and join it at the end of the block."""
    thread = Thread(target=callback)
    try:
        thread.start()
    except RuntimeError:  # Threads cannot start during interpreter shutdown.
        callback()
    try:
        yield
    finally:
        if thread.is_alive():
            thread.join()


class Session:
    """The owner of one robot's connections and registered ports.

    Parameters
    ----------
    timeout_s : float
        Timeout of each request in seconds.
    """

    def __init__(self, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self.yarp = load_yarp()
        # checkNetwork() returns true even when no name server is configured.
        contact = self.yarp.Network.getNameServerContact()
        if not contact.isValid():
            raise RobotError(
                "no YARP name server is configured: start one with `yarpserver --write`, "
                "or select the robot's with `yarp conf HOST PORT`"
            )
        self._server_address: Address = contact.getHost(), contact.getPort()
        self.server_name = "the YARP name server at {}:{}".format(*self._server_address)
        self._name_client = RpcClient(self.server_name, self._server_address, timeout_s)
        self._registered_names: list[str] = []
        self._close_callbacks: list[Callable[[], None]] = [self._unregister_ports]
        self._is_closed = False
        self._last_heartbeat_s = 0.0
        try:
            self._ping_name_server()
        except BaseException:
            self._name_client.close()
            raise

    def _query_name(self, name: str) -> dict[str, Any]:
        record = parse_properties(self._name_client.send_request(f'bot query "{name}"'))
        self._last_heartbeat_s = time.monotonic()
        return record

    def _ping_name_server(self) -> None:
        self._query_name("/root")

    def check_open(self) -> None:
        """Raise `RobotError` if the session is closed."""
        if self._is_closed:
            raise RobotError("the robot is closed")

    def is_registered(self, name: str) -> bool:
        """Return whether the name server knows the port `name`."""
        self.check_open()
        return "ip" in self._query_name(name)

    def resolve_name(self, name: str) -> Address:
        """Return the address of the port `name`, or raise `RobotError` if it is not registered."""
        self.check_open()
        record = self._query_name(name)
        if "ip" not in record:
            raise RobotError(
                f"{name} is not registered with {self.server_name}: is its process running?"
            )
        return record["ip"], record["port_number"]

    def open_client(self, name: str, on_close: Callable[[], None] = lambda: None) -> RpcClient:
        """Return a client of the port `name`. `close` calls `on_close` and then closes it."""
        client = RpcClient(name, self.resolve_name(name), self.timeout_s)

        def close_client() -> None:
            with closing(client):
                on_close()

        self.add_close_callback(close_client)
        return client

    def send_admin_request(
        self, name: str, request: str, address: Address | None = None
    ) -> list[Any]:
        """Send a request that lists, adds or removes connections of the port `name`."""
        address = address or self.resolve_name(name)
        with closing(RpcClient(name, address, self.timeout_s, admin=True)) as client:
            return client.send_request(request)

    def register_port(self) -> tuple[str, Address]:
        """Register a unique name for a local port, and return the name and its address."""
        self.check_open()
        name = f"/sensorimotor/{uuid.uuid4().hex[:12]}"
        self._registered_names.append(name)
        self._send_name_command(f"register {name} tcp {os.environ.get('YARP_IP', '...')}")
        return name, self.resolve_name(name)

    def _send_name_command(self, request: str) -> None:
        # The name server replies to these commands in text mode only.
        with closing(
            RpcClient(self.server_name, self._server_address, self.timeout_s, carrier="text_ack")
        ) as client:
            client.send_request(request)

    def poll_until_timeout(self, timeout_s: float) -> Iterator[None]:
        """Yield once per polling interval for `timeout_s` seconds, and monitor the name server."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            termination_handler.propagate_exit()
            self.check_open()
            if time.monotonic() - self._last_heartbeat_s > _HEARTBEAT_INTERVAL_S:
                self._ping_name_server()
            # Poll once after the deadline, so that a pause of this process causes no timeout.
            has_expired = time.monotonic() > deadline_s
            yield
            if has_expired:
                return
            time.sleep(_POLL_INTERVAL_S)

    def add_close_callback(self, callback: Callable[[], None]) -> None:
        """Register `callback` to run in `close`."""
        self._close_callbacks.append(callback)

    def _unregister_ports(self) -> None:
        with closing(self._name_client), suppress(RobotError):
            self._ping_name_server()
            for name in self._registered_names:
                self._send_name_command(f"unregister {name}")

    def close(self) -> None:
        """Run the close callbacks concurrently, since each unresponsive peer costs a timeout."""
        self._is_closed = True
        with ExitStack() as stack:
            while self._close_callbacks:
                stack.enter_context(run_in_background(self._close_callbacks.pop()))
