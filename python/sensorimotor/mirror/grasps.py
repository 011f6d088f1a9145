"""Execution and recording of grasps on any `Robot`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sensorimotor._utils.files import FilePath
from sensorimotor._utils.validation import (
    FloatArray,
    RandomStateLike,
    create_rng,
    validate_finite_array,
    validate_integer,
    validate_string,
)
from sensorimotor.icub import Robot, Simulator, hand_keypoints
from sensorimotor.mirror._recordings import write_recordings
from sensorimotor.mirror.data import GraspData
from sensorimotor.mirror.postures import GRASPS, START_POSTURE_DEG
from sensorimotor.mirror.views import project

STEPS_PER_MOVEMENT = 16
TARGET_NOISE_STD_DEG = 2.0
VIEWS_DEG = (0, 90, 180, 270)
MAX_INSTANCES = 100_000


class _Movement(NamedTuple):
    motor: FloatArray
    visual: FloatArray
    grasp: str


def _plan_minimum_jerk(start: FloatArray, end: FloatArray) -> FloatArray:
    """Return the minimum-jerk trajectory from `start` to `end`, of shape `(n_steps, n_joints)`."""
    time = np.linspace(0, 1, STEPS_PER_MOVEMENT)[:, None]
    trajectory = start + (end - start) * (10 * time**3 - 15 * time**4 + 6 * time**5)
    # Rounding error must not exceed a joint limit that `end` lies on.
    return np.asarray(trajectory.clip(np.minimum(start, end), np.maximum(start, end)))


def _execute_path(robot: Robot, waypoints_deg: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Move through `waypoints_deg`, and return the arm and torso encoder values at each step."""
    waypoints_deg = waypoints_deg.clip(*robot.arm.limits_deg.T)
    segments = [_plan_minimum_jerk(start, end)[1:] for start, end in pairwise(waypoints_deg)]
    arm_deg, torso_deg = [], []
    for angles_deg in np.concatenate([waypoints_deg[:1], *segments]):
        robot.arm.move_to(angles_deg)
        arm_deg.append(robot.arm.angles_deg())
        torso_deg.append(robot.torso.angles_deg())
    return np.array(arm_deg), np.array(torso_deg)


def _validate_postures(postures: Mapping[str, ArrayLike], robot: Robot) -> dict[str, FloatArray]:
    """Return each action's postures, with shape `(n_postures, n_joints)`."""
    if not isinstance(postures, Mapping) or not postures:
        raise ValueError(f"postures must map one or more action names to angles, got {postures!r}")
    low, high = robot.arm.limits_deg.T
    paths = {}
    for action, value in postures.items():
        name = f"postures[{validate_string('each key of postures', action)!r}]"
        path = validate_finite_array(name, value, len(low))
        if path.ndim > 2 or path.size == 0:
            raise ValueError(f"{name} must be a posture or a list of them, got shape {path.shape}")
        paths[action] = path = np.atleast_2d(path)
        for index, joint in np.argwhere((path < low) | (path > high))[:1]:
            raise ValueError(
                f"{name} has {robot.arm.names[joint]} at {path[index, joint]:g} degrees, outside "
                f"its limits {low[joint]:g} to {high[joint]:g}"
            )
    return paths


def _build_dataset(movements: list[_Movement], view_names: tuple[str, ...]) -> GraspData:
    return GraspData(
        [movement.motor for movement in movements],
        [movement.visual for movement in movements],
        np.array([movement.grasp for movement in movements]),
        view_names,
    )


def record_grasps(
    instances: int = 10,
    views: Sequence[float] = VIEWS_DEG,
    random_state: RandomStateLike = None,
    *,
    postures: Mapping[str, ArrayLike] | None = None,
    robot: Robot | None = None,
    save_to: FilePath | None = None,
) -> GraspData:
    """Record the iCub as it cycles through power, precision and side grasps, or through `postures`.

    Parameters
    ----------
    instances : int, default=10
        Number of movements per grasp. Each target joint angle has Gaussian noise with a standard
        deviation of 2 degrees.
    views : sequence of float, default=(0, 90, 180, 270)
        Camera azimuths around the object, in degrees. They do not affect the movements.
    random_state : int, Generator or RandomState, optional
        Controls the noise.
    postures : mapping of str to array-like, optional
        Your own actions by name, in degrees and in the joint order of `Robot.arm`. An action is
        a target of shape `(16,)`, reached from the start posture, or a path of shape
        `(n_postures, 16)`, which begins at its first posture. Each further posture adds 15 steps.
    robot : Robot, optional
        The robot to drive. Defaults to a new `Simulator`.
    save_to : path-like, optional
        Directory for `motor.csv` and `visual.csv`. They are also written after an interruption.

    Returns
    -------
    GraspData
        Per movement, joint angles in degrees of shape `(16, 16)` and pixel coordinates of shape
        `(n_views, 16, 28)`. If an error or Ctrl-C interrupts the recording, the exception's
        `recorded` attribute holds the completed movements.

    Examples
    --------
    >>> data = record_grasps(instances=2, random_state=0)
    >>> len(data), data.motor[0].shape, data.visual[0].shape
    (6, (16, 16), (4, 16, 28))
    """
    instances = validate_integer("instances", instances, max_value=MAX_INSTANCES)
    views_deg = validate_finite_array("views", views, np.size(views))
    view_names = tuple(f"{view:.12g}" for view in views_deg.tolist())
    if not view_names or len(set(view_names)) < len(view_names):
        raise ValueError(f"views must be one or more distinct angles, got {views!r}")
    rng = create_rng(random_state)
    directory = None if save_to is None else Path(save_to)
    if directory is not None:
        directory.mkdir(parents=True, exist_ok=True)

    movements: list[_Movement] = []
    with nullcontext(robot) if robot else Simulator() as active_robot:
        if postures is None:
            paths = {name: np.array([grasp.posture_deg]) for name, grasp in GRASPS.items()}
        else:
            paths = _validate_postures(postures, active_robot)
        try:
            for grasp in list(paths) * instances:
                waypoints_deg = rng.normal(paths[grasp], TARGET_NOISE_STD_DEG)
                if len(waypoints_deg) == 1:
                    waypoints_deg = np.vstack([START_POSTURE_DEG, waypoints_deg])
                arm_deg, torso_deg = _execute_path(active_robot, waypoints_deg)
                pixels = project(hand_keypoints(arm_deg, torso_deg), views_deg)
                movements.append(_Movement(arm_deg, pixels, grasp))
        except BaseException as error:
            error.recorded = _build_dataset(movements, view_names)  # type: ignore[attr-defined]
            raise
        finally:
            data = _build_dataset(movements, view_names)
            if directory is not None and movements:
                write_recordings(data, directory / "motor.csv", directory / "visual.csv")
    return data
