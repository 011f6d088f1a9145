"""Object placement in the simulator. Controllers and networks never read this ground truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray, RandomStateLike, create_rng, validate_integer
from sensorimotor.icub import Camera, FlatShape, Simulator
from sensorimotor.icub.kinematics import compute_left_eye_pose
from sensorimotor.imagery.outline import Outline
from sensorimotor.imagery.shapes.geometry import EYE_RANGE_DEG, angles_to_rays, rays_to_angles
from sensorimotor.imagery.shapes.worlds import (
    CORNER_COUNTS,
    MIN_DISTANCE_M,
    MIN_SIZE,
    World,
    get_upright_bearing_deg,
    get_world,
)

_EYE_REST_POSE = compute_left_eye_pose(np.zeros(6))

# Constraints on the objects of a random scene.
_MAX_SCENE_OBJECTS = 3
_MAX_AZIMUTH_DEG = 29.0  # Keeps each center in the field of view at rest.
_MIN_GAP_DEG = 2.5
_MIN_AREA_RATIO = 1.1
_MIN_AZIMUTH_DIFFERENCE_DEG = 1.0


@dataclass(frozen=True)
class SceneObject:
    """A flat polygon in front of the robot.

    Attributes
    ----------
    shape : str
        Name of the shape class.
    corners_m : ndarray of shape (n_corners, 3)
        Corners in meters, as `(right, down, forward)` from the eye at rest.
    """

    shape: str
    corners_m: FloatArray

    @property
    def outline(self) -> Outline:
        """The ground-truth corners as eye angles."""
        return Outline.from_corners(rays_to_angles(self.corners_m))

    def flat_shape(self) -> FlatShape:
        """Return the object as an element of `Simulator.scene`."""
        return FlatShape(transform_to_root_frame(self.corners_m))


def transform_to_root_frame(points_m: FloatArray) -> FloatArray:
    """Transform (n_points, 3) points from the frame of the eye at rest to the root frame."""
    return points_m @ _EYE_REST_POSE[:3, :3].T + _EYE_REST_POSE[:3, 3]


def place_object(
    shape: str,
    size: float = 0.6,
    centre_deg: tuple[float, float] = (0, 0),
    rotation_deg: float = 0,
    world: str = "upright",
) -> SceneObject:
    """Create a regular polygon on a plane that faces the robot.

    Parameters
    ----------
    shape : str
        Name of a shape class of `world`.
    size : float, default=0.6
        Image area if seen straight ahead, relative to the same shape at 0.65 m. Sets the distance.
    centre_deg : tuple of float, default=(0, 0)
        Azimuth and elevation of the center.
    rotation_deg : float, default=0
        Counterclockwise rotation. At 0, the bottom edge is horizontal.
    world : {"upright", "polygons"}, default="upright"
        The world that defines the physical dimensions of `shape`.

    Returns
    -------
    SceneObject

    Examples
    --------
    >>> place_object("square", size=1).corners_m.round(3)[0]
    array([-0.125,  0.125,  0.65 ])
    """
    world_spec = get_world(world)
    shape = world_spec.validate_shape_name(shape)
    if not 0 < size < np.inf:
        raise ValueError(f"size must be above 0, got {size}")
    corner_angles_deg = np.linspace(0, 360, CORNER_COUNTS[shape], endpoint=False)
    bearings = np.radians(get_upright_bearing_deg(shape) + rotation_deg + corner_angles_deg)
    offsets = np.column_stack([np.cos(bearings), -np.sin(bearings), np.zeros_like(bearings)])
    center_m = angles_to_rays(np.array(centre_deg, float)) * MIN_DISTANCE_M / np.sqrt(size)
    return SceneObject(shape, center_m + world_spec.radii_m[shape] * offsets)


def random_object(
    world: str = "upright", random_state: RandomStateLike = None, *, shape: str | None = None
) -> SceneObject:
    """Sample an object of uniform size and position, with all corners in the eye's range.

    Parameters
    ----------
    world : {"upright", "polygons"}, default="upright"
        The distribution to sample from.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the shape, size, rotation and position.
    shape : str, optional
        Name of the shape class. Random by default.

    Returns
    -------
    SceneObject
    """
    world_spec, rng = get_world(world), create_rng(random_state)
    if shape is None:
        shape = world_spec.shapes[rng.integers(len(world_spec.shapes))]
    size = rng.uniform(MIN_SIZE, 1)
    rotation_deg = rng.uniform(0, 360) if world_spec.rotated else 0
    # Resample only the position, so that rejection does not bias the size.
    while True:
        center_deg = tuple(rng.uniform(-EYE_RANGE_DEG, EYE_RANGE_DEG))
        candidate = place_object(shape, size, center_deg, rotation_deg, world)
        if (np.abs(rays_to_angles(candidate.corners_m)) <= EYE_RANGE_DEG).all():
            return candidate


def random_scene(
    shapes: int | Sequence[str], world: str = "upright", random_state: RandomStateLike = None
) -> list[SceneObject]:
    """Sample disjoint objects that differ by at least 10% in area and 1° in azimuth.

    Parameters
    ----------
    shapes : int or sequence of str
        The number of random shapes, or their names. At most 3.
    world : {"upright", "polygons"}, default="upright"
        The distribution to sample from.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the objects.

    Returns
    -------
    list of SceneObject
        Sorted from left to right.
    """
    classes, rng = get_world(world).shapes, create_rng(random_state)
    n_objects = len(shapes) if isinstance(shapes, Sequence) else shapes
    validate_integer("the number of shapes", n_objects, max_value=_MAX_SCENE_OBJECTS)
    # Sample the classes once, so that rejection does not favor those that pack easily.
    names = shapes if isinstance(shapes, Sequence) else rng.choice(classes, n_objects).tolist()
    while True:
        scene = [random_object(world, rng, shape=name) for name in names]
        outlines = [scene_object.outline for scene_object in scene]
        in_view = all(abs(outline.center_deg[0]) < _MAX_AZIMUTH_DEG for outline in outlines)
        if in_view and all(_are_distinguishable(*pair) for pair in combinations(outlines, 2)):
            return sorted(scene, key=lambda scene_object: scene_object.outline.center_deg[0])


def _are_distinguishable(first: Outline, second: Outline) -> bool:
    """Return whether two outlines meet the minimum gap, azimuth difference and area ratio."""
    min_area, max_area = sorted([first.area_at_rest, second.area_at_rest])
    offset_deg = first.center_deg - second.center_deg
    radius_sum_deg = sum(
        np.hypot(*(outline.corners_deg - outline.center_deg).T).max() for outline in (first, second)
    )
    return bool(
        np.hypot(*offset_deg) > radius_sum_deg + _MIN_GAP_DEG
        and abs(offset_deg[0]) >= _MIN_AZIMUTH_DIFFERENCE_DEG
        and max_area >= _MIN_AREA_RATIO * min_area
    )


class _NoisyCamera(Camera):
    """Adds Gaussian noise, identical across channels so that averaging them cannot reduce it."""

    def __init__(self, camera: Camera, noise_std: float, rng: np.random.Generator) -> None:
        self._camera = camera
        self._noise_std = noise_std
        self._rng = rng
        self.intrinsics = camera.intrinsics

    def image(self) -> NDArray[np.uint8]:
        image = self._camera.image()
        noise = self._rng.standard_normal(image.shape[:2], np.float32) * (255 * self._noise_std)
        noisy = image + np.stack([noise.astype(np.int16)] * 3, axis=-1)
        return np.asarray(noisy.clip(0, 255), np.uint8)


class SceneSimulator(Simulator):
    """A simulator that renders `SceneObject`s with the pixel noise of `world`."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._noiseless_camera = self.camera
        self._noise_std = world.pixel_noise

    def set_objects(self, objects: Iterable[SceneObject], rng: np.random.Generator) -> None:
        """Replace the scene with `objects`. The camera draws its noise from `rng`."""
        self.scene = [scene_object.flat_shape() for scene_object in objects]
        if self._noise_std:
            self.camera = _NoisyCamera(self._noiseless_camera, self._noise_std, rng)
