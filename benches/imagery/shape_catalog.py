"""Outlines for `shapes.py`, as complex vertices, and their random deformation."""

import numpy as np

ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
CIRCLE = np.exp(1j * ANGLES)


def create_polygon(*coordinates):
    return np.reshape(coordinates, (-1, 2)) @ [1, 1j]


def create_star(n_tips, inner_radius):
    radii = np.tile([1, inner_radius], n_tips)
    return 1j * radii * np.exp(1j * np.pi * np.arange(2 * n_tips) / n_tips)


def create_regular(n_corners):
    return np.exp(2j * np.pi * np.arange(n_corners) / n_corners)


def create_arc(start_deg, stop_deg, radius=1.0, center=0j):
    return center + radius * np.exp(1j * np.radians(np.linspace(start_deg, stop_deg, 50)))


def create_rectangle(aspect):
    return create_polygon(0, 0, aspect, 0, aspect, 1, 0, 1)


BUILT_IN = {"triangle": create_regular(3), "square": create_regular(4)}
HEART = 16 * np.sin(ANGLES) ** 3 + 1j * (np.cos(np.outer(ANGLES, [1, 2, 3, 4])) @ [13, -5, -2, -1])

# For each split, the taught shapes and the untaught ones. Most of those are near misses.
TAUGHT = {
    "tuning": {
        "star": create_star(5, 0.42),
        "L": create_polygon(0, 0, 2, 0, 2, 1, 1, 1, 1, 3, 0, 3),
        "circle": CIRCLE,
        "heart": HEART,
        "arrow": create_polygon(0, -1, 3, -1, 3, -2, 6, 0, 3, 2, 3, 1, 0, 1),
        "rectangle": create_rectangle(1.7),
        "cross": np.concatenate([np.array([3 - 1j, 3 + 1j, 1 + 1j]) * 1j**k for k in range(4)]),
    },
    "test": {
        "crescent": np.append(create_arc(50, 310), create_arc(270, 90, 0.766, 0.643)),
        "F": create_polygon(0, 0, 1, 0, 1, 2, 2.5, 2, 2.5, 3, 1, 3, 1, 4, 3, 4, 3, 5, 0, 5),
        "bolt": create_polygon(1, 0, 5, 5, 3.2, 5, 5, 9, 2, 9, 0, 3.8, 2.2, 3.8),
        "drop": np.append(create_arc(150, 390), 2j),
        "sparkle": create_star(4, 0.4),
        "parallelogram": create_polygon(0, 0, 3, 0, 4.2, 2, 1.2, 2),
        "kite": create_polygon(0, -3, 1.4, 0, 0, 1.1, -1.4, 0),
    },
}
UNTAUGHT = {
    "tuning": {
        "ellipse": 1.3 * CIRCLE.real + 1j * CIRCLE.imag,
        "octagon": create_regular(8),
        "hexagon": create_regular(6),
        "pentagon": create_regular(5),
        "six-pointed star": create_star(6, 0.5),
        "fat star": create_star(5, 0.62),
        "T": create_polygon(1, 0, 2, 0, 2, 2, 3, 2, 3, 3, 0, 3, 0, 2, 1, 2),
        "equal L": create_polygon(0, 0, 3, 0, 3, 1, 1, 1, 1, 3, 0, 3),
        "trapezoid": create_polygon(0, 0, 10, 0, 8.3, 9, 1.7, 9),
        "rhombus": create_polygon(0, -1.35, 1, 0, 0, 1.35, -1, 0),
        "short rectangle": create_rectangle(1.3),
        "semicircle": create_arc(0, 180),
        "quadrant": np.append(create_arc(0, 90), 0),
        "house": create_polygon(0, 0, 10, 0, 10, 9, 5, 11.5, 0, 9),
    },
    "test": {
        "thick crescent": np.append(create_arc(50, 310), create_arc(220, 140, 1.19, 1.555)),
        "E": create_polygon(
            *(0, 0, 3, 0, 3, 1, 1, 1, 1, 2, 2.5, 2, 2.5, 3, 1, 3, 1, 4, 3, 4, 3, 5, 0, 5)
        ),
        "mirrored F": create_polygon(
            0, 0, 1, 0, 1, 2, 2.5, 2, 2.5, 3, 1, 3, 1, 4, 3, 4, 3, 5, 0, 5
        ).conj(),
        "Z": create_polygon(0, 0, 4, 0, 4, 1, 1.5, 1, 4, 4, 4, 5, 0, 5, 0, 4, 2.5, 4, 0, 1),
        "egg": CIRCLE.real * (1 - 0.2 * CIRCLE.imag) + 1.35j * CIRCLE.imag,
        "three-pointed star": create_star(3, 0.28),
        "fat sparkle": create_star(4, 0.56),
        "long parallelogram": create_polygon(0, 0, 4.4, 0, 5.6, 2, 1.2, 2),
        "right trapezoid": create_polygon(0, 0, 4.2, 0, 3, 2, 0, 2),
        "dart": create_polygon(0, 3, -1.6, 0, 0, 0.8, 1.6, 0),
        "notched square": create_polygon(0, 0, 4, 0, 4, 3, 3, 3, 3, 4, 0, 4),
        "clipped triangle": create_polygon(0, 0, 10, 0, 6.5, 6, 3.5, 6),
        "arch": np.append(create_arc(0, 180), [-1 - 1j, 1 - 1j]),
        "sector": np.append(create_arc(0, 70), 0),
    },
}


def place_outline(vertices, rng, radius, center, wobble=0.0):
    """Return pixel positions along `vertices`, rotated at random and bent by a smooth field.

    `wobble` is the RMS displacement on each axis, relative to `radius`.
    """
    steps = np.linspace(0, 1, max(1, 240 // len(vertices)), endpoint=False)
    points = (vertices[:, None] + steps * (np.roll(vertices, -1) - vertices)[:, None]).ravel()
    points = points - points.mean()
    points = points / np.abs(points).max() * np.exp(2j * np.pi * rng.random())
    frequencies = rng.uniform(1.5, 5, 8) * np.exp(2j * np.pi * rng.random(8))
    waves = np.sin((points[:, None] * frequencies).real + rng.uniform(0, 2 * np.pi, 8))
    points = points + wobble / 2 * waves @ (rng.normal(size=(8, 2)) @ [1, 1j])
    return center + radius * points.conj()
