"""The tasks on contour scan paths, which serve pictures, taught shapes and unusual polygons."""

from dataclasses import dataclass, replace

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.robot import Gaze
from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.eye import get_gaze_bounds_deg
from sensorimotor.imagery.memory import replies
from sensorimotor.imagery.memory.answers import (
    Answer,
    Belief,
    SceneAnswer,
    create_inconclusive_answer,
    create_shape_answer,
)
from sensorimotor.imagery.memory.paths import N_FIXATIONS, ScanPath, compute_signed_area
from sensorimotor.imagery.memory.perception import Observation
from sensorimotor.imagery.memory.percepts import MAX_OBJECTS, Percept, select_subject, to_pixels
from sensorimotor.imagery.memory.shape_memory import (
    LearnedShape,
    Match,
    match_shape,
    rank_shapes,
    score_prefixes,
)
from sensorimotor.imagery.shapes.geometry import (
    angles_to_plane,
    compute_polygon_area,
)
from sensorimotor.imagery.shapes.worlds import CORNER_COUNTS, MIN_DISTANCE_M, World

_TAUGHT_RADIUS_M = 0.13  # Fits the eye's range at `MIN_DISTANCE_M` for any rotation.
_PICTURE_SHAPE_EXTENT_PX = 72  # `focus_px` refers to a picture's shape at this size.
_MAX_BELIEF_SHAPES = 5
# A "No" needs an error of this many tolerances. Between 1 and these, the answer is inconclusive.
_CERTAIN_ERRORS = np.array([1.6, 2.5, np.inf, np.inf])
_CORNER_TOLERANCES = (0.01, 0.02, 0.04, 0.06)  # Relative to the extent.
_UNTRACEABLE_REASONS = (Reason.TRUNCATED_PICTURE, Reason.TRUNCATED_OBJECT, Reason.OUT_OF_RANGE)


