"""A software renderer for the simulated arm, which needs no OpenGL context."""

from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from sensorimotor._utils.validation import FloatArray
from sensorimotor.icub import Intrinsics, Simulator
from sensorimotor.icub.solids import Solid
from sensorimotor.mirror.postures import GRASPS
from sensorimotor.mirror.views import CAMERA_DISTANCE_M, camera_pose

IMAGE_SIZE_PX = 360

_SUPERSAMPLING = 2
_CAPSULE_SEGMENTS, _CYLINDER_SEGMENTS = 6, 24
_ARM_RGB, _THUMB_RGB, _OBJECT_RGB = (205, 210, 218), (86, 180, 233), (230, 159, 0)


def _tessellate_solid(solid: Solid) -> list[FloatArray]:
    """Split the surface of `solid` into convex segments, each of shape `(n_points, 3)`."""
    angles = np.linspace(0, 2 * np.pi, 24)[:, None]
    axis = np.array(solid.axis) / np.linalg.norm(solid.axis)
    _, u, v = np.linalg.svd(axis[None])[2]  # An orthonormal basis of the cross section.
    radius_m = solid.size_m[0]
    ring = radius_m * (np.cos(angles) * u + np.sin(angles) * v)
    if solid.kind == "sphere":
        rings = [np.cos(angle) * ring + np.sin(angle) * radius_m * axis for angle in angles[:, 0]]
        return [solid.center_m + np.concatenate(rings)]
    offsets_m = np.linspace(-1, 1, _CYLINDER_SEGMENTS + 1) * solid.size_m[1]
    rings = [solid.center_m + ring + offset_m * axis for offset_m in offsets_m]
    return [np.concatenate(pair) for pair in pairwise(rings)]


def render_arm(
    robot: Simulator, solid: Solid, view_deg: float, field_width_m: float
) -> NDArray[np.uint8]:
    """Render the arm and `solid` as an RGB image of shape `(IMAGE_SIZE_PX, IMAGE_SIZE_PX, 3)`.

    The camera is at azimuth `view_deg`, and its image spans `field_width_m` at the object.
    """
    size_px, pose = _SUPERSAMPLING * IMAGE_SIZE_PX, camera_pose(view_deg)
    focal_px = size_px * CAMERA_DISTANCE_M / field_width_m
    camera = Intrinsics(size_px, size_px, (focal_px, focal_px), (size_px / 2, size_px / 2))
    angles = np.linspace(0, 2 * np.pi, 20)[:, None]
    facing_circle = np.cos(angles) * pose[:3, 0] + np.sin(angles) * pose[:3, 1]

    segments = [(points, _OBJECT_RGB) for points in _tessellate_solid(solid)]
    for part, endpoints_m, radius_m in robot.capsules():
        if not part.startswith("left_eye"):
            centers = np.linspace(endpoints_m[0], endpoints_m[1], _CAPSULE_SEGMENTS + 1)
            circles = centers[:, None] + radius_m * facing_circle
            rgb = _THUMB_RGB if part.startswith("thumb") else _ARM_RGB
            segments += [(np.concatenate(pair), rgb) for pair in pairwise(circles)]

    def compute_depth_m(points: FloatArray) -> float:
        return float((points.mean(axis=0) - pose[:3, 3]) @ pose[:3, 2])

    image = Image.new("RGB", (size_px, size_px), "white")
    draw = ImageDraw.Draw(image)
    # Painter's algorithm, with brightness as the depth cue.
    for points, rgb in sorted(segments, key=lambda segment: -compute_depth_m(segment[0])):
        relative_depth = (compute_depth_m(points) - CAMERA_DISTANCE_M) / field_width_m
        brightness = np.clip(0.85 - 2 * relative_depth, 0.45, 1)
        pixels = camera.project(points, pose)
        hull = pixels[ConvexHull(pixels, qhull_options="QJ").vertices]  # QJ: may be collinear.
        draw.polygon(hull.round().ravel().tolist(), tuple(round(brightness * c) for c in rgb))
    return np.array(image.reduce(_SUPERSAMPLING))


def plot_grasp_postures() -> Figure:
    """Plot the noise-free target posture of each grasp from two views (Fig. 2)."""
    figure = Figure(figsize=(9, 6), layout="constrained")
    for column_axes, (name, grasp) in zip(figure.subplots(2, 3).T, GRASPS.items(), strict=True):
        robot = Simulator(solid=grasp.solid)
        robot.arm.move_to(grasp.posture_deg)
        for axes, view_deg in zip(column_axes, (270, 180), strict=True):
            axes.imshow(render_arm(robot, grasp.solid, view_deg, field_width_m=0.22))
            axes.set_title(f"{name}, view {view_deg}", fontsize="medium")
            axes.set_axis_off()
    return figure
