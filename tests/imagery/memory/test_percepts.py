from dataclasses import replace

import pytest
from PIL import Image, ImageDraw

from sensorimotor.icub import Simulator
from sensorimotor.imagery import place_object
from support.drawings import draw_shape


def draw_pair(back, front):
    picture = draw_shape(back, "green", center_px=(80, 90))
    return draw_shape(front, "red", picture, radius_px=50, center_px=(135, 130))


def get_shapes(scene_answer):
    return [answer.shape for answer in scene_answer.objects]


@pytest.mark.parametrize(
    "names", [("square", "triangle"), ("triangle", "square"), ("star", "circle")], ids="-".join
)
def test_describe_overlapping_pair(taught_system, names):
    assert get_shapes(taught_system.describe(draw_pair(*names))) == list(names)


def test_describe_completes_hidden_area(taught_system):
    answer = taught_system.describe(draw_pair("square", "circle"))
    assert answer.objects[0].hidden_fraction > 0.15
    assert answer.areas_px2[0] == pytest.approx(99**2, rel=0.05)


def test_describe_joins_divided_object(system):
    picture = draw_shape("square", "green", radius_px=70)
    ImageDraw.Draw(picture).polygon([(25, 110), (110, 25), (125, 40), (40, 125)], "red")
    assert sorted(get_shapes(system.describe(picture)), key=str) == [None, "square"]


def test_describe_touching_pair(system):
    picture = draw_shape("square", radius_px=60, center_px=(100, 135))
    ImageDraw.Draw(picture).polygon([(58, 93), (142, 93), (100, 30)], "red")
    assert sorted(get_shapes(system.describe(picture))) == ["square", "triangle"]


def test_describe_robot_overlapping_pair(system):
    robot = Simulator()
    triangle = place_object("triangle", 0.5, (8, -2)).flat_shape()
    robot.scene = [place_object("square", 0.5).flat_shape(), replace(triangle, rgb=(255, 0, 0))]
    assert get_shapes(system.describe(robot)) == ["square", "triangle"]


@pytest.mark.parametrize(("radius_px", "expected"), [(14, "triangle"), (5, None)])
def test_describe_lists_small_object(system, radius_px, expected):
    picture = Image.new("RGB", (900, 600), "white")
    draw_shape("square", "blue", picture, radius_px=300, center_px=(300, 300))
    draw_shape("triangle", "red", picture, radius_px=radius_px, center_px=(750, 300))
    assert get_shapes(system.describe(picture)) == ["square", expected]


def test_describe_robot_lists_small_object(system):
    robot = Simulator()
    objects = place_object("square", 0.5, (-10, 0)), place_object("square", 0.002, (10, 0))
    robot.scene = [scene_object.flat_shape() for scene_object in objects]
    assert get_shapes(system.describe(robot)) == ["square", None]


@pytest.mark.parametrize(
    ("name", "color", "expected"),
    [("triangle", "black", "triangle"), ("triangle", "white", "triangle"), ("star", "red", None)],
)
def test_identify_shape_on_square_card(system, name, color, expected):
    card = draw_shape("square", "gray", radius_px=100)
    assert system.identify(draw_shape(name, color, card, radius_px=45)).shape == expected
