import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sensorimotor.icub import Intrinsics, RobotError, YarpRobot
from sensorimotor.icub.yarp._network.bindings import load_yarp
from tests.robot.environment.client import PORTS, PRESET
from tests.robot.environment.peers import publish_images

CAMERA_PORT = "/test/camera"
SMALL_INTRINSICS = Intrinsics(8, 6)


def make_black_image():
    return np.zeros((6, 8, 3), np.uint8)


def open_robot(intrinsics=SMALL_INTRINSICS, **ports):
    return YarpRobot(PRESET, ports={"camera": CAMERA_PORT, **ports}, intrinsics=intrinsics)


@pytest.mark.parametrize(("width", "is_padded"), [(320, False), (321, True), (5, True)])
def test_image_row_padding(width, is_padded):
    frame = load_yarp().ImageRgb()
    frame.resize(width, 7)
    assert (frame.getRowSize() > 3 * width) == is_padded
    pixels = np.random.default_rng(0).integers(256, size=(7, width, 3), dtype=np.uint8)
    with publish_images(CAMERA_PORT, lambda: pixels), open_robot(Intrinsics(width, 7)) as robot:
        image = robot.camera.image()
    assert_array_equal(image, pixels)
    assert image.flags.c_contiguous
    assert image.flags.owndata


def test_image_rejects_size_mismatch():
    with (
        publish_images(CAMERA_PORT, make_black_image),
        open_robot(None) as robot,
        pytest.raises(RobotError, match="sends 8x6 images, but the intrinsics are for 320x"),
    ):
        robot.camera.image()


def test_image_rejects_non_image_port():
    with (
        open_robot(camera=f"{PORTS.arm}/state:o") as robot,
        pytest.raises(RobotError, match="right_arm/state:o sen"),
    ):
        robot.camera.image()


def test_intrinsics_argument_needs_no_gaze_controller():
    with publish_images(CAMERA_PORT, make_black_image), open_robot(gaze="/absent") as robot:
        assert robot.camera.image().shape == (6, 8, 3)


def test_intrinsics_missing_error_names_flag():
    with (
        publish_images(CAMERA_PORT, make_black_image),
        open_robot(None, gaze="/absent") as robot,
        pytest.raises(RobotError, match="--intrinsics"),
    ):
        robot.camera.image()


def test_image_waits_for_lagging_camera():
    timestamps_s, request_time_s = [], np.inf

    def get_timestamp_s():
        timestamps_s.append(time.time() - 0.4)
        return timestamps_s[-1]

    with (
        publish_images(
            CAMERA_PORT,
            lambda: make_black_image() + (timestamps_s[-1] > request_time_s),
            get_timestamp_s,
        ),
        open_robot() as robot,
    ):
        robot.camera.image()
        request_time_s = time.time() - 0.1
        assert robot.camera.image().all()


@pytest.mark.parametrize(
    ("get_timestamp_s", "message"),
    [(lambda: time.time() - 60, "stale images"), (lambda: 5.0, "no new image")],
    ids=["old", "repeated"],
)
def test_image_rejects_stale_frames(get_timestamp_s, message):
    with (
        publish_images(CAMERA_PORT, make_black_image, get_timestamp_s),
        open_robot() as robot,
        pytest.raises(RobotError, match=message),
    ):
        robot.camera.image()


@pytest.mark.parametrize(
    "get_timestamp_s", [lambda: None, time.process_time], ids=["none", "simulated"]
)
def test_image_accepts_frames_without_robot_clock(get_timestamp_s):
    with publish_images(CAMERA_PORT, make_black_image, get_timestamp_s), open_robot() as robot:
        assert_array_equal(robot.camera.image(), make_black_image())


def test_image_wait_is_interruptible(environment, robot, run_after_delay, send_sigint):
    robot.camera.image()
    time.sleep(0.1)
    with (
        environment.suspend_processes("camera"),
        pytest.raises(KeyboardInterrupt),
        run_after_delay(send_sigint),
    ):
        robot.camera.image()
    assert robot.camera.image().shape == (240, 320, 3)


def test_image_times_out_without_frames(environment, robot):
    robot.camera.image()
    time.sleep(0.1)
    with (
        environment.suspend_processes("camera"),
        pytest.raises(RobotError, match="sent no new image for 2 s"),
    ):
        robot.camera.image()
    assert robot.camera.image().shape == (240, 320, 3)
