"""Interpretation of segmented regions: which are objects, and which shape each has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.memory.completion import MIN_VISIBLE_FRACTION, complete_path
from sensorimotor.imagery.memory.paths import Mask, ScanPath, plan_scan_path, resample
from sensorimotor.imagery.memory.shape_memory import (
    LearnedShape,
    Match,
    is_featureless,
    match_shapes,
)
from sensorimotor.imagery.vision.layout import CONTACT_PX
from sensorimotor.imagery.vision.regions import Region

MAX_OBJECTS = 12

_MIN_EXTENT_PX = 11.5
_AMBIGUITY_RATIO = 1.12
_EXACT_ERROR = 0.4  # In tolerances. A whole contour that fits this well needs no completion.
_MAX_TIP_AREA_RATIO = 0.3
_MIN_COMPLETION_MARGIN = 0.015
_MINOR_AREA_RATIO = 0.12  # Relative to the largest region.
_MIN_CONTENT_AREA_RATIO = 0.012  # Relative to the container.
_MAX_WORD_HEIGHT_RATIO = 0.4
_MAX_LETTER_GAP = 0.7  # Relative to the extent of the letters.


@dataclass(eq=False)
class Percept:
    """A region, its scan path, and the shape that the memory assigns to it.

    Attributes
    ----------
    region : Region
    path : ndarray of shape (N_FIXATIONS,)
        Fixations `x - 1j * y` in pixels. If `hidden_fraction` is above 0, the completed contour.
    match : Match or None
        The accepted prediction.
    reason : str
        Why there is no `match`.
    hidden_fraction : float
        The fraction of the contour that is behind other objects.
    has_holes : bool
        Whether the background shows through the object, as in the letter A.
    """

    region: Region
    path: ScanPath = field(repr=False)
    match: Match | None = None
    reason: str = Reason.UNKNOWN_CONTOUR
    hidden_fraction: float = 0.0
    has_holes: bool = False

    @property
    def fixations_px(self) -> FloatArray:
        return to_pixels(self.path)

    @property
    def name(self) -> str | None:
        return None if self.match is None else self.match.shape.name


@dataclass(frozen=True)
class Scene:
    """The objects of an image, and the number of other marks, such as letters of a caption."""

    objects: list[Percept]
    mark_count: int = 0


def to_path(pixels: FloatArray) -> ScanPath:
    """Convert (n_points, 2) pixel coordinates to `x - 1j * y`."""
    return np.asarray(pixels @ [1, -1j])


def to_pixels(path: ScanPath) -> FloatArray:
    """Invert `to_path`."""
    return np.column_stack([path.real, -path.imag])


def recognize_region(region: Region, shapes: Sequence[LearnedShape]) -> Percept:
    """Name `region` by the shape that best predicts its scan path, if within its tolerance."""
    percept = Percept(region, plan_scan_path(to_path(region.points)))
    if region.truncated:
        percept.reason = Reason.TRUNCATED_PICTURE
    elif region.extent < _MIN_EXTENT_PX * region.resolution:
        percept.reason = Reason.TOO_SMALL
    else:
        matches = match_shapes(shapes, percept.path, region.resolution)
        _accept_best(percept, matches, margin=0)
        if percept.match and is_featureless(percept.path, percept.match, region.resolution):
            percept.match = None
        if region.neighbors and shapes:
            _complete(percept, shapes)
    return percept


def _accept_best(percept: Percept, matches: list[Match], margin: float) -> None:
    """Accept the first of `matches` within its tolerance, unless another shape is as close."""
    best = next((match for match in matches if match.error <= 1), None)
    if best is None:
        return
    for other in matches:
        limit = _AMBIGUITY_RATIO * best.distance + margin if other.error <= 1 else best.distance
        if other.shape.name != best.shape.name and other.distance < limit:
            percept.reason = Reason.AMBIGUOUS.format(first=best.shape.name, second=other.shape.name)
            return
    percept.match = best


def _find_visible_points(region: Region, path: ScanPath) -> Mask:
    pixels = to_pixels(path)
    visible = np.ones(len(pixels), bool)
    for neighbor in region.neighbors:
        is_apart = neighbor.compute_distances(pixels) > CONTACT_PX * region.resolution
        visible &= is_apart & ~neighbor.contains(pixels)
    return visible


def _find_siblings(region: Region) -> list[Region]:
    """Return the regions of the same color beyond a neighbor, which may be the same object."""
    others = (other for neighbor in region.neighbors for other in neighbor.neighbors)
    return [o for o in dict.fromkeys(others) if o is not region and o.has_color(region.color)]


def _complete(percept: Percept, shapes: Sequence[LearnedShape]) -> None:
    """Explain the contour as a shape behind its neighbors, if that predicts it better."""
    region, visible = percept.region, _find_visible_points(percept.region, percept.path)
    if visible.all() or not visible.any():
        return
    siblings = _find_siblings(region)
    if any(region.area < _MAX_TIP_AREA_RATIO * sibling.area for sibling in siblings):
        percept.match, percept.reason = None, Reason.MOSTLY_HIDDEN  # Any tip is a triangle.
        return
    amplitude = np.abs(np.diff(percept.path)).mean()
    detached_points = np.zeros(0, complex)
    for sibling in siblings:
        contour = to_path(sibling.points)
        points = resample(contour, int(np.abs(np.diff(contour)).sum() / amplitude) + 1)
        detached_points = np.append(detached_points, points[_find_visible_points(sibling, points)])
    if siblings:
        joined = _fit_hidden_shape(percept, shapes, visible, detached_points)
        if joined.match is not None and all(_is_piece_of(s, joined) for s in siblings):
            percept.match, percept.path = joined.match, joined.path
            percept.hidden_fraction = joined.hidden_fraction
            return
    if percept.match is not None and percept.match.error < _EXACT_ERROR:
        return
    completed = _fit_hidden_shape(percept, shapes, visible, np.zeros(0, complex))
    if percept.match is None or (
        completed.match is not None and 2 * completed.match.distance < percept.match.distance
    ):
        percept.match, percept.path = completed.match, completed.path
        percept.reason, percept.hidden_fraction = completed.reason, completed.hidden_fraction


def _fit_hidden_shape(
    percept: Percept, shapes: Sequence[LearnedShape], visible: Mask, detached_points: ScanPath
) -> Percept:
    region = percept.region
    occluders = [to_path(neighbor.points) for neighbor in region.neighbors]
    if region.silhouette is not None:  # It includes tips that emerge on the far side.
        occluders.append(to_path(region.silhouette))
    results = complete_path(
        shapes, percept.path, visible, occluders, region.resolution, detached_points
    )
    completed = Percept(region, percept.path)
    _accept_best(completed, [match for match, _ in results], _MIN_COMPLETION_MARGIN)
    if completed.match is None:
        return completed
    fraction = next(fraction for match, fraction in results if match is completed.match)
    if fraction < MIN_VISIBLE_FRACTION:
        return Percept(region, percept.path, reason=Reason.MOSTLY_HIDDEN)
    path = completed.match.prediction.path
    return Percept(region, path, completed.match, hidden_fraction=max(1 - fraction, 1 / len(path)))


def interpret_scene(regions: list[Region], shapes: Sequence[LearnedShape]) -> Scene:
    """Recognize `regions`, and set aside captions, holes and patches of the background."""
    groups = [region for region in regions if region.parts]
    singles = sorted((r for r in regions if not r.parts), key=lambda region: -region.area)
    marks = _find_crowded_marks(singles)
    if len(marks) < MAX_OBJECTS and all(recognize_region(mark, shapes).match for mark in marks):
        marks = []  # A row of small shapes.
    singles = [region for region in singles if region not in marks]
    percepts: dict[Region, Percept] = {}
    for region in singles[: 2 * MAX_OBJECTS]:
        if not any(_is_piece_of(region, percept) for percept in percepts.values()):
            percepts[region] = recognize_region(region, shapes)
    mark_count = len(marks) + len(singles[2 * MAX_OBJECTS :])

    for group in groups:
        if not all(part in percepts or part in marks for part in group.parts):
            continue
        parts = [percepts[part] for part in group.parts if part in percepts]
        is_pair = len(parts) == 2 and all(part.match for part in parts)
        if not is_pair and (percept := recognize_region(group, shapes)).match:
            percepts = {r: p for r, p in percepts.items() if r not in group.parts}
            percepts[group] = percept

    objects = []
    for region, percept in percepts.items():
        container = percepts.get(region.container) if region.container else None
        if container is None or not region.is_hole_in(container.region):
            objects.append(percept)
            continue
        container.has_holes = True
        if _conflicts_with_container(percept, container):
            if percept.match is not None and container.region.is_convex:
                objects.append(percept)  # A shape cut out of a card, unlike the hole of an A.
            else:
                container.match, container.reason = None, Reason.NESTED_SHAPES
    if any(percept.match for percept in objects):
        objects = [p for p in objects if p.match or p.region.container or not p.region.in_clutter]
    return Scene(objects, mark_count)


def _is_piece_of(region: Region, percept: Percept) -> bool:
    """Return whether `region` is another visible part of the completed `percept`."""
    if not percept.hidden_fraction or not (
        region.color is None or region.has_color(percept.region.color)
    ):
        return False
    completed, points = Region(percept.fixations_px), region.points[::4]
    is_near = completed.compute_distances(points) < 0.05 * completed.extent
    return bool((is_near | completed.contains(points)).mean() > 0.9)


def _is_minor(region: Region, largest: Region) -> bool:
    """Return whether `region` is much smaller than `largest`, or is as low as a word beside it."""
    is_low = np.ptp(region.points[:, 1]) < _MAX_WORD_HEIGHT_RATIO * np.ptp(largest.points[:, 1])
    return bool(region.area < _MINOR_AREA_RATIO * largest.area or (is_low and not region.certain))


def _find_crowded_marks(regions: list[Region]) -> list[Region]:
    """Return the minor regions that are close to another, as the letters of a word are."""
    whole = [region for region in regions if not region.truncated]
    minor = {region: region.bounds for region in whole if _is_minor(region, whole[0])}
    crowded = set()
    for (first, bounds), (second, other_bounds) in combinations(minor.items(), 2):
        gap = (
            np.maximum(bounds[0], other_bounds[0]) - np.minimum(bounds[1], other_bounds[1])
        ).max()
        if gap < _MAX_LETTER_GAP * max(np.ptp(bounds, axis=0).min(), np.ptp(other_bounds, 0).min()):
            crowded |= {first, second}
    return [region for region in regions if region in crowded]


def _conflicts_with_container(hole: Percept, container: Percept) -> bool:
    """Return whether the picture could be meant to show `hole` as well as `container`."""
    ratio = hole.region.area / container.region.area
    if ratio < _MIN_CONTENT_AREA_RATIO or (hole.match and hole.name == container.name):
        return False
    if container.match is None:
        return hole.match is not None
    return not container.match.shape.has_holes


def select_subject(scene: Scene) -> Percept:
    """Return the object that a question about "this" refers to.

    That is the innermost one, so a card or a frame is not the subject. Unknown minor objects and
    objects that the border cuts do not compete with it.
    """
    if not scene.objects:
        raise RecognitionError(Reason.NO_DISTINCT_OBJECT)
    candidates = [p for p in scene.objects if not p.region.truncated] or scene.objects[:1]
    candidates = [
        percept
        for percept in candidates
        if not (container := percept.region.container)
        or percept.region.area >= _MIN_CONTENT_AREA_RATIO * container.area
    ] or candidates
    containers = {percept.region.container for percept in candidates}
    candidates = [percept for percept in candidates if percept.region not in containers]
    largest = max((percept.region for percept in candidates), key=lambda region: region.area)
    candidates = [p for p in candidates if p.match or not _is_minor(p.region, largest)]
    if len(candidates) > 1:
        raise RecognitionError(Reason.MULTIPLE_OBJECTS.format(object_count=len(candidates)))
    return candidates[0]
