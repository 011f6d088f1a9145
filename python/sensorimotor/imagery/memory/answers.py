"""Result types of the queries. `str(answer)` is the robot's reply."""

from dataclasses import dataclass, field

import numpy as np

from sensorimotor._utils.validation import FloatArray
from sensorimotor.imagery.eye import View
from sensorimotor.imagery.memory.replies import add_article, format_inconclusive_reply
from sensorimotor.imagery.shapes.worlds import get_size_label


def _create_empty_path() -> FloatArray:
    return np.zeros((0, 2))


@dataclass(frozen=True)
class Belief:
    """The prediction after one saccade, given all saccades up to it.

    On a path between corners it is the forward model's. On a path along a contour it is the
    remembered shape whose saccades correlate best, even if that shape is rejected in the end.

    Attributes
    ----------
    shape : str
        The shape class with the highest score.
    confidence : float
        That score, from 0 to 1.
    size : float
        Image area, relative to the same shape at 0.65 m. NaN if the answer has no size.
    clockwise : bool
        Direction of the scan path.
    corner : str
        Name of the fixated corner, from "A". Empty on a path along a contour.
    """

    shape: str
    confidence: float
    size: float
    clockwise: bool
    corner: str


@dataclass(frozen=True, eq=False)
class Answer:
    """The result of a query about one object, with its scan path.

    Attributes
    ----------
    text : str
        The robot's reply.
    sure : bool
        False if the result is inconclusive. Then `shape`, `size` and `verdict` are None.
    shape : str or None
        The shape class that was recognized, confirmed or imagined.
    size : float or None
        Image area, relative to the same shape at 0.65 m. None for a picture, which has no scale,
        and for a taught shape that was seen, whose physical size is unknown.
    size_label : {"small", "large"} or None
        "large" if `size` is above 0.5.
    verdict : bool or None
        The result of `ImagerySystem.verify`.
    scan_path_deg : ndarray of shape (n_saccades + 1, 2)
        Azimuth and elevation of each fixation, real or imagined.
    saccades_deg : ndarray of shape (n_saccades, 2)
        The planned saccades, before any corrective microsaccade.
    beliefs : tuple of Belief
        One for each saccade that reached a corner or a point of the contour.
    views : tuple of View
        Every frame that was captured. For a picture, the picture.
    hidden_fraction : float
        The fraction of the contour that is behind another object. The scan path completes it.
    """

    text: str
    sure: bool = True
    shape: str | None = None
    size: float | None = None
    size_label: str | None = None
    verdict: bool | None = None
    scan_path_deg: FloatArray = field(default_factory=_create_empty_path, repr=False)
    saccades_deg: FloatArray = field(default_factory=_create_empty_path, repr=False)
    beliefs: tuple[Belief, ...] = field(default=(), repr=False)
    views: tuple[View, ...] = field(default=(), repr=False)
    hidden_fraction: float = 0.0

    def __str__(self) -> str:
        return self.text


def create_inconclusive_answer(reason: str) -> Answer:
    """Return the answer "I cannot tell", with a formatted `Reason`."""
    return Answer(format_inconclusive_reply(reason), sure=False)


def create_shape_answer(template: str, shape: str, size: float | None) -> Answer:
    """Return an answer whose reply is `template`, filled with a phrase like "a large square"."""
    label = None if size is None else get_size_label(size)
    phrase = add_article(shape if label is None else f"{label} {shape}")
    return Answer(template.format(phrase), shape=shape, size=size, size_label=label)


@dataclass(frozen=True, eq=False)
class SceneAnswer:
    """The result of `ImagerySystem.describe`. Objects are indexed from left to right.

    Attributes
    ----------
    text : str
        The robot's reply.
    sure : bool
        False if the scene, or any object in it, was not recognized.
    objects : tuple of Answer
        The identification of each object.
    areas_px2 : tuple of float
        Image area of each object with the gaze at rest.
    azimuths_deg : tuple of float
        Azimuth of each object's center.
    views : tuple of View
        Every frame that was captured.
    """

    text: str
    sure: bool = True
    objects: tuple[Answer, ...] = ()
    areas_px2: tuple[float, ...] = ()
    azimuths_deg: tuple[float, ...] = ()
    views: tuple[View, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.text

    def is_larger(self, first: int, second: int) -> bool:
        """Return whether the object at index `first` has a larger image area than `second`."""
        return self.areas_px2[first] > self.areas_px2[second]

    def is_left_of(self, first: int, second: int) -> bool:
        """Return whether the object at index `first` has a smaller azimuth than `second`."""
        return self.azimuths_deg[first] < self.azimuths_deg[second]
