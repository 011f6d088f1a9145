"""The start posture, and the target posture and object of each grasp class."""

from typing import NamedTuple

from sensorimotor.icub.solids import Solid

# All objects share one center, so that position does not leak the grasp class.
OBJECT_CENTER_M = (-0.364, 0.104, 0.055)


class Grasp(NamedTuple):
    """Target angles of the 7 arm joints and 9 hand joints, and the grasped object."""

    arm_deg: tuple[float, ...]
    hand_deg: tuple[float, ...]
    solid: Solid

    @property
    def posture_deg(self) -> tuple[float, ...]:
        """All 16 target angles, in the joint order of `Robot.arm`."""
        return self.arm_deg + self.hand_deg


START_POSTURE_DEG = (-10, 35, 10, 75, 0, 0, 0, 20, 20, 0, 0, 0, 0, 0, 0, 0)

# Least-squares fits to MuJoCo's distances between the hand and each object.
GRASPS = {
    # All fingers enclose a cylinder.
    "power": Grasp(
        (-54.9, 19.0, 15.3, 23.4, 0.6, -8.1, -2.5),
        (2.0, 84.5, 10.9, 114.8, 23.6, 91.2, 39.4, 102.7, 134.4),
        Solid("cylinder", (0.019, 0.065), OBJECT_CENTER_M, (-0.455, -0.219, 0.863)),
    ),
    # The tips of the thumb and the index finger hold a sphere.
    "precision": Grasp(
        (-36.1, 42.5, 41.3, 67.2, 54.8, -25.1, -0.4),
        (45.5, 65.9, 34.8, 30.1, 48.5, 42.1, 10.0, 10.0, 20.0),
        Solid("sphere", (0.0103,), OBJECT_CENTER_M),
    ),
    # The thumb presses a thin rod against the side of the index finger.
    "side": Grasp(
        (-36.9, 8.8, 2.4, 51.4, -20.1, -16.0, 19.1),
        (30.9, 12.2, 31.7, 27.3, 57.0, 140.0, 75.0, 150.0, 230.0),
        Solid("cylinder", (0.002, 0.025), OBJECT_CENTER_M, (0.184, 0.964, -0.192)),
    ),
}
