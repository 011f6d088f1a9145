"""Segmentation of a picture into regions. It knows no shapes, so it serves for teaching too."""

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.vision import layout
from sensorimotor.imagery.vision.backgrounds import (
    fit_background,
    remove_brightness,
    remove_ruled_lines,
)
from sensorimotor.imagery.vision.fills import find_fills
from sensorimotor.imagery.vision.foreground import find_remainders, find_silhouettes
from sensorimotor.imagery.vision.regions import (
    Patch,
    Planes,
    Region,
    find_components,
    get_border,
)
from sensorimotor.imagery.vision.strokes import find_outlines

WORKING_SIZE_PX = 320

_MAX_MAGNIFICATION = 2
_MIN_PICTURE_RANGE = 8
_MIN_SEED_AREA_PX2 = 40
_MIN_CLUTTER_FRACTION = 0.006  # On a cluttered background, smaller regions are part of it.
_NOISY_STD = 5.0
_MAX_CHROMATIC_NOISE = 20.0
_MIN_SALIENCE = 8.0
_MIN_PART_SALIENCE = 20.0
_MIN_SALIENCE_RATIO = 0.3
_MAX_ZOOMS = 6
_ZOOM_BELOW_PX, _ZOOM_SIZE_PX = 90, 160
_MAX_CORNER_CONTACT_FRACTION = 0.08  # A longer contact with the border is an edge.


def segment_picture(picture: Image.Image, allow_tight_crop: bool = True) -> list[Region]:
    """Find the candidate objects of an RGB `picture`, in its pixel coordinates.

    With `allow_tight_crop`, a shape that the picture was cropped to does not count as truncated.

    Raises
    ------
    RecognitionError
        If the picture has one color.
    """
    if np.ptp(np.array(picture.getextrema()), axis=1).max() < _MIN_PICTURE_RANGE:
        raise RecognitionError(Reason.UNIFORM_PICTURE)
    margin = 0
    if allow_tight_crop and (border_color := _detect_tight_crop(picture)) is not None:
        margin = max(picture.size) // 10 + 2
        picture = ImageOps.expand(picture, margin, border_color)
    regions = _segment_box(picture, (0, 0, *picture.size), WORKING_SIZE_PX)
    regions = _zoom_on_small_regions(picture, regions)
    for region in regions:
        region.transform(lambda points: points - margin)
    return regions


def _detect_tight_crop(picture: Image.Image) -> tuple[int, ...] | None:
    """Return the background color if `picture` is cropped to one shape, which touches the border.

    Such a shape spans the picture. It has at most one edge on a border, or it touches all four.
    """
    pixels = np.asarray(picture.resize((200, 200), Image.Resampling.NEAREST), np.int16)
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    is_alike = np.abs(corners - corners[:, None]).max(axis=2) < 12
    border = get_border(pixels)
    border_counts = (np.abs(border - corners[:, None]).max(axis=2) < 12).sum(axis=1)
    index = np.lexsort([border_counts, is_alike.sum(axis=1)])[-1]
    differences = np.abs(pixels - corners[index]).max(axis=2)
    mask = differences > 24
    # A photograph has no large area of one color, and ruled paper has many contacts.
    if np.mean(differences < 12) < 0.15 or np.count_nonzero(np.diff(get_border(mask))) > 16:
        return None
    if np.mean((differences >= 12) & (differences < differences.max() / 2)) > 0.15:
        return None
    sides = np.array([mask[:, :2].any(1), mask[:2].any(0), mask[:, -2:].any(1), mask[-2:].any(0)])
    contacts = sides.mean(axis=1)
    has_contact = contacts > 0
    edge_count = np.sum(contacts > _MAX_CORNER_CONTACT_FRACTION + 3 / min(picture.size))
    spans_picture = (has_contact[:2] & has_contact[2:]).any()
    if has_contact.all() or (spans_picture and edge_count <= 1):
        return tuple(corners[index].tolist())
    return None


def _segment_box(
    picture: Image.Image, box: tuple[int, int, int, int], size_px: int
) -> list[Region]:
    """Segment `box` of `picture`, resampled to about `size_px`."""
    extent_px = np.subtract(box[2:], box[:2])
    scale = size_px / extent_px.max()
    if scale > 1:
        scale = min(int(scale), _MAX_MAGNIFICATION)
    size = np.maximum(extent_px * scale, 2).round().astype(int)
    resampling = Image.Resampling.HAMMING if scale < 1 else Image.Resampling.BICUBIC
    resized = picture.resize(tuple(size.tolist()), resampling, box, reducing_gap=2)
    regions = _segment_image(
        np.ascontiguousarray(np.moveaxis(np.asarray(resized, np.float32), 2, 0))
    )
    for region in regions:
        region.transform(lambda points: (points + 0.5) * extent_px / size - 0.5 + box[:2])
        region.resolution = max(1 / scale, 1.0)
    return regions


