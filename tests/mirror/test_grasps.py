import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor.icub import Simulator, hand_keypoints
from sensorimotor.mirror import read_recordings, record_grasps
from sensorimotor.mirror.postures import GRASPS, START_POSTURE_DEG
from sensorimotor.mirror.views import project


@pytest.fixture(scope="module")
def data():
    return record_grasps(60, views=[0], random_state=0)


@pytest.fixture(scope="module")
def motor(data):
    return np.array(data.motor)


@pytest.fixture(scope="module")
def limits_deg():
    return Simulator().arm.limits_deg


def test_record_grasps_motor_shape(motor):
    assert motor.shape == (180, 16, 16)


def test_record_grasps_start_posture(motor, limits_deg):
    assert_array_equal(motor[:, 0], np.tile(START_POSTURE_DEG, (180, 1)).clip(*limits_deg.T))


def test_record_grasps_within_joint_limits(motor, limits_deg):
    assert ((limits_deg[:, 0] <= motor) & (motor <= limits_deg[:, 1])).all()


def test_record_grasps_minimum_jerk_trajectory(motor):
    displacement, time = motor[0] - motor[0, 0], np.arange(16)[:, None] / 15
    assert_allclose(displacement, displacement[-1] * time**3 * (10 - 15 * time + 6 * time**2))


def test_record_grasps_noise_std(data, motor):
    noise_deg = motor[:, -1] - [GRASPS[grasp].posture_deg for grasp in data.grasps]
    assert noise_deg.std() == pytest.approx(2, abs=0.1)


def test_record_grasps_visual_matches_motor(data):
    assert_allclose(data.visual[7], project(hand_keypoints(data.motor[7]), [0]))


def test_record_grasps_view_selection_invariance():
    two_views = record_grasps(1, (0, 90), random_state=3)
    one_view = record_grasps(1, [90], random_state=3)
    assert_array_equal(two_views.visual[2][1], one_view.visual[2][0])


def record_until_interrupt(directory):
    """Interrupt the third movement, and return the exception."""
    robot, remaining_moves = Simulator(), iter(range(40))
    original_move_to = robot.arm.move_to

    def move_or_interrupt(target_deg):
        if next(remaining_moves, None) is None:
            raise KeyboardInterrupt
        original_move_to(target_deg)

    robot.arm.move_to = move_or_interrupt
    with pytest.raises(KeyboardInterrupt) as exception_info:
        record_grasps(random_state=0, robot=robot, save_to=directory)
    return exception_info.value


def test_record_grasps_interrupt_attaches_completed_movements():
    recorded = record_until_interrupt(None).recorded
    assert_array_equal(recorded.visual, record_grasps(1, random_state=0).visual[:2])


def test_record_grasps_interrupt_saves_completed_movements(tmp_path):
    directory = tmp_path / "recordings"
    record_until_interrupt(directory)
    saved = read_recordings(directory / "motor.csv", directory / "visual.csv")
    assert_array_equal(saved.visual, record_grasps(1, random_state=0).visual[:2])


@pytest.mark.parametrize(
    ("name", "value"),
    [("instances", 0), ("views", []), ("views", [0, 0]), ("views", [np.nan]), ("views", 3)],
)
def test_record_grasps_invalid_argument(name, value):
    with pytest.raises(ValueError, match=name):
        record_grasps(**{name: value})


def test_record_grasps_postures_reach_targets():
    target = np.mean([START_POSTURE_DEG, GRASPS["power"].posture_deg], axis=0)
    data = record_grasps(1, postures={"nudge": target}, random_state=0)
    assert data.grasps.tolist() == ["nudge"]
    np.testing.assert_allclose(data.motor[0][[0, -1]], [START_POSTURE_DEG, target], atol=6)


def test_record_grasps_path_passes_each_posture():
    path = [GRASPS["power"].posture_deg, START_POSTURE_DEG, GRASPS["side"].posture_deg]
    data = record_grasps(1, postures={"regrasp": path}, random_state=0)
    np.testing.assert_allclose(data.motor[0][::15], path, atol=6)


@pytest.mark.parametrize(
    ("postures", "message"),
    [
        ({}, "one or more action names"),
        ({"a": [0] * 7}, r"postures\['a'\] must have 16 values"),
        ({"a": [500] * 16}, "at 500 degrees, outside its limits"),
    ],
)
def test_record_grasps_invalid_postures(postures, message):
    with pytest.raises(ValueError, match=message):
        record_grasps(1, postures=postures)
