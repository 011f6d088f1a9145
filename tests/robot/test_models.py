"""End-to-end tests of the grasp and imagery controllers. `--full` selects the reported sizes."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sensorimotor
from sensorimotor.cli import main
from sensorimotor.icub import RobotError
from sensorimotor.imagery import place_object, random_object
from sensorimotor.mirror import MirrorSystem, read_recordings, recognition, record_grasps
from sensorimotor.mirror.grasps import STEPS_PER_MOVEMENT
from tests.robot.environment.client import PRESET, list_driver_ports, read_encoders


def test_record_grasps_matches_simulator(robot):
    actual = record_grasps(1, random_state=0, robot=robot)
    expected = record_grasps(1, random_state=0)
    assert_array_equal(actual.grasps, expected.grasps)
    assert_allclose(actual.motor, expected.motor, atol=1)
    assert_allclose(actual.visual, expected.visual, atol=1)
    assert_allclose(read_encoders("arm"), actual.motor[-1][-1])
    print(f"largest difference {np.abs(np.subtract(actual.motor, expected.motor)).max():g}")


def test_mirror_system_recognizes_yarp_grasps(robot, is_full_size):
    train = record_grasps(10 if is_full_size else 3, random_state=1, robot=robot)
    test = record_grasps(10 if is_full_size else 1, random_state=2, robot=robot)
    accuracy = recognition(MirrorSystem(random_state=0).fit(train.motor, train.visual), train, test)
    print(f"trained on {len(train)} grasps, recognised {accuracy:.3f} of {len(test)} from 4 views")
    assert accuracy >= (0.95 if is_full_size else 0.75)


def test_record_grasps_keeps_partial_recording(environment, robot, tmp_path):
    move_to, move_indices = robot.arm.move_to, iter(range(1000))

    def move_until_killed(target_deg):
        if next(move_indices) == 2 * STEPS_PER_MOVEMENT + 5:
            environment.send_signal(signal.SIGKILL, "arm")
        move_to(target_deg)

    robot.arm.move_to = move_until_killed
    with pytest.raises(RobotError, match="right_arm") as exc_info:
        record_grasps(2, random_state=0, robot=robot, save_to=tmp_path)
    expected = record_grasps(2, random_state=0).motor[:2]
    assert_allclose(exc_info.value.recorded.motor, expected, atol=1)
    saved = read_recordings(tmp_path / "motor.csv", tmp_path / "visual.csv")
    assert_allclose(saved.motor, expected, atol=1)


def test_imagery_closed_loop_accuracy(environment, robot, imagery_model_path, is_full_size):
    imagery_system = sensorimotor.load(imagery_model_path)
    object_count, shapes = 20 if is_full_size else 2, ("triangle", "square")
    shape_count = verdict_count = size_count = 0
    for index in range(object_count):
        shape, other_shape = shapes[index % 2], shapes[1 - index % 2]
        scene_object = random_object(random_state=1000 + index, shape=shape)
        environment.set_scene([scene_object.flat_shape()])
        answer = imagery_system.identify(robot, random_state=index)
        positive, negative = (
            imagery_system.verify(query, robot, random_state=index)
            for query in (shape, other_shape)
        )
        print(f"{shape}: {answer} | {positive} | {negative}")
        shape_count += answer.shape == shape
        size_count += (answer.size > 0.5) == (
            imagery_system.memory_.world.compute_size(shape, scene_object.outline.area) > 0.5
        )
        verdict_count += positive.verdict is True and negative.verdict is False
    print(f"of {object_count}: shape {shape_count}, size {size_count}, verdicts {verdict_count}")
    assert min(shape_count, verdict_count) >= 0.95 * object_count


def test_imagery_command_identifies_object(environment, imagery_model_path, capsys):
    environment.set_scene([place_object("square", size=0.8).flat_shape()])
    assert main(["imagery", "identify", str(imagery_model_path), "--robot", PRESET]) == 0
    assert capsys.readouterr().out == "This is a large square.\n"
    assert list_driver_ports() == []


def test_mirror_command_requires_motion_permission(tmp_path, capsys):
    assert main(["mirror", "--out", str(tmp_path), "--robot", "icub"]) == 1
    assert "--allow-motion" in capsys.readouterr().err


def test_mirror_command_records_grasps(tmp_path):
    start_deg = read_encoders("arm")
    assert main(["mirror", "--out", str(tmp_path), "--instances", "1", "--robot", PRESET]) == 0
    assert read_encoders("arm") != start_deg
    assert len(list(tmp_path.glob("recordings-*/motor.csv"))) == 1
    assert list_driver_ports() == []
