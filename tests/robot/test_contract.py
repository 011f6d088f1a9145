import pytest

from tests.icub.test_robot import RobotContract


class TestYarpRobot(RobotContract):
    gaze_tolerance_deg = 0.5

    @pytest.fixture
    def set_scene(self, environment):
        return environment.set_scene