def _zoom_on_small_regions(picture: Image.Image, regions: list[Region]) -> list[Region]:
    """Segment each isolated cluster of small regions again, at a higher resolution."""
    resolution = max(picture.size) / WORKING_SIZE_PX
    if resolution < 1.5:
        return regions
    cover = np.zeros((WORKING_SIZE_PX + 1,) * 2, bool)
    for region in regions:
        if region.extent < _ZOOM_BELOW_PX * resolution:
            margin = 6 + region.extent / resolution / 6
            bounds = (region.bounds / resolution + [[-margin], [margin]]).clip(0).astype(int)
            cover[slice(*bounds[:, 1]), slice(*bounds[:, 0])] = True
    for (rows, columns), _ in find_components(cover, 0, _MAX_ZOOMS):
        bounds = np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) * resolution
        low, high = bounds.clip(0, picture.size).astype(int)
        inside = [r for r in regions if ((low <= r.bounds) & (r.bounds <= high)).all()]
        related = [other for r in inside for other in (*r.neighbors, r.container) if other]
        if (
            (high - low).max() > _ZOOM_SIZE_PX * resolution
            or not inside
            or not all(other in inside for other in related)
            or any(region.truncated or region.in_clutter for region in inside)
        ):
            continue
        size_px = int(min(WORKING_SIZE_PX, 4 * (high - low).max() / resolution, 2 * _ZOOM_SIZE_PX))
        zoomed = _segment_box(picture, (*low.tolist(), *high.tolist()), size_px)
        if zoomed := [region for region in zoomed if not region.truncated]:
            regions = [region for region in regions if region not in inside] + zoomed
    return regions


def _segment_image(image: Planes) -> list[Region]:
    image = remove_ruled_lines(image)
    denoised = _filter_median(image)
    noise_std = 1.5 * float(np.median(np.abs(image - denoised)[:, ::3, ::3]))
    smoothed = ndimage.gaussian_filter(denoised, 1.0, axes=(1, 2), truncate=2.5)
    # A median filter would erase thin lines, so it serves the foreground only if there is noise.
    background = fit_background(smoothed if noise_std > 1 else image)
    if background.is_plain and noise_std > _NOISY_STD:
        denoised, smoothed = smoothed, ndimage.gaussian_filter(smoothed, 1.2, axes=(1, 2))

    min_area = _MIN_SEED_AREA_PX2 if background.is_plain else _MIN_CLUTTER_FRACTION * image[0].size
    fills = find_fills(denoised, smoothed, min_area)
    outlines = [patch for patch in find_outlines(image, fills) if patch.area >= min_area]
    fills = [
        fill
        for fill in fills
        if not any(_is_part_of_stroke(fill.region, outline.region) for outline in outlines)
    ]
    patches = outlines + fills
    if background.is_plain:
        silhouettes = find_silhouettes(background)
        patches = layout.merge_borders([p for p in patches if not _is_texture(p, silhouettes)])
        for patch in patches:
            patch.region.certain = True
        patches += find_remainders(smoothed, background, patches)
    else:
        silhouettes = []
        patches = _select_salient(layout.merge_borders(patches))
    if not background.is_plain or get_border(background.foreground_mask).mean() > 0.03:
        patches = _join_across_shadows(smoothed, patches, min_area)
    patches = layout.link_patches(patches, background, silhouettes)
    return [patch.region for patch in patches] + layout.propose_groups(patches, image.shape[1:])


def _is_texture(patch: Patch, silhouettes: list[Patch]) -> bool:
    """Return whether `patch` is a faint, small part of a larger foreground."""
    return patch.region.salience < _MIN_PART_SALIENCE and any(
        patch.area < 0.2 * silhouette.area and layout.compute_overlap(patch, silhouette) > 0.8
        for silhouette in silhouettes
        if not silhouette.region.truncated
    )


def _select_salient(patches: list[Patch]) -> list[Patch]:
    """Keep the patches that stand out from a cluttered background nearly as much as any does."""
    scores = [patch.region.salience * patch.area**0.5 for patch in patches]
    selected = [
        patch
        for patch, score in zip(patches, scores, strict=True)
        if score > _MIN_SALIENCE_RATIO * max(scores) and patch.region.salience > _MIN_SALIENCE
    ]
    # What is drawn on a card is the subject, however faint it is beside the card.
    selected += [
        patch
        for patch in patches
        if patch not in selected and any(layout.compute_overlap(patch, s) > 0.9 for s in selected)
    ]
    for patch in selected:
        patch.region.in_clutter = True
    return selected


def _join_across_shadows(image: Planes, patches: list[Patch], min_area: float) -> list[Patch]:
    """Find colored objects on a background of one hue, and let them replace their pieces."""
    chromaticity = remove_brightness(image)
    background = fit_background(chromaticity)
    if not background.is_plain or background.threshold > _MAX_CHROMATIC_NOISE:
        return patches
    for whole in find_remainders(chromaticity, background, []):
        pieces = [patch for patch in patches if layout.compute_overlap(patch, whole) > 0.8]
        is_explained = any(
            layout.compute_overlap(whole, patch) > 0.85
            for patch in patches
            if patch.area < 1.3 * whole.area
        )
        contrast = np.percentile(background.contrast[whole.box][whole.mask], 95)
        if whole.region.truncated or whole.area < max(min_area, 400) or is_explained:
            continue
        regions = [piece.region for piece in pieces if piece.region.color is not None]
        if contrast > 2 * background.threshold and (
            len(regions) < 2 or layout.is_one_surface(regions)
        ):
            whole.region.in_clutter = True
            patches = [patch for patch in patches if patch not in pieces] + [whole]
    return patches


def _filter_median(image: Planes) -> Planes:
    """Apply a 3-pixel median along each axis, which is much faster than a 3 x 3 median."""
    for _ in range(2):
        padded = np.pad(image, [(0, 0), (1, 1), (0, 0)], mode="edge")
        first, second, third = padded[:, :-2], padded[:, 1:-1], padded[:, 2:]
        median = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
        image = median.swapaxes(1, 2)
    return image


def _is_part_of_stroke(fill: Region, outline: Region) -> bool:
    is_small = fill.area < 0.4 * outline.area
    return is_small and bool(outline.compute_distances(fill.points).max() < 12)
