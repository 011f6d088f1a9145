from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.icub import Camera, Intrinsics, Simulator
from sensorimotor.imagery import SceneObject, place_object, random_object
from sensorimotor.imagery.shapes.worlds import CORNER_COUNTS, WORLDS
from sensorimotor.imagery.staging import SceneSimulator

UPRIGHT_SHAPES = ("triangle", "square")


def create_simulator(*objects):
    simulator = Simulator()
    simulator.scene = [scene_object.flat_shape() for scene_object in objects]
    return simulator


def create_polygon(*points_m):
    return SceneObject("other", np.array([(*point, 1.0) for point in points_m]))


def create_circle(radius_m, center_x_m=0.0):
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    x, y = center_x_m + radius_m * np.cos(angles), radius_m * np.sin(angles)
    return create_polygon(*zip(x, y, strict=True))


def compute_side_lengths(path_deg):
    return np.hypot(*np.diff(path_deg, axis=0).T)


class UnreadableCamera(Camera):
    def image(self):
        raise AssertionError("the camera was read")


@pytest.fixture(scope="module", params=list(product(UPRIGHT_SHAPES, [0.1, 0.8])), ids=str)
def upright(request, system):
    """The answers of tasks 1 and 2 about one upright object."""
    shape, size = request.param
    other_shape = "square" if shape == "triangle" else "triangle"
    scene_object = place_object(shape, size, (15, -1))
    robot = create_simulator(scene_object)
    return SimpleNamespace(
        shape=shape,
        other_shape=other_shape,
        size=size,
        outline=scene_object.outline,
        identification=system.identify(robot),
        congruent=system.verify(shape.upper(), robot),
        incongruent=system.verify(other_shape, robot),
    )


@pytest.fixture(
    scope="module", params=list(product(UPRIGHT_SHAPES, [(0.1, 6.96), (0.9, 20.7)])), ids=str
)
def imagined(request, system):
    """The answer and gaze commands of task 3, on a robot whose camera raises if it is read."""
    shape, (size, side_deg) = request.param
    robot, targets_deg = Simulator(), []
    robot.camera = UnreadableCamera()
    robot.gaze._look_at = lambda *angles_deg: targets_deg.append(angles_deg)
    robot.gaze.limits_deg[0] = -14, 14
    answer = system.imagine(shape, robot, size=size, random_state=1)
    return SimpleNamespace(
        shape=shape, size=size, side_deg=side_deg, answer=answer, targets_deg=targets_deg
    )


@pytest.fixture(scope="module")
def scene_answer(system):
    objects = place_object("square", 0.4, (12, 0)), place_object("triangle", 0.4, (-12, 0))
    return system.describe(create_simulator(*objects))


def test_identify_reply(upright):
    label = "large" if upright.size > 0.5 else "small"
    assert str(upright.identification) == f"This is a {label} {upright.shape}."


def test_identify_size(upright):
    expected = upright.size * np.cos(np.radians(15))
    assert upright.identification.size == pytest.approx(expected, abs=0.02)


def test_identify_belief_count(upright):
    assert len(upright.identification.beliefs) == CORNER_COUNTS[upright.shape]


def test_identify_corner_names(upright):
    answer = upright.identification
    corners = ["ABCD".index(belief.corner) for belief in answer.beliefs[1:]]
    assert_allclose(upright.outline.corners_deg[corners], answer.scan_path_deg[2:], atol=0.1)


def test_verify_accepts_true_shape(upright):
    answer = upright.congruent
    assert (answer.verdict, answer.text) == (True, f"Yes, this is a {upright.shape}.")


def test_verify_saccades_match_scan_path(upright):
    answer = upright.congruent
    assert_allclose(answer.saccades_deg, np.diff(answer.scan_path_deg, axis=0), atol=0.5)


def test_verify_rejects_other_shape(upright):
    assert upright.incongruent.verdict is False
    assert upright.incongruent.text.startswith(f"No, this is not a {upright.other_shape}")


@pytest.mark.parametrize(
    ("shape", "focus_px", "expected"), [("square", 1e-4, None), ("triangle", 1000, False)]
)
def test_verify_extreme_focus(system, shape, focus_px, expected):
    robot = create_simulator(place_object("square"))
    assert system.verify(shape, robot, focus_px=focus_px).verdict is expected


def test_imagine_reply(imagined):
    label = "large" if imagined.size > 0.5 else "small"
    assert imagined.answer.text == f"I imagined a {label} {imagined.shape}."


def test_imagine_fixation_count(imagined):
    assert len(imagined.targets_deg) == CORNER_COUNTS[imagined.shape] + 1


def test_imagine_side_lengths(imagined):
    assert_allclose(compute_side_lengths(imagined.targets_deg), imagined.side_deg, rtol=0.06)


def test_imagine_path_closes(imagined):
    assert_allclose(imagined.targets_deg[-1], imagined.targets_deg[0], atol=0.4)


def test_imagine_gaze_follows_scan_path(imagined):
    assert_allclose(imagined.answer.scan_path_deg, imagined.targets_deg, atol=0.4)


def test_imagine_respects_gaze_limits(imagined):
    assert (np.abs(imagined.answer.scan_path_deg) <= [14, 12]).all()


