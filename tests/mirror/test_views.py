import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor.mirror.postures import OBJECT_CENTER_M
from sensorimotor.mirror.views import augment_views, project

PRINCIPAL_POINT_PX = (159.5, 119.5)


def project_offsets(offsets_m, view_deg):
    """Return the pixels of points near the object, relative to the principal point."""
    keypoints_m = OBJECT_CENTER_M + np.array([offsets_m])
    return project(keypoints_m, [view_deg]).reshape(-1, 2) - PRINCIPAL_POINT_PX


def test_project_from_robot_side():
    pixels = project_offsets([[0, 0, 0], [0, 0.08, 0], [0, 0, 0.08]], view_deg=0)
    # The point above the object is 0.04 m nearer, and 0.08 cos(30°) m off the optical axis.
    expected_y = -257.34 * 0.08 * np.cos(np.pi / 6) / 0.76
    assert_allclose(pixels, [[0, 0], [25.734, 0], [0, expected_y]], atol=1e-9)


def test_project_from_robot_right():
    ((x, y),) = project_offsets([[0, 0.08, 0]], view_deg=90)
    assert x == pytest.approx(0)
    assert y > 0


def blend_unit_circle(n_views):
    """Return x and y of two blends per view of a point on a unit circle."""
    angles = np.arange(n_views) * 2 * np.pi / n_views
    views = 5 + np.column_stack([np.cos(angles), np.sin(angles)])[:, None]
    return (augment_views(views, 2, np.random.default_rng(0))[n_views:, 0] - 5).T


@pytest.mark.parametrize("n_views", [3, 4, 6])
def test_augment_views_preserves_radius(n_views):
    assert_allclose(np.hypot(*blend_unit_circle(n_views)), 1)


@pytest.mark.parametrize("n_views", [3, 4, 6])
def test_augment_views_interpolates_adjacent_views(n_views):
    x, y = blend_unit_circle(n_views)
    sectors = np.arctan2(y, x) % (2 * np.pi) // (2 * np.pi / n_views)
    assert_array_equal(sectors, [*range(n_views)] * 2)
