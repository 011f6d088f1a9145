"""Relations between regions: duplicates, shadows, nesting, contact and grouping."""

from itertools import combinations, permutations

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.vision.backgrounds import Background
from sensorimotor.imagery.vision.regions import (
    Mask,
    Patch,
    Region,
    create_patch,
    dilate,
    erode,
    find_components,
    is_shadow_color,
)

CONTACT_PX = 4.5

_MIN_CONTACT_POINTS = 8
_MAX_BORDER_WIDTH = 0.09  # Relative to the square root of the bordered area.
_MAX_SHADOW_OFFSET = 0.22  # Relative to the extent of the object.
_MIN_PATTERN_PARTS = 4


def compute_overlap(inner: Patch, outer: Patch) -> float:
    """Return the fraction of `inner` that is within `outer`."""
    crops: tuple[list[slice], list[slice]] = [], []
    for first, second in zip(inner.box, outer.box, strict=True):
        start, stop = max(first.start, second.start), min(first.stop, second.stop)
        if start >= stop:
            return 0.0
        for crop, axis in zip(crops, (first, second), strict=True):
            crop.append(slice(start - axis.start, stop - axis.start))
    return np.count_nonzero(inner.mask[*crops[0]] & outer.mask[*crops[1]]) / inner.area


def merge_borders(patches: list[Patch]) -> list[Patch]:
    """Keep one patch for an object whose border and fill were found separately."""
    patches = sorted(patches, key=lambda patch: -patch.area)
    removed: set[Patch] = set()
    for index, outer in enumerate(patches):
        contents = [
            inner
            for inner in patches[index + 1 :]
            if inner not in removed and compute_overlap(inner, outer) > 0.8
        ]
        if outer in removed or sum(inner.area for inner in contents) < 0.5 * outer.area:
            continue
        gaps = np.array([inner.region.compute_distances(outer.region.points) for inner in contents])
        max_gap = max(CONTACT_PX, _MAX_BORDER_WIDTH * outer.area**0.5)
        is_bordered = np.percentile(gaps, 85, axis=1) <= max_gap
        if is_bordered.any():
            removed.update(inner for inner, flag in zip(contents, is_bordered, strict=True) if flag)
            outer.region.salience = max(patch.region.salience for patch in (outer, *contents))
        elif np.percentile(gaps.min(axis=0), 85) <= max_gap:
            # The outline is that of one partly shaded object, or of several filled ones.
            is_shaded = is_one_surface([inner.region for inner in contents])
            removed.update(contents if is_shaded else [outer])
    return [patch for patch in patches if patch not in removed]


def link_patches(
    patches: list[Patch], background: Background, silhouettes: list[Patch]
) -> list[Patch]:
    """Set the relations of each region, and return those that are neither shadows nor gaps."""
    _set_relations(patches)
    objects = []
    for patch in patches:
        region, container = patch.region, patch.region.container
        lit_color = np.median(background.colors[:, *patch.box][:, ::4, ::4], axis=(1, 2))
        is_gap = background.is_plain and not container and region.has_color(lit_color)
        if container is not None and container.color is not None:
            lit_color = container.color
        if (is_gap and region.neighbors) or _is_drop_shadow(region, lit_color):
            for neighbor in region.neighbors:
                neighbor.neighbors.remove(region)
            continue
        objects.append(patch)
        if region.surround_color is None and background.is_plain:
            region.surround_color = lit_color
        if region.neighbors and container is None:
            enclosing = (s.region.points for s in silhouettes if compute_overlap(patch, s) > 0.8)
            region.silhouette = next(enclosing, None)
    return objects


def _set_relations(patches: list[Patch]) -> None:
    for inner, outer in combinations(sorted(patches, key=lambda patch: patch.area), 2):
        first, second = inner.region, outer.region
        (low, high), (other_low, other_high) = first.bounds, second.bounds
        if (np.maximum(low, other_low) - np.minimum(high, other_high)).max() > CONTACT_PX:
            continue
        if compute_overlap(inner, outer) > 0.9:
            first.container = first.container or second
        elif np.sum(second.compute_distances(first.points) < CONTACT_PX) >= _MIN_CONTACT_POINTS:
            first.neighbors.append(second)
            second.neighbors.append(first)


def _is_drop_shadow(region: Region, background_color: FloatArray) -> bool:
    """Return whether `region` is the visible part of a darkened, shifted copy of a neighbor."""
    if region.color is None or not is_shadow_color(region.color, background_color):
        return False
    for caster in region.neighbors:
        if region.area > 0.6 * caster.area:
            continue
        points = region.points[caster.compute_distances(region.points) > CONTACT_PX][::4]
        if not len(points):
            return True
        low, high = np.minimum(caster.bounds[0], region.bounds[0]), caster.bounds[1]
        offset = low - caster.bounds[0] + np.maximum(high, region.bounds[1]) - high
        errors = caster.compute_distances(points - offset)
        is_near = np.abs(offset).max() < _MAX_SHADOW_OFFSET * caster.extent
        if is_near and np.percentile(errors, 75) < CONTACT_PX:
            return True
    return False


def propose_groups(patches: list[Patch], shape: tuple[int, ...]) -> list[Region]:
    """Return unions of regions that may be one object: patterned or partly shaded."""
    regions = {patch.region: patch for patch in patches}
    clusters = {region: {region} for region in regions}
    for first, second in permutations(regions, 2):
        if second in first.neighbors and clusters[first] is not clusters[second]:
            merged = clusters[first] | clusters[second]
            clusters.update(dict.fromkeys(merged, merged))

    groups = []
    for cluster in {id(cluster): cluster for cluster in clusters.values()}.values():
        members = [region for region in regions if region in cluster]
        if len(members) >= _MIN_PATTERN_PARTS or is_one_surface(members):
            groups.append(_unite([regions[region] for region in members], shape))
    return groups


def is_one_surface(regions: list[Region]) -> bool:
    """Return whether several `regions` differ only in illumination."""
    colors = sorted((r.color for r in regions if r.color is not None), key=np.linalg.norm)
    return len(colors) > 1 and all(
        is_shadow_color(0.95 * color, colors[-1]) for color in colors[:-1]
    )


def _unite(patches: list[Patch], shape: tuple[int, ...]) -> Region:
    mask: Mask = np.zeros(shape, bool)
    for patch in patches:
        patch.draw(mask)
    box, component = find_components(erode(dilate(mask, 2), 2), 0, 1)[0]
    parts = [patch.region for patch in patches]
    return create_patch(component, box, parts=parts, container=parts[0].container).region
