"""Renderers of an outline in the styles of real pictures, for `shapes.py`."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

SIZE_PX = 400
Y, X = np.mgrid[:SIZE_PX, :SIZE_PX] / SIZE_PX
# Photographs that scikit-image ships.
PHOTOGRAPHS = {
    "tuning": ("coffee.png", "astronaut.png", "camera.png", "gravel.png", "brick.png", "page.png"),
    "test": (
        "chelsea.png",
        "rocket.jpg",
        "motorcycle_left.png",
        "grass.png",
        "ihc.png",
        "text.png",
    ),
}


@cache
def load_photograph(name):
    return Image.open(Path(skimage.data.__file__).parent / name).convert("RGB")


def crop_photograph(name, rng):
    photograph = load_photograph(name)
    side = int(min(photograph.size) * rng.uniform(0.6, 1))
    left, top = (int(rng.integers(length - side + 1)) for length in photograph.size)
    box = (left, top, left + side, top + side)
    return np.asarray(photograph.resize((SIZE_PX, SIZE_PX), box=box), float)


def rasterize(draw_function):
    """Return the opacity of what `draw_function(draw)` draws on a canvas of twice the size."""
    image = Image.new("L", (2 * SIZE_PX, 2 * SIZE_PX))
    draw_function(ImageDraw.Draw(image))
    return np.asarray(image.reduce(2)) / 255


def fill(points):
    return rasterize(lambda draw: draw.polygon([(2 * p.real, 2 * p.imag) for p in points], 255))


def stroke(points, widths, is_drawn=True):
    """Return the opacity of a closed pen line. `widths` and `is_drawn` may vary along it."""
    widths, is_drawn = (np.broadcast_to(value, len(points)) for value in (widths, is_drawn))

    def draw_segments(draw):
        for index in np.flatnonzero(is_drawn):
            ends = [(2 * p.real, 2 * p.imag) for p in (points[index - 1], points[index])]
            draw.line(ends, 255, round(2 * widths[index]))
            draw.circle(ends[1], max(widths[index] - 0.5, 0), 255)

    return rasterize(draw_segments)


def paint(image, opacity, color):
    return image + opacity[..., None] * (np.asarray(color) - image)


def create_paper(rng):
    return np.zeros((SIZE_PX, SIZE_PX, 3)) + rng.uniform(225, 250) + rng.uniform(-5, 5, 3)


def sample_color(rng, *others):
    """Return a random color that is 90 RGB units or more from white and from `others`."""
    while True:
        color = rng.uniform(0, 255, 3)
        if all(np.linalg.norm(color - other) > 90 for other in (240, *others)):
            return color


def sample_ramp(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return (X - 0.5) * np.cos(angle) + (Y - 0.5) * np.sin(angle)


def sample_field(rng, std_px):
    field = ndimage.gaussian_filter(rng.normal(size=X.shape), std_px)
    return field / field.std()


def sample_wave(rng, count):
    return np.sin(np.arange(count) * 2 * np.pi * rng.integers(1, 5) / count + rng.uniform(0, 7))


def to_picture(image, rng, noise_std=0.0, jpeg_quality=None):
    noisy = image + noise_std * rng.standard_normal(image.shape, np.float32) if noise_std else image
    picture = Image.fromarray(noisy.clip(0, 255).round().astype(np.uint8))
    if jpeg_quality is None:
        return picture
    picture.save(file := io.BytesIO(), "JPEG", quality=jpeg_quality)
    return Image.open(file).convert("RGB")


def draw_plain(points, rng):
    return paint(create_paper(rng), fill(points), sample_color(rng))


def draw_pen(points, rng, paper=None):
    paper = create_paper(rng) if paper is None else paper
    return paint(paper, stroke(points, rng.uniform(2, 6)), rng.uniform(0, 70, 3))


def draw_shading(points, rng):
    return draw_plain(points, rng) * (0.68 + 0.5 * sample_ramp(rng))[..., None]


def draw_drop_shadow(points, rng):
    shadow = fill(points + rng.uniform(6, 16) * np.exp(1j * rng.uniform(0, 7)))
    shadow = ndimage.gaussian_filter(shadow, rng.choice([0, 2, 4, 8])) * rng.uniform(0.25, 0.6)
    return paint(paint(create_paper(rng), shadow, 0), fill(points), sample_color(rng, 120, 170))


def create_ruled_paper(rng, coordinates):
    spacing, paper = rng.uniform(16, 30), create_paper(rng)
    for coordinate in coordinates:
        opacity = (1.1 - np.abs(coordinate * SIZE_PX % spacing - spacing / 2)).clip(0, 1)
        paper = paint(paper, opacity, (140, 170, 220))
    return paper


def draw_ruled(points, rng):
    return draw_pen(points, rng, create_ruled_paper(rng, [Y]))


def draw_grid(points, rng):
    return draw_pen(points, rng, create_ruled_paper(rng, [X, Y]))


def draw_tilted_rules(points, rng):
    return draw_pen(points, rng, create_ruled_paper(rng, [Y + rng.uniform(0.03, 0.2) * X]))


def draw_on_photograph(points, rng, split="tuning"):
    background = crop_photograph(rng.choice(PHOTOGRAPHS[split]), rng)
    color = sample_color(rng, np.median(background[80:320:4, 80:320:4], axis=(0, 1)))
    return np.asarray(to_picture(paint(background, fill(points), color), rng, 0, 85), float)


def draw_caption(points, rng):
    text = rng.choice(["Figure 1: a shape", "What is this?", "Look 100 Down", "my homework"])
    position, font = (rng.uniform(20, 200), 735), ImageFont.load_default(rng.uniform(30, 56))
    opacity = rasterize(lambda draw: draw.text(position, text, 255, font))
    return paint((draw_plain, draw_pen)[rng.integers(2)](points, rng), opacity, 20)


def draw_pencil(points, rng, paper=None):
    paper = create_paper(rng) if paper is None else paper
    grain = (0.6 + 0.25 * sample_field(rng, 0.7) + 0.12 * sample_field(rng, 12)).clip(0, 1)
    image = paint(paper, stroke(points, rng.uniform(1.5, 3)) * grain, rng.uniform(80, 140))
    return image * (0.9 + 0.2 * sample_ramp(rng))[..., None] + 3 * sample_field(rng, 0.6)[..., None]


def draw_uneven(points, rng):
    widths = 1.5 + rng.uniform(2, 5) * (1 + sample_wave(rng, len(points)))
    return paint(create_paper(rng), stroke(points, widths), rng.uniform(0, 70, 3))


def draw_gaps(points, rng):
    lengths = np.abs(points - np.roll(points, 1)).cumsum()
    starts = (rng.random() + np.arange(rng.integers(1, 3)) * 0.4) * lengths[-1]
    is_drawn = ((lengths[:, None] - starts) % lengths[-1] > rng.uniform(8, 20)).all(axis=1)
    return paint(create_paper(rng), stroke(points, rng.uniform(2, 6), is_drawn), 30)


def draw_card(points, rng):
    table, (width, height) = sample_color(rng), rng.uniform(0.41, 0.48, 2)
    card = (np.abs(X - 0.5) < width) & (np.abs(Y - 0.5) < height)
    return paint(paint(create_paper(rng), 1.0 * ~card, table), fill(points), sample_color(rng))


def draw_blurred(points, rng):
    return ndimage.gaussian_filter(draw_plain(points, rng), rng.uniform(1.5, 4), axes=(0, 1))


def draw_cast_shadow(points, rng):
    shadow = (sample_ramp(rng) * rng.uniform(8, 60) + rng.uniform(-1, 1)).clip(0, 1)
    return paint((draw_plain, draw_pen)[rng.integers(2)](points, rng), 0.4 * shadow, 0)


def draw_textured_fill(points, rng):
    texture = sample_color(rng, 200) + 28 * sample_field(rng, rng.uniform(0.7, 4))[..., None]
    return paint(create_paper(rng), fill(points), texture)


def draw_bordered(points, rng):
    return draw_pen(points, rng, draw_plain(points, rng))


def draw_speckled(points, rng):
    image = paint(draw_plain(points, rng), 1.0 * (rng.random(X.shape) < 0.02), 0)
    return paint(image, 1.0 * (rng.random(X.shape) < 0.02), 255)


def draw_chalk(points, rng):
    board = np.array([35, 70, 50]) + 5 * sample_field(rng, 15)[..., None]
    grain = (0.75 + 0.25 * sample_field(rng, 0.8)).clip(0, 1)
    return paint(board, stroke(points, rng.uniform(3, 7)) * grain, 235)


def draw_pen_on_photograph(points, rng):
    background = crop_photograph(rng.choice(PHOTOGRAPHS["tuning"]), rng)
    color = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)][rng.integers(4)]
    return paint(background, stroke(points, rng.uniform(3, 8)), color)


def draw_vignette(points, rng):
    radii = np.hypot(X - rng.uniform(0.3, 0.7), Y - rng.uniform(0.3, 0.7))
    image = (draw_plain, draw_pen)[rng.integers(2)](points, rng)
    return image * (0.35 + 0.65 * np.exp(-4 * radii**2))[..., None]


def draw_pencil_on_rules(points, rng):
    return draw_pencil(points, rng, create_ruled_paper(rng, [Y]))


def draw_on_wood(points, rng):
    grain = np.sin(70 * sample_ramp(rng) + 2 * sample_field(rng, 25)) + sample_field(rng, 0.8) / 2
    wood = np.array([165, 115, 70]) * (1 + 0.15 * grain[..., None])
    return paint(wood, fill(points), sample_color(rng, (165, 115, 70)))


def draw_on_checks(points, rng):
    count, color = rng.uniform(14, 30), rng.uniform(150, 220, 3)
    cloth = paint(create_paper(rng), (X * count // 1 + Y * count // 1) % 2, color)
    return paint(cloth, fill(points), sample_color(rng, color))


def draw_gradient_fill(points, rng):
    colors = paint(sample_color(rng, 200), (0.5 + 2 * sample_ramp(rng)).clip(0, 1), (20, 20, 90))
    return paint(create_paper(rng), fill(points), colors)


def draw_hatched(points, rng):
    hatching = (sample_ramp(rng) * rng.uniform(30, 50) % 1 < 0.25) * fill(points)
    return draw_pen(points, rng, paint(create_paper(rng), hatching, 60))


def draw_double_stroke(points, rng):
    offsets = 2.5 * (sample_wave(rng, len(points)) + 1j * sample_wave(rng, len(points)))
    return paint(draw_pen(points, rng), stroke(points + offsets, 2), 60)


def draw_faint(points, rng):
    paper = create_paper(rng)
    return paint(paper, fill(points), paper - rng.uniform(15, 35, 3))


def draw_thumbnail(points, rng):
    thumbnail = to_picture(draw_plain(points, rng), rng).reduce(4)
    compressed = to_picture(np.asarray(thumbnail, float), rng, 0, 40)
    return np.asarray(compressed, float)


def draw_note_on_desk(points, rng):
    desk = crop_photograph(rng.choice(PHOTOGRAPHS["test"]), rng)
    corners = 260 * np.exp(1j * (np.pi / 4 + np.pi / 2 * np.arange(4) + rng.uniform(-0.05, 0.05)))
    return draw_pen(points, rng, paint(desk, fill(corners + SIZE_PX / 2 * (1 + 1j)), 238))


STYLES = {
    "test": {
        "other photographs": lambda points, rng: draw_on_photograph(points, rng, "test"),
        "vignette": draw_vignette,
        "pencil on ruled paper": draw_pencil_on_rules,
        "wood": draw_on_wood,
        "checked cloth": draw_on_checks,
        "gradient fill": draw_gradient_fill,
        "hatching": draw_hatched,
        "double stroke": draw_double_stroke,
        "faint": draw_faint,
        "JPEG thumbnail": draw_thumbnail,
        "note on a desk": draw_note_on_desk,
    },
    "tuning": {
        "shading": draw_shading,
        "drop shadow": draw_drop_shadow,
        "ruled paper": draw_ruled,
        "grid paper": draw_grid,
        "tilted rules": draw_tilted_rules,
        "photograph": draw_on_photograph,
        "caption": draw_caption,
        "pencil": draw_pencil,
        "uneven stroke": draw_uneven,
        "gaps": draw_gaps,
        "card": draw_card,
        "blur": draw_blurred,
        "cast shadow": draw_cast_shadow,
        "textured fill": draw_textured_fill,
        "border": draw_bordered,
        "speckles": draw_speckled,
        "chalk": draw_chalk,
        "pen on a photograph": draw_pen_on_photograph,
    },
}
