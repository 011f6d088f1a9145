"""The contract of the `Robot` interface. tests/robot runs the same class over YARP."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.icub import FlatShape, Intrinsics, Simulator
from sensorimotor.icub.kinematics import JOINTS, compute_left_eye_pose

parametrize_part = pytest.mark.parametrize("part", list(JOINTS))


def make_square(azimuth_deg, elevation_deg, rgb=(0, 0, 0)):
    """Return a 4 cm square at 1 m from the left eye, in the given gaze direction."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    forward, up = np.cos(azimuth) * np.array([np.cos(elevation), np.sin(elevation)])
    center_m = compute_left_eye_pose(np.zeros(6))[:3, 3] + [-forward, np.sin(azimuth), up]
    offsets_m = 0.02 * np.array([[0, -1, -1], [0, 1, -1], [0, 1, 1], [0, -1, 1]])
    return FlatShape(center_m + offsets_m, rgb)


def compute_centroid(image):
    """Return the mean (row, column) of the dark pixels."""
    return np.argwhere(image[..., 0] < 128).mean(axis=0)


class RobotContract:
    """Requires the fixtures `robot`, in its home posture, and `set_scene(shapes)`."""

    gaze_tolerance_deg: float

    @parametrize_part
    def test_joints_names_and_limits(self, robot, part):
        joints = getattr(robot, part)
        assert joints.names == tuple(JOINTS[part])
        assert_allclose(joints.limits_deg, list(JOINTS[part].values()))

    @parametrize_part
    def test_move_to_blocks_until_reached(self, robot, part):
        joints = getattr(robot, part)
        lower, upper = joints.limits_deg.T
        interior = np.random.default_rng(0).uniform(lower, upper)
        for target in (lower, upper, interior, interior + 0.3):
            joints.move_to(target.tolist())
            assert_allclose(joints.angles_deg(), target, atol=1e-6)

    def test_move_to_preserves_other_parts(self, robot):
        arm_deg, head_deg = robot.arm.angles_deg(), robot.head.angles_deg()
        robot.torso.move_to([10, -5, 20])
        assert_allclose(robot.arm.angles_deg(), arm_deg)
        assert_allclose(robot.head.angles_deg(), head_deg)

    def test_joints_arrays_are_copied(self, robot):
        target = np.array([1.0, 2.0, 3.0])
        robot.torso.move_to(target)
        target[:] = robot.torso.angles_deg()[:] = 0
        assert_allclose(robot.torso.angles_deg(), [1, 2, 3])

    def test_move_to_rejects_invalid_target(self, robot):
        start_deg = robot.arm.angles_deg()
        for target, message in [
            (start_deg[:7], "16 values"),
            (start_deg[np.newaxis], r"must have shape \(16,\), got \(1, 16\)"),
            (start_deg * np.nan, "finite"),
            (start_deg + 500 * (np.arange(16) == 3), "r_elbow must be within 15.5 to 106"),
        ]:
            with pytest.raises(ValueError, match=message):
                robot.arm.move_to(target)
        assert_allclose(robot.arm.angles_deg(), start_deg)

    def test_look_at_rejects_invalid_target(self, robot):
        for target, message in [((0, 40), "elevation must be within"), ((np.inf, 0), "finite")]:
            with pytest.raises(ValueError, match=message):
                robot.gaze.look_at(*target)
        assert robot.gaze.angles_deg() == (0, 0)

    def test_look_at_preserves_neck(self, robot):
        robot.torso.move_to([10, 5, 15])
        for neck_deg, target in [([-10, 5, 20], (25, -10)), ([5, 0, -15], (-8, 6))]:
            robot.head.move_to([*neck_deg, 0, 0, 0])
            robot.gaze.look_at(*target)
            assert_allclose(robot.gaze.angles_deg(), target, atol=self.gaze_tolerance_deg)
            assert_allclose(robot.head.angles_deg()[:3], neck_deg, atol=self.gaze_tolerance_deg)

    def test_look_at_reaches_limits(self, robot):
        for target in robot.gaze.limits_deg.T:
            robot.gaze.look_at(*target)
            assert_allclose(robot.gaze.angles_deg(), target, atol=self.gaze_tolerance_deg)

    def test_image_positive_angles_are_right_and_up(self, robot, set_scene):
        set_scene([make_square(20, 10)])
        row, column = compute_centroid(robot.camera.image())
        assert row < 100
        assert column > 200

    def test_look_at_centers_target(self, robot, set_scene):
        set_scene([make_square(20, 10)])
        robot.gaze.look_at(20, 10)
        focal_px = robot.camera.intrinsics.focal_px[0]
        tolerance_px = 0.6 + np.radians(self.gaze_tolerance_deg) * focal_px
        assert_allclose(compute_centroid(robot.camera.image()), [119.5, 159.5], atol=tolerance_px)

    def test_image_format(self, robot):
        image = robot.camera.image()
        assert robot.camera.intrinsics == Intrinsics()
        assert (image.shape, image.dtype) == ((240, 320, 3), np.uint8)

    def test_image_is_new_rgb_copy(self, robot, set_scene):
        colors, images = [(200, 10, 30), (0, 90, 0), (5, 6, 250)], []
        for color in colors:
            set_scene([make_square(0, 0, color)])
            images.append(robot.camera.image())
        assert [tuple(image[120, 160]) for image in images] == colors

    def test_close_is_idempotent(self, robot):
        with robot as context_value:
            assert context_value is robot
            robot.torso.move_to([1, 2, 3])
        robot.close()


class TestSimulator(RobotContract):
    gaze_tolerance_deg = 1e-9

    @pytest.fixture
    def robot(self):
        return Simulator()

    @pytest.fixture
    def set_scene(self, robot):
        return lambda shapes: setattr(robot, "scene", shapes)


def test_intrinsics_rejects_nonpositive_focal_length():
    with pytest.raises(ValueError, match="focal_px must be positive"):
        Intrinsics(focal_px=(0, 200))