def test_imagine_shape_exceeds_gaze_limits(system):
    robot = Simulator()
    robot.gaze.limits_deg[1] = -5, 5
    with pytest.raises(ValueError, match="size=1 does not fit in the eye's range"):
        system.imagine("square", robot, size=1)


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([], "I see nothing"),
        ([create_circle(0.02)], "too small"),
        ([place_object("square", 0.5, (33, 0))], "out of my eye's range"),
        ([place_object("square", 0.2, (0, 22))], "out of my eye's range"),
        ([place_object("square", 6)], "cut by the edge"),
        ([place_object("square", 0.2, (x, 0)) for x in (-10, 10)], "I see 2 objects"),
    ],
)
def test_query_inconclusive_scene(system, objects, reason):
    robot = create_simulator(*objects)
    for answer in (system.identify(robot), system.verify("square", robot)):
        assert (answer.sure, answer.shape, answer.verdict) == (False, None, None)
        assert answer.text.startswith("I cannot tell: ")
        assert reason in answer.text


NON_SQUARES = {
    "circle": create_circle(0.15),
    "dart": create_polygon((0, -0.15), (-0.15, 0.15), (0, 0.05), (0.15, 0.15)),
    "rectangle": create_polygon((-0.13, -0.1), (-0.13, 0.1), (0.13, 0.1), (0.13, -0.1)),
    "rhombus": create_polygon((-0.04, -0.087), (-0.14, 0.087), (0.06, 0.087), (0.16, -0.087)),
    "pentagon": place_object("pentagon", world="polygons"),
}


@pytest.mark.parametrize("name", NON_SQUARES)
def test_identify_unknown_polygon(system, name):
    assert not system.identify(create_simulator(NON_SQUARES[name])).sure


@pytest.mark.parametrize("name", NON_SQUARES)
def test_verify_rejects_unknown_polygon(system, name):
    assert (
        system.verify("square", create_simulator(NON_SQUARES[name]), focus_px=30).verdict is False
    )


@pytest.mark.parametrize("shape", UPRIGHT_SHAPES)
@pytest.mark.parametrize("rotation_deg", range(10, 100, 20))
def test_identify_rotated_shape(system, shape, rotation_deg):
    robot = create_simulator(place_object(shape, 0.3, rotation_deg=rotation_deg))
    assert system.identify(robot).text == f"This is a small {shape}."


@pytest.mark.parametrize("shape", UPRIGHT_SHAPES)
@pytest.mark.parametrize("rotation_deg", range(10, 100, 20))
def test_verify_rotated_shape(system, shape, rotation_deg):
    robot = create_simulator(place_object(shape, 0.3, rotation_deg=rotation_deg))
    assert system.verify(shape, robot).verdict


def test_identify_small_noisy_circles(polygons_system):
    simulator, rng = SceneSimulator(WORLDS["polygons"]), np.random.default_rng(0)
    for _ in range(30):
        circle = create_circle(rng.uniform(0.025, 0.045), rng.uniform(-0.4, 0.4))
        simulator.set_objects([circle], rng)
        assert not polygons_system.identify(simulator).sure


def test_identify_object_replaced_during_scan(system):
    robot = create_simulator(place_object("square"))
    capture_image = robot.camera.image

    def capture_then_replace():
        image = capture_image()
        robot.scene = [place_object("triangle").flat_shape()]
        return image

    robot.camera.image = capture_then_replace
    assert "moved or changed" in system.identify(robot).text


def test_query_gaze_error_with_narrow_camera(system):
    robot, rng = Simulator(Intrinsics(focal_px=(343.12, 343.12))), np.random.default_rng(0)
    look_at = robot.gaze._look_at
    robot.gaze._look_at = lambda *angles_deg: look_at(*(angles_deg + rng.uniform(-0.5, 0.5, 2)))
    for _ in range(20):
        scene_object = random_object(random_state=rng)
        if abs(scene_object.outline.center_deg[0]) < 25:
            robot.scene = [scene_object.flat_shape()]
            assert system.identify(robot).shape == scene_object.shape
            assert system.verify(scene_object.shape, robot).verdict


def create_noisy_simulator(shape):
    simulator = SceneSimulator(WORLDS["polygons"])
    scene_object = place_object(shape, 0.3, (-12, 3), 37, "polygons")
    simulator.set_objects([scene_object], np.random.default_rng(0))
    return simulator


@pytest.mark.parametrize("shape", CORNER_COUNTS)
def test_identify_noisy_rotated_polygon(polygons_system, shape):
    answer = polygons_system.identify(create_noisy_simulator(shape))
    assert answer.text == f"This is a small {shape}."


@pytest.mark.parametrize("shape", CORNER_COUNTS)
def test_verify_noisy_rotated_polygon(polygons_system, shape):
    simulator = create_noisy_simulator(shape)
    accepted = [name for name in CORNER_COUNTS if polygons_system.verify(name, simulator).verdict]
    assert accepted == [shape]


@pytest.mark.parametrize(("shape", "n_corners"), CORNER_COUNTS.items())
def test_imagine_polygon_side_lengths(polygons_system, shape, n_corners):
    path_deg = polygons_system.imagine(shape, size=0.3, random_state=0).scan_path_deg
    expected = [13 * np.sin(np.pi / n_corners)] * n_corners
    assert_allclose(compute_side_lengths(path_deg), expected, rtol=0.2)


def test_describe_reply(scene_answer):
    assert scene_answer.text == (
        "I see two objects, from left to right a triangle and a square. "
        "The triangle is to the left of the square, and smaller."
    )


def test_describe_area_ratio(scene_answer):
    triangle_area, square_area = scene_answer.areas_px2
    assert triangle_area / square_area == pytest.approx(3**0.5 / 4, rel=0.01)


def test_describe_is_larger(scene_answer):
    assert scene_answer.is_larger(1, 0)


def test_describe_is_left_of(scene_answer):
    assert scene_answer.is_left_of(0, 1)


def test_describe_empty_scene(system):
    assert system.describe(create_simulator()).text == "I cannot tell: I see nothing."
