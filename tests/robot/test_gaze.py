import itertools
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.icub import RobotError, YarpRobot
from sensorimotor.icub.kinematics import JOINTS
from tests.icub.test_robot import make_square
from tests.robot.environment.client import (
    PRESET,
    assert_head_stationary,
    read_encoders,
    read_gaze_settings,
    read_left_eye_deg,
    send_gaze_request,
    wait_until,
)

# The controller follows its previous neck target until its solver has applied the binding.
NECK_TOLERANCE_DEG = 0.5


@pytest.fixture
def _other_client_settings():
    """Apply non-default settings, which the driver must restore."""
    (context_id,) = send_gaze_request("store")
    for request in ("bind pitch -10.0 5.0", "set Teyes 0.2", "set sacc 1"):
        send_gaze_request(request)
    yield
    send_gaze_request(f"restore {context_id}")


def test_look_at_accuracy(robot, is_full_size):
    targets = list(itertools.product((-30, 0, 30), (-12, 12)))
    random_count = 100 if is_full_size else 4
    targets += np.random.default_rng(0).uniform([-30, -12], [30, 12], (random_count, 2)).tolist()
    errors_deg = []
    for target in targets:
        robot.gaze.look_at(*target)
        errors_deg.append(np.abs(np.subtract(read_left_eye_deg(), target)).max())
    print(f"{len(targets)} looks: max {max(errors_deg):.3f}, mean {np.mean(errors_deg):.3f} deg")
    assert max(errors_deg) <= 0.5
    assert_allclose(read_encoders("head")[:3], 0, atol=NECK_TOLERANCE_DEG)


def test_look_at_ignores_early_done_flag(robot):
    for azimuth in (15, -15, -14):
        assert send_gaze_request("get done") == [1]
        robot.gaze.look_at(azimuth, 0)
        assert_allclose(read_left_eye_deg(), (azimuth, 0), atol=0.5)
    assert_head_stationary()


def test_look_at_elevation_at_wide_azimuth(robot):
    robot.gaze.look_at(35, 12)
    assert_allclose(read_left_eye_deg(), (35, 12), atol=0.5)
    send_gaze_request("look ang (abs 35.0 12.0 5.0)")
    wait_until(lambda: read_left_eye_deg()[1] > 14, "the controller to overshoot 12 degrees")


def test_look_at_clamped_target_raises(environment):
    environment.start_gaze_controller("[eye_tilt]\nmin -5.0\nmax 5.0")
    initial_settings = read_gaze_settings()
    with YarpRobot(PRESET) as robot:
        with pytest.raises(
            RobotError, match=r"stopped at \(.*, [45]\.\d\) .* expected \(0\.0, 12\.0\)"
        ):
            robot.gaze.look_at(0, 12)
        assert send_gaze_request("get done") == [1]
        assert read_gaze_settings() == initial_settings


def test_look_at_preserves_blocked_eyes_setting():
    send_gaze_request("bind eyes 5.0")
    with YarpRobot(PRESET) as robot:
        robot.gaze.look_at(20, 0)
        assert_allclose(read_left_eye_deg(), (20, 0), atol=0.5)
    blocked_vergence = send_gaze_request("get eyes")
    send_gaze_request("clear eyes")
    assert blocked_vergence == [5]


def test_look_at_corrects_calibration_offset(environment):
    cos, sin = np.cos(np.radians(2)), np.sin(np.radians(2))
    extrinsics = f"HN (1.0 0.0 0.0 0.0 0.0 {cos} {-sin} 0.0 0.0 {sin} {cos} 0.0 0.0 0.0 0.0 1.0)\n"
    environment.start_gaze_controller(
        extra_calibration=f"[ALIGN_KIN_LEFT]\n{extrinsics}[ALIGN_KIN_RIGHT]\n{extrinsics}"
    )
    assert dict(map(tuple, send_gaze_request("get tweak")[0]))["camera_extrinsics_left"][5] < 1
    with YarpRobot(PRESET) as robot:
        robot.gaze.look_at(10, 5)
    assert_allclose(read_left_eye_deg(), (10, 5), atol=0.5)


@pytest.mark.usefixtures("_other_client_settings")
def test_close_restores_gaze_settings():
    initial_settings = read_gaze_settings()
    with YarpRobot(PRESET) as robot:
        robot.gaze.look_at(20, 5)
        assert read_gaze_settings()["yaw"] == [0, 0]
    assert read_gaze_settings() == initial_settings
    assert_head_stationary()
    assert_allclose(read_encoders("head")[:3], 0, atol=NECK_TOLERANCE_DEG)


@pytest.mark.usefixtures("_other_client_settings")
def test_look_at_sigint_restores_settings(robot, run_after_delay, send_sigint):
    initial_settings, trajectory_times_s = read_gaze_settings(), []

    def interrupt_look():
        wait_until(lambda: read_left_eye_deg()[0] > 2, "the eyes to start")
        trajectory_times_s.extend(send_gaze_request("get Teyes"))
        send_sigint()

    with pytest.raises(KeyboardInterrupt), run_after_delay(interrupt_look, 0):
        robot.gaze.look_at(45, 0)
    assert trajectory_times_s == [0.75]
    assert read_gaze_settings() == initial_settings
    assert_head_stationary()
    assert read_left_eye_deg()[0] < 44


def test_look_at_prevents_controller_restart(robot, monkeypatch):
    def wait_for_controller(*arguments):
        time.sleep(0.1)
        wait_until(robot.gaze.controller.is_motion_done, "the look", interval_s=0.002)

    monkeypatch.setattr(
        "sensorimotor.icub.yarp.gaze.MotionMonitor.wait_until_finished", wait_for_controller
    )
    for azimuth in (15, -15, 10):
        robot.gaze.look_at(azimuth, 0)
        assert [send_gaze_request("get done") for _ in range(10)] == [[1]] * 10


def test_look_at_requires_motion_permission():
    initial_settings = read_gaze_settings()
    with YarpRobot(PRESET, ports={"arm": "/icub/right_arm"}) as robot:
        with pytest.raises(PermissionError, match="--allow-motion"):
            robot.gaze.look_at(10, 0)
        assert read_gaze_settings() == initial_settings


def test_gaze_rejects_controller_of_other_head(environment):
    environment.start_board("other", "/icubSim/other", JOINTS["head"].values())
    with (
        YarpRobot(PRESET, ports={"head": "/icubSim/other"}) as robot,
        pytest.raises(RobotError, match="is not connected to /icubSim/other"),
    ):
        robot.gaze.look_at(10, 0)
    assert read_left_eye_deg() == (0, 0)


def test_gaze_rejects_suspended_controller(robot):
    send_gaze_request("susp")
    try:
        with pytest.raises(RobotError, match="suspended"):
            robot.gaze.look_at(10, 0)
    finally:
        send_gaze_request("run")


def test_look_at_measures_mean_convention(environment, robot, caplog):
    environment.set_scene([make_square(5, 0)])
    robot.gaze.look_at(10, 0)
    assert robot.gaze.eye_convention == "mean"
    assert_allclose(read_left_eye_deg(), (10, 0), atol=0.5)
    assert caplog.text == ""


def test_look_at_direct_needs_no_controller():
    with YarpRobot(PRESET, ports={"gaze": "/absent"}, eye_control="direct") as robot:
        robot.gaze.look_at(20, -5)
    assert read_encoders("head") == [0, 0, 0, -5, 19.5, 1]
