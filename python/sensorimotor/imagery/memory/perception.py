"""Acquisition of a scene from a robot, a camera frame or a picture."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.robot import Intrinsics, Robot
from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.eye import Eye, View
from sensorimotor.imagery.memory.paths import resample
from sensorimotor.imagery.memory.percepts import (
    Percept,
    Scene,
    interpret_scene,
    recognize_region,
    to_path,
    to_pixels,
)
from sensorimotor.imagery.memory.shape_memory import LearnedShape
from sensorimotor.imagery.outline import Outline
from sensorimotor.imagery.vision.corners import MIN_AREA_PX2
from sensorimotor.imagery.vision.pictures import Picture, load_picture
from sensorimotor.imagery.vision.regions import Region
from sensorimotor.imagery.vision.segmentation import segment_picture

type Source = Robot | View | Picture

_PICTURE_EXTENT_DEG = 24.0  # The eye's range of elevation.
_MAX_REFIXATIONS = 2
_MAX_BACKDROP_FRACTION = 0.6  # A container that fills more of the image is the background.


@dataclass(frozen=True)
class Observation:
    """A scene, and the frame in whose pixels it is given.

    Attributes
    ----------
    scene : Scene
    view : View
    has_scale : bool
        Whether `view` is from a calibrated camera, so that sizes mean something.
    eye : Eye or None
        The eye that executes the scan paths, if the source is a robot.
    """

    scene: Scene
    view: View
    has_scale: bool
    eye: Eye | None = None


def observe_picture(source: View | Picture, shapes: Sequence[LearnedShape]) -> Observation:
    """Interpret a camera frame, or a picture that is placed to fill the eye's range."""
    if isinstance(source, View):
        return _interpret_view(source, _segment_view(source), shapes, None)
    picture = load_picture(source)
    focal_px = max(picture.size) / 2 / float(np.tan(np.radians(_PICTURE_EXTENT_DEG / 2)))
    center_px = (picture.width - 1) / 2, (picture.height - 1) / 2
    intrinsics = Intrinsics(*picture.size, (focal_px, focal_px), center_px)
    view = View(np.asarray(picture), np.zeros(2), intrinsics)
    scene = interpret_scene(_remove_backdrops(segment_picture(picture), view), shapes)
    return Observation(scene, view, has_scale=False)


def observe_robot(
    eye: Eye, outlines: list[Outline] | None, shapes: Sequence[LearnedShape]
) -> Observation:
    """Interpret what `eye` sees from its rest position. `outlines`, if given, are its polygons."""
    view = eye.views[0]
    if outlines is not None:
        corners = [to_path(view.to_pixels(outline.corners_deg)) for outline in outlines]
        regions = [Region(to_pixels(resample(path, 400)), certain=True) for path in corners]
        return _interpret_view(view, regions, shapes, eye)

    regions = _segment_view(view)
    for region in [region for region in regions if region.truncated][:_MAX_REFIXATIONS]:
        eye.move_gaze(view.to_angles_deg(region.points.mean(axis=0)))
        next_view = eye.capture_view()
        with suppress(RecognitionError):
            candidates = _segment_view(next_view)
            for candidate in candidates:
                candidate.transform(next_view.to_angles_deg)
                candidate.transform(view.to_pixels)
            if whole := [c for c in candidates if not c.truncated and _overlaps(c, region)]:
                regions = [other for other in regions if other is not region] + whole
    return _interpret_view(view, regions, shapes, eye)


def _overlaps(candidate: Region, region: Region) -> bool:
    return bool(np.mean(candidate.compute_distances(region.points) < 3) > 0.3)


def _segment_view(view: View) -> list[Region]:
    try:
        regions = segment_picture(Image.fromarray(view.image), allow_tight_crop=False)
    except RecognitionError:
        raise RecognitionError(Reason.NO_OBJECT) from None
    return _remove_backdrops(regions, view)


def _remove_backdrops(regions: list[Region], view: View) -> list[Region]:
    limit = _MAX_BACKDROP_FRACTION * view.image.shape[0] * view.image.shape[1]
    backdrops = {
        container
        for region in regions
        if (container := region.container)
        and container.area > limit
        and region.area > 0.02 * container.area
        and not region.is_hole_in(container)
    }
    for region in regions:
        if region.container in backdrops:
            region.container = None
    return [region for region in regions if region not in backdrops]


def _interpret_view(
    view: View, regions: list[Region], shapes: Sequence[LearnedShape], eye: Eye | None
) -> Observation:
    scene = interpret_scene(regions, shapes)
    for percept in scene.objects:
        if percept.region.truncated:
            percept.reason = Reason.TRUNCATED_OBJECT
        elif percept.region.area < MIN_AREA_PX2:
            percept.match, percept.reason = None, Reason.TOO_SMALL
        elif eye and not eye.can_reach(view.to_angles_deg(percept.region.points)):
            percept.match, percept.reason = None, Reason.OUT_OF_RANGE
        elif percept.reason == Reason.UNKNOWN_CONTOUR and percept.match is None:
            _retry_facing_the_eye(percept, view, shapes)
    return Observation(scene, view, has_scale=True, eye=eye)


def _retry_facing_the_eye(percept: Percept, view: View, shapes: Sequence[LearnedShape]) -> None:
    """Recognize an object that is normal to the line of sight, and so is stretched in `view`."""
    region = percept.region
    center_deg: FloatArray = view.to_angles_deg(region.points.mean(axis=0))
    if region.neighbors or np.hypot(*(center_deg - view.gaze_deg)) < 10:
        return
    centered_view = replace(view, gaze_deg=center_deg)
    centered = Region(centered_view.to_pixels(view.to_angles_deg(region.points)))
    if match := recognize_region(centered, shapes).match:
        path_deg = centered_view.to_angles_deg(to_pixels(match.prediction.path))
        prediction = match.prediction._replace(path=to_path(view.to_pixels(path_deg)))
        percept.match = match._replace(prediction=prediction)
