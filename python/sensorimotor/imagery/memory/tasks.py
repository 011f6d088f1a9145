"""The controller that coordinates the eye and the networks in each task."""

from dataclasses import dataclass, replace

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub.robot import Gaze
from sensorimotor.imagery._reasons import Reason, RecognitionError
from sensorimotor.imagery.corpus.attributes import ShapeAttributes
from sensorimotor.imagery.eye import Eye, get_gaze_bounds_deg, sample_scan_start
from sensorimotor.imagery.memory.answers import (
    Answer,
    Belief,
    SceneAnswer,
    create_inconclusive_answer,
    create_shape_answer,
)
from sensorimotor.imagery.memory.replies import (
    format_negative_reply,
    format_positive_reply,
    format_range_error,
    format_scene_reply,
)
from sensorimotor.imagery.memory.shape_memory import (
    LearnedShape,
    create_regular_polygon,
    learn_world_shape,
)
from sensorimotor.imagery.models import ElmanNetwork, InverseModel, StateNetwork
from sensorimotor.imagery.outline import Outline
from sensorimotor.imagery.shapes.geometry import angles_to_plane
from sensorimotor.imagery.shapes.worlds import (
    CORNER_COUNTS,
    CORNER_NAMES,
    MIN_DISTANCE_M,
    World,
    get_upright_bearing_deg,
)

# Rejection sampling of imagined paths.
_MAX_SAMPLING_BATCHES = 40
_SAMPLING_BATCH_SIZE = 64
# Limits on an imagined path, against the regular polygon that fits it best.
_MAX_IMAGINED_ERROR = 0.25  # In side lengths.
_MAX_IMAGINED_SCALE_RATIO = 1.6
_MAX_CORNER_ERROR_PX = 1.5  # From a regular polygon, for an object like those of the corpus.


