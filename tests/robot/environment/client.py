"""Requests to the test environment that bypass the drivers' checks, as another client's would."""

import subprocess
import time
from contextlib import closing

import numpy as np
from numpy.testing import assert_allclose

from sensorimotor.icub import RobotError
from sensorimotor.icub.yarp import PRESETS
from sensorimotor.icub.yarp._network.bindings import format_floats
from sensorimotor.icub.yarp._network.session import Session

PRESET = "icub-sim"
PORTS = PRESETS[PRESET]
HOME_ARM_DEG = np.array([0, 0, 0, 15.5, 0, 0, 0, 0, 10, 0, 0, 0, 0, 0, 0, 0.0])
ELBOW = 3
_DEFAULT_TIMEOUT_S = 60


def require_isolation():
    """Raise unless loopback is the only interface: YARP multicasts, and the tests move robots."""
    output = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
    if [line.split()[0] for line in output.splitlines()] != ["lo"]:
        raise RuntimeError("run this through tests/robot/run-isolated, as `make test-robot` does")


def wait_until(condition, description, timeout_s=_DEFAULT_TIMEOUT_S, interval_s=0.02):
    """Return the first truthy result of `condition()`, retrying after a `RobotError`."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        try:
            if result := condition():
                return result
        except RobotError:
            pass
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"timed out after {timeout_s} s waiting for {description}")
        time.sleep(interval_s)


def open_session():
    return closing(Session(timeout_s=5))


def send_request(port_name, request):
    with open_session() as session:
        return session.open_client(port_name).send_request(request)


def send_board_request(part, request):
    return send_request(f"{PORTS.to_dict()[part]}/rpc:i", request)


def send_gaze_request(request):
    return send_request(f"{PORTS.gaze}/rpc", request)[1:]


def read_encoders(part):
    return send_board_request(part, "[get] [encs]")[2]


def read_control_modes(part):
    return send_board_request(part, "[get] [icmd] [cmds]")[2]


def set_posture(part, angles_deg):
    for index in range(len(angles_deg)):
        send_board_request(part, f"[set] [icmd] [cmod] {index} [pos]")
    send_board_request(part, f"[set] [poss] ({format_floats(angles_deg)})")
    wait_until(lambda: read_encoders(part) == list(angles_deg), f"the {part} posture")


def make_arm_posture(elbow_deg):
    """Return the home posture of the arm with the elbow at `elbow_deg`."""
    return np.where(np.arange(16) == ELBOW, elbow_deg, HOME_ARM_DEG)


def read_gaze_settings():
    names = ("pitch", "roll", "yaw", "eyes", "track", "sacc", "Teyes", "Tneck")
    return {name: np.round(send_gaze_request(f"get {name}"), 6).tolist() for name in names}


def read_left_eye_deg():
    *_, tilt, version, vergence = read_encoders("head")
    return version + vergence / 2, tilt


def assert_head_stationary():
    # The last command needs this long to reach the encoders.
    time.sleep(0.15)
    start_deg = read_encoders("head")
    time.sleep(0.3)
    assert_allclose(read_encoders("head"), start_deg, atol=0.01)
    assert send_gaze_request("get done") == [1]


def list_driver_ports():
    """Return the port names that the drivers have registered with the name server."""
    output = subprocess.check_output(
        ["yarp", "name", "list"], text=True, timeout=_DEFAULT_TIMEOUT_S
    )
    return [token for token in output.split() if token.startswith("/sensorimotor/")]
