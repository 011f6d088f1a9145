import numpy as np
import pytest
from scipy.optimize import nnls

from sensorimotor.icub import Simulator
from sensorimotor.icub.kinematics import FINGERS
from sensorimotor.mirror.postures import GRASPS, OBJECT_CENTER_M, START_POSTURE_DEG


def simulate_grasp(name):
    robot = Simulator(solid=GRASPS[name].solid)
    robot.arm.move_to(GRASPS[name].posture_deg)
    return robot


def get_contact_digits(robot):
    return {contact.part.split("_")[0] for contact in robot.contacts()}


@pytest.mark.parametrize("name", GRASPS)
def test_object_center_is_shared(name):
    assert GRASPS[name].solid.center_m == OBJECT_CENTER_M


@pytest.mark.parametrize("name", GRASPS)
def test_start_posture_has_no_contacts(name):
    robot = Simulator(solid=GRASPS[name].solid)
    robot.arm.move_to(START_POSTURE_DEG)
    assert robot.contacts() == []


@pytest.mark.parametrize("name", GRASPS)
def test_grasp_penetration_depth(name):
    assert 0 < max(contact.depth_m for contact in simulate_grasp(name).contacts()) < 0.001


@pytest.mark.parametrize("name", GRASPS)
def test_grasp_force_balance(name):
    # A convex combination of the contact normals must be close to zero.
    normals = np.array([contact.normal for contact in simulate_grasp(name).contacts()]).T
    _, residual = nnls(np.vstack([normals, np.ones(normals.shape[1])]), [0, 0, 0, 1])
    assert residual < 0.15


@pytest.mark.parametrize(
    ("name", "expected"), [("power", {*FINGERS, "palm"}), ("side", {"thumb", "index"})]
)
def test_grasp_contact_digits(name, expected):
    assert get_contact_digits(simulate_grasp(name)) == expected


def test_precision_grasp_contacts_are_fingertips():
    contacts = simulate_grasp("precision").contacts()
    assert {contact.part for contact in contacts} == {"thumb_4", "index_3"}


def test_side_grasp_contacts_are_lateral():
    robot = simulate_grasp("side")
    hinge_axis = robot.data.joint("index_2").xaxis
    assert all(abs(contact.normal @ hinge_axis) > 0.9 for contact in robot.contacts())