@dataclass(frozen=True)
class MemoryModule:
    """The trained networks, and the tasks that use them (Fig. 4).

    Attributes
    ----------
    world : World
        The distribution that the networks were trained on.
    state : StateNetwork
    elman : ElmanNetwork
    inverse : InverseModel
    taught : tuple of LearnedShape
        The shapes that were added by `ImagerySystem.learn_shape`.
    """

    world: World
    state: StateNetwork
    elman: ElmanNetwork
    inverse: InverseModel
    taught: tuple[LearnedShape, ...] = ()

    @property
    def learned_shapes(self) -> tuple[LearnedShape, ...]:
        """The contour scan paths of the world's classes, followed by the taught ones."""
        return (*map(learn_world_shape, self.world.shapes), *self.taught)

    def is_like_corpus(self, outline: Outline, focal_px: float) -> bool:
        """Return whether `outline` could be an object of the world, so the networks apply."""
        if len(outline) > self.world.max_corners:
            return False
        corners = angles_to_plane(outline.corners_deg) @ [1, 1j]
        regular = create_regular_polygon(self.world.shapes[len(outline) - 3])
        factor = np.mean(corners * regular.conj())
        fitted = corners.mean() + regular * (factor if self.world.rotated else abs(factor))
        return bool(np.abs(corners - fitted).max() * focal_px <= _MAX_CORNER_ERROR_PX)

    def predict_beliefs(self, scan_path_deg: FloatArray) -> tuple[Belief, ...]:
        """Return the belief after each saccade of a path of shape (n_saccades + 1, 2)."""
        if len(scan_path_deg) < 2:
            return ()
        elman = self.elman
        return tuple(
            Belief(
                shape=self.world.shapes[outputs[elman.shape_units].argmax()],
                confidence=float(outputs[elman.shape_units].max()),
                size=max(float(outputs[elman.size_unit]), 0.0),
                clockwise=bool(outputs[elman.clockwise_unit] > 0.5),
                corner=CORNER_NAMES[outputs[elman.corner_units].argmax()],
            )
            for outputs in elman.predict(scan_path_deg[None])[0]
        )

    def identify_shape(self, eye: Eye, outline: Outline, rng: np.random.Generator) -> Answer:
        """Task 1: trace `outline` and classify the scan path with the forward model."""
        n_corners = len(outline)
        path_deg = eye.trace(outline, *sample_scan_start(outline, rng))
        beliefs = self.predict_beliefs(path_deg)
        shape, size = beliefs[-1].shape, beliefs[-1].size
        if CORNER_COUNTS[shape] == n_corners:
            answer = create_shape_answer("This is {}.", shape, size)
        else:
            answer = create_inconclusive_answer(Reason.UNKNOWN_SHAPE.format(n_corners=n_corners))
        saccades_deg = np.diff(path_deg, axis=0)
        return replace(answer, scan_path_deg=path_deg, saccades_deg=saccades_deg, beliefs=beliefs)

    def verify_shape(
        self, eye: Eye, outline: Outline, shape: str, focus_px: float, rng: np.random.Generator
    ) -> Answer:
        """Task 2: test whether the inverse model's saccades for `shape` trace `outline`.

        Both directions are tried. Each saccade must land within `focus_px` of the next corner.
        """
        start, first_direction = sample_scan_start(outline, rng)
        n_corners, size = CORNER_COUNTS[shape], self.world.compute_size(shape, outline.area)
        for clockwise in (first_direction, not first_direction):
            attributes = ShapeAttributes.from_scalars(
                n_corners, size, clockwise, start % n_corners, outline.bearings_deg[start]
            )
            fixations, saccades, failure = self._execute_predicted_saccades(
                eye, outline, start, shape, attributes, focus_px
            )
            if failure is None:
                break

        if n_corners != len(outline):
            reply = format_negative_reply(shape, failure or Reason.PATH_NOT_CLOSED)
            answer = Answer(reply, verdict=False)
        elif failure is None:
            answer = create_shape_answer("", shape, size)
            answer = replace(answer, text=format_positive_reply(shape), verdict=True)
        else:
            answer = create_inconclusive_answer(
                Reason.INCONCLUSIVE.format(shape=shape, n_corners=len(outline), failure=failure)
            )
        path_deg = np.array(fixations)
        return replace(
            answer,
            scan_path_deg=path_deg,
            saccades_deg=np.reshape(saccades, (-1, 2)),
            beliefs=self.predict_beliefs(path_deg),
        )

    def _execute_predicted_saccades(
        self,
        eye: Eye,
        outline: Outline,
        start: int,
        shape: str,
        attributes: ShapeAttributes,
        focus_px: float,
    ) -> tuple[list[FloatArray], list[FloatArray], str | None]:
        """Return the fixations, planned saccades and failure reason (or None) of one attempt."""
        target_deg = outline.corners_deg[start]
        outline = eye.execute_saccade(target_deg, outline)
        fixations = [outline.corners_deg[outline.find_nearest_corner(target_deg)]]
        saccades = []
        for step in range(CORNER_COUNTS[shape]):
            current_deg = fixations[-1]
            saccades.append(
                self.inverse.predict(current_deg[None], attributes.advance_fixation(step))[0]
            )
            target_deg = current_deg + saccades[-1]
            outline = eye.execute_saccade(target_deg, outline)
            corner = eye.execute_microsaccade(target_deg, outline, focus_px)
            if corner is None:
                return fixations, saccades, Reason.CORNER_MISSING

            fixations.append(outline.corners_deg[corner])
            previous_corner = outline.find_nearest_corner(current_deg)
            if corner != outline.get_next_corner(previous_corner, attributes.clockwise[0]):
                return fixations, saccades, Reason.CORNER_NOT_ADJACENT
            # The first saccade is ambiguous: all upright shapes have a horizontal bottom edge.
            if step > 0:
                predicted_shape = self.predict_beliefs(np.array(fixations))[-1].shape
                if predicted_shape != shape:
                    return fixations, saccades, Reason.SHAPE_MISMATCH.format(shape=predicted_shape)
        is_closed = outline.find_nearest_corner(fixations[0]) == corner
        return fixations, saccades, None if is_closed else Reason.PATH_NOT_CLOSED

    def predict_paths(
        self, starts_deg: FloatArray, attributes: ShapeAttributes
    ) -> tuple[FloatArray, FloatArray]:
        """Roll out the inverse model and the state network in a closed loop, without vision.

        Parameters
        ----------
        starts_deg : ndarray of shape (n_objects, 2)
            The first fixation of each path.
        attributes : ShapeAttributes
            The attributes of each object at that fixation.

        Returns
        -------
        fixations_deg : ndarray of shape (n_objects, n_saccades + 1, 2)
        saccades_deg : ndarray of shape (n_objects, n_saccades, 2)
            `n_saccades` is the largest corner count in `attributes`.
        """
        fixations, saccades = [starts_deg], []
        for step in range(attributes.n_corners.max()):
            saccades.append(self.inverse.predict(fixations[-1], attributes.advance_fixation(step)))
            fixations.append(self.state.predict(fixations[-1], saccades[-1]))
        return np.stack(fixations, axis=1), np.stack(saccades, axis=1)

    def imagine_shape(
        self, shape: str, size: float, gaze: Gaze | None, rng: np.random.Generator
    ) -> Answer:
        """Task 3: generate a scan path without a camera, and execute it on `gaze` if given."""
        lower_deg, upper_deg = get_gaze_bounds_deg(gaze)
        path_deg, saccades_deg = self._sample_path(lower_deg, upper_deg, shape, size, rng)
        if gaze is not None:
            for target_deg in np.cumsum([path_deg[0], *saccades_deg], axis=0):
                gaze.look_at(*target_deg.clip(lower_deg, upper_deg).tolist())
        beliefs = self.predict_beliefs(path_deg)
        if not self._traces_shape(path_deg, shape, size):
            answer = create_inconclusive_answer(Reason.UNFAITHFUL_PATH.format(shape=shape))
        elif beliefs[-1].shape != shape:
            template = f"I imagined {{}}. It felt more like a {beliefs[-1].shape}."
            answer = create_shape_answer(template, shape, size)
        else:
            answer = create_shape_answer("I imagined {}.", shape, size)
        return replace(answer, scan_path_deg=path_deg, saccades_deg=saccades_deg, beliefs=beliefs)

    def _traces_shape(self, path_deg: FloatArray, shape: str, size: float) -> bool:
        """Return whether `path_deg` goes once round `shape`, at about the given `size`."""
        points = angles_to_plane(path_deg) @ [1, 1j]
        regular = create_regular_polygon(shape)
        side = abs(regular[1] - regular[0])
        expected_radius = self.world.radii_m[shape] * size**0.5 / MIN_DISTANCE_M
        for corners in (regular, regular.conj()):
            factor = np.mean(points[1:] * np.roll(corners, -1).conj())
            fitted = points[1:].mean() + factor * np.append(corners, corners[0])
            if np.abs(points - fitted).max() < _MAX_IMAGINED_ERROR * side * abs(factor):
                ratio = abs(factor) / expected_radius
                return bool(max(ratio, 1 / ratio) < _MAX_IMAGINED_SCALE_RATIO)
        return False

    def _sample_path(
        self,
        lower_deg: FloatArray,
        upper_deg: FloatArray,
        shape: str,
        size: float,
        rng: np.random.Generator,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the fixations and saccades of the first random rollout within the bounds."""
        n_corners, batch_size = CORNER_COUNTS[shape], _SAMPLING_BATCH_SIZE
        for _ in range(_MAX_SAMPLING_BATCHES):
            corners = rng.integers(n_corners, size=batch_size)
            rotations_deg = rng.uniform(0, 360, batch_size) * self.world.rotated
            upright_bearings_deg = get_upright_bearing_deg(shape) + 360 * corners / n_corners
            attributes = ShapeAttributes(
                n_corners=np.full(batch_size, n_corners),
                sizes=np.full(batch_size, size),
                clockwise=rng.random(batch_size) < 0.5,
                corners=corners,
                bearings_deg=upright_bearings_deg + rotations_deg,
            )
            starts_deg = rng.uniform(lower_deg, upper_deg, (batch_size, 2))
            paths_deg, saccades_deg = self.predict_paths(starts_deg, attributes)
            in_bounds = ((lower_deg <= paths_deg) & (paths_deg <= upper_deg)).all(axis=(1, 2))
            if in_bounds.any():
                return paths_deg[in_bounds][0], saccades_deg[in_bounds][0]
        raise ValueError(format_range_error(shape, size, lower_deg, upper_deg))

    def describe_scene(
        self, eye: Eye, outlines: list[Outline], rng: np.random.Generator
    ) -> SceneAnswer:
        """Identify each of `outlines`, and compare their measured areas and azimuths."""
        answers = [self.identify_shape(eye, outline, rng) for outline in outlines]
        if not any(answer.sure for answer in answers):
            raise RecognitionError(Reason.NO_KNOWN_SHAPE)
        focal_x, focal_y = eye.views[0].intrinsics.focal_px
        areas_px2 = [outline.area_at_rest * focal_x * focal_y for outline in outlines]
        azimuths_deg = [float(outline.center_deg[0]) for outline in outlines]
        return SceneAnswer(
            format_scene_reply([answer.shape for answer in answers], areas_px2, azimuths_deg),
            sure=all(answer.sure for answer in answers),
            objects=tuple(answers),
            areas_px2=tuple(areas_px2),
            azimuths_deg=tuple(azimuths_deg),
        )
