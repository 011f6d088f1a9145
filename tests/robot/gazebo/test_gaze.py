"""Looks, judged by the true direction of the emulated camera."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.icub import RobotError, YarpRobot
from sensorimotor.icub.kinematics import VERSION
from tests.icub.test_robot import make_square
from tests.robot.environment.client import read_gaze_settings, send_gaze_request
from tests.robot.gazebo.profiles import parametrize_profile


@pytest.fixture
def _visible_object(emulator):
    emulator.camera.scene = [make_square(3, 0)]


def assert_look_accurate(robot, emulator, target_deg):
    robot.gaze.look_at(*target_deg)
    error_deg = np.abs(np.subtract(emulator.get_camera_angles_deg(), target_deg)).max()
    print(f"error {error_deg:.2f} deg")
    assert error_deg <= 0.5
    assert_allclose(robot.gaze.angles_deg(), emulator.get_camera_angles_deg(), atol=0.1)


@pytest.mark.usefixtures("_visible_object")
@parametrize_profile("classic", "gz_sim", "gz_sim_stamp_fix")
def test_look_at_points_camera_at_target(robot, emulator, caplog):
    for target_deg in [(10, -5), (-8, 6)]:
        assert_look_accurate(robot, emulator, target_deg)
    assert caplog.text == ""


@pytest.mark.usefixtures("_visible_object")
@parametrize_profile("classic", real_time_factor=0.17)
def test_look_at_slow_simulation_uses_controller(robot, emulator):
    assert_look_accurate(robot, emulator, (6, -3))
    assert list(emulator.get_joints("head").modes[3:]) == ["mix"] * 3


@pytest.mark.usefixtures("_visible_object")
@parametrize_profile("classic")
def test_look_at_reaches_measured_limits(emulator):
    with YarpRobot("gazebo", speed_deg_s=100) as robot:
        for target_deg in [(20, -5), (30, 15), (-14, -20)]:
            assert_look_accurate(robot, emulator, target_deg)
        assert robot.gaze.limits_deg.tolist() == [[-14, 30], [-20, 15]]


@pytest.mark.usefixtures("_visible_object")
@parametrize_profile("classic")
def test_look_at_rejects_target_beyond_measured_limits(robot):
    with pytest.raises(ValueError, match="azimuth must be within -14 to 30 degrees, got -25"):
        robot.gaze.look_at(-25, 0)


@parametrize_profile("classic")
def test_convention_is_measured_once_an_object_is_visible(robot, emulator, caplog):
    emulator.camera.scene = [make_square(32, 0)]
    assert_look_accurate(robot, emulator, (28, 0))
    assert caplog.text == ""


@parametrize_profile("classic")
def test_look_at_empty_scene_warns_once(robot, caplog):
    robot.gaze.look_at(10, 0)
    robot.gaze.look_at(5, 0)
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert "--eye-convention" in record.message


@parametrize_profile("classic")
def test_angles_before_measurement_warn(robot, emulator, caplog):
    emulator.set_posture("head", [0, 0, 0, 0, 20, 0])
    robot.gaze.angles_deg()
    assert "--eye-convention" in caplog.text


@parametrize_profile("classic")
def test_look_at_without_camera_warns(caplog):
    with YarpRobot("gazebo", ports={"camera": "/absent"}) as robot:
        robot.gaze.look_at(10, 0)
    assert "/absent is not registered" in caplog.text


@parametrize_profile("classic")
def test_eye_convention_argument_needs_no_measurement(emulator, caplog):
    with YarpRobot("gazebo", ports={"camera": "/absent"}, eye_convention="sum") as robot:
        assert_look_accurate(robot, emulator, (10, 0))
    assert caplog.text == ""


@parametrize_profile("gz_sim_stamp_fix")
def test_look_at_fallback_restores_controller(emulator):
    initial_settings = read_gaze_settings()
    with YarpRobot("gazebo", eye_convention="mean") as robot:
        robot.gaze.look_at(5, 0)
        assert read_gaze_settings() == initial_settings
        assert send_gaze_request("get done") == [1]


@parametrize_profile("gz_sim_stamp_fix")
def test_look_at_has_no_fallback_on_physical_robot(emulator):
    arguments = {"ports": {"arm": "/icub/right_arm"}, "allow_motion": True}
    with (
        YarpRobot("gazebo", eye_convention="mean", **arguments) as robot,
        pytest.raises(RobotError, match="--eye-control direct"),
    ):
        robot.gaze.look_at(5, 0)
    assert emulator.get_camera_angles_deg() == (0, 0)


@parametrize_profile("gz_sim_stamp_fix")
def test_move_to_recovers_from_mixed_mode(robot, emulator):
    joints = emulator.get_joints("head")
    joints.modes[3:] = "mix"
    robot.head.move_to([0, 0, 0, 0, 4, 0])
    assert_allclose(joints.positions_deg[VERSION], 4, atol=0.1)


@parametrize_profile("gz_sim", steady_state_error_deg=0.6)
def test_look_at_direct_corrects_steady_state_error(emulator):
    with YarpRobot("gazebo", eye_convention="mean") as robot:
        assert_look_accurate(robot, emulator, (6, 4))


@parametrize_profile("gz_sim")
def test_look_at_direct_peak_speed(emulator):
    joints = emulator.get_joints("head")
    with YarpRobot("gazebo", eye_convention="mean") as robot:
        robot.gaze.look_at(6, 0)
        assert 9 < joints.peak_speeds_deg_s.max() <= 10
        robot.gaze.look_at(-6, 0)
        assert 18 < joints.peak_speeds_deg_s.max() <= 20
        robot.head.move_to([8, 0, 0, 0, 0, 0])
        assert 9 < joints.peak_speeds_deg_s[0] <= 10


@parametrize_profile("classic", "gz_sim")
def test_look_at_blocked_eye_raises(emulator):
    emulator.get_joints("head").is_blocked[VERSION] = True
    with (
        YarpRobot("gazebo", eye_convention="mean") as robot,
        pytest.raises(RobotError, match=r"gaze stopped at|eyes_version stalled"),
    ):
        robot.gaze.look_at(4, 0)
