"""A memory of scan paths, which learns a shape from a few examples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from sensorimotor._utils.validation import FloatArray, validate_bool, validate_string
from sensorimotor.imagery.memory.paths import (
    N_FIXATIONS,
    Prediction,
    ScanPath,
    align_paths,
    compute_saccades,
    normalize,
    plan_scan_path,
    predict_path,
)
from sensorimotor.imagery.shapes.worlds import CORNER_COUNTS, get_upright_bearing_deg

MAX_EXAMPLES = 20
MAX_TAUGHT_SHAPES = 200
MAX_NAME_LENGTH = 60

_N_REHEARSALS = 32
_REHEARSAL_HARMONICS = np.arange(2, 13)
_REHEARSAL_WOBBLE = 0.036  # Amplitude of harmonic k is this over k, in RMS radii.
_REHEARSAL_STRETCH = 0.025
_TOLERANCE_STDS = np.array([3.5, 3.5, 4.5, 3.5])
_MIN_TOLERANCES = np.array([0, 0, 0, 3.0])  # A star has no smooth part on which to learn surprise.
_EXAMPLE_MARGIN = 1.3
_MAX_TOLERANCE_GROWTH = 1.5  # Examples that differ by more are variants, not noise.
_MAX_REFINED_SHAPES = 4
_MAX_REFINED_EXEMPLARS = 3
_MIN_CORRELATION = 0.9
_CORRELATION_MARGIN = 0.02
_DISK_MARGIN = 1.3
# Puts the errors of different shapes on one scale, so that a tolerant shape gains no advantage.
_RANKING_WEIGHTS = np.array([1.0, 2.0, 0.5, 0.0])


@dataclass(frozen=True, eq=False)
class LearnedShape:
    """The scan paths of a shape, and the prediction errors that they tolerate.

    Attributes
    ----------
    name : str
    exemplars : ndarray of shape (n_examples, N_FIXATIONS)
        Normalized scan paths.
    tolerances : ndarray of shape (4,)
        The limit for each of `Prediction.errors`.
    has_holes : bool
        Whether an example had a hole. If none had, a hole is a second shape, cut out of a card.
    """

    name: str
    exemplars: ScanPath = field(repr=False)
    tolerances: FloatArray
    has_holes: bool = False

    @classmethod
    def learn(cls, name: str, paths: Sequence[ScanPath], has_holes: bool = False) -> Self:
        """Store `paths`, and learn the tolerances from the errors with which they predict.

        The predicted paths are randomly deformed copies (rehearsal), and the other examples.
        """
        exemplars = normalize(np.array(paths))
        tolerances = np.maximum(_rehearse(exemplars), _MIN_TOLERANCES)
        if len(exemplars) > 1:
            errors = [
                _predict_best(np.delete(exemplars, index, axis=0), path, 0, tolerances).errors
                for index, path in enumerate(exemplars)
            ]
            observed = _EXAMPLE_MARGIN * np.array(errors)
            is_noise = (observed[:, :3] < 2 * _MAX_TOLERANCE_GROWTH * tolerances[:3]).all(axis=1)
            if is_noise.any():
                limits = tolerances, _MAX_TOLERANCE_GROWTH * tolerances
                tolerances = observed[is_noise].mean(axis=0).clip(*limits)
        return cls(name, exemplars, tolerances, has_holes)

    def to_state(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "scan_paths": np.stack([self.exemplars.real, self.exemplars.imag], axis=-1),
            "tolerances": self.tolerances,
            "has_holes": self.has_holes,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Validate the output of `to_state` and rebuild the shape."""
        name = validate_taught_name(state["name"])
        paths, tolerances = (np.asarray(state[key], float) for key in ("scan_paths", "tolerances"))
        if paths.shape[1:] != (N_FIXATIONS, 2) or not 1 <= len(paths) <= MAX_EXAMPLES:
            raise ValueError(
                f"scan_paths of {name!r} must have shape (1 to {MAX_EXAMPLES}, {N_FIXATIONS}, 2), "
                f"got {paths.shape}"
            )
        exemplars = paths[..., 0] + 1j * paths[..., 1]
        if not (np.abs(paths) < N_FIXATIONS).all() or not np.allclose(exemplars.std(axis=1), 1):
            raise ValueError(f"scan_paths of {name!r} must be finite, with an RMS radius of 1")
        if tolerances.shape != (4,) or not ((tolerances > 0) & (tolerances < np.inf)).all():
            raise ValueError(f"tolerances of {name!r} must be 4 positive numbers, got {tolerances}")
        return cls(name, exemplars, tolerances, validate_bool("has_holes", state["has_holes"]))


class Match(NamedTuple):
    """The best prediction of an observed path by one shape."""

    shape: LearnedShape
    prediction: Prediction

    @property
    def error(self) -> float:
        """The largest error relative to its tolerance. The shape is accepted up to 1."""
        return float((self.prediction.errors / self.shape.tolerances).max())

    @property
    def distance(self) -> float:
        """A combined error that is comparable between shapes."""
        return float(self.prediction.errors @ _RANKING_WEIGHTS)


def validate_taught_name(name: object) -> str:
    """Return `name` without surrounding spaces. It must be short and printable."""
    stripped = validate_string("name", name).strip()
    if not (0 < len(stripped) <= MAX_NAME_LENGTH and stripped.isprintable()):
        raise ValueError(
            f"name must have 1 to {MAX_NAME_LENGTH} printable characters, got {name!r:.80}"
        )
    return stripped


