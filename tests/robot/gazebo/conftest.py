"""These tests run against the Gazebo emulator. Parametrize `profile` to select its behaviour."""

import pytest

from sensorimotor.icub import YarpRobot
from tests.robot.environment.dynamics import CLASSIC


@pytest.fixture
def profile():
    return CLASSIC


@pytest.fixture
def environment(shared_environment, profile):
    shared_environment.reset_emulator(profile)
    return shared_environment


@pytest.fixture
def emulator(environment):
    return environment.emulator


@pytest.fixture
def robot(environment):
    with YarpRobot("gazebo") as robot:
        yield robot
