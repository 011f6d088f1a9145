"""Collision geometry of the simulator: the object to grasp, the robot's links and contacts."""

from typing import Literal, NamedTuple

from sensorimotor._utils.validation import FloatArray


class Solid(NamedTuple):
    """A fixed sphere or cylinder.

    Attributes
    ----------
    kind : {"sphere", "cylinder"}
        MuJoCo geom type.
    size_m : tuple of float
        `(radius,)` of a sphere or `(radius, half_length)` of a cylinder, in metres.
    center_m : tuple of float
        Position in metres in the root frame.
    axis : tuple of float, default=(0, 0, 1)
        Direction of a cylinder's axis.
    """

    kind: Literal["sphere", "cylinder"]
    size_m: tuple[float, ...]
    center_m: tuple[float, float, float]
    axis: tuple[float, float, float] = (0, 0, 1)


class Capsule(NamedTuple):
    """The collision shape of one link.

    Attributes
    ----------
    part : str
        Chain name and link index, such as `"index_3"`.
    ends_m : ndarray of shape (2, 3)
        Endpoints of the axis in metres in the root frame.
    radius_m : float
        Radius in metres.
    """

    part: str
    ends_m: FloatArray
    radius_m: float


class Contact(NamedTuple):
    """A contact between a link and the solid.

    Attributes
    ----------
    part : str
        Name of the link, as in `Capsule`.
    position_m : ndarray of shape (3,)
        Contact point in metres in the root frame.
    normal : ndarray of shape (3,)
        Unit normal that points from the link into the solid.
    depth_m : float
        Penetration depth in metres.
    """

    part: str
    position_m: FloatArray
    normal: FloatArray
    depth_m: float
