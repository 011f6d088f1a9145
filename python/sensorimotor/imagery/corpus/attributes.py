"""Shape attributes: the targets of the forward model and the inputs of the inverse model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.imagery.shapes.geometry import advance_corner, get_corner_offset


@dataclass(frozen=True)
class ShapeAttributes:
    """The shape, size, scan direction and fixated corner of a batch of objects.

    Attributes
    ----------
    n_corners, sizes, clockwise : ndarray of shape (n_objects,)
    corners : ndarray of shape (n_objects,)
        Index of the fixated corner.
    bearings_deg : ndarray of shape (n_objects,)
        Direction from the center to the fixated corner.
    """

    n_corners: IndexArray
    sizes: FloatArray
    clockwise: NDArray[np.bool_]
    corners: IndexArray
    bearings_deg: FloatArray

    @classmethod
    def from_scalars(
        cls, n_corners: int, size: float, clockwise: bool, corner: int, bearing_deg: float
    ) -> Self:
        """Build a batch of one object."""
        values = (n_corners, size, clockwise, corner, bearing_deg)
        return cls(*(np.array([value]) for value in values))

    def advance_fixation(self, n_saccades: int | IndexArray) -> Self:
        """Return the attributes after `n_saccades`, a scalar or one count per object."""
        offsets = get_corner_offset(n_saccades, self.clockwise)
        return replace(
            self,
            corners=advance_corner(self.corners, n_saccades, self.clockwise, self.n_corners),
            bearings_deg=self.bearings_deg + 360 * offsets / self.n_corners,
        )
