"""`MotionMonitor` against ideal minimum-jerk joints, in virtual time."""

import itertools

import numpy as np
import pytest

from sensorimotor.icub.yarp._trajectory import MotionMonitor, Sample, compute_reference_speeds

parametrize_clock = pytest.mark.parametrize(
    "has_robot_clock", [True, False], ids=["robot_clock", "wall_clock"]
)


def simulate_move(
    distance_deg,
    speed_deg_s,
    tolerance_deg,
    real_time_factor=1,
    has_robot_clock=True,
    disturb=lambda angle_deg, time_s: angle_deg,
    dead_time_s=0,
):
    """Monitor one joint. Return the monitor, the final robot time and the planned duration."""
    distances_deg = np.array([distance_deg], float)
    (duration_s,) = distances_deg / compute_reference_speeds(distances_deg, speed_deg_s)
    wall_times_s, robot_time_s = itertools.count(0, 0.25), 0

    def read_sample():
        nonlocal robot_time_s
        wall_time_s = next(wall_times_s)
        robot_time_s = wall_time_s * real_time_factor
        phase = min(max(robot_time_s - dead_time_s, 0) / duration_s, 1)
        angle_deg = distance_deg * phase**3 * (10 - 15 * phase + 6 * phase**2)
        time_s = robot_time_s if has_robot_clock else wall_time_s
        return Sample(np.array([disturb(angle_deg, robot_time_s)]), time_s, has_robot_clock)

    monitor = MotionMonitor(
        read_sample(),
        distances_deg,
        tolerance_deg,
        duration_s,
        lambda: robot_time_s >= duration_s + dead_time_s,
    )
    monitor.wait_until_finished(read_sample)
    return monitor, robot_time_s, duration_s


@parametrize_clock
@pytest.mark.parametrize("real_time_factor", [0.05, 0.1, 0.3, 1])
@pytest.mark.parametrize(
    "move", [(10, 1, 1), (230, 10, 5), (230, 100, 5), (2, 20, 1), (30, 20, 0.01), (30, 10, 10)]
)
def test_monitor_healthy_move_never_stalls(move, real_time_factor, has_robot_clock):
    monitor, _, _ = simulate_move(*move, real_time_factor, has_robot_clock, dead_time_s=0.2)
    assert not monitor.is_stalled.any()
    assert abs(monitor.angles_deg[0] - move[0]) <= 0.1 * move[2]


def test_monitor_allows_following_error_within_tolerance():
    monitor, _, _ = simulate_move(230, 5, 5, disturb=lambda angle_deg, _: max(angle_deg - 4.5, 0))
    assert not monitor.is_stalled.any()


def test_monitor_waits_for_end_of_trajectory():
    _, end_s, duration_s = simulate_move(4, 1, 5)
    assert end_s >= duration_s


@pytest.mark.parametrize(
    ("has_robot_clock", "real_time_factor"), [(True, 0.1), (True, 1), (False, 1)]
)
def test_monitor_detects_blocked_joint_despite_noise(has_robot_clock, real_time_factor):
    rng = np.random.default_rng(0)
    monitor, end_s, duration_s = simulate_move(
        100,
        20,
        1,
        real_time_factor,
        has_robot_clock,
        lambda angle_deg, _: min(angle_deg, 50) + rng.uniform(-0.004, 0.004),
    )
    assert monitor.is_stalled.all()
    assert 2 < end_s - duration_s / 2 < 3


def test_monitor_allows_deflection_while_other_joints_move():
    times_s = itertools.count(0, 0.25)

    def read_sample():
        time_s = next(times_s)
        return Sample(np.array([min(time_s, 10), 3.0 * (1 < time_s < 8)]), time_s, True)

    monitor = MotionMonitor(read_sample(), np.array([10.0, 0.0]), 1)
    monitor.wait_until_finished(read_sample)
    assert monitor.angles_deg.tolist() == [10, 0]
