"""Shape classes, the worlds that contain them, and viewing geometry."""

# Pickled models refer to `World` by this module's path.
from sensorimotor.imagery.shapes.worlds import World

__all__ = ["World"]