def rank_shapes(shapes: Iterable[LearnedShape], path: ScanPath) -> list[LearnedShape]:
    """Sort `shapes` by descending correlation with `path`, a fast estimate of their fit."""
    return sorted(shapes, key=lambda shape: -align_paths(shape.exemplars, path)[1].max())


def match_shape(shape: LearnedShape, path: ScanPath, resolution: float) -> Match:
    """Predict `path`, whose pixels have the size `resolution`, with the exemplars of `shape`."""
    return Match(shape, _predict_best(shape.exemplars, path, resolution, shape.tolerances))


def match_shapes(shapes: Iterable[LearnedShape], path: ScanPath, resolution: float) -> list[Match]:
    """Return the predictions of `path` by the most similar `shapes`, the closest first."""
    scored = sorted(
        ((float(align_paths(shape.exemplars, path)[1].max()), shape) for shape in shapes),
        key=lambda item: -item[0],
    )
    matches = [
        match_shape(shape, path, resolution)
        for correlation, shape in scored[:_MAX_REFINED_SHAPES]
        if correlation > max(_MIN_CORRELATION, scored[0][0] - _CORRELATION_MARGIN)
    ]
    return sorted(matches, key=lambda match: match.distance)


def is_featureless(path: ScanPath, match: Match, resolution: float) -> bool:
    """Return whether a disk predicts `path` as well as `match`, whose shape is not one, does.

    Blur turns any small blob into a disk, and a blurred hexagon is within tolerance of that.
    """
    disk = _learn_disk()
    if align_paths(disk.exemplars, path)[1][0] < 1 - _CORRELATION_MARGIN:
        return False
    return (
        match_shape(disk, path, resolution).distance < _DISK_MARGIN * match.distance
        and match_shape(disk, match.shape.exemplars[0], 0).error > 1
    )


@cache
def _learn_disk() -> LearnedShape:
    return LearnedShape.learn("disk", [np.exp(2j * np.pi * np.arange(N_FIXATIONS) / N_FIXATIONS)])


def score_prefixes(shape: LearnedShape, saccades: ScanPath, clockwise: bool) -> FloatArray:
    """Return the best correlation of `shape` with the first 1, 2, ... of `saccades`."""
    exemplars = shape.exemplars[:: 1 + len(shape.exemplars) // MAX_EXAMPLES]
    remembered = compute_saccades(exemplars[:, ::-1] if clockwise else exemplars)
    remembered, saccades = np.exp(1j * np.angle(remembered)), np.exp(1j * np.angle(saccades))
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(remembered, 2), len(saccades), 1)
    sums = (windows[:, :N_FIXATIONS:2].conj() * saccades).cumsum(axis=-1)
    return np.asarray(np.abs(sums).max(axis=(0, 1)) / np.arange(1, len(saccades) + 1))


def create_regular_polygon(name: str) -> ScanPath:
    """Return the corners of the upright regular polygon `name`, with a circumradius of 1."""
    angles_deg = np.linspace(0, 360, CORNER_COUNTS[name], endpoint=False)
    return np.exp(1j * np.radians(get_upright_bearing_deg(name) + angles_deg))


@cache
def learn_world_shape(name: str) -> LearnedShape:
    """Learn a shape class of the training worlds from generated examples."""
    shape = LearnedShape.learn(name, [plan_scan_path(create_regular_polygon(name))])
    if name != "triangle":
        return shape
    # A triangle may have any proportions, so it gets examples with angles from 20 degrees.
    examples = [
        plan_scan_path(np.array([0, np.sin(a + b), np.sin(b) * np.exp(1j * a)]))
        for first, second in product(range(20, 61, 4), range(20, 141, 5))
        if first <= min(second, 180 - first - second)
        for a, b in [np.radians([first, second])]
    ]
    exemplars = np.concatenate([shape.exemplars, normalize(np.array(examples))])
    return LearnedShape(name, exemplars, shape.tolerances)


def _predict_best(
    exemplars: ScanPath, path: ScanPath, resolution: float, tolerances: FloatArray
) -> Prediction:
    aligned, correlations = align_paths(exemplars, path)
    order = np.argsort(-correlations)[:_MAX_REFINED_EXEMPLARS]
    predictions = [predict_path(aligned[index], path, resolution) for index in order]
    return min(predictions, key=lambda prediction: (prediction.errors / tolerances)[:3].max())


def _rehearse(exemplars: ScanPath) -> FloatArray:
    """Return upper bounds on the errors with which `exemplars` predict deformed copies."""
    rng = np.random.default_rng(0)  # Fixed, so that the same examples give the same shape.
    waves = np.exp(
        2j * np.pi * np.outer(np.arange(N_FIXATIONS), _REHEARSAL_HARMONICS) / N_FIXATIONS
    )
    errors = []
    for index in range(_N_REHEARSALS):
        exemplar = exemplars[index % len(exemplars)]
        amplitudes = rng.normal(size=(2, len(_REHEARSAL_HARMONICS), 2)) @ [1, 1j]
        right, up = (amplitudes / _REHEARSAL_HARMONICS @ waves.T).real * _REHEARSAL_WOBBLE
        stretch = _REHEARSAL_STRETCH * (rng.normal(size=2) @ [1, 1j]) * exemplar.conj()
        path = plan_scan_path(exemplar + stretch + right + 1j * up)
        errors.append(predict_path(align_paths(exemplar[None], path)[0][0], path).errors)
    return np.asarray(np.mean(errors, axis=0) + _TOLERANCE_STDS * np.std(errors, axis=0))
