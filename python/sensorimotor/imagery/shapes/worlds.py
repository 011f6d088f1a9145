"""Shape classes, and the two object distributions (worlds) that a model can be trained on."""

import math
from dataclasses import dataclass

from sensorimotor._utils.validation import IndexArray, validate_choice

CORNER_COUNTS = {"triangle": 3, "square": 4, "pentagon": 5, "hexagon": 6}
CORNER_NAMES = "ABCDEF"

MIN_DISTANCE_M = 0.65
MAX_DISTANCE_M = 2.5
MIN_SIZE = (MIN_DISTANCE_M / MAX_DISTANCE_M) ** 2
LARGE_SIZE_THRESHOLD = 0.5


@dataclass(frozen=True)
class World:
    """A distribution of regular polygons.

    Attributes
    ----------
    name : str
    radii_m : dict of str to float
        Circumradius of each shape class, in order of corner count.
    rotated : bool
        Whether objects are rotated at random. Otherwise the bottom edge is horizontal.
    pixel_noise : float
        Standard deviation of the camera noise, as a fraction of full scale.
    """

    name: str
    radii_m: dict[str, float]
    rotated: bool
    pixel_noise: float

    @property
    def shapes(self) -> tuple[str, ...]:
        """Names of the shape classes."""
        return tuple(self.radii_m)

    @property
    def max_corners(self) -> int:
        """Largest corner count of any shape class."""
        return max(CORNER_COUNTS[shape] for shape in self.shapes)

    def validate_shape_name(self, name: str) -> str:
        """Return `name` stripped and in lower case. Raise `ValueError` if it is not in `shapes`."""
        return validate_choice(
            "shape", name.strip().lower() if type(name) is str else name, self.shapes
        )

    def get_shape_indices(self, n_corners: IndexArray) -> IndexArray:
        """Return the index into `shapes` for each corner count."""
        return n_corners - CORNER_COUNTS[self.shapes[0]]

    def compute_size(self, shape: str, area: float) -> float:
        """Return an image `area`, in squared focal lengths, relative to `shape` at 0.65 m."""
        n_corners = CORNER_COUNTS[shape]
        area_m2 = n_corners / 2 * self.radii_m[shape] ** 2 * math.sin(2 * math.pi / n_corners)
        return area * MIN_DISTANCE_M**2 / area_m2


WORLDS = {
    # The paper's world: sides of 25 cm.
    "upright": World(
        "upright",
        radii_m={"triangle": 0.25 / 3**0.5, "square": 0.25 / 2**0.5},
        rotated=False,
        pixel_noise=0.0,
    ),
    # This radius fits the elevation range at `MIN_DISTANCE_M` for any rotation.
    "polygons": World(
        "polygons", radii_m=dict.fromkeys(CORNER_COUNTS, 0.135), rotated=True, pixel_noise=0.1
    ),
}


def get_world(name: str) -> World:
    """Return the world called `name`, or raise `ValueError`."""
    return WORLDS[validate_choice("world", name, WORLDS)]


def get_size_label(size: float) -> str:
    """Return "large" if `size` exceeds `LARGE_SIZE_THRESHOLD`, and otherwise "small"."""
    return "large" if size > LARGE_SIZE_THRESHOLD else "small"


def get_upright_bearing_deg(shape: str) -> float:
    """Return the bearing from the center to corner A (bottom left) of an unrotated `shape`."""
    return 270 - 180 / CORNER_COUNTS[shape]
