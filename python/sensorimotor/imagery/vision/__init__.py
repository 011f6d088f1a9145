"""Image processing: segmentation, corner detection and picture files (section 2.5)."""

from sensorimotor.imagery.vision.blobs import Blob, find_blobs
from sensorimotor.imagery.vision.corners import find_corners

__all__ = ["Blob", "find_blobs", "find_corners"]
