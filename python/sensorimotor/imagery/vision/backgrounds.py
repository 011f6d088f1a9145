"""Models of the background: ruled lines, and a plain surface with smooth shading."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sensorimotor.imagery.vision.regions import Mask, Planes, compute_norm, get_border

_MAX_RULE_WIDTH_PX = 7
_MIN_RULE_DEPTH = 4
_MIN_RULE_COUNT = 3

_MIN_CONTRAST = 14.0
_MAX_THRESHOLD = 70.0  # A background that varies more is cluttered.
_MAX_BORDER_FRACTION = 0.48
_MAX_BORDER_CROSSINGS = 12
_GRID_SIZE = 40


@dataclass(frozen=True)
class Background:
    """A quadratic color surface, fitted to the border and the pixels that agree with it.

    Attributes
    ----------
    colors : ndarray of shape (3, height, width)
    contrast : ndarray of shape (height, width)
        Distance of each pixel's color from `colors`.
    threshold : float
        The `contrast` that noise does not exceed.
    is_plain : bool
        Whether the surface explains the border. If not, the other attributes mean little.
    """

    colors: Planes
    contrast: Planes
    threshold: float
    is_plain: bool

    @property
    def foreground_mask(self) -> Mask:
        return self.contrast > self.threshold


def remove_ruled_lines(image: Planes) -> Planes:
    """Return `image` without thin dark lines that cross all of it along either axis."""
    image = image.copy()
    for view in (image, image.swapaxes(1, 2)):
        margin = max(view.shape[2] // 40, 1)
        samples = (view[..., :margin], view[..., ::6], view[..., -margin:])
        profile = np.max([np.median(sample, axis=2) for sample in samples], axis=0)
        depths: Planes = ndimage.grey_closing(profile, (1, _MAX_RULE_WIDTH_PX)) - profile
        is_rule = depths.max(axis=0) > _MIN_RULE_DEPTH + 4 * np.median(depths)
        # A single line is removed only from ruled paper, where it is the margin.
        if ndimage.label(is_rule)[1] >= (_MIN_RULE_COUNT if view is image else 1):
            ridges = ndimage.grey_closing(view, (1, _MAX_RULE_WIDTH_PX, 1)) - view
            view += np.minimum(ridges, depths[..., None])
    return image


def remove_brightness(image: Planes) -> Planes:
    """Return the chromaticity of `image`, in which shadows vanish and dark pixels are gray."""
    return np.asarray(300 * (image + 8) / (image.sum(axis=0) + 24), np.float32)


def fit_background(image: Planes) -> Background:
    """Fit the background of a smoothed `image` by least squares, rejecting outliers."""
    _, height, width = image.shape
    y, x = (np.linspace(-1, 1, length, dtype=np.float32) for length in (height, width))
    terms = np.broadcast_arrays(np.float32(1), x, y[:, None], x**2, x * y[:, None], y[:, None] ** 2)
    basis = np.array(terms)
    grid = np.ix_(*(np.linspace(0, n - 1, _GRID_SIZE).astype(int) for n in (height, width)))
    design, samples = basis[:, *grid].reshape(6, -1).T, image[:, *grid].reshape(3, -1).T
    on_border = np.pad(np.zeros((_GRID_SIZE - 2,) * 2, bool), 1, constant_values=True).ravel()

    residuals = compute_norm((samples - np.median(samples[on_border], axis=0)).T.astype("f"))
    for iteration in range(6):
        threshold = max(_MIN_CONTRAST, 4.5 * float(np.median(residuals[on_border])))
        inliers = (residuals <= threshold) & (on_border | (iteration > 2))
        coefficients = np.linalg.lstsq(design[inliers], samples[inliers], rcond=1e-3)[0]
        residuals = compute_norm((samples - design @ coefficients).T)

    colors = np.tensordot(coefficients.T, basis, 1).astype(np.float32)
    contrast = compute_norm(image - colors)
    border = get_border(contrast) > threshold
    is_plain = (
        threshold < _MAX_THRESHOLD
        and border.mean() < _MAX_BORDER_FRACTION
        and np.count_nonzero(np.diff(ndimage.median_filter(border.view(np.uint8), 3)))
        <= _MAX_BORDER_CROSSINGS
    )
    return Background(colors, contrast, threshold, bool(is_plain))
