"""Regions that differ from a plain background, whatever is inside them."""

import numpy as np

from sensorimotor.imagery.vision.backgrounds import Background
from sensorimotor.imagery.vision.regions import (
    Box,
    Mask,
    Patch,
    Planes,
    create_patch,
    dilate,
    erode,
    expand_mask,
    find_components,
    is_shadow_color,
    keep_largest_component,
    pad_box,
)

_MIN_MARK_AREA_PX2 = 6
_MAX_MARKS = 60
_MIN_SILHOUETTE_AREA_PX2 = 400
_MAX_SILHOUETTES = 12
_MIN_PEAK_RATIO = 1.6  # Relative to the threshold. A lower peak is mottling of the background.
_FAINT_CONTRAST = 30


def find_silhouettes(background: Background) -> list[Patch]:
    """Return the large connected parts of the foreground."""
    mask = background.foreground_mask
    return [
        create_patch(component, box, truncated=_touches_border(box, mask.shape))
        for box, component in find_components(mask, _MIN_SILHOUETTE_AREA_PX2, _MAX_SILHOUETTES)
    ]


def find_remainders(image: Planes, background: Background, patches: list[Patch]) -> list[Patch]:
    """Return the foreground that `patches` leave: textured, blurred, small or truncated objects."""
    explained = np.zeros(image.shape[1:], bool)
    for patch in patches:
        patch.draw(explained)
    foreground = erode(dilate(background.foreground_mask, 1), 1) & ~dilate(explained, 2)
    remainders = []
    for component_box, component in find_components(foreground, _MIN_MARK_AREA_PX2, _MAX_MARKS):
        box = pad_box(component_box, 3, explained.shape)
        mask, contrast = expand_mask(component, component_box, box), background.contrast[box]
        truncated = _touches_border(component_box, explained.shape)
        peak = np.percentile(contrast[mask], 80)
        if peak < _MIN_PEAK_RATIO * background.threshold and (patches or component.sum() < 400):
            continue
        if _has_no_edge(mask, contrast, explained[box], background.threshold):
            continue
        if (dilate(mask, 3) & explained[box]).any():
            color = np.median(image[:, *box][:, mask], axis=1)
            is_shadow = is_shadow_color(color, np.median(background.colors[:, *box], axis=(1, 2)))
            if is_shadow or peak < _FAINT_CONTRAST or not erode(mask, 4).any():
                continue  # A soft shadow, a halo or a border.
        patch = create_patch(mask, box, truncated=truncated)
        if not truncated:
            # Blur widens an object, so cut it at half of its contrast unless that tears a texture.
            sharp = create_patch(keep_largest_component(mask & (contrast >= peak / 2)), box)
            is_intact = len(sharp.region.points) < 1.1 * len(patch.region.points)
            patch = sharp if is_intact and sharp.area > 0.4 * patch.area else patch
        remainders.append(patch)
    return remainders


def _has_no_edge(mask: Mask, contrast: Planes, explained: Mask, threshold: float) -> bool:
    """Return whether `mask` fades into the background, as a pool of light does."""
    inner, outer = erode(mask, 1) & ~erode(mask, 3), dilate(mask, 3) & ~dilate(mask, 1)
    inner, outer = (ring & ~dilate(explained, 5) for ring in (inner, outer))
    if not inner.any() or not outer.any():
        return False
    return bool(np.median(contrast[inner]) - np.median(contrast[outer]) < threshold / 2)


def _touches_border(box: Box, shape: tuple[int, ...]) -> bool:
    return any(axis.start == 0 or axis.stop == n for axis, n in zip(box, shape, strict=True))
