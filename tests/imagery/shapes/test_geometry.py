import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sensorimotor.icub import Simulator
from sensorimotor.imagery import place_object
from sensorimotor.imagery.shapes.geometry import (
    advance_corner,
    angles_to_pixels,
    pixels_to_angles,
    rays_to_angles,
)
from sensorimotor.imagery.staging import transform_to_root_frame

CORNERS_M = place_object("square").corners_m
CORNERS_DEG = rays_to_angles(CORNERS_M)
GAZES_DEG = st.tuples(st.floats(-35, 35), st.floats(-12, 12))


def project_with_kinematics(gaze_deg):
    robot = Simulator()
    robot.gaze.look_at(*gaze_deg)
    intrinsics = robot.camera.intrinsics
    return intrinsics.project(transform_to_root_frame(CORNERS_M), robot.eye_pose()), intrinsics


@given(GAZES_DEG)
def test_angles_to_pixels_matches_kinematics(gaze_deg):
    expected, intrinsics = project_with_kinematics(gaze_deg)
    assert_allclose(
        angles_to_pixels(CORNERS_DEG, np.array(gaze_deg), intrinsics), expected, atol=1e-3
    )


@given(GAZES_DEG)
def test_pixels_to_angles_matches_kinematics(gaze_deg):
    pixels, intrinsics = project_with_kinematics(gaze_deg)
    assert_allclose(
        pixels_to_angles(pixels, np.array(gaze_deg), intrinsics), CORNERS_DEG, atol=1e-4
    )


def test_advance_corner_wraps_in_both_directions():
    assert advance_corner([0, 3], 1, [True, False], [3, 4]).tolist() == [2, 0]
