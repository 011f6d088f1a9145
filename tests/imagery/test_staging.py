import numpy as np
import pytest

from sensorimotor.icub import FlatShape, Simulator
from sensorimotor.imagery import place_object
from sensorimotor.imagery.shapes.worlds import WORLDS
from sensorimotor.imagery.staging import SceneSimulator


def test_place_object_projected_area():
    robot = Simulator()
    robot.scene = [place_object("square", size=0.25).flat_shape()]
    coverage = 1 - robot.camera.image()[..., 0] / 255
    assert coverage.sum() == pytest.approx((0.25 / 1.3 * 257.34) ** 2, rel=0.005)


def test_scene_simulator_noise_std():
    simulator = SceneSimulator(WORLDS["polygons"])
    simulator.set_objects([], np.random.default_rng(0))
    # A gray square fills the view, so that the noise is not clipped.
    corners_m = place_object("square", 40).flat_shape().corners_m
    simulator.scene = [FlatShape(corners_m, (128, 128, 128))]
    assert simulator.camera.image().std() / 255 == pytest.approx(0.1, rel=0.03)
