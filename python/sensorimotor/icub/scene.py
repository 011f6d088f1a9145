"""Software rendering of planar shapes in perspective, without OpenGL."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.robot import Intrinsics

_NEAR_PLANE_M = 0.01
_SCANLINES_PER_PX = 8
_STENCIL_SUPERSAMPLING = 4


@dataclass(frozen=True)
class FlatShape:
    """A filled planar polygon.

    Parameters
    ----------
    corners_m : ndarray of shape (n_corners, 3)
        Vertices in metres in the root frame.
    rgb : tuple of int, default=(0, 0, 0)
        Fill colour, from 0 to 255 per channel.
    stencil : uint8 ndarray of shape (height, width), optional
        Opacity texture. `corners_m` then holds its top left, top right, bottom right and bottom
        left corners.
    """

    corners_m: FloatArray
    rgb: tuple[int, int, int] = (0, 0, 0)
    stencil: NDArray[np.uint8] | None = None


def render_scene(
    shapes: Iterable[FlatShape], pose: FloatArray, intrinsics: Intrinsics
) -> NDArray[np.uint8]:
    """Render `shapes` in order on a white background, as an RGB image `(height, width, 3)`.

    `pose` is the `(4, 4)` camera pose. A shape with a vertex behind the near plane is skipped.
    """
    image = np.full((intrinsics.height, intrinsics.width, 3), 255, np.uint8)
    for shape in shapes:
        depths_m = (shape.corners_m - pose[:3, 3]) @ pose[:3, 2]
        if depths_m.min() > _NEAR_PLANE_M:
            _composite_shape(image, shape, intrinsics.project(shape.corners_m, pose))
    return image


def _composite_shape(image: NDArray[np.uint8], shape: FlatShape, corners_px: FloatArray) -> None:
    """Alpha-blend `shape` into `image` in place, within the bounding box of `corners_px`."""
    bounds = np.array([corners_px.min(axis=0) - 1, corners_px.max(axis=0) + 2])
    (left, top), (right, bottom) = bounds.clip(0, image.shape[1::-1]).astype(int).tolist()
    patch = image[top:bottom, left:right]
    if not patch.size:
        return
    height, width = patch.shape[:2]
    corners = corners_px - (left, top) + 0.5  # Pixel (0, 0) now spans 0 to 1 on each axis.
    if shape.stencil is None:
        alpha = _rasterize_polygon(corners, width, height)
    else:
        alpha = _warp_stencil(shape.stencil, corners, width, height)
    for channel, level in zip(np.moveaxis(patch, -1, 0), shape.rgb, strict=True):
        channel[:] = channel + alpha * (np.float32(level) - channel) + 0.5


def _rasterize_polygon(corners: FloatArray, width: int, height: int) -> NDArray[np.float32]:
    """Return the covered fraction of each pixel, by the even-odd rule.

    Pillow and scikit-image round vertices or pixels, which would bias the measured corners.
    """
    (x, y), (next_x, next_y) = corners.T, np.roll(corners, -1, axis=0).T
    scanlines = (np.arange(height * _SCANLINES_PER_PX) + 0.5) / _SCANLINES_PER_PX
    lines, edges = np.nonzero((y <= scanlines[:, None]) != (next_y <= scanlines[:, None]))
    fractions = (scanlines[lines] - y[edges]) / (next_y - y)[edges]
    crossings = (x[edges] + fractions * (next_x - x)[edges]).clip(0, width)
    # Each scanline has an even number of crossings, which alternately enter and leave.
    crossings = crossings[np.argsort(lines * (width + 1) + crossings, kind="stable")]
    signs = (1 - 2 * (np.arange(len(crossings)) % 2)) / _SCANLINES_PER_PX
    remainders, columns = np.modf(crossings)
    indices = lines // _SCANLINES_PER_PX * (width + 2) + columns.astype(int)
    steps = np.bincount(
        np.concatenate([indices, indices + 1]),
        np.concatenate([signs * (1 - remainders), signs * remainders]),
        height * (width + 2),
    )
    return steps.reshape(height, -1)[:, :width].cumsum(axis=1).astype(np.float32)


def _warp_stencil(
    stencil: NDArray[np.uint8], corners: FloatArray, width: int, height: int
) -> NDArray[np.float32]:
    """Return the opacity of each pixel, with the corners of `stencil` mapped to `corners`."""
    from PIL import Image

    scale = _STENCIL_SUPERSAMPLING
    targets = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * stencil.shape[::-1]
    equations = []
    for (x, y), (u, v) in zip(corners * scale, targets, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    homography = np.linalg.lstsq(np.array(equations), targets.ravel())[0]
    warped = Image.fromarray(stencil).transform(
        (width * scale, height * scale),
        Image.Transform.PERSPECTIVE,
        homography.tolist(),
        Image.Resampling.BILINEAR,
    )
    return np.asarray(warped.reduce(scale), np.float32) / np.float32(255)
