"""Shapes as complex vertices of radius about 1, and pictures of them."""

import numpy as np
from PIL import Image, ImageDraw

SIZE_PX = 200

_CIRCLE = np.exp(2j * np.pi * np.arange(60) / 60)
SHAPES = {
    "triangle": 1j * _CIRCLE[::20],
    "square": np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) * 0.7,
    "star": 1j * _CIRCLE[::6] * np.tile([1, 0.42], 5),
    "circle": _CIRCLE,
    "L": np.array([0, 2, 2 + 1j, 1 + 1j, 1 + 3j, 3j]) / 2 - (0.5 + 0.75j),
    "rectangle": np.array([0.85 + 0.5j, -0.85 + 0.5j, -0.85 - 0.5j, 0.85 - 0.5j]),
    "ellipse": _CIRCLE.real + 0.75j * _CIRCLE.imag,
    "hexagon": _CIRCLE[::10],
    "hexagram": _CIRCLE[::5] * np.tile([1, 0.55], 6),
    "trapezoid": np.array([0.5 + 0.6j, -0.5 + 0.6j, -0.75 - 0.7j, 0.75 - 0.7j]),
    "shallow roof": np.array([1 + 1j, 1.15j, -1 + 1j, -1 - 1j, 1 - 1j]) * 0.7,
}
TAUGHT_SHAPES = ("star", "circle", "L", "rectangle")


def place_shape(name, rotation_deg=0, radius_px=70, center_px=(100, 100)):
    """Return the `(x, y)` pixels of the vertices."""
    points = SHAPES[name] * radius_px * np.exp(1j * np.radians(rotation_deg))
    return [(center_px[0] + point.real, center_px[1] - point.imag) for point in points]


def draw_shape(name, color="navy", picture=None, **placement):
    """Fill the shape on `picture`, by default a white one, and return the picture."""
    picture = picture or Image.new("RGB", (SIZE_PX, SIZE_PX), "white")
    ImageDraw.Draw(picture).polygon(place_shape(name, **placement), color)
    return picture
