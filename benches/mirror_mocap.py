"""Compare `MirrorSystem` with labeled DTW on motion capture, across people and on one thread.

Both train on pinhole images from four azimuths, and are tested on other people from those
azimuths and from 45 degrees off. An answer of None counts as wrong.

FILE is an .npz archive of movements that are concatenated along the first axis:

    points_mm      (n_frames, n_points, 3), with z up
    angles_deg     (n_frames, n_joints)
    lengths, action, subject    (n_movements,), integers
    action_names   (n_actions,)

Usage: python benches/mirror_mocap.py FILE [--test-subjects 3 4] [--matched-dtw]
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from sensorimotor.mirror import RECIPES, GraspData, MirrorSystem
from sensorimotor.mirror._baselines import Baselines, predict_dtw
from sensorimotor.mirror.measures import compute_accuracy

TRAINED_VIEWS_DEG, OFFSET_VIEWS_DEG = (0, 90, 180, 270), (45, 135, 225, 315)
FOCAL_LENGTH_PX, CAMERA_DISTANCE_M, CAMERA_ELEVATION_RAD = 500, 5, np.radians(15)
TARGET_HEIGHT_M = 1


def project_views(points_m, hips: Sequence[int], views_deg: Sequence[float]):
    """Return pixels of shape (n_views, n_steps, 2 * n_points).

    Azimuth 0 faces the person in the first frame. Only the cameras use `hips`, not the classifiers.
    """
    left, right = points_m[0, hips, :2]
    hip_azimuth = np.arctan2(*(left - right)[::-1])
    relative_m = points_m - [*(left + right) / 2, TARGET_HEIGHT_M]
    views = []
    for azimuth in np.radians(views_deg) + hip_azimuth - np.pi / 2:
        horizontal = np.cos(CAMERA_ELEVATION_RAD) * np.array([np.cos(azimuth), np.sin(azimuth)])
        outward = np.append(horizontal, np.sin(CAMERA_ELEVATION_RAD))
        x_axis = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        depths_m = CAMERA_DISTANCE_M - relative_m @ outward
        image_m = relative_m @ np.column_stack([x_axis, np.cross(x_axis, outward)])
        views.append((FOCAL_LENGTH_PX * image_m / depths_m[..., None]).reshape(len(points_m), -1))
    return np.array(views)


def load_movements(path: str, hips: Sequence[int], views_deg: Sequence[float]) -> GraspData:
    with np.load(path) as archive:
        offsets = np.cumsum(archive["lengths"].astype(int))[:-1]
        movements_m = np.split(archive["points_mm"] / 1000, offsets)
        return GraspData(
            np.split(archive["angles_deg"].astype(float), offsets),
            [project_views(points_m, hips, views_deg) for points_m in movements_m],
            archive["action_names"][archive["action"]],
            tuple(map(str, views_deg)),
            archive["subject"],
        )


def fit_mirror(train: GraspData, seed: int) -> Callable[[GraspData], float]:
    system = MirrorSystem(progress=False, random_state=seed).fit(train.motor, train.visual)
    return partial(compute_accuracy, system.label_units(train.motor, train.grasps))


def fit_raw_dtw(train: GraspData) -> Callable[[GraspData], float]:
    def flatten_views(data: GraspData):
        sequences = [sequence for views in data.visual for sequence in views]
        return sequences, data.grasps.repeat(len(data.views))

    def score(test: GraspData) -> float:
        sequences, expected = flatten_views(test)
        return float(np.mean(predict_dtw(*flatten_views(train), sequences) == expected))

    return score


def print_row(name: str, fits: list[Callable], tests: list[GraspData]) -> None:
    """Print the mean and standard deviation of each accuracy over `fits`, and median CPU times."""
    accuracies, times_s = [], []
    for fit in fits:
        start_s = time.process_time()
        score = fit()
        fitted_s = time.process_time()
        accuracies.append([score(test) for test in tests])
        times_s.append([fitted_s - start_s, time.process_time() - fitted_s])
    cells = [
        f"{np.mean(column):.3f}" + (f" ± {np.std(column, ddof=1):.3f}" if len(fits) > 1 else "")
        for column in np.transpose(accuracies)
    ]
    fit_s, test_s = np.median(times_s, axis=0)
    sequence_ms = 1e3 * test_s / sum(len(test) * len(test.views) for test in tests)
    print(f"{name:24}{cells[0]:16}{cells[1]:16}{fit_s:7.1f}{sequence_ms:17.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file")
    parser.add_argument(
        "--test-subjects",
        type=int,
        nargs="+",
        help="default: the even subjects, or the last two if there are at most five",
    )
    parser.add_argument("--hips", type=int, nargs=2, default=[8, 9], help="left and right point")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--matched-dtw", action="store_true", help="add DTW with the model's input (4 times slower)"
    )
    arguments = parser.parse_args()

    data = load_movements(arguments.file, arguments.hips, TRAINED_VIEWS_DEG)
    offset_data = load_movements(arguments.file, arguments.hips, OFFSET_VIEWS_DEG)
    subjects = data.subjects.astype(int)
    unique = np.unique(subjects)
    default_subjects = unique[-2:] if len(unique) <= 5 else unique[unique % 2 == 0]
    is_test = np.isin(subjects, arguments.test_subjects or default_subjects)
    if is_test.all() or not is_test.any():
        parser.error(f"--test-subjects must be some, but not all, of {unique.tolist()}")
    train = data.select(np.flatnonzero(~is_test))
    tests = [source.select(np.flatnonzero(is_test)) for source in (data, offset_data)]

    print(
        f"{len(data.kinds)} actions; {len(train)} training movements; {len(tests[0])} test "
        f"movements of subjects {np.unique(subjects[is_test]).tolist()}"
    )
    print(f"{'':24}{'trained views':16}{'45° off':16}{'fit, s':>7}{'ms per sequence':>17}")
    with threadpool_limits(1):
        fits = [partial(fit_mirror, train, seed) for seed in arguments.seeds]
        print_row("MirrorSystem", fits, tests)
        print_row("DTW, raw pixels", [partial(fit_raw_dtw, train)], tests)
        if arguments.matched_dtw:
            baselines = partial(Baselines, train, RECIPES["default"], 0)
            print_row("DTW, the model's input", [lambda: baselines().score_dtw], tests)


if __name__ == "__main__":
    main()
