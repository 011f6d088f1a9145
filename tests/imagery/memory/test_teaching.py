from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw, ImageFont

from sensorimotor import load
from sensorimotor.icub import Simulator
from sensorimotor.imagery import SceneObject, place_object
from support.drawings import SHAPES, TAUGHT_SHAPES, draw_shape


def create_simulator(name, center_x_m=0.0):
    points = SHAPES[name] * 0.15 + center_x_m
    corners_m = np.column_stack([points.real, -points.imag, np.ones(len(points))])
    simulator = Simulator()
    simulator.scene = [SceneObject(name, corners_m).flat_shape()]
    return simulator


def draw_letter(letter, rotation_deg=0):
    picture = Image.new("L", (200, 200), 255)
    font = ImageFont.load_default(170)
    ImageDraw.Draw(picture).text((100, 100), letter, 0, font, "mm", stroke_width=4)
    return picture.rotate(rotation_deg, Image.Resampling.BILINEAR, fillcolor=255)


@pytest.mark.parametrize("name", [*TAUGHT_SHAPES, "triangle", "square"])
def test_identify_rotation_and_size_invariance(taught_system, name):
    assert taught_system.identify(draw_shape(name, rotation_deg=137, radius_px=40)).shape == name


@pytest.mark.parametrize("name", ["ellipse", "hexagon", "hexagram", "trapezoid", "shallow roof"])
def test_identify_rejects_near_miss(taught_system, name):
    answer = taught_system.identify(draw_shape(name, rotation_deg=20))
    assert (answer.sure, answer.shape) == (False, None)


@pytest.mark.parametrize(
    ("asked", "shown", "expected"),
    [
        ("STAR", "star", True),
        ("square", "rectangle", False),
        ("star", "hexagon", False),
        ("square", "shallow roof", None),
    ],
)
def test_verify_verdict(taught_system, asked, shown, expected):
    assert taught_system.verify(asked, draw_shape(shown)).verdict is expected


def test_verify_focus_limits_contour_error(taught_system):
    assert taught_system.verify("star", draw_shape("star"), focus_px=1e-6).verdict is None


def test_identify_reply_article(taught_system):
    assert taught_system.identify(draw_shape("L")).text == "This is an L."


def test_identify_final_belief(taught_system):
    assert taught_system.identify(draw_shape("star")).beliefs[-1].shape == "star"


@pytest.mark.parametrize("center_x_m", [0, 0.52], ids=["centered", "cut by the rest view"])
def test_identify_robot_follows_contour(taught_system, center_x_m):
    robot, targets_deg = create_simulator("star", center_x_m), []
    look_at = robot.gaze._look_at
    robot.gaze._look_at = lambda *angles_deg: (targets_deg.append(angles_deg), look_at(*angles_deg))
    answer = taught_system.identify(robot)
    assert answer.shape == "star"
    assert_allclose(targets_deg[-len(answer.scan_path_deg) :], answer.scan_path_deg)


@pytest.mark.parametrize("name", TAUGHT_SHAPES)
def test_imagine_path_traces_shape(taught_system, name):
    path_deg = taught_system.imagine(name, size=0.5, random_state=0).scan_path_deg
    picture = Image.new("1", (200, 200))
    pixels = (path_deg - path_deg.mean(axis=0)) * (9, -9) + 100
    ImageDraw.Draw(picture).polygon(pixels.ravel().tolist(), 1)
    assert taught_system.identify(picture).shape == name


@pytest.mark.parametrize(("rotation_deg", "aspect"), [(0, 1.7), (90, 1 / 1.7)])
def test_imagine_rotation(taught_system, rotation_deg, aspect):
    answer = taught_system.imagine("rectangle", size=1, rotation_deg=rotation_deg, random_state=0)
    width, height = np.ptp(answer.scan_path_deg, axis=0)
    assert width / height == pytest.approx(aspect, rel=0.25)


@pytest.mark.parametrize("shape", ["triangle", "square"])
def test_imagine_zero_inverse_model_inconclusive(load_saved, shape):
    system = load_saved("upright")
    for array in system.memory_.inverse.weights:
        array[:] = 0
    answer = system.imagine(shape, size=0.5, random_state=0)
    assert (answer.sure, answer.shape) == (False, None)


@pytest.mark.parametrize("use_view", [False, True], ids=["robot", "view"])
def test_learn_shape_from_robot(system, use_view):
    robot = create_simulator("star")
    example = system.identify(robot).views[0] if use_view else robot
    assert copy(system).learn_shape("star", example).identify(draw_shape("star")).shape == "star"


def test_learn_shape_letter_with_hole(system):
    examples = np.array([draw_letter("A"), draw_letter("A", 40)])
    assert copy(system).learn_shape("A", examples).identify(draw_letter("A", 200)).shape == "A"


def test_learn_shape_known_name_adds_variant(taught_system):
    system = copy(taught_system).learn_shape("Star", draw_shape("hexagram"))
    assert [system.identify(draw_shape(name)).shape for name in ("star", "hexagram")] == [
        "star"
    ] * 2


def test_learn_shape_preserves_network_answer(system, taught_system):
    robot = Simulator()
    robot.scene = [place_object("square").flat_shape()]
    assert taught_system.identify(robot).beliefs == system.identify(robot).beliefs


@pytest.mark.parametrize(
    ("name", "examples", "message"),
    [
        (" ", [draw_shape("star")], "name must have 1 to 60"),
        ("star", [], "at least 1 picture"),
        ("star", [draw_shape("star"), np.zeros((9, 9))], r"examples\[1\].*all one colour"),
        ("diamond", [draw_shape("square", rotation_deg=45)], "known shape 'square'"),
    ],
)
def test_learn_shape_invalid_arguments(system, name, examples, message):
    with pytest.raises(ValueError, match=message):
        system.learn_shape(name, examples)
    assert system.shape_names == ("triangle", "square")


def test_save_preserves_taught_shapes(taught_system, tmp_path):
    taught_system.save(tmp_path / "model")
    assert load(tmp_path / "model").identify(draw_shape("L", rotation_deg=70)).shape == "L"


@pytest.mark.parametrize("corrupt", [lambda array: array[..., :1], lambda array: array * np.nan])
@pytest.mark.parametrize("key", ["scan_paths", "tolerances"])
def test_load_rejects_corrupt_shape(taught_system, tmp_path, key, corrupt):
    taught_system.save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {f"shapes.0.{key}": corrupt(arrays[f"shapes.0.{key}"])})
    with pytest.raises(ValueError, match=f"damaged.*{key} of 'star'"):
        load(path)
