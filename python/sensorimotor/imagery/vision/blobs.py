"""Segmentation of a camera image into connected foreground regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy import ndimage

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.vision.regions import dilate, erode, fill_holes

_BLUR_STD_PX = 1.5
_MIN_CONTRAST = 20
_MIN_BLOB_AREA_PX2 = 52
_MARGIN_PX = 6
_COARSE_FACTOR = 4
_COARSE_NOISE_RATIO = 0.75  # Noise after the blur, relative to that of the coarse image.
_MAX_OFF_COLOR_FRACTION = 0.01


@dataclass(frozen=True)
class Blob:
    """A connected foreground region.

    Attributes
    ----------
    coverage : ndarray of shape (height, width)
        Foreground fraction of each pixel of the padded bounding box, from 0 to 1.
    origin_px : ndarray of shape (2,)
        Image coordinates `(x, y)` of `coverage[0, 0]`.
    center_px : ndarray of shape (2,)
        Image coordinates of the centroid.
    truncated : bool
        Whether the region touches the image border.
    colors : ndarray of shape (height, width, 3)
        The blurred image within the padded bounding box.
    """

    coverage: NDArray[np.float32]
    origin_px: FloatArray
    center_px: FloatArray
    truncated: bool
    colors: NDArray[np.uint8]

    def has_one_color(self) -> bool:
        """Return False if the region consists of several objects, or has holes."""
        interior = self.colors[erode(fill_holes(self.coverage > 0.1), 4)].astype(np.int16)
        if not len(interior):
            return True
        deviations = np.abs(interior - np.median(interior[::7], axis=0)).max(axis=1)
        return bool(np.mean(deviations > _MIN_CONTRAST) < _MAX_OFF_COLOR_FRACTION)


def find_blobs(image: NDArray[np.uint8], min_area_px2: int = _MIN_BLOB_AREA_PX2) -> list[Blob]:
    """Find the regions whose color differs from the background, which is the median color.

    Parameters
    ----------
    image : ndarray of shape (height, width, 3)
        An RGB image.
    min_area_px2 : int, default=52
        Smaller regions are ignored.

    Returns
    -------
    list of Blob
    """
    # Blur only the part of the image in which a coarse pass finds foreground.
    picture = Image.fromarray(image)
    coarse = np.asarray(picture.reduce(_COARSE_FACTOR))
    background = np.median(coarse[::3, ::3].reshape(-1, 3), axis=0).round().astype(np.int16)
    coarse_contrast = _compute_contrast(coarse, background)
    noise_threshold = 7 * float(np.median(coarse_contrast[::3, ::3]))
    rows, columns = np.nonzero(coarse_contrast > max(_MIN_CONTRAST / 2, noise_threshold))
    if not len(rows):
        return []
    bounds = np.array([[columns.min() - 2, rows.min() - 2], [columns.max() + 3, rows.max() + 3]])
    start_px, stop_px = (bounds * _COARSE_FACTOR).clip(0, picture.size)
    cropped = picture.crop((*start_px.tolist(), *stop_px.tolist()))
    blurred = np.asarray(cropped.filter(ImageFilter.GaussianBlur(_BLUR_STD_PX)))
    blurred = np.pad(blurred, [(_MARGIN_PX, _MARGIN_PX)] * 2 + [(0, 0)], mode="edge")
    contrast = _compute_contrast(blurred, background)

    threshold = max(_MIN_CONTRAST, _COARSE_NOISE_RATIO * noise_threshold)
    inner = np.s_[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
    labels, _ = ndimage.label(contrast[inner] > threshold, np.ones((3, 3)))
    blobs = []
    for label, (y, x) in enumerate(filter(None, ndimage.find_objects(labels)), start=1):
        mask = labels[y, x] == label
        if np.count_nonzero(mask) >= min_area_px2:
            box = np.s_[y.start : y.stop + 2 * _MARGIN_PX, x.start : x.stop + 2 * _MARGIN_PX]
            coverage = _compute_coverage(contrast[box], np.pad(mask, _MARGIN_PX))
            corner_px = start_px + np.array([x.start, y.start])
            far_corner_px = corner_px + mask.shape[::-1]
            truncated = bool((corner_px == 0).any() or (far_corner_px == picture.size).any())
            origin_px = corner_px - float(_MARGIN_PX)
            profiles = coverage.sum(axis=0), coverage.sum(axis=1)
            centroid = [np.arange(len(sums)) @ sums / sums.sum() for sums in profiles]
            blobs.append(Blob(coverage, origin_px, origin_px + centroid, truncated, blurred[box]))
    return blobs


def _compute_contrast(image: NDArray[np.uint8], background: NDArray[np.int16]) -> NDArray[np.int16]:
    """Return the largest difference of any channel from `background`, of shape (height, width)."""
    red, green, blue = (np.abs(image[..., index] - background[index]) for index in range(3))
    return np.asarray(np.maximum(np.maximum(red, green), blue))


def _compute_coverage(contrast: NDArray[np.int16], mask: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Normalize `contrast` to the range 0 to 1, and clear it away from `mask`."""
    # Dilate by 2 px, because the blurred edge of a low-contrast object extends beyond its mask.
    patch = contrast * dilate(mask, 2)
    foreground_values = np.sort(patch[patch > patch.max() // 2], kind="stable")
    full_contrast = np.float32(foreground_values[3 * len(foreground_values) // 4])
    # Symmetric clipping removes noise without shifting the edges.
    return np.asarray(((patch / full_contrast - 0.1) / 0.8).clip(0, 1), np.float32)
