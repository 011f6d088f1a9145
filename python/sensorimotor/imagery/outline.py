"""A polygon in eye angles: corner order, center and area."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.shapes.geometry import (
    advance_corner,
    angles_to_plane,
    compute_polygon_area,
    plane_to_angles,
)

_BOTTOM_LEFT_BEARING_DEG = 225


@dataclass(frozen=True)
class Outline:
    """The corners of an object, counterclockwise from corner A at the bottom left (Fig. 8).

    Attributes
    ----------
    corners_deg : ndarray of shape (n_corners, 2)
        Azimuth and elevation of each corner.
    center_deg : ndarray of shape (2,)
        Azimuth and elevation of the centroid of the corners.
    bearings_deg : ndarray of shape (n_corners,)
        Direction from the center to each corner: 0 is right and 90 is up.
    """

    corners_deg: FloatArray
    center_deg: FloatArray
    bearings_deg: FloatArray

    @classmethod
    def from_corners(cls, corners_deg: FloatArray) -> Self:
        """Build an outline from (n_corners, 2) angles, counterclockwise from any corner."""
        points = angles_to_plane(corners_deg)
        center = points.mean(axis=0)
        right, up = (points - center).T
        bearings_deg = np.degrees(np.arctan2(up, right)) % 360
        first_index = np.abs(bearings_deg - _BOTTOM_LEFT_BEARING_DEG).argmin()
        order = (first_index + np.arange(len(points))) % len(points)
        return cls(corners_deg[order], plane_to_angles(center), bearings_deg[order])

    def __len__(self) -> int:
        return len(self.corners_deg)

    @property
    def area(self) -> float:
        """Image area with the gaze on the center, in squared focal lengths."""
        return compute_polygon_area(angles_to_plane(self.corners_deg, self.center_deg))

    @property
    def area_at_rest(self) -> float:
        """Image area with the gaze at rest, the common frame for comparing objects."""
        return compute_polygon_area(angles_to_plane(self.corners_deg))

    def find_nearest_corner(self, angles_deg: FloatArray) -> int:
        """Return the index of the corner nearest to `angles_deg` of shape (2,)."""
        return int(np.square(self.corners_deg - angles_deg).sum(axis=1).argmin())

    def get_next_corner(self, corner: int, clockwise: bool) -> int:
        """Return the index of the corner adjacent to `corner` in the given direction."""
        return int(advance_corner(corner, 1, clockwise, len(self)))
