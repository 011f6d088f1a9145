"""Moves of joints that follow minimum-jerk trajectories in simulation time."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.icub import RobotError, YarpRobot
from tests.robot.environment.client import ELBOW, HOME_ARM_DEG, make_arm_posture, wait_until
from tests.robot.gazebo.profiles import parametrize_profile

PINKY = 15


def make_pinky_posture(angle_deg):
    return np.where(np.arange(16) == PINKY, angle_deg, HOME_ARM_DEG)


@parametrize_profile("classic", "gz_sim", "gz_sim_clock_port", real_time_factor=0.1)
def test_move_to_slow_simulation_reaches_target(robot, emulator):
    robot.arm.move_to(make_pinky_posture(6))
    assert_allclose(emulator.get_joints("arm").positions_deg, make_pinky_posture(6), atol=0.5)


@parametrize_profile("classic", "gz_sim", real_time_factor=0.17)
def test_move_to_long_onset_is_not_a_stall(robot, emulator, run_after_delay, send_sigint):
    """The whole move takes minutes, so it is interrupted once the finger has moved visibly."""
    joints = emulator.get_joints("arm")

    def interrupt_move():
        wait_until(lambda: joints.positions_deg[PINKY] > 0.6, "the finger to move")
        send_sigint()

    with pytest.raises(KeyboardInterrupt), run_after_delay(interrupt_move, 0):
        robot.arm.move_to(make_pinky_posture(100))


@parametrize_profile(
    "classic", "gz_sim", real_time_factor=0.3, time_constant_s=0.2, dead_time_s=0.3
)
def test_move_to_lagging_joint_reaches_target(robot, emulator):
    robot.arm.move_to(make_arm_posture(19))
    assert_allclose(emulator.get_joints("arm").positions_deg, make_arm_posture(19), atol=1)


@parametrize_profile("classic", "gz_sim", steady_state_error_deg=0.6)
def test_move_to_returns_at_rest(robot, emulator):
    joints = emulator.get_joints("arm")
    robot.arm.move_to(make_pinky_posture(4))
    assert joints.is_motion_done
    assert_allclose(joints.positions_deg[PINKY], 3.4, atol=0.1)


@parametrize_profile("classic", "gz_sim", "gz_sim_clock_port", real_time_factor=0.5)
def test_move_to_blocked_joint_stops_other_joints(robot, emulator, run_after_delay):
    """The shoulder needs 30 s for its move, and must not delay the detection."""
    joints, block_times_s = emulator.get_joints("arm"), []

    def block_elbow():
        wait_until(lambda: joints.positions_deg[ELBOW] > 16.5, "the elbow to move")
        joints.is_blocked[ELBOW] = True
        block_times_s.append(emulator.time_s)

    target_deg = make_arm_posture(20) + 150 * np.eye(16)[1]
    with pytest.raises(RobotError, match="r_elbow stalled"), run_after_delay(block_elbow, 0):
        robot.arm.move_to(target_deg)
    print(f"stopped after {emulator.time_s - block_times_s[0]:.1f} s of simulation time")
    assert emulator.time_s - block_times_s[0] < 4
    assert joints.is_motion_done


@parametrize_profile("classic", "gz_sim", real_time_factor=1)
def test_move_to_dead_joint_is_stopped(robot, emulator):
    joints = emulator.get_joints("arm")
    joints.is_blocked[ELBOW] = True
    robot.arm.angles_deg()
    start_s = emulator.time_s
    with pytest.raises(RobotError, match=r"r_elbow stalled at 15\.5"):
        robot.arm.move_to(make_arm_posture(60))
    print(f"stopped after {emulator.time_s - start_s:.1f} s of simulation time")
    assert emulator.time_s - start_s < (5 if emulator.profile.has_encoder_time else 15)
    assert joints.references_deg[ELBOW] == 15.5


@parametrize_profile("classic", "gz_sim_clock_port")
def test_move_to_paused_simulation_is_stopped(robot, emulator):
    robot.arm.move_to(HOME_ARM_DEG)
    emulator.is_paused = True
    start_s = time.monotonic()
    with pytest.raises(RobotError, match="paused"):
        robot.arm.move_to(make_arm_posture(60))
    assert time.monotonic() - start_s < 5
    assert emulator.get_joints("arm").is_motion_done


@parametrize_profile("classic", "gz_sim")
def test_first_move_peak_speed(emulator):
    with YarpRobot("gazebo", speed_deg_s=50) as robot:
        robot.arm.move_to(make_arm_posture(25))
    peak_deg_s = emulator.get_joints("arm").peak_speeds_deg_s.max()
    print(f"peak speed {peak_deg_s:.2f} deg/s")
    assert 9 < peak_deg_s <= 10


@parametrize_profile("classic", "gz_sim", real_time_factor=1)
@pytest.mark.parametrize(("speed_deg_s", "distance_deg"), [(1, 0.5), (20, 12), (100, 60)])
def test_consecutive_moves_peak_speed(emulator, speed_deg_s, distance_deg):
    """The tolerance of the finger is 5 degrees, so it is within it long before it stops."""
    with YarpRobot("gazebo", speed_deg_s=speed_deg_s) as robot:
        for angle_deg in (0, distance_deg, 0, distance_deg):
            robot.arm.move_to(make_pinky_posture(angle_deg))
    peak_deg_s = emulator.get_joints("arm").peak_speeds_deg_s.max()
    print(f"peak speed {peak_deg_s:.2f} deg/s")
    assert 0.9 * speed_deg_s < peak_deg_s <= speed_deg_s
