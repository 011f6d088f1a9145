"""End-to-end tests of the grasp and imagery controllers in both emulated simulators."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import sensorimotor
from sensorimotor.cli import main
from sensorimotor.icub import YarpRobot
from sensorimotor.imagery import place_object
from sensorimotor.mirror import record_grasps
from tests.robot.gazebo.profiles import parametrize_profile


@parametrize_profile("classic", "gz_sim")
def test_record_grasps_matches_simulator(emulator):
    expected = record_grasps(1, random_state=0)
    # Skip the first move, which is limited to 10 degrees per second.
    emulator.set_posture("arm", expected.motor[0][0])
    with YarpRobot("gazebo", speed_deg_s=100) as robot:
        actual = record_grasps(1, random_state=0, robot=robot)
    print(f"largest difference {np.abs(np.subtract(actual.motor, expected.motor)).max():.2f} deg")
    assert_array_equal(actual.grasps, expected.grasps)
    assert_allclose(actual.motor, expected.motor, atol=1)
    assert_allclose(actual.visual, expected.visual, atol=1)
    assert emulator.get_joints("arm").peak_speeds_deg_s.max() <= 100


@parametrize_profile("classic", "gz_sim")
def test_imagery_command_identifies_object(emulator, imagery_model_path, capsys):
    emulator.camera.scene = [place_object("square", size=0.7).flat_shape()]
    assert main(["imagery", "identify", str(imagery_model_path), "--robot", "gazebo"]) == 0
    assert capsys.readouterr().out == "This is a large square.\n"


@parametrize_profile("classic", "gz_sim")
def test_imagery_verifies_shape(emulator, imagery_model_path):
    system = sensorimotor.load(imagery_model_path)
    emulator.camera.scene = [place_object("triangle", size=0.5, centre_deg=(2, 0)).flat_shape()]
    with YarpRobot("gazebo", speed_deg_s=100) as robot:
        answers = [system.verify(shape, robot, random_state=0) for shape in ("triangle", "square")]
    assert [answer.verdict for answer in answers] == [True, False]