@dataclass(frozen=True)
class ContourTasks:
    """Answers queries from a memory of scan paths.

    Attributes
    ----------
    world : World
        Gives the physical size of its shape classes.
    shapes : tuple of LearnedShape
        The classes of `world`, and the taught shapes.
    """

    world: World
    shapes: tuple[LearnedShape, ...]

    def identify_shape(self, observation: Observation, rng: np.random.Generator) -> Answer:
        """Task 1: follow the contour of the subject, and name the shape that predicts it."""
        return self._identify(select_subject(observation.scene), observation, rng)

    def verify_shape(
        self, observation: Observation, shape: str, focus_px: float, rng: np.random.Generator
    ) -> Answer:
        """Task 2: test whether the remembered scan path of `shape` predicts the subject's."""
        percept = select_subject(observation.scene)
        answer = self._identify(percept, observation, rng)
        if percept.match is None and percept.reason != Reason.UNKNOWN_CONTOUR:
            return answer
        if percept.match is not None and percept.name == shape:
            gaps_px = np.abs(percept.match.prediction.path[:, None] - percept.path).min(axis=1)
            scale = _PICTURE_SHAPE_EXTENT_PX / percept.region.extent
            if gaps_px.max() * (1 if observation.has_scale else scale) <= focus_px:
                return replace(answer, text=replies.format_positive_reply(shape), verdict=True)
            result = create_inconclusive_answer(Reason.OUT_OF_FOCUS)
        else:
            result = self._rule_out(percept, shape)
        return replace(
            result,
            scan_path_deg=answer.scan_path_deg,
            saccades_deg=answer.saccades_deg,
            beliefs=answer.beliefs,
        )

    def _rule_out(self, percept: Percept, shape: str) -> Answer:
        """Answer "No" if the evidence against `shape` is clear, and otherwise "I cannot tell"."""
        region = percept.region
        matches = [
            match_shape(candidate, percept.path, region.resolution)
            for candidate in self.shapes
            if candidate.name == shape
        ]
        best: Match = min(matches, key=lambda match: match.error)
        is_far = (best.prediction.errors > _CERTAIN_ERRORS * best.shape.tolerances).any()
        # An irregular pentagon is unlike the remembered ones, but is still a pentagon.
        if shape != "square" and CORNER_COUNTS.get(shape) in _count_corners(percept.path):
            return create_inconclusive_answer(Reason.SIMILAR_CONTOUR.format(shape=shape))
        if percept.name is not None and best.error > 1:
            reason = Reason.OTHER_CONTOUR.format(shape=replies.add_article(percept.name))
        elif not is_far:
            return create_inconclusive_answer(Reason.SIMILAR_CONTOUR.format(shape=shape))
        elif region.certain and not region.neighbors:
            reason = Reason.UNPREDICTED_CONTOUR
        else:
            return create_inconclusive_answer(Reason.UNKNOWN_CONTOUR)
        return Answer(replies.format_negative_reply(shape, reason), verdict=False)

    def describe_scene(self, observation: Observation, rng: np.random.Generator) -> SceneAnswer:
        """Identify each object, and compare the areas and azimuths of the completed contours."""
        scene, view = observation.scene, observation.view
        if not scene.objects:
            raise RecognitionError(Reason.NO_DISTINCT_OBJECT)
        if not any(percept.match for percept in scene.objects):
            is_single = (
                len(scene.objects) == 1 and scene.objects[0].reason != Reason.UNKNOWN_CONTOUR
            )
            raise RecognitionError(scene.objects[0].reason if is_single else Reason.NO_KNOWN_SHAPE)
        largest = sorted(scene.objects, key=lambda percept: -percept.region.area)[:MAX_OBJECTS]
        percepts = sorted(largest, key=lambda percept: percept.path.mean().real)
        answers = [self._identify(percept, observation, rng) for percept in percepts]
        areas_px2 = [compute_signed_area(percept.path) for percept in percepts]
        centers_px = to_pixels(np.array([percept.path.mean() for percept in percepts]))
        azimuths_deg = view.to_angles_deg(centers_px)[:, 0].tolist()
        omitted_count = len(scene.objects) - len(percepts)
        text = replies.format_scene_reply(
            [answer.shape for answer in answers],
            areas_px2,
            azimuths_deg,
            hidden_indices=[index for index, item in enumerate(answers) if item.hidden_fraction],
            mark_count=scene.mark_count + omitted_count,
        )
        sure = all(answer.sure for answer in answers) and not omitted_count
        return SceneAnswer(text, sure, tuple(answers), tuple(areas_px2), tuple(azimuths_deg))

    def imagine_shape(
        self,
        shape: str,
        size: float,
        rotation_deg: float,
        gaze: Gaze | None,
        rng: np.random.Generator,
    ) -> Answer:
        """Task 3: recall a scan path of `shape` at a random position, and execute it on `gaze`."""
        exemplar = next(item for item in self.shapes if item.name == shape).exemplars[0]
        scale = self.world.radii_m.get(shape, _TAUGHT_RADIUS_M) / np.abs(exemplar).max()
        path = exemplar * scale * size**0.5 / MIN_DISTANCE_M * np.exp(1j * np.radians(rotation_deg))
        order = _sample_order(rng)
        lower_deg, upper_deg = get_gaze_bounds_deg(gaze)
        offsets_deg = np.degrees(np.column_stack([path.real, path.imag]))[order]
        min_center_deg = lower_deg - offsets_deg.min(axis=0)
        max_center_deg = upper_deg - offsets_deg.max(axis=0)
        if (min_center_deg > max_center_deg).any():
            raise ValueError(replies.format_range_error(shape, size, lower_deg, upper_deg))
        path_deg = offsets_deg + rng.uniform(min_center_deg, max_center_deg)
        if gaze is not None:
            for target_deg in path_deg:
                gaze.look_at(*target_deg.tolist())
        answer = create_shape_answer("I imagined {}.", shape, size)
        return self._add_scan_path(answer, path, order, path_deg)

    def _identify(
        self, percept: Percept, observation: Observation, rng: np.random.Generator
    ) -> Answer:
        if percept.name is None and percept.reason in _UNTRACEABLE_REASONS:
            return create_inconclusive_answer(percept.reason)
        order = _sample_order(rng)
        path_deg = observation.view.to_angles_deg(to_pixels(percept.path[order]))
        if observation.eye is not None:
            observation.eye.follow_contour(path_deg)
        if percept.name is None:
            answer = create_inconclusive_answer(percept.reason)
        else:
            size = None
            if observation.has_scale and percept.name in self.world.shapes:
                area = compute_polygon_area(angles_to_plane(path_deg, path_deg.mean(axis=0)))
                size = self.world.compute_size(percept.name, area)
            answer = create_shape_answer("This is {}.", percept.name, size)
            answer = replace(answer, hidden_fraction=percept.hidden_fraction)
        return self._add_scan_path(answer, percept.path, order, path_deg)

    def _add_scan_path(
        self, answer: Answer, path: ScanPath, order: np.ndarray, path_deg: FloatArray
    ) -> Answer:
        """Attach the fixations `path[order]`, and the best-correlated shape after each saccade."""
        clockwise = bool((order[1] - order[0]) % N_FIXATIONS != 1)
        shapes = rank_shapes(self.shapes, path)[:_MAX_BELIEF_SHAPES]
        scores = np.array([score_prefixes(s, np.diff(path[order]), clockwise) for s in shapes])
        size = np.nan if answer.size is None else answer.size
        beliefs = tuple(
            Belief(shapes[column.argmax()].name, min(float(column.max()), 1), size, clockwise, "")
            for column in scores.T
        )
        saccades_deg = np.diff(path_deg, axis=0)
        return replace(answer, scan_path_deg=path_deg, saccades_deg=saccades_deg, beliefs=beliefs)


def _sample_order(rng: np.random.Generator) -> np.ndarray:
    """Return the indices of one round of a path, from a random start in a random direction."""
    start, step = rng.integers(N_FIXATIONS), rng.choice([-1, 1])
    return np.asarray((start + step * np.arange(N_FIXATIONS + 1)) % N_FIXATIONS)


def _count_corners(path: ScanPath) -> set[int]:
    """Return the corner counts of polygons that approximate `path` at several tolerances."""
    from skimage.measure import approximate_polygon

    rolled = np.roll(path, -np.abs(path - path.mean()).argmax())
    points = to_pixels(np.append(rolled, rolled[0]))
    extent = np.ptp(points, axis=0).max()
    return {len(approximate_polygon(points, f * extent)) - 1 for f in _CORNER_TOLERANCES}
