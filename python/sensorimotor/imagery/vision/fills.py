"""Detection of filled regions: smooth color, bounded all round by a step edge."""

import numpy as np
from scipy import ndimage

from sensorimotor.imagery.vision.regions import (
    Box,
    Mask,
    Patch,
    Planes,
    compute_norm,
    create_patch,
    dilate,
    expand_mask,
    fill_holes,
    find_components,
    get_border,
    pad_box,
)

_GRADIENT_THRESHOLDS = (2.5, 6.0, 14.0)  # In RGB units per pixel.
_MAX_SEEDS = 16  # For each threshold.
_MAX_GROWTH_PX = 11  # A seed ends this far from the tip of an acute corner.
_MIN_EDGE_RATIO = 2.0
_MIN_CONTRAST = 16
_MIN_SHARPNESS = 0.62
_MAX_LEAK_FRACTION = 0.12
_MIN_CONTRAST_TO_TEXTURE = 5
_MIN_DISTINCT_CONTRAST_TO_TEXTURE = 10
_MAX_STROKE_WIDTH_PX = 12
_MIN_STROKE_SLENDERNESS = 30  # Perimeter over width.


def find_fills(image: Planes, smoothed: Planes, min_area: float) -> list[Patch]:
    """Grow regions from seeds of low color gradient, and keep those with a clear boundary.

    Parameters
    ----------
    image, smoothed : ndarray of shape (3, height, width)
        The denoised image, which locates edges, and a blurred copy for gradients.
    min_area : float
        Smallest area of a seed, in pixels.
    """
    gradient = compute_norm(np.concatenate(np.gradient(smoothed, axis=(1, 2))))
    edge_strengths = dilate(gradient, 2)
    claimed = np.zeros(gradient.shape, bool)
    patches = []
    for threshold in _GRADIENT_THRESHOLDS:
        is_flat = gradient < threshold
        for seed_box, seed in find_components(is_flat, min_area, _MAX_SEEDS):
            box = pad_box(seed_box, _MAX_GROWTH_PX + 1, gradient.shape)
            seed = expand_mask(seed, seed_box, box)
            if get_border(seed).any() or claimed[box][seed].mean() > 0.3:
                continue
            # A fast test, before the growth: most seeds in a photograph fade out on some side.
            filled = fill_holes(seed)
            rim_strengths = edge_strengths[box][dilate(filled, 1) & ~filled]
            if np.mean(rim_strengths < _MIN_EDGE_RATIO * threshold) > 0.25:
                continue
            if grown := _grow_seed(image[:, *box], smoothed[:, *box], seed, is_flat[box], box):
                claimed[box] |= grown[1]
                patches.append(grown[0])
    return patches


def _grow_seed(
    image: Planes, smoothed: Planes, seed: Mask, is_flat: Mask, box: Box
) -> tuple[Patch, Mask] | None:
    """Extend `seed` to half of its edge contrast. Return the patch and its mask with holes."""
    distances, (rows, columns) = ndimage.distance_transform_edt(~seed, return_indices=True)
    # Comparing with the nearest seed pixel, and not the mean, follows shading.
    differences = compute_norm(image - smoothed[:, rows, columns])
    outside = ~fill_holes(seed)
    near_ring = outside & (distances > 4) & (distances <= 5.5)
    far_ring = outside & (distances > 8) & (distances <= 9.5)
    if not far_ring.any():
        return None
    low_contrast, contrast = np.percentile(differences[near_ring], [20, 50])
    colors = smoothed[:, seed][:, ::3]
    color = np.median(colors, axis=1)
    texture = 1 + float(np.median(compute_norm(image - smoothed)[seed]))
    if low_contrast < max(
        _MIN_CONTRAST, _MIN_CONTRAST_TO_TEXTURE * texture
    ) or contrast < _MIN_SHARPNESS * np.median(differences[far_ring]):
        return None

    # A neighbor may differ by less than the rest of the surroundings do.
    is_other_surface = dilate(is_flat & ~seed & (differences > _MIN_CONTRAST), 1)
    is_similar = (differences < low_contrast / 2) & ~is_other_surface
    labels, _ = ndimage.label(seed | (is_similar & (distances <= _MAX_GROWTH_PX)))
    mask = labels == labels[seed][0]
    leak_fraction = mask[near_ring].mean()
    if max(leak_fraction, 2 * mask[far_ring].mean()) > _MAX_LEAK_FRACTION or get_border(mask).any():
        return None
    if leak_fraction > 0.02:  # Remove tendrils into background of a similar color.
        core = ndimage.binary_opening(mask, iterations=2) | seed
        labels, _ = ndimage.label(mask & dilate(core, 1))
        mask = labels == labels[seed][0]
    patch = create_patch(
        mask,
        box,
        color=color.astype(float),
        surround_color=np.median(smoothed[:, far_ring], axis=1).astype(float),
    )
    variation = float(np.median(compute_norm(colors - color[:, None])))
    if (
        low_contrast > max(_MIN_DISTINCT_CONTRAST_TO_TEXTURE * texture, 2 * variation)
        # Beyond the mortar, a brick meets its own color again.
        and np.percentile(differences[far_ring], 30) > low_contrast / 2
    ):
        patch.region.salience = low_contrast / (texture + variation / 2)
        patch.is_solid = bool(np.count_nonzero(mask) > 0.9 * patch.area)
    perimeter = len(patch.region.points)
    width = 2 * patch.area / perimeter
    is_open_stroke = width < _MAX_STROKE_WIDTH_PX and perimeter > _MIN_STROKE_SLENDERNESS * width
    return None if is_open_stroke else (patch, mask)
