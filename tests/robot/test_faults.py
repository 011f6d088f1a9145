"""Killed and suspended peers cause a `RobotError` within five seconds, and leak no resources."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from sensorimotor.icub import RobotError, YarpRobot
from tests.robot.environment.client import (
    PRESET,
    assert_head_stationary,
    list_driver_ports,
    make_arm_posture,
    read_gaze_settings,
    read_left_eye_deg,
    send_board_request,
    send_gaze_request,
    set_posture,
    wait_until,
)

MAX_FAILURE_LATENCY_S = 5
ROBOT_PROCESSES = ("arm", "torso", "head", "gaze", "camera")
parametrize_signal = pytest.mark.parametrize(
    "signal_number", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "suspend"]
)


def count_resources():
    """Return this process's numbers of threads, including YARP's, and file descriptors."""
    return [len(list(Path("/proc/self", kind).iterdir())) for kind in ("task", "fd")]


def open_robot():
    return YarpRobot(PRESET, eye_convention="mean")


@contextmanager
def expect_clean_failure(environment, message):
    """Yield a robot with every part connected, and a function that injects the fault."""
    fault_times_s = []

    def inject_fault(signal_number, *names):
        fault_times_s.append(time.monotonic())
        environment.send_signal(signal_number, *names)

    initial_counts = count_resources()
    with pytest.raises(RobotError, match=message), open_robot() as robot:  # noqa: PT012
        robot.arm.angles_deg()
        robot.camera.image()
        robot.gaze.look_at(0, 0)
        yield robot, inject_fault
    latency_s = time.monotonic() - fault_times_s[0]
    print(f"time to error and close: {latency_s:.1f} s")
    assert latency_s < MAX_FAILURE_LATENCY_S
    wait_until(
        lambda: np.less_equal(count_resources(), initial_counts).all(), "resource release", 1
    )


@parametrize_signal
@pytest.mark.parametrize(
    ("process_names", "message"),
    [
        (("arm",), "right_arm.*may still be moving"),
        (("server",), "name server"),
        ((*ROBOT_PROCESSES, "server"), "may still be moving"),
    ],
    ids=["arm", "name server", "all"],
)
@pytest.mark.usefixtures("_blocked_elbow")
def test_move_to_peer_failure(environment, run_after_delay, signal_number, process_names, message):
    with (
        expect_clean_failure(environment, message) as (robot, inject_fault),
        run_after_delay(lambda: inject_fault(signal_number, *process_names), 0.1),
    ):
        robot.arm.move_to(make_arm_posture(90))
    if "server" not in process_names:
        assert list_driver_ports() == []
        assert read_gaze_settings()["yaw"] == [-55, 55]


@parametrize_signal
@pytest.mark.parametrize("process_name", ["head", "gaze", "server"])
def test_look_at_peer_failure(environment, run_after_delay, signal_number, process_name):
    message = {"head": "/icubSim/head", "gaze": "/iKinGazeCtrl", "server": "name server"}[
        process_name
    ]
    with expect_clean_failure(environment, message) as (robot, inject_fault):
        send_gaze_request("set Teyes 2.0")
        with run_after_delay(lambda: inject_fault(signal_number, process_name)):
            robot.gaze.look_at(40, 0)
    if process_name == "gaze":
        time.sleep(0.1)
        stopped_deg = read_left_eye_deg()
        time.sleep(0.2)
        assert read_left_eye_deg() == stopped_deg
    if (process_name, signal_number) == ("server", signal.SIGSTOP):
        environment.send_signal(signal.SIGCONT, "server")
        assert_head_stationary()
        assert read_left_eye_deg()[0] < 39
        assert read_gaze_settings()["yaw"] == [-55, 55]


def test_look_at_all_peers_suspended(environment, run_after_delay):
    with expect_clean_failure(environment, "may still be moving") as (robot, inject_fault):
        send_gaze_request("set Teyes 2.0")
        with run_after_delay(lambda: inject_fault(signal.SIGSTOP, *ROBOT_PROCESSES, "server")):
            robot.gaze.look_at(40, 0)


def test_encoders_of_killed_board_raise(environment, robot):
    set_posture("torso", [11.0, 12.0, 13.0])
    robot.torso.angles_deg()
    environment.kill_process("torso")
    for operation in (robot.torso.angles_deg, lambda: robot.torso.move_to([0, 0, 0])):
        with pytest.raises(RobotError, match="no new encoder values"):
            operation()


def test_move_to_suspended_board_is_not_deferred(environment, robot):
    robot.arm.angles_deg()
    with environment.suspend_processes("arm"):
        start_s = time.monotonic()
        with pytest.raises(RobotError, match="unresponsive"):
            robot.arm.move_to(make_arm_posture(90))
        assert time.monotonic() - start_s < MAX_FAILURE_LATENCY_S
    time.sleep(0.2)
    assert send_board_request("arm", "[get] [poss]")[2][3] == 15.5
    robot.arm.move_to(make_arm_posture(90))


def test_init_suspended_server_is_interruptible(environment, run_after_delay, send_sigint):
    with environment.suspend_processes("server"):
        start_s = time.monotonic()
        with pytest.raises(KeyboardInterrupt), run_after_delay(send_sigint):
            YarpRobot(PRESET, timeout_s=30)
        assert time.monotonic() - start_s < MAX_FAILURE_LATENCY_S


def test_init_suspended_server_times_out(environment):
    with environment.suspend_processes("server"):
        start_s = time.monotonic()
        with pytest.raises(RobotError, match=r"name server at 127\.0\.0\.1:10000 did not reply"):
            YarpRobot(PRESET)
        assert time.monotonic() - start_s < MAX_FAILURE_LATENCY_S


def run_python(source, **variables):
    return subprocess.run(
        [sys.executable, "-c", f"from sensorimotor.icub import YarpRobot\n{source}"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_init_without_configuration_raises(tmp_path):
    config_variables = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"), str(tmp_path))
    result = run_python(
        "import yarp; yarp.Network.init(); print(yarp.Network.checkNetwork()); YarpRobot('gazebo')",
        **config_variables,
    )
    assert result.stdout.split()[-1] == "True"
    assert "RobotError: no YARP name server is configured" in result.stderr


def test_exit_without_close_releases_robot():
    initial_settings = read_gaze_settings()
    result = run_python("YarpRobot('gazebo', eye_convention='mean').gaze.look_at(10, 0)")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert read_gaze_settings() == initial_settings
    assert list_driver_ports() == []


def test_close_unregisters_ports(robot):
    robot.camera.image()
    robot.gaze.angles_deg()
    assert list_driver_ports()
    robot.close()
    assert list_driver_ports() == []


def test_closed_robot_raises(robot):
    arm, gaze, camera = robot.arm, robot.gaze, robot.camera
    robot.close()
    for operation in (lambda: arm.move_to(make_arm_posture(40)), gaze.angles_deg, camera.image):
        with pytest.raises(RobotError, match="closed"):
            operation()
