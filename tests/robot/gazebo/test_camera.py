"""Frame freshness when the simulation is slower than the image port."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor.icub import RobotError
from tests.icub.test_robot import compute_centroid, make_square
from tests.robot.gazebo.profiles import PROFILES, parametrize_profile


@parametrize_profile(*PROFILES, real_time_factor=0.1)
def test_image_shows_current_scene(robot, emulator):
    for color in [(200, 10, 30), (0, 90, 0)]:
        emulator.camera.scene = [make_square(0, 0, color)]
        assert tuple(robot.camera.image()[120, 160]) == color


@parametrize_profile("classic", real_time_factor=0.015)
def test_image_timeout_follows_robot_clock(robot, emulator):
    """A frame takes 2.2 s, which is longer than the image timeout."""
    emulator.camera.scene = [make_square(0, 0)]
    assert tuple(robot.camera.image()[120, 160]) == (0, 0, 0)


@parametrize_profile("gz_sim", "gz_sim_stamp_fix", real_time_factor=0.1)
def test_image_follows_last_move(robot, emulator):
    emulator.camera.scene = [make_square(0, 0)]
    robot.head.move_to([0, 0, 0, 0, 0, 0])
    robot.camera.image()
    robot.head.move_to([0, 0, 0, 0, 2, 0])
    # 2 degrees are 12 pixels.
    assert_allclose(compute_centroid(robot.camera.image()), [120, 148], atol=0.6)


@parametrize_profile("gz_sim_stamp_fix")
def test_image_rejects_frame_from_before_move(robot, emulator):
    emulator.camera.scene = [make_square(0, 0)]
    robot.camera.image()
    emulator.camera.is_rendering = False
    robot.head.move_to([0, 0, 0, 0, 4, 0])
    with pytest.raises(RobotError, match="identical to one from before the eye moved"):
        robot.camera.image()


@parametrize_profile("gz_sim_stamp_fix")
@pytest.mark.parametrize(("square_count", "version_deg"), [(1, 0), (0, 4)], ids=["static", "empty"])
def test_image_accepts_valid_identical_frame(robot, emulator, square_count, version_deg):
    emulator.camera.scene = [make_square(0, 0)] * square_count
    first_image = robot.camera.image()
    robot.head.move_to([0, 0, 0, 0, version_deg, 0])
    assert_array_equal(robot.camera.image(), first_image)
