"""The result of segmentation, and the image operations that its stages share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.shapes.geometry import compute_polygon_area

type Mask = NDArray[np.bool_]
type Box = tuple[slice, slice]
type Planes = NDArray[np.float32]  # An RGB image of shape (3, height, width).

_SAME_COLOR_DISTANCE = 18.0
_MIN_SHADOW_RATIO, _MAX_SHADOW_RATIO = 0.25, 0.98
_MAX_SHADOW_TINT = 0.13


@dataclass(eq=False)
class Region:
    """A candidate object.

    Attributes
    ----------
    points : ndarray of shape (n_points, 2)
        Pixel coordinates `(x, y)` of the outer contour, about one pixel apart.
    color, surround_color : ndarray of shape (3,), or None
        Median RGB inside and just outside, if the region has one color.
    resolution : float
        Size of a pixel of the segmented image or of its source, whichever is larger, in the unit
        of `points`.
    truncated : bool
        Whether the image border cuts the region.
    salience : float
        Contrast with the surroundings, relative to the variation inside. 0 if the region could be
        an accident of texture.
    in_clutter : bool
        Whether the background is not plain, so that it may have regions of its own.
    certain : bool
        Whether the contour is closed, sharp and on a plain background, and so can be trusted.
    container : Region or None
        The smallest region that encloses this one.
    neighbors : list of Region
        Regions that share part of the contour, and so may hide part of this one.
    silhouette : ndarray of shape (n_points, 2), or None
        The contour of all the foreground that is connected to the region, if it has neighbors.
    parts : list of Region
        If not empty, this region is the hypothesis that these form one object.
    """

    points: FloatArray
    color: FloatArray | None = None
    surround_color: FloatArray | None = None
    resolution: float = 1.0
    truncated: bool = False
    salience: float = 0.0
    in_clutter: bool = False
    certain: bool = False
    container: Region | None = field(default=None, repr=False)
    neighbors: list[Region] = field(default_factory=list, repr=False)
    silhouette: FloatArray | None = field(default=None, repr=False)
    parts: list[Region] = field(default_factory=list, repr=False)

    @property
    def area(self) -> float:
        return compute_polygon_area(self.points)

    @property
    def bounds(self) -> FloatArray:
        """Minimum and maximum of `points`, of shape (2, 2)."""
        return np.array([self.points.min(axis=0), self.points.max(axis=0)])

    @property
    def extent(self) -> float:
        """The longer side of the bounding box."""
        return float(np.ptp(self.points, axis=0).max())

    @property
    def is_convex(self) -> bool:
        return bool(self.area > 0.95 * ConvexHull(self.points, qhull_options="QJ").volume)

    def transform(self, function: Callable[[FloatArray], FloatArray]) -> None:
        """Map the contours to other coordinates, in place."""
        self.points = function(self.points)
        if self.silhouette is not None:
            self.silhouette = function(self.silhouette)

    def has_color(self, color: FloatArray | None) -> bool:
        if self.color is None or color is None:
            return False
        return bool(np.linalg.norm(self.color - color) < _SAME_COLOR_DISTANCE)

    def is_hole_in(self, container: Region) -> bool:
        return self.has_color(container.surround_color)

    def contains(self, points: FloatArray) -> Mask:
        """Return whether each of the (n_points, 2) `points` is inside the contour."""
        from skimage.measure import points_in_poly

        return np.asarray(points_in_poly(points, self.points[:: 1 + len(self.points) // 200]))

    def compute_distances(self, points: FloatArray) -> FloatArray:
        """Return the distance of each of the (n_points, 2) `points` to the contour."""
        return np.asarray(KDTree(self.points).query(points)[0])


@dataclass(eq=False)
class Patch:
    """A `Region` with its pixels: `mask` covers `box` of the image, and has no holes.

    `is_solid` marks a salient region that one color fills, unlike a ring.
    """

    region: Region
    box: Box
    mask: Mask
    is_solid: bool = False

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def draw(self, canvas: Mask) -> None:
        canvas[self.box] |= self.mask


def create_patch(mask: Mask, box: Box, **attributes: Any) -> Patch:
    """Fill the holes of the connected `mask`, which covers `box`, and trace its contour."""
    from skimage.measure import find_contours

    filled = fill_holes(mask)
    padded = ndimage.gaussian_filter(np.pad(filled, 2).astype(np.float32), 0.5)
    contour = max(find_contours(padded, 0.45, fully_connected="high"), key=len)
    points = contour[:-1, ::-1] + (box[1].start - 2, box[0].start - 2)
    return Patch(Region(points, **attributes), box, filled)


def fill_holes(mask: Mask) -> Mask:
    """A faster `ndimage.binary_fill_holes`."""
    padded = np.ones((mask.shape[0] + 2, mask.shape[1] + 2), bool)
    padded[1:-1, 1:-1] = ~mask
    labels, _ = ndimage.label(padded)
    return np.asarray(labels[1:-1, 1:-1] != labels[0, 0])


def dilate[T: np.generic](image: NDArray[T], radius: int) -> NDArray[T]:
    """Return the maximum over a square. This is several times faster than `ndimage`."""
    return _filter_square(image, radius, np.maximum)


def erode[T: np.generic](image: NDArray[T], radius: int) -> NDArray[T]:
    """Return the minimum over a square."""
    return _filter_square(image, radius, np.minimum)


def _filter_square[T: np.generic](image: NDArray[T], radius: int, combine: np.ufunc) -> NDArray[T]:
    image = image.copy()
    for view in (image, image.T):
        reach = 0
        while reach < radius:  # Each pass at least doubles the reach.
            step = min(reach + 1, radius - reach)
            view[step:] = combine(view[step:], view[:-step])
            view[:-step] = combine(view[:-step], view[step:])
            reach += step
    return image


def keep_largest_component(mask: Mask) -> Mask:
    labels, _ = ndimage.label(mask)
    return np.asarray(labels == np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1)


def pad_box(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """Return `box` grown by `margin`, within an image of `shape`."""
    rows, columns = (
        slice(max(axis.start - margin, 0), min(axis.stop + margin, length))
        for axis, length in zip(box, shape, strict=True)
    )
    return rows, columns


def get_border(image: NDArray[Any]) -> NDArray[Any]:
    """Return the border pixels of a 2-D `image`, in order round it."""
    return np.concatenate([image[0], image[:, -1], image[-1, ::-1], image[::-1, 0]])


def find_components(mask: Mask, min_area: float, max_count: int) -> list[tuple[Box, Mask]]:
    """Return the bounding box and the cropped mask of the largest components, largest first."""
    labels, _ = ndimage.label(mask)
    areas, boxes = np.bincount(labels[mask])[1:], ndimage.find_objects(labels)
    order = np.argsort(-areas, kind="stable")[:max_count]
    return [
        ((boxes[index][0], boxes[index][1]), labels[boxes[index]] == index + 1)
        for index in order
        if areas[index] >= min_area
    ]


def expand_mask(mask: Mask, box: Box, outer_box: Box) -> Mask:
    """Return `mask`, which covers `box`, padded to cover `outer_box`."""
    widths = [
        (inner.start - outer.start, outer.stop - inner.stop)
        for inner, outer in zip(box, outer_box, strict=True)
    ]
    return np.pad(mask, widths)


def compute_norm(planes: Planes) -> NDArray[np.float32]:
    """Return the Euclidean norm over the first axis."""
    return np.asarray(np.sqrt(np.einsum("i...,i...->...", planes, planes)))


def is_shadow_color(color: FloatArray, lit_color: FloatArray) -> bool:
    """Return whether `color` is `lit_color` with every channel darkened by a similar ratio."""
    ratio = color @ lit_color / max(float(lit_color @ lit_color), 1.0)
    tint = np.linalg.norm(color - ratio * lit_color) / max(float(np.linalg.norm(color)), 30.0)
    return bool(_MIN_SHADOW_RATIO < ratio < _MAX_SHADOW_RATIO and tint < _MAX_SHADOW_TINT)
