import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sensorimotor.icub import Simulator
from sensorimotor.imagery import place_object, random_object
from sensorimotor.imagery.eye import Eye
from sensorimotor.imagery.shapes.worlds import WORLDS
from sensorimotor.imagery.staging import SceneSimulator

WORLD_NAMES = st.sampled_from(list(WORLDS))
SEEDS = st.integers(0, 2**32)


def create_simulator(shape, size):
    simulator = Simulator()
    simulator.scene = [place_object(shape, size).flat_shape()]
    return simulator


def detect_random_object(world, seed):
    """Return the detected and the true outline."""
    rng, simulator = np.random.default_rng(seed), SceneSimulator(WORLDS[world])
    scene_object = random_object(world, rng)
    simulator.set_objects([scene_object], rng)
    return Eye(simulator).detect_single_object(), scene_object.outline


@settings(max_examples=40)
@given(WORLD_NAMES, SEEDS)
def test_detect_corners_within_one_pixel(world, seed):
    detected, expected = detect_random_object(world, seed)
    assert len(detected) == len(expected)
    for corner_deg in expected.corners_deg:
        assert np.hypot(*(detected.corners_deg - corner_deg).T).min() < 0.22


@settings(max_examples=40)
@given(WORLD_NAMES, SEEDS)
def test_detect_area_accuracy(world, seed):
    detected, expected = detect_random_object(world, seed)
    assert detected.area == pytest.approx(expected.area, rel=0.04)


@pytest.mark.parametrize(
    ("shape", "signs"),
    [("triangle", [[-1, -1], [1, -1], [0, 1]]), ("square", [[-1, -1], [1, -1], [1, 1], [-1, 1]])],
)
def test_detect_corner_order(shape, signs):
    outline = Eye(create_simulator(shape, 0.4)).detect_single_object()
    assert np.sign(outline.corners_deg.round()).tolist() == signs


@pytest.mark.parametrize("shape", ["triangle", "square"])
def test_detect_size_accuracy(shape):
    outline = Eye(create_simulator(shape, 0.4)).detect_single_object()
    assert WORLDS["upright"].compute_size(shape, outline.area) == pytest.approx(0.4, rel=0.01)


@pytest.mark.parametrize(
    ("focus_px", "expected_corner", "expected_gaze_deg", "atol"),
    [(5.9, None, [0, 0], 0), (6.1, 2, [10.7, 10.9], 0.1)],
)
def test_microsaccade_focus_threshold(focus_px, expected_corner, expected_gaze_deg, atol):
    robot = create_simulator("square", 1)
    eye = Eye(robot)
    outline = eye.detect_single_object()
    target_deg = outline.corners_deg[2] + [np.degrees(np.arctan(6 / 257.34)), 0]  # 6 px away
    assert eye.execute_microsaccade(target_deg, outline, focus_px) == expected_corner
    assert_allclose(robot.gaze.angles_deg(), expected_gaze_deg, atol=atol)
