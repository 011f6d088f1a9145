import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from support.drawings import SIZE_PX, draw_shape, place_shape

RAMP = np.linspace(0, 1, SIZE_PX)[:, None]


def create_texture(std_px):
    noise = np.random.default_rng(0).normal(size=(SIZE_PX, SIZE_PX, 3))
    noise = ndimage.gaussian_filter(noise, std_px, axes=(0, 1))
    return Image.fromarray((128 + 45 * noise / noise.std()).clip(0, 255).astype(np.uint8))


def multiply(picture, factors):
    return (np.array(picture) * factors).astype(np.uint8)


def draw_outline(name, picture=None, color="black", gap_px=0):
    picture = picture or Image.new("RGB", (SIZE_PX, SIZE_PX), "white")
    points = np.array(place_shape(name, rotation_deg=10))
    direction = (points[-1] - points[0]) / np.hypot(*(points[-1] - points[0]))
    line = [*points, points[0] + gap_px * direction]
    ImageDraw.Draw(picture).line(np.ravel(line).tolist(), color, 2)
    return picture


def draw_ruled(name):
    paper = np.full((SIZE_PX, SIZE_PX, 3), 255, np.uint8)
    paper[5::14] = 130, 160, 220
    return draw_outline(name, Image.fromarray(paper), "dimgray")


def draw_shadowed(name, blur_px):
    shadow = draw_shape(name, "darkgray", center_px=(108, 108))
    return draw_shape(name, "maroon", shadow.filter(ImageFilter.GaussianBlur(blur_px)))


def draw_captioned(name):
    picture = draw_shape(name)
    ImageDraw.Draw(picture).text((20, 178), "Look: Figure 10", "black", font_size=16)
    return picture


STYLES = {
    "shading": lambda name: multiply(draw_shape(name, "teal"), 1 - 0.6 * RAMP),
    "cast shadow": lambda name: multiply(draw_shape(name, "orange"), 1 - 0.4 * (RAMP > 0.55)),
    "hard drop shadow": lambda name: draw_shadowed(name, 0),
    "soft drop shadow": lambda name: draw_shadowed(name, 4),
    "ruled paper": draw_ruled,
    "texture": lambda name: draw_shape(name, "red", create_texture(2)),
    "caption": draw_captioned,
    "pencil": lambda name: draw_outline(name, color="silver"),
    "gap": lambda name: draw_outline(name, gap_px=9),
}


@pytest.mark.parametrize("name", ["triangle", "star"])
@pytest.mark.parametrize("style", STYLES)
def test_identify_style_invariance(taught_system, style, name):
    assert taught_system.identify(STYLES[style](name)).shape == name


@pytest.mark.parametrize("std_px", [1, 4, 12])
def test_identify_texture_has_no_shape(taught_system, std_px):
    assert not taught_system.identify(create_texture(std_px)).sure


def test_verify_open_stroke_inconclusive(system):
    assert system.verify("square", draw_outline("square", gap_px=70)).verdict is None


@pytest.mark.parametrize(("name", "expected"), [("triangle", "triangle"), ("star", None)])
def test_identify_outline_on_note_in_clutter(system, name, expected):
    note = draw_shape("square", "white", create_texture(2), radius_px=120)
    assert system.identify(draw_outline(name, note)).shape == expected
