import numpy as np
import pytest

from sensorimotor.icub import FlatShape, Intrinsics
from sensorimotor.icub.kinematics import compute_left_eye_pose
from sensorimotor.icub.scene import render_scene
from sensorimotor.icub.yarp._eye_convention import View, identify_convention, locate_vertical_edges

INTRINSICS = Intrinsics()


def make_polygon(corners_m, rgb=(0, 0, 0)):
    """Place `(right, down)` corners on a plane 1 m in front of the left eye."""
    pose = compute_left_eye_pose(np.zeros(6))
    points_m = np.column_stack([corners_m, np.ones(len(corners_m))])
    return FlatShape(points_m @ pose[:3, :3].T + pose[:3, 3], rgb)


def make_bar(left_m, width_m):
    right_m = left_m + width_m
    return make_polygon([(left_m, -0.2), (right_m, -0.2), (right_m, 0.2), (left_m, 0.2)])


TRIANGLE = [make_polygon([(-0.1, 0.1), (0.1, 0.1), (0, -0.1)])]
CLUTTER = [
    make_polygon(
        rng.uniform(-0.6, 0.6, 2) + rng.uniform(-0.1, 0.1, (3, 2)), rng.integers(0, 255, 3)
    )
    for rng in np.random.default_rng(0).spawn(40)
]
HORIZON = [make_polygon([(-5, 0), (5, 0), (5, 5), (-5, 5)])]


def capture_view(scene, version_deg, version_gain, noise_std=0):
    head_deg = np.array([0, 0, 0, 0, version_deg, 1.0])
    pose = compute_left_eye_pose(head_deg * [1, 1, 1, 1, version_gain, 1])
    image = render_scene(scene, pose, INTRINSICS)
    noise = np.random.default_rng(abs(version_deg)).normal(0, noise_std, image.shape)
    return View((image + noise).clip(0, 255).astype(np.uint8), head_deg)


@pytest.mark.parametrize("scene", [TRIANGLE, CLUTTER], ids=["triangle", "clutter"])
@pytest.mark.parametrize(
    ("version_gain", "expected"),
    [(1, "mean"), (0.9, "mean"), (0.5, "sum"), (0.55, "sum"), (0.72, None), (0, None), (-1, None)],
)
def test_identify_convention_by_gain(scene, version_gain, expected):
    views = [capture_view(scene, version_deg, version_gain, 8) for version_deg in (-2, 6)]
    assert identify_convention(*views, INTRINSICS) == expected


def test_identify_convention_rejects_changed_scene():
    views = capture_view(TRIANGLE, 0, 1), capture_view(CLUTTER, 8, 1)
    assert identify_convention(*views, INTRINSICS) is None


def test_identify_convention_rejects_periodic_scene():
    # The period equals the difference between the two conventions' displacements.
    period_m = np.tan(np.radians(4))
    scene = [make_bar(index * period_m, period_m / 2) for index in range(-4, 5)]
    views = [capture_view(scene, version_deg, 1) for version_deg in (-4, 4)]
    assert identify_convention(*views, INTRINSICS) is None


@pytest.mark.parametrize("scene", [[], HORIZON], ids=["empty", "horizon"])
def test_locate_vertical_edges_ignores_noise(scene):
    assert locate_vertical_edges(capture_view(scene, 0, 1, noise_std=8).image) is None


def test_locate_vertical_edges_returns_mean_column():
    image = render_scene([make_bar(0.2, 0.1)], compute_left_eye_pose(np.zeros(6)), INTRINSICS)
    assert locate_vertical_edges(image) == pytest.approx(159.5 + 0.25 * 257.34, abs=1)
