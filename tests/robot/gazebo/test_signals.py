"""SIGTERM and SIGHUP, sent to a client process while the robot moves."""

import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import pytest

from tests.robot.environment.client import (
    ELBOW,
    assert_head_stationary,
    list_driver_ports,
    read_gaze_settings,
    wait_until,
)

parametrize_signal = pytest.mark.parametrize(
    "signal_number", [signal.SIGTERM, signal.SIGHUP], ids=["sigterm", "sighup"]
)

# The test runner may have been started with these signals ignored, which its children inherit.
PREAMBLE = """
import os, signal, sys, threading
from sensorimotor.icub import YarpRobot

signal.signal(signal.SIGTERM, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

def move_elbow(robot, angle_deg=60):
    target_deg = robot.arm.angles_deg()
    target_deg[3] = angle_deg
    robot.arm.move_to(target_deg)
"""


@contextmanager
def start_client(source):
    command = [sys.executable, "-c", PREAMBLE + textwrap.dedent(source)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def signal_during_move(emulator, source, *signal_numbers):
    """Signal the client once the elbow moves. Return its exit code, output and the overrun."""
    joints = emulator.get_joints("arm")
    with start_client(source) as process:
        wait_until(lambda: joints.positions_deg[ELBOW] > 16, "the elbow to move")
        start_deg = joints.positions_deg[ELBOW]
        for signal_number in signal_numbers:
            process.send_signal(signal_number)
        output, _ = process.communicate(timeout=60)
    wait_until(lambda: joints.is_motion_done, "the elbow to stop")
    overrun_deg = joints.positions_deg[ELBOW] - start_deg
    print(f"overrun {overrun_deg:.2f} deg")
    return process.returncode, output, overrun_deg


@parametrize_signal
@pytest.mark.parametrize(
    "source",
    [
        "with YarpRobot('gazebo') as robot: move_elbow(robot)",
        "move_elbow(YarpRobot('gazebo'))",
        "threading.Thread(target=move_elbow, args=[YarpRobot('gazebo')]).start(); signal.pause()",
    ],
    ids=["context_manager", "unclosed", "worker_thread"],
)
def test_signal_stops_move(emulator, source, signal_number):
    exit_code, _, overrun_deg = signal_during_move(emulator, source, signal_number)
    assert overrun_deg < 3
    assert exit_code == 128 + signal_number
    assert list_driver_ports() == []


@parametrize_signal
def test_signal_restores_gaze_controller(emulator, signal_number):
    initial_settings = read_gaze_settings()
    with start_client("YarpRobot('gazebo').gaze.look_at(28, 0)") as process:
        wait_until(lambda: emulator.get_camera_angles_deg()[0] > 1, "the eyes to move")
        process.send_signal(signal_number)
        process.wait(timeout=60)
    assert read_gaze_settings() == initial_settings
    assert_head_stationary()
    assert list_driver_ports() == []


def test_sigterm_after_sighup_does_not_interrupt_cleanup(emulator):
    source = """
        try:
            move_elbow(YarpRobot('gazebo'))
        finally:
            os.kill(os.getpid(), signal.SIGTERM)
            threading.Event().wait(0.1)
            print('cleanup finished')
    """
    exit_code, output, _ = signal_during_move(emulator, source, signal.SIGHUP)
    assert (exit_code, output) == (128 + signal.SIGHUP, "cleanup finished\n")


@pytest.mark.parametrize(
    ("handler", "expected_output"),
    [("lambda *_: print('handled')", "handled\n"), ("signal.SIG_IGN", "")],
    ids=["callable", "ignored"],
)
def test_sigterm_host_handler_is_kept(emulator, handler, expected_output):
    source = f"signal.signal(signal.SIGTERM, {handler}); move_elbow(YarpRobot('gazebo'), 25)"
    exit_code, output, _ = signal_during_move(emulator, source, signal.SIGTERM)
    assert (exit_code, output) == (0, expected_output)
    assert emulator.get_joints("arm").positions_deg[ELBOW] == pytest.approx(25, abs=0.1)


def test_sigterm_host_handler_that_closes_robot_stops_move(emulator):
    source = """
        robot = YarpRobot('gazebo')
        signal.signal(signal.SIGTERM, lambda *_: (robot.close(), os._exit(7)))
        move_elbow(robot)
    """
    exit_code, _, overrun_deg = signal_during_move(emulator, source, signal.SIGTERM)
    assert overrun_deg < 3
    assert exit_code == 7
    assert list_driver_ports() == []


def test_sigterm_keeps_finished_grasps_of_mirror_command(emulator, tmp_path):
    source = f"""
        from sensorimotor.cli import main
        from sensorimotor.icub.yarp.joints import YarpJoints

        move_indices = iter(range(1000))

        def move_until_terminated(self, target_deg):
            if next(move_indices) == 20:
                os.kill(os.getpid(), signal.SIGTERM)

        YarpJoints.move_to = move_until_terminated
        sys.exit(main(['mirror', '--robot', 'gazebo', '--out', {str(tmp_path)!r}]))
    """
    with start_client(source) as process:
        assert process.wait(timeout=120) == 128 + signal.SIGTERM
    assert len(list(tmp_path.glob("recordings-*/motor.csv"))) == 1
    assert list_driver_ports() == []
