"""Detection of outlined regions: thin strokes that enclose an area, apart from small gaps."""

import numpy as np
from scipy import ndimage

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.vision.regions import (
    Box,
    Mask,
    Patch,
    Planes,
    create_patch,
    dilate,
    erode,
    expand_mask,
    fill_holes,
    find_components,
    get_border,
    keep_largest_component,
    pad_box,
)

_MAX_STROKE_WIDTH_PX = 15
_MIN_RIDGE_DEPTH = 7.0
_DEPTH_FRACTIONS = (0.55, 0.28, 0.12)  # Of the deepest ridge. Dark strokes come before faint ones.
_GAP_RADII_PX = (1.5, 4, 8, 14)
_MAX_COMPONENTS = 12
_MAX_SPECK_AREA_PX2 = 5
_MIN_AREA_PX2 = 400
_MAX_BORDER_CONTACT_PX = 40
_MIN_INTERIOR_FRACTION = 0.55
_MIN_SUPPORT = 0.6  # Fraction of the contour that lies on a stroke. Dashed lines are near this.
_MAX_GAP_FRACTION = 0.09  # Of the contour. A longer gap is the opening of a letter such as C.
_MIN_EXPLAINED_FRACTION = 0.72  # Of the connected strokes. Less means a grid or a texture.
_MIN_DISTINCT_FRACTION = 0.9


def find_outlines(image: Planes, fills: list[Patch]) -> list[Patch]:
    """Return the regions that strokes enclose. Each contour follows the middle of its stroke.

    The tips of solid `fills` look like strokes, and are left out.
    """
    gray = ndimage.gaussian_filter(image.mean(axis=0), 0.8)
    ridges = _compute_ridges(gray)
    for fill in fills:
        if fill.is_solid:
            ridges[fill.box][
                dilate(fill.mask, 1) & ~erode(fill.mask, _MAX_STROKE_WIDTH_PX // 2)
            ] = 0
    typical, peak = np.percentile(ridges[::2, ::2], [50, 99.7])
    floor = _MIN_RIDGE_DEPTH + 1.6 * typical
    patches: list[Patch] = []
    for threshold in sorted({max(floor, f * peak) for f in _DEPTH_FRACTIONS}, reverse=True):
        strokes = ridges > threshold
        if np.count_nonzero(strokes) < _MIN_AREA_PX2 / 4 or strokes.mean() > 0.3:
            continue
        labels, _ = ndimage.label(strokes, np.ones((3, 3)))
        strokes[strokes] = np.bincount(labels[strokes])[labels[strokes]] > _MAX_SPECK_AREA_PX2
        if np.count_nonzero(strokes) < _MIN_AREA_PX2 / 4:
            continue
        distances = ndimage.distance_transform_edt(~strokes)
        for radius in _GAP_RADII_PX:
            if np.mean(distances <= radius) > 0.6:
                break  # The strokes have merged into a texture.
            bands = find_components(distances <= radius, _MIN_AREA_PX2 / 2, _MAX_COMPONENTS)
            for band_box, band in bands:
                box = pad_box(band_box, 2, ridges.shape)
                band = expand_mask(band, band_box, box)
                if get_border(band & strokes[box]).sum() > _MAX_BORDER_CONTACT_PX:
                    continue  # A grid or a texture.
                patch = _enclose(
                    band, strokes[box] & band, gray[box], ridges[box], distances[box], box
                )
                if patch is not None:
                    patches.append(patch)
                    ridges[box][band | dilate(strokes[box] & band, 3)] = 0
                    distances[box][band] = np.inf
            if np.count_nonzero(distances == 0) < _MIN_AREA_PX2 / 4:
                break
    return patches


def _compute_ridges(gray: Planes) -> Planes:
    """Return the top-hat transform for dark strokes or for light ones, whichever is sparser."""
    radius = _MAX_STROKE_WIDTH_PX // 2
    dark = erode(dilate(gray, radius), radius) - gray
    light = gray - dilate(erode(gray, radius), radius)
    # The spaces between strokes are ridges of the other polarity, but are near the local mean.
    deviations = gray[::2, ::2] - ndimage.uniform_filter(gray[::2, ::2], _MAX_STROKE_WIDTH_PX)
    dark_score = np.sum(dark[::2, ::2] * deviations.clip(max=0) ** 2)
    light_score = np.sum(light[::2, ::2] * deviations.clip(0) ** 2)
    return np.asarray(dark if dark_score >= light_score else light)


def _enclose(
    band: Mask, strokes: Mask, gray: Planes, depths: Planes, distances: FloatArray, box: Box
) -> Patch | None:
    """Return the region inside `band`, a dilation of `strokes`, if those are its outline."""
    from skimage.segmentation import watershed

    filled = fill_holes(band)
    interior = filled & ~band
    if np.count_nonzero(interior) < max(_MIN_AREA_PX2 / 8, 0.08 * np.count_nonzero(band)):
        return None
    if not 0 < np.count_nonzero(strokes) <= (1 - _MIN_INTERIOR_FRACTION) * np.count_nonzero(filled):
        return None
    if abs(np.median(gray[interior]) - np.median(gray[strokes])) < 0.4 * np.median(depths[strokes]):
        return None  # The arms of a filled star are ridges too.
    # Flooding from both sides meets on the stroke, crosses gaps, and leaves out overshoots.
    markers = np.where(interior, 2, ~filled)
    basins = watershed(depths / 1000 - distances.clip(0, 99), markers, mask=dilate(band, 1))
    patch = create_patch(keep_largest_component(interior | (basins == 2)), box)
    if patch.area < _MIN_AREA_PX2:
        return None

    x, y = (patch.region.points - (box[1].start, box[0].start)).round().astype(int).T
    on_stroke = dilate(strokes, 1)[y.clip(0, len(band) - 1), x.clip(0, band.shape[1] - 1)]
    gap_labels, _ = ndimage.label(~np.roll(on_stroke, -on_stroke.argmax()))
    gap_fraction = np.bincount(gap_labels)[1:].max(initial=0) / len(on_stroke)
    reach = int(min(np.count_nonzero(strokes) / len(on_stroke), _MAX_STROKE_WIDTH_PX) * 0.7) + 2
    explained = (dilate(patch.mask, reach) & ~erode(patch.mask, reach))[strokes].mean()
    if (
        on_stroke.mean() < _MIN_SUPPORT
        or gap_fraction > _MAX_GAP_FRACTION
        or explained < _MIN_EXPLAINED_FRACTION
    ):
        return None
    if min(on_stroke.mean(), explained) > _MIN_DISTINCT_FRACTION:
        # The inside of a drawn outline has no ridges, unlike that of a ring in a photograph.
        patch.region.salience = float(np.median(depths[strokes]) / (1 + depths[interior].mean()))
    return patch
